import itertools
import random
import re
import shutil
import subprocess
import sys
import time
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from recordreaders import Error
from recordreaders.api.sync import sync, through_database
from recordreaders.model import xqsync
from recordreaders.stores.document import Document, Metadata, Permission
from recordreaders.stores.files.zips import Packed, ZipWriter
from recordreaders.stores.opening import open_database, open_store

AWKWARD = [
    *"a a/b a/b/c A A/b /a //a a/ / . .. ../../out /../x a.metadata a.metadata/b a.naked .hidden _escaped/x".split(),
    *["", "é", "e\u0301", "x" * 300, "y/" * 600, "a\\b", "a\nb", "?>", "http://h/x?y", "z.zip", "a.METADATA"],
]


def fill(path, documents):
    with open_database(path, True) as store:
        assert not store.write("test", lambda transaction: transaction.put(documents))
    return path


def held(path):
    with open_store(path) as store:
        return list(store.documents())


def plain(count, metadata=Metadata(collections=("c",))):  # noqa: B008
    return [Document(f"/d/{number:05}.xml", b"<a>%d</a>" % number, metadata) for number in range(count)]


def arbitrary(seed):
    chance = random.Random(seed)

    def word():
        return "".join(chance.choices(["a", "A", "/", ".", ".metadata", " ", "<&'\"", "\r\n", "\1", "\U0001f600"], k=3))

    def some(make):
        return tuple(make() for _ in range(chance.randrange(3)))

    def metadata():
        format = chance.choice(["xml", "text", "binary", "json", "properties", "other"])
        granted = some(lambda: Permission(word(), chance.choice(["read", "update"])))
        extras = chance.choice([(), (("language", word()),), (("permString", word()), ("meta", word()))])
        return Metadata(format, some(word), granted, chance.choice([None, "", word()]), chance.randint(-9, 9), extras)

    uris = sorted({*AWKWARD, *(word() for _ in range(150))})
    return [
        Document(uri, chance.choice([b"", b"\xef\xbb\xbf<a/>\r\n", chance.randbytes(99)]), metadata()) for uri in uris
    ]


@pytest.fixture(autouse=True)
def _in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["t.db", "postgres", "t.zip", "t/"])
def target(request):
    return request.getfixturevalue("postgres") if request.param == "postgres" else request.param


@pytest.mark.parametrize("seed", range(3))
def test_any_documents_survive_every_kind_of_store(seed, postgres_server, tmp_path):
    documents = arbitrary(seed)
    stops = [
        ("b.db", {}),
        ("p.zip", {}),
        ("m.zip", {"layout": "mlcp"}),
        ("n.zip", {"max_size": 9000}),
        ("in/side/", {}),
    ]
    random.Random(seed).shuffle(stops)
    stops[seed:seed] = [(postgres_server.new_database(), {}), (postgres_server.new_database(), {})]
    source = fill("a.db", documents)
    for stop, options in stops:
        assert sync(source, stop, split_size=2000, **options).written == len(documents)
        assert held(stop) == documents
        assert sync("a.db", stop).documents == {"unchanged": len(documents)}
        source = stop
    assert [path.name for path in (tmp_path / "in").iterdir()] == ["side"]
    paths = [str(path).lower() for path in (tmp_path / "in").rglob("*")]
    assert len(paths) == len(set(paths))
    assert all(path.stat().st_size <= 9000 for path in tmp_path.glob("n-*.zip"))
    assert all(zipfile.ZipFile(path).testzip() is None for path in tmp_path.glob("*.zip"))


def test_each_kind_of_store_goes_to_each_other(postgres_server):
    documents = arbitrary(3)[::4]

    def new(kind, name):
        return postgres_server.new_database() if kind == "postgres" else f"{name}{kind}"

    kinds = [".db", "postgres", ".zip", "/"]
    sources = [new(kind, "source") for kind in kinds]
    for source in sources:
        sync(fill("a.db", documents), source, workers=1)
    for number, (source, kind) in enumerate(itertools.product(sources, kinds)):
        assert sync(source, target := new(kind, number), workers=1).documents == {"added": len(documents)}
        assert held(target) == documents
    assert len({path.read_bytes() for path in Path().glob("*.zip")}) == 1


def test_a_database_file_is_whole_after_other_processes_wrote_it():
    sync(fill("a.db", plain(50)), "p.zip")
    sync("p.zip", "b.db", workers=2, split_size=100)
    assert [path.name for path in Path().glob("b.db*")] == ["b.db"]
    assert held(shutil.copy("b.db", "c.db")) == plain(50)


def test_a_database_is_read_as_it_was_at_the_start(database):
    documents = plain(30)

    def meddle(_):
        fill(database, [replace(one, content=b"<later/>") for one in documents] + [Document("/z", b"<z/>")])

    sync(fill(database, documents), "t.zip", split_size=20, workers=2, on_progress=meddle)
    assert held("t.zip") == documents


def test_a_mirror_follows_changes(target):
    documents = plain(5)
    assert sync(fill("a.db", documents), target, dry_run=True).documents == {"added": 5}
    assert sync("a.db", target).written == 5
    changed = [Document(documents[0].uri, b"<b/>"), *documents[2:], Document("/new", b"<n/>")]
    fill("b.db", changed)
    assert sync("b.db", target, verify=True).documents == {"different": 1, "extra": 1, "missing": 1, "unchanged": 3}
    assert sync("b.db", target, skip_existing=True).documents == {"kept": 4, "added": 1}
    assert sync("b.db", target, delete=True, directory="/other").documents == {}
    assert sync("b.db", target, delete=True).documents == {"replaced": 1, "deleted": 1, "unchanged": 4}
    assert held(target) == changed


def test_the_real_archives_import_whole(public_data):
    assert sync(public_data / "packages", "a.db").written == 13  # beside a licence and a stray file
    sync("a.db", "out/", layout="mlcp")
    assert sync("a.db", "out/", verify=True).documents == {"unchanged": 13}

    def entries(folder):
        archives = map(zipfile.ZipFile, folder.glob("*-XML.zip"))
        return {name: archive.read(name) for archive in archives for name in archive.namelist()}

    assert entries(Path("out")) == entries(public_data / "packages")


def test_xqsyncs_references_are_resolved(public_data, write):
    write("<a/>", "in/a.xml")
    write((public_data / "packages/xqsync-sample.xml.metadata").read_bytes(), "in/a.xml.metadata")
    assert held("in/")[0].metadata.permissions[2] == ("infostudio-user", "read")


def test_properties_and_verify_on_the_command_line(cli, write):
    fill("a.db", plain(1))
    settings = "INPUT_CONNECTION_STRING=a.db\nOUTPUT_PACKAGE=p.zip\nURI_PREFIX_STRIP=/d/\nURI_PREFIX=/e\nROLES_READ=r\n"
    cli("sync", write(settings, "x.properties"), "-DCOPY_COLLECTIONS=false", "--add-collection", "n")
    assert zipfile.ZipFile("p.zip").namelist() == ["/e/00000.xml", "/e/00000.xml.metadata"]
    assert held("p.zip")[0].metadata == Metadata("xml", ("n",), (("r", "read"),))
    assert cli("sync", "a.db", "p.zip", "--verify", status=1).out == "missing\t/d/00000.xml\nextra\t/e/00000.xml\n"


def test_packages_beside_loose_documents_are_not_guessed_at(write):
    sync(fill("a.db", plain(1)), "in/p.zip")
    write("<a/>", "in/loose.xml")
    with pytest.raises(Error, match="also the loose document"):
        sync("in/", "b.db")


@pytest.mark.parametrize(
    ("properties", "uris"),
    [
        ({"INPUT_DOCUMENT_URIS": "/d/00001.xml", "INPUT_COLLECTION_URI": "none"}, ["/d/00001.xml"]),
        ({"INPUT_COLLECTION_URI": "none other"}, []),
        ({"INPUT_DIRECTORY_URI": "/d/", "URI_SUFFIX_STRIP": ".xml", "URI_SUFFIX": "x"}, ["/d/00000x", "/d/00001x"]),
        ({"URI_PREFIX": "é", "ENCODE_OUTPUT_URI": "true"}, ["%C3%A9/d/00000.xml", "%C3%A9/d/00001.xml"]),
        ({"OUTPUT_FILTER_FORMATS": "XML, text()"}, []),
        ({"INPUT_PATH": "in/side", "URI_PREFIX_STRIP": "{here}/", "URI_PREFIX": "/p"}, ["/p/in/side/a.xml"]),
    ],
)
def test_properties_choose_and_rename(write, tmp_path, properties, uris):
    write("<a/>", "in/side/a.xml")
    given = {key: value.format(here=tmp_path) for key, value in properties.items()} | {"ALLOW_EMPTY_METADATA": "true"}
    sync(properties={"INPUT_CONNECTION_STRING": fill("a.db", plain(2)), "OUTPUT_PATH": "out", **given}, workers=1)
    assert [one.uri for one in held("out/")] == uris


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skip_formats": "XML"}, 'Did you mean "xml"'),
        ({"add_permissions": [("role", "write")]}, "is no permission"),
        ({"max_size": "1MB"}, "only a package has parts"),
        ({"delete": True, "where": "a"}, "--delete cannot tell"),
        ({"properties": {"USE_RANDOM_OUTPUT_URI": "true"}}, "not supported"),
        ({"properties": {"COPY_QUALITY": "never"}}, "COPY_QUALITY cannot be"),
        ({"properties": {"DELETE_COLLECTION": "true"}}, "needs INPUT_COLLECTION_URI"),
    ],
)
def test_wrong_options_make_no_store(options, message):
    with pytest.raises(Error, match=message):
        sync(fill("a.db", plain(1)), "b.db", **options)
    assert not Path("b.db").exists()


def test_the_docs_name_each_property():
    page = (Path(__file__).parents[2] / "docs/xqsync.md").read_text().partition("## Properties")[2]
    named = set(re.findall(r"`([A-Z_]+)`", " ".join(re.findall(r"^\|(.*?)\|", page, re.MULTILINE))))
    assert named == {key for key in (*xqsync.HONOURED, *xqsync.WITHOUT_MEANING, *xqsync.REFUSED) if key[:4] != "LOG_"}


def test_a_transform_changes_the_copies(write):
    sheet = '<b xsl:version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"><xsl:value-of select="a"/></b>'
    sync(fill("a.db", plain(2)), "t/", transform=write(sheet, "t.xsl"))
    assert [b"<b>%d</b>" % number in one.content for number, one in enumerate(held("t/"))] == [True, True]


@pytest.mark.parametrize("options", [{}, {"strip_suffix": "1.xml"}, {"strip_prefix": "/d/001"}])
def test_a_package_is_the_same_however_it_came_about(options):
    documents = [replace(one, metadata=Metadata(quality=number % 3)) for number, one in enumerate(plain(300))]
    sync(fill("s.db", documents), "at once.zip", split_size=200, **options)
    sync(fill("half.db", documents[::2]), "in steps.zip", workers=1, **options)
    sync("s.db", "in steps.zip", **options)
    assert Path("at once.zip").read_bytes() == Path("in steps.zip").read_bytes()
    assert len(zipfile.ZipFile("at once.zip").namelist()) == 600


def test_entries_past_four_gigabytes():
    small, large = ZipWriter("small.zip"), ZipWriter("large.zip")
    small.add("appended", Packed.of(b"a"))
    small.finish()
    large._offset = large._file.seek(5 << 30)  # a hole, which takes no space
    large.append("small.zip")
    large.add("added", Packed.of(b"b"))
    large.add("long", Packed.of(b"c")._replace(size=6 << 30))
    large.finish()
    with zipfile.ZipFile("large.zip") as read:
        assert (read.read("appended"), read.read("added"), read.getinfo("long").file_size) == (b"a", b"b", 6 << 30)


def test_two_documents_never_share_a_uri():
    with pytest.raises(Error, match="would both be written"):
        sync(fill("a.db", [Document("/a", b"1"), Document("a", b"2")]), "b.db", strip_prefix="/")


def test_damage_and_a_missing_part_are_noticed(tmp_path):
    sync(fill("a.db", plain(9)), "p.zip", max_size=2000)
    first = tmp_path / "p-000.zip"
    first.write_bytes(first.read_bytes()[:44] + b"!!" + first.read_bytes()[46:])
    with pytest.raises(Error, match="damaged"):
        sync("p.zip", "b.db")
    assert sync("p.zip", "b.db", rejects="r.jsonl").rejected == 1
    with pytest.raises(Error, match="parts of a package"):
        sync("a.db", "p-001.zip")
    first.unlink()
    with pytest.raises(Error, match="cannot be found"):
        sync("p.zip", "b.db")


def test_links_and_strangers_in_a_folder_are_left_alone(tmp_path, write):
    write("mine", "t/notes.txt")
    (tmp_path / "outside").mkdir()
    (tmp_path / "t/d").symlink_to(tmp_path / "outside")
    sync(fill("a.db", plain(2)), "t/", delete=True)
    assert not list((tmp_path / "outside").iterdir())
    assert held("t/") == [*plain(2), Document("notes.txt", b"mine")]


def test_a_killed_run_leaves_no_package_and_the_next_makes_it(tmp_path):
    fill("a.db", plain(33_000))  # more entries than a zip without zip64 can count
    command = [sys.executable, "-m", "recordreaders", "sync", "a.db", "p.zip", "--records-per-second", "2000"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not list(tmp_path.glob(".p.zip.staging/*.zip")):
            time.sleep(0.02)
        process.kill()
    assert not (tmp_path / "p.zip").exists()
    sync("a.db", "p.zip")
    assert len(zipfile.ZipFile("p.zip").namelist()) == 66_000
    assert not list(tmp_path.glob(".p.zip*"))


@pytest.mark.parametrize("name", ["t.zip", "t/"])
def test_a_database_stands_in_for_files(name):
    for document in plain(2):
        with through_database(name) as path:
            fill(path, [document])
    assert held(name) == plain(2)


@pytest.mark.parametrize("resumes", [True, False])
def test_what_a_failed_block_wrote_is_kept_only_for_one_that_resumes(resumes):
    with pytest.raises(KeyError), through_database("t.zip", resumes) as path:
        raise KeyError(fill(path, plain(1)))
    with through_database("t.zip", resumes) as path:
        fill(path, [])
    assert held("t.zip") == plain(1) * resumes
    assert not list(Path().glob(".t.zip*"))

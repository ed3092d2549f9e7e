import gzip
import io
import itertools
import json
import re
import zipfile

import pytest
from lxml import etree

from recordreaders import DataError, JobError

SEVEN = "<all><r><id>7</id></r></all>"


def write_zip(path, members):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_medline_as_the_tutorial_loads_it(cli, public_data):
    sample = public_data / "pubmed/medsamp2006.xml"
    assert "88 added" in cli("load", sample, "--id", "PMID").err
    uris = cli("list", "documents.db", "--collection", "medsamp2006.xml").out.split()
    assert len(uris) == 88
    assert "medsamp2006/12230355" in uris
    original = etree.parse(sample).xpath("*[PMID = 12230355]")[0]
    document = etree.fromstring(cli("get", "documents.db", "medsamp2006/12230355").stdout)
    assert etree.tostring(document) == etree.tostring(original, with_tail=False)


def test_discogs_ids_that_repeat_lose_nothing(load, stored, public_data):
    releases = public_data / "discogs/discogs_20200806_releases.xml.gz"
    with pytest.raises(DataError, match="--on-duplicate"):
        load(releases, id="id")
    assert load(releases, id="id", rejects="bad.jsonl").rejected == 190
    assert load(releases, id="@id", uri_prefix="all").written == 1000


def test_a_document_has_its_namespaces_and_entities(load, stored):
    load(
        '<!DOCTYPE all [<!ENTITY e "<b>é</b>">]><all xmlns="urn:a" xmlns:p="urn:p"><r p:id="1">&e;<!--c--></r></all>',
        record="r",
        id="@id",
    )
    root = etree.fromstring(stored()["a/1"])
    assert (root.tag, dict(root.attrib), root[0].tag, root[0].text) == ("{urn:a}r", {"{urn:p}id": "1"}, "{urn:a}b", "é")
    assert root[1].text == "c"


@pytest.mark.parametrize("declared", ["", ' xmlns="urn:old"'])
@pytest.mark.parametrize("record", ["<r{}><a/></r>", "<r a='xmlns=\">\"'{}\n><a/></r>"])
def test_the_default_namespace_is_replaced(load, stored, declared, record):
    load(
        f"<all{declared}>{record.format('')}{record.format(declared)}</all>", record="r", default_namespace="urn:n?a&b"
    )
    for content in stored().values():
        assert [element.tag for element in etree.fromstring(content).iter()] == ["{urn:n?a&b}r", "{urn:n?a&b}a"]


@pytest.mark.parametrize(
    ("name", "id", "uri", "collection"),
    [
        ("d/a.xml", "id", "/p/a/7", "a.xml"),
        ("d/a.xml.gz", "id", "/p/a.xml/7", "a.xml.gz"),
        ("d/z.zip", "id", "/p/d/z/7", "d/z.zip"),
        (None, "id", "/p/7", None),
        ("d/a.xml", "#AUTO", "/p/a/1", "a.xml"),
        ("d/a.xml", "#FILENAME", "/p/d/a.xml", None),
        ("d/z.zip", "#FILENAME", "/p/e/b.xml", None),
    ],
)
def test_uris_and_collections_are_recordloaders(load, stored, write, tmp_path, name, id, uri, collection):
    write(SEVEN, "d/a.xml")
    write(gzip.compress(SEVEN.encode()), "d/a.xml.gz")
    write_zip(tmp_path / "d/z.zip", {"e/b.xml": SEVEN})
    load(name or io.BytesIO(SEVEN.encode()), id=id, uri_prefix="/p", collections="mine")
    mine, batch, *rest = stored(whole=True)[uri].metadata.collections
    assert (mine, rest) == ("mine", [collection] if collection else [])
    assert re.fullmatch(r"com\.marklogic\.ps\.RecordLoader\.\d{13}", batch)


def test_stdin_without_an_id_is_numbered(cli):
    cli("load", "--uri-prefix", "/p", stdin=b"<all><r><a/></r><r><a/></r></all>")
    assert cli("list", "documents.db").out == "/p/1\n/p/2\n"


@pytest.mark.parametrize(
    ("options", "uri"),
    [
        ({"id": "id"}, "a/x-1"),
        ({"id": "@k"}, "a/k"),
        ({"id": "id[1]"}, "a/2"),
        ({"id": ["@k", "b/id"], "uri_suffix": ".xml"}, "a/k/x-1.xml"),
        ({"id": "concat(@k, '-', id)"}, "a/k-2"),
        ({"id": "id", "strip_id": "^x-", "basename": False}, "1"),
        ({"id": "@path", "uri_prefix": "p/"}, "p/a/y"),
        ({}, "a/1"),
    ],
)
def test_ids(load, stored, options, uri):
    load('<all><r k="k" path="/y"><b><id>\n x-1 </id></b><id>2</id></r></all>', record="r", **options)
    assert list(stored()) == [uri]


def test_a_record_without_an_id_is_bad(load, stored, tmp_path):
    xml = "<all>\n<r><id>1</id></r>\n<r><id> </id></r>\n<r/></all>"
    with pytest.raises(DataError, match=r"line 3.*no id"):
        load(xml, record="r", id="id")
    assert load(xml, record="r", id="id", rejects="bad.jsonl").rejected == 2
    assert [json.loads(line)["line"] for line in (tmp_path / "bad.jsonl").read_text().splitlines()] == [3, 4]
    assert list(stored()) == ["a/1"]


def test_a_control_character_is_no_strict_xml(load, stored):
    with pytest.raises(DataError, match="--on-bad-bytes"):
        load("<all><r>a&#1;</r></all>", record="r")
    load("a.xml", record="r", on_bad_bytes="drop")
    assert stored() == {"a/1": "<r>a</r>"}


@pytest.mark.parametrize(("workers", "split_size"), [(1, None), (3, 1), (2, 100)])
def test_numbers_and_start_id_do_not_depend_on_workers(load, stored, write, workers, split_size):
    records = [f'<r n="{number}"><!--<r/>--></r>' for number in range(1, 61)]
    write(f"<all>{''.join(records[:30])}</all>", "a.xml")
    options = {"record": "r", "workers": workers, "split_size": split_size, "basename": False}
    second = io.BytesIO(f"<all>{''.join(records[30:])}</all>".encode())
    summary = load("a.xml", second, start_id="20", where="@n != 25", **options)
    assert stored() == {str(number): records[number - 1] for number in range(20, 61) if number != 25}
    assert summary.documents == {"before_start": 19, "added": 40}
    with pytest.raises(DataError, match="no record has the id"):
        load("a.xml", start_id="99", **options)


@pytest.mark.parametrize("split_size", [None, 1, 70])
def test_a_revision_keeps_its_page_around_it(load, stored, split_size):
    page = '<p:page lang="{0}"><title>T&amp;{0}</title><id>{0}</id><big/>{1}</p:page>'
    revisions = "".join(f"<revision><id>{number}</id><by><id>0</id></by></revision>" for number in range(3))
    xml = f'<wiki xmlns="urn:w" xmlns:p="urn:p">{page.format(1, revisions)}{page.format(2, revisions)}</wiki>'
    load(xml, record="revision", id=["../id", "id"], keep=["../title", "../id"], split_size=split_size)
    assert list(stored()) == [f"a/{page}/{number}" for page in (1, 2) for number in range(3)]
    root = etree.fromstring(stored()["a/2/1"])
    assert (root.tag, root.get("lang"), "".join(root.itertext())) == ("{urn:p}page", "2", "T&2210")
    assert [child.tag for child in root] == ["{urn:w}title", "{urn:w}id", "{urn:w}revision"]


def test_several_ancestors_are_kept(load, stored):
    load("<a k='1'><x>1</x><b><y>2</y><r/></b></a>", record="r", keep=["../../x", "../y"])
    assert stored() == {"a/1": "<a k='1'><x>1</x><b><y>2</y><r/></b></a>"}


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        (b'<?xml version="1.0" encoding="UTF-8"?>\r\n<!--c-->\r\n<a  b="1"/>\r\n', None),
        (b"\xef\xbb\xbf<a>\xc3\xa9</a>", None),
        (b"<!--<!DOCTYPE a>--><a/>", None),
        (b'\n<?xml version="1.0"?>\n<a/>', "<a/>"),
        (b'<?xml version="1.0" encoding="latin1"?>\n<?p i?><a>\xe9</a>', "<?p i?><a>é</a>"),
        ('<?xml version="1.0" encoding="UTF-16"?><a>é</a>'.encode("utf-16"), "<a>é</a>"),
        (
            b'<?p?><!DOCTYPE a [<!--]>--><!ENTITY e "]>">]><a>&e;<!--in--></a><!--c-->',
            "<?p?>\n<a>]&gt;<!--in--></a>\n<!--c-->",
        ),
    ],
)
def test_a_whole_file_is_kept_as_it_is_if_it_parses_alone(load, stored, write, content, wanted):
    load(write(content, "d/a.xml").parent.name)
    assert stored() == {"d/a.xml": wanted or content.decode()}


@pytest.mark.parametrize("split_size", [None, 1])
def test_whole_files_that_are_bad(load, stored, write, split_size):
    for name, content in {"a": "<a>", "b": "<a/><a/>", "c": "<a/>", "d": "<!--none-->"}.items():
        write(content, f"d/{name}.xml")
    with pytest.raises(DataError, match=r"d/a\.xml"):
        load("d", split_size=split_size)
    assert load("d", rejects="bad.jsonl", split_size=split_size).rejected == 3
    assert stored() == {"d/c.xml": "<a/>"}


def test_binary_and_text_files(load, stored, write, tmp_path):
    files = {"d/empty": b"", "d/x.gz": gzip.compress(b"x"), "d/é %.bin": b"\xff\xfe\0", "d/x.docx": b"PK\3\4"}
    for name, content in files.items():
        write(content, name)
    write_zip(tmp_path / "d/z.zip", members := {"in/a.txt": b"a", "in/none": b""})
    load("d", format="binary")
    assert {uri: one.content for uri, one in stored(whole=True).items()} == files | members
    write(b"caf\xe9\r\n", "t\\a b.txt")
    with pytest.raises(DataError, match="--encoding"):
        load("t\\a b.txt", format="text")
    load("t\\a b.txt", format="text", encoding="cp1252", normalize_paths=True, escape_ids=True)
    assert stored(whole=True)["t/a%20b.txt"].content.decode() == "café\r\n"


@pytest.mark.parametrize(
    "options",
    [
        {"id": "#NONE"},
        {"id": "id", "format": "text"},
        {"id": "id", "keep": "title"},
        {"id": "id", "on_existing": "keep"},
        {"permissions": [("role", "fly")]},
        {"delete_missing": True},
        {"strip_id": "("},
        {"connections": 0},
        {"colections": "a"},
        {"limit": 1},
    ],
)
def test_wrong_options_make_no_store(load, tmp_path, options):
    with pytest.raises(JobError):
        load(SEVEN, **options)
    assert not (tmp_path / "test.db").exists()


@pytest.mark.parametrize("target", ["x.zip", "x/"])
def test_into_a_package_or_a_folder(cli, write, tmp_path, target):
    for ids in ("12", "23"):
        write(f"<all>{''.join(f'<r><id>{id}</id></r>' for id in ids)}</all>")
        done = cli("load", "input.xml", "--record", "r", "--id", "id", "--to", target)
    assert f"{target}: 1 added, 1 unchanged" in done.err
    assert cli("list", target).out.split() == ["input/1", "input/2", "input/3"]
    assert not list(tmp_path.glob(".*"))


def test_tiny_records_are_not_all_held_at_once(load):
    counts = [0]
    load(f"<all>{'<r/>' * 30_000}</all>", record="r", on_progress=lambda summary: counts.append(summary.seen))
    assert counts[-1] == 30_000
    assert max(later - earlier for earlier, later in itertools.pairwise(counts)) <= 12_000

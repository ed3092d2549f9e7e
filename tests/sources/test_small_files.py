"""Small files, members and documents are scanned joined together, which must never show."""

import gzip
from dataclasses import replace

import pyarrow as pa
import pytest
from support.packing import JOB, dump, values, zipped

import recordreaders
from recordreaders.pipelines import joining
from recordreaders.pipelines.walk import Walk
from recordreaders.stores.document import Document
from recordreaders.stores.opening import open_database

DEFAULT = b'<!DOCTYPE d [<!ATTLIST r k CDATA "default"><!ENTITY e "entity">]>'
NEIGHBOURS = {
    "sound": (b"<d><r>a</r></d>\r\n", b'\xef\xbb\xbf<?xml version="1.0" encoding="utf-8"?><r/>'),
    "open element": (b"<d><r>a</r>", b"<r>b</r></d>"),
    "open record": (b"<r><b/>", b"<b/></r>"),
    "open comment": (b"<r>a</r><!-- <r/>", b"<r/> --><r>b</r>"),
    "open CDATA": (b"<r><![CDATA[<r/>", b"]]></r>"),
    "open instruction": (b"<r/><?pi <r/>", b"<r/>"),
    "open DOCTYPE": (b'<!DOCTYPE d [<!ENTITY e "<r/>', b'">]><r/>'),
    "no root": (b'<?xml version="1.0"?>', b"<!-- </r -->"),
    "only a comment": (b"<!-- <r/><!-->", b"<r/>"),
    "comments at the end": (b"<r/>\n<!-- a --> <!-- <b> -->\n", b"<r><b/><!-- c -->"),
    "only a DOCTYPE": (b"<!DOCTYPE r>", b"<r/>"),
    "only space": (b" ", b"<r/>"),
    "default": (DEFAULT + b"<d><r/></d>", b"<d><r/></d>"),
    "default, then a declaration": (DEFAULT + b"<r/>", b'<?xml version="1.0"?><r/>'),
    "entity": (DEFAULT + b"<r>&e;</r>", b"<r>&e;</r>"),
    "namespace": (b'<d xmlns:p="u"><p:r/></d>', b"<p:r/>"),
    "late declaration": (b'\n<?xml version="1.0"?><r/>', b"\xef\xbb\xbf<r/>"),
    "encoding": (b'<?xml version="1.0" encoding="latin-1"?><r>\xc3\xa9</r>', "<r>é</r>".encode("utf-16")),
    "packed": (gzip.compress(b"<r>a</r>"), b"<r/>"),
    "two roots, and none": (b"<r/><r/>", b"<!-- <r/>"),
    "control character": (b"<r>&#1;</r>", b"<!-- before --><r/><!-- after -->"),
    "bad value": (b'<r n="x"/>', b"<r/>"),
    "other elements": (b"<d><r/><other/></d>", b"<e/>"),
}
FIELDS = {"v": ".", "k": {"path": "@k", "default": "-"}, "n": {"path": "@n", "type": "int64", "default": 0}}


def result(source, out, **options):
    try:
        summary = recordreaders.extract(source, out, overwrite=True, **options)
    except recordreaders.Error as error:
        return str(error)
    return out.read_text(), replace(summary, seconds=0), "rejects" in options and options["rejects"].read_text()


@pytest.fixture(params=["folder", "zip", "store"])
def holding(request, write, tmp_path):
    def make(members):
        if request.param == "zip":
            return write(zipped(members), "in.zip")
        if request.param == "store":
            documents = [Document(name, content) for name, content in members.items()]
            with open_database(tmp_path / "in.db", may_create=True) as store:
                store.write("test", lambda transaction: transaction.put(documents))
            return tmp_path / "in.db"
        for name, content in members.items():
            write(content, f"in/{name}")
        return tmp_path / "in"

    return make


def among_others(name):
    members = {f"{number // 20}/{number:02}.xml": b"<d><r>%d</r></d>" % number for number in range(60)}
    members |= {"notes.txt": b"<r/>", "1/30a.xml": NEIGHBOURS[name][0], "1/30b.xml": NEIGHBOURS[name][1]}
    return dict(sorted(members.items()))


@pytest.mark.parametrize("name", NEIGHBOURS)
@pytest.mark.parametrize("options", [{}, {"record": "r", "id": ".", "keep": "../@k"}])
def test_a_load_is_as_one_by_one(name, options, holding, tmp_path, monkeypatch):
    source, rejects = holding(among_others(name)), tmp_path / "rejects.jsonl"

    def loaded(store):
        try:
            summary = recordreaders.load(source, to=store, rejects=rejects, batch_collection=False, **options)
        except recordreaders.DataError as error:
            assert options, "a bad file that is loaded whole is only rejected"
            return str(error)
        assert summary.written >= 60
        with open_database(store) as opened:
            documents = [(one, one.source, one.record) for one in opened.documents()]
        return documents, replace(summary, seconds=0, output=None), rejects.read_text()

    joined = loaded(tmp_path / "joined.db")
    monkeypatch.setattr(joining, "FEWEST_SOURCES", 1000)
    assert joined == loaded(tmp_path / "apart.db")


@pytest.mark.parametrize("name", NEIGHBOURS)
def test_same_as_one_by_one(name, holding, tmp_path, monkeypatch):
    source, job = holding(among_others(name)), {"record": "r", "fields": FIELDS}
    lenient = {"rejects": tmp_path / "rejects.jsonl"}
    choices = [
        job,
        job | lenient,
        job | {"with_source": True, "on_bad_bytes": "replace"},
        {},
        {"record": "/*"} | lenient,
    ]

    def results():
        return [result(source, tmp_path / "out.tsv", **options) for options in choices]

    joined = results()
    monkeypatch.setattr(joining, "FEWEST_SOURCES", 1000)
    assert joined == results()


def test_sound_ones_are_joined_for_a_survey_for_rows_and_for_a_load(holding, monkeypatch, tmp_path):
    source, read, begun = (
        holding({f"{n:03}.xml": b'<r k="%d"><v/></r><!-- end -->' % n for n in range(100)}),
        Walk.read,
        [],
    )
    monkeypatch.setattr(Walk, "read", lambda *given: begun.append(1) or read(*given))
    rows = recordreaders.read(source, with_source=True, workers=1).read_all()
    assert (rows.column_names, rows["k"].to_pylist()) == (["k", "v", "_source", "_member", "_offset"], [*range(100)])
    assert len(begun) == 2
    assert (recordreaders.load(source, to=tmp_path / "x.db").written, len(begun)) == (100, 3)


def test_large_and_small_keep_their_order(holding):
    wanted = [f"{number}" + "x" * {20: 9_000, 21: 70_000, 50: 2_000_000}.get(number, 0) for number in range(80)]
    assert values(holding({f"{number:02}.xml": dump([text]) for number, text in enumerate(wanted)})) == wanted


def test_each_file_has_its_own_dtd_and_place(write, tmp_path):
    names = [f"{number:02}" for number in range(40)]
    for name in names:
        write(f'<!ENTITY e "{name}">', f"{name}/r.dtd"), write('<!DOCTYPE r SYSTEM "r.dtd"><r>&e;</r>', f"{name}/a.xml")
        write("<r/>", f"plain/{name}.xml")
    assert recordreaders.read(tmp_path, **JOB).read_all()["v"].to_pylist()[:40] == names
    placed = recordreaders.read(tmp_path / "plain", with_source=True, **JOB).read_all()
    assert placed["_source"].to_pylist() == [str(tmp_path / f"plain/{name}.xml") for name in names]


def test_rows_that_swell_are_not_all_held(holding):
    swelling = b'<!DOCTYPE r [<!ENTITY e "%s">]><r>%s</r>' % (b"x" * 1000, b"&e;" * 900)
    source = holding({f"{number:03}.xml": swelling for number in range(600)})  # 540 MB of rows
    rows, most, before = 0, 0, pa.total_allocated_bytes()
    for batch in recordreaders.read(source, workers=1, **JOB):
        rows, most = rows + batch.num_rows, max(most, pa.total_allocated_bytes() - before)
    assert rows == 600
    assert most < 250e6

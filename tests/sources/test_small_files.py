"""Small files are scanned joined together, which must never show."""

import gzip
from dataclasses import replace

import pytest
from support.packing import JOB

import recordreaders
from recordreaders.pipelines import joining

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
    "only a DOCTYPE": (b"<!DOCTYPE r>", b"<r/>"),
    "only space": (b" ", b"<r/>"),
    "default": (DEFAULT + b"<d><r/></d>", b"<d><r/></d>"),
    "default, then a declaration": (DEFAULT + b"<r/>", b'<?xml version="1.0"?><r/>'),
    "entity": (DEFAULT + b"<r>&e;</r>", b"<r>&e;</r>"),
    "namespace": (b'<d xmlns:p="u"><p:r/></d>', b"<p:r/>"),
    "late declaration": (b'\n<?xml version="1.0"?><r/>', b"\xef\xbb\xbf<r/>"),
    "encoding": (b'<?xml version="1.0" encoding="latin-1"?><r>\xc3\xa9</r>', "<r>é</r>".encode("utf-16")),
    "packed": (gzip.compress(b"<r>a</r>"), b"<r/>"),
    "bad value": (b'<r n="x"/>', b"<r/>"),
    "other elements": (b"<d><r/><other/></d>", b"<e/>"),
}


def result(folder, out, **options):
    fields = {"v": ".", "k": {"path": "@k", "default": "-"}, "n": {"path": "@n", "type": "int64", "default": 0}}
    try:
        summary = recordreaders.extract(folder, out, record="r", fields=fields, overwrite=True, **options)
    except recordreaders.Error as error:
        return str(error)
    return out.read_text(), replace(summary, seconds=0), "rejects" in options and options["rejects"].read_text()


@pytest.mark.parametrize("name", NEIGHBOURS)
def test_same_as_one_by_one(name, write, tmp_path, monkeypatch):
    for number in range(60):
        write(f"<d><r>{number}</r></d>", f"in/{number // 20}/{number:02}.xml")
    write("?", "in/notes.txt")
    write(NEIGHBOURS[name][0], "in/1/30a.xml"), write(NEIGHBOURS[name][1], "in/1/30b.xml")

    def results():
        choices = ({}, {"rejects": tmp_path / "rejects.jsonl"})
        return [result(tmp_path / "in", tmp_path / "out.tsv", **options) for options in choices]

    joined = results()
    monkeypatch.setattr(joining, "_FEWEST_FILES", 1000)
    assert joined == results()


def test_each_file_has_its_own_dtd_and_place(write, tmp_path):
    names = [f"{number:02}" for number in range(40)]
    for name in names:
        write(f'<!ENTITY e "{name}">', f"{name}/r.dtd"), write('<!DOCTYPE r SYSTEM "r.dtd"><r>&e;</r>', f"{name}/a.xml")
        write("<r/>", f"plain/{name}.xml")
    assert recordreaders.read(tmp_path, **JOB).read_all()["v"].to_pylist()[:40] == names
    placed = recordreaders.read(tmp_path / "plain", with_source=True, **JOB).read_all()
    assert placed["_source"].to_pylist() == [str(tmp_path / f"plain/{name}.xml") for name in names]

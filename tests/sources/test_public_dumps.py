"""Every file that the folder of public dumps lists, against lxml on what other decompressors make of it."""

import bz2
import csv
import gzip
import os
import re
import tempfile
from pathlib import Path

import py7zr
import pytest
from lxml import etree
from support import oracle

import recordreaders

CAUSES = {
    "books-malformed-attributes.xml": "start tag is malformed",
    "cars-malformed.xml": "</model> was expected",
    "empty.xml": "is empty",
    "unclosed_tag.xml": "start tag is malformed",
}


def listed():
    if not (folder := os.environ.get("RECORDREADERS_DATA")):
        return [pytest.param({}, id="absent")]
    with open(Path(folder, "SOURCES.tsv"), encoding="utf-8", newline="") as listing:
        entries = csv.DictReader(listing, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [pytest.param(entry, id=entry["path"]) for entry in entries if entry["record_count"]]


def unpacked(path):
    if path.suffix == ".7z":
        with tempfile.TemporaryDirectory() as folder, py7zr.SevenZipFile(path) as archive:
            archive.extractall(folder)
            return next(Path(folder).iterdir()).read_bytes()
    return {".gz": gzip.decompress, ".bz2": bz2.decompress}.get(path.suffix, bytes)(path.read_bytes())


def documents(path, peculiarities):
    content = unpacked(path)
    if "counted after wrapping" in peculiarities:
        return [b"<wrapped>%s</wrapped>" % content]
    if "DOUBLE BOM" in peculiarities:
        content = re.sub(rb"(?:\xef\xbb\xbf)+(?=<\?xml)", b"", content)
    return re.split(rb"(?=<\?xml )", content)[1:] if "concatenated documents" in peculiarities else [content]


@pytest.mark.parametrize("entry", listed())
def test_count_and_values(entry, public_data):
    path, record = public_data / entry["path"], entry["record_element"] or "any"
    if "lxml REJECTS" in entry["peculiarities"]:
        with pytest.raises(recordreaders.Error, match=f"{re.escape(path.name)}.*{CAUSES[path.name]}"):
            list(recordreaders.records(path, record=record))
        return
    parser = etree.XMLParser(load_dtd=True, attribute_defaults=True, huge_tree=True, resolve_entities=True)
    parser.resolvers.add(DtdsOf(path.parent))
    roots = [etree.fromstring(document, parser) for document in documents(path, entry["peculiarities"])]
    expected = [element for root in roots for element in oracle.records(root, record.split("|"))]
    assert len(expected) == int(entry["record_count"])
    fields = {"text": ".", "markup": {"path": ".", "type": "xml"}}
    table = recordreaders.read(path, record=record, fields=fields).read_all()
    assert table["text"].to_pylist() == [element.xpath("string()") for element in expected]
    shapes = [oracle.shape(oracle.parse(markup)) for markup in table["markup"].to_pylist()]
    assert shapes == list(map(oracle.shape, expected))
    split_size = path.stat().st_size // 5
    assert recordreaders.read(path, record=record, fields=fields, split_size=split_size).read_all() == table


class DtdsOf(etree.Resolver):
    def __init__(self, folder):
        self.folder = folder

    def resolve(self, url, public_id, context):
        dtd = self.folder / url.rpartition("/")[2]
        return self.resolve_string(dtd.read_bytes() if dtd.is_file() else b" ", context)

"""The W3C's XML conformance suite."""

import re

import pytest
from lxml import etree
from support import oracle

import recordreaders

FIELDS = {"xml": {"path": ".", "type": "xml"}, "text": ".", "attributes": {"path": ".//@*", "list": True}}
LENIENCIES = {
    "oasis-o-p01fail1": "blank space before the declaration",
    "oasis-o-p22fail1": "blank space before the declaration",
    "sun-sgml02": "blank space before the declaration",
    "oasis-o-p01fail3": "several roots",
    "oasis-o-p66fail5": "a reference to a control character",
}


def test_well_formed_files_read_as_lxml_reads_them(public_data):
    paths = sorted((public_data / "xmlconf/well-formed").glob("*.xml"))
    assert len(paths) > 100
    for path in paths:
        # Without `recover`, lxml refuses some that are only not valid.
        root = etree.fromstring(path.read_bytes(), etree.XMLParser(attribute_defaults=True, recover=True))
        (row,) = recordreaders.read(path, record="/*", fields=FIELDS, workers=1).read_all().to_pylist()
        assert (row["text"], row["attributes"]) == (root.xpath("string()"), root.xpath(".//@*")), path.name
        assert oracle.shape(etree.fromstring(row["xml"], etree.XMLParser(recover=True))) == oracle.shape(root), (
            path.name
        )


def test_all_others_are_refused_but_for_the_leniencies(public_data):
    paths = sorted((public_data / "xmlconf/not-well-formed").glob("*.xml"))
    assert len(paths) > 100
    for path in paths:
        if path.stem not in LENIENCIES:
            with pytest.raises(recordreaders.Error, match=re.escape(path.name)):
                recordreaders.read(path, record="/*", fields={"text": "."}, workers=1).read_all()

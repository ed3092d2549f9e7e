import io
import os
import re

import pytest
from lxml import etree
from support import oracle
from support.documents import Author

import recordreaders
from recordreaders.pipelines import walk

ROUNDS = int(os.environ.get("RECORDREADERS_ROUNDS", "1"))
NAMESPACES = {"q": "urn:q"}
# Our spelling of a path, and plain XPath for the same.
A, B, K = "*[local-name()='a']", "*[local-name()='b']", "@*[local-name()='k']"
PATHS = {
    ".": ".",
    "a": A,
    "a/b": f"{A}/{B}",
    "@k": K,
    "a/@j": f"{A}/@j",
    "@m": "@*[local-name()='m']",
    ".//a": f".//{A}",
    ".//a//b": f".//{A}//{B}",
    ".//@k": f".//{K}",
    "*[2]": "*[2]",
    ".//a[1]": f".//{A}[1]",
    '*[@k="1"]': f"*[{K}='1']",
    "q:*": "*[namespace-uri()='urn:q']",
    "値": "*[local-name()='値']",
    "../@k": f"../{K}",
    "../../t": "../../*[local-name()='t']",
}
FIELDS = {path: {"path": path, "list": True} for path in PATHS}
FIELDS["xml"] = {"path": ".", "type": "xml"}
FIELDS["structs"] = {"path": ".//a", "list": True, "fields": {"name": "local-name()", "b": FIELDS[".//a//b"]}}


@pytest.fixture
def cut_small(monkeypatch):
    """Has the scanner fed in pieces of a few bytes, and splits give up soon, as happens to large inputs."""

    def cut_small(rng):
        for name in ("_LARGEST_PIECE", "_MARGIN", "_OVERRUN", "_RISK"):
            monkeypatch.setattr(walk, name, rng.choice([rng.randint(1, 30), rng.randint(30, 300), 100_000]))

    return cut_small


def texts(element, xpath):
    return [node if isinstance(node, str) else node.xpath("string()") for node in element.xpath(xpath)]


def expected_rows(document):
    return [
        {path: texts(record, xpath) for path, xpath in PATHS.items()}
        | {"structs": [{"name": "a", "b": texts(a, PATHS[".//a//b"])} for a in record.xpath(f".//{A}")]}
        | {"xml": oracle.shape(record)}
        for record in oracle.records(oracle.parse(document), ["r"])
    ]


def our_rows(source, **options):
    rows = (
        recordreaders.read(source, record="r", fields=FIELDS, namespaces=NAMESPACES, **options).read_all().to_pylist()
    )
    return [row | {"xml": oracle.shape(oracle.parse(row["xml"]))} for row in rows]


def comparable(rows, has_dtd):
    """lxml puts an entity's elements in no namespace, where XML puts them in the one around the reference."""
    return [{key: value for key, value in row.items() if not (has_dtd and key in ("xml", "q:*"))} for row in rows]


@pytest.mark.parametrize("group", range(4))
def test_generated_documents_cut_anywhere_equal_lxml(group, scanner, cut_small, write):
    for seed in range(group, (240 if scanner == "compiled" else 12) * ROUNDS, 4):
        author = Author(seed)
        document = author.document()
        expected, path = comparable(expected_rows(document), author.with_dtd), write(document)
        for size in (len(document), author.rng.randint(1, 40), author.rng.randint(40, 400)):
            cut_small(author.rng)
            source = io.BytesIO(document) if author.rng.random() < 0.3 else path
            rows = our_rows(source, split_size=size, workers=author.rng.randint(1, 3))
            assert comparable(rows, author.with_dtd) == expected, (seed, size)


def is_a_leniency(document, error):
    reason = str(error)
    is_control = (code := re.search(r"xmlParseCharRef: invalid xmlChar value (\d+)", reason)) and 0 < int(code[1]) < 32
    is_between_documents = "Extra content" in reason or ("XML declaration allowed only" in reason)
    return is_control or is_between_documents or "is not a valid URI" in reason


@pytest.mark.parametrize("group", range(4))
def test_mutated_documents_are_refused_where_lxml_refuses_them(group, scanner, cut_small, write):
    refused = 0
    for seed in range(group, (2400 if scanner == "compiled" else 100) * ROUNDS, 4):
        author = Author(seed, with_dtd=False)
        document = author.mutated(author.document())
        if b"<?xml" in document and b'"1.0" encoding="UTF-8"' not in document:
            continue  # libxml2 lets odd versions and encodings pass
        results = []
        for size in (len(document), author.rng.randint(10, 200)):
            cut_small(author.rng)
            try:
                rows = recordreaders.read(write(document), record="/*/*", fields={"v": "."}, split_size=size, workers=2)
                results.append(rows.read_all()["v"].to_pylist())
            except recordreaders.DataError as error:
                results.append(str(error))
        assert results[0] == results[1], seed
        try:
            assert results[0] == texts(oracle.parse(document), "*"), seed
        except etree.XMLSyntaxError as error:
            refused += 1
            assert isinstance(results[0], str) or is_a_leniency(document, error), (seed, error)
    assert refused


@pytest.mark.parametrize("group", range(2))
def test_rejects_are_the_same_at_every_split_size(group, scanner, cut_small, write, tmp_path):
    for seed in range(group, (500 if scanner == "compiled" else 16) * ROUNDS, 2):
        author = Author(seed)
        document = author.mutated(author.document())
        results = []
        for size in (len(document), author.rng.randint(5, 60), author.rng.randint(60, 300)):
            cut_small(author.rng)
            options = {"split_size": size, "workers": author.rng.randint(1, 2), "rejects": tmp_path / "rejects"}
            try:
                rows = recordreaders.read(write(document), record="r", fields={"v": ".", "k": "../@k"}, **options)
                results.append((rows.read_all().to_pylist(), options["rejects"].read_text()))
            except recordreaders.Error as error:
                results.append(str(error))
        assert results[0] == results[1] == results[2], seed

"""list, get, query, and a store as an input."""

import json

import pytest

import recordreaders
from recordreaders import DataError, JobError
from recordreaders.api.documents import query
from recordreaders.stores.document import Document, Metadata
from recordreaders.stores.opening import open_database

DOCUMENTS = [
    Document("a/1", b'<r xmlns="urn:a" k="1"><t>x\t<i>y</i></t>tail<t/><!--c--></r>', Metadata(collections=("c",))),
    Document("a/2", '<?xml version="1.0" encoding="latin1"?><r xmlns="urn:b b"><t>é</t></r>'.encode("latin1")),
    Document("ab\n", b"\0\xff", Metadata("binary", ("c", "d"))),
]


def put(store, documents):
    with open_database(store, may_create=True) as opened:
        opened.write("test", lambda transaction: transaction.put(documents))


@pytest.fixture
def store(database):
    put(database, DOCUMENTS)
    return database


def test_list_and_get(cli, store):
    assert cli("list", store).out == "a/1\na/2\nab\\n\n"
    assert cli("list", store, "--collection", "c", "-0").out == "a/1\0ab\n\0"
    assert cli("list", store, "--directory", "a", "--count").out == "2\n"
    assert cli("list", store, "--where", "@k = 1").out == "a/1\n"
    assert cli("query", store, "t", "--where", "not(@k)").out == "a/2\té\n"
    assert cli("get", store, "ab\n").stdout == b"\0\xff"
    assert json.loads(cli("get", store, "ab\n", "--metadata").out)["collections"] == ["c", "d"]
    assert "no document" in cli("get", store, "a", status=1).err


def test_the_query_command(cli, store, tmp_path):
    assert cli("query", store, "//n:t", "--namespace", "n=urn:a").out == "a/1\tx\\ty\na/1\t\n"
    cli("query", store, "count(t)", "-o", "out.csv")
    assert (tmp_path / "out.csv").read_text() == "uri,value\na/1,2\na/2,1\n"


@pytest.mark.parametrize(
    ("xpath", "options", "wanted"),
    [
        ("/r/t", {}, ["x\ty", "", "é"]),
        ("t[1]", {"xml": True, "collections": "c"}, ['<t xmlns="urn:a">x\t<i>y</i></t>']),
        ("@k | comment() | text()", {}, ["1", "tail", "c"]),
        ("@k = 1", {}, ["true", "false"]),
        ("@k div 2", {}, ["0.5", "NaN"]),
    ],
)
def test_values(store, xpath, options, wanted):
    assert query(store, xpath, **options).read_all()["value"].to_pylist() == wanted


def test_a_query_keeps_uri_order_on_any_workers(store):
    put(store, [Document(f"n/{number:04}", b"<r>%d</r>" % number) for number in range(3500)])
    assert query(store, ".", directory="n", workers=3).read_all()["value"].to_pylist() == list(map(str, range(3500)))


@pytest.mark.parametrize("content", [b"<r><a></r>", b"", b'<!DOCTYPE r [<!ENTITY e SYSTEM "secret">]><r>&e;</r>'])
def test_a_document_that_cannot_be_parsed_is_named(store, write, tmp_path, monkeypatch, content):
    monkeypatch.chdir(write("text", "secret").parent)
    put(store, [Document("bad", content)])
    with pytest.raises(DataError, match='document "bad"'):
        query(store, ".").read_all()
    with pytest.raises(DataError, match=r"\(bad\)"):
        recordreaders.read(store, record="r", fields={"all": "."}).read_all()


@pytest.mark.parametrize("xpath", ["a[", "p:a", "nothing()"])
def test_a_wrong_xpath(tmp_path, xpath):
    with pytest.raises(JobError):
        query(tmp_path / "x.db", xpath)


def test_a_store_is_an_input(store, tmp_path):
    rows = recordreaders.read(store, record="t", fields={"text": ".", "uri": "#member"}).read_all().to_pydict()
    assert rows == {"text": ["x\ty", "", "é"], "uri": ["a/1", "a/1", "a/2"]}
    summary = recordreaders.extract(store, tmp_path / "out.jsonl", record="r", pattern="a/2")
    assert json.loads((tmp_path / "out.jsonl").read_text()) == {"t": "é"}
    assert summary.changes["binary documents passed over"] == 1


def test_large_and_small_documents_come_in_uri_order(database):
    texts = {f"{'é' * (number % 2)}{number}": "x" * (10_000 if number % 7 == 0 else 1) for number in range(2100)}
    put(database, [Document(uri, f'<r k="{uri}">{text}</r>'.encode()) for uri, text in texts.items()])
    rows = recordreaders.read(database, record="r", fields={"uri": "#member", "k": "@k", "v": "."}).read_all()
    assert rows.to_pylist() == [{"uri": uri, "k": uri, "v": texts[uri]} for uri in sorted(texts)]

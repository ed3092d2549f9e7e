import datetime as dt
import io
import threading
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from lxml import etree

import recordreaders
from recordreaders import At

JOB = {"record": "r", "fields": {"n": {"path": ".", "type": "int64"}}}


def dump(count, ending=""):
    return "<d>" + "".join(f"<r>{n}</r>" for n in range(count)) + f"{ending}</d>"


@pytest.mark.parametrize(
    "total",
    [
        lambda reader: reader.read_pandas()["n"].sum(),
        lambda reader: pd.DataFrame.from_arrow(reader)["n"].sum(),
        lambda reader: pl.DataFrame(reader)["n"].sum(),
        lambda reader: duckdb.sql("select sum(n) from reader").fetchall()[0][0],
        lambda reader: sum(ds.Scanner.from_batches(reader).to_table()["n"].to_pylist()),
        lambda reader: sum(reader.cast(pa.schema({"n": pa.int32()})).read_all()["n"].to_pylist()),
    ],
)
def test_the_reader_goes_straight_into_other_tools(total, write):
    reader = recordreaders.read(write(dump(1000)), split_size=500, **JOB)
    assert isinstance(reader, pa.RecordBatchReader)
    assert total(reader) == sum(range(1000))


@pytest.mark.parametrize("how", ["close", "drop"])
def test_a_reader_that_is_closed_or_dropped_stops_its_workers(how, write):
    others = set(threading.enumerate())
    reader = recordreaders.read(write(dump(50_000)), split_size=1000, workers=3, **JOB)
    reader.read_next_batch()
    assert set(threading.enumerate()) - others
    if how == "close":
        reader.close()
        with pytest.raises(recordreaders.Error, match="closed"):
            reader.read_all()
    else:
        del reader
    assert not set(threading.enumerate()) - others


def test_a_slow_consumer_holds_the_workers_back():
    source = io.BytesIO(b"<r>1234567890</r>" * 4_000_000)
    with recordreaders.read(source, split_size="1MB", workers=2, **JOB) as reader:
        reader.read_next_batch()
        threading.Event().wait(0.3)
        assert source.tell() < 30_000_000


def test_a_reader_that_has_failed_raises_again(write):
    path = write(dump(10, "<r>x</r>"))
    reader, records = (
        recordreaders.read(path, **JOB),
        recordreaders.records(write("<d><r>&</r></d>", "b.xml"), record="r"),
    )
    for read in (
        reader.read_all,
        reader.read_next_batch,
        lambda: list(reader),
        lambda: list(records),
        lambda: next(records),
    ):
        with pytest.raises(recordreaders.DataError):
            read()


@pytest.mark.parametrize("size", [20, 1000, None])
def test_many_files_keep_their_order_and_the_limit_is_exact(size, write):
    paths = [write(dump(n * 7), f"{9 - n}.xml") for n in range(9)] + [write("<d><r>broken", "last.xml")]
    expected = [value for n in range(9) for value in range(n * 7)]
    assert recordreaders.read(paths[:-1], split_size=size, **JOB).read_all()["n"].to_pylist() == expected
    for limit in (0, 30, len(expected)):
        assert (
            recordreaders.read(paths, split_size=size, limit=limit, **JOB).read_all()["n"].to_pylist()
            == expected[:limit]
        )


@dataclass
class Author:
    name: Annotated[str, At(".")]
    rank: Annotated[int | None, At("@rank")]


@dataclass
class Book:
    id: Annotated[int, At("@id")]
    title: str | None
    printed: Annotated[dt.datetime | None, At("printed")]
    price: Annotated[Decimal | None, At("price", type="decimal(6,2)")]
    editor: Annotated[Author | None, At("editor")]
    authors: Annotated[list[Author], At("author")]
    pages: int = field(default=1, kw_only=True)


def test_rows_are_instances_of_the_dataclass(write):
    first = '<title>T</title><printed>2020-01-02T03:04:05</printed><price>4.5</price><author rank="1">A</author>'
    second = "<editor>E</editor><pages>9</pages>"
    path = write(f'<d><book id="1">{first}<author>B</author></book><book id="2">{second}</book></d>')
    assert list(recordreaders.rows(path, Book, record="book")) == [
        Book(1, "T", dt.datetime(2020, 1, 2, 3, 4, 5), Decimal("4.50"), None, [Author("A", 1), Author("B", None)]),
        Book(2, None, None, None, Author("E", None), [], pages=9),
    ]
    with pytest.raises(recordreaders.DataError, match='"id" is required'):
        list(recordreaders.rows(write("<d><book/></d>"), Book, record="book"))


def test_records_parse_alone(write):
    content = '<!DOCTYPE d [<!ENTITY e "é">]><d xmlns="urn:a" xmlns:p="urn:p"><r p:k="1">&e;</r> <p:r/></d>'
    path = write(content)
    first, second = recordreaders.records(path, record="r")
    assert (etree.fromstring(first.xml).text, etree.fromstring(first.xml).attrib) == ("é", {"{urn:p}k": "1"})
    assert (etree.fromstring(second.xml).tag, second.source) == ("{urn:p}r", str(path))
    assert content.encode()[second.offset :].startswith(b"<p:r/>")

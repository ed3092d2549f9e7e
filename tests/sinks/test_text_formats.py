"""Each dialect, read back by the tools that it is for."""

import csv
import datetime as dt
import gzip
import io
import json
from decimal import Decimal
from xml.sax.saxutils import escape

import duckdb
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest

import recordreaders

TEXTS = [
    "plain",
    "",
    None,
    "a\tb",
    "two\nlines",
    "cr\rlf\r\n",
    "back\\slash\\n",
    '"quoted" first',
    'in "the" middle',
    "a,b",
]
TEXTS += ["\\N", "\\.", "NULL", " padded ", "é木🌲", "\x02"]
FIELDS = {
    "s": "s",
    "n": {"path": "@n", "type": "int64"},
    "f": {"path": "@f", "type": "float64"},
    "m": {"path": "@m", "type": "decimal(9,2)"},
    "b": {"path": "s", "type": "exists"},
    "t": {"path": "@t", "type": "timestamp"},
    "z": {"path": "@z", "type": "timestamptz"},
}
FLOATS = [1.0, 0.1, 1e300, -2.5e-10]


@pytest.fixture
def extract(write, tmp_path):
    times = 't="2020-01-02T03:04:05.006" z="2020-01-02T03:04:05+01:00"'
    records = [
        f'<r n="{2**62 + n}" f="{FLOATS[n % 4]}" m="{n}.50" {times}>'
        + ("" if text is None else f"<s>{escape(text, {chr(13): '&#13;', chr(2): '&#2;'})}</s>")
        + "</r>"
        for n, text in enumerate(TEXTS)
    ]
    source = write(f"<d>{''.join(records)}</d>")

    def extract(name, fields=FIELDS, **options):
        recordreaders.extract(source, tmp_path / name, record="r", fields=fields, **options)
        return tmp_path / name

    extract.table = recordreaders.read(source, record="r", fields=FIELDS).read_all()
    return extract


@pytest.mark.parametrize(("name", "null"), [("o.tsv", "\\N"), ("o.tsv", "NULL"), ("o.csv", "")])
def test_postgresql_reads_tsv_and_csv(name, null, extract, postgres):
    import psycopg

    with psycopg.connect(postgres) as connection, connection.cursor() as cursor:
        cursor.execute("create temp table t (s text, n int8, f float8, m numeric, b bool, t timestamp, z timestamptz)")
        dialect = "csv" if name == "o.csv" else "text"
        with cursor.copy(f"copy t from stdin (format {dialect}, header, null '{null}')") as copy:
            copy.write(extract(name, null=null).read_bytes())
        assert cursor.execute("table t").fetchall() == [tuple(row.values()) for row in extract.table.to_pylist()]


def test_tsv_has_one_line_a_record_and_no_tab_in_a_value(extract):
    lines = extract("o.tsv").read_bytes().split(b"\n")
    assert lines[0] == b"s\tn\tf\tm\tb\tt\tz" and lines[-1] == b""
    assert lines[1].split(b"\t")[2:] == [
        b"1.0",
        b"0.50",
        b"true",
        b"2020-01-02T03:04:05.006000",
        b"2020-01-02T02:04:05.000000Z",
    ]
    assert [line.count(b"\t") for line in lines[1:-1]] == [6] * len(TEXTS)
    assert not any(b"\r" in line or line.startswith(b'"') for line in lines)


@pytest.mark.parametrize(("name", "separator", "options"), [("o.csv", ",", {}), ("o.tsv", "\t", {"escape": "quote"})])
def test_quoted_dialects(name, separator, options, extract):
    path, filled = extract(name, **options), [text or "" for text in TEXTS]
    with path.open(newline="", encoding="utf-8") as file:
        assert [row["s"] for row in csv.DictReader(file, delimiter=separator)] == filled
    frame = pd.read_csv(
        path, sep=separator, keep_default_na=False, parse_dates=["t", "z"], float_precision="round_trip"
    )
    assert list(frame["s"]) == filled
    assert all(list(frame[column]) == extract.table[column].to_pylist() for column in "nfbtz")
    assert pl.read_csv(path, separator=separator)["s"].to_list() == TEXTS
    assert [
        text for (text,) in duckdb.read_csv(path, sep=separator, allow_quoted_nulls=False).select("s").fetchall()
    ] == TEXTS
    parsing = pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True)
    converting = pyarrow.csv.ConvertOptions(
        column_types=extract.table.schema, null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
    )
    assert pyarrow.csv.read_csv(path, parse_options=parsing, convert_options=converting) == extract.table


def test_a_null_alone_on_its_line_is_still_a_row(extract):
    assert len(pd.read_csv(extract("o.csv", fields={"s": "s"}))) == len(TEXTS)


def test_json_lines(extract):
    lines = gzip.decompress(extract("o.jsonl.gz").read_bytes()).split(b"\n")[:-1]
    for line, expected in zip(lines, extract.table.to_pylist(), strict=True):
        row = json.loads(line, parse_float=Decimal)
        assert row | {"f": float(row["f"])} | {key: dt.datetime.fromisoformat(row[key]) for key in "tz"} == expected


def test_structs_become_columns_and_lists_json(write, tmp_path):
    source = write('<d><r><s k="1"><f>NaN</f><f>-INF</f><f>INF</f><f/></s><l a="&quot;"/><l/></r><r/></d>')
    fields = {"s": {"path": "s", "fields": {"k": "@k", "f": {"path": "f", "list": True, "type": "float64"}}}}
    fields["l"] = {"path": "l", "list": True, "fields": {"a": "@a"}}
    for name in ("o.csv", "o.jsonl"):
        recordreaders.extract(source, tmp_path / name, record="r", fields=fields)
    floats, items = ["NaN", "-Infinity", "Infinity", None], [{"a": '"'}, {"a": None}]
    first, second = csv.DictReader(io.StringIO((tmp_path / "o.csv").read_text()))
    assert (first["s.k"], json.loads(first["s.f"]), json.loads(first["l"])) == ("1", floats, items)
    assert second == {"s.k": "", "s.f": "", "l": "[]"}
    rows = list(map(json.loads, (tmp_path / "o.jsonl").read_text().splitlines()))
    assert rows == [{"s": {"k": "1", "f": floats}, "l": items}, {"s": None, "l": []}]


def test_no_rows_still_give_a_header_or_a_schema(write, tmp_path):
    for name in ("o.tsv", "o.parquet", "parts/"):
        recordreaders.extract(write("<d/>"), f"{tmp_path}/{name}", record="r", fields={"v": "."})
    assert (tmp_path / "o.tsv").read_text() == "v\n"
    for name in ("o.parquet", "parts"):
        assert list(pd.read_parquet(tmp_path / name).columns) == ["v"]

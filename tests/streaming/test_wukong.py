"""Wukong's TSV, out and in."""

import bz2
import gzip
import json
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated

import pyarrow as pa
import pytest
from support.jobs import HACKERNEWS, hackernews, run_job, wukong_encode

import recordreaders
from recordreaders import At, DataError
from recordreaders.sinks.wukong import decode_text, encode_rows, snake_case


def encoded(values, timezone=None):
    lines = encode_rows("x", pa.record_batch({"value": values}), timezone).decode("ascii").splitlines()
    return [line.removeprefix("x\t") for line in lines]


def test_text_is_spelled_as_wukong_does():
    given = ['<a href="?a&b">it\'s</a>', "a\\b\t\n\r\x7f", "é € 日 😀", "&eacute;&#233;", "", None]
    assert encoded(given) == [
        "&lt;a href=&quot;?a&amp;b&quot;&gt;it&apos;s&lt;/a&gt;",
        "a&#x5C;b&#9;&#10;&#13;&#127;",
        "&eacute; &euro; &#26085; &#128512;",
        "&amp;eacute;&amp;#233;",
        "",
        "",
    ]


def test_every_character_goes_out_and_comes_back():
    text = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x11000), 0x10FFFF]))
    assert encoded([text]) == [wukong_encode(text)]
    assert decode_text(wukong_encode(text)) == text
    assert decode_text("a & b &nothing; &#55296; &#X41;") == "a & b &nothing; &#55296; A"


@pytest.mark.parametrize(
    ("time", "timezone", "flat"),
    [
        (datetime(2011, 2, 3, 4, 5, 6, 999999), None, "20110203040506"),
        (datetime(1960, 2, 3, 4, 5, 6, 500000), None, "19600203040506"),
        (datetime(2011, 2, 3, 22, 5, 6), "America/Chicago", "20110204040506"),
        (datetime(2011, 7, 3, 4, 5, 6), "America/Chicago", "20110703090506"),
        (datetime(2021, 3, 14, 2, 30), "America/Chicago", "20210314083000"),
        (datetime(2021, 11, 7, 1, 30), "America/Chicago", "20211107063000"),
        (datetime(2011, 2, 3, 4, 5, 6, tzinfo=UTC), "America/Chicago", "20110203040506"),
        (date(211, 2, 3), "America/Chicago", "02110203"),
    ],
)
def test_times_are_flat_and_in_utc(time, timezone, flat):
    assert encoded([time, None], timezone) == [flat, ""]


def test_names_are_in_snake_case():
    names = {"HackernewsComment": "hackernews_comment", "XMLRow": "xml_row", "Mp3File": "mp3_file", "a-b": "a_b"}
    assert {name: snake_case(name) for name in names} == names


def test_extract_writes_it_whatever_the_machines_zone(cli, write, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    path = write("<all><row><t>2011-02-03T04:05:06</t></row><row><s>é</s></row></all>")
    command = ["extract", path, "--split_on_xml_tag=row", "--field=t=t:timestamp", "--field=s=s"]
    assert cli(*command, "--format=wukong").out == "row\t20110203040506\t\nrow\t\t&eacute;\n"
    assert (
        cli(*command, "--format=wukong", "--table=MyRow", "--timezone=Europe/Oslo").out[:21] == "my_row\t20110203030506"
    )
    assert "--format wukong" in cli(*command, "--timezone=Europe/Oslo", status=2).err


@dataclass
class Author:
    name: str
    born: date | None = None


@dataclass
class Book:
    title: str
    pages: int | None
    rating: float | None
    price: Annotated[Decimal | None, At("price", type="decimal(5,2)")]
    is_new: Annotated[bool, At("new", type="exists")]
    seen: datetime | None
    sold: Annotated[datetime | None, At("sold", type="timestamptz")]
    editor: Author | None
    authors: list[Author] = field(default_factory=list)
    years: list[int] = field(default_factory=list)


BOOKS = """<all><book><title> é\t&amp;amp;\\\n</title><pages>3</pages><rating>0.1</rating><price>7.00</price><new/>
<seen>0001-02-03T04:05:06</seen><sold>2011-02-03T04:05:06+02:00</sold><editor><name>E</name></editor>
<authors><name>"A"\n</name><born>1900-01-02</born></authors><authors><name/></authors><years>1</years></book>
<book><title/></book></all>"""


def test_structs_come_back_as_they_went(write, tmp_path):
    path = write(BOOKS)
    books = list(recordreaders.rows(path, Book, record="book"))
    assert (books[0].seen, books[0].sold) == (datetime(1, 2, 3, 4, 5, 6), datetime(2011, 2, 3, 2, 5, 6, tzinfo=UTC))
    recordreaders.extract(path, f"{tmp_path}/out/", record="book", struct=Book, format="wukong", compression="gzip")
    assert list(recordreaders.rows(tmp_path / "out", Book, input_format="wukong")) == books


@dataclass
class Pair:
    number: int
    word: str | None
    more: list[int] = field(default_factory=list)


LINES = "pair\t1\ta&amp;\nother\tx\n\npair-key\t2\npair\t3\tc\t[4]\t\n"
PAIRS = [Pair(1, "a&"), Pair(2, None), Pair(3, "c", [4])]


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.rstrip(),
        LINES.replace("\n", "\r\n"),
        "\ufeff" + LINES,
        LINES.encode("utf-16"),
        gzip.compress(LINES.encode()),
    ],
    ids=["plain", "unended", "crlf", "bom", "utf-16", "gzip"],
)
@pytest.mark.parametrize("split_size", [1, 7, None])
def test_each_line_is_read_once(content, split_size, write):
    path = write(content, "pairs.tsv")
    assert list(recordreaders.rows(path, Pair, input_format="wukong", split_size=split_size)) == PAIRS


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"pair\tone", 'field "number" is int64, but the value is "one"'),
        (b"pair\t\tword", 'field "number" is required'),
        (b"pair\t1\ta\t[]\textra", "the line has 4 fields, and the struct has 3"),
        (b"pair\t1\ta\t[1.5]", 'field "more" is no JSON list'),
        (b"pair\t1\t\xff", "UTF-8"),
        (b"the rest of a text\t[]", "does not start with a struct's name"),
    ],
)
def test_a_bad_line_is_named_or_set_aside(line, reason, write, tmp_path):
    path = write(LINES.encode() + line + b"\npair\t9\n", "pairs.tsv")
    with pytest.raises(DataError, match=rf"pairs.tsv, line 6 \(byte {len(LINES)}\): .*{reason}"):
        list(recordreaders.rows(path, Pair, input_format="wukong", split_size=16))
    rest = recordreaders.rows(path, Pair, input_format="wukong", rejects=tmp_path / "bad.jsonl")
    assert list(rest) == [*PAIRS, Pair(9, None)]
    assert json.loads((tmp_path / "bad.jsonl").read_text())["line"] == 6


def test_a_last_line_that_is_cut_off_is_an_error(write):
    with pytest.raises(DataError, match=r"line 6 .* ends inside this line"):
        list(recordreaders.rows(write(LINES + "pair\t1\twor"), Pair, input_format="wukong"))


def test_lines_of_another_struct_alone_are_an_error(write):
    with pytest.raises(DataError, match=r'there is no record "pair".*pear \(2\)'):
        list(recordreaders.rows(write("pear\t1\npear\t2\n"), Pair, input_format="wukong"))


@pytest.mark.parametrize("how", [[], ["-r", "inline"]], ids=["local", "mrjob"])
def test_one_jobs_output_is_the_next_ones_input(how, write, tmp_path):
    _, lines = hackernews()
    write("\n".join(lines[:100]) + "\n", "out/part-00000")
    write("", "out/part-00001")
    write(bz2.compress("\n".join(lines[100:]).encode(), 1), "out/part-00002.bz2")
    write("", "out/_SUCCESS")
    assert run_job(HACKERNEWS, *how, "--input-format=wukong", "--split-size=30KB", "out", cwd=tmp_path).lines == lines

"""`split`, and aligned columns."""

import gzip
import os
import pty
import random
import subprocess
import sys
from contextlib import suppress

import pytest
from lxml import etree

import recordreaders

AWKWARD = [
    "<r>one\ntwo\r\nthree\rfour\tfive&#13;</r>",
    "<r\n\ta='1\n2'\r\n b=\"x>\ty\"\n>text\n</r\n>",
    "<r><![CDATA[a\n<b>&amp;]]>\n<![CDATA[]]></r>",
    "<r><!-- it's\na comment -->\nafter<?pi with\n'quote?>\n</r>",
    "<r a='\"'>it's \"quoted\n\" > there</r>",
    "<r><m:x m:k='&#10;'/>\n</r>",
    "<r/>",
    "<r><![CDATA[\n]]]]>>]]<![CDATA[>\n]>]]>]></r>",
    "<r><!--->\n--><?p ?\n>?><![CDATA[<kept>]]></r>",
    "<r>" + "\n" * 3000 + "</r>",
]


def values(element):
    return [(one.tag, dict(one.attrib), one.xpath("string()")) for one in element.iter("*")]


def test_each_line_parses_to_the_values_of_its_record(cli, write):
    path = write("<all xmlns:m='urn:m'>\n" + "\n".join(AWKWARD) + "</all>")
    lines = cli("split", path, "--split_on_xml_tag=r").stdout.split(b"\n")
    assert lines.pop() == b""
    assert not any(b"\t" in line or b"\r" in line for line in lines)
    assert [values(etree.fromstring(line)) for line in lines] == list(map(values, etree.parse(path).getroot()))


def test_split_writes_files_and_folders(cli, write, tmp_path):
    path = write("<all><row><ID>1</ID></row><row><ID>2\n</ID></row></all>")
    cli("split", path, "--job", "hackernews", "-o", "out.xml.gz")
    cli("split", path, "--record", "row", "-o", "parts/", "--limit", 1)
    expected = b"<row><ID>1</ID></row>\n<row><ID>2&#10;</ID></row>\n"
    assert gzip.decompress((tmp_path / "out.xml.gz").read_bytes()) == expected
    assert [part.read_bytes() for part in (tmp_path / "parts").glob("part-*")] == [b"<row><ID>1</ID></row>\n"]


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (
            "name\tn\nann\t5\nbartholomew\t-1,200.50\n",
            "name       \t        n\nann        \t        5\nbartholomew\t-1,200.50\n",
        ),
        ("\ufeffa\t007\r\nbb\t\r\nccc\t1\textra", "a  \t007\nbb \t   \nccc\t  1\textra\n"),
        ("日本\tx\nabc\ty\n", "日本\tx\nabc \ty\n"),
        ("\x1b[2J\tx\n", "\\x1b[2J\tx\n"),
        ("x" * 150 + "\t1\ny\t2\n", "x" * 150 + "\t1\n" + "y".ljust(100) + "\t2\n"),
        ("a\t1\n" * 500 + "long\t22\n", "a\t1\n" * 500 + "long\t22\n"),
        ("", ""),
    ],
    ids=["header", "ragged", "wide", "control", "long", "late", "empty"],
)
def test_align(cli, given, shown):
    assert cli("align", stdin=given.encode()).out == shown


def test_align_names_a_missing_file(cli):
    assert "absent.tsv cannot be read" in cli("align", "absent.tsv", status=1).err


def test_rows_on_a_terminal_are_aligned(write):
    path = write("<all><r><a>x</a><n>100</n></r><r><a>long</a><n>2</n></r></all>")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "recordreaders", "extract", path, "--record=r", "--field=a=a", "--field=n=n"]
    subprocess.run(command, stdout=terminal, check=True)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert shown.read(1000) == b"a   \t  n\r\nx   \t100\r\nlong\t  2\r\n"


def test_any_markup_becomes_one_line(write, tmp_path, scanner):
    chance = random.Random(1)
    words = ["<a k='>\n'/>", '<a\tk="\'"/>', "<!--", "-->", "<![CDATA[", "]]>", "<?p ", "?>", *"\n\t\r]->é", "&amp;"]
    records = []
    while len(records) < 1500:
        with suppress(etree.XMLSyntaxError):
            etree.fromstring(record := f"<r>{''.join(chance.choices(words, k=chance.randrange(9)))}</r>")
            records.append(record)
    recordreaders.split(write("".join(records).encode()), out := tmp_path / "out", record="r")
    lines = out.read_bytes().split(b"\n")[:-1]
    assert [values(etree.fromstring(line)) for line in lines] == [values(etree.fromstring(one)) for one in records]
    assert not any(b"\t" in line or b"\r" in line for line in lines)

import datetime as dt
import math
import random
from decimal import Decimal
from xml.sax.saxutils import quoteattr

import pytest

import recordreaders

UTC = dt.UTC


def values(write, texts, **field):
    path = write("<d>" + "".join(f"<r v={quoteattr(text)}/>" for text in texts) + "</d>")
    return recordreaders.read(path, record="r", fields={"v": {"path": "@v", **field}}).read_all()["v"].to_pylist()


GOOD = {
    "int64": {
        "+5": 5,
        " -007\n": -7,
        "9223372036854775807": 2**63 - 1,
        "-9223372036854775808": -(2**63),
        "-0": 0,
        " ": None,
    },
    "int32": {"2147483647": 2**31 - 1, "-2147483648": -(2**31), "0" * 30 + "1": 1},
    "float64": {"1e3": 1e3, "+.5": 0.5, "5.": 5.0, "-INF": -math.inf, "+Infinity": math.inf, "0.1": 0.1, "1E-400": 0.0},
    "decimal(5,2)": {
        "+1.5": Decimal("1.50"),
        "-.05": Decimal("-0.05"),
        "00999.9900000": Decimal("999.99"),
        "7.": Decimal(7),
    },
    "decimal(3,0)": {"12.000": Decimal(12), ".0": Decimal(0), "0" * 90 + "1": Decimal(1)},
    "bool": {"true": True, "1": True, "False": False, "0": False, "": None},
    "date": {"2024-02-29": dt.date(2024, 2, 29), "0001-01-01": dt.date.min, "9999-12-31": dt.date.max},
    "timestamp": {
        "2006-10-10T21:11:18.093": dt.datetime(2006, 10, 10, 21, 11, 18, 93000),
        "1969-12-31 23:59:59.9999990": dt.datetime(1969, 12, 31, 23, 59, 59, 999999),
        "2006-10-10T21:11": dt.datetime(2006, 10, 10, 21, 11),
        "2006-10-10": dt.datetime(2006, 10, 10),
    },
    "timestamptz": {
        "2006-10-10T21:11:18Z": dt.datetime(2006, 10, 10, 21, 11, 18, tzinfo=UTC),
        "2006-10-10T21:11:18+0530": dt.datetime(2006, 10, 10, 15, 41, 18, tzinfo=UTC),
        "2006-10-10T21:11-05": dt.datetime(2006, 10, 11, 2, 11, tzinfo=UTC),
    },
}
BAD = {
    "int64": ["0x10", "1_000", "1.0", "1e3", "-", "9223372036854775808", "18446744073709551617", "1 2", "٣"],
    "int32": ["2147483648", "-2147483649"],
    "float64": ["1,5", "1e", ".", "1e999", "0x1p3", "1.5f", "-nan"],
    "decimal(5,2)": ["1.005", "1000", "1e2", "."],
    "bool": ["yes", "2", "t"],
    "date": ["2023-02-29", "1900-02-29", "2024-04-31", "2024-1-1", "0000-01-01", "2024-01-01T10:00:00", "2024-01-00"],
    "timestamp": ["2006-10-10T21:11:18Z", "2006-10-10T24:00:00", "2006-10-10T21:11:18.0000001", "2006-10-10T21:11:18."],
    "timestamptz": ["2006-10-10T21:11:18", "2006-10-10", "2006-10-10T21:11:18+25:00", "9999-12-31T23:00:00-05:00"],
}


@pytest.mark.parametrize("kind", GOOD)
def test_values(kind, scanner, write):
    assert values(write, GOOD[kind], type=kind) == list(GOOD[kind].values())


@pytest.mark.parametrize("kind", BAD)
def test_no_value_is_changed_to_fit(kind, scanner, write):
    assert values(write, BAD[kind], type=kind, on_error="null") == [None] * len(BAD[kind])
    with pytest.raises(recordreaders.DataError, match=f'field "v" is .* but the value is "{BAD[kind][0]}"'):
        values(write, BAD[kind], type=kind)


def test_floats_equal_pythons(write):
    rng = random.Random(1)
    short = [f"{rng.uniform(-(10**6), 10**6) / 10 ** rng.randrange(7):.{rng.randrange(8)}f}" for _ in range(5000)]
    for texts in (["-0.0", *short], [*short, repr(rng.random())]):
        assert list(map(repr, values(write, texts, type="float64"))) == [repr(float(text)) for text in texts]


def test_times_equal_pythons(write):
    rng = random.Random(1)
    moments = [dt.datetime.min + dt.timedelta(microseconds=rng.randrange(315 * 10**15)) for _ in range(3000)]
    assert values(write, [moment.isoformat() for moment in moments], type="timestamp") == moments


@pytest.mark.parametrize(
    ("kind", "spelling", "text"),
    [
        ("date", "%d/%m/%Y", "1/2/2024"),
        ("date", "%b %d, %y", "Feb 29, 68"),
        ("date", "%Y-%j", "2024-366"),
        ("date", "%Y", "1999"),
        ("timestamp", "%Y%m%d%H%M%S", "20061010211118"),
        ("timestamp", "%d %B %Y %I:%M:%S.%f %p", "05 march 2020 12:01:02.5 AM"),
        ("timestamptz", "%a, %d %b %Y %H:%M:%S %z", "Tue, 10 Jun 2003 04:00:00 -0700"),
    ],
)
def test_formats_mean_what_strptime_does(kind, spelling, text, write):
    expected = dt.datetime.strptime(text, spelling)
    assert values(write, [text, ""], type=kind, format=spelling) == [
        expected.date() if kind == "date" else expected,
        None,
    ]


def test_a_format_refuses_days_that_do_not_exist(write):
    assert values(write, ["31/02/2024", "x"], type="date", format="%d/%m/%Y", on_error="null") == [None, None]
    assert values(write, ["2023-366"], type="date", format="%Y-%j", on_error="null") == [None]
    assert values(write, ["86400"], type="timestamptz", format="%s") == [dt.datetime(1970, 1, 2, tzinfo=UTC)]


def test_default_and_required(write):
    assert values(write, ["", "2"], type="int64", default=7) == [7, 2]
    assert values(write, [""], type="date", default=dt.date(2020, 1, 2)) == [dt.date(2020, 1, 2)]
    with pytest.raises(recordreaders.DataError, match='"v" is required'):
        values(write, ["1", ""], type="int64", required=True)
    with pytest.raises(recordreaders.JobError, match='its default is "x"'):
        values(write, ["1"], type="int64", default="x")


def test_markup_parses_alone_and_has_plain_line_ends(scanner, write):
    head = '<!DOCTYPE d [<!ENTITY u "&#252;"><!ATTLIST b k CDATA "N">]><d xmlns="urn:a" xmlns:p="urn:p">'
    path = write(f'{head}<r><t xmlns:p="urn:q">&u;&lt;\r\n<b/><![CDATA[&u;]]></t><e/></r></d>')
    fields = {kind: {"path": "t", "type": kind} for kind in ("xml", "inner_xml")}
    fields |= {"e": {"path": "e", "type": "exists"}, "f": {"path": "f", "type": "exists"}}
    inner = 'ü&lt;\n<b k="N"/><![CDATA[&u;]]>'
    assert recordreaders.read(path, record="r", fields=fields).read_all().to_pylist() == [
        {"xml": f'<t xmlns="urn:a" xmlns:p="urn:q">{inner}</t>', "inner_xml": inner, "e": True, "f": False}
    ]


@pytest.mark.parametrize("path", ["v", "v[last()]"])
def test_nil_is_null(path, scanner, write):
    nil = 'xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:nil="true"'
    source = write(f'<d><r><v {nil}/></r><r><v {nil}>kept</v></r><r><v {nil} k="1"/></r><r><v nil="true"/></r></d>')
    fields = {"text": path, "struct": {"path": path, "fields": {"k": "@k"}}}
    table = recordreaders.read(source, record="r", fields=fields).read_all()
    assert table["text"].to_pylist() == [None, "kept", None, ""]
    assert table["struct"].to_pylist() == [None, {"k": None}, {"k": "1"}, {"k": None}]

import json
import sqlite3

import recordreaders

DUMP = """<d><info/>
<r id="1" class="x"><when>2020-01-02T03:04:05Z</when><by k="a"><date>2020-01-02</date></by><by k="b"/><m>1.50</m></r>
<r id="2"><minor/></r></d>"""


def test_the_tree(cli, write):
    lines = [" ".join(line.split()) for line in cli("inspect", write(DUMP)).out.splitlines()]
    expected = [
        "record: r (2 in all)",
        "2 r",
        "1 info",
        "2 .../by",
        '@id int64 100% "1", "2"',
        "by 50% yes",
        "row 2:",
        "minor: true",
    ]
    assert all(line in lines for line in expected), lines


def test_a_large_input_is_sampled_unless_all_is_asked_for(cli, write):
    source = write(b"<d>" + b'<r v="1"/>' * 3_000_000 + b'<r v="x"/></d>')
    assert "in a sample" in cli("inspect", source).out
    sample, whole = (json.loads(cli("inspect", source, "--format", "json", *more).out) for more in ([], ["--all"]))
    assert (sample["is_sample"], sample["paths"][0]["type"]) == (True, "int64") and sample["records"] < 1_000_000
    assert (whole["is_sample"], whole["paths"][0]["type"], whole["records"]) == (False, "string", 3_000_001)


def test_a_saved_job_gives_the_same_table(cli, write):
    cli("inspect", "-", "--save", "job.toml", stdin=DUMP.encode())
    assert cli("extract", write(DUMP), "--job", "job.toml").out == cli("extract", "input.xml").out
    assert "--overwrite" in cli("inspect", "input.xml", "--save", "job.toml", status=1).err


def test_the_dataclass_reads_the_same_columns(cli, write):
    source, names = write(DUMP), {}
    exec(cli("inspect", source, "--format", "dataclass").out, names)
    struct_types = (
        recordreaders.read(source, record="r", struct=names["RRow"]).read_all().drop_columns("by").schema.types
    )
    assert struct_types == recordreaders.read(source).read_all().drop_columns("by").schema.types
    first, second = recordreaders.rows(source, names["RRow"], record="r")
    assert (first.class_, first.by[0].date_.year, second.minor) == ("x", 2020, True)


def test_the_sql_creates_the_tables(cli, write):
    database = sqlite3.connect(":memory:")
    database.executescript(cli("inspect", write(DUMP), "--format", "sql", "--normalize").out)
    assert [column[1] for column in database.execute("pragma table_info(r_by)")] == ["_key", "_position", "k", "date"]
    database.close()

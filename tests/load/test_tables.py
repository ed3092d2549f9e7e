import datetime as dt
import json
import math
from decimal import Decimal

import pytest

import recordreaders
from benchmark.postgres_server import PASSWORD
from recordreaders import DataError, JobError, StorageError

NESTED = {
    "id": {"path": "@id", "type": "int64"},
    "title": "title",
    "authors": {"path": "a", "list": True, "fields": {"name": "@n", "mails": {"path": "m", "list": True}}},
}


@pytest.fixture
def extract(write, database):
    def extract(records, fields=None, to=database, **options):
        options.setdefault("table", "t")
        return recordreaders.extract(write(f"<all>{records}</all>"), to, record="r", fields=fields, **options)

    return extract


def test_every_type_arrives_unchanged(extract, database, sql):
    kinds = "int32 int64 float64 decimal(22,2) bool date timestamp timestamptz string".split()
    values = [
        "-5",
        str(2**63 - 1),
        "0.1",
        "12345678901234567890.10",
        "true",
        "2020-02-29",
        "2020-01-02T03:04:05.000006",
    ]
    values += ["2020-01-02T03:00:00+01:00", '"a\\N\t&#13;\n\\.\né']
    fields = {f"c{at}": {"path": f"c{at}", "type": kind} for at, kind in enumerate(kinds)}
    fields |= {"list": {"path": "l", "list": True}, "s": {"path": "s", "fields": {"x": "@x"}}}
    full = "".join(f"<c{at}>{value}</c{at}>" for at, value in enumerate(values))
    extract(f"<r>{full}<l>\\</l><l/><s x=''/></r><r/><r><c2>NaN</c2><c8>\\N</c8></r>", fields)
    first, empty, odd = sql(database, 'SELECT c0, c1, c2, c3, c4, c5, c6, c7, c8, list, "s.x" FROM t')
    times = [dt.date(2020, 2, 29), dt.datetime(2020, 1, 2, 3, 4, 5, 6), dt.datetime(2020, 1, 2, 2, tzinfo=dt.UTC)]
    if "://" not in database:
        parsers = [Decimal, bool, dt.date.fromisoformat, *[dt.datetime.fromisoformat] * 2, str, json.loads]
        first = (*first[:3], *(parse(value) for parse, value in zip(parsers, first[3:], strict=False)), first[-1])
    assert first == (-5, 2**63 - 1, 0.1, Decimal(values[3]), True, *times, '"a\\N\t\r\n\\.\né', ["\\", ""], "")
    assert set(empty[:9]) == {None}
    assert math.isnan(float(odd[2]))
    assert odd[8] == "\\N"


def test_create_append_and_overwrite(extract, database, sql):
    extract('<r a="1"/>')
    with pytest.raises(StorageError, match="--append"):
        extract('<r a="2"/>')
    extract('<r a="2"/>', append=True)
    sql(database, "CREATE VIEW v AS SELECT a FROM t")
    assert sql(database, "SELECT * FROM v") == [(1,), (2,)]
    extract('<r a="3"/>', overwrite=True)
    assert sql(database, "SELECT * FROM v") == [(3,)]
    sql(database, "DROP VIEW v")
    extract('<r b="x"/>', overwrite=True)
    assert sql(database, "SELECT * FROM t") == [("x",)]


@pytest.mark.parametrize("mode", [{"overwrite": True}, {"append": True}, {"key": "a"}])
def test_a_run_that_fails_changes_nothing(extract, database, sql, mode):
    fields = {"a": {"path": "@a", "type": "int64"}}
    extract('<r a="1"/>', fields)
    with pytest.raises(DataError):
        extract('<r a="2"/>' * 100 + '<r a="x"/>', fields, split_size=100, **mode)
    assert sql(database, "SELECT * FROM t") == [(1,)]


@pytest.mark.parametrize("mode", [{"append": True}, {"key": "id"}])
def test_a_refused_record_is_one_reject_with_all_its_rows(extract, database, sql, tmp_path, mode):
    fields = {"id": NESTED["id"], "authors": {"path": "a", "list": True, "fields": {"name": "@n"}}}
    extract('<r id="0"><a n="taken"/></r>', fields, normalize=True)
    sql(database, "CREATE UNIQUE INDEX names ON t_authors (name)")
    names = {number: "taken" if number in (3, 8) else f"n{number}" for number in range(1, 10)}
    records = '<r id="bad"/>' + "".join(f'<r id="{number}"><a n="{name}"/></r>' for number, name in names.items())
    with pytest.raises(StorageError, match="refuses a row"):
        extract(records.replace("bad", "10"), fields, normalize=True, **mode)
    summary = extract(records, fields, normalize=True, rejects=tmp_path / "r.jsonl", **mode)
    assert (summary.seen, summary.written, summary.skipped, summary.rejected) == (10, 7, 0, 3)
    kept = sql(database, "SELECT id, name FROM t LEFT JOIN t_authors USING (_key) WHERE id > 0 ORDER BY id")
    assert kept == [pair for pair in names.items() if pair[1] != "taken"]
    refused = [json.loads(line) for line in (tmp_path / "r.jsonl").read_text().splitlines()][1:]
    assert [json.loads(one["raw"])["id"] for one in refused] == [3, 8]
    with pytest.raises(DataError, match="--max-rejects"):
        extract('<r id="20"><a n="taken"/></r>', fields, normalize=True, rejects=tmp_path / "r", max_rejects=0, **mode)


def test_a_record_without_its_key_is_one_reject(extract, database, sql, tmp_path):
    assert extract('<r a="x"/><r/><r a="y"/>', {"a": "@a"}, key="a", rejects=tmp_path / "r.jsonl").rejected == 1
    assert sql(database, "SELECT a FROM t ORDER BY a") == [("x",), ("y",)]


def test_a_run_that_fails_leaves_no_file(write, tmp_path):
    with pytest.raises(DataError):
        recordreaders.extract(write("<all><r a='1'/><r>"), tmp_path / "x.db", record="r", fields={"a": "@a"})
    assert not (tmp_path / "x.db").exists()


@pytest.mark.parametrize(
    ("first", "second", "problem"),
    [('a="1"', 'a="0042"', "could change"), ('a="1"', 'b="1"', "no column"), ('a="1.5"', f'a="{2**53 + 1}"', "round")],
)
def test_an_append_alters_no_value(extract, first, second, problem):
    extract(f"<r {first}/>")
    with pytest.raises(recordreaders.Error, match=problem):
        extract(f"<r {second}/>", append=True)


@pytest.mark.parametrize("split_size", [None, 1])
def test_upsert_keeps_the_last_row_and_other_columns(extract, database, sql, split_size):
    extract('<r id="1" v="a"/><r id="2" v="b"/>')
    sql(database, "ALTER TABLE t ADD mine text")
    sql(database, "UPDATE t SET mine = 'kept'")
    extract('<r id="2" v="c"/><r id="3" v="d"/><r id="2" v="e"/>', key="id", split_size=split_size)
    assert sql(database, "SELECT * FROM t ORDER BY id") == [(1, "a", "kept"), (2, "e", "kept"), (3, "d", None)]
    with pytest.raises(DataError, match="no value for the key"):
        extract('<r id="4" v="f"/><r v="g"/>', key="id")
    with pytest.raises(JobError, match='"id"'):
        extract('<r id="4"/>', key="idd")


def test_repeated_keys_in_a_new_table_are_told(extract, caplog):
    extract('<r id="1"/><r id="1"/><r id="2"/>', key="id")
    assert "1 rows were replaced" in caplog.text


@pytest.mark.parametrize("first", [{}, {"key": "id"}])
@pytest.mark.parametrize("split_size", [None, 1])
def test_children_are_replaced_with_their_parent(extract, database, sql, first, split_size):
    def record(id, *names):
        return f'<r id="{id}"><title/>' + "".join(f'<a n="{name}"><m>{name}@</m></a>' for name in names) + "</r>"

    extract(record(1, "a", "b") + record(2, "c", "d"), NESTED, normalize=True, **first)
    extract(record(2, "e") + record(3, "f") + record(2, "g"), NESTED, normalize=True, key="id", split_size=split_size)
    extract(record(4, "h"), NESTED, normalize=True, append=True)
    joined = "t JOIN t_authors USING (_key) JOIN t_authors_mails USING (_key, _position)"
    wanted = [(1, "a"), (1, "b"), (2, "g"), (3, "f"), (4, "h")]
    assert sql(database, f"SELECT id, name, value FROM {joined} ORDER BY 1, 2") == [
        (*one, f"{one[1]}@") for one in wanted
    ]
    assert sql(database, "SELECT count(*) FROM t_authors_mails") == [(5,)]


def test_overwriting_leaves_no_stale_children(extract, database, sql):
    extract('<r id="1"><a n="x"><m/></a></r>', NESTED | {"title": "@id"}, normalize=True)
    extract('<r id="2"/>', normalize=True, overwrite=True)
    with pytest.raises(Exception, match="t_authors"):
        sql(database, "SELECT * FROM t_authors")


def test_names_stay_names(extract, database, sql):
    names = ['a"; DROP TABLE t; --', "select", "50%s?", "xmin", "é" * 40 + "1", "é" * 40 + "2", "A", "a"]
    fields = {name: {"path": "@none", "default": name} for name in names}
    for mode in ({}, {"append": True}, {"overwrite": True}, {"key": names[5]}):
        extract("<r/>", fields, table="Order %s?", **mode)
    assert sql(database, 'SELECT * FROM "Order %s?"') == [tuple(names)]


def test_long_table_names_stay_distinct(extract, database):
    fields = {"x" * 70 + end: {"path": "a", "list": True} for end in "12"}
    for mode in ({}, {"append": True}, {"overwrite": True}):
        assert list(extract("<r><a/></r>", fields, normalize=True, **mode).tables.values()) == [1, 1, 1]


def test_a_schema_is_the_only_one_touched(write, postgres, sql):
    path = write('<all><r id="1"><title/><a n="x"><m/></a></r></all>')
    sql(postgres, "CREATE TABLE t AS SELECT 'mine'; CREATE TABLE t_authors AS SELECT 'mine'")
    for target, table in ((postgres, "other.t"), (f"{postgres}?options=-csearch_path%3Dother,public", "t")):
        for _ in "12":
            recordreaders.extract(path, target, record="r", fields=NESTED, table=table, normalize=True, overwrite=True)
    assert sql(postgres, "SELECT * FROM t UNION ALL SELECT * FROM t_authors") == [("mine",), ("mine",)]
    assert sql(postgres, "SELECT name FROM other.t_authors") == [("x",)]
    kinds = "SELECT contype::text FROM pg_constraint WHERE connamespace = 'other'::regnamespace ORDER BY 1"
    assert "".join(row[0] for row in sql(postgres, kinds)) == "ffppp"


def test_the_command_shows_no_password(cli, write, postgres, tmp_path):
    target = postgres.replace("postgres@", f"guarded:{PASSWORD}@")
    for status in (0, 1):
        done = cli("extract", write("<all><r a='1'/><r a='2'/></all>"), "-o", target, "--report", "r", status=status)
        assert PASSWORD not in done.err + (tmp_path / "r").read_text()

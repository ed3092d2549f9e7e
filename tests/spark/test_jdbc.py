import datetime as dt
import json
import textwrap
from contextlib import closing
from decimal import Decimal

import pytest
from support.needs import missing
from support.spark_fixtures import POSTGRES_DRIVER

import recordreaders
from benchmark.postgres_server import PASSWORD

pytestmark = pytest.mark.xdist_group("spark")

JOB = {
    "record": "r",
    "fields": {"id": {"path": "@id", "type": "int64"}, "name": "name", "body": {"path": ".", "type": "xml"}},
    "table": "t",
}


def dump(*records):
    return f"<d>{''.join(f'<r id={str(key)!r}><name>{name}</name></r>' for key, name in records)}</d>"


@pytest.fixture
def url(postgres):
    if not POSTGRES_DRIVER.exists():
        missing("PostgreSQL's JDBC driver is not installed")
    return f"jdbc:{postgres.replace('postgres@', '')}?user=postgres"


@pytest.fixture
def extract(spark, url, write):
    return lambda *records, **options: recordreaders.extract(write(dump(*records)), url, engine=spark, **JOB | options)


@pytest.fixture
def ask(sql, postgres):
    yield lambda statement: sql(postgres, statement)
    assert not sql(postgres, "SELECT tablename FROM pg_tables WHERE tablename LIKE 'recordreaders%'")


def test_create_append_and_overwrite(extract, ask):
    assert extract((1, "a"), (2, "b"), split_size=30).written == 2
    with pytest.raises(recordreaders.StorageError, match="already exists"):
        extract((9, "z"))
    extract((2, "c"), append=True)
    assert ask("SELECT id, name FROM t ORDER BY 1, 2") == [(1, "a"), (2, "b"), (2, "c")]
    extract((3, "d"), overwrite=True)
    assert ask("SELECT id, name FROM t") == [(3, "d")]


def test_an_existing_table_keeps_its_types_and_its_other_columns(extract, ask):
    ask("CREATE SCHEMA s; CREATE TABLE s.t (id int PRIMARY KEY, name varchar(3), body xml, note text DEFAULT 'new')")
    ask("INSERT INTO s.t VALUES (1, 'old', NULL, 'kept'), (5, 'old', NULL, 'kept')")
    summary = extract((1, "a"), (2, "b"), (1, "c"), table="s.t", key="id", split_size=30)
    assert summary.notes == ["rows replaced by a later one with the same key: 1"]
    found = "SELECT id, (xpath('//name/text()', body))[1]::text, note FROM s.t ORDER BY 1"
    assert ask(found) == [(1, "c", "kept"), (2, "b", "new"), (5, None, "kept")]
    with pytest.raises(recordreaders.StorageError, match="too long"):
        extract((7, "longer"), table="s.t", overwrite=True)
    with pytest.raises(recordreaders.JobError, match="would round"):
        extract((7.5, "x"), table="s.t", append=True, fields={"id": {"path": "@id", "type": "float64"}})
    with pytest.raises(recordreaders.DataError, match="is null in some rows"):
        extract(("", "x"), table="s.t", key="id")
    assert len(ask(found)) == 3
    extract((7, "x"), table="s.t", overwrite=True)
    assert ask(found) == [(7, "x", "new")]


def test_types_names_and_child_tables(spark, url, write, ask):
    long = "n" * 70
    source = write(
        "<d><r><price>7.00</price><day>1582-10-10</day><at>2021-03-28T02:30:00.000001</at><ok>true</ok>"
        f"<utc>2020-01-01T01:00:00+01:00</utc><by><{long}a>x</{long}a><{long}b>y</{long}b></by>"
        "<tag>a</tag><tag>b</tag></r></d>"
    )
    options = {"record": "r", "engine": spark, "append": True}
    recordreaders.extract(source, url, table='x"; DROP TABLE y; --', **options)
    (row,) = ask('SELECT * FROM "x""; DROP TABLE y; --"')
    times = (dt.date(1582, 10, 10), dt.datetime(2021, 3, 28, 2, 30, 0, 1))
    assert row == (Decimal("7.00"), *times, True, dt.datetime(2020, 1, 1, tzinfo=dt.UTC), '["a","b"]', "x", "y")
    for _ in range(2):
        assert recordreaders.extract(source, url, normalize=True, **options).tables == {"r": 1, "r_tag": 2}
    assert ask("SELECT * FROM r_tag ORDER BY 1, 2") == [(1, 1, "a"), (1, 2, "b"), (2, 1, "a"), (2, 2, "b")]


def test_rejects_and_bad_data(extract, ask, tmp_path):
    with pytest.raises(recordreaders.DataError, match="is int64"):
        extract((1, "a"), ("x", "b"))
    assert ask("SELECT to_regclass('t')") == [(None,)]
    summary = extract((1, "a"), ("x", "b"), (3, "<c>"), (4, "d"), rejects=tmp_path / "bad.jsonl")
    assert (summary.seen, summary.rejected, ask("SELECT id FROM t ORDER BY 1")) == (4, 2, [(1,), (4,)])


def test_tasks_that_commit_twice_double_nothing(spark, url, ask, monkeypatch):
    from pyspark.sql.readwriter import DataFrameWriter

    from recordreaders.engines.spark.jdbc.connection import Connection
    from recordreaders.engines.spark.jdbc.targets import Target
    from recordreaders.engines.spark.jdbc.writing import write_tables

    save, frame = DataFrameWriter.save, spark.range(1000, numPartitions=3)
    monkeypatch.setattr(DataFrameWriter, "save", lambda writer: [save(writer), save(writer)])
    with closing(Connection(spark, url)) as connection:
        assert write_tables(connection, [(Target(connection, "t", frame.schema), frame)], "append") == [1000]
    assert ask("SELECT count(*), count(DISTINCT id) FROM t") == [(1000, 1000)]


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{} \r\n"])
def test_a_password_from_a_file(spark, url, write, monkeypatch, saved):
    from recordreaders.engines.spark.jdbc.connection import Connection

    monkeypatch.setenv("RECORDREADERS_JDBC_PASSWORD_FILE", str(write(saved.format(PASSWORD), "password")))
    with closing(Connection(spark, url.replace("user=postgres", "user=guarded"))) as connection:
        assert connection.query("SELECT current_user") == [("guarded",)]


def test_a_wrong_password_and_a_missing_driver(spark, url, write):
    for address, message in (
        (url.replace("user=postgres", "user=guarded&password=wr0ng"), "authentication failed"),
        ("jdbc:nothing://127.0.0.1/db;password=wr0ng", "--jars"),
    ):
        with pytest.raises(recordreaders.Error, match=message) as raised:
            recordreaders.extract(write(dump((1, "a"))), address, engine=spark, **JOB)
        assert "wr0ng" not in str(raised.value)


def test_the_password_is_in_no_log_or_report(spark_submit, url, write, tmp_path, ask):
    (tmp_path / "events").mkdir()
    loud = ["spark.log.level=INFO", "spark.eventLog.enabled=true", "spark.eventLog.compress=false"]
    done = spark_submit(
        *("jobs/extract.py", write(dump((1, "a"))), "-o", url.replace("user=postgres", "user=guarded"), "--table", "t"),
        *("--record", "r", "--report", "report.json", "--log", "log.txt", "--log-level", "debug"),
        options=[word for setting in (*loud, "spark.eventLog.dir=events") for word in ("--conf", setting)],
        variables={"RECORDREADERS_JDBC_PASSWORD": PASSWORD},
    )
    assert ask("SELECT id, name FROM t") == [(1, "a")]
    assert json.loads((tmp_path / "report.json").read_text())["written"] == 1
    written = [file.read_text(errors="replace") for file in tmp_path.rglob("*") if file.is_file()]
    assert any("SaveIntoDataSourceCommand" in text for text in written)
    assert not any(PASSWORD in text for text in (done.output, *written))


def test_derby(spark_submit, write):
    """It is embedded, so that only one JVM can have it open."""
    write(dump((1, "a"), (2, "b")), "first.xml")
    write(dump((2, "c"), (3, ""), (3, "d")), "second.xml")
    write("<d><r><on>2021-03-28T02:30:00.5</on><n>1.50</n><ok>true</ok></r><r/></d>", "typed.xml")
    script = f"""
        import json, recordreaders
        from pyspark.sql import SparkSession
        from recordreaders.engines.spark.jdbc.connection import Connection

        session, url = SparkSession.builder.getOrCreate(), "jdbc:derby:memory:db;create=true"
        derby, seen = Connection(session, url), []
        derby.execute("CREATE TABLE old (id INT PRIMARY KEY, name VARCHAR(9), body XML)")
        for table, source, mode in (
            ("t", "first", {{}}), ("t", "second", {{"append": True}}), ("t", "first", {{"overwrite": True}}),
            ("t", "second", {{"key": "id"}}), ("old", "first", {{"key": "id"}}), ("old", "second", {{"key": "id"}}),
        ):
            recordreaders.extract(f"{{source}}.xml", url, **{JOB!r} | {{"table": table}}, **mode)
            columns = '"id", "name"' if table == "t" else "id, XMLSERIALIZE(body AS VARCHAR(99))"
            seen.append(" ".join(sorted(map("".join, derby.query(f"SELECT {{columns}} FROM {{table}}")))))
        recordreaders.extract("typed.xml", url, record="r", table="typed")
        print("SEEN", json.dumps([*seen, derby.query("SELECT * FROM typed")]))
    """
    done = spark_submit(write(textwrap.dedent(script), "job.py"))
    *created, _, upserted, typed = json.loads(done.stdout.partition("SEEN")[2].splitlines()[0])
    assert created == ["1a 2b", "1a 2b 2c 3 3d", "1a 2b", "1a 2c 3d"]
    assert upserted == " ".join(f'{key}<r id="{key}"><name>{name}</name></r>' for key, name in ("1a", "2c", "3d"))
    assert typed == [["2021-03-28 02:30:00.5", "1.50", "true"], [None] * 3]

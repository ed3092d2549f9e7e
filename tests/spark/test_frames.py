import datetime as dt
import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from support.cases import as_json, load_cases, write_case

import recordreaders
import recordreaders.spark

pytestmark = pytest.mark.xdist_group("spark")

CASES = load_cases("splitting", "shapes", "inputs")
TYPED = (
    '<r id="1" ok="true"><n>1.50</n><day>1582-10-10</day><at>2021-03-28T02:30:00.000001</at>'
    "<utc>2020-01-01T01:00:00+01:00</utc><by name='a'><tag>x</tag><tag>y</tag></by></r>"
)


@pytest.fixture(scope="module")
def reader(spark):
    recordreaders.spark.register(spark)
    return lambda **options: spark.read.format("recordreaders").options(**options)


def rows_of(frame):
    return frame.toArrow().to_pylist()


@pytest.fixture(scope="module")
def case_results(spark, tmp_path_factory):
    """Several at once, because each is mostly waiting."""

    def run(case, folder):
        source, options = write_case(case, folder)
        try:
            size = source.stat().st_size // 3 + 1
            return rows_of(recordreaders.spark.read(spark, source, split_size=size, **options)), options
        except Exception as error:
            return str(error).replace(str(folder), ""), options

    with ThreadPoolExecutor(4) as pool:
        return dict(
            zip(CASES, pool.map(run, CASES.values(), [tmp_path_factory.mktemp("case") for _ in CASES]), strict=True)
        )


@pytest.mark.parametrize("name", CASES)
def test_case(case_results, name):
    case, (result, options) = CASES[name], case_results[name]
    if "error" in case:
        assert isinstance(result, str)
        assert all(word in result for word in case["error"]), result
        return
    assert as_json(result) == as_json(json.loads(case["rows"]))
    if "rejected" in case:
        assert len(options["rejects"].read_bytes().splitlines()) == case["rejected"]


def test_all_types_through_the_source_and_through_read(spark, reader, write):
    source = write(f"<d>{TYPED * 2}</d>")
    expected = recordreaders.read(source, record="r", with_source=True).read_all().to_pylist()
    assert (expected[0]["n"], expected[0]["at"]) == (Decimal("1.50"), dt.datetime(2021, 3, 28, 2, 30, 0, 1))
    assert rows_of(reader(record="r", withSource=True).load(str(source))) == expected
    assert rows_of(recordreaders.spark.read(spark, source, record="r", with_source=True)) == expected


def test_a_schema_reads_only_its_fields(spark, reader, write):
    source = str(write(f"<d>{TYPED * 2}</d>"))
    job = write('record = "r"\n[fields]\nid = "@id"\nunfit = { path = "day", type = "int64" }', "job.toml")
    assert rows_of(reader(job=str(job)).schema("id int").load([source, source])) == [{"id": 1}] * 4
    schema = "_id string, n double, by struct<tag: array<string>>"
    expected = [{"_id": "1", "n": 1.5, "by": {"tag": ["x", "y"]}}] * 2
    assert rows_of(reader(rowTag="r").schema(schema).load(source)) == expected
    assert rows_of(recordreaders.spark.read(spark, source, record="r", schema=schema)) == expected
    with pytest.raises(recordreaders.JobError, match='Did you mean "id"'):
        recordreaders.spark.read(spark, source, job=job, schema="idd int")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recrod": "r"}, 'Did you mean "record"'),
        ({"rejects": "bad.jsonl"}, "Use recordreaders.spark.read"),
        ({"record": "row", "fields": '{"id": "@id"}'}, 'there is no record "row"'),
        ({"record": "r", "fields": '{"id": {"path": "day", "type": "int64"}}'}, r"line 1 \(byte 3\).*is int64"),
    ],
)
def test_mistakes_are_explained(reader, write, options, message):
    with pytest.raises(Exception, match=message):
        reader(**options).load(str(write(f"<d>{TYPED}</d>"))).collect()


def test_a_limit_and_an_empty_input(spark, write):
    options = {"record": "r", "fields": {"v": "."}, "split_size": 30}
    source = write(f"<d>{''.join(f'<r>{n}</r>' for n in range(30))}</d>")
    frame = recordreaders.spark.read(spark, source, limit=5, where=". != '2'", **options)
    assert [row.v for row in frame.collect()] == ["0", "1", "3", "4", "5"]
    assert recordreaders.spark.read(spark, write("<d/>", "empty.xml"), **options).count() == 0


def test_a_decoy_longer_than_the_look_ahead_fails_the_source_but_not_read(spark, reader, write):
    real, options = f"<r>{'1' * 1000}</r>" * 17_000, {"record": "r", "split_size": "20MB"}
    source = write(f"<d>{real}<!--{'<r>0</r>' * 700_000}-->{real}</d>")
    with pytest.raises(Exception, match=r"guessed wrongly[\s\S]*recordreaders\.spark\.read"):
        reader(fields='{"v": "."}', **options).load(str(source)).count()
    assert reader(record="r", fields='{"v": "."}', splitSize="12MB").load(str(source)).count() == 34_000
    assert recordreaders.spark.read(spark, source, fields={"v": "."}, **options).count() == 34_000

"""The example jobs give the same rows wherever they run."""

import bz2
import json
import re
from collections import Counter

import pyarrow.parquet as pq
import pytest
from lxml import etree
from support.jobs import (
    CONTRIBUTORS,
    EXAMPLES,
    HACKERNEWS,
    hackernews,
    import_job,
    run_job,
    three_ways,
    wikipedia,
    wukong_encode,
)
from support.needs import missing
from support.spark_fixtures import POSTGRES_DRIVER, SETTINGS, spark_environment

SEVERAL = ["--split-size", "70KB"]


def mappers_by_source(tmp_path):
    """From the files that mrjob has kept: how many mappers of the last step had a split of each input."""
    from recordreaders.engines.mrjob.wire import unpacked

    last_step = max(tmp_path.glob("*/step/*"))
    inputs = [path.read_bytes().splitlines() for path in last_step.glob("mapper/*/input")]
    return Counter(name for lines in inputs for name in {unpacked(line)[2].source.name for line in lines})


@pytest.mark.parametrize("example", EXAMPLES)
@pytest.mark.parametrize(("runner", "prove_on"), [("inline", "launcher"), ("inline", "cluster"), ("local", "launcher")])
def test_under_mrjob(example, runner, prove_on, write, tmp_path):
    script, make = EXAMPLES[example]
    paths, expected = three_ways(make, write)
    options = ["-r", runner, "--prove-on", prove_on, "--num-cores", 3, "--cleanup", "NONE", *SEVERAL]
    done = run_job(script, *options, *(path.name for path in paths), cwd=tmp_path)
    assert done.lines == expected if example == "hackernews" else sorted(done.lines) == sorted(expected)
    assert "1,800 records: 1,800 written" in done.err
    assert ("step 3 of 3" in done.err) == (prove_on == "cluster")
    mappers = mappers_by_source(tmp_path)
    assert all(mappers[path.name] > 1 for path in paths), mappers


@pytest.mark.xdist_group("spark")
@pytest.mark.parametrize(("example", "prove_on"), [("hackernews", "cluster"), ("contributors", "launcher")])
def test_under_mrjobs_spark_runner(example, prove_on, write, tmp_path):
    script, make = EXAMPLES[example]
    paths, expected = three_ways(make, write)
    settings = [f"-D{name}={value}" for name, value in (SETTINGS | {"mapreduce.job.reduces": 3}).items()]
    options = ["-r", "spark", "--spark-master", "local[2]", "--prove-on", prove_on, *SEVERAL, *settings]
    done = run_job(script, *options, *paths, cwd=tmp_path, variables=spark_environment())
    assert sorted(done.lines) == sorted(expected)
    assert "seen=1800" in done.err


@pytest.mark.xdist_group("spark")
@pytest.mark.parametrize("example", EXAMPLES)
@pytest.mark.parametrize("output", ["rows.txt", "parts/"])
def test_on_the_spark_engine(example, output, spark, write, tmp_path, monkeypatch):
    script, make = EXAMPLES[example]
    paths, expected = three_ways(make, write)
    job = import_job(script, "Hackernews" if example == "hackernews" else "WikipediaContributors", monkeypatch)
    summary = job.run(paths, f"{tmp_path}/{output}", engine=spark, split_size="70KB")
    files = sorted((tmp_path / output).glob("part-*")) or [tmp_path / output]
    assert len(files) > 1 or output != "parts/"
    assert sorted(line for file in files for line in file.read_text().splitlines()) == sorted(expected)
    assert (summary.seen, sum(summary.tables.values())) == (1800, len(expected))
    assert summary.counters == anonymous_edits(expected)


@pytest.mark.xdist_group("spark")
@pytest.mark.parametrize("through_jdbc", [False, True])
def test_from_the_spark_engine_into_postgres(through_jdbc, spark, postgres, sql, write, monkeypatch):
    if through_jdbc and not POSTGRES_DRIVER.exists():
        missing("PostgreSQL's JDBC driver is not installed")
    document, expected = wikipedia()
    url = f"jdbc:{postgres.replace('postgres@', '')}?user=postgres" if through_jdbc else postgres
    job = import_job(CONTRIBUTORS, "WikipediaContributors", monkeypatch)
    summary = job.run(write(document), url, engine=spark, split_size="150KB", table="edits")
    edits = [f"{wukong_encode(name)}\t{count}" for name, count in sql(postgres, "SELECT name, edits FROM edits")]
    assert sorted(edits) == sorted("\t".join(line.split("\t")[1:3]) for line in expected)
    assert summary.tables == {"edits": len(expected)}


@pytest.mark.xdist_group("spark")
def test_under_spark_submit(spark_submit, write, tmp_path):
    document, expected = wikipedia()
    spark_submit(CONTRIBUTORS, "--engine", "spark", write(document), "--split-size", "150KB", "-o", "edits/")
    parts = (tmp_path / "edits").glob("part-*")
    assert sorted(line for part in parts for line in part.read_text().splitlines()) == sorted(expected)


def anonymous_edits(lines):
    count = sum(int(line.split("\t")[2]) for line in lines if line.startswith("contributor\t10."))
    return {"anonymous edits": count} if count else {}


@pytest.mark.parametrize("workers", [1, 3])
def test_on_the_local_engine(workers, write, tmp_path):
    paths, expected = three_ways(hackernews, write)
    assert run_job(HACKERNEWS, *paths, "--workers", workers, *SEVERAL, cwd=tmp_path).lines == expected


def test_rows_can_stay_in_mrjobs_folder(write, tmp_path):
    document, expected = hackernews()
    done = run_job(HACKERNEWS, "-r", "inline", "--output-dir=out", "--cat-output", write(document), cwd=tmp_path)
    assert done.lines == (tmp_path / "out/part-00000").read_text().splitlines() == expected


def test_a_reducer_needs_no_runner_and_reads_stdin(tmp_path):
    document, expected = wikipedia()
    options = ["--format", "parquet", "-o", "edits/", "--report", "report.json", "--workers", 1]
    run_job(CONTRIBUTORS, *options, cwd=tmp_path, stdin=bz2.compress(document.encode()))
    rows = pq.read_table(tmp_path / "edits").to_pylist()
    edits = sorted(f"{wukong_encode(row['name'])}\t{row['edits']}" for row in rows)
    assert edits == sorted("\t".join(line.split("\t")[1:3]) for line in expected)
    assert json.loads((tmp_path / "report.json").read_text())["counters"] == anonymous_edits(expected)


def test_contributors_of_a_real_dump(public_data, tmp_path):
    [path] = (public_data / "mediawiki").glob("enwiki-latest-pages-articles1*.bz2")
    names = etree.fromstring(bz2.decompress(path.read_bytes())).xpath(
        "//*[local-name() = 'username' or local-name() = 'ip']/text()"
    )
    done = run_job(CONTRIBUTORS, "-r", "inline", "--split-size", "1MB", path, cwd=tmp_path)
    assert {line.split("\t")[1]: int(line.split("\t")[2]) for line in done.lines} == Counter(map(wukong_encode, names))


def as_stream_xml_record_reader(document, tag):
    return "".join(f"{record}\t\n" for record in re.findall(f"(?s)<{tag}>.*?</{tag}>", document)).encode()


def test_as_a_mapper_of_hadoop_streaming(tmp_path):
    document, expected = hackernews()
    records = as_stream_xml_record_reader(re.sub("<Note>.*?</Note>|<!--.*?-->", "", document), "row")
    done = run_job(HACKERNEWS, "--mapper", "--split_on_xml_tag=row", cwd=tmp_path, stdin=records)
    assert done.lines == expected
    assert all(line.startswith("reporter:") for line in done.err.splitlines())
    assert sum(map(int, re.findall(r"reporter:counter:records,seen,(\d+)", done.err))) == 600
    assert "reporter:status:600 records" in done.err
    assert run_job(HACKERNEWS, "--mapper", cwd=tmp_path).lines == []


def test_as_mappers_and_a_reducer_of_hadoop_streaming(tmp_path):
    document, expected = wikipedia()
    records = as_stream_xml_record_reader(document, "revision")
    middle = records.index(b"<revision>", len(records) // 2)
    mapped = [
        run_job(CONTRIBUTORS, "--mapper", cwd=tmp_path, stdin=half) for half in (records[:middle], records[middle:])
    ]
    assert "reporter:counter:WikipediaContributors,anonymous edits," in mapped[0].err
    shuffled = "".join(sorted(f"{line}\n" for done in mapped for line in done.lines))
    assert sorted(run_job(CONTRIBUTORS, "--reducer", cwd=tmp_path, stdin=shuffled.encode()).lines) == sorted(expected)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--num-cores", "2"], 2, "Those of mrjob need -r"),
        (["-r", "lokal"], 2, 'Did you mean "local"'),
        (["-r", "inline", "--no-such-option"], 2, "--no-such-option"),
        (["-r", "inline", "--engine", "spark"], 2, "not both"),
        (["--output-dir", "out"], 2, "Give it with -r"),
        (["-r", "inline", "--output-dir", "out", "--format", "csv"], 2, "cannot hold these rows as csv"),
        (["-r", "inline", "--record", "rwo"], 1, 'there is no record "rwo"'),
        (["-r", "inline", "absent.xml"], 1, "absent.xml"),
        (["--timezone", "Chicago"], 2, "unknown time zone"),
    ],
)
def test_mistakes_are_explained(arguments, status, message, write, tmp_path):
    path = write(hackernews(count=3)[0])
    assert message in run_job(HACKERNEWS, *arguments, path, cwd=tmp_path, status=status).err

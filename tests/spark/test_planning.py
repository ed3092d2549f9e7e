"""Rounds, the first pass and neighbours' checks, on an engine that is like a cluster but needs no JVM."""

import csv
import json
import pickle
from dataclasses import replace

import pytest
from support.cases import as_json, load_cases, write_case

import recordreaders
from recordreaders.model.job_files import make_job
from recordreaders.pipelines import neighbours, walk
from recordreaders.pipelines.boundaries import checked_shares, proven_tasks, read_share
from recordreaders.pipelines.completion import completed
from recordreaders.pipelines.ledger import Policy
from recordreaders.pipelines.planning import Plan
from recordreaders.pipelines.reading import Reading, Setting
from recordreaders.pipelines.rounds import Finished
from recordreaders.pipelines.scan import Scan
from recordreaders.scan.harvest import RowHarvester
from recordreaders.sources.inputs import find_inputs

CASES = {name: case for name, case in load_cases("splitting", "shapes", "inputs").items() if "rows" in case}


class Distant:
    shares_memory, helpers, workers = False, None, 50

    def __init__(self):
        self.rounds = []

    def map(self, run, tasks):
        tasks = list(tasks)
        self.rounds.append(len(tasks))
        for task in tasks:
            yield task, Finished.of(lambda task=task: run(pickle.loads(pickle.dumps(task))))

    def settle(self):
        pass


def prepared(source, size, job=None, rejects=None, **options):
    job = make_job(job, **options)
    setting = Setting(find_inputs(source, job), Distant(), size, Policy(rejects))
    with completed(job, replace(setting, engine=Distant(), split_size=None)) as (jobs, _, _):
        return jobs, setting


def rows_in(batches):
    return [row for batch in batches for row in batch.to_pylist()]


def read_distantly(jobs, setting):
    return rows_in(outcome.content for _, outcome in Reading(jobs, RowHarvester, setting).outcomes())


def read_by_neighbours(jobs, setting):
    scan = Scan(list(jobs.values()), RowHarvester)
    tasks = Plan(scan, setting.inputs, setting.engine, setting.split_size).tasks()
    return rows_in(batch for task in tasks for batch in neighbours.checked_rows(scan, task))


@pytest.mark.parametrize("name", CASES)
def test_case_in_rounds_and_in_proven_tasks(name, tmp_path, monkeypatch):
    source, options = write_case(CASES[name], tmp_path)
    expected = as_json(json.loads(CASES[name]["rows"]))
    monkeypatch.setattr(neighbours, "_RUN_UP", 6)
    for size in (1, 2, 5, 11, 23, 47):
        jobs, setting = prepared(source, size, **options)
        scan = Scan(list(jobs.values()), RowHarvester, "rejects" in options)
        assert as_json(read_distantly(jobs, setting)) == expected, size
        outcomes = [(task, list(scan.task(task))) for task in proven_tasks(scan, setting, size)]
        assert as_json(rows_in(one.content for _, own in outcomes for one in own)) == expected, size
        counts = [sum(one.records for one in own) for _, own in outcomes]
        assert [task.first_record for task, _ in outcomes] == [sum(counts[:place]) for place in range(len(counts))]
        shares, _ = checked_shares(jobs, setting, size, False)
        assert as_json(rows_in(one.content for share in shares for one in read_share(scan, share))) == expected, size
        if "rejects" not in options:
            rows = Finished.of(lambda: read_by_neighbours(jobs, setting))  # noqa: B023
            assert "recordreaders.spark.read" in str(rows.error) if rows.error else as_json(rows.results) == expected


def records(start, count, after=""):
    return "".join(f"<r><v>{n}</v></r>{after}" for n in range(start, start + count))


@pytest.mark.parametrize(
    ("documents", "most_rounds"),
    [
        ([f"<d><a>{records(0, 10)}</a><b>{records(10, 990)}</b></d>"], 3),
        ([f"<d><a>{records(0, 400)}</a><b>{records(400, 200)}</b><c>{records(600, 400)}</c></d>"], 5),
        ([f"<d>{records(0, 1000, '<!-- <r><v>x</v></r> -->')}</d>"], 3),
        ([f"<d><a>{records(n, 1)}</a><b>{records(n + 1, 99)}</b></d>" for n in range(0, 1000, 100)], 3),
    ],
)
def test_wrong_guesses_are_mended_in_a_few_rounds(write, documents, most_rounds):
    sources = [write(document, f"{number}.xml") for number, document in enumerate(documents)]
    jobs, setting = prepared(sources, 211, record="r", fields={"v": "v"})
    assert read_distantly(jobs, setting) == [{"v": str(n)} for n in range(1000)]
    assert setting.engine.rounds[0] > 80
    assert 1 < len(setting.engine.rounds) <= most_rounds, setting.engine.rounds


@pytest.mark.parametrize("record", ["a", "b", "c", "v"])
def test_long_stretches_without_records_are_shared_too(write, monkeypatch, record):
    sections = ["".join(f'<{name} n="{n}"><i n="{n}"/></{name}>' for n in range(3000)) for name in "abc"]
    source = write(f"<d>{sections[0]}{sections[1].replace('<i', '<v')}{sections[2]}</d>")
    jobs, setting = prepared(source, 1000, record=record, fields={"n": "@n"})
    monkeypatch.setattr(walk, "_OVERRUN", 500)
    monkeypatch.setattr(walk, "_MARGIN", 200)
    expected = [{"n": str(n)} for n in range(3000)]
    assert read_distantly(jobs, setting) == expected
    assert setting.engine.rounds[0] > 200 and len(setting.engine.rounds) < 20, setting.engine.rounds
    assert (
        recordreaders.read(source, record=record, fields={"n": "@n"}, split_size=1000).read_all().to_pylist()
        == expected
    )
    assert record == "v" or read_by_neighbours(jobs, setting) == expected


def test_an_input_that_has_changed_since_the_first_pass(write):
    jobs, setting = prepared(write(f"<d>{records(0, 10)}</d>"), 1000, record="r", fields={"v": "v"})
    (share,), _ = checked_shares(jobs, setting, 1000, False)
    write(f"<d>{records(0, 9)}{' ' * len(records(9, 1))}</d>")
    with pytest.raises(recordreaders.StorageError, match="has changed"):
        list(read_share(Scan([jobs[""]], RowHarvester), share))


def test_no_public_file_fails_the_source(public_data):
    """Both as the source plans it, and by guesses alone, as if the file were large."""
    pytest.importorskip("pyspark.sql.datasource")
    from recordreaders.api.data_source import RecordsSource

    with (public_data / "SOURCES.tsv").open() as listing:
        files = [public_data / row[0] for row in csv.reader(listing, delimiter="\t")]
    read = 0
    for file in filter(lambda file: file.is_file(), files):
        expected = Finished.of(lambda file=file: recordreaders.read(file))
        if expected.error:
            continue
        size = file.stat().st_size // 5 + 1
        source = RecordsSource({"path": str(file), "splitsize": str(size)})
        reader = source.reader(source.schema())
        rows = rows_in(expected.results)
        assert rows_in(batch for part in reader.partitions() for batch in reader.read(part)) == rows, file
        assert read_by_neighbours(*prepared(file, size)) == rows, file
        read += 1
    assert read > 50

"""What a job's functions may do, and what happens when they fail."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from support.jobs import import_job, run_job

from recordreaders import At, DataError, JobError, StreamingJob

SAMPLE = Path(__file__).with_name("sample_job.py")
ODD = {40: '<item id="40">a boom</item>', 70: '<item id="x">a</item>', 80: '<item id="80"/>', 90: "<item><a></item>"}
LINES = ["<all>", *(ODD.get(number, f'<item id="{number}">a b</item>') for number in range(100)), "</all>"]
DOCUMENT = "\n".join(LINES)
BOOM = (
    f"line 42 (byte {DOCUMENT.index(ODD[40])}): Words failed on this record: KeyError: 'boom' (sample_job.py, line 37)"
)
GOOD = [number for number in range(100) if number not in ODD]
ROWS = sorted([f"word\t{number}\t{word}" for number in GOOD for word in "ab"] + ["xml_tally\t2"] * len(GOOD))
PLACES = {
    "one worker": ["--workers", 1],
    "processes": ["--workers", 2],
    "inline": ["-r", "inline"],
    "proven on the cluster": ["-r", "inline", "--prove-on", "cluster"],
    "local": ["-r", "local", "--num-cores", 1],
}


@pytest.mark.parametrize("place", PLACES)
def test_an_exception_names_its_record_and_publishes_nothing(place, write, tmp_path):
    done = run_job(SAMPLE, *PLACES[place], "--split-size=500", write(DOCUMENT), "-o", "out", cwd=tmp_path, status=1)
    assert BOOM in done.err.rpartition("error: ")[2]
    assert "--rejects" in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["input.xml"]


@pytest.mark.parametrize("place", PLACES)
def test_bad_records_are_set_aside_and_all_is_counted(place, write, tmp_path):
    options = ["--split-size=500", "--rejects=bad.jsonl", "--report=report.json"]
    assert sorted(run_job(SAMPLE, *PLACES[place], *options, write(DOCUMENT), cwd=tmp_path).lines) == ROWS
    check_account(json.loads((tmp_path / "report.json").read_text()), tmp_path / "bad.jsonl")


def check_account(summary, rejects):
    assert [summary[key] for key in ("seen", "written", "skipped", "rejected")] == [100, 96, 1, 3]
    assert (summary["tables"], summary["counters"]) == ({"Word": 192, "XMLTally": 96}, {"items, with words": 96})
    entries = list(map(json.loads, rejects.read_text().splitlines()))
    assert [(entry["line"], entry["raw"]) for entry in entries] == [(42, ODD[40]), (72, ODD[70]), (92, ODD[90])]


@pytest.mark.xdist_group("spark")
@pytest.mark.parametrize("output", ["out", "out/"])
def test_failures_on_spark(output, spark, write, tmp_path, monkeypatch):
    job, path, options = import_job(SAMPLE, "Words", monkeypatch), write(DOCUMENT), {"engine": spark, "split_size": 900}
    with pytest.raises(DataError) as raised:
        job.run(path, f"{tmp_path}/{output}", **options)
    assert BOOM in str(raised.value)
    summary = job.run(path, f"{tmp_path}/{output}", rejects=tmp_path / "bad.jsonl", **options)
    check_account(vars(summary), tmp_path / "bad.jsonl")
    files = list(tmp_path.glob("out/*/part-*")) or [tmp_path / "out"]
    assert sorted(line for file in files for line in file.read_text().splitlines()) == ROWS


@pytest.mark.parametrize("place", ["processes", "inline"])
def test_each_struct_is_a_table_of_a_database(place, write, tmp_path):
    run_job(SAMPLE, *PLACES[place], write(DOCUMENT), "--rejects=bad.jsonl", "-o", "out.db", cwd=tmp_path)
    with closing(sqlite3.connect(tmp_path / "out.db")) as database:
        assert database.execute("SELECT item FROM Word WHERE word = 'b'").fetchall() == [(one,) for one in GOOD]
        assert database.execute("SELECT sum(words) FROM XMLTally").fetchone() == (192,)


def test_too_many_rejects_fail_a_run_under_mrjob(write, tmp_path):
    options = ["-r", "inline", "--rejects=bad.jsonl", "--max-rejects=2"]
    done = run_job(SAMPLE, *options, write(DOCUMENT), cwd=tmp_path, status=1)
    assert ("more than 2 bad records" in done.err, done.lines) == (True, [])


@dataclass
class Number:
    value: Annotated[int, At(".")]


@dataclass
class Part:
    name: str
    tags: list[str] = field(default_factory=list)


@dataclass
class Everything:
    whole: int | None = None
    real: float | None = None
    text: str | None = None
    day: date | None = None
    time: datetime | None = None
    price: Annotated[Decimal | None, At("price", type="decimal(6,2)")] = None
    part: Part | None = None
    parts: list[Part] = field(default_factory=list)


@pytest.fixture
def run(write, tmp_path):
    """Runs a job on the numbers from 0 to 9. Gives the rows, and the reasons for what was set aside."""

    def run(**declared):
        job = type("Job", (StreamingJob,), {"record": "n", "struct": Number} | declared)()
        path = write(f"<all>{''.join(f'<n>{number}</n>' for number in range(10))}</all>")
        job.run(path, tmp_path / "out.parquet", workers=1, rejects=tmp_path / "bad.jsonl", overwrite=True)
        entries = map(json.loads, (tmp_path / "bad.jsonl").read_text().splitlines())
        return pq.read_table(tmp_path / "out.parquet").to_pylist(), {entry["raw"]: entry["reason"] for entry in entries}

    return run


def test_a_mapper_may_return_or_yield(run):
    def varied(self, number):
        return [None, number, [number, None, number], iter(())][number.value % 4]

    assert [row["value"] for row in run(map=varied)[0]] == [1, 2, 2, 5, 6, 6, 9]


def test_a_struct_is_taken_as_it_was_when_given(run):
    def twice(self, number):
        yield number
        number.value += 100
        yield number

    assert [row["value"] for row in run(map=twice)[0][:4]] == [0, 100, 1, 101]


def test_every_type_can_be_given(run):
    full = Everything(
        1, 2, "é", date(2020, 1, 2), datetime(2020, 1, 2, 3), Decimal("1.5"), Part("a"), [Part("b", ["c"])]
    )
    rows, _ = run(mapped=Everything, map=lambda self, number: [full, Everything()])
    assert rows[0] == vars(full) | {"part": {"name": "a", "tags": []}, "parts": [{"name": "b", "tags": ["c"]}]}
    assert rows[1] == vars(Everything())


@pytest.mark.parametrize(
    "unfit",
    [
        {"whole": 1.5},
        {"whole": 2**70},
        {"real": 2**53 + 1},
        {"text": b"x"},
        {"text": "\ud800"},
        {"day": datetime(2020, 1, 2, 3)},
        {"time": 5},
        {"price": Decimal("1.234")},
        {"parts": [Part("a", "letters")]},
    ],
    ids=ascii,
)
def test_no_value_is_altered_to_fit(unfit, run):
    def mapper(self, number) -> Everything:
        return Everything(**unfit) if number.value == 7 else Everything(number.value)

    rows, rejected = run(map=mapper)
    assert [row["whole"] for row in rows] == [0, 1, 2, 3, 4, 5, 6, 8, 9]
    assert list(rejected) == ["<n>7</n>"]


def test_a_batch_that_fails_is_narrowed_to_its_records(run):
    def inverse(self, batch):
        return pa.table({"value": pc.divide(12, pc.bit_wise_and(batch["value"], 3))})

    rows, rejected = run(map_batch=inverse)
    assert [row["value"] for row in rows] == [12, 6, 4, 12, 6, 4, 12]
    assert list(rejected) == ["<n>0</n>", "<n>4</n>", "<n>8</n>"]
    assert "divide by zero" in rejected["<n>4</n>"]


def nothing(self, *arguments):
    return None


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"struct": int}, "not a dataclass"),
        ({"mapper": nothing}, "Name it map"),
        ({"map": nothing, "map_batch": nothing}, "both map and map_batch"),
        ({"combine": nothing}, "does not reduce"),
        ({"reduce": nothing}, "only one of key and reduce"),
        ({"reduce": nothing, "key": "valeu"}, 'Did you mean "value"'),
        ({"options": {"wehre": "1"}}, 'Did you mean "where"'),
        ({"mapped": Part}, "has no map"),
        ({"map": lambda self, number: Part("a")}, "mapped = Part"),
        ({"map": lambda self, number: ("key", 1)}, "Give dataclasses"),
        ({"map_batch": lambda self, batch: batch.rename_columns(["other"])}, "gave the columns other"),
        ({"map_batch": nothing}, "gave a NoneType"),
    ],
)
def test_a_wrong_job_is_explained(declared, message, run):
    with pytest.raises(JobError, match=message):
        run(**declared)


@dataclass
class Keyed:
    text: str | None
    size: float


@dataclass
class Group:
    key: str
    size: int


class Grouping(StreamingJob):
    record, struct, key = "n", Number, ("text", "size")

    def __init__(self, fails_on=None):
        self.fails_on = fails_on

    def map(self, number) -> Keyed:
        return Keyed(["a\tb\n", "a", None][number.value % 3], 1 if number.value % 2 else 1.0)

    def reduce(self, key, structs) -> Iterator[Group]:
        assert key != self.fails_on
        self.count("groups")
        yield Group(str(key[0]), sum(1 for _ in structs))


def test_equal_keys_meet_whatever_they_hold(write, tmp_path):
    path = write(f"<all>{'<n>0</n><n>1</n><n>2</n>' * 150}{'<n>3</n><n>4</n><n>5</n>' * 150}</all>")
    options = {
        "runner": "inline",
        "runner_options": ["--no-conf", "--local-tmp-dir", str(tmp_path)],
        "split_size": 2000,
    }
    summary = Grouping().run(path, tmp_path / "out.parquet", **options)
    groups = {row["key"]: row["size"] for row in pq.read_table(tmp_path / "out.parquet").to_pylist()}
    assert (groups, summary.counters) == ({"a\tb\n": 300, "a": 300, "None": 300}, {"groups": 3})
    with pytest.raises(DataError, match=r"Grouping failed on the key \"\('a', 1.*AssertionError"):
        Grouping(("a", 1)).run(path, tmp_path / "failed.parquet", **options)
    assert not (tmp_path / "failed.parquet").exists()

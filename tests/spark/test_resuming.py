"""What a killed run leaves in and beside a folder. These need no Spark."""

import os
import pickle
import signal
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import recordreaders

COUNT = 50_000
JOB = {"record": "r", "fields": {"n": {"path": "@n", "type": "int64"}, "kind": "@kind"}, "split_size": "1MB"}
# Dies by the signal just before the nth call of a method of the output's storage whose arguments have that text.
DYING = """
import os, sys, threading, recordreaders
from recordreaders.sinks.storage import storage_for
source, output, options, (method, text, calls, number) = eval(sys.argv[1])
kind, lock = type(storage_for(output)[0]), threading.Lock()
real = getattr(kind, method)
def dying(self, *paths):
    global calls
    with lock:
        calls -= text in paths[-1]
        if not calls:
            calls = -1
            os.kill(os.getpid(), number)
        return real(self, *paths)
setattr(kind, method, dying)
recordreaders.extract(source, output, **options)
"""


@pytest.fixture
def source(write):
    records = (f'<r n="{n}" kind="{n % 2}">{"x" * 80}</r>\n' for n in range(COUNT))
    return write(f"<d>{''.join(records)}</d>", "in/dump.xml")


def killed(source, output, at=("move", "/finished/", 4), by=signal.SIGKILL, **options):
    arguments = (str(source), output, JOB | {"workers": 1} | options, (*at, int(by)))
    assert subprocess.run([sys.executable, "-c", DYING, repr(arguments)], capture_output=True).returncode == -by


def numbers(output):
    return sorted(pq.read_table(output.rstrip("/"))["n"].to_pylist())


def is_resumed(summary):
    return any(note.startswith("resumed") for note in summary.notes)


@pytest.mark.parametrize("by", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("options", [{}, {"partition_by": "kind"}, {"where": "@kind = '1'"}])
def test_finished_splits_are_not_read_again(source, tmp_path, by, options):
    output = f"{tmp_path}/out/"
    killed(source, output, by=by, **options)
    assert not os.path.exists(output)
    # Damage that leaves the size and the time as they were shows whether the splits are read.
    before = source.stat()
    with source.open("r+b") as file:
        file.seek(1_500_000)
        file.write(b"<<<<")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    summary = recordreaders.extract(source, output, workers=2, **JOB | options)
    assert summary.notes == ["resumed: an earlier run had finished 3 splits"]
    assert (summary.seen, summary.bytes) == (COUNT, before.st_size)
    assert numbers(output) == list(range(1, COUNT, 2) if "where" in options else range(COUNT))
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]


@pytest.mark.parametrize("change", ["input", {"where": "@n >= 0"}, {"compression": "zstd"}, {"split_size": "2MB"}])
def test_after_a_change_the_old_parts_are_cleared(source, tmp_path, change):
    killed(source, f"{tmp_path}/out/")
    if change == "input":
        source.write_bytes(source.read_bytes().replace(b'n="0"', b'n="1"'))
    summary = recordreaders.extract(source, f"{tmp_path}/out/", **JOB | ({} if change == "input" else change))
    assert not is_resumed(summary)
    assert numbers(f"{tmp_path}/out") == [int(change == "input"), *range(1, COUNT)]
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]


def test_rejects_and_an_input_that_is_named_twice(source, tmp_path):
    source.write_bytes(source.read_bytes().replace(b'n="12000"', b'n="twelve"'))
    whole, resumed = tmp_path / "whole.jsonl", tmp_path / "resumed.jsonl"
    expected = recordreaders.extract([source, source], f"{tmp_path}/whole/", rejects=whole, **JOB)
    arguments = ([str(source)] * 2, f"{tmp_path}/out/", JOB | {"rejects": str(resumed)}, ("move", "/finished/", 4, 9))
    assert subprocess.run([sys.executable, "-c", DYING, repr(arguments)]).returncode == -9
    summary = recordreaders.extract([source, source], f"{tmp_path}/out/", rejects=resumed, **JOB)
    assert is_resumed(summary)
    assert (summary.rejected, resumed.read_text()) == (expected.rejected, whole.read_text())
    assert numbers(f"{tmp_path}/out") == numbers(f"{tmp_path}/whole")


def test_a_receipt_that_is_damaged_or_foreign_is_passed_over(source, tmp_path):
    killed(source, f"{tmp_path}/out/")
    receipts = sorted(tmp_path.glob(".out.*/finished/*"))
    receipts[0].write_bytes(receipts[0].read_bytes()[:50])
    receipts[1].write_bytes(pickle.dumps(tmp_path))
    recordreaders.extract(source, f"{tmp_path}/out/", **JOB)
    assert numbers(f"{tmp_path}/out") == list(range(COUNT))


def test_a_running_runs_parts_are_left_alone(source, tmp_path):
    def run_another(summary):
        if summary.seen > COUNT // 2 and not others:
            others.append(recordreaders.extract(source, f"{tmp_path}/out/", append=True, **JOB))

    others = []
    recordreaders.extract(source, f"{tmp_path}/out/", append=True, on_progress=run_another, **JOB)
    assert not is_resumed(others[0])
    assert numbers(f"{tmp_path}/out") == sorted(list(range(COUNT)) * 2)


@pytest.mark.xdist_group("s3")
@pytest.mark.parametrize(
    ("mode", "at", "copies"),
    [
        ("append", ("move", "/finished/", 4), 2),
        ("append", ("move", "/out/part-", 3), 2),
        ("append", ("move", "/out/_SUCCESS", 1), 2),
        ("overwrite", ("move", "/out/part-", 3), 1),
        ("overwrite", ("remove", "/out/part-", 3), 1),
    ],
)
def test_on_s3_a_run_is_killed_while_it_publishes(source, s3, mode, at, copies):
    output = f"{s3.url}/out/"
    recordreaders.extract(source, output, **JOB)
    killed(source, output, at, **{mode: True})
    keys = s3.keys()
    assert ("out/_SUCCESS" in keys) == (at[1] == "/finished/")
    assert is_resumed(recordreaders.extract(source, output, **{mode: True}, **JOB))
    assert numbers(output) == sorted(list(range(COUNT)) * copies)
    keys = s3.keys()
    assert [key for key in keys if not key.startswith("out/part-")] == ["out/_SUCCESS"]

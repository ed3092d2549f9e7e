"""Executors that die, tasks that run twice, and a store without renames."""

import os
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from support.spark_fixtures import kill_executor

import recordreaders
import recordreaders.spark
from recordreaders.engines.spark.engine import SparkEngine

pytestmark = pytest.mark.xdist_group("spark")

COUNT = 3000
DUMP = f"<d>{''.join(f'<r>{n}</r>' for n in range(COUNT))}</d>".encode()
JOB = {"record": "r", "fields": {"n": {"path": ".", "type": "int64"}}, "split_size": 5000}


def numbers(folder):
    return pq.read_table(folder)["n"].to_pylist()


def after_each_task(patch, trouble):
    """Calls `trouble(start, attempt)` on the executor, once a task has written its part and before it tells of that."""
    real = SparkEngine.map

    def troubled_map(engine, run, tasks):
        def troubled(ticket):
            from pyspark import TaskContext

            outcomes = list(run(ticket))
            trouble(ticket.task.start, TaskContext.get().attemptNumber())
            return outcomes

        return real(engine, troubled, tasks)

    patch.setattr(SparkEngine, "map", troubled_map)


def test_an_executor_is_killed_in_mid_job(spark, tmp_path, write, monkeypatch):
    marker, kill = tmp_path / "killed", kill_executor()

    def trouble(start, attempt):
        if start == 10_000 and not attempt:
            marker.touch()
            kill()

    after_each_task(monkeypatch, trouble)
    summary = recordreaders.extract(write(DUMP), f"{tmp_path}/out/", engine=spark, **JOB)
    assert marker.exists()
    assert (summary.written, numbers(tmp_path / "out")) == (COUNT, list(range(COUNT)))


def test_from_and_to_s3_with_every_task_run_twice(spark, s3, monkeypatch):
    def trouble(start, attempt):
        if start and not attempt:
            raise OSError("the network is down")

    source = s3.put("in/dump.xml", DUMP)
    with monkeypatch.context() as patch:
        after_each_task(patch, trouble)
        for mode in ({}, {"overwrite": True}):
            recordreaders.extract(source, f"{s3.url}/out/", engine=spark, **mode, **JOB | {"split_size": 20_000})
    assert numbers(f"{s3.url}/out") == list(range(COUNT))
    keys = s3.keys()
    assert [key.partition("-")[0] for key in keys] == ["in/dump.xml", "out/_SUCCESS", "out/part", "out/part"]
    assert [row.n for row in recordreaders.spark.read(spark, source, **JOB).collect()] == list(range(COUNT))


@pytest.mark.parametrize("place", ["disk", "s3"])
def test_a_job_that_spark_gave_up_is_resumed(spark, tmp_path, write, monkeypatch, request, place):
    output = f"{request.getfixturevalue('s3').url if place == 's3' else tmp_path}/out"
    source = write(DUMP)
    with monkeypatch.context() as patch:
        after_each_task(patch, lambda start, attempt: start == 25_000 and os._exit(1))
        with pytest.raises(recordreaders.Error, match="Spark failed"):
            recordreaders.extract(source, f"{output}/", engine=spark, **JOB)
    summary = recordreaders.extract(source, f"{output}/", engine=spark, **JOB)
    assert "resumed: an earlier run had finished 6 splits" in summary.notes
    assert (summary.written, numbers(output)) == (COUNT, list(range(COUNT)))
    assert os.listdir(tmp_path).count("input.xml") + (place == "disk") == len(os.listdir(tmp_path))


def test_executors_without_the_package(spark, tmp_path, write, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    monkeypatch.setattr(spark.sparkContext, "pythonExec", str(tmp_path / "bare/bin/python"))
    with pytest.raises(recordreaders.JobError, match="scripts/pack-env"):
        recordreaders.extract(write(DUMP), f"{tmp_path}/out/", engine=spark, **JOB)

"""Against Spark's own XML source, in local[2], with start-up left out."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmark import harness
from benchmark.harness import WORKLOADS, compare, conclude, race, synthetic, write_job

_SPARK_TYPES = {"int64": "long", "float64": "double", "string": "string", "timestamp": "timestamp_ntz"}
_WARM_UP_MEGABYTES = 60  # enough for a task on each core


@contextmanager
def local_session() -> Iterator[Any]:
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {"ui.enabled": "false", "ui.showConsoleProgress": "false", "driver.memory": "4g", "log.level": "ERROR"}
    builder = SparkSession.builder.master("local[2]")
    with builder.config(map={f"spark.{key}": value for key, value in settings.items()}).getOrCreate() as session:
        yield session


def peer_frame(session: Any, work: dict[str, Any], dump: Path) -> Any:
    tree: dict[str, Any] = {}
    columns = []
    for name, (path, kind) in work["fields"].items():
        *parents, leaf = steps = path.replace("@", "_").split("/")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = _SPARK_TYPES[kind]
        columns.append(f"{'.'.join(steps)} AS `{name}`")
    reader = session.read.format("xml").schema(_members(tree))
    reader = reader.options(rowTag=work["record"], ignoreSurroundingSpaces="false", mode="FAILFAST")
    return reader.load(str(dump)).selectExpr(*columns)


def _members(tree: dict[str, Any]) -> str:
    return ", ".join(
        f"`{name}` {f'struct<{_members(of)}>' if isinstance(of, dict) else of}" for name, of in tree.items()
    )


def seconds_of(work: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def race_shapes(options: argparse.Namespace, ours: Callable[..., None], peer: Callable[..., None]) -> None:
    """Each side is called with the session, the workload, the dump, and a folder to write to or None."""
    ratios = []
    with local_session() as session:
        for shape, work in WORKLOADS.items():
            dump = synthetic(shape, options.megabytes or 400, options.seed)
            with harness.scratch() as folder:
                work = work | {"job": write_job(work, folder / "job.toml"), "scratch": folder}
                for name, side in (("ours", ours), ("peer", peer)):
                    side(session, work, synthetic(shape, _WARM_UP_MEGABYTES, options.seed), folder / name)
                harness.require_same_rows(folder / "ours", folder / "peer")
                sides = (partial(seconds_of, side, session, work, dump, None) for side in (ours, peer))
                ratios.append(compare(shape, *sides, options.runs, harness.megabytes_of(dump)))
    conclude(ratios)


def consume(frame: Any, output: Path | None) -> None:
    if output:
        frame.write.parquet(str(output), mode="overwrite")
    else:
        frame.write.format("noop").mode("overwrite").save()


@race
def spark_source(options: argparse.Namespace) -> None:
    """XML to a DataFrame's rows, against Spark's XML source."""

    def ours(session: Any, work: dict[str, Any], dump: Path, output: Path | None) -> None:
        import recordreaders.spark

        if output:
            recordreaders.spark.register(session)
        consume(session.read.format("recordreaders").option("job", str(work["job"])).load(str(dump)), output)

    race_shapes(options, ours, lambda session, work, dump, output: consume(peer_frame(session, work, dump), output))


@race
def spark_parquet(options: argparse.Namespace) -> None:
    """The job of jobs/extract.py, XML to Parquet, against the same on Spark's XML source."""

    def ours(session: Any, work: dict[str, Any], dump: Path, output: Path | None) -> None:
        import recordreaders

        folder = output or work["scratch"] / "ours"
        recordreaders.extract(dump, f"{folder}/", job=work["job"], engine=session, overwrite=True)

    def peer(session: Any, work: dict[str, Any], dump: Path, output: Path | None) -> None:
        consume(peer_frame(session, work, dump), output or work["scratch"] / "peer")

    race_shapes(options, ours, peer)

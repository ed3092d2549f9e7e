"""Streaming jobs whose results cannot stay with their mappers: Spark groups them, or brings them to the driver."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pyspark import StorageLevel, cloudpickle

from recordreaders.engines.spark.engine import SparkEngine
from recordreaders.engines.spark.session import explained_failures
from recordreaders.engines.spark.shipping import environment, packed, s3_variables, unpacked
from recordreaders.errors import DataError, JobError
from recordreaders.pipelines.functions import Produce
from recordreaders.pipelines.splits import Task
from recordreaders.pipelines.streaming import Receipt, Tally, Work


def run_job(engine: SparkEngine, work: Work, tasks: list[Task], tally: Tally) -> None:
    """The mappers' results are kept on the executors' disks, so that their receipts are checked before all else."""
    # Values may hold the job file's classes, which only cloudpickle can name.
    shipped = packed(replace(work, dumps=cloudpickle.dumps)), s3_variables()
    splits = engine.session.sparkContext.parallelize(list(map(packed, tasks)), len(tasks))
    mapped = splits.mapPartitions(partial(_on_executor, _map, *shipped)).persist(StorageLevel.DISK_ONLY)
    try:
        with explained_failures():
            tally.check(list(_checked(mapped.filter(lambda item: not isinstance(item, (tuple, Produce))).collect())))
            results: Any = mapped.filter(lambda item: isinstance(item, Produce))
            if work.functions.reduce:
                pairs: Any = mapped.filter(lambda item: isinstance(item, tuple))
                groups = pairs.groupByKey(max(len(tasks) // 4, engine.workers)).values()
                results = groups.mapPartitions(partial(_on_executor, Work.reduce, *shipped))
            # Rows come a partition at a time, with the next one on its way. Parts are only names.
            for produce in _checked(results.collect() if work.packing.staging else results.toLocalIterator(True)):
                tally.take(produce)
    finally:
        mapped.unpersist()


def _on_executor(
    run: Callable[[Work, Any], Iterable[Any]], work: bytes, variables: dict[str, str], items: Iterable[Any]
) -> Iterator[Any]:
    """An error that another attempt would meet again is a result."""
    with environment(variables):
        try:
            yield from run(unpacked(work), items)
        except (DataError, JobError) as error:
            yield error


def _map(work: Work, tasks: Iterable[bytes]) -> Iterator[Any]:
    for task in map(unpacked, tasks):
        receipt = Receipt(task)
        for outcome, produce, pairs in work.sent(work.map(task)):
            receipt.outcomes.append(outcome)
            yield from pairs
            if produce.rows:
                yield Produce(produce.rows)
        yield receipt


def _checked(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, Exception):
            raise item
        yield item

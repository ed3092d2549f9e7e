"""Streaming jobs whose results cannot stay with their mappers: Spark groups them, or takes them to their output."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import StorageLevel, cloudpickle

from recordreaders.engines.spark.engine import SparkEngine
from recordreaders.engines.spark.frames import spark_schema
from recordreaders.engines.spark.jdbc.connection import Connection
from recordreaders.engines.spark.jdbc.targets import Target
from recordreaders.engines.spark.jdbc.writing import check_mode, write_tables
from recordreaders.engines.spark.session import explained_failures
from recordreaders.engines.spark.shipping import environment, packed, s3_variables, unpacked
from recordreaders.errors import DataError, JobError
from recordreaders.pipelines.functions import Produce
from recordreaders.pipelines.splits import Task
from recordreaders.pipelines.streaming import Receipt, Tally, Work
from recordreaders.sinks.outputs import Output
from recordreaders.sinks.spelling import flat_columns, flat_schema


def run_job(engine: SparkEngine, work: Work, tasks: list[Task], tally: Tally) -> None:
    with _results(engine, work, tasks, tally) as results:
        # Rows come a partition at a time, with the next one on its way. Parts are only names.
        for produce in _checked(results.collect() if work.packing.staging else results.toLocalIterator(True)):
            tally.take(produce)


def run_into_jdbc(engine: SparkEngine, work: Work, tasks: list[Task], tally: Tally, output: Output) -> None:
    with closing(Connection(engine.session, str(output.target))) as connection:
        schemas = {name: flat_schema(schema) for name, schema in work.functions.tables.items()}
        targets = {name: Target(connection, name, spark_schema(flat), output.key) for name, flat in schemas.items()}
        for target in targets.values():
            check_mode(target, output.mode)
        with _results(engine, work, tasks, tally) as results:
            results.persist(StorageLevel.DISK_ONLY)
            for produce in _checked(results.map(_without_data).collect()):
                tally.take(produce)
            frames = [_frame(engine, results, name, flat) for name, flat in schemas.items()]
            write_tables(connection, list(zip(targets.values(), frames, strict=True)), output.mode, engine.workers)


def _without_data(item: Any) -> Any:
    return item.without_data() if isinstance(item, Produce) else item


def _frame(engine: SparkEngine, results: Any, table: str, schema: pa.Schema) -> Any:
    """Each batch passes through Spark as one value."""

    def wrapped(produce: Produce) -> list[tuple[bytes]]:
        return [(packed(batch),) for name, batch in produce.rows if name == table]

    def unwrapped(holders: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for value in (value for holder in holders for value in holder[0].to_pylist()):
            yield pa.RecordBatch.from_arrays(flat_columns(unpacked(value).columns), schema=schema)

    holders = engine.session.createDataFrame(results.flatMap(wrapped), "batch binary")
    return holders.mapInArrow(unwrapped, spark_schema(schema))


@contextmanager
def _results(engine: SparkEngine, work: Work, tasks: list[Task], tally: Tally) -> Iterator[Any]:
    """An RDD of produce. The mappers' results wait on the executors' disks while their receipts are checked."""
    # Values may hold the job file's classes, which only cloudpickle can name.
    shipped = packed(replace(work, dumps=cloudpickle.dumps)), s3_variables()
    splits = engine.session.sparkContext.parallelize(list(map(packed, tasks)), len(tasks))
    mapped = splits.mapPartitions(partial(_on_executor, _map, *shipped)).persist(StorageLevel.DISK_ONLY)
    results: Any = mapped.filter(lambda item: isinstance(item, Produce))
    try:
        with explained_failures():
            tally.check(list(_checked(mapped.filter(lambda item: not isinstance(item, (tuple, Produce))).collect())))
            if work.functions.reduce:
                pairs: Any = mapped.filter(lambda item: isinstance(item, tuple))
                groups = pairs.groupByKey(max(len(tasks) // 4, engine.workers)).values()
                results = groups.mapPartitions(partial(_on_executor, Work.reduce, *shipped))
            yield results
    finally:
        results.unpersist()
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

"""Load through JDBC: documents as rows of a table `documents`, replaced by URI. All or none of them arrive."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sql

from recordreaders.engines.spark.frames import frame_of
from recordreaders.engines.spark.jdbc.connection import Connection
from recordreaders.engines.spark.jdbc.targets import Target
from recordreaders.engines.spark.jdbc.writing import write_tables
from recordreaders.engines.spark.session import explained_failures
from recordreaders.errors import DataError, JobError, quoted
from recordreaders.model.job import Job
from recordreaders.pipelines.boundaries import Share
from recordreaders.pipelines.extract import equal_split_size
from recordreaders.pipelines.ledger import Ledger
from recordreaders.pipelines.loading.attempt import reading_for
from recordreaders.pipelines.loading.cluster import Read, numbered_items, numbered_tasks
from recordreaders.pipelines.loading.load import LoadSummary
from recordreaders.pipelines.loading.settings import LoadSettings
from recordreaders.pipelines.loading.writing import ADDED, DUPLICATE, REPLACED_AGAIN, settled
from recordreaders.pipelines.reading import Setting
from recordreaders.pipelines.splits import Outcome, Task
from recordreaders.sinks.sql.addresses import without_password
from recordreaders.stores.columns import METADATA_COLUMNS, metadata_values

_TEXTS = ("uri", "content", "content_hash", *METADATA_COLUMNS, "source")
_SCHEMA = pa.schema([(name, pa.int32() if name == "quality" else pa.string()) for name in _TEXTS])
_SCHEMA = _SCHEMA.append(pa.field("record", pa.int64())).append(pa.field("offset", pa.int64()))


def load(job: Job, settings: LoadSettings, setting: Setting, url: str, connections: int | None) -> LoadSummary:
    needs_a_store = (
        settings.delete_record or settings.delete_missing or settings.start_id or settings.format == "binary"
    )
    if needs_a_store or settings.on_existing != "replace":
        raise JobError("through JDBC, a load only adds and replaces XML and text", "Load --to postgresql://...")
    session = cast(Any, setting.engine).session
    scan, read = reading_for(job, settings, setting, time.time_ns() // 10**6)
    with (
        closing(Connection(session, url)) as connection,
        closing(Ledger({"": job}, setting.inputs, setting.policy)) as ledger,
    ):
        split_size = setting.split_size or equal_split_size(setting.inputs, setting.engine.workers)
        tasks = numbered_tasks(scan, read, settings, setting, split_size)
        with closing(setting.engine.map(partial(_counts, read, settings), tasks)) as results:
            for outcome in (outcome for _, outcomes in results for outcome in outcomes):
                ledger.enter(outcome)
                if ledger.failure:
                    raise ledger.failure
        summary = replace(LoadSummary(**vars(ledger.finish())), output=without_password(url))
        rows = frame_of(session, list(map(Share, tasks)), _Rows(read, settings), _SCHEMA)
        with explained_failures():
            distinct = _count_distinct(rows, settings)
        order = sql.col("record").asc() if settings.on_duplicate == "first" else sql.col("record").desc()
        winners = _first_by(_first_by(rows.repartition("uri"), ["uri", "source"], order), ["uri"], sql.desc("record"))
        winners = winners.drop("offset")
        target = Target(connection, "documents", winners.schema, ["uri"])
        (stored,) = write_tables(connection, [(target, winners)], "append", connections)
    counts = {"stored": stored, DUPLICATE: summary.written - distinct, REPLACED_AGAIN: distinct - stored}
    documents = {verdict: count for verdict, count in counts.items() if count}
    return replace(summary, written=distinct, skipped=summary.skipped + counts[DUPLICATE], documents=documents)


def _counts(read: Read, settings: LoadSettings, task: Task) -> Iterator[Outcome]:
    for outcome, items in numbered_items(read, settings, task):
        for item in items:
            item.verdict = ADDED
        yield settled(outcome, items)


@dataclass(frozen=True)
class _Rows:
    read: Read
    settings: LoadSettings

    def __call__(self, share: Share) -> Iterator[pa.RecordBatch]:
        for _, items in numbered_items(self.read, self.settings, share.task):
            rows = [
                (
                    one.uri,
                    one.content,
                    one.content_hash.hex(),
                    *metadata_values(one.metadata),
                    one.source,
                    one.record,
                    at,
                )
                for one, at in ((item.document, item.offset) for item in items)
            ]
            if rows:
                yield pa.record_batch(list(zip(*rows, strict=True)), _SCHEMA)


def _count_distinct(rows: DataFrame, settings: LoadSettings) -> int:
    """Of URIs within inputs. Raises where two different records have one, unless the settings choose between them."""
    groups = rows.groupBy("uri", "source").agg(
        (sql.min("content_hash") != sql.max("content_hash")).alias("differs"), sql.max("offset").alias("offset")
    )
    clash = sql.min(sql.when(sql.col("differs"), sql.struct("source", "offset", "uri")))
    count, first = groups.agg(sql.count("*"), clash).collect()[0]
    if first and settings.on_duplicate == "error":
        reason = f"another record of this input has the URI {quoted(first.uri, 300)} too"
        remedy = "Choose an --id that differs between records, or --on-duplicate first or last."
        raise DataError(reason, remedy, first.source, first.offset)
    return int(count)


def _first_by(rows: DataFrame, key: list[str], order: Any) -> DataFrame:
    place = sql.row_number().over(Window.partitionBy(*key).orderBy(order))
    return rows.withColumn("place", place).where("place = 1").drop("place")

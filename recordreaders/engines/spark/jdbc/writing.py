"""DataFrames to tables, exactly once.

Spark's writer commits each task by itself, so a task that is retried or speculated may write its rows twice. Here it
writes to a staging table, and each row tells which attempt wrote it. One transaction then moves the rows of one whole
attempt at each partition.
"""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, Window, functions
from pyspark.sql.types import LongType

from recordreaders.engines.spark.jdbc.connection import Connection
from recordreaders.engines.spark.jdbc.targets import Target
from recordreaders.engines.spark.session import explained_failures
from recordreaders.errors import DataError, StorageError, quoted
from recordreaders.model import arrays
from recordreaders.sinks.sink import Mode

_PARTITION, _ATTEMPT = "task", "attempt"
_VALUES_IN_A_LIST = 500


def check_mode(target: Target, mode: Mode) -> None:
    if target.exists and mode == "create" and not target.key:
        remedy = "Add to it with --append or --key, or replace its rows with --overwrite."
        raise StorageError(f"table {quoted(target.shown)} already exists", remedy)


def write_tables(
    connection: Connection, tables: Sequence[tuple[Target, DataFrame]], mode: Mode, most_connections: int | None = None
) -> list[int]:
    """Parents come before their children. With a key, the last row that has it wins. Returns the rows of each table."""
    for target, _ in tables:
        check_mode(target, mode)
    with ExitStack() as cleaning:
        stagings = [_Staging(connection, target, cleaning) for target, _ in tables]
        counts = [staging.fill(frame, most_connections) for staging, (_, frame) in zip(stagings, tables, strict=True)]
        with connection.transaction():
            for target, _ in reversed(tables):
                if target.exists and mode == "overwrite":
                    connection.execute(f"DELETE FROM {target.name}")
            for staging, (target, _) in zip(stagings, tables, strict=True):
                is_upsert = target.exists and bool(target.key) and mode != "overwrite"
                if not target.exists:
                    connection.execute(target.creation())
                if is_upsert and (update := target.update(staging.rows)):
                    connection.execute(update)
                connection.execute(target.insertion(staging.rows, is_upsert))
    return counts


class _Staging:
    def __init__(self, connection: Connection, target: Target, cleaning: ExitStack) -> None:
        self._connection, self._target, self._cleaning = connection, target, cleaning
        self._name = f"recordreaders_{os.urandom(6).hex()}"
        self._attempt, self._partition = connection.quoted(_ATTEMPT), connection.quoted(_PARTITION)
        number = connection.type_for(LongType())
        columns = [f"{connection.quoted(column.staged)} {column.staged_type}" for column in target.columns]
        self._table = self._create("s", [*columns, f"{self._partition} {number}", f"{self._attempt} {number}"])
        self._chosen = self._create("c", [f"{self._attempt} {number} NOT NULL PRIMARY KEY"])
        self.rows = f"FROM {self._table} s WHERE s.{self._attempt} IN (SELECT c.{self._attempt} FROM {self._chosen} c)"

    def _create(self, suffix: str, columns: list[str]) -> str:
        name = self._connection.quoted(*self._target.place, f"{self._name}_{suffix}")
        self._connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
        self._cleaning.callback(self._drop, name)
        return name

    def _drop(self, name: str) -> None:
        with suppress(StorageError):  # which would hide why the run has failed
            self._connection.execute(f"DROP TABLE {name}")

    def fill(self, frame: DataFrame, most_connections: int | None) -> int:
        connection, columns = self._connection, self._target.columns
        frame = frame.toDF(*(column.staged for column in columns))
        if self._target.key:
            self._require_keys(frame)
            frame = _last_of_each(frame, [column.staged for column in self._target.key])
        spelled = (column.staged for column in columns if column.travels_as_text)
        frame = frame.withColumns({name: functions.expr(f"coalesce(string({name}), '')") for name in spelled})
        frame = frame.coalesce(most_connections) if most_connections else frame
        schema = frame.withColumns({name: functions.lit(0).cast("long") for name in (_PARTITION, _ATTEMPT)}).schema
        writer = frame.mapInArrow(_stamped, schema).write.format("jdbc").mode("append")
        with connection.explained("No table has changed. Correct that, and run again."):
            writer.options(**connection.options, dbtable=self._table, batchsize=5000).save()
        count = self._choose_attempts()
        if self._target.key:
            self._prepare_key()
        return count

    def _choose_attempts(self) -> int:
        """Each partition has had an attempt that succeeded, so the one with the most rows is whole."""
        attempts = f"{self._partition}, {self._attempt}"
        counted = self._connection.query(f"SELECT COUNT(*), {attempts} FROM {self._table} GROUP BY {attempts}")
        best = {task: (attempt, rows) for rows, task, attempt in sorted(tuple(map(int, row)) for row in counted)}
        chosen = iter(best.values())
        while values := ", ".join(f"({attempt})" for attempt, _ in itertools.islice(chosen, _VALUES_IN_A_LIST)):
            self._connection.execute(f"INSERT INTO {self._chosen} VALUES {values}")
        return sum(rows for _, rows in best.values())

    def _require_keys(self, frame: DataFrame) -> None:
        with explained_failures():
            has_all = frame.where(" OR ".join(f"{column.staged} IS NULL" for column in self._target.key)).isEmpty()
        if not has_all:
            problem = f"the key of table {quoted(self._target.shown)} is null in some rows"
            raise DataError(problem, "Make its fields required, and set those records aside with --rejects FILE.")

    def _prepare_key(self) -> None:
        connection, key = self._connection, self._target.key
        if connection.product == "postgresql":
            connection.execute(f"ANALYZE {self._table}")
        else:
            names = ", ".join(connection.quoted(column.staged) for column in key)
            connection.execute(f"CREATE INDEX {connection.quoted(f'{self._name}_i')} ON {self._table} ({names})")


def _last_of_each(frame: DataFrame, key: list[str]) -> DataFrame:
    latest = Window.partitionBy(*key).orderBy(functions.desc("place"))
    placed = frame.withColumn("place", functions.monotonically_increasing_id())
    return placed.withColumn("rank", functions.row_number().over(latest)).where("rank = 1").drop("place", "rank")


def _stamped(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    task = TaskContext.get()
    assert task
    for batch in batches:
        for name, number in ((_PARTITION, task.partitionId()), (_ATTEMPT, task.taskAttemptId())):
            batch = batch.append_column(name, pa.repeat(arrays.integer(number), batch.num_rows))
        yield batch

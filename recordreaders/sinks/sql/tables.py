"""The sink of typed tables. A run is one transaction, so it shows whole or not at all."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recordreaders.errors import DataError, JobError, StorageError, quoted
from recordreaders.model import arrays
from recordreaders.schema.tables import Layout
from recordreaders.sinks.sink import Mode, Sink
from recordreaders.sinks.spelling import as_text, flat_columns
from recordreaders.sinks.sql.addresses import is_postgres
from recordreaders.sinks.sql.connection import RefusedError, connect
from recordreaders.sinks.sql.dialect import Dialect, can_take, listed, quote
from recordreaders.sinks.sql.targets import Target, targets_for


class SqlSink(Sink):
    def __init__(self, address: str, layout: Layout, mode: Mode, table: str | None, key: Sequence[str]) -> None:
        super().__init__(list(layout.tables))
        self._new_file = None if is_postgres(address) or os.path.lexists(address) else address
        self._dialect = _dialect_for(address)
        self._execute, self._name = self._dialect.connection.execute, self._dialect.connection.name
        self._late_links: list[Target] = []
        self._staged: Target | None = None
        self._overtaken: pa.Array | None = None  # keys of the last records that a later one of their batch replaces
        try:
            bare = self._dialect.begin(table)
            self._targets = targets_for(layout, self._dialect, key, (table or "", bare or ""))
            for target in self._targets.values():
                target.found = self._dialect.columns(target.name)
            self._prepare(mode, bool(key))
        except BaseException:
            self.close()
            raise

    def write(self, table: str, batch: pa.RecordBatch) -> None:
        target = self._targets[table]
        if not target.parent:
            self._overtaken = None
        if not batch.num_rows:
            return
        self.rows[table] += batch.num_rows
        rows = pa.RecordBatch.from_arrays(flat_columns(batch.columns), names=target.columns)
        self._check_exactness(target, rows)
        if target.user_key:
            self._replace(target, rows)
            return
        if self._overtaken is not None:
            rows = rows.filter(pc.invert(pc.is_in(rows[0], self._overtaken)))
        if rows.num_rows:
            self._dialect.insert(target.qualified, target.columns, rows)

    def attempt(self, batches: Iterable[tuple[str, pa.RecordBatch]]) -> str | None:
        """Writes the rows of some records, all or none. Returns why they cannot be written, if so."""
        counts = self.rows.copy()
        try:
            with self._dialect.connection.savepoint():
                for table, batch in batches:
                    self.write(table, batch)
        except (RefusedError, DataError) as error:
            self.rows, self._staged = counts, None
            return error.reason if isinstance(error, DataError) else f"the database refuses it: {error.reason}"
        return None

    def staging(self, is_local: bool) -> None:
        if not is_local:
            raise JobError(
                "a cluster writes tables through JDBC", "Name the output as jdbc:postgresql://HOST/DATABASE."
            )

    def commit(self) -> None:
        for target in self._late_links:
            self._execute(f"ALTER TABLE {target.qualified} ADD {target.link}")
        for name, target in self._targets.items():
            if target.user_key and not target.found:
                repeats = self.rows[name] - self._execute(f"SELECT count(*) FROM {target.qualified}")[0][0]
                if repeats:
                    message = f"{target.name}: {repeats:,} rows were replaced by later ones with the same key"
                    logging.getLogger("recordreaders").warning(message)
        self._execute("COMMIT")
        self._new_file = None

    def close(self) -> None:
        self._dialect.connection.close()
        with suppress(FileNotFoundError):
            if self._new_file and not os.path.getsize(self._new_file):
                os.remove(self._new_file)

    def _prepare(self, mode: Mode, has_key: bool) -> None:
        targets = list(self._targets.values())
        existing = [target for target in targets if target.found]
        if existing and mode == "overwrite":
            self._clear(targets)
        elif existing and mode == "create" and not has_key:
            remedy = "Add to it with --append, replace its rows by --key COLUMN, or replace it with --overwrite."
            raise StorageError(f"{self._name} already has a table {quoted(existing[0].name)}", remedy)
        for target in targets:
            if not target.found:
                # One check of a whole table's links is far quicker than one for each row.
                is_late = target.parent is not None and self._dialect.can_add_links and not has_key
                self._late_links += [target] * is_late
                self._execute(target.creation(with_link=not is_late))
                continue
            self._check_columns(target)
            if target.user_key and set(target.user_key) not in self._dialect.unique_keys(target.name):
                index = quote(self._dialect.fitted("_".join([target.name, *target.user_key, "key"])))
                self._execute(f"CREATE UNIQUE INDEX {index} ON {target.qualified} ({listed(target.user_key)})")
            if target.own_key and not target.parent:
                last = self._execute(f"SELECT max({listed(target.own_key)}) FROM {target.qualified}")[0][0]
                self.earlier_records = max(self.earlier_records, last or 0)

    def _clear(self, targets: list[Target]) -> None:
        """Tables of the same shape are emptied, and so keep their views, indexes and grants."""
        doomed = [name for target in targets if target.found for name in self._family(target.name)]
        doomed = [self._dialect.qualified(name) for name in dict.fromkeys(doomed)]
        if len(doomed) == len(targets) and all(target.found == target.declared for target in targets):
            self._dialect.empty(doomed)
            return
        for name in doomed:
            self._execute(f"DROP TABLE {name}")
        for target in targets:
            target.found = {}

    def _family(self, table: str) -> list[str]:
        """The tables that a run has made of its lists, children first, and then itself."""
        linked = self._dialect.linked_tables(table)
        children = [name for name, column in linked if column.startswith("_key") and name != table]
        return [*(name for child in children if child.startswith(table[:25]) for name in self._family(child)), table]

    def _check_columns(self, target: Target) -> None:
        where = f"{self._name}: table {quoted(target.name)}"
        for name, kind in zip(target.columns, target.kinds, strict=True):
            if name not in target.found:
                raise StorageError(f"{where} has no column {quoted(name)}", "Add the column, or use --overwrite.")
            if not can_take(target.found[name], kind):
                problem = f"{where} has {quoted(name)} as {target.found[name]}, which could change values of {kind}"
                raise StorageError(problem, "Give the field that type, change the column, or use --overwrite.")

    def _check_exactness(self, target: Target, rows: pa.RecordBatch) -> None:
        for name, column in zip(target.columns, rows.columns, strict=True):
            if column.type == pa.int64() and target.found.get(name, "").lower() in ("real", "double precision"):
                try:
                    column.cast(pa.float64())
                except pa.ArrowInvalid:
                    problem = f"column {quoted(name)} holds floats, and would round an integer"
                    raise DataError(problem, "Change the column's type.") from None

    def _replace(self, target: Target, rows: pa.RecordBatch) -> None:
        """A normalized row is deleted, which takes its children along. Another is updated, and keeps other columns."""
        rows, key = self._last_of_each_key(target, rows), listed(target.user_key)
        staged, staging = target.user_key if target.own_key else target.columns, self._dialect.staging
        if self._staged is not target:
            self._execute(f"DROP TABLE IF EXISTS {staging}")
            self._execute(f"CREATE TEMP TABLE {staging} AS SELECT {listed(staged)} FROM {target.qualified} LIMIT 0")
            self._staged = target
        self._dialect.insert(staging, staged, rows.select(staged))
        if target.own_key:
            self._execute(f"DELETE FROM {target.qualified} WHERE ({key}) IN (SELECT {key} FROM {staging})")
            self._dialect.insert(target.qualified, target.columns, rows)
        else:
            changes = [f"{quote(name)} = excluded.{quote(name)}" for name in staged if name not in target.user_key]
            self._execute(
                f"INSERT INTO {target.qualified} ({listed(staged)}) SELECT * FROM {staging} WHERE TRUE"
                f" ON CONFLICT ({key}) DO {'UPDATE SET ' + ', '.join(changes) if changes else 'NOTHING'}"
            )
        self._dialect.empty([staging])

    def _last_of_each_key(self, target: Target, rows: pa.RecordBatch) -> pa.RecordBatch:
        for name in target.user_key:
            if rows[name].null_count:
                remedy = "Make the field required, and set such records aside with --rejects FILE."
                raise DataError(f"a record has no value for the key {quoted(name)}", remedy)
        keys = zip(*(as_text(rows[name]).to_pylist() for name in target.user_key), strict=True)
        places = {key: place for place, key in enumerate(keys)}
        if len(places) == rows.num_rows:
            return rows
        kept = rows.take(arrays.integers(sorted(places.values())))
        if target.own_key:
            self._overtaken = rows[0].filter(pc.invert(pc.is_in(rows[0], kept[0])))
        return kept


def _dialect_for(address: str) -> Dialect:
    connection: Any = connect(address, may_create=True)
    if is_postgres(address):
        from recordreaders.sinks.sql.postgres_tables import PostgresDialect

        return PostgresDialect(connection)
    from recordreaders.sinks.sql.sqlite_tables import SqliteDialect

    return SqliteDialect(connection)

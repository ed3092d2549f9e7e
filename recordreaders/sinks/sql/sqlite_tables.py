"""Typed tables in SQLite."""

import math
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from recordreaders.sinks.spelling import as_text
from recordreaders.sinks.sql.connection import retried
from recordreaders.sinks.sql.dialect import Dialect, listed
from recordreaders.sinks.sql.sqlite import SqliteConnection


class SqliteDialect(Dialect):
    connection: SqliteConnection
    # A decimal is text, because SQLite would make a float of it.
    types = {  # noqa: RUF012
        **dict.fromkeys(("string", "list", "decimal"), "TEXT"),
        "int32": "INTEGER",
        "int64": "INTEGER",
        "float64": "REAL",
        "bool": "BOOLEAN",
        "date": "DATE",
        "timestamp": "TIMESTAMP",
        "timestamptz": "TIMESTAMPTZ",
    }
    staging = "temp.recordreaders_incoming"

    def begin(self, wanted: str | None) -> str | None:
        for statement in ("PRAGMA foreign_keys = ON", "PRAGMA cache_size = -32000", self.connection.begin_writing):
            retried(lambda: self.connection.execute(statement))  # noqa: B023
        return wanted

    def columns(self, table: str) -> dict[str, str]:
        return dict(self.connection.execute("SELECT name, type FROM pragma_table_info(?)", [table]))

    def unique_keys(self, table: str) -> list[set[str]]:
        def names(query: str, name: str) -> set[str]:
            return {row[0] for row in self.connection.execute(f"SELECT name FROM {query}", [name])}

        indexes = names('pragma_index_list(?) WHERE "unique" AND NOT partial', table)
        return [names("pragma_table_info(?) WHERE pk", table), *(names("pragma_index_info(?)", one) for one in indexes)]

    def linked_tables(self, table: str) -> list[tuple[str, str]]:
        statement = """SELECT child.name, link."from" FROM sqlite_master child, pragma_foreign_key_list(child.name) link
            WHERE child.type = 'table' AND link."table" = ? AND link.seq = 0"""
        return self.connection.execute(statement, [table])

    def empty(self, tables: Sequence[str]) -> None:
        for table in tables:
            self.connection.execute(f"DELETE FROM {table}")

    def insert(self, qualified: str, columns: Sequence[str], rows: pa.RecordBatch) -> None:
        if rows.num_rows:
            statement = f"INSERT INTO {qualified} ({listed(columns)}) SELECT * FROM incoming"
            self.connection.execute_over(statement, list(map(_values, rows.columns)))


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_temporal(column.type) or pa.types.is_decimal(column.type):
        column = as_text(column)
    values: list[Any] = column.to_pylist()
    if pa.types.is_floating(column.type) and column.is_nan().true_count:  # SQLite would make it null
        return ["NaN" if value is not None and math.isnan(value) else value for value in values]
    return values

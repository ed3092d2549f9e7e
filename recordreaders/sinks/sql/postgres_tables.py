"""Typed tables in PostgreSQL."""

import hashlib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from recordreaders.errors import JobError, StorageError, quoted
from recordreaders.sinks.formats import Format
from recordreaders.sinks.sql.dialect import Dialect, listed, quote
from recordreaders.sinks.text import TextEncoder

if TYPE_CHECKING:
    from recordreaders.sinks.sql.postgres import PostgresConnection

_LONGEST_NAME = 63  # bytes
_NAME = r'"(?:[^"]|"")+"|[^."]+'
_COPY_TEXT = Format("tsv", null="\\N")


class PostgresDialect(Dialect):
    connection: "PostgresConnection"
    _schema = ""
    types = {  # noqa: RUF012
        "string": "text",
        "list": "jsonb",
        "decimal": "numeric({},{})",
        "bool": "boolean",
        "date": "date",
        "int32": "integer",
        "int64": "bigint",
        "float64": "double precision",
        "timestamp": "timestamp without time zone",
        "timestamptz": "timestamp with time zone",
    }
    reserved_columns = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
    can_add_links = True
    staging = "pg_temp.recordreaders_incoming"

    def begin(self, wanted: str | None) -> str | None:
        """A name without a schema is in the first of the search path, whatever the later ones hold."""
        execute, (schema, table) = self.connection.execute, _parsed(wanted) if wanted else (None, None)
        execute("BEGIN")
        # Plans for cascading deletes are kept, and would be made while the tables are small.
        execute("SET LOCAL enable_seqscan = off")
        execute("SET LOCAL jit = off")
        self._schema = schema or execute("SELECT current_schema()")[0][0]
        if not self._schema:
            raise StorageError(f"{self.connection.name} has no schema in its search path", "Give --table SCHEMA.NAME.")
        if not execute("SELECT 1 FROM pg_namespace WHERE nspname = ?::name", [self._schema]):
            execute(f"CREATE SCHEMA {quote(self._schema)}")
        return table

    def qualified(self, table: str) -> str:
        return f"{quote(self._schema)}.{quote(table)}" if self._schema else quote(table)

    def fitted(self, name: str) -> str:
        if len(encoded := name.encode()) <= _LONGEST_NAME:
            return name
        return f"{encoded[: _LONGEST_NAME - 9].decode(errors='ignore')}_{hashlib.sha256(encoded).hexdigest()[:8]}"

    def columns(self, table: str) -> dict[str, str]:
        """Also waits for any other run that writes the table."""
        self.connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", [self.qualified(table)])
        statement = """SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
            WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
        return dict(self.connection.execute(statement, [self.qualified(table)]))

    def unique_keys(self, table: str) -> list[set[str]]:
        statement = """SELECT array_agg(attname::text) FROM pg_index JOIN pg_attribute ON attrelid = indexrelid
            WHERE indrelid = to_regclass(?) AND indisunique AND indpred IS NULL GROUP BY indexrelid"""
        return [set(row[0]) for row in self.connection.execute(statement, [self.qualified(table)])]

    def linked_tables(self, table: str) -> list[tuple[str, str]]:
        statement = """SELECT relname::text, attname::text FROM pg_constraint JOIN pg_class ON pg_class.oid = conrelid
            JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1]
            WHERE confrelid = to_regclass(?) AND relnamespace = to_regnamespace(?)"""
        return self.connection.execute(statement, [self.qualified(table), quote(self._schema)])

    def empty(self, tables: Sequence[str]) -> None:
        self.connection.execute(f"TRUNCATE {', '.join(tables)}")

    def insert(self, qualified: str, columns: Sequence[str], rows: pa.RecordBatch) -> None:
        """As text, which a column of any type can read, and which Arrow spells without Python's help."""
        with self.connection.copy(f"COPY {qualified} ({listed(columns)}) FROM STDIN") as copying:
            copying.write(memoryview(TextEncoder(rows.schema, _COPY_TEXT).lines(rows)).cast("B"))


def _parsed(name: str) -> tuple[str | None, str]:
    if not (found := re.fullmatch(rf"(?:({_NAME})\.)?({_NAME})", name)):
        raise JobError(f"{quoted(name)} is not NAME or SCHEMA.NAME", 'Put a name with a dot in "double quotes".')
    schema, table = (one[1:-1].replace('""', '"') if one and one[0] == '"' else one for one in found.groups())
    return schema, table

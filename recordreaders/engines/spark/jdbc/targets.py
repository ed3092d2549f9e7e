"""A table that rows are meant for: its names and types in the database, and the statements that fill it."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import types
from pyspark.sql.types import DataType, StructField, StructType

from recordreaders.engines.spark.jdbc.connection import Connection, StoredColumn
from recordreaders.errors import JobError, quoted, suggest

_KEY_TEXT = "VARCHAR(500)"  # most databases cannot compare their type for long text
_INTEGERS, _DECIMALS, _REAL, _DATE = (-6, -5, 4, 5), (2, 3), 7, 91  # in java.sql.Types
_BASE_TYPES = (
    "SELECT attname, format_type(atttypid, -1) FROM pg_attribute WHERE attrelid = CAST(? AS regclass) AND attnum > 0"
)


class Column(NamedTuple):
    name: str  # quoted
    type: str  # for a new table
    staged: str  # its name in the staging table
    staged_type: str
    travels_as_text: bool  # and is then empty for null, which Spark cannot give to Derby's VARCHAR
    value: str  # in SQL, from the staging table `s`
    is_key: bool


class Target:
    """An existing table keeps its columns and their types."""

    def __init__(
        self, connection: Connection, name: str, schema: StructType, key: Sequence[str] = (), within: str = ""
    ) -> None:
        """`within` is a schema of the database."""
        self._connection, self.shown = connection, name
        for wanted in key:
            if wanted not in schema.names:
                raise JobError(f"there is no column {quoted(wanted)} for the key", suggest(wanted, schema.names))
        for fold in (str, connection.folded):
            *self.place, table = (self._short(fold(word)) for word in filter(None, (within, name)))
            self.name = connection.quoted(*self.place, table)
            self._stored = connection.columns(*self.place, table)
            if self._stored is not None:
                break
        self.exists = self._stored is not None
        is_postgres = connection.product == "postgresql" and self.exists
        self._base_types = {row[0]: row[1] for row in connection.query(_BASE_TYPES, self.name)} if is_postgres else {}
        self.columns = [self._column(place, field, field.name in key) for place, field in enumerate(schema.fields)]
        self.key = [column for column in self.columns if column.is_key]

    def _column(self, place: int, field: StructField, is_key: bool) -> Column:
        connection, kind, staged = self._connection, field.dataType, f"c{place}"
        name, sql_type = self._short(field.name), self._type_for(kind, is_key)
        # JDBC would take these through the JVM's time zone and calendar.
        is_local_time = isinstance(kind, (types.TimestampNTZType, types.DateType))
        as_text = is_local_time and connection.product in ("postgresql", "derby")
        value = f"s.{connection.quoted(staged)}"
        value = f"CAST(NULLIF({value}, '') AS {sql_type})" if as_text else value
        if self._stored is not None:
            stored = self._stored_column(self._stored, name, kind)
            name = stored.name
            if isinstance(kind, types.StringType) and name in self._base_types:
                value = f"CAST({value} AS {self._base_types[name]})"  # without a length, which would cut it short
            elif stored.type_name == "XML":
                value = f"XMLPARSE(DOCUMENT {value} PRESERVE WHITESPACE)"
        staged_type = "VARCHAR(40)" if as_text else sql_type
        return Column(connection.quoted(name), sql_type, staged, staged_type, as_text, value, is_key)

    def _type_for(self, kind: DataType, is_key: bool) -> str:
        if self._connection.product == "postgresql":
            return "TIMESTAMPTZ" if isinstance(kind, types.TimestampType) else self._connection.type_for(kind)
        return _KEY_TEXT if is_key and isinstance(kind, types.StringType) else self._connection.type_for(kind)

    def _stored_column(self, columns: list[StoredColumn], name: str, kind: DataType) -> StoredColumn:
        alike = [column for column in columns if column.name.casefold() == name.casefold()]
        if not alike:
            remedy = f"Add it there, or rename the field. {suggest(name, [column.name for column in columns])}"
            raise JobError(f"table {quoted(self.shown)} has no column {quoted(name)}", remedy)
        stored = next((column for column in alike if column.name == name), alike[0])
        if _would_round(kind, stored):
            problem = f"column {quoted(name)} is {stored.type_name}, which would round values of {kind.simpleString()}"
            raise JobError(problem, "Change the column's type, or the field's.")
        return stored

    def _short(self, name: str) -> str:
        """Distinct, where the database would cut it."""
        spelled, longest = name.encode(), self._connection.longest_name
        if len(spelled) <= longest:
            return name
        return f"{spelled[: longest - 9].decode(errors='ignore')}_{hashlib.sha256(spelled).hexdigest()[:8]}"

    def creation(self) -> str:
        parts = [f"{column.name} {column.type}{' NOT NULL' * column.is_key}" for column in self.columns]
        parts += [f"PRIMARY KEY ({', '.join(column.name for column in self.key)})"] * bool(self.key)
        return f"CREATE TABLE {self.name} ({', '.join(parts)})"

    def insertion(self, staged_rows: str, only_new: bool) -> str:
        """`staged_rows` is `FROM ... s WHERE ...`."""
        names, values = ", ".join(one.name for one in self.columns), ", ".join(one.value for one in self.columns)
        is_new = f" AND NOT EXISTS (SELECT 1 FROM {self.name} t WHERE {self._same_key()})"
        return f"INSERT INTO {self.name} ({names}) SELECT {values} {staged_rows}{is_new if only_new else ''}"

    def update(self, staged_rows: str) -> str | None:
        """Leaves the table's other columns, and the rows that refer to it, as they are."""
        changed, matching = [one for one in self.columns if not one.is_key], f"{staged_rows} AND {self._same_key()}"
        if not changed:
            return None
        if self._connection.product == "postgresql":
            return f"UPDATE {self.name} t SET {', '.join(f'{one.name} = {one.value}' for one in changed)} {matching}"
        settings = ", ".join(f"{one.name} = (SELECT {one.value} {matching})" for one in changed)
        return f"UPDATE {self.name} t SET {settings} WHERE EXISTS (SELECT 1 {matching})"

    def _same_key(self) -> str:
        return " AND ".join(f"t.{column.name} = {column.value}" for column in self.key)


def _would_round(kind: DataType, stored: StoredColumn) -> bool:
    if isinstance(kind, (types.TimestampType, types.TimestampNTZType)):
        return stored.type_code == _DATE
    is_float = isinstance(kind, types.DoubleType)
    scale = kind.scale if isinstance(kind, types.DecimalType) else 99 if is_float else 0
    if stored.type_code in _DECIMALS and stored.precision:
        return scale > stored.scale
    return bool(scale) and stored.type_code in (*_INTEGERS, _REAL)

"""What the sink of typed tables asks of a database."""

import re
from collections.abc import Sequence

import pyarrow as pa

from recordreaders.schema.names import Names
from recordreaders.sinks.sql.connection import Connection


class Dialect:
    """Tables are named without their schema. No statement with a name in it takes values, so `?` and `%` are safe."""

    types: dict[str, str]  # by `kind_of`
    reserved_columns: tuple[str, ...] = ()
    can_add_links = False  # foreign keys, to a table that is already filled
    staging: str  # a temporary table

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def begin(self, wanted: str | None) -> str | None:
        """Starts the transaction. `wanted` is the user's name for a table: returns it without its schema."""
        raise NotImplementedError

    def qualified(self, table: str) -> str:
        return quote(table)

    def fitted(self, name: str) -> str:
        """Short enough for the database, and the same in each run."""
        return name

    def columns(self, table: str) -> dict[str, str]:
        """With their types; none if there is no such table."""
        raise NotImplementedError

    def unique_keys(self, table: str) -> list[set[str]]:
        raise NotImplementedError

    def linked_tables(self, table: str) -> list[tuple[str, str]]:
        """Those in its schema that have a foreign key to it, each with that key's first column."""
        raise NotImplementedError

    def empty(self, tables: Sequence[str]) -> None:
        """They come children first."""
        raise NotImplementedError

    def insert(self, qualified: str, columns: Sequence[str], rows: pa.RecordBatch) -> None:
        """`rows` is flat."""
        raise NotImplementedError

    def column_names(self, wanted: Sequence[str]) -> list[str]:
        names = Names(self.reserved_columns)
        return [self.fitted(names.claim(name)) for name in wanted]

    def type_for(self, kind: pa.DataType) -> str:
        spelling = self.types[kind_of(kind)]
        return spelling.format(kind.precision, kind.scale) if pa.types.is_decimal(kind) else spelling


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(quote, names))


def kind_of(kind: pa.DataType) -> str:
    if pa.types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    if pa.types.is_integer(kind):
        return "int32" if kind == pa.int32() else "int64"
    tests = {"list": "list", "decimal": "decimal", "floating": "float64", "boolean": "bool", "date": "date"}
    return next((name for test, name in tests.items() if getattr(pa.types, f"is_{test}")(kind)), "string")


# The kinds that a column takes unchanged, by the first pattern that its type has. Any other type parses text.
_TAKES = {
    r"char|text|clob|\[\]|interval|point": None,
    "int|serial": ("int32", "int64"),
    "doub|floa|real": ("int32", "int64", "float64"),
    r"(numeric|decimal)\(": ("int32", "int64", "decimal"),
    "numeric|decimal": ("int32", "int64", "decimal", "float64"),
    "bool": ("bool",),
    "with time zone|timestamptz": ("timestamptz",),
    "timestamp|datetime": ("timestamp", "date"),
    "date": ("date",),
}


def can_take(declared: str, kind: pa.DataType) -> bool:
    """Whether a column keeps such values as they are, or else refuses them: "0042" would become 42."""
    kinds = next((kinds for pattern, kinds in _TAKES.items() if re.search(pattern, declared.lower())), None)
    scale = re.search(r",\s*(\d+)\)", declared)
    is_rounded = pa.types.is_decimal(kind) and "(" in declared and kind.scale > (int(scale[1]) if scale else 0)
    return kinds is None or (kind_of(kind) in kinds and not is_rounded)

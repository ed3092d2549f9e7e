"""The tables of a layout, in a database's names and types."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from recordreaders.errors import JobError, quoted, suggest
from recordreaders.schema.tables import Layout
from recordreaders.sinks.spelling import flat_schema
from recordreaders.sinks.sql.dialect import Dialect, listed, quote


@dataclass
class Target:
    name: str
    qualified: str
    columns: list[str]
    kinds: list[pa.DataType]
    declared: dict[str, str]  # the type that each column is created with
    own_key: list[str]  # that of a normalized table
    user_key: list[str]  # by which rows are replaced
    parent: "Target | None"
    found: dict[str, str] = field(default_factory=dict)  # the types of its columns, if it exists

    @property
    def link(self) -> str:
        assert self.parent
        key = listed(self.parent.own_key)
        return f"FOREIGN KEY ({key}) REFERENCES {self.parent.qualified} ({key}) ON DELETE CASCADE"

    def creation(self, with_link: bool = True) -> str:
        keys = [key for key in (self.own_key, self.user_key) if key]
        lines = [
            f"{quote(name)} {kind}{' NOT NULL' * any(name in key for key in keys)}"
            for name, kind in self.declared.items()
        ]
        lines += [f"{kind} ({listed(key)})" for kind, key in zip(("PRIMARY KEY", "UNIQUE"), keys, strict=False)]
        lines += [self.link] if self.parent and with_link else []
        return f"CREATE TABLE {self.qualified} (\n    " + ",\n    ".join(lines) + "\n)"


def targets_for(
    layout: Layout, dialect: Dialect, key: Sequence[str] = (), renamed: tuple[str, str] = ("", "")
) -> dict[str, Target]:
    """`renamed` is how the tables' names begin, and what stands for that in the database."""
    targets: dict[str, Target] = {}
    for name, table in layout.tables.items():
        flat, kinds = flat_schema(table.schema).names, list(_leaves(table.schema.types))
        columns = dict(zip(flat, dialect.column_names(flat), strict=True))
        user_key = [] if table.parent else list(dict.fromkeys(key))
        for column in set(user_key) - columns.keys():
            raise JobError(f"{quoted(name)} has no column {quoted(column)} for a key", suggest(column, columns))
        fitted = dialect.fitted(name.replace(*renamed, 1) if name.startswith(renamed[0]) else name)
        targets[name] = Target(
            fitted,
            dialect.qualified(fitted),
            list(columns.values()),
            kinds,
            dict(zip(columns.values(), map(dialect.type_for, kinds), strict=True)),
            [columns[column] for column in table.key],
            [columns[column] for column in user_key],
            targets[table.parent] if table.parent else None,
        )
    return targets


def create_statements(layout: Layout) -> str:
    """The tables that a run would create in PostgreSQL."""
    from recordreaders.sinks.sql.postgres_tables import PostgresDialect

    no_connection: Any = None
    return "\n\n".join(f"{one.creation()};" for one in targets_for(layout, PostgresDialect(no_connection)).values())


def _leaves(kinds: Sequence[pa.DataType]) -> Iterator[pa.DataType]:
    for kind in kinds:
        yield from _leaves([member.type for member in kind]) if pa.types.is_struct(kind) else [kind]

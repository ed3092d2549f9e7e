"""A job: which elements are records, which fields they give, and how the input is to be read.

The attributes are the keys of a job file.
"""

import datetime as dt
import re
from typing import Annotated, Any, Literal

import msgspec
import pyarrow as pa

from recordreaders.model.sizes import GB, MB
from recordreaders.model.types import ValueType, parse_type

Positive = Annotated[int, msgspec.Meta(ge=1)]
MAX_RECORD_SIZE = 2 * GB - MB  # what an Arrow string array can hold


class _Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    pass


class Field(_Settings, frozen=True):
    path: str
    type: str = "string"
    is_list: bool = msgspec.field(name="list", default=False)
    fields: dict[str, "Field"] = {}
    required: bool = False
    default: Any = None
    format: str | None = None
    on_error: Literal["fail", "null"] = "fail"
    extract: str | None = None
    split: str | None = None
    join: str | None = None

    @property
    def value_type(self) -> ValueType:
        return parse_type(self.type)

    @property
    def gives_list(self) -> bool:
        return (self.is_list or self.split is not None) and self.join is None

    @property
    def default_text(self) -> str | None:
        """The default, spelled as a value in the input would be."""
        if isinstance(self.default, bool):
            return str(self.default).lower()
        if isinstance(self.default, dt.date):
            return self.default.isoformat()
        return None if self.default is None else str(self.default)

    @property
    def arrow_type(self) -> pa.DataType:
        item = pa.struct(arrow_schema(self.fields)) if self.fields else self.value_type.arrow
        return pa.list_(item) if self.gives_list else item


def arrow_schema(fields: dict[str, Field]) -> pa.Schema:
    return pa.schema([(name, field.arrow_type) for name, field in fields.items()])


class Limits(_Settings, frozen=True):
    record_size: Annotated[int, msgspec.Meta(ge=1, le=MAX_RECORD_SIZE)] = GB
    depth: Positive = 1000
    columns: Positive = 10_000
    inferred_depth: Annotated[int, msgspec.Meta(ge=1, le=25)] = 8
    expansion_ratio: Positive = 100
    expansion_size: Positive = MB


class Table(_Settings, frozen=True):
    """Without `record`, it is found; without `fields`, they are inferred."""

    record: str | None = None
    where: str | None = None
    fields: dict[str, Field] = {}


class Job(Table, frozen=True):
    tables: dict[str, Table] = {}
    namespaces: dict[str, str] = {}
    begin: str | None = None
    end: str | None = None
    pattern: str | None = None
    folder: list[str] = []  # the files that make a leaf folder one record; {name} is the folder's name
    encoding: str | None = None
    dtd: str | None = None
    on_bad_bytes: Literal["fail", "replace", "drop"] = "fail"
    with_source: bool = False
    limits: Limits = Limits()

    @property
    def table_name(self) -> str:
        """For a table that has no name of its own."""
        name = re.split("[/:]", str(self.record))[-1]
        return "records" if "|" in str(self.record) or name == "*" else name

    def by_table(self) -> dict[str, "Job"]:
        """A job of its own for each table. The one table of a job without `tables` has no name."""
        if not self.tables:
            return {"": msgspec.structs.replace(self, record="/*") if self.begin else self}
        return {
            name: msgspec.structs.replace(self, tables={}, **msgspec.structs.asdict(table))
            for name, table in self.tables.items()
        }

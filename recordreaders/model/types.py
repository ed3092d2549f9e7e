"""The types of values, and their Arrow types."""

import re
from functools import cache
from typing import NamedTuple

import pyarrow as pa

from recordreaders.errors import JobError, quoted, suggest

ARROW_TYPES = {
    "string": pa.string(),
    "int32": pa.int32(),
    "int64": pa.int64(),
    "float64": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "exists": pa.bool_(),
    "xml": pa.string(),
    "inner_xml": pa.string(),
}
MARKUP_TYPES = ("xml", "inner_xml")
TIME_TYPES = ("date", "timestamp", "timestamptz")
MAX_PRECISION = 38
OTHER_SPELLINGS = {
    "int": "int64",
    "integer": "int64",
    "long": "int64",
    "bigint": "int64",
    "float": "float64",
    "double": "float64",
    "boolean": "bool",
    "str": "string",
    "text": "string",
    "datetime": "timestamp",
}


class ValueType(NamedTuple):
    name: str
    precision: int = 0
    scale: int = 0

    @property
    def arrow(self) -> pa.DataType:
        return pa.decimal128(self.precision, self.scale) if self.name == "decimal" else ARROW_TYPES[self.name]

    @property
    def is_text(self) -> bool:
        return self.name == "string" or self.name in MARKUP_TYPES

    def __str__(self) -> str:
        return f"decimal({self.precision},{self.scale})" if self.name == "decimal" else self.name


@cache
def parse_type(spelling: str) -> ValueType:
    if spelling in ARROW_TYPES:
        return ValueType(spelling)
    if decimal := re.fullmatch(r"decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)", spelling):
        precision, scale = map(int, decimal.groups())
        if not (1 <= precision <= MAX_PRECISION and scale <= precision):
            raise JobError(
                f"{spelling} is no possible type", f"Give 1 to {MAX_PRECISION} digits, and no larger a scale."
            )
        return ValueType("decimal", precision, scale)
    remedy = suggest(OTHER_SPELLINGS.get(spelling.lower(), spelling), [*ARROW_TYPES, "decimal(p,s)"])
    raise JobError(f"unknown type {quoted(spelling)}", remedy)

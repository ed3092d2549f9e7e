"""Columns to instances of a dataclass, and back."""

import dataclasses
import datetime as dt
import decimal
import numbers
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, TypeVar

import pyarrow as pa

from recordreaders.model import arrays
from recordreaders.model.structs import Member, members

Struct = TypeVar("Struct")
_CLASSES: list[tuple[Any, type | tuple[type, ...]]] = [
    (pa.types.is_string, str),
    (pa.types.is_integer, numbers.Integral),
    (pa.types.is_floating, numbers.Real),
    (pa.types.is_boolean, bool),
    (pa.types.is_timestamp, dt.datetime),
    (pa.types.is_decimal, (decimal.Decimal, int)),
    (pa.types.is_list, (list, tuple)),
]


def instances(struct: type[Struct], columns: Sequence[pa.Array]) -> list[Struct]:
    """The columns are in the order of the dataclass's fields."""
    known = members(struct)
    values = [_values(member, column) for member, column in zip(known, columns, strict=False)]
    if any(member.field.kw_only for member in known):
        names = [member.field.name for member in known]
        return [struct(**dict(zip(names, row, strict=True))) for row in zip(*values, strict=True)]
    return list(map(struct, *values))


def _values(member: Member, column: pa.Array) -> list[Any]:
    if not (dataclasses.is_dataclass(member.item) and isinstance(member.item, type)):
        return _plain_values(column)
    if pa.types.is_list(column.type):
        offsets = column.offsets.to_pylist()
        items = _values(member, column.values[offsets[0] : offsets[-1]])
        return [items[start - offsets[0] : end - offsets[0]] for start, end in pairwise(offsets)]
    if not column.null_count:
        return instances(member.item, column.flatten())
    present = iter(instances(member.item, column.drop_null().flatten()))
    return [next(present) if is_valid else None for is_valid in column.is_valid().to_pylist()]


def _plain_values(column: pa.Array) -> list[Any]:
    """Python parses a time several times faster than Arrow builds one."""
    kind = column.type
    if not pa.types.is_temporal(kind):
        return list(column.to_pylist())
    parse = dt.date.fromisoformat if pa.types.is_date(kind) else dt.datetime.fromisoformat
    if getattr(kind, "tz", None):
        texts = column.view(pa.timestamp(kind.unit)).cast(pa.string()).to_pylist()
        return [text and parse(text + "Z") for text in texts]
    return [text and parse(text) for text in column.cast(pa.string()).to_pylist()]


def batch_of(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.RecordBatch:
    """Raises a `ValueError` for a value that its column cannot hold as it is."""
    values = zip(*rows, strict=True) if rows else [()] * len(schema)
    return pa.RecordBatch.from_arrays(list(map(_column, values, schema)), schema=schema)


def _column(values: Sequence[Any], field: pa.Field) -> pa.Array:
    kind = field.type
    for given in set(map(type, values)) - {type(None)}:
        if not _fits(given, kind):
            raise ValueError(f'field "{field.name}" is {kind}, but was given a value of type {given.__name__}')
    if pa.types.is_list(kind):
        offsets = arrays.integers(accumulate((len(items or ()) for items in values), initial=0), pa.int32())
        items = _column(list(chain.from_iterable(filter(None, values))), pa.field(field.name, kind.value_type))
        return pa.ListArray.from_arrays(offsets, items)
    if pa.types.is_struct(kind):
        children = [_column([getattr(one, member.name, None) for one in values], member) for member in kind]
        absent = arrays.booleans([one is None for one in values])
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=absent)
    try:
        return pa.array(values, kind, from_pandas=False)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise ValueError(f'field "{field.name}" is {kind}, and cannot hold its value: {error}') from None


def _fits(given: type, kind: pa.DataType) -> bool:
    """Arrow itself would cut a float to an integer, a time to a date and a string into letters."""
    if pa.types.is_struct(kind):
        return dataclasses.is_dataclass(given)
    if pa.types.is_date(kind):
        return issubclass(given, dt.date) and not issubclass(given, dt.datetime)
    return issubclass(given, next(classes for is_kind, classes in _CLASSES if is_kind(kind)))

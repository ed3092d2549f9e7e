"""Columns to instances of a dataclass."""

import dataclasses
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeVar

import pyarrow as pa

from recordreaders.model.structs import Member, members

Struct = TypeVar("Struct")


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
        return list(column.to_pylist())
    if pa.types.is_list(column.type):
        offsets = column.offsets.to_pylist()
        items = _values(member, column.values[offsets[0] : offsets[-1]])
        return [items[start - offsets[0] : end - offsets[0]] for start, end in pairwise(offsets)]
    if not column.null_count:
        return instances(member.item, column.flatten())
    present = iter(instances(member.item, column.drop_null().flatten()))
    return [next(present) if is_valid else None for is_valid in column.is_valid().to_pylist()]

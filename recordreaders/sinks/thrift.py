"""Thrift's compact protocol, as far as it takes to find and change numbers in a Parquet footer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)

Wanted = Mapping[int, Any]  # by field id: a name for the field, or what is wanted of its struct or structs
_NOTHING: Wanted = {}


class Found(NamedTuple):
    name: str
    start: int  # of its value
    end: int


def find(data: bytes, at: int, wanted: Wanted, found: list[Found]) -> int:
    """Notes the wanted fields of the struct at `at`, in order, and returns its end. Wide tables have millions."""
    field = 0
    while head := data[at]:
        at += 1
        if head >> 4:
            field += head >> 4
        else:
            field, at = integer_at(data, at)
        start, kind, inner = at, head & 15, wanted.get(field, _NOTHING)
        if _I16 <= kind <= _I64:
            while data[at] > 0x7F:
                at += 1
            at += 1
        elif kind > _FALSE:
            at = _end_of(kind, data, at, _NOTHING if type(inner) is str else inner, found)
        if type(inner) is str:
            found.append(Found(inner, start, at))
    return at + 1


def _end_of(kind: int, data: bytes, at: int, wanted: Wanted, found: list[Found]) -> int:
    if kind == _STRUCT:
        return find(data, at, wanted, found)
    if kind in (_LIST, _SET):
        item_kind = data[at] & 15
        count, at = list_at(data, at)
        for _ in range(count):
            at = _end_of(item_kind, data, at, wanted, found)
        return at
    if kind == _MAP:
        raise NotImplementedError("Parquet's footer has no maps")
    if kind <= _BYTE or kind == _DOUBLE:
        return at + (8 if kind == _DOUBLE else 1)
    number, at = _varint_at(data, at)
    return at + number if kind == _BINARY else at


def list_at(data: bytes, at: int) -> tuple[int, int]:
    """How many items there are, and where they start."""
    return _varint_at(data, at + 1) if data[at] >> 4 == 15 else (data[at] >> 4, at + 1)


def integer_at(data: bytes, at: int) -> tuple[int, int]:
    """Its value and its end."""
    number, at = _varint_at(data, at)
    return number >> 1 ^ -(number & 1), at


def _varint_at(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := data[at]) > 0x7F:
        number, shift, at = number | (byte & 0x7F) << shift, shift + 7, at + 1
    return number | byte << shift, at + 1


def integer(number: int) -> bytes:
    return _varint(number << 1 ^ number >> 63)


def list_of_structs(count: int) -> bytes:
    """What comes before the items."""
    return bytes([min(count, 15) << 4 | _STRUCT]) + (_varint(count) if count >= 15 else b"")


def _varint(number: int) -> bytes:
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])

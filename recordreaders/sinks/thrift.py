"""Thrift's compact protocol, as far as it takes to change numbers in a Parquet footer."""

from typing import Any

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)

Struct = dict[int, list[Any]]  # by field id: its type and its value; a list's value is its item type and items


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def take(self, count: int) -> bytes:
        self._at += count
        return self._data[self._at - count : self._at]

    def varint(self) -> int:
        number = shift = 0
        while (byte := self._data[self._at]) & 0x80:
            number, shift, self._at = number | (byte & 0x7F) << shift, shift + 7, self._at + 1
        self._at += 1
        return number | byte << shift

    def value(self, kind: int) -> Any:
        if _I16 <= kind <= _I64:
            number = self.varint()
            return number >> 1 ^ -(number & 1)
        if kind == _STRUCT:
            fields: Struct = {}
            field = 0
            while head := self.take(1)[0]:
                field = field + (head >> 4) if head >> 4 else self.value(_I16)
                fields[field] = [head & 15, b"" if head & 15 <= _FALSE else self.value(head & 15)]
            return fields
        if kind in (_LIST, _SET):
            head = self.take(1)[0]
            return head & 15, [self.value(head & 15) for _ in range(self.varint() if head >> 4 == 15 else head >> 4)]
        if kind == _MAP:
            raise NotImplementedError("Parquet's footer has no maps")
        return self.take(self.varint() if kind == _BINARY else 8 if kind == _DOUBLE else 1)


def read_struct(data: bytes) -> Struct:
    return dict(_Reader(data).value(_STRUCT))


def _varint(number: int) -> bytes:
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def write(value: Any, kind: int = _STRUCT) -> bytes:
    """A struct that is given as bytes is taken to be written already."""
    if _I16 <= kind <= _I64:
        return _varint(value << 1 ^ value >> 63)
    if kind == _STRUCT and not isinstance(value, bytes):
        parts, last = [], 0
        for field, (field_kind, inner) in value.items():
            is_near = 0 < field - last < 16
            parts += [bytes([(field - last << 4) * is_near | field_kind]), b"" if is_near else write(field, _I16)]
            parts.append(write(inner, field_kind))
            last = field
        return b"".join([*parts, b"\0"])
    if kind in (_LIST, _SET):
        item_kind, items = value
        head = bytes([min(len(items), 15) << 4 | item_kind]) + (_varint(len(items)) if len(items) >= 15 else b"")
        return b"".join([head, *(write(item, item_kind) for item in items)])
    return _varint(len(value)) + value if kind == _BINARY else bytes(value)

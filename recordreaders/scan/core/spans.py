"""A column of texts, as places in a buffer, and the Arrow buffers that are made of it."""

from __future__ import annotations

from typing import Any, Final

import cython
from cython import Py_ssize_t as Index
from cython import cast, cclass, cfunc, final, inline, longlong, nogil, p_uchar

from .memory import bytes_of, copy_bytes, is_blank, numbers_of
from .values import (
    A_DATE,
    A_LOCAL_TIME,
    A_NUMERAL,
    A_ZONED_TIME,
    MICROSECONDS,
    NO_VALUE,
    SECONDS_IN_A_DAY,
    Parsed,
    fit_decimal,
    is_float,
    parse_boolean,
    parse_integer,
    parse_time,
    short_float,
)

# In place of an end.
ABSENT: Final = -1
UNFIT: Final = -2  # the text is no value of the type; it counts as null

AS_INT64: Final = 0
AS_INT32: Final = 1
AS_BOOL: Final = 2
AS_DATE: Final = 3
AS_TIMESTAMP: Final = 4
AS_TIMESTAMPTZ: Final = 5
AS_FLOAT64: Final = 6
AS_DECIMAL: Final = 7
PARSED_TYPES = ("int64", "int32", "bool", "date", "timestamp", "timestamptz", "float64", "decimal")
INT32_MAX: Final = 0x7FFFFFFF
SHORT_TEXT: Final = 32


@final
@cclass
class Spans:
    """Output buffers come from `allocate`, so that they can be Arrow's own."""

    count = cython.declare(Index, visibility="readonly")
    has_numerals = cython.declare(cython.bint, visibility="readonly")
    source: Any
    data: p_uchar
    store: Any
    starts: cython.p_longlong
    ends: cython.p_longlong
    unfit: Index

    def __init__(self, source: Any, count: Index) -> None:
        """`source` must have SHORT_TEXT bytes to spare after its last text."""
        self.source, self.data, self.count, self.unfit = source, bytes_of(source), count, 0
        self.has_numerals = False
        self.store = bytearray(8 * count + 8), bytearray(8 * count + 8)
        self.starts = cast("long long *", numbers_of(self.store[0], "q"))
        self.ends = cast("long long *", numbers_of(self.store[1], "q"))

    @staticmethod
    def of_strings(array: Any) -> Spans:
        """The texts of an Arrow string array."""
        validity, offsets, data = array.buffers()
        first: Index = array.offset
        spans = Spans(b"".join((b"" if data is None else data, bytes(SHORT_TEXT))), len(array))
        if spans.count:
            offsets = offsets.slice(4 * first, 4 * spans.count + 4)
            places, bits = cast("int *", numbers_of(offsets, "i")), bytes_of(offsets if validity is None else validity)
            all_valid: cython.bint = not array.null_count
            for row in range(spans.count):
                is_valid: cython.bint = all_valid or bits[(first + row) >> 3] >> ((first + row) & 7) & 1
                spans.starts[row], spans.ends[row] = places[row], places[row + 1] if is_valid else ABSENT
        return spans

    def validity(self, allocate: Any) -> Any:
        """A bit for each row that is not null."""
        bitmap = allocate(self.count // 8 + 1)
        bits = bytes_of(bitmap)
        row: Index
        for first in range(0, self.count + 1, 8):
            byte: cython.int = 0
            for row in range(first, min(first + 8, self.count)):
                byte |= (self.ends[row] >= 0) << (row & 7)
            bits[first >> 3] = byte
        return bitmap

    def strings(self, allocate: Any) -> tuple[Any, Any]:
        """The offsets and the data of a string array."""
        size: Index = 0
        row: Index
        for row in range(self.count):
            size += max(self.ends[row] - self.starts[row], 0)
        if size > INT32_MAX:
            raise OverflowError("more than 2 GB of text in one column of a batch")
        offsets, text = allocate(4 * self.count + 4), allocate(size + SHORT_TEXT)
        places, out = cast("int *", numbers_of(offsets, "i")), bytes_of(text)
        with nogil:
            size = 0
            for row in range(self.count):
                length: Index = max(self.ends[row] - self.starts[row], 0)
                places[row] = size
                if length <= SHORT_TEXT:  # a copy of a fixed size is no call
                    copy_bytes(out, size, self.data, self.starts[row], SHORT_TEXT)
                else:
                    copy_bytes(out, size, self.data, self.starts[row], length)
                size += length
            places[self.count] = size
        return offsets, text

    def parse(self, type_name: str, precision: Index, scale: Index, allocate: Any) -> Any:
        """Trim the texts, make the empty ones null, and return their values as 64-bit integers.

        Decimals and long floats are only checked. They set `has_numerals`, and Arrow is to convert the texts.
        """
        kind: cython.int = PARSED_TYPES.index(type_name)
        numbers = allocate(8 * self.count + 8)
        out, data = cast("long long *", numbers_of(numbers, "q")), self.data
        row: Index
        with nogil:
            for row in range(self.count):
                start: Index = self.starts[row]
                end: Index = self.ends[row]
                while start < end and data[start] <= 32 and is_blank(data[start]):
                    start += 1
                while start < end and data[end - 1] <= 32 and is_blank(data[end - 1]):
                    end -= 1
                out[row] = 0
                if start >= end:
                    self.ends[row] = ABSENT
                    continue
                value = parse_as(kind, data, start, end, precision, scale)
                if value.found == NO_VALUE:
                    self.ends[row], out[row] = UNFIT, end
                    self.unfit += 1
                else:
                    out[row] = value.number
                    self.has_numerals |= value.found == A_NUMERAL
                    self.ends[row] = value.number if kind == AS_DECIMAL else end
                self.starts[row] = start
        return numbers

    def unfit_texts(self, numbers: Any) -> dict[int, str]:
        """By row, the texts that `parse` could not read; `numbers` is what it returned."""
        ends = cast("long long *", numbers_of(numbers, "q"))
        texts = {}
        for row in range(self.count if self.unfit else 0):
            if self.ends[row] == UNFIT:
                texts[row] = bytes(self.source[self.starts[row] : ends[row]]).decode()
                ends[row] = 0
        return texts


@cfunc
@inline
@nogil
def parse_as(kind: cython.int, data: p_uchar, start: Index, end: Index, precision: Index, scale: Index) -> Parsed:
    if kind <= AS_INT32:
        value = parse_integer(data, start, end)
        fits: cython.bint = kind == AS_INT64 or -INT32_MAX - 1 <= value.number <= INT32_MAX
        return value if fits else Parsed(NO_VALUE, 0)
    if kind == AS_BOOL:
        return parse_boolean(data, start, end)
    if kind == AS_FLOAT64:
        value = short_float(data, start, end)
        return value if value.found else Parsed(A_NUMERAL if is_float(data, start, end) else NO_VALUE, 0)
    if kind == AS_DECIMAL:
        end = fit_decimal(data, start, end, precision, scale)
        return Parsed(A_NUMERAL if end else NO_VALUE, end)
    value = parse_time(data, start, end)
    if kind == AS_TIMESTAMP and value.found == A_DATE:
        return Parsed(A_LOCAL_TIME, value.number * cast(longlong, SECONDS_IN_A_DAY) * MICROSECONDS)
    wanted: cython.int = A_DATE if kind == AS_DATE else A_LOCAL_TIME if kind == AS_TIMESTAMP else A_ZONED_TIME
    return value if value.found == wanted else Parsed(NO_VALUE, 0)

"""Raw memory: where the compiled and the uncompiled scanner differ."""

from __future__ import annotations

import mmap
import struct
from typing import Any, Final

import cython
from cython import Py_ssize_t as Index
from cython import cast, cclass, cfunc, final, inline, nogil, p_uchar, ulonglong

if cython.compiled:
    from cython.cimports.cpython.buffer import PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
    from cython.cimports.libc.string import memchr, memcmp, memcpy

BLOCK: Final = 64
SLACK: Final = 512  # blocks are read and written whole, so every buffer is this much longer than its content
ALL_BITS: Final = cast(ulonglong, 0xFFFFFFFFFFFFFFFF)
EACH_BYTE: Final = cast(ulonglong, 0x0101010101010101)


def allocate(size: Index) -> Any:
    """Zeroed memory whose pages cost nothing until they are written."""
    return mmap.mmap(-1, size + SLACK, access=mmap.ACCESS_COPY)


@cfunc
def bytes_of(buffer: Any) -> p_uchar:
    """The caller keeps `buffer` alive, and at its size, for as long as it uses the result."""
    if cython.compiled:
        view = cython.declare(cython.Py_buffer)
        PyObject_GetBuffer(buffer, cython.address(view), PyBUF_SIMPLE)
        start: p_uchar = cast(p_uchar, view.buf)
        PyBuffer_Release(cython.address(view))
        return start
    else:
        is_bytes = isinstance(buffer, (bytes, bytearray, mmap.mmap))
        return buffer if is_bytes else memoryview(buffer).cast("B")  # type: ignore[return-value]


@cfunc
def numbers_of(buffer: Any, code: str) -> p_uchar:
    """As `bytes_of`, to be cast to a pointer to the type that the `struct` module calls `code`."""
    if cython.compiled:
        return bytes_of(buffer)
    else:
        return memoryview(buffer).cast("B").cast(code)  # type: ignore[call-overload, no-any-return]


class ZeroedRow:
    """Stands for a C struct when uncompiled."""

    def __getattr__(self, member: str) -> int:
        return 0


@final
@cclass
class Table:
    """Owns a growing array of structs. Rows keep their content when it grows; new ones are zero."""

    store: Any
    row_size: Index
    capacity: Index

    def __init__(self, row_size: Index) -> None:
        self.store = bytearray() if cython.compiled else []
        self.row_size = row_size
        self.capacity = 0

    @cfunc
    def room_for(self, rows: Index) -> p_uchar:
        """The array, with at least as many rows free as `rows` takes."""
        if self.capacity < 2 * rows + 16:
            more = max(2 * rows + 16 - self.capacity, self.capacity)
            self.store.extend(bytes(more * self.row_size) if cython.compiled else [ZeroedRow() for _ in range(more)])
            self.capacity += more
        if cython.compiled:
            return bytes_of(self.store)
        else:
            return self.store  # type: ignore[no-any-return]


@final
@cclass
class Tape:
    """Bytes that are only appended to."""

    store: Any
    data: p_uchar
    length: Index
    capacity: Index
    lacking: Index  # how much did not fit

    def __init__(self) -> None:
        self.store = allocate(0)
        self.data = bytes_of(self.store)
        self.length = self.capacity = self.lacking = 0

    @cfunc
    def reserve(self, size: Index) -> cython.void:
        needed = self.length + self.lacking + size
        self.lacking = 0
        if needed > self.capacity:
            capacity = needed + min(needed, 1 << 26)
            store = allocate(capacity)
            data = bytes_of(store)
            copy_bytes(data, 0, self.data, 0, self.length)
            self.store, self.data, self.capacity = store, data, capacity


@cfunc
@inline
@nogil
def load_word(data: p_uchar, at: Index) -> ulonglong:
    """Eight bytes, the first in the lowest bits: the machine is taken to be little-endian."""
    if cython.compiled:
        word: ulonglong = 0
        memcpy(cython.address(word), cython.address(data[at]), 8)
        return word
    else:
        return int.from_bytes(data[at : at + 7], "little") | data[at + 7] << 56


@cfunc
@inline
@nogil
def store_word(data: p_uchar, at: Index, word: ulonglong) -> cython.void:
    if cython.compiled:
        memcpy(cython.address(data[at]), cython.address(word), 8)
    else:
        copy_bytes(data, at, word.to_bytes(8, "little"), 0, 8)


@cfunc
@inline
@nogil
def bits_of(number: cython.double) -> cython.longlong:
    if cython.compiled:
        bits: cython.longlong = 0
        memcpy(cython.address(bits), cython.address(number), 8)
        return bits
    else:
        return int.from_bytes(struct.pack("<d", number), "little", signed=True)


@cfunc
@inline
@nogil
def copy_bytes(target: p_uchar, to: Index, source: cython.p_const_uchar, start: Index, count: Index) -> cython.void:
    if cython.compiled:
        memcpy(cython.address(target[to]), cython.address(source[start]), count)
    else:
        memoryview(target)[to : to + count] = bytes(source[start : start + count])  # type: ignore[arg-type]


@cfunc
@inline
@nogil
def same_bytes(left: p_uchar, left_start: Index, right: p_uchar, right_start: Index, count: Index) -> cython.bint:
    if cython.compiled:
        order: cython.int = memcmp(cython.address(left[left_start]), cython.address(right[right_start]), count)
        return order == 0
    else:
        return bool(left[left_start : left_start + count] == right[right_start : right_start + count])


@cfunc
@inline
@nogil
def find_byte(data: p_uchar, byte: cython.int, start: Index, end: Index) -> Index:
    """Where `byte` first stands, or `end`."""
    if cython.compiled:
        found = cast(p_uchar, memchr(cython.address(data[start]), byte, end - start))
        return found - data if found else end
    else:
        found_at: int = data.find(bytes([byte]), start, end)  # type: ignore[attr-defined]
        return end if found_at < 0 else found_at


@cfunc
@inline
@nogil
def lowest_bit(word: ulonglong) -> Index:
    """The position of the lowest set bit: a count of those below it, in the form that compiles to one instruction."""
    below: ulonglong = (word - 1) & ~word
    below -= below >> 1 & EACH_BYTE * 0x55
    below = (below & EACH_BYTE * 0x33) + (below >> 2 & EACH_BYTE * 0x33)
    below = below + (below >> 4) & EACH_BYTE * 0x0F
    return cast(Index, (below * EACH_BYTE & ALL_BITS) >> 56)


@cfunc
@inline
@nogil
def is_blank(byte: cython.uchar) -> cython.bint:
    return byte == 32 or byte == 10 or byte == 9 or byte == 13


@cfunc
@inline
@nogil
def all_blank(data: p_uchar, start: Index, end: Index) -> cython.bint:
    while start < end and data[start] <= 32 and is_blank(data[start]):
        start += 1
    return start == end

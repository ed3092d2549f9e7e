"""Interned byte strings. A name is checked once, and is a small number from then on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Final

import cython
from cython import Py_ssize_t as Index
from cython import bint, cast, cclass, cfunc, final, inline, nogil, p_uchar, ulonglong

from .marks import breaks_utf8
from .memory import ALL_BITS, Table, Tape, bytes_of, copy_bytes, load_word, numbers_of, same_bytes

NONE: Final = -1
# Interned first, in this order.
EMPTY: Final = 0
XML: Final = 1
XMLNS: Final = 2
NIL: Final = 3
XML_URI: Final = 4
XMLNS_URI: Final = 5
XSI_URI: Final = 6
UNREAD: Final = 7  # matches no input, so a prediction of it always fails
FIRST_NAMES = (
    b"",
    b"xml",
    b"xmlns",
    b"nil",
    b"http://www.w3.org/XML/1998/namespace",
    b"http://www.w3.org/2000/xmlns/",
    b"http://www.w3.org/2001/XMLSchema-instance",
    b"\xff",
)
GOLDEN_RATIO: Final = cast(ulonglong, 0x9E3779B97F4A7C15)


@dataclass
class Name:
    # The first sixteen bytes, and which of their bits count.
    head: ulonglong
    head_mask: ulonglong
    neck: ulonglong
    neck_mask: ulonglong
    length: Index
    start: Index
    checked: bint  # known to be a qualified name, so that the next four are set
    prefix: cython.int
    local: cython.int
    namespaced: bint  # has a prefix, or is `xmlns`
    wanted: bint  # an attribute of this name is decoded
    # What followed this name last time. Dumps are regular, so one comparison mostly reads a name.
    first_child: cython.int
    next_element: cython.int
    first_attribute: cython.int
    next_attribute: cython.int
    # As an element, then as an attribute: the step that it last led from, and the one that it led to.
    child_source: cython.int
    child_step: cython.int
    attribute_source: cython.int
    attribute_step: cython.int
    seen_in_tag: Index  # as an attribute: the last tag that had it
    qualified_in_tag: Index  # as a local name: the last tag that had an attribute of it with a prefix
    tallied: Index  # elements of this name in a row under `tallied_parent`, not yet reported
    tallied_parent: cython.int  # twice its name, plus one for records
    binding: cython.int  # as a prefix: its innermost declaration, or 0
    rules: cython.int  # as an element: its first attribute rule from the DTD, or 0
    in_text: cython.int  # as an entity: its replacement, or 0
    in_attribute: cython.int
    escaped: cython.int  # as a replacement: the same text as markup


@final
@cclass
class Names:
    rows: cython.pointer[Name]
    count: cython.int
    table: Table
    slots: cython.p_int  # open addressing; a name's number plus one
    slot_store: Any
    slot_bits: cython.int
    pool: Tape
    all_wanted: bint

    def __init__(self) -> None:
        self.table, self.pool = Table(cython.sizeof(Name)), Tape()
        self.count = self.slot_bits = 0
        self.all_wanted = False
        for name in FIRST_NAMES:
            self.add(name)
        self.rows[UNREAD].head_mask = 0
        self.rows[NIL].wanted = True

    @cfunc
    def add(self, name: bytes) -> cython.int:
        self.pool.lacking += len(name)
        self.grow()
        padded = name + bytes(16)
        return intern(self, bytes_of(padded), 0, len(name))

    @cfunc
    def text(self, name: cython.int) -> bytes:
        start = self.rows[name].start
        return bytes(self.pool.store[start : start + self.rows[name].length])

    @cfunc
    def grow(self) -> cython.void:
        self.pool.reserve(1024)
        self.rows = cast("Name *", self.table.room_for(self.count))
        if (cast(Index, 1) << self.slot_bits) < 2 * self.table.capacity:
            self.slot_bits = int(2 * self.table.capacity).bit_length()
            self.slot_store = bytearray(cast(Index, 4) << self.slot_bits)
            self.slots = cast("int *", numbers_of(self.slot_store, "i"))
            for name in range(self.count):
                self.slots[find_slot(self, self.pool.data, self.rows[name].start, self.rows[name].length)] = name + 1


@cfunc
@inline
@nogil
def low_bytes(count: Index) -> ulonglong:
    if count >= 8:
        return ALL_BITS
    return (cast(ulonglong, 1) << (8 * max(count, 0))) - 1


@cfunc
@inline
@nogil
def is_at(names: Names, name: Index, data: p_uchar, at: Index, end: Index) -> bint:
    """Whether the bytes of `name` stand at `at`."""
    rows = names.rows
    if (load_word(data, at) & rows[name].head_mask ^ rows[name].head) | (
        load_word(data, at + 8) & rows[name].neck_mask ^ rows[name].neck
    ):
        return False
    length = rows[name].length
    if length <= 16:
        return True
    if length <= 24:
        return load_word(data, at + length - 8) == load_word(names.pool.data, rows[name].start + length - 8)
    return at + length <= end and same_bytes(data, at, names.pool.data, rows[name].start, length)


@cfunc
@nogil
def find_slot(names: Names, data: p_uchar, start: Index, length: Index) -> Index:
    code: ulonglong = length
    done: Index = 0
    while done < length:
        code = (code ^ code >> 29 ^ load_word(data, start + done) & low_bytes(length - done)) * GOLDEN_RATIO & ALL_BITS
        done += 8
    slot: Index = code >> (64 - names.slot_bits)
    while names.slots[slot]:
        name = names.slots[slot] - 1
        if names.rows[name].length == length and is_at(names, name, data, start, start + length):
            break
        slot = (slot + 1) & ((cast(Index, 1) << names.slot_bits) - 1)
    return slot


@cfunc
@nogil
def intern(names: Names, data: p_uchar, start: Index, length: Index) -> cython.int:
    """The number of these bytes, or NONE if the table must grow first."""
    slot = find_slot(names, data, start, length)
    if names.slots[slot]:
        return names.slots[slot] - 1
    pool = names.pool.length
    if names.count == names.table.capacity or pool + length > names.pool.capacity:
        names.pool.lacking = length
        return NONE
    name = names.count
    names.count += 1
    names.slots[slot] = name + 1
    copy_bytes(names.pool.data, pool, data, start, length)
    names.pool.length += length
    rows = names.rows
    rows[name].start, rows[name].length = pool, length
    rows[name].head_mask, rows[name].neck_mask = low_bytes(length), low_bytes(length - 8)
    rows[name].head = load_word(data, start) & rows[name].head_mask
    rows[name].neck = load_word(data, start + 8) & rows[name].neck_mask
    rows[name].first_child = rows[name].next_element = UNREAD
    rows[name].first_attribute = rows[name].next_attribute = UNREAD
    return name


# Bytes that may be part of a name; `is_ncname` has the last word on those outside ASCII.
NAME_BYTES = bytes(code >= 0x80 or chr(code).isalnum() or chr(code) in "-._:" for code in range(256))
name_bytes = cython.declare("unsigned char *", bytes_of(NAME_BYTES))


@cfunc
@inline
@nogil
def name_end(data: p_uchar, at: Index) -> Index:
    while name_bytes[data[at]]:
        at += 1
    return at


@cfunc
@nogil
def is_name_start(code: cython.int) -> bint:
    return (
        ord("a") <= code | 32 <= ord("z")
        or code == ord("_")
        or (0xC0 <= code <= 0x2FF and code != 0xD7 and code != 0xF7)
        or (0x370 <= code <= 0x1FFF and code != 0x37E)
        or 0x200C <= code <= 0x200D
        or 0x2070 <= code <= 0x218F
        or 0x2C00 <= code <= 0x2FEF
        or 0x3001 <= code <= 0xD7FF
        or 0xF900 <= code <= 0xFDCF
        or 0xFDF0 <= code <= 0xFFFD
        or 0x10000 <= code <= 0xEFFFF
    )


@cfunc
@nogil
def is_name_rest(code: cython.int) -> bint:
    return (
        ord("0") <= code <= ord("9")
        or code == ord("-")
        or code == ord(".")
        or code == 0xB7
        or 0x300 <= code <= 0x36F
        or 0x203F <= code <= 0x2040
    )


@cfunc
@nogil
def is_ncname(data: p_uchar, start: Index, end: Index) -> bint:
    """Whether this is a name without a colon, by the fifth edition of XML 1.0."""
    at = start
    while at < end:
        code: cython.int = data[at]
        size: cython.int = 1
        if code >= 0x80:
            if code < 0xC0 or breaks_utf8(data, at):
                return False
            size = 2 + (code >= 0xE0) + (code >= 0xF0)
            code &= 0x7F >> size
            for index in range(1, size):
                code = code << 6 | data[at + index] & 0x3F
        if not (is_name_start(code) or (at > start and is_name_rest(code))):
            return False
        at += size
    return end > start

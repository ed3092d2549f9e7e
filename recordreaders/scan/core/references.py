"""Character and entity references."""

from __future__ import annotations

import struct
from typing import Final

import cython
from cython import Py_ssize_t as Index
from cython import bint, cast, cfunc, inline, nogil, p_uchar

from .memory import Tape, bytes_of, copy_bytes, load_word, numbers_of
from .names import NONE, intern, is_ncname, name_end
from .state import (
    BAD_REFERENCE,
    CONTROL_REFERENCE,
    ENTITY_IN_ATTRIBUTE,
    ENTITY_IN_TEXT,
    FULL,
    State,
    fail,
)

HOLDS_MARKUP: Final = -1  # in place of an entity's replacement
LAST_CHARACTER: Final = 0x10FFFF

# The commonest references, found without a branch: four numbers each, at a hash of the two bytes after `&`.
COMMON = {b"&lt;": "<", b"&gt;": ">", b"&amp;": "&", b"&quot;": '"', b"&apos;": "'", b"&#xA;": "\n", b"&#10;": "\n"}
COMMON_TABLE = bytearray(struct.pack("=4Q", 1, 0, 0, 0) * 256)
for spelling, meaning in COMMON.items():
    numbers = int.from_bytes(spelling, "little"), int.from_bytes(b"\xff" * len(spelling)), len(spelling), ord(meaning)
    struct.pack_into("=4Q", COMMON_TABLE, 32 * (spelling[1] ^ spelling[2]), *numbers)
common_table = cython.declare("unsigned long long *", cast("unsigned long long *", numbers_of(COMMON_TABLE, "Q")))
SPELLING: Final = 0
SPELLING_MASK: Final = 1
SPELLING_LENGTH: Final = 2
MEANING: Final = 3

DIGIT_VALUES = bytes(int(chr(code), 16) if chr(code) in "0123456789abcdefABCDEF" else 16 for code in range(256))
digit_values = cython.declare("unsigned char *", bytes_of(DIGIT_VALUES))


@cfunc
@inline
@nogil
def common_reference(data: p_uchar, at: Index) -> Index:
    """Where in `common_table` the reference at `at` is, or NONE."""
    entry: Index = 4 * (data[at + 1] ^ data[at + 2])
    if load_word(data, at) & common_table[entry + SPELLING_MASK] == common_table[entry + SPELLING]:
        return entry
    return NONE


@cfunc
@nogil
def read_reference(s: State, at: Index, tape: Tape, keep: bint, in_attribute: bint) -> Index:
    """Read an uncommon reference and, if `keep`, append its meaning to the tape."""
    if s.data[at + 1] != ord("#"):
        return read_entity(s, at, tape, keep, in_attribute)
    base: Index = 16 if s.data[at + 2] == ord("x") else 10
    end: Index = at + 2 + (base == 16)
    code: Index = 0
    while digit_values[s.data[end]] < base:
        code = min(code * base + digit_values[s.data[end]], LAST_CHARACTER + 1)
        end += 1
    if s.data[end] != ord(";") or code == 0 or code > LAST_CHARACTER or code >> 11 == 0x1B or code >> 1 == 0x7FFF:
        return fail(s, BAD_REFERENCE, end if end == s.end else at)
    if s.strict and code < 32 and code != 9 and code != 10 and code != 13:
        return fail(s, CONTROL_REFERENCE, at)
    if keep:
        append_character(tape, code)
    return end + 1


@cfunc
@nogil
def append_character(tape: Tape, code: Index) -> cython.void:
    extra: Index = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    lead: Index = 0xFF80 >> extra & 0xFF if extra else 0
    tape.data[tape.length] = lead | code >> 6 * extra
    for index in range(1, extra + 1):
        tape.data[tape.length + index] = 0x80 | code >> 6 * (extra - index) & 0x3F
    tape.length += extra + 1


@cfunc
@nogil
def read_entity(s: State, at: Index, tape: Tape, keep: bint, in_attribute: bint) -> Index:
    end = name_end(s.data, at + 1)
    if s.data[end] != ord(";") or not is_ncname(s.data, at + 1, end):
        return fail(s, BAD_REFERENCE, end if end == s.end else at)
    name = intern(s.names, s.data, at + 1, end - at - 1)
    if name == NONE:
        return fail(s, FULL, at)
    replacement = s.names.rows[name].in_attribute if in_attribute else s.names.rows[name].in_text
    if replacement == 0 or not s.uses_dtd or (replacement == HOLDS_MARKUP and not s.in_record):
        return fail(s, ENTITY_IN_ATTRIBUTE if in_attribute else ENTITY_IN_TEXT, at)
    if replacement == HOLDS_MARKUP:
        s.hands_over = True
        return end + 1
    replacement -= 1
    s.expanded += s.names.rows[replacement].length
    if keep:
        append_name(s, tape, replacement, at)
    return add_edit(s, at, end + 1, s.names.rows[replacement].escaped)


@cfunc
@nogil
def append_name(s: State, tape: Tape, name: cython.int, at: Index) -> cython.void:
    """Append text that is not in the input. A tape always keeps room for the rest of the input.

    What does not fit is only counted: at the next checkpoint the unit is refused, or read again with a longer tape.
    """
    length = s.names.rows[name].length
    if tape.length + length + s.end - at > tape.capacity:
        tape.lacking += length
    else:
        copy_bytes(tape.data, tape.length, s.names.pool.data, s.names.rows[name].start, length)
        tape.length += length


@cfunc
@nogil
def add_edit(s: State, start: Index, end: Index, replacement: cython.int) -> Index:
    if s.trie.keeps_markup:
        if s.edit_count == s.edit_table.capacity:
            return fail(s, FULL, start)
        edit = s.edit_count
        s.edits[edit].start, s.edits[edit].end, s.edits[edit].replacement = start, end, replacement
        s.edit_count += 1
    return end

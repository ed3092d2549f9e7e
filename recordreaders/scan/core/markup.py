"""Markup as a value: the input's own bytes, made independent of its ancestors and its DTD."""

from __future__ import annotations

import cython
from cython import Py_ssize_t as Index
from cython import cfunc, nogil

from .memory import Tape, copy_bytes
from .names import EMPTY, XML
from .state import State
from .text import copy_lines
from .trie import ELEMENT


@cfunc
@nogil
def append_markup(s: State, match: Index, tape: Tape) -> cython.void:
    """What does not fit on the tape is counted in `lacking`."""
    at, end = s.matches[match].start, s.matches[match].end
    if s.matches[match].kind == ELEMENT and s.matches[match].scope:
        name_end = at + 1 + s.names.rows[s.matches[match].name].length
        append_input(s, at, name_end, tape)
        append_inherited_bindings(s, match, tape)
        at = name_end
    edit = first_edit(s, at)
    while edit < s.edit_count and s.edits[edit].start < end:
        append_input(s, at, s.edits[edit].start, tape)
        append_interned(s, s.edits[edit].replacement, tape)
        at = s.edits[edit].end
        edit += 1
    append_input(s, at, end, tape)


@cfunc
@nogil
def first_edit(s: State, at: Index) -> Index:
    low: Index = 0
    high: Index = s.edit_count
    while low < high:
        middle = (low + high) >> 1
        if s.edits[middle].start < at:
            low = middle + 1
        else:
            high = middle
    return low


@cfunc
@nogil
def append_inherited_bindings(s: State, match: Index, tape: Tape) -> cython.void:
    rows, binding = s.names.rows, s.matches[match].own_scope
    s.tag_number += 1
    while binding:
        prefix, uri = s.bindings[binding].prefix, s.bindings[binding].uri
        inherited: cython.bint = binding <= s.matches[match].scope
        if inherited and rows[prefix].seen_in_tag != s.tag_number and uri != EMPTY and prefix != XML:
            append_literal(b" xmlns:", 0, 6 + (prefix != EMPTY), tape)
            append_interned(s, prefix, tape)
            append_literal(b'="', 0, 2, tape)
            append_escaped(s, uri, tape)
            append_literal(b'"', 0, 1, tape)
        rows[prefix].seen_in_tag = s.tag_number
        binding = s.bindings[binding].outer


@cfunc
@nogil
def append_escaped(s: State, name: cython.int, tape: Tape) -> cython.void:
    pool, start = s.names.pool.data, s.names.rows[name].start
    for at in range(start, start + s.names.rows[name].length):
        byte = pool[at]
        if byte < 32 or byte == ord("&") or byte == ord("<") or byte == ord('"'):
            append_number(byte, tape)
        else:
            append_literal(pool, at, 1, tape)


@cfunc
@nogil
def append_number(byte: cython.uchar, tape: Tape) -> cython.void:
    """A character reference, for a code below 100."""
    append_literal(b"&#", 0, 2, tape)
    append_literal(b"0123456789", byte // 10, byte >= 10, tape)
    append_literal(b"0123456789", byte % 10, 1, tape)
    append_literal(b";", 0, 1, tape)


@cfunc
@nogil
def has_room(tape: Tape, count: Index) -> cython.bint:
    if tape.length + count > tape.capacity:
        tape.lacking += count
        return False
    return True


@cfunc
@nogil
def append_literal(data: cython.p_const_uchar, start: Index, count: Index, tape: Tape) -> cython.void:
    if has_room(tape, count):
        copy_bytes(tape.data, tape.length, data, start, count)
        tape.length += count


@cfunc
@nogil
def append_interned(s: State, name: cython.int, tape: Tape) -> cython.void:
    append_literal(s.names.pool.data, s.names.rows[name].start, s.names.rows[name].length, tape)


@cfunc
@nogil
def append_input(s: State, start: Index, end: Index, tape: Tape) -> cython.void:
    if has_room(tape, end - start):
        tape.length = copy_lines(tape.data, tape.length, s.data, start, end)

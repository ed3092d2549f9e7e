"""Character data, attribute values, CDATA sections, comments and processing instructions.

Each function takes the position where its construct starts and returns where it ends, or FAILED.
"""

from __future__ import annotations

import cython
from cython import Py_ssize_t as Index
from cython import bint, cfunc, inline, nogil, p_uchar, uchar

from .marks import BITS_IN_A_LOAD, marks_from, next_mark
from .memory import BLOCK, Tape, copy_bytes, find_byte, is_blank, lowest_bit
from .names import NONE, is_ncname, name_end
from .references import MEANING, SPELLING_LENGTH, common_reference, common_table, read_reference
from .state import (
    BAD_CHARACTER,
    BAD_COMMENT,
    BAD_INSTRUCTION,
    FAILED,
    LESS_IN_ATTRIBUTE,
    STRAY_CDATA_END,
    State,
    fail,
)


@cfunc
@inline
@nogil
def skip_text(s: State, at: Index, closer: uchar) -> Index:
    """Check text that nobody wants, up to `closer`: `<`, or an attribute's quote."""
    data, marks = s.data, s.marks
    while True:
        at = next_mark(marks, at)
        if data[at] == closer:
            return at
        entry = common_reference(data, at)
        if entry != NONE or data[at] == 13:
            at += 1
        else:
            at = read_unusual(s, at, closer, s.text, False)
            if at == FAILED:
                return FAILED


@cfunc
@inline
@nogil
def copy_text(s: State, at: Index, closer: uchar, tape: Tape, in_attribute: bint) -> Index:
    """As `skip_text`, appending the decoded text to the tape."""
    data, marks, out, length = s.data, s.marks, tape.data, tape.length
    # The marks are walked apart from the text, so that finding the next need not wait for a reference to be read.
    base = at
    word = marks_from(marks, base)
    while True:
        # A whole block is copied however little of it counts, which spares a branch that cannot be predicted.
        if in_attribute:
            copy_block_with_spaces(out, length, data, at)
        else:
            copy_bytes(out, length, data, at, BLOCK)
        if word == 0:
            base = max(base + BITS_IN_A_LOAD, at)
            length += base - at
            at = base
            word = marks_from(marks, base)
            continue
        stop = base + lowest_bit(word)
        word &= word - 1
        length += stop - at
        if data[stop] == closer:
            tape.length = length
            return stop
        entry = common_reference(data, stop)
        if entry != NONE:
            out[length] = common_table[entry + MEANING]
            length += 1
            at = stop + common_table[entry + SPELLING_LENGTH]
        else:
            tape.length = length
            base = at = read_unusual(s, stop, closer, tape, True)
            if at == FAILED:
                return FAILED
            length, word = tape.length, marks_from(marks, base)


@cfunc
@inline
@nogil
def copy_block_with_spaces(out: p_uchar, to: Index, data: p_uchar, at: Index) -> cython.void:
    """Tab and line feed, the only unmarked bytes below a space, become spaces in an attribute."""
    block = cython.declare("unsigned char[64]")
    if not cython.compiled:
        block = bytearray(BLOCK)
    space: uchar = 32
    index: Index
    for index in range(BLOCK):
        block[index] = max(data[at + index], space)
    copy_bytes(out, to, block, 0, BLOCK)


@cfunc
@nogil
def read_unusual(s: State, at: Index, closer: uchar, tape: Tape, keep: bint) -> Index:
    """Deal with a marked byte that neither ends the text nor starts a common reference."""
    byte: uchar = s.data[at]
    in_attribute: bint = closer != ord("<")
    if byte == ord("&"):
        return read_reference(s, at, tape, keep, in_attribute)
    if byte == ord("<"):
        return fail(s, LESS_IN_ATTRIBUTE, at)
    if byte == ord(">") and not in_attribute and s.data[at - 2] == ord("]"):
        return fail(s, STRAY_CDATA_END, at - 2)
    if byte == 13:
        if s.data[at + 1] == 10:
            return at + 1
        byte = 32 if in_attribute else 10
    elif byte < 32 or byte >= 0x80:
        return fail(s, BAD_CHARACTER, at)
    if keep:
        tape.data[tape.length] = byte
        tape.length += 1
    return at + 1


@cfunc
@inline
@nogil
def is_forbidden(marked: uchar) -> bint:
    return (marked < 32 and marked != 13) or marked >= 0x80


@cfunc
@nogil
def check_characters(s: State, at: Index, end: Index) -> Index:
    """Check literal text up to `end`. The NUL after the input is forbidden, so reaching it fails."""
    at = next_mark(s.marks, at)
    while at <= end:
        if is_forbidden(s.data[at]):
            return fail(s, BAD_CHARACTER, at)
        at = next_mark(s.marks, at + 1)
    return end


@cfunc
@nogil
def copy_lines(out: p_uchar, to: Index, data: p_uchar, at: Index, end: Index) -> Index:
    """Copy literal text, making each line end a line feed. Returns where the copy ends."""
    while at < end:
        stop = find_byte(data, 13, at, end)
        copy_bytes(out, to, data, at, stop - at)
        to += stop - at
        if stop < end and data[stop + 1] != 10:
            out[to] = 10
            to += 1
        at = stop + 1
    return to


@cfunc
@nogil
def read_cdata(s: State, start: Index) -> Index:
    data = s.data
    start += 9
    at = next_mark(s.marks, start)
    while data[at] != ord(">") or data[at - 2] != ord("]"):
        if is_forbidden(data[at]):
            return fail(s, BAD_CHARACTER, at)
        at = next_mark(s.marks, at + 1)
    if s.capturing:
        s.text.length = copy_lines(s.text.data, s.text.length, data, start, at - 2)
    return at + 1


@cfunc
@nogil
def find_pair(s: State, at: Index, first: uchar, second: uchar) -> Index:
    """Where two bytes first stand together, with the text before them checked."""
    found = find_byte(s.data, first, at, s.end)
    while found < s.end and s.data[found + 1] != second:
        found = find_byte(s.data, first, found + 1, s.end)
    return check_characters(s, at, found)


@cfunc
@nogil
def read_comment(s: State, start: Index) -> Index:
    at = find_pair(s, start + 4, ord("-"), ord("-"))
    if at == FAILED:
        return FAILED
    return at + 3 if s.data[at + 2] == ord(">") else fail(s, BAD_COMMENT, at)


@cfunc
@nogil
def read_instruction(s: State, start: Index) -> Index:
    data = s.data
    end = name_end(data, start + 2)
    reserved: bint = (
        end == start + 5
        and data[start + 2] | 32 == ord("x")
        and data[start + 3] | 32 == ord("m")
        and data[start + 4] | 32 == ord("l")
    )
    closed: bint = data[end] == ord("?") and data[end + 1] == ord(">")
    if reserved or not is_ncname(data, start + 2, end) or not (closed or is_blank(data[end])):
        return fail(s, BAD_INSTRUCTION, end)
    end = find_pair(s, end, ord("?"), ord(">"))
    return FAILED if end == FAILED else end + 2

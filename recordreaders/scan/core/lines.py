"""Records as XML, one to a line: each is spelled without tabs and line ends, and parses to the same values."""

from __future__ import annotations

from typing import Any, Final

import cython
from cython import Py_ssize_t as Index
from cython import cast, cfunc, inline, nogil, p_uchar

from .markup import append_literal, append_number, has_room
from .memory import Tape, bytes_of, find_byte, numbers_of

CDATA_OPENER: Final = 9  # the length of <![CDATA[


def record_lines(texts: Any, offsets: Any, count: Index) -> bytes:
    """From the buffers of an Arrow array of markup, whose line ends the scanner has made line feeds."""
    data, ends, tape = bytes_of(texts), cast("int *", numbers_of(offsets, "i")), Tape()
    tape.reserve(ends[count] - ends[0] + count)
    while True:
        with nogil:
            for row in range(count):
                append_line(data, ends[row], ends[row + 1], tape)
        if not tape.lacking:
            return bytes(tape.store[: tape.length])
        tape.reserve(0)
        tape.length = 0


@cfunc
@nogil
def append_line(data: p_uchar, at: Index, end: Index, tape: Tape) -> cython.void:
    """What lies from `kept` to `at` needs no change, and is yet to be copied."""
    kept = at
    while at < end:
        if data[at] != ord("<"):
            if is_break(data[at]):
                append_literal(data, kept, at - kept, tape)
                append_reference(data[at], tape)
                kept = at + 1
            at += 1
            continue
        after = markup_end(data, at, end)
        if has_break(data, at, after):
            append_literal(data, kept, at - kept, tape)
            if data[at + 1] == ord("!") and data[at + 2] == ord("["):
                append_as_text(data, at + CDATA_OPENER, after - 3, tape)
            else:  # in an attribute's value, XML itself reads a break as a space
                append_spaced(data, at, after, tape)
            kept = after
        at = after
    append_literal(data, kept, end - kept, tape)
    append_literal(b"\n", 0, 1, tape)


@cfunc
@nogil
def markup_end(data: p_uchar, start: Index, end: Index) -> Index:
    """Of the tag, comment, instruction or CDATA section at `start`."""
    if start + 3 >= end:
        return end
    if data[start + 1] == ord("?"):
        return closer_end(data, start + 2, end, ord("?"), 1)
    if data[start + 1] == ord("!"):
        if data[start + 2] == ord("["):
            return closer_end(data, start + CDATA_OPENER, end, ord("]"), 2)
        return closer_end(data, start + 4, end, ord("-"), 2)
    while start < end and data[start] != ord(">"):
        if data[start] == ord('"') or data[start] == ord("'"):
            start = find_byte(data, data[start], start + 1, end)
        start += 1
    return min(start + 1, end)


@cfunc
@nogil
def closer_end(data: p_uchar, start: Index, end: Index, byte: cython.uchar, count: Index) -> Index:
    """After the first > that follows `count` of `byte`."""
    at = start + count
    while at < end:
        at = find_byte(data, ord(">"), at, end) + 1
        if data[at - 2] == byte and data[at - 1 - count] == byte:
            break
    return min(at, end)


@cfunc
@nogil
def append_spaced(data: p_uchar, start: Index, end: Index, tape: Tape) -> cython.void:
    if has_room(tape, end - start):
        target = tape.data
        for at in range(start, end):
            target[tape.length + at - start] = 32 if is_break(data[at]) else data[at]
        tape.length += end - start


@cfunc
@nogil
def append_as_text(data: p_uchar, start: Index, end: Index, tape: Tape) -> cython.void:
    """A last ] is escaped too, or the text after it could make ]]> of it."""
    kept = start
    for at in range(start, end):
        byte = data[at]
        is_special: cython.bint = byte == ord("<") or byte == ord(">") or byte == ord("&") or is_break(byte)
        if is_special or (byte == ord("]") and at == end - 1):
            append_literal(data, kept, at - kept, tape)
            append_reference(byte, tape)
            kept = at + 1
    append_literal(data, kept, max(end - kept, 0), tape)


@cfunc
@nogil
def append_reference(byte: cython.uchar, tape: Tape) -> cython.void:
    if byte == ord("<"):
        append_literal(b"&lt;", 0, 4, tape)
    elif byte == ord(">"):
        append_literal(b"&gt;", 0, 4, tape)
    elif byte == ord("&"):
        append_literal(b"&amp;", 0, 5, tape)
    else:
        append_number(byte, tape)


@cfunc
@inline
@nogil
def has_break(data: p_uchar, start: Index, end: Index) -> cython.bint:
    lowest: cython.uchar = 32
    for at in range(start, end):
        lowest = min(lowest, data[at])
    return lowest < 32


@cfunc
@inline
@nogil
def is_break(byte: cython.uchar) -> cython.bint:
    return byte == 10 or byte == 9 or byte == 13

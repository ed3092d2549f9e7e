"""The marking pass: one bit for each input byte at which the tokenizer must stop and look.

Marked are `<`, `&`, `"`, a `>` after `]`, control characters other than tab and line feed, and every
byte of 0x80 or more that is no part of a well-formed XML character in UTF-8. So unmarked bytes need
no further check. The loops have fixed lengths and no branches, which lets C compilers vectorise them.
"""

from __future__ import annotations

from typing import Final

import cython
from cython import Py_ssize_t as Index
from cython import cast, cfunc, inline, nogil, p_uchar, uchar, ulonglong

from .memory import load_word, lowest_bit, store_word

STRIDE: Final = 128
GATHER_LOW_BITS: Final = cast(ulonglong, 0x0102040810204080)
TOP_BYTE: Final = cast(ulonglong, 0xFF00000000000000)
BITS_IN_A_LOAD: Final = 56  # of the 64, up to 7 are shifted out


@cfunc
@nogil
def mark_range(data: p_uchar, marks: p_uchar, start: Index, end: Index) -> Index:
    """Mark from `start`, a multiple of eight, past `end`. Returns the line feeds up to the end of the last stride."""
    flags = cython.declare("unsigned char[128]")
    if not cython.compiled:
        flags = bytearray(STRIDE)
    line_feeds: Index = 0
    at: Index = start
    index: Index
    while at <= end:
        seen: uchar = 0
        lines: uchar = 0
        for index in range(STRIDE):
            byte: uchar = data[at + index]
            control: uchar = (byte < 32) & (byte != 9) & (byte != 10)
            ends_cdata: uchar = (byte == ord(">")) & (data[at + index - 1] == ord("]"))
            flags[index] = control | ends_cdata | (byte == ord("<")) | (cast(uchar, byte | 4) == ord("&"))
            lines += byte == 10
            seen |= byte
        if seen >= 0x80:
            for index in range(STRIDE):
                flags[index] |= breaks_utf8(data, at + index)
        store_word(marks, at >> 3, gather_flags(flags, 0))
        store_word(marks, (at >> 3) + 8, gather_flags(flags, 64))
        line_feeds += lines
        at += STRIDE
    return line_feeds


@cfunc
@inline
@nogil
def gather_flags(flags: p_uchar, start: Index) -> ulonglong:
    """Sixty-four bytes that are 0 or 1, as as many bits: one multiplication gathers eight in the top byte."""
    bits: ulonglong = 0
    index: Index
    for index in range(8):
        bits = bits >> 8 | load_word(flags, start + 8 * index) * GATHER_LOW_BITS & TOP_BYTE
    return bits


@cfunc
@inline
@nogil
def continues(byte: uchar) -> uchar:
    return cast(uchar, byte & 0xC0) == 0x80


@cfunc
@inline
@nogil
def breaks_utf8(data: p_uchar, at: Index) -> uchar:
    byte: uchar = data[at]
    second: uchar = data[at + 1]
    third: uchar = data[at + 2]
    owed: uchar = (data[at - 1] >= 0xC0) | (data[at - 2] >= 0xE0) | (data[at - 3] >= 0xF0)
    stray: uchar = continues(byte) & (owed ^ 1)
    short: uchar = (
        ((byte >= 0xC0) & (continues(second) ^ 1))
        | ((byte >= 0xE0) & (continues(third) ^ 1))
        | ((byte >= 0xF0) & (continues(data[at + 3]) ^ 1))
    )
    overlong: uchar = (
        (cast(uchar, byte | 1) == 0xC1) | ((byte == 0xE0) & (second < 0xA0)) | ((byte == 0xF0) & (second < 0x90))
    )
    no_character: uchar = (
        ((byte == 0xED) & (second >= 0xA0))  # a surrogate
        | ((byte == 0xEF) & (second == 0xBF) & (third >= 0xBE))  # U+FFFE and U+FFFF
        | ((byte == 0xF4) & (second >= 0x90))
        | (byte >= 0xF5)
    )
    return stray | short | overlong | no_character


@cfunc
@inline
@nogil
def marks_from(marks: p_uchar, at: Index) -> ulonglong:
    return load_word(marks, at >> 3) >> (at & 7)


@cfunc
@inline
@nogil
def next_mark(marks: p_uchar, at: Index) -> Index:
    """There always is one, because a NUL follows the input."""
    word = marks_from(marks, at)
    while word == 0:
        at += BITS_IN_A_LOAD
        word = marks_from(marks, at)
    return at + lowest_bit(word)

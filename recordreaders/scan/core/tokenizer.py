"""The main loop: text, then a piece of markup, until something ends the run."""

from __future__ import annotations

from typing import Final

import cython
from cython import Py_ssize_t as Index
from cython import bint, cast, cfunc, inline, nogil, ulonglong

from .attributes import skip_blanks
from .memory import all_blank, is_blank, load_word
from .names import is_at, low_bytes
from .state import (
    AFTER_DOCTYPE,
    AFTER_ROOT,
    AT_START,
    BAD_MARKUP,
    DECLARATION,
    DOCTYPE,
    FAILED,
    FULL,
    HAND_OVER,
    HAS_TEXT,
    IN_PROLOG,
    STOP,
    STRAY_TEXT,
    TOO_EXPANDED,
    TOO_LARGE,
    State,
    fail,
    save,
)
from .tags import read_end_tag, read_start_tag
from .text import copy_text, read_cdata, read_comment, read_instruction, skip_text

# The bytes after the `<`, as `load_word` gives them.
CDATA_START: Final = cast(ulonglong, 0x5B41544144435B21)  # ![CDATA[
DOCTYPE_START: Final = cast(ulonglong, 0x45505954434F4421)  # !DOCTYPE
DECLARATION_START: Final = 0x6C6D783F  # ?xml
BYTE_ORDER_MARK: Final = 0xBFBBEF


@cfunc
@nogil
def tokenize(s: State, at: Index) -> cython.void:
    """Read from `at`, a checkpoint. Every way out is a status, and the end of the input is one."""
    data = s.data
    save(s, at)
    while True:
        if not s.unit_depth:
            at = read_between_units(s, at)
        elif s.capturing:
            start = s.text.length
            at = copy_text(s, at, ord("<"), s.text, False)
            note_own_text(s, start)
        elif data[at] != ord("<"):
            at = skip_text(s, at, ord("<"))
        if at == FAILED:
            return
        if data[at + 1] == ord("/"):
            at = read_end_tag(s, at)
        elif data[at + 1] == ord("!") or data[at + 1] == ord("?"):
            at = read_other_markup(s, at)
        else:
            at = read_start_tag(s, at)
        if at == FAILED:
            return


@cfunc
@inline
@nogil
def note_own_text(s: State, start: Index) -> cython.void:
    if s.trie.keeps_own_text and not all_blank(s.text.data, start, s.text.length):
        s.levels[s.depth].flags |= HAS_TEXT


@cfunc
@nogil
def read_between_units(s: State, at: Index) -> Index:
    """Accept what was read since the last checkpoint, and go to the next `<`."""
    size = at - s.saved.at
    if size > s.max_size:
        return fail(s, TOO_LARGE, s.saved.at)
    if s.expanded > s.expansion_floor and s.expanded > s.expansion_ratio * size:
        return fail(s, TOO_EXPANDED, s.saved.at)
    if s.hands_over and s.in_record:
        return fail(s, HAND_OVER, at)
    if s.text.lacking or s.values.lacking or (s.is_skimming and size):
        return fail(s, FULL, at)
    save(s, at)
    at = skip_text(s, at, ord("<")) if s.depth else skip_between_documents(s, at)
    if at != FAILED:
        s.saved.at, s.expanded = at, 0
    return at


@cfunc
@nogil
def skip_between_documents(s: State, at: Index) -> Index:
    at = skip_blanks(s.data, at)
    while load_word(s.data, at) & 0xFFFFFF == BYTE_ORDER_MARK and starts_a_document(s):
        at = skip_blanks(s.data, at + 3)
    return at if s.data[at] == ord("<") else fail(s, STRAY_TEXT, at)


@cfunc
@inline
@nogil
def starts_a_document(s: State) -> bint:
    return s.phase == AT_START or s.phase == AFTER_ROOT


@cfunc
@nogil
def read_other_markup(s: State, at: Index) -> Index:
    data = s.data
    word = load_word(data, at + 1)
    if word == CDATA_START and s.depth:
        start = s.text.length
        at = read_cdata(s, at)
        note_own_text(s, start)
        return at
    if word == DOCTYPE_START and not s.depth and s.phase != AFTER_DOCTYPE:
        if at >= s.anchor_stop_at:
            return fail(s, STOP, at)
        return read_known(s, at, s.known_doctype, DOCTYPE, AFTER_DOCTYPE)
    if word & low_bytes(4) == DECLARATION_START and is_blank(data[at + 5]):
        if s.depth or not starts_a_document(s):
            return fail(s, BAD_MARKUP, at)
        return read_known(s, at, s.known_declaration, DECLARATION, IN_PROLOG)
    if data[at + 1] == ord("?"):
        at = read_instruction(s, at)
    elif data[at + 2] == ord("-") and data[at + 3] == ord("-"):
        at = read_comment(s, at)
    else:
        return fail(s, BAD_MARKUP, at)
    if at != FAILED and s.phase == AT_START:
        s.phase = IN_PROLOG
    return at


@cfunc
@nogil
def read_known(s: State, at: Index, known: cython.int, status: cython.int, phase: cython.int) -> Index:
    """Pass a declaration or DOCTYPE that is the same as the last. Any other is for the caller to read."""
    if not is_at(s.names, known, s.data, at, s.end):
        return fail(s, status, at)
    s.phase, s.uses_dtd = phase, status == DOCTYPE or s.keeps_dtd
    return at + s.names.rows[known].length

"""Start tags and end tags."""

from __future__ import annotations

import cython
from cython import Py_ssize_t as Index
from cython import cfunc, inline, nogil

from .attributes import apply_rules, is_whole_name, read_attributes, read_name, resolve_namespaces, skip_blanks
from .matching import add_match, end_captures, is_passed_over, match_children, match_outside, plain_column
from .names import NONE, is_at, name_end
from .state import AFTER_ROOT, BAD_TAG, FAILED, FULL, HAS_CHILDREN, TOO_DEEP, WRONG_END_TAG, State, fail, leave_scope
from .text import copy_text, skip_text
from .trie import ELEMENT, OUTSIDE, TEXT


@cfunc
@inline
@nogil
def read_start_tag(s: State, start: Index) -> Index:
    data, rows = s.data, s.names.rows
    name: Index = s.expected
    if not is_whole_name(s, name, start + 1):
        name = read_name(s, start + 1)
        if name == FAILED:
            return FAILED
        if s.previous < 0:
            rows[~s.previous].next_element = name
        else:
            rows[s.previous].first_child = name
    at = start + 1 + rows[name].length
    s.tag_number += 1
    s.attribute_count, s.namespaced = 0, rows[name].namespaced
    if data[at] != ord(">"):
        at = read_attributes(s, at, name)
        if at == FAILED:
            return FAILED
        if data[at] == ord("/") and data[at + 1] != ord(">"):
            return fail(s, BAD_TAG, at)
    if rows[name].rules and s.uses_dtd and apply_rules(s, rows[name].rules, at) == FAILED:
        return FAILED
    is_empty: cython.bint = data[at] == ord("/")
    tag_end = end = at + 1 + is_empty
    text_start = s.text.length
    # Most elements are leaves, of which at most the text is wanted. Those are never opened.
    column = plain_column(s, name) if s.in_record and not s.namespaced and s.depth < s.max_depth else NONE
    if column != NONE:
        if is_empty:
            return finish_leaf(s, name, column, text_start, end)
        end = copy_text(s, end, ord("<"), s.text, False) if column | s.capturing else skip_text(s, end, ord("<"))
        if end == FAILED:
            return fail_in_leaf(s, name, start, tag_end)
        if data[end + 1] == ord("/") and is_at(s.names, name, data, end + 2, s.end):
            at = end + 2 + rows[name].length
            if data[at] == ord(">"):
                return finish_leaf(s, name, column, text_start, at + 1)
    elif is_empty and is_passed_over(s, name):
        if add_match(s, OUTSIDE, ELEMENT, s.levels[s.depth].first_match, name) == FAILED:
            return FAILED
        return finish_leaf(s, name, 0, text_start, end)
    text_end, s.text.length = s.text.length, text_start
    if open_element(s, name, start, tag_end) == FAILED:
        return FAILED
    s.text.length = text_end
    if is_empty:
        close_element(s, at, end)
    return end


@cfunc
@inline
@nogil
def finish_leaf(s: State, name: Index, column: Index, text_start: Index, end: Index) -> Index:
    if column:
        match = add_match(s, column, TEXT, s.actives[s.active_count - 1].owner, name)
        if match == FAILED:
            return FAILED
        s.matches[match].start, s.matches[match].end = text_start, s.text.length
    s.levels[s.depth].flags |= HAS_CHILDREN
    s.previous, s.expected = ~name, s.names.rows[name].next_element
    return end


@cfunc
@nogil
def fail_in_leaf(s: State, name: Index, start: Index, tag_end: Index) -> Index:
    """Open it after all, so that the fault is told as being inside it."""
    open_element(s, name, start, tag_end)
    return FAILED


@cfunc
@inline
@nogil
def open_element(s: State, name: Index, start: Index, end: Index) -> Index:
    depth, levels, outer_scope = s.depth + 1, s.levels, s.scope
    if depth > s.max_depth:
        return fail(s, TOO_DEEP, start)
    if depth == s.level_table.capacity:
        return fail(s, FULL, start)
    flags = resolve_namespaces(s, name, start) if s.namespaced else 0
    if flags == FAILED:
        return FAILED
    levels[depth - 1].flags |= HAS_CHILDREN
    levels[depth].name, levels[depth].tag_start, levels[depth].tag_end = name, start, end
    levels[depth].flags, levels[depth].outer_scope, levels[depth].records_below = flags, outer_scope, 0
    levels[depth].first_active, levels[depth].first_match = s.active_count, s.match_count
    s.depth, s.previous, s.expected = depth, name, s.names.rows[name].first_child
    if not s.in_record:
        if not match_outside(s):
            return FAILED
    elif levels[depth - 1].first_active < s.active_count and not match_children(s):
        return FAILED
    levels[depth].end_match = s.match_count
    return end


@cfunc
@inline
@nogil
def read_end_tag(s: State, start: Index) -> Index:
    name: Index = s.levels[s.depth].name
    at = start + 2 + s.names.rows[name].length
    if s.depth == 0 or not is_at(s.names, name, s.data, start + 2, s.end):
        return fail_end_tag(s, start)
    if s.data[at] != ord(">"):
        at = skip_blanks(s.data, at)
        if s.data[at] != ord(">"):
            return fail_end_tag(s, start)
    close_element(s, start, at + 1)
    return at + 1


@cfunc
@nogil
def fail_end_tag(s: State, start: Index) -> Index:
    end = skip_blanks(s.data, name_end(s.data, start + 2))
    return fail(s, WRONG_END_TAG, end if end == s.end else start)


@cfunc
@inline
@nogil
def close_element(s: State, content_end: Index, end: Index) -> cython.void:
    depth, levels = s.depth, s.levels
    if levels[depth].first_match < levels[depth].end_match:
        end_captures(s, content_end, end)
        if depth == s.unit_depth:
            s.unit_depth = 0
        if depth == 1:
            s.phase = AFTER_ROOT
    leave_scope(s, levels[depth].outer_scope)
    s.active_count, s.depth = levels[depth].first_active, depth - 1
    s.previous, s.expected = ~levels[depth].name, s.names.rows[levels[depth].name].next_element

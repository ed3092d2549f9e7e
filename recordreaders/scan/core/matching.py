"""Walking the trie: which steps an element reaches, and the matches that they make.

A function that returns `bint` returns False once it has failed.
"""

from __future__ import annotations

import cython
from cython import Py_ssize_t as Index
from cython import bint, cfunc, inline, nogil

from .names import NONE, is_at
from .references import append_name
from .state import (
    FAILED,
    FULL,
    HAS_CHILDREN,
    HAS_TEXT,
    IS_KEPT,
    LATE_CHILD,
    STOP,
    THROUGH_RECORDS,
    State,
    fail,
)
from .trie import (
    ATTRIBUTE,
    CONTENT,
    ELEMENT,
    LOCAL_NAME,
    OFFSET,
    OUTSIDE,
    OWN_TEXT,
    RECORDS,
    TEXT,
    attribute_step,
    child_step,
)


@cfunc
@inline
@nogil
def uri_of_element(s: State, name: Index) -> cython.int:
    return s.bindings[s.names.rows[s.names.rows[name].prefix].binding].uri


@cfunc
@inline
@nogil
def add_match(s: State, column: cython.int, kind: cython.int, owner: cython.int, name: Index) -> Index:
    match = s.match_count
    if match == s.match_table.capacity:
        return fail(s, FULL, 0)
    s.match_count = match + 1
    matches = s.matches
    matches[match].column, matches[match].owner, matches[match].name = column, owner, name
    matches[match].kind, matches[match].flags = kind, 0
    return match


@cfunc
@inline
@nogil
def add_element(s: State, column: cython.int, kind: cython.int, owner: cython.int) -> Index:
    name = s.levels[s.depth].name
    match = add_match(s, column, kind, owner, name)
    if match != FAILED:
        s.matches[match].start, s.matches[match].uri = s.levels[s.depth].tag_start, uri_of_element(s, name)
        s.matches[match].scope = s.levels[s.depth].outer_scope
        s.matches[match].own_scope = s.scope
    return match


@cfunc
@inline
@nogil
def match_children(s: State) -> bint:
    """Take the steps that lead from the parent to the element that has just opened."""
    trie_steps, depth = s.trie.steps, s.depth
    for active in range(s.levels[depth - 1].first_active, s.levels[depth].first_active):
        source = s.actives[active].step
        step = child_step(s.trie, s.names, source, s.levels[depth].name)
        if step and not try_steps(s, step, active):
            return False
        if trie_steps[source].any_child and not try_steps(s, trie_steps[source].any_child, active):
            return False
        if trie_steps[source].loops and not reach(s, source, s.actives[active].owner):
            return False
    return True


@cfunc
@inline
@nogil
def plain_column(s: State, name: Index) -> Index:
    """For a child of the open element: the column that takes its text, or 0, if nothing else wants it; or else NONE."""
    first = s.levels[s.depth].first_active
    if first == s.active_count:
        return 0
    source = s.actives[first].step
    if first + 1 < s.active_count or not s.trie.steps[source].only_named_children:
        return NONE
    step = child_step(s.trie, s.names, source, name)
    return NONE if step and not s.trie.steps[step].text_column else s.trie.steps[step].text_column


@cfunc
@inline
@nogil
def is_passed_over(s: State, name: Index) -> bint:
    """For an empty child of the open element: whether it is outside records, and to be counted but no more."""
    if s.unit_depth or s.namespaced or s.trie.ancestor or s.depth + 1 == s.anchor_depth:
        return False
    for active in range(s.levels[s.depth].first_active, s.active_count):
        source = s.actives[active].step
        if s.trie.steps[source].any_child or child_step(s.trie, s.names, source, name):
            return False
    return 0 < s.depth < s.max_depth


@cfunc
@inline
@nogil
def try_steps(s: State, step: cython.int, active: Index) -> bint:
    steps = s.trie.steps
    while step:
        if steps[step].uri == NONE or steps[step].uri == uri_of_element(s, s.levels[s.depth].name):
            if steps[step].level and not s.unit_depth:
                s.unit_depth = s.depth
            if passes(s, step, active) and not reach(s, step, s.actives[active].owner):
                return False
        step = steps[step].sibling
    return True


@cfunc
@inline
@nogil
def passes(s: State, step: cython.int, active: Index) -> bint:
    if s.trie.steps[step].key != NONE and not has_key(s, step):
        return False
    if s.trie.steps[step].position:
        # A unit that is read again must not count twice.
        if s.actives[active].counted_at != s.levels[s.depth].tag_start:
            s.actives[active].counted_at = s.levels[s.depth].tag_start
            s.actives[active].count += 1
        return s.actives[active].count == s.trie.steps[step].position
    return True


@cfunc
@nogil
def has_key(s: State, step: cython.int) -> bint:
    steps, attributes, value = s.trie.steps, s.attributes, s.trie.steps[step].key_value
    for index in range(s.attribute_count):
        start, end = attributes[index].start, attributes[index].end
        if (
            s.names.rows[attributes[index].name].local == steps[step].key
            and (steps[step].key_uri == NONE or steps[step].key_uri == attributes[index].uri)
            and end - start == s.names.rows[value].length
            and is_at(s.names, value, s.values.data, start, end)
        ):
            return True
    return False


@cfunc
@nogil
def reach(s: State, step: cython.int, owner: cython.int) -> bint:
    """The open element has reached `step`: start its captures, and look out for the steps that follow."""
    steps = s.trie.steps
    if steps[step].has_children:
        if steps[step].loops and is_active(s, step, owner):
            return True
        active = s.active_count
        if active == s.active_table.capacity:
            return fail(s, FULL, 0) != FAILED
        s.actives[active].step, s.actives[active].owner = step, owner
        s.actives[active].count = s.actives[active].counted_at = 0
        s.active_count = active + 1
    for capture in range(steps[step].first_capture, steps[step].end_capture):
        if not (comes_in_time(s, step) and start_capture(s, capture, owner)):
            return False
    if steps[step].has_attributes and not match_attributes(s, step, owner):
        return False
    s.found_record |= steps[step].is_record
    companion = steps[step].companion
    while companion:
        if not reach(s, companion, owner):
            return False
        companion = steps[companion].sibling
    return True


@cfunc
@nogil
def is_active(s: State, step: cython.int, owner: cython.int) -> bint:
    for active in range(s.levels[s.depth].first_active, s.active_count):
        if s.actives[active].step == step and s.actives[active].owner == owner:
            return True
    return False


@cfunc
@inline
@nogil
def comes_in_time(s: State, step: cython.int) -> bint:
    """An ancestor's child must come before the records that want it."""
    level = s.trie.steps[step].level
    if level and s.unit_depth and s.levels[s.unit_depth - 1].records_below >> level & 1:
        return fail(s, LATE_CHILD, s.levels[s.depth].tag_start) != FAILED
    return True


@cfunc
@inline
@nogil
def start_capture(s: State, capture: Index, owner: cython.int) -> bint:
    kind, column = s.trie.captures[capture].kind, s.trie.captures[capture].column
    if kind == TEXT:
        match = add_match(s, column, kind, owner, 0)
    else:
        match = add_element(s, column, kind, owner)
    if match == FAILED:
        return False
    matches = s.matches
    if kind == TEXT or kind == OWN_TEXT:
        matches[match].start = s.text.length
        s.capturing += 1
    elif kind == CONTENT:
        matches[match].start = s.levels[s.depth].tag_end
    elif kind == LOCAL_NAME:
        matches[match].start = s.values.length
        append_name(s, s.values, s.names.rows[matches[match].name].local, s.levels[s.depth].tag_end)
        matches[match].end = s.values.length
    elif kind != ELEMENT:
        matches[match].start = matches[match].start + s.shift if kind == OFFSET else s.piece
    return not s.trie.captures[capture].inner or reach(s, s.trie.captures[capture].inner, match)


@cfunc
@nogil
def match_attributes(s: State, source: cython.int, owner: cython.int) -> bint:
    wildcard = s.trie.steps[source].any_attribute
    for index in range(s.attribute_count):
        step = attribute_step(s.trie, s.names, source, s.attributes[index].name)
        if not (capture_attribute(s, step, index, owner) and capture_attribute(s, wildcard, index, owner)):
            return False
    return True


@cfunc
@inline
@nogil
def capture_attribute(s: State, step: cython.int, index: Index, owner: cython.int) -> bint:
    steps, attributes = s.trie.steps, s.attributes
    while step:
        if steps[step].uri == NONE or steps[step].uri == attributes[index].uri:
            for capture in range(steps[step].first_capture, steps[step].end_capture):
                match = add_match(s, s.trie.captures[capture].column, ATTRIBUTE, owner, attributes[index].name)
                if match == FAILED or not comes_in_time(s, step):
                    return False
                s.matches[match].start, s.matches[match].end = attributes[index].start, attributes[index].end
                s.matches[match].uri = attributes[index].uri
        step = steps[step].sibling
    return True


@cfunc
@nogil
def match_outside(s: State) -> bint:
    """The element that has just opened is in no record: it may be one, or hold some, or give them values."""
    depth, at = s.depth, s.levels[s.depth].tag_start
    match = add_element(s, OUTSIDE, ELEMENT, s.levels[depth - 1].first_match)
    s.found_record = False
    if match == FAILED or not match_children(s):
        return False
    if s.found_record:
        return begin_record(s, match)
    if s.unit_depth == depth:
        s.matches[match].flags = IS_KEPT
    if s.unit_depth:
        return True
    if depth == s.anchor_depth and at >= s.anchor_stop_at:
        return fail(s, STOP, at) != FAILED
    return not s.trie.ancestor or reach(s, s.trie.ancestor, match)


@cfunc
@inline
@nogil
def begin_record(s: State, match: Index) -> bint:
    depth, at = s.depth, s.levels[s.depth].tag_start
    if s.unit_depth:
        return fail(s, THROUGH_RECORDS, at) != FAILED
    level: cython.int = 1
    while s.trie.levels >> level and level < depth:
        s.levels[depth - level].records_below |= s.trie.levels & 1 << level
        level += 1
    if at >= s.stop_at or (depth == s.anchor_depth and at >= s.anchor_stop_at) or s.record_count >= s.max_records:
        return fail(s, STOP, at) != FAILED
    s.matches[match].column = RECORDS
    s.record_count += 1
    s.unit_depth, s.in_record, s.active_count = depth, True, s.levels[depth].first_active
    return s.is_skimming or reach(s, s.trie.record, match)


@cfunc
@inline
@nogil
def end_captures(s: State, content_end: Index, end: Index) -> cython.void:
    """Finish the matches that the innermost element started."""
    matches, depth = s.matches, s.depth
    flags = s.levels[depth].flags
    if content_end > s.levels[depth].tag_end:
        flags &= HAS_CHILDREN | HAS_TEXT  # content outweighs a claim to be nil
    for match in range(s.levels[depth].first_match, s.levels[depth].end_match):
        kind = matches[match].kind
        if kind == TEXT or kind == OWN_TEXT:
            matches[match].end, matches[match].flags = s.text.length, flags
            s.capturing -= 1
        elif kind == ELEMENT:
            matches[match].end = end
            matches[match].flags |= flags
        elif kind == CONTENT:
            matches[match].end, matches[match].flags = max(content_end, matches[match].start), flags

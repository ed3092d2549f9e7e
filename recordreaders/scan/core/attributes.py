"""Reading names and attributes; what the DTD and namespace declarations do to them."""

from __future__ import annotations

import cython
from cython import Py_ssize_t as Index
from cython import bint, cfunc, inline, nogil, p_uchar, uchar

from .memory import find_byte, is_blank
from .names import (
    EMPTY,
    NIL,
    NONE,
    XML,
    XML_URI,
    XMLNS,
    XMLNS_URI,
    XSI_URI,
    intern,
    is_at,
    is_ncname,
    name_bytes,
    name_end,
)
from .references import add_edit, append_name
from .state import (
    BAD_BINDING,
    BAD_NAME,
    BAD_TAG,
    DUPLICATE_ATTRIBUTE,
    FAILED,
    FULL,
    IS_NIL,
    UNBOUND_PREFIX,
    State,
    fail,
)
from .text import copy_text, skip_text


@cfunc
@inline
@nogil
def skip_blanks(data: p_uchar, at: Index) -> Index:
    while is_blank(data[at]):
        at += 1
    return at


@cfunc
@inline
@nogil
def is_whole_name(s: State, name: Index, at: Index) -> bint:
    return is_at(s.names, name, s.data, at, s.end) and not name_bytes[s.data[at + s.names.rows[name].length]]


@cfunc
@nogil
def read_name(s: State, at: Index) -> Index:
    """The number of the qualified name at `at`, or FAILED."""
    end = name_end(s.data, at)
    if end == s.end:
        return fail(s, BAD_NAME, end)
    name = intern(s.names, s.data, at, end - at)
    if name == NONE:
        return fail(s, FULL, at)
    if not s.names.rows[name].checked:
        status = check_name(s, name, s.data, at, end)
        if status:
            return fail(s, status, at)
    return name


@cfunc
@nogil
def check_name(s: State, name: cython.int, data: p_uchar, at: Index, end: Index) -> cython.int:
    """Split a name that is seen for the first time. Returns the status to fail with, or 0."""
    colon = find_byte(data, ord(":"), at, end)
    if not is_ncname(data, at, colon) or (colon < end and not is_ncname(data, colon + 1, end)):
        return BAD_NAME
    prefix: cython.int = EMPTY
    local = name
    if colon < end:
        prefix, local = intern(s.names, data, at, colon - at), intern(s.names, data, colon + 1, end - colon - 1)
        if prefix == NONE or local == NONE:
            return FULL
    rows = s.names.rows
    rows[name].prefix, rows[name].local, rows[name].checked = prefix, local, True
    rows[name].namespaced = prefix != EMPTY or name == XMLNS
    rows[name].wanted = rows[local].wanted or s.names.all_wanted or prefix == XMLNS or name == XMLNS
    return 0


@cfunc
@inline
@nogil
def read_attributes(s: State, at: Index, element: Index) -> Index:
    """Read from the end of an element's name to the `>` or `/` of its tag."""
    data, rows = s.data, s.names.rows
    previous: Index = NONE
    name: Index = rows[element].first_attribute
    while True:
        if is_blank(data[at]):
            at = skip_blanks(data, at + 1)
        elif data[at] != ord(">") and data[at] != ord("/"):
            return fail(s, BAD_TAG, at)
        if data[at] == ord(">") or data[at] == ord("/"):
            return at
        if not is_whole_name(s, name, at):
            name = read_name(s, at)
            if name == FAILED:
                return FAILED
            if previous == NONE:
                rows[element].first_attribute = name
            else:
                rows[previous].next_attribute = name
        if rows[name].seen_in_tag == s.tag_number:
            return fail(s, DUPLICATE_ATTRIBUTE, at)
        rows[name].seen_in_tag = s.tag_number
        at = read_value(s, at + rows[name].length, name)
        if at == FAILED:
            return FAILED
        previous, name = name, rows[name].next_attribute


@cfunc
@inline
@nogil
def read_value(s: State, at: Index, name: Index) -> Index:
    """Read `="value"`. Only attributes that matter later are listed."""
    data, rows = s.data, s.names.rows
    quote: uchar = ord('"')
    if data[at] == ord("=") and data[at + 1] == quote:
        at += 2
    else:
        at = skip_blanks(data, at)
        if data[at] != ord("="):
            return fail(s, BAD_TAG, at)
        at = skip_blanks(data, at + 1)
        quote = data[at]
        if quote != ord('"') and quote != ord("'"):
            return fail(s, BAD_TAG, at)
        at += 1
        # Apostrophes are too common in text for the marking pass to take them.
        closing = find_byte(data, quote, at, s.end)
        s.marks[closing >> 3] |= 1 << (closing & 7)
    start = s.values.length
    at = copy_text(s, at, quote, s.values, True) if rows[name].wanted else skip_text(s, at, quote)
    if at == FAILED or (rows[name].wanted | rows[name].namespaced and add_attribute(s, name, start) == FAILED):
        return FAILED
    return at + 1


@cfunc
@inline
@nogil
def add_attribute(s: State, name: Index, start: Index) -> Index:
    index = s.attribute_count
    if index == s.attribute_table.capacity:
        return fail(s, FULL, 0)
    s.attributes[index].name, s.attributes[index].uri = name, EMPTY
    s.attributes[index].start, s.attributes[index].end = start, s.values.length
    s.attribute_count = index + 1
    s.namespaced |= s.names.rows[name].namespaced
    return index


@cfunc
@nogil
def apply_rules(s: State, rule: cython.int, at: Index) -> Index:
    """Add the DTD's default attributes at `at`, the end of the tag, and tidy the values that it declares as tokens."""
    while rule:
        name, start = s.rules[rule].attribute, s.values.length
        if s.names.rows[name].seen_in_tag != s.tag_number:
            if s.rules[rule].value != NONE:
                s.expanded += s.names.rows[s.rules[rule].value].length
                append_name(s, s.values, s.rules[rule].value, at)
                if add_attribute(s, name, start) == FAILED or add_edit(s, at, at, s.rules[rule].markup) == FAILED:
                    return FAILED
        elif s.rules[rule].is_token:
            for index in range(s.attribute_count):
                if s.attributes[index].name == name:
                    end = collapse(s.values.data, s.attributes[index].start, s.attributes[index].end)
                    # So rare that lxml can be left to spell the markup.
                    s.hands_over |= s.trie.keeps_markup and end < s.attributes[index].end
                    s.attributes[index].end = end
        rule = s.rules[rule].following
    return at


@cfunc
@nogil
def collapse(value: p_uchar, start: Index, end: Index) -> Index:
    to = start
    for at in range(start, end):
        if value[at] != 32 or (to > start and value[to - 1] != 32):
            value[to] = value[at]
            to += 1
    return to - 1 if to > start and value[to - 1] == 32 else to


@cfunc
@nogil
def resolve_namespaces(s: State, element: Index, at: Index) -> Index:
    """Take the declarations out of the tag's attributes, and give the others their URIs. Returns the tag's flags."""
    rows, attributes = s.names.rows, s.attributes
    kept: cython.int = 0
    for index in range(s.attribute_count):
        name, start, end = attributes[index].name, attributes[index].start, attributes[index].end
        if name == XMLNS or rows[name].prefix == XMLNS:
            if bind(s, EMPTY if name == XMLNS else rows[name].local, start, end, at) == FAILED:
                return FAILED
        else:
            attributes[kept].name, attributes[kept].start, attributes[kept].end = name, start, end
            kept += 1
    s.attribute_count = kept
    if rows[element].prefix != EMPTY and not rows[rows[element].prefix].binding:
        return fail(s, UNBOUND_PREFIX, at)
    flags: Index = 0
    for index in range(kept):
        prefix, local = rows[attributes[index].name].prefix, rows[attributes[index].name].local
        if prefix != EMPTY:
            if not rows[prefix].binding:
                return fail(s, UNBOUND_PREFIX, at)
            attributes[index].uri = s.bindings[rows[prefix].binding].uri
            if rows[local].qualified_in_tag == s.tag_number and repeats_expanded_name(s, index):
                return fail(s, DUPLICATE_ATTRIBUTE, at)
            rows[local].qualified_in_tag = s.tag_number
            if local == NIL and attributes[index].uri == XSI_URI and is_true(s, index):
                flags = IS_NIL
    return flags


@cfunc
@nogil
def repeats_expanded_name(s: State, last: Index) -> bint:
    rows, attributes = s.names.rows, s.attributes
    for index in range(last):
        if attributes[index].uri == attributes[last].uri and (
            rows[attributes[index].name].local == rows[attributes[last].name].local
        ):
            return True
    return False


@cfunc
@nogil
def is_true(s: State, attribute: Index) -> bint:
    first: uchar = s.values.data[s.attributes[attribute].start]
    length = s.attributes[attribute].end - s.attributes[attribute].start
    return (length == 1 and first == ord("1")) or (length == 4 and first == ord("t"))


@cfunc
@nogil
def bind(s: State, prefix: cython.int, start: Index, end: Index, at: Index) -> Index:
    uri = intern(s.names, s.values.data, start, end - start)
    if uri == NONE or s.binding_count == s.binding_table.capacity or s.values.lacking:
        return fail(s, FULL, at)
    if prefix == XMLNS or uri == XMLNS_URI or (prefix == XML) != (uri == XML_URI) or (prefix != EMPTY and uri == EMPTY):
        return fail(s, BAD_BINDING, at)
    binding = s.binding_count
    s.binding_count += 1
    s.bindings[binding].prefix, s.bindings[binding].uri = prefix, uri
    s.bindings[binding].shadowed, s.bindings[binding].outer = s.names.rows[prefix].binding, s.scope
    s.scope = s.names.rows[prefix].binding = binding
    return binding

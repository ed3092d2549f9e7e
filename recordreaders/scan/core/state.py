"""What the tokenizer knows at a point of the input, and how it goes back to its last checkpoint.

Outside records there is a checkpoint before every token. A record is one unit, and so is an ancestor's
child that a field reads: whatever interrupts a unit, all that it wrote is taken back.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Final

import cython
from cython import Py_ssize_t as Index
from cython import bint, cast, cclass, cfunc, final, inline, nogil, p_uchar

from .memory import Table, Tape
from .names import EMPTY, NONE, UNREAD, XML, XML_URI, Names
from .trie import Trie

FAILED: Final = -1

# Why a run ended. The order is that of STATUSES.
END: Final = 0
MORE: Final = 1
STOP: Final = 2
FULL: Final = 3
DECLARATION: Final = 4
DOCTYPE: Final = 5
ENTITY_IN_TEXT: Final = 6
ENTITY_IN_ATTRIBUTE: Final = 7
HAND_OVER: Final = 8
TOO_LARGE: Final = 9
TOO_DEEP: Final = 10
TOO_EXPANDED: Final = 11
LATE_CHILD: Final = 12
THROUGH_RECORDS: Final = 13
# These may also be the work of an input that is cut short.
BAD_CHARACTER: Final = 14
BAD_NAME: Final = 15
BAD_TAG: Final = 16
BAD_REFERENCE: Final = 17
BAD_COMMENT: Final = 18
BAD_INSTRUCTION: Final = 19
BAD_MARKUP: Final = 20
WRONG_END_TAG: Final = 21
DUPLICATE_ATTRIBUTE: Final = 22
LESS_IN_ATTRIBUTE: Final = 23
STRAY_CDATA_END: Final = 24
STRAY_TEXT: Final = 25
UNBOUND_PREFIX: Final = 26
BAD_BINDING: Final = 27
CONTROL_REFERENCE: Final = 28
CUT_OFF: Final = 29
STATUSES = """
    end more stop full declaration doctype entity_in_text entity_in_attribute hand_over too_large too_deep too_expanded
    late_child through_records bad_character bad_name bad_tag bad_reference bad_comment bad_instruction bad_markup
    wrong_end_tag duplicate_attribute less_in_attribute stray_cdata_end stray_text unbound_prefix bad_binding
    control_reference cut_off
""".split()

# How far a document has come, outside its root.
AT_START: Final = 0
IN_PROLOG: Final = 1
AFTER_DOCTYPE: Final = 2
AFTER_ROOT: Final = 3

# Flags of a match.
IS_NIL: Final = 1
HAS_CHILDREN: Final = 2
HAS_TEXT: Final = 4  # other than blank space, and not in a child
IS_KEPT: Final = 8  # an ancestor's child that a field reads
IS_REPLAYED: Final = 16  # was counted in an earlier batch


@dataclass
class Level:
    """An open element. Level 0 is the document."""

    tag_start: Index
    tag_end: Index
    name: cython.int
    flags: cython.int
    outer_scope: cython.int
    first_active: cython.int
    first_match: cython.int
    end_match: cython.int
    records_below: cython.int  # bit k is set once a record has begun k levels below


@dataclass
class Active:
    """A step that an open element has reached. `owner` is the match whose fields the step looks for."""

    step: cython.int
    owner: cython.int
    count: Index
    counted_at: Index


@dataclass
class Match:
    """One value of one column. What `start` and `end` point into depends on `kind`."""

    start: Index
    end: Index
    column: cython.int
    owner: cython.int
    name: cython.int
    uri: cython.int
    scope: cython.int  # around the element
    own_scope: cython.int  # within it
    kind: cython.short
    flags: cython.short


@dataclass
class Attribute:
    start: Index
    end: Index
    name: cython.int
    uri: cython.int


@dataclass
class Binding:
    """A namespace declaration. The last in force, and those that `outer` leads to, make up a scope."""

    prefix: cython.int
    uri: cython.int
    shadowed: cython.int
    outer: cython.int


@dataclass
class Edit:
    """A change that makes markup independent of the DTD."""

    start: Index
    end: Index
    replacement: cython.int


@dataclass
class Rule:
    attribute: cython.int
    value: cython.int
    markup: cython.int
    is_token: bint
    following: cython.int


@dataclass
class Counts:
    at: Index
    text: Index
    values: Index
    depth: cython.int
    scope: cython.int
    actives: cython.int
    matches: cython.int
    edits: cython.int
    records: cython.int


@final
@cclass
class State:
    data: p_uchar
    marks: p_uchar
    end: Index  # of the piece; a NUL stands there
    names: Names
    trie: Trie
    text: Tape  # decoded character data, while any capture is open
    values: Tape  # decoded attribute values

    levels: cython.pointer[Level]
    actives: cython.pointer[Active]
    matches: cython.pointer[Match]
    attributes: cython.pointer[Attribute]
    bindings: cython.pointer[Binding]
    edits: cython.pointer[Edit]
    rules: cython.pointer[Rule]
    depth: cython.int
    active_count: cython.int
    match_count: cython.int
    attribute_count: cython.int
    binding_count: cython.int
    edit_count: cython.int
    record_count: cython.int
    level_table: Table
    active_table: Table
    match_table: Table
    attribute_table: Table
    binding_table: Table
    edit_table: Table

    scope: cython.int
    capturing: cython.int  # how many open captures want text
    expected: cython.int  # the element name that is likely to come next
    previous: cython.int  # the name in the last tag; its complement if that was an end tag
    tag_number: Index
    namespaced: bint  # the tag has a prefix or a declaration
    phase: cython.int
    uses_dtd: bint
    keeps_dtd: bint  # the job names a DTD, so a document needs no DOCTYPE to have one
    known_declaration: cython.int
    known_doctype: cython.int

    saved: Counts
    unit_depth: cython.int  # 0 outside a unit
    is_skimming: bint  # the record is only checked
    found_record: bint
    in_record: bint
    expanded: Index  # what entities have added to the unit
    hands_over: bint  # the record refers to an entity that holds markup
    status: cython.int
    status_at: Index

    shift: Index  # from a position to an offset in the source
    piece: Index
    stop_at: Index
    anchor_stop_at: Index
    anchor_depth: cython.int
    max_records: Index
    max_size: Index
    max_depth: Index
    expansion_ratio: Index
    expansion_floor: Index
    strict: bint  # references to control characters are refused

    def __init__(self, program: Any) -> None:
        self.names, self.text, self.values = Names(), Tape(), Tape()
        self.trie = Trie(program, self.names)
        self.level_table, self.active_table = Table(cython.sizeof(Level)), Table(cython.sizeof(Active))
        self.match_table, self.attribute_table = Table(cython.sizeof(Match)), Table(cython.sizeof(Attribute))
        self.binding_table, self.edit_table = Table(cython.sizeof(Binding)), Table(cython.sizeof(Edit))
        self.depth = self.active_count = self.match_count = self.attribute_count = self.edit_count = 0
        self.record_count = self.scope = self.capturing = self.unit_depth = self.tag_number = 0
        self.saved = Counts(at=0, text=0, values=0, depth=0, scope=0, actives=0, matches=0, edits=0, records=0)
        self.expected = self.previous = self.known_declaration = self.known_doctype = UNREAD
        self.binding_count, self.found_record = 2, False
        self.grow()
        self.bindings[0].uri = EMPTY
        self.bindings[1].uri, self.names.rows[XML].binding = XML_URI, 1
        self.levels[0].name, self.levels[0].first_match = EMPTY, NONE
        self.max_records, self.strict = program.max_records, program.strict
        self.keeps_dtd, limits = program.job.dtd is not None, program.limits
        self.max_size, self.max_depth = limits.record_size, limits.depth
        self.expansion_ratio, self.expansion_floor = limits.expansion_ratio, limits.expansion_size

    @cfunc
    def grow(self) -> cython.void:
        """Enlarge each table that is half full."""
        self.names.grow()
        self.levels = cast("Level *", self.level_table.room_for(self.depth))
        self.actives = cast("Active *", self.active_table.room_for(self.active_count))
        self.matches = cast("Match *", self.match_table.room_for(self.match_count))
        self.attributes = cast("Attribute *", self.attribute_table.room_for(self.attribute_count))
        self.bindings = cast("Binding *", self.binding_table.room_for(self.binding_count))
        self.edits = cast("Edit *", self.edit_table.room_for(self.edit_count))


@cfunc
@nogil
def fail(s: State, status: cython.int, at: Index) -> Index:
    s.status, s.status_at = status, at
    return FAILED


@cfunc
@inline
@nogil
def save(s: State, at: Index) -> cython.void:
    s.saved.at, s.saved.text, s.saved.values = at, s.text.length, s.values.length
    s.saved.depth, s.saved.scope, s.saved.actives = s.depth, s.scope, s.active_count
    s.saved.matches, s.saved.edits, s.saved.records = s.match_count, s.edit_count, s.record_count
    s.expanded = 0
    s.in_record = s.hands_over = False


@cfunc
@nogil
def roll_back(s: State) -> cython.void:
    s.text.length, s.values.length = s.saved.text, s.saved.values
    s.depth, s.active_count = s.saved.depth, s.saved.actives
    s.match_count, s.edit_count, s.record_count = s.saved.matches, s.saved.edits, s.saved.records
    s.capturing = s.unit_depth = 0
    leave_scope(s, s.saved.scope)


@cfunc
@inline
@nogil
def leave_scope(s: State, outer: cython.int) -> cython.void:
    while s.scope != outer:
        s.names.rows[s.bindings[s.scope].prefix].binding = s.bindings[s.scope].shadowed
        s.scope = s.bindings[s.scope].outer

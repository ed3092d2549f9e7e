"""The wanted paths, as tables that the tokenizer walks. scan/program.py builds what is loaded here."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Final

import cython
from cython import Py_ssize_t as Index
from cython import bint, cast, cclass, cfunc, final, inline, nogil, ulonglong

from .memory import ALL_BITS, Table
from .names import GOLDEN_RATIO, NONE, Names

# What a capture takes. The order is that of KINDS.
ELEMENT: Final = 0  # the element's place in the input: a struct, a flag, or markup
CONTENT: Final = 1  # the place of what stands between its tags
TEXT: Final = 2
OWN_TEXT: Final = 3
ATTRIBUTE: Final = 4
LOCAL_NAME: Final = 5
OFFSET: Final = 6
PIECE: Final = 7
KINDS = ("element", "content", "text", "own_text", "attribute", "local_name", "offset", "piece")

# Every program has these two columns first.
OUTSIDE: Final = 0  # each element that is in no record
RECORDS: Final = 1


@dataclass
class Step:
    """Step 0 stands for none."""

    sibling: cython.int  # the next step from the same source by the same name, or the next companion
    uri: cython.int
    key: cython.int  # [@key="key_value"]
    key_uri: cython.int
    key_value: cython.int
    position: Index  # such a step is the only one from its source, which keeps the count
    any_child: cython.int
    any_attribute: cython.int
    companion: cython.int  # reached whenever this step is
    loops: bint  # reached again in every child: `//`
    has_children: bint
    has_attributes: bint
    is_record: bint
    level: cython.int  # on a path from an ancestor: how far above the record it starts
    only_named_children: bint  # nothing but a child's name leads on from here
    text_column: cython.int  # where the text goes, if capturing it is all that this step does; or else 0
    first_capture: cython.int
    end_capture: cython.int


@dataclass
class Capture:
    column: cython.int
    kind: cython.int
    inner: cython.int


@dataclass
class Edge:
    key: Index
    step: cython.int


@final
@cclass
class Trie:
    steps: cython.pointer[Step]
    captures: cython.pointer[Capture]
    edges: cython.pointer[Edge]
    edge_bits: cython.int
    tables: list[Table]
    document: cython.int  # the step that is active above the root
    record: cython.int  # reached at a record
    ancestor: cython.int  # reached at each element outside records, if fields want ancestors' values
    levels: cython.int  # bit k is set if a field starts k above the record
    column_count: cython.int
    keeps_markup: bint
    keeps_own_text: bint

    def __init__(self, program: Any, names: Names) -> None:
        step_table, capture_table = Table(cython.sizeof(Step)), Table(cython.sizeof(Capture))
        edge_table = Table(cython.sizeof(Edge))
        self.tables = [step_table, capture_table, edge_table]
        self.column_count = program.column_count
        self.edge_bits = (4 * len(program.steps)).bit_length()
        self.steps = cast("Step *", step_table.room_for(len(program.steps)))
        self.captures = cast("Capture *", capture_table.room_for(self.column_count))
        self.edges = cast("Edge *", edge_table.room_for(cast(Index, 1) << (self.edge_bits - 1)))
        self.document, self.record, self.ancestor = program.document, program.record, program.ancestor
        self.keeps_markup, self.keeps_own_text, self.levels = program.keeps_markup, False, 0
        captured: cython.int = 0
        for number, step in enumerate(program.steps, 1):
            self.load_step(number, step, names)
            self.steps[number].first_capture = captured
            for column, kind, inner in step.captures:
                self.captures[captured].column, self.captures[captured].inner = column, inner
                self.captures[captured].kind = KINDS.index(kind)
                self.keeps_own_text |= self.captures[captured].kind == OWN_TEXT
                captured += 1
            self.steps[number].end_capture = captured
        for number in range(1, len(program.steps) + 1):
            self.find_shortcuts(number)

    @cfunc
    def find_shortcuts(self, number: cython.int) -> cython.void:
        steps, first = self.steps, self.steps[number].first_capture
        steps[number].only_named_children = not (steps[number].any_child or steps[number].loops)
        has_tests = steps[number].uri != NONE or steps[number].key != NONE or steps[number].position != 0
        leads_on = steps[number].has_children or steps[number].has_attributes or steps[number].companion != 0
        is_alone = steps[number].sibling == 0 and steps[number].end_capture == first + 1
        if is_alone and not has_tests and not leads_on and self.captures[first].kind == TEXT:
            steps[number].text_column = self.captures[first].column

    @cfunc
    def load_step(self, number: cython.int, step: Any, names: Names) -> cython.void:
        steps = self.steps
        source: cython.int = step.source
        steps[number].uri = NONE if step.uri is None else names.add(step.uri.encode())
        steps[number].position, steps[number].level = step.position, step.level
        steps[number].is_record = step.is_record
        steps[number].loops = steps[number].has_children = step.axis == "loop"
        steps[number].key = NONE
        self.levels |= (1 << steps[number].level) & ~1
        if step.key:
            uri, local, value = step.key
            steps[number].key = wanted_name(names, local)
            steps[number].key_uri = NONE if uri is None else names.add(uri.encode())
            steps[number].key_value = names.add(value.encode())
        if step.axis in ("self", "loop"):
            steps[number].sibling, steps[source].companion = steps[source].companion, number
        elif step.axis == "child":
            steps[source].has_children = True
            if step.name is None:
                steps[number].sibling, steps[source].any_child = steps[source].any_child, number
            else:
                self.add_edge(source, names.add(step.name.encode()), number)
        elif step.axis == "attribute":
            steps[source].has_attributes = True
            if step.name is None:
                names.all_wanted = True
                steps[number].sibling, steps[source].any_attribute = steps[source].any_attribute, number
            else:
                self.add_edge(source, ~wanted_name(names, step.name), number)

    @cfunc
    def add_edge(self, source: cython.int, label: cython.int, step: cython.int) -> cython.void:
        slot = edge_slot(self, source, label)
        self.steps[step].sibling = self.edges[slot].step
        self.edges[slot].key, self.edges[slot].step = edge_key(source, label), step


@cfunc
def wanted_name(names: Names, local: str) -> cython.int:
    name = names.add(local.encode())
    names.rows[name].wanted = True
    return name


@cfunc
@inline
@nogil
def edge_key(source: Index, label: Index) -> Index:
    return (source << 32) + label


@cfunc
@inline
@nogil
def edge_slot(trie: Trie, source: Index, label: Index) -> Index:
    """`label` is a child's local name, or the complement of an attribute's."""
    key = edge_key(source, label)
    slot: Index = (cast(ulonglong, key) * GOLDEN_RATIO & ALL_BITS) >> (64 - trie.edge_bits)
    while trie.edges[slot].key != key and trie.edges[slot].step:
        slot = (slot + 1) & ((cast(Index, 1) << trie.edge_bits) - 1)
    return slot


@cfunc
@inline
@nogil
def child_step(trie: Trie, names: Names, source: cython.int, name: Index) -> cython.int:
    rows = names.rows
    if rows[name].child_source != source:
        rows[name].child_source = source
        rows[name].child_step = trie.edges[edge_slot(trie, source, rows[name].local)].step
    return rows[name].child_step


@cfunc
@inline
@nogil
def attribute_step(trie: Trie, names: Names, source: cython.int, name: Index) -> cython.int:
    rows = names.rows
    if rows[name].attribute_source != source:
        rows[name].attribute_source = source
        rows[name].attribute_step = trie.edges[edge_slot(trie, source, ~rows[name].local)].step
    return rows[name].attribute_step

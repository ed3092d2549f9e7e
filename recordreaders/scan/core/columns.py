"""From a batch's matches, which are in document order, to columns, which have a value or a list for each row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cython
from cython import Py_ssize_t as Index
from cython import bint, cast, cclass, cfunc, final, nogil

from .document import Scanner
from .markup import append_markup
from .memory import Table, Tape, bytes_of, numbers_of
from .names import NONE
from .spans import ABSENT, Spans
from .state import HAS_CHILDREN, HAS_TEXT, IS_NIL, State
from .trie import ATTRIBUTE, CONTENT, OWN_TEXT


@dataclass
class Entry:
    """What most columns need of a match. A column's entries lie together, and so are read at the speed of the cache."""

    start: Index
    end: Index
    match: cython.int
    owner: cython.int
    kind: cython.short
    flags: cython.short


@final
@cclass
class Matches:
    """The matches of a batch, sorted by column. Valid until the scanner runs again."""

    s: State
    entry_table: Table
    stores: Any
    entries: cython.pointer[Entry]
    firsts: cython.p_int  # for each column, where its entries start
    rows: cython.p_int  # for each match that owns others, the row that it was given
    scratch: Tape

    def __init__(self, scanner: Scanner) -> None:
        self.s, self.scratch, self.stores = scanner.s, Tape(), (bytearray(), bytearray())
        self.entry_table = Table(cython.sizeof(Entry))

    def sort(self) -> None:
        s = self.s
        columns, count = s.trie.column_count, s.match_count
        if len(self.stores[1]) < 4 * count + 4:
            self.stores = bytearray(4 * columns + 8), bytearray(8 * count + 4)
        firsts = self.firsts = cast("int *", numbers_of(self.stores[0], "i"))
        rows = self.rows = cast("int *", numbers_of(self.stores[1], "i"))
        entries = self.entries = cast("Entry *", self.entry_table.room_for(count // 2))
        matches = s.matches
        with nogil:
            for column in range(columns + 2):
                firsts[column] = 0
            for match in range(count):
                firsts[matches[match].column + 2] += 1
                rows[match] = NONE
            for column in range(columns):
                firsts[column + 2] += firsts[column + 1]
            for match in range(count):
                entry = firsts[matches[match].column + 1]
                firsts[matches[match].column + 1] = entry + 1
                entries[entry].start, entries[entry].end = matches[match].start, matches[match].end
                entries[entry].match, entries[entry].owner = match, matches[match].owner
                entries[entry].kind, entries[entry].flags = matches[match].kind, matches[match].flags

    def count(self, column: Index) -> int:
        return self.firsts[column + 1] - self.firsts[column]

    def table(self, column: Index) -> Column:
        """A row for each match: the records, or the elements outside them."""
        first = self.firsts[column]
        table = Column(self, self.firsts[column + 1] - first)
        for row in range(table.count):
            table.slots[row] = first + row
            self.rows[self.entries[first + row].match] = row
        return table

    def single(self, column: Index, owner_rows: Index) -> Column:
        """A row for each row of the owner. Where there are several matches, the row is listed in `repeated`."""
        placed = Column(self, owner_rows)
        entries, rows, slots = self.entries, self.rows, placed.slots
        for row in range(owner_rows):
            slots[row] = NONE
        for entry in range(self.firsts[column], self.firsts[column + 1]):
            row = rows[entries[entry].owner]
            if row != NONE:
                if slots[row] != NONE:
                    placed.repeated.append(row)
                    continue
                slots[row], rows[entries[entry].match] = entry, row
        return placed

    def listed(self, column: Index, owner_rows: Index, allocate: Any) -> tuple[Column, Any]:
        """A row for each match, grouped by owner, and the offsets of the groups."""
        offsets = allocate(4 * owner_rows + 8)
        ends, entries, rows = cast("int *", numbers_of(offsets, "i")), self.entries, self.rows
        for row in range(owner_rows + 2):
            ends[row] = 0
        for entry in range(self.firsts[column], self.firsts[column + 1]):
            row = rows[entries[entry].owner]
            if row != NONE:
                ends[row + 2] += 1
        for row in range(owner_rows):
            ends[row + 2] += ends[row + 1]
        placed = Column(self, ends[owner_rows + 1])
        for entry in range(self.firsts[column], self.firsts[column + 1]):
            row = rows[entries[entry].owner]
            if row != NONE:
                placed.slots[ends[row + 1]], rows[entries[entry].match] = entry, ends[row + 1]
                ends[row + 1] += 1
        return placed, offsets


@final
@cclass
class Column:
    """For each row, its entry or NONE."""

    count = cython.declare(Index, visibility="readonly")
    repeated = cython.declare(list, visibility="readonly")
    batch: Matches
    store: Any
    slots: cython.p_int
    entries: cython.pointer[Entry]

    def __init__(self, batch: Matches, count: Index) -> None:
        self.batch, self.count, self.repeated, self.store = batch, count, [], bytearray(4 * count + 4)
        self.slots, self.entries = cast("int *", numbers_of(self.store, "i")), batch.entries

    def place(self, row: Index) -> tuple[int, int]:
        """Where an element stands in the scanner's buffer."""
        return self.entries[self.slots[row]].start, self.entries[self.slots[row]].end

    def presence(self, nil_counts: bint, allocate: Any) -> Any:
        """A bit for each row that has a match."""
        bitmap = allocate(self.count // 8 + 1)
        bits, entries = bytes_of(bitmap), self.entries
        for at in range(self.count // 8 + 1):
            bits[at] = 0
        for row in range(self.count):
            entry = self.slots[row]
            if entry != NONE and (
                nil_counts or not entries[entry].flags & IS_NIL or has_attribute(self.batch.s, entries[entry].match)
            ):
                bits[row >> 3] |= 1 << (row & 7)
        return bitmap

    def numbers(self, allocate: Any) -> Any:
        """The offsets or piece numbers that were captured."""
        numbers = allocate(8 * self.count + 8)
        out = cast("long long *", numbers_of(numbers, "q"))
        for row in range(self.count):
            out[row] = self.entries[self.slots[row]].start
        return numbers

    def ancestors(self, level: Index, missing: Index, allocate: Any) -> Any:
        """For each record, the row of the element `level` above it, or `missing`."""
        numbers = allocate(8 * self.count + 8)
        out, matches = cast("long long *", numbers_of(numbers, "q")), self.batch.s.matches
        for row in range(self.count):
            match = self.entries[self.slots[row]].match
            for _ in range(level):
                match = NONE if match == NONE else matches[match].owner
            out[row] = missing if match == NONE else self.batch.rows[match]
        return numbers

    def texts(self, from_text_tape: bint) -> tuple[Spans, list[int]]:
        """The texts, and the rows where an element's own text was wanted but is mixed with children."""
        s = self.batch.s
        spans = Spans(s.text.store if from_text_tape else s.values.store, self.count)
        entries, slots, starts, ends = self.entries, self.slots, spans.starts, spans.ends
        mixed = []
        for row in range(self.count):
            entry = slots[row]
            ends[row] = ABSENT
            if entry == NONE or entries[entry].flags & IS_NIL:
                continue
            start, end = entries[entry].start, entries[entry].end
            if entries[entry].kind == OWN_TEXT and (start == end or entries[entry].flags & HAS_CHILDREN):
                if entries[entry].flags & HAS_TEXT:
                    mixed.append(row)
                continue
            starts[row], ends[row] = start, end
        return spans, mixed

    def markup(self) -> Spans:
        s, tape, entries = self.batch.s, self.batch.scratch, self.entries
        spans = Spans(b"", self.count)
        while True:
            tape.length = 0
            with nogil:
                for row in range(self.count):
                    entry = self.slots[row]
                    spans.starts[row], spans.ends[row] = tape.length, ABSENT
                    if entry != NONE and not (entries[entry].kind == CONTENT and entries[entry].flags & IS_NIL):
                        append_markup(s, entries[entry].match, tape)
                        spans.ends[row] = tape.length
            if not tape.lacking:
                spans.source, spans.data = tape.store, tape.data
                return spans
            tape.reserve(0)


@cfunc
@nogil
def has_attribute(s: State, match: Index) -> bint:
    """A nil element is a null struct, unless that would lose an attribute that a field reads."""
    following = match + 1
    while following < s.match_count and s.matches[following].owner >= match:
        if s.matches[following].kind == ATTRIBUTE:
            return True
        following += 1
    return False

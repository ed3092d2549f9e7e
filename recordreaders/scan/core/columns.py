"""From a batch's matches, which are in document order, to columns, which have a value or a list for each row."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t as Index
from cython import bint, cast, cclass, cfunc, final, nogil

from .document import Scanner
from .markup import append_markup
from .memory import Tape, bytes_of, numbers_of
from .names import NONE
from .spans import ABSENT, Spans
from .state import HAS_CHILDREN, HAS_TEXT, IS_NIL, State
from .trie import ATTRIBUTE, CONTENT, OWN_TEXT


@final
@cclass
class Matches:
    """The matches of a batch, sorted by column. Valid until the scanner runs again."""

    s: State
    stores: Any
    firsts: cython.p_int  # for each column, where its matches start in `order`
    order: cython.p_int
    rows: cython.p_int  # for each match that owns others, the row that it was given
    scratch: Tape

    def __init__(self, scanner: Scanner) -> None:
        self.s, self.scratch, self.stores = scanner.s, Tape(), (bytearray(), bytearray(), bytearray())

    def sort(self) -> None:
        s = self.s
        columns, count = s.trie.column_count, s.match_count
        if len(self.stores[1]) < 4 * count + 4:
            self.stores = bytearray(4 * columns + 8), bytearray(8 * count + 4), bytearray(8 * count + 4)
        firsts = self.firsts = cast("int *", numbers_of(self.stores[0], "i"))
        order = self.order = cast("int *", numbers_of(self.stores[1], "i"))
        self.rows = cast("int *", numbers_of(self.stores[2], "i"))
        matches = s.matches
        with nogil:
            for column in range(columns + 2):
                firsts[column] = 0
            for match in range(count):
                firsts[matches[match].column + 2] += 1
            for column in range(columns):
                firsts[column + 2] += firsts[column + 1]
            for match in range(count):
                place = firsts[matches[match].column + 1]
                order[place], firsts[matches[match].column + 1] = match, place + 1
                self.rows[match] = NONE

    def count(self, column: Index) -> int:
        return self.firsts[column + 1] - self.firsts[column]

    def table(self, column: Index) -> Column:
        """A row for each match: the records, or the elements outside them."""
        first = self.firsts[column]
        table = Column(self, self.firsts[column + 1] - first)
        for row in range(table.count):
            table.slots[row] = self.order[first + row]
            self.rows[table.slots[row]] = row
        return table

    def single(self, column: Index, owner_rows: Index) -> Column:
        """A row for each row of the owner. Where there are several matches, the row is listed in `repeated`."""
        placed = Column(self, owner_rows)
        matches, rows, slots = self.s.matches, self.rows, placed.slots
        for row in range(owner_rows):
            slots[row] = NONE
        for place in range(self.firsts[column], self.firsts[column + 1]):
            match = self.order[place]
            row = rows[matches[match].owner]
            if row != NONE:
                if slots[row] == NONE:
                    slots[row], rows[match] = match, row
                else:
                    placed.repeated.append(row)
        return placed

    def listed(self, column: Index, owner_rows: Index, allocate: Any) -> tuple[Column, Any]:
        """A row for each match, grouped by owner, and the offsets of the groups."""
        offsets = allocate(4 * owner_rows + 8)
        ends, matches, rows = cast("int *", numbers_of(offsets, "i")), self.s.matches, self.rows
        for row in range(owner_rows + 2):
            ends[row] = 0
        for place in range(self.firsts[column], self.firsts[column + 1]):
            row = rows[matches[self.order[place]].owner]
            if row != NONE:
                ends[row + 2] += 1
        for row in range(owner_rows):
            ends[row + 2] += ends[row + 1]
        placed = Column(self, ends[owner_rows + 1])
        for place in range(self.firsts[column], self.firsts[column + 1]):
            match = self.order[place]
            row = rows[matches[match].owner]
            if row != NONE:
                placed.slots[ends[row + 1]], rows[match] = match, ends[row + 1]
                ends[row + 1] += 1
        return placed, offsets


@final
@cclass
class Column:
    """For each row, its match or NONE."""

    count = cython.declare(Index, visibility="readonly")
    repeated = cython.declare(list, visibility="readonly")
    batch: Matches
    store: Any
    slots: cython.p_int

    def __init__(self, batch: Matches, count: Index) -> None:
        self.batch, self.count, self.repeated, self.store = batch, count, [], bytearray(4 * count + 4)
        self.slots = cast("int *", numbers_of(self.store, "i"))

    def place(self, row: Index) -> tuple[int, int]:
        """Where an element stands in the scanner's buffer."""
        return self.batch.s.matches[self.slots[row]].start, self.batch.s.matches[self.slots[row]].end

    def presence(self, nil_counts: bint, allocate: Any) -> Any:
        """A bit for each row that has a match."""
        bitmap = allocate(self.count // 8 + 1)
        bits = bytes_of(bitmap)
        for at in range(self.count // 8 + 1):
            bits[at] = 0
        for row in range(self.count):
            match = self.slots[row]
            if match != NONE and (nil_counts or not is_bare_nil(self.batch.s, match)):
                bits[row >> 3] |= 1 << (row & 7)
        return bitmap

    def numbers(self, allocate: Any) -> Any:
        """The offsets or piece numbers that were captured."""
        numbers = allocate(8 * self.count + 8)
        out = cast("long long *", numbers_of(numbers, "q"))
        for row in range(self.count):
            out[row] = self.batch.s.matches[self.slots[row]].start
        return numbers

    def ancestors(self, level: Index, missing: Index, allocate: Any) -> Any:
        """For each record, the row of the element `level` above it, or `missing`."""
        numbers = allocate(8 * self.count + 8)
        out, matches = cast("long long *", numbers_of(numbers, "q")), self.batch.s.matches
        for row in range(self.count):
            match = self.slots[row]
            for _ in range(level):
                match = NONE if match == NONE else matches[match].owner
            out[row] = missing if match == NONE else self.batch.rows[match]
        return numbers

    def texts(self, from_text_tape: bint) -> tuple[Spans, list[int]]:
        """The texts, and the rows where an element's own text was wanted but is mixed with children."""
        s = self.batch.s
        spans, matches = Spans(s.text.store if from_text_tape else s.values.store, self.count), s.matches
        mixed = []
        for row in range(self.count):
            match = self.slots[row]
            spans.ends[row] = ABSENT
            if match == NONE or matches[match].flags & IS_NIL:
                continue
            start, end = matches[match].start, matches[match].end
            if matches[match].kind == OWN_TEXT and (start == end or matches[match].flags & HAS_CHILDREN):
                if matches[match].flags & HAS_TEXT:
                    mixed.append(row)
                continue
            spans.starts[row], spans.ends[row] = start, end
        return spans, mixed

    def markup(self) -> Spans:
        s, tape = self.batch.s, self.batch.scratch
        spans = Spans(b"", self.count)
        while True:
            tape.length = 0
            with nogil:
                for row in range(self.count):
                    spans.starts[row], spans.ends[row] = tape.length, ABSENT
                    if self.slots[row] != NONE and not is_nil_content(s, self.slots[row]):
                        append_markup(s, self.slots[row], tape)
                        spans.ends[row] = tape.length
            if not tape.lacking:
                spans.source, spans.data = tape.store, tape.data
                return spans
            tape.reserve(0)


@cfunc
@nogil
def is_nil_content(s: State, match: Index) -> bint:
    return s.matches[match].kind == CONTENT and s.matches[match].flags & IS_NIL != 0


@cfunc
@nogil
def is_bare_nil(s: State, match: Index) -> bint:
    """A nil element is a null struct, unless that would lose an attribute that a field reads."""
    if not s.matches[match].flags & IS_NIL:
        return False
    following = match + 1
    while following < s.match_count and s.matches[following].owner >= match:
        if s.matches[following].kind == ATTRIBUTE:
            return False
        following += 1
    return True

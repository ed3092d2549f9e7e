"""The scanner as Python sees it: bytes in; matches out; no I/O.

Contract. The caller puts *pieces* of input into `buffer` and has each one `mark`ed. `run` reads a piece from
a checkpoint and returns why it stopped; all since the last checkpoint is then undone, and `position` is
where to go on. Runs add to one batch of matches until `clear`, which forgets the open elements too: to go on
in a new batch, the caller first runs the markup that `ancestors` returned.
"""

from __future__ import annotations

from typing import Any, Final

import cython
from cython import Py_ssize_t as Index
from cython import bint, cast, cclass, cfunc, final, nogil

from .attributes import check_name
from .marks import STRIDE, mark_range
from .matching import reach
from .memory import Table, allocate, bytes_of
from .names import NONE, UNREAD, name_bytes, name_end
from .references import HOLDS_MARKUP
from .state import (
    AFTER_ROOT,
    BAD_CHARACTER,
    CUT_OFF,
    END,
    FULL,
    IS_KEPT,
    IS_REPLAYED,
    MORE,
    STATUSES,
    STRAY_TEXT,
    TOO_LARGE,
    Rule,
    State,
    leave_scope,
    roll_back,
)
from .tally import tally_elements
from .tokenizer import tokenize
from .trie import RECORDS, edge_slot

LOOK_AHEAD: Final = 10  # no fault lies further than this before the last byte that it depends on
LARGE_PIECE: Final = 1 << 25
MAX_TAPE_GROWTH: Final = 1 << 24


@final
@cclass
class Scanner:
    s: State
    buffer = cython.declare(object, visibility="readonly")
    capacity = cython.declare(Index, visibility="readonly")
    fault_depth: cython.int
    mark_store: Any
    rule_table: Table
    ruled: list[int]

    def __init__(self, program: Any) -> None:
        self.s = State(program)
        self.rule_table, self.ruled = Table(cython.sizeof(Rule)), []
        self.resize(0)

    def resize(self, capacity: Index) -> None:
        """Replace the buffer with an empty one."""
        self.buffer, self.mark_store, self.capacity = allocate(capacity), allocate(capacity >> 3), capacity
        self.s.data, self.s.marks = bytes_of(self.buffer), bytes_of(self.mark_store)

    def mark(self, start: Index, end: Index) -> tuple[int, int]:
        """Prepare a piece. Returns its line feeds, and where the next piece may start."""
        s = self.s
        following: Index = start + (end - start) // STRIDE * STRIDE + STRIDE
        if start % 8 or start < 8 or end > self.capacity:
            raise ValueError("a piece must be aligned, and inside the buffer")
        self.buffer[start - 8 : start], self.buffer[end:following] = bytes(8), bytes(following - end)
        if end - start < 1 << 16:  # giving up the lock would take longer
            return mark_range(s.data, s.marks, start, end), following + 8
        with nogil:
            lines = mark_range(s.data, s.marks, start, end)
        return lines, following + 8

    def clear(self) -> None:
        """Start a new batch."""
        s = self.s
        self.begin(AFTER_ROOT, False)
        s.match_count = s.edit_count = s.record_count = s.text.length = s.values.length = 0
        s.binding_count = 2

    def begin(self, phase: cython.int, uses_dtd: bint) -> None:
        """Start again above the root, in the same batch."""
        s = self.s
        leave_scope(s, 0)
        s.depth = s.active_count = 0
        s.phase, s.uses_dtd = phase, uses_dtd
        while not reach(s, s.trie.document, NONE):
            s.grow()
            s.active_count = 0

    def aim(self, piece: Index, shift: Index, stop_at: Index, anchor_stop_at: Index, anchor_depth: cython.int) -> None:
        """Runs stop at a record from `stop_at`, and at a DOCTYPE or at `anchor_depth` from `anchor_stop_at`."""
        s = self.s
        s.piece, s.shift, s.stop_at = piece, shift, stop_at
        s.anchor_stop_at, s.anchor_depth = anchor_stop_at, anchor_depth

    def run(self, at: Index, end: Index, is_last: bint) -> str:
        """`end` is that of the piece, or any place in it."""
        s = self.s
        covered: cython.uchar = s.data[end]
        s.data[end], s.end = 0, end
        s.marks[end >> 3] |= 1 << (end & 7)
        try:
            return self.run_and_grow(at, end, is_last)
        finally:
            s.data[end] = covered

    @cfunc
    def run_and_grow(self, at: Index, end: Index, is_last: bint) -> str:
        s = self.s
        # Such a piece starts with a large record. Until it is known to end here, none of its text is kept.
        s.saved.at = at
        s.is_skimming = end - at > LARGE_PIECE and self.at_record()
        while True:
            s.text.reserve(0 if s.is_skimming and not s.trie.ancestor else end - at)
            s.values.reserve(end - at)
            if end - at < 1 << 16:
                tokenize(s, at)
            else:
                with nogil:
                    tokenize(s, at)
            if s.status == FULL:
                s.is_skimming = s.is_skimming and s.unit_depth != 0
                s.grow()
                # What did fit is rolled back, and will need its room again.
                s.text.lacking += s.text.length - s.saved.text if s.text.lacking else 0
                s.values.lacking += s.values.length - s.saved.values if s.values.lacking else 0
            else:
                s.text.lacking = s.values.lacking = 0
            self.settle_status(is_last)
            self.fault_depth = s.depth
            roll_back(s)
            if s.status != FULL:
                return STATUSES[s.status]
            at = s.saved.at
            if s.record_count and s.text.length + s.values.length > self.capacity + MAX_TAPE_GROWTH:
                s.stop_at = 0  # entities have made the batch large enough

    @cfunc
    def settle_status(self, is_last: bint) -> cython.void:
        """Tell a fault from the end of the piece."""
        s = self.s
        if s.status >= BAD_CHARACTER and s.status_at + LOOK_AHEAD > s.end:
            if not is_last:
                s.status = MORE
            elif s.status_at == s.end:
                s.status = END if s.status == STRAY_TEXT and s.phase == AFTER_ROOT else CUT_OFF
        if (s.status == MORE or s.status >= BAD_CHARACTER) and s.status_at - s.saved.at > s.max_size:
            s.status, s.status_at = TOO_LARGE, s.saved.at + s.max_size

    @property
    def position(self) -> int:
        return self.s.saved.at

    @property
    def status_position(self) -> int:
        return self.s.status_at

    @property
    def record_count(self) -> int:
        return self.s.record_count

    @property
    def name_memory(self) -> int:
        """About how much memory the names take, which nothing frees."""
        return self.s.names.count * 256 + self.s.names.pool.length

    @property
    def prolog(self) -> tuple[int, bool]:
        """What `begin` takes."""
        return AFTER_ROOT if self.s.depth else self.s.phase, bool(self.s.uses_dtd)

    def unclosed(self) -> list[tuple[bytes, int]]:
        """The name and position of each element that was open when the run stopped, ancestors included."""
        s = self.s
        return [(s.names.text(s.levels[at].name), s.levels[at].tag_start) for at in range(1, self.fault_depth + 1)]

    def ancestors(self) -> list[tuple[bytes, bytes, int]]:
        """For each open element: its start tag, the children that fields read, and where below it records were."""
        s = self.s
        children: dict[int, list[bytes]] = {s.levels[depth].first_match: [] for depth in range(1, s.depth + 1)}
        for match in range(s.match_count if s.trie.ancestor else 0):
            if s.matches[match].flags & IS_KEPT and s.matches[match].owner in children:
                children[s.matches[match].owner].append(self.buffer[s.matches[match].start : s.matches[match].end])
        return [
            (
                self.buffer[s.levels[depth].tag_start : s.levels[depth].tag_end],
                b"".join(children[s.levels[depth].first_match]),
                s.levels[depth].records_below,
            )
            for depth in range(1, s.depth + 1)
        ]

    def restore(self, records_below: list[int]) -> None:
        """After the markup from `ancestors` has been run: give back the rest, and count none of it again."""
        s = self.s
        for depth, levels in enumerate(records_below, 1):
            s.levels[depth].records_below = levels
        for match in range(s.levels[1].first_match if s.depth else s.match_count, s.match_count):
            s.matches[match].flags |= IS_REPLAYED

    @property
    def depth(self) -> int:
        return self.s.depth

    def parent_name(self) -> bytes | None:
        return self.s.names.text(self.s.levels[self.s.depth].name) if self.s.depth else None

    def pass_root(self) -> None:
        """A broken record counts as its document's root, where it is one."""
        self.s.phase = AFTER_ROOT

    def first_records(self, size: Index) -> bytes:
        """The markup of as many as fit in `size`, the last of them perhaps cut short."""
        s, found = self.s, bytearray()
        for match in range(s.match_count):
            if len(found) >= size:
                break
            if s.matches[match].column == RECORDS:
                found += self.buffer[s.matches[match].start : min(s.matches[match].end, s.matches[match].start + size)]
        return bytes(found)

    def at_start_tag(self) -> bool:
        return self.s.data[self.s.saved.at] == ord("<") and name_bytes[self.s.data[self.s.saved.at + 1]] != 0

    def at_record(self) -> bool:
        """Whether the tag at `position` starts a record, as far as its name can tell."""
        s = self.s
        if not self.at_start_tag():
            return False
        local = s.names.add(self.buffer[s.saved.at + 1 : name_end(s.data, s.saved.at + 1)].rpartition(b":")[2])
        for active in range(s.levels[s.depth].first_active, s.active_count):
            source = s.actives[active].step
            for first in (s.trie.edges[edge_slot(s.trie, source, local)].step, s.trie.steps[source].any_child):
                step: cython.int = first
                while step:
                    if s.trie.steps[step].is_record:
                        return True
                    step = s.trie.steps[step].sibling
        return False

    def tally(self, tallies: dict[tuple[bytes, bytes, bool], int]) -> None:
        """Count the batch's records and the elements outside them, by parent's name, name, and being a record."""
        tally_elements(self.s, tallies)

    def count_line_feeds(self, start: Index, end: Index) -> int:
        data = self.s.data
        count: Index = 0
        for at in range(start, end):
            count += data[at] == 10
        return count

    def move_to(self, at: Index) -> None:
        """Make a fault in a record's expansion one of the record itself, which starts at `at`."""
        self.s.saved.at = self.s.status_at = at
        self.fault_depth = self.s.depth

    def know_declaration(self, declaration: bytes) -> None:
        self.s.known_declaration = self.s.names.add(declaration) if declaration else UNREAD

    def know_doctype(self, doctype: bytes) -> None:
        """The one that stands for the known DTD."""
        self.s.known_doctype = self.s.names.add(doctype) if doctype else UNREAD

    def know_dtd(self, rules: Any) -> None:
        """In place of the last. Its entities are defined as they are met."""
        s = self.s
        for name in self.ruled:
            s.names.rows[name].rules = s.names.rows[name].in_text = s.names.rows[name].in_attribute = 0
        self.ruled = []
        s.rules = cast("Rule *", self.rule_table.room_for(len(rules)))
        for number, rule in enumerate(reversed(rules), 1):
            element, attribute = s.names.add(rule.element), s.names.add(rule.attribute)
            padded = bytes(8) + rule.attribute + bytes(16)
            s.names.pool.reserve(len(padded))
            if check_name(s, attribute, bytes_of(padded), 8, 8 + len(rule.attribute)):
                continue
            s.rules[number].attribute, s.rules[number].is_token = attribute, rule.is_token
            s.rules[number].value = NONE if rule.default is None else s.names.add(rule.default)
            s.names.rows[attribute].wanted |= s.rules[number].is_token and s.trie.keeps_markup
            s.rules[number].markup = s.names.add(rule.markup)
            s.rules[number].following, s.names.rows[element].rules = s.names.rows[element].rules, number
            self.ruled.append(element)

    def know_entity(self, name: bytes, in_attribute: bint, text: bytes | None, escaped: bytes) -> None:
        """`text` is None for an entity that holds markup."""
        names = self.s.names
        entity, markup = names.add(name), names.add(escaped)
        replacement: cython.int = HOLDS_MARKUP
        if text is not None:
            replacement = names.add(text) + 1
            names.rows[replacement - 1].escaped = markup
        if in_attribute:
            names.rows[entity].in_attribute = replacement
        else:
            names.rows[entity].in_text = replacement
        self.ruled.append(entity)

"""Statistics for each path in the records, taken from the matches of a program that captures everything."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Final

import cython
from cython import Py_ssize_t as Index
from cython import bint, cast, cclass, cfunc, final, inline, longlong, nogil, p_uchar, ulonglong

from .document import Scanner
from .memory import ALL_BITS, Table, numbers_of
from .names import GOLDEN_RATIO, NIL, NONE, XSI_URI
from .state import HAS_CHILDREN, HAS_TEXT, IS_NIL, State
from .trie import ATTRIBUTE, OWN_TEXT, RECORDS
from .values import (
    A_DATE,
    A_LOCAL_TIME,
    EXACT_DIGITS,
    NO_VALUE,
    is_float,
    parse_integer,
    parse_time,
    read_numeral,
    spells,
)

# The types that print every value so far back as it was written. The order is that of CANDIDATES.
MAY_BE_INT64: Final = 1
MAY_BE_FLOAT64: Final = 2
MAY_BE_DECIMAL: Final = 4
MAY_BE_BOOL: Final = 8
MAY_BE_DATE: Final = 16
MAY_BE_TIMESTAMP: Final = 32
MAY_BE_TIMESTAMPTZ: Final = 64
MAY_BE_ANY: Final = 127
CANDIDATES = ("int64", "float64", "decimal", "bool", "date", "timestamp", "timestamptz")

LARGEST_EXACT_FLOAT: Final = cast(longlong, 0x20000000000000)
EXAMPLES: Final = 3
EXAMPLE_BYTES: Final = 200
TOO_FAR: Final = -2  # in place of a path: below the depth that is surveyed


@dataclass
class Path:
    """Path 0 is the parent of the records."""

    parent: cython.int
    local: cython.int
    uri: cython.int
    is_attribute: bint
    name: cython.int  # as first written
    depth: cython.int
    count: Index
    parents: Index  # how many of the parent's elements have it
    last_owner: Index
    values: Index  # texts that are not empty
    blanks: Index  # those of them that are blank space
    nils: Index
    text_bytes: Index
    has_children: bint
    is_mixed: bint
    candidates: cython.int
    whole_digits: Index
    scale: Index


@final
@cclass
class Survey:
    s: State
    paths: cython.pointer[Path]
    path_table: Table
    count = cython.declare(cython.int, visibility="readonly")
    max_paths: Index
    max_depth: Index
    slots: cython.p_int
    slot_bits: cython.int
    slot_store: Any
    matches_before: Index  # in earlier batches
    examples: Any

    def __init__(self, scanner: Scanner, max_paths: Index, max_depth: Index) -> None:
        self.s, self.max_paths, self.max_depth = scanner.s, max_paths, max_depth
        self.path_table, self.count, self.matches_before, self.examples = Table(cython.sizeof(Path)), 1, 1, {}
        self.slot_bits = 0
        self.grow()

    @cfunc
    def grow(self) -> cython.void:
        self.paths = cast("Path *", self.path_table.room_for(self.count))
        self.slot_bits = int(2 * self.path_table.capacity).bit_length()
        self.slot_store = bytearray(cast(Index, 4) << self.slot_bits)
        self.slots = cast("int *", numbers_of(self.slot_store, "i"))
        paths = self.paths
        for path in range(1, self.count):
            self.slots[
                path_slot(self, paths[path].parent, paths[path].local, paths[path].uri, paths[path].is_attribute)
            ] = path

    def add_batch(self) -> None:
        """Take in the scanner's matches. Stops early once there are more than `max_paths`."""
        s = self.s
        store = bytearray(4 * s.match_count + 4)
        path_of = cast("int *", numbers_of(store, "i"))
        match: Index = 0
        while match < s.match_count and self.count <= self.max_paths:
            with nogil:
                match = add_matches(self, match, path_of)
            if self.count == self.path_table.capacity:
                self.grow()
        self.matches_before += s.match_count

    def results(self) -> list[dict[str, Any]]:
        """The paths, each after its parent, whose place in this list plus one is `parent`."""
        names, paths = self.s.names, self.paths
        return [
            {
                "parent": paths[at].parent,
                "uri": names.text(paths[at].uri).decode(),
                "name": names.text(paths[at].name).decode(),
                "is_attribute": bool(paths[at].is_attribute),
                "count": paths[at].count,
                "parents": paths[at].parents,
                "values": paths[at].values,
                "text_bytes": paths[at].text_bytes,
                "blanks": paths[at].blanks,
                "nils": paths[at].nils,
                "has_children": bool(paths[at].has_children),
                "is_mixed": bool(paths[at].is_mixed),
                "candidates": {name for bit, name in enumerate(CANDIDATES) if paths[at].candidates >> bit & 1},
                "whole_digits": paths[at].whole_digits,
                "scale": paths[at].scale,
                "examples": self.examples.get(at, []),
            }
            for at in range(1, self.count)
        ]


@cfunc
@inline
@nogil
def path_slot(survey: Survey, parent: Index, local: Index, uri: Index, is_attribute: bint) -> Index:
    key = cast(ulonglong, (parent << 36) + (uri << 20) + 2 * local + is_attribute)
    slot: Index = (key * GOLDEN_RATIO & ALL_BITS) >> (64 - survey.slot_bits)
    paths = survey.paths
    while survey.slots[slot]:
        at = survey.slots[slot]
        if (paths[at].parent == parent and paths[at].local == local) and (
            paths[at].uri == uri and paths[at].is_attribute == is_attribute
        ):
            break
        slot = (slot + 1) & ((cast(Index, 1) << survey.slot_bits) - 1)
    return slot


@cfunc
@nogil
def add_matches(survey: Survey, match: Index, path_of: cython.p_int) -> Index:
    """Returns the first match that was not taken in, for want of room."""
    matches, paths = survey.s.matches, survey.paths
    while match < survey.s.match_count and survey.count < survey.path_table.capacity:
        path_of[match] = 0
        if matches[match].column > RECORDS:
            owner = matches[match].owner
            path_of[match] = path = find_path(survey, match, path_of[owner])
            if path != TOO_FAR:
                paths[path].count += 1
                paths[path].parents += paths[path].last_owner != survey.matches_before + owner
                paths[path].last_owner = survey.matches_before + owner
                add_value(survey, match, path)
        match += 1
    return match


@cfunc
@inline
@nogil
def find_path(survey: Survey, match: Index, parent: cython.int) -> cython.int:
    matches, paths = survey.s.matches, survey.paths
    local, uri = survey.s.names.rows[matches[match].name].local, matches[match].uri
    is_attribute: bint = matches[match].kind == ATTRIBUTE
    if parent == TOO_FAR or (local == NIL and uri == XSI_URI and is_attribute):
        return TOO_FAR
    if paths[parent].depth > survey.max_depth and not is_attribute:
        return TOO_FAR
    slot = path_slot(survey, parent, local, uri, is_attribute)
    if not survey.slots[slot]:
        path = survey.slots[slot] = survey.count
        survey.count += 1
        paths[path].parent, paths[path].local, paths[path].uri = parent, local, uri
        paths[path].is_attribute, paths[path].name = is_attribute, matches[match].name
        paths[path].depth, paths[path].candidates, paths[path].scale = paths[parent].depth + 1, MAY_BE_ANY, NONE
    return survey.slots[slot]


@cfunc
@inline
@nogil
def add_value(survey: Survey, match: Index, path: Index) -> cython.void:
    matches, paths = survey.s.matches, survey.paths
    start, end, flags = matches[match].start, matches[match].end, matches[match].flags
    paths[path].nils += flags & IS_NIL
    if not flags & HAS_CHILDREN or flags & HAS_TEXT:
        paths[path].text_bytes += end - start
    if flags & HAS_CHILDREN:
        paths[path].has_children = True
        paths[path].is_mixed |= flags & HAS_TEXT != 0
    elif start < end:
        data = survey.s.text.data if matches[match].kind == OWN_TEXT else survey.s.values.data
        paths[path].values += 1
        paths[path].blanks += matches[match].kind == OWN_TEXT and not flags & HAS_TEXT
        if paths[path].candidates:
            paths[path].candidates &= candidates_for(survey, path, data, start, end)
        if paths[path].values <= EXAMPLES:
            keep_example(survey, path, data, start, end)


@cfunc
@nogil
def keep_example(survey: Survey, path: Index, data: p_uchar, start: Index, end: Index) -> cython.void:
    """Apart from its caller, because a function that may take the GIL takes it whenever it returns."""
    with cython.gil:
        example = bytes(data[start : min(end, start + EXAMPLE_BYTES)]).decode(errors="ignore")
        survey.examples.setdefault(path, []).append(example)


@cfunc
@nogil
def candidates_for(survey: Survey, path: Index, data: p_uchar, start: Index, end: Index) -> cython.int:
    paths = survey.paths
    numeral = read_numeral(data, start, end)
    if numeral.whole == 0 or data[start] == ord("+"):
        return MAY_BE_BOOL * (spells(data, start, end, b"true", 4, 0) or spells(data, start, end, b"false", 5, 0))
    if numeral.end < end:
        if data[numeral.end] == ord("e"):
            return MAY_BE_FLOAT64 if paths[path].candidates & MAY_BE_FLOAT64 and prints_back(data, start, end) else 0
        return time_candidate(data, start, end)
    if numeral.whole > 1 and data[numeral.start] == ord("0"):
        return 0
    digit = numeral.start
    while digit < end and (data[digit] == ord("0") or data[digit] == ord(".")):
        digit += 1
    is_negative_zero: bint = digit == end and numeral.start > start
    if numeral.scale == 0:
        integer = parse_integer(data, start, end)
        if integer.found == NO_VALUE or is_negative_zero:
            return 0
        return MAY_BE_INT64 | MAY_BE_FLOAT64 * (-LARGEST_EXACT_FLOAT <= integer.number <= LARGEST_EXACT_FLOAT)
    found: cython.int = 0
    if (paths[path].scale == NONE or paths[path].scale == numeral.scale) and not is_negative_zero:
        paths[path].scale, paths[path].whole_digits = numeral.scale, max(paths[path].whole_digits, numeral.whole)
        found = MAY_BE_DECIMAL
    if paths[path].candidates & MAY_BE_FLOAT64 and (numeral.scale == 1 or data[end - 1] != ord("0")):
        is_plain: bint = numeral.whole + numeral.scale <= EXACT_DIGITS and digit - numeral.start <= 5
        found |= MAY_BE_FLOAT64 * (is_plain or prints_back(data, start, end))
    return found


@cfunc
@nogil
def prints_back(data: p_uchar, start: Index, end: Index) -> bint:
    if not is_float(data, start, end):
        return False
    with cython.gil:
        text = bytes(data[start:end]).decode()
        return repr(float(text)) == text


@cfunc
@nogil
def time_candidate(data: p_uchar, start: Index, end: Index) -> cython.int:
    found = parse_time(data, start, end).found
    if found == A_DATE:
        return MAY_BE_DATE
    if found == NO_VALUE or data[start + 10] != ord("T"):
        return 0
    return MAY_BE_TIMESTAMP if found == A_LOCAL_TIME else MAY_BE_TIMESTAMPTZ

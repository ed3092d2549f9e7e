"""Counts the records of a batch and the elements outside them."""

from __future__ import annotations

from typing import Final

import cython
from cython import cfunc

from .names import EMPTY, NONE
from .state import IS_REPLAYED, State
from .trie import RECORDS

MAX_TALLIES: Final = 1000


@cfunc
def tally_elements(s: State, tallies: dict[tuple[bytes, bytes, bool], int]) -> cython.void:
    """A name mostly has one parent, so it keeps its own count until the parent changes."""
    matches, rows = s.matches, s.names.rows
    counts: dict[int, int] = {}
    counting: list[int] = []
    for match in range(s.match_count):
        if matches[match].column > RECORDS or matches[match].flags & IS_REPLAYED:
            continue
        name, owner = matches[match].name, matches[match].owner
        parent: cython.int = 2 * (EMPTY if owner == NONE else matches[owner].name) + matches[match].column
        if not rows[name].tallied:
            counting.append(name)
        elif rows[name].tallied_parent != parent:
            hand_in(s, name, counts)
        rows[name].tallied_parent = parent
        rows[name].tallied += 1
    for counted in counting:
        hand_in(s, counted, counts)
    for key, count in counts.items():
        named = s.names.text(key >> 33), s.names.text(key & 0x7FFFFFFF), bool(key >> 32 & 1)
        if named in tallies or len(tallies) < MAX_TALLIES * (1 + named[2]):
            tallies[named] = tallies.get(named, 0) + count


@cfunc
def hand_in(s: State, name: cython.int, counts: dict[int, int]) -> cython.void:
    key = cython.cast(cython.longlong, s.names.rows[name].tallied_parent) << 32 | name
    counts[key] = counts.get(key, 0) + s.names.rows[name].tallied
    s.names.rows[name].tallied = 0

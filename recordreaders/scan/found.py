"""What a path found in a batch of records, whether the scanner looked for it or lxml."""

from collections.abc import Sequence
from typing import Protocol

import pyarrow as pa

from recordreaders.model.job import Field
from recordreaders.model.types import MARKUP_TYPES
from recordreaders.scan.native import core
from recordreaders.scan.program import Slot


class Found(Protocol):
    """A row for each row of the owner or, for a list, for each match."""

    count: int
    match_count: int
    offsets: pa.Array | None  # of a list
    repeated: Sequence[int]  # rows that are no list and had several matches

    def child(self, name: str, field: Field) -> "Found": ...

    def presence(self, nil_counts: bool) -> pa.Array: ...

    def texts(self) -> tuple["core.Spans", list[int]]:
        """The texts, and the rows where an element's own text is mixed with children."""


class Scanned:
    def __init__(self, matches: "core.Matches", slot: Slot, field: Field, owner_rows: int) -> None:
        self._matches, self._slot, self._is_markup, self.offsets = matches, slot, field.type in MARKUP_TYPES, None
        if field.is_list:
            self.column, offsets = matches.listed(slot.column, owner_rows, pa.allocate_buffer)
            self.offsets = pa.Array.from_buffers(pa.int32(), owner_rows + 1, [None, offsets])
        else:
            self.column = matches.single(slot.column, owner_rows)
        self.count, self.match_count = self.column.count, matches.count(slot.column)
        self.repeated: Sequence[int] = self.column.repeated

    def child(self, name: str, field: Field) -> Found:
        return Scanned(self._matches, self._slot.slots[name], field, self.count)

    def presence(self, nil_counts: bool) -> pa.Array:
        return pa.Array.from_buffers(
            pa.bool_(), self.count, [None, self.column.presence(nil_counts, pa.allocate_buffer)]
        )

    def texts(self) -> tuple["core.Spans", list[int]]:
        if self._is_markup:
            return self.column.markup(), []
        return self.column.texts(self._slot.kind in ("text", "own_text"))

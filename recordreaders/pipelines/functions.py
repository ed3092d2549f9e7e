"""A streaming job's own functions, and what comes of calling them."""

import dataclasses
import os
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any

import pyarrow as pa

from recordreaders.errors import JobError
from recordreaders.model.instances import batch_of
from recordreaders.sinks.sink import Part

# A struct as it was when it was given, since a function may go on to change it: its place in `Structs`, and its values.
Snapshot = tuple[int, tuple[Any, ...]]


@dataclass
class Produce:
    """What a piece of work has given."""

    rows: list[tuple[str, pa.RecordBatch]] = field(default_factory=list)  # by table
    snapshots: list[Snapshot] = field(default_factory=list)  # in place of rows, if a reducer follows
    parts: list[Part] = field(default_factory=list)  # in place of rows, if the task has written them
    row_counts: Counter[str] = field(default_factory=Counter)
    counters: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Produce") -> None:
        self.rows += other.rows
        self.snapshots += other.snapshots
        self.parts += other.parts
        self.row_counts.update(other.row_counts)
        self.counters.update(other.counters)

    def without_data(self) -> "Produce":
        return dataclasses.replace(self, rows=[], snapshots=[])


@dataclass
class Structs:
    """The dataclasses that a function may give. Each is a table, under its own name."""

    attribute: str  # of the job, that declares them
    schemas: dict[type, pa.Schema]
    table: str | None = None  # another name, where there is only one

    @property
    def tables(self) -> dict[str, pa.Schema]:
        return {self.table or struct.__name__: schema for struct, schema in self.schemas.items()}

    @cached_property
    def _kinds(self) -> list[tuple[type, list[str]]]:
        return [(struct, schema.names) for struct, schema in self.schemas.items()]

    @cached_property
    def _getters(self) -> dict[type, tuple[int, Callable[[Any], tuple[Any, ...]]]]:
        # Given one name, attrgetter would return no tuple.
        return {
            struct: (place, attrgetter(*names, *names[:1] * (len(names) == 1)))
            for place, (struct, names) in enumerate(self._kinds)
        }

    def snapshots(self, given: Any) -> list[Snapshot]:
        """Of what a function has returned: None, a struct, or any number of them."""
        getters, taken = self._getters, []
        for struct in given if type(given) not in getters and isinstance(given, Iterable) else (given,):
            if known := getters.get(type(struct)):
                taken.append((known[0], known[1](struct)))
            elif struct is not None:
                name, declared = type(struct).__name__, " or ".join(self.tables)
                remedy = f"Set `{self.attribute} = {name}` in the job, or annotate the function's result."
                is_struct = dataclasses.is_dataclass(struct)
                raise JobError(f"the job gave a {name}, not a {declared}", remedy if is_struct else "Give dataclasses.")
        return taken

    def restored(self, snapshot: Snapshot) -> Any:
        """Not through `__init__`, which has had its effect."""
        kind, names = self._kinds[snapshot[0]]
        struct: Any = object.__new__(kind)
        for name, value in zip(names, snapshot[1], strict=False):
            object.__setattr__(struct, name, value)
        return struct

    def rows(self, snapshots: Sequence[Snapshot]) -> Produce:
        batches = [
            (name, batch_of([values for kind, values in snapshots if kind == place], schema))
            for place, (name, schema) in enumerate(self.tables.items())
        ]
        return produce_of(batches)


def produce_of(batches: list[tuple[str, pa.RecordBatch]]) -> Produce:
    filled = [(name, batch) for name, batch in batches if batch.num_rows]
    return Produce(filled, row_counts=Counter({name: batch.num_rows for name, batch in filled}))


@dataclass
class Functions:
    """Picklable if the job is. Only one thread of a process may call them."""

    name: str
    struct: type
    mapped: Structs
    reduced: Structs
    counters: Counter[str]  # the one that the job adds to
    map: Callable[[Any], Any] | None = None
    map_batch: Callable[[pa.RecordBatch], Any] | None = None
    key: tuple[str, ...] = ()
    combine: Callable[[Any, Iterable[Any]], Any] | None = None
    reduce: Callable[[Any, Iterable[Any]], Any] | None = None

    @property
    def tables(self) -> dict[str, pa.Schema]:
        """Of the job's output."""
        return (self.reduced if self.reduce else self.mapped).tables

    def take_counters(self) -> Counter[str]:
        taken = self.counters.copy()
        self.counters.clear()
        return taken


def described(error: Exception) -> str:
    """An exception of the job's, with the last line outside this package that it passed."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(package)]
    own = [frame for frame in frames if frame.filename == frames[0].filename and frame.filename != "<string>"] or frames
    place = f" ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"

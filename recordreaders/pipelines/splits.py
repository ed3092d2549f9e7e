"""Splits, what comes of them, and the proof that they fit together.

From the middle of a source nobody can tell a record's start tag from one in a comment or in another record. So
a split guesses where its first record starts, and in what context; it reads on to the first record that starts at or
after its end; and `prove` accepts its work only if it began exactly where the split before it ended.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pyarrow as pa

from recordreaders.errors import DataError
from recordreaders.scan.context import Context
from recordreaders.scan.feeder import NEVER
from recordreaders.sources.source import Input, Source, Text


class Guess(NamedTuple):
    """How to find a split's beginning. With an anchor, splits are cut at that ancestor of the records."""

    context: Context = Context()
    anchor: bytes | None = None
    is_passing: bool = False  # the anchor is no ancestor: it only fills a long stretch without records

    @property
    def anchor_depth(self) -> int:
        return len(self.context.ancestors) + 1 if self.anchor else 0


@dataclass(frozen=True)
class Boundary:
    offset: int = 0
    context: Context = Context()  # noqa: RUF009
    # Later records that are already known to be broken. Only saves work, and so is no part of equality.
    doomed: tuple[tuple[int, DataError], ...] = field(default=(), compare=False)
    passing: Guess | None = field(default=None, compare=False)  # for the next splits, after one without records


@dataclass(frozen=True)
class Group:
    """A task of whole inputs or sources, which has nothing to guess."""

    members: tuple[Input | Source, ...]
    size: int
    table: int = 0
    first_record: int | None = None  # known once proven


@dataclass(frozen=True)
class Split:
    """A task that owns the records that start in `start <= offset < end`."""

    source: Source
    start: int
    end: int
    table: int = 0
    guess: Guess = Guess()  # noqa: RUF009
    begin: Boundary | None = None  # where it is known
    first_record: int | None = None
    first_line: int = 0
    is_exact: bool = False  # `end` is itself a proven boundary, which the task must reach
    shared: Text | None = None  # a stream that the planner has opened for all its splits

    @property
    def size(self) -> int:
        return min(self.end, self.source.size or NEVER) - self.start


Task = Group | Split


class Reject(NamedTuple):
    error: DataError  # until proven, its line counts from where the task began
    raw: bytes
    length: int  # in the source; `raw` is cut short only for a record past the size limit
    row: int  # how many well-formed records of its outcome come before it
    kind: str  # `value` (it is one of those records), `syntax`, `cut_off`, or `fatal` if no run can go on


@dataclass
class Outcome:
    """A task's results for one batch. A task gives one or more, each taking up where the last ended."""

    table: int = 0
    begin: Boundary | None = None  # where the task began
    end: Boundary | None = None  # None at the end of a source
    is_at_stop: bool = False  # `end` is at a record, an anchor or a DOCTYPE, where another split may begin
    line_feeds: int = 0  # since the task began
    content: Any = None
    is_last: bool = False  # of its task
    records: int = 0  # those that are well-formed
    first_record: int = 0  # set by `prove`
    keep: pa.Array | None = None  # which of them became rows, if not all
    rejects: list[Reject] = field(default_factory=list)
    nulled: list[tuple[int, str]] = field(default_factory=list)
    matched: set[str] = field(default_factory=set)
    names: dict[tuple[bytes, bytes, bool], int] = field(default_factory=dict)
    changes: Counter[str] = field(default_factory=Counter)  # what reading the sources did to their text
    sources: int = 0  # how many were begun
    stored_bytes: int = 0
    sample: bytes = b""  # the markup of the first records

    @property
    def weight(self) -> int:
        """Roughly the memory that it holds."""
        is_arrow = isinstance(self.content, pa.RecordBatch)
        held = self.content.get_total_buffer_size() if is_arrow else getattr(self.content, "weight", 0)
        return held + sum(len(reject.raw) + 500 for reject in self.rejects)

    def rows_before(self, record: int) -> int:
        return record if self.keep is None else int(self.keep.slice(0, record).true_count)


@dataclass
class Progress:
    """How far one table is proven."""

    position: Boundary | None = None  # in the source of the last split
    line: int = 0
    records: int = 0


def prove(
    attempts: Iterable[tuple[Task, Iterable[Outcome]]],
    run_again: Callable[[Task], Iterable[Outcome]],
    progress: list[Progress],
) -> Iterator[tuple[Task, Outcome]]:
    """The outcomes that hold every record exactly once, in order, each with a task that needs no guess to give it."""
    for task, outcomes in attempts:
        proven = progress[task.table]
        if isinstance(task, Group):
            yield from _accept(replace(task, first_record=proven.records), outcomes, proven, 0)
            continue
        if task.start == 0:
            proven.position, proven.line = Boundary(), 0
        is_first_attempt = True
        while proven.position is not None and proven.position.offset < task.end:
            known = replace(task, begin=proven.position, first_record=proven.records, first_line=proven.line)
            if not is_first_attempt and (proven.position.passing or task.guess.is_passing):
                known = replace(known, guess=proven.position.passing or Guess(proven.position.context))
            yield from _accept(known, outcomes if is_first_attempt else run_again(known), proven, proven.line)
            is_first_attempt = False


def _accept(task: Task, outcomes: Iterable[Outcome], proven: Progress, line: int) -> Iterator[tuple[Task, Outcome]]:
    for outcome in outcomes:
        if isinstance(task, Split) and outcome.begin != task.begin:
            return
        outcome.first_record, outcome.rejects = proven.records, [moved(reject, line) for reject in outcome.rejects]
        proven.position, proven.line = outcome.end, line + outcome.line_feeds
        proven.records += outcome.records
        yield task, outcome


def moved(reject: Reject, lines: int) -> Reject:
    error = reject.error
    return reject._replace(
        error=DataError(error.reason, error.remedy, error.source, error.offset, (error.line or 0) + lines)
    )

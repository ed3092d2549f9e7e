"""Cutting inputs into tasks, and running those through an engine until all is proven."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import cast

from recordreaders.errors import Error, JobError
from recordreaders.model.sizes import KB, MB
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.rounds import Rounds
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Boundary, Group, Guess, Outcome, Progress, Split, Task, prove
from recordreaders.scan.feeder import NEVER
from recordreaders.sources.kinds import FileInput
from recordreaders.sources.source import Input, Source, Text, read_range
from recordreaders.sources.texts import ReleasedError
from recordreaders.sources.threads import decompressed_on
from recordreaders.sources.unpacking import UnpackedSource

IN_MEMORY_SPLIT = 8 * MB  # for tasks whose rows wait in memory for their turn
_COST_OF_A_FILE = 4 * KB
_INDEXED_BLOCKS_A_SPLIT = 16
_SMALLEST_STRETCH, _LARGEST_STRETCH = MB, 64 * MB  # of a bzip2 file, for a task that indexes it


class Plan:
    """Tasks are made as they are asked for, so that they can use what has been proven meanwhile.

    `whole_streams` gives each input that cannot seek to one task. Otherwise one reader cuts it for all workers.
    """

    def __init__(
        self, scan: Scan, inputs: Sequence[Input], engine: Engine, split_size: int, whole_streams: bool = False
    ) -> None:
        self._scan, self._inputs, self._engine, self._split_size = scan, inputs, engine, split_size
        self._whole_streams = whole_streams or not engine.shares_memory
        self._progress = [Progress() for _ in scan.jobs]
        self._guesses: list[Guess] = []  # for the source that is being cut, by table
        self._cutting: Source | None = None
        self._proving: list[Source | None] = [None for _ in scan.jobs]
        self._shared: list[tuple[Source, Text]] = []  # the streams that are open, in order

    def run(self, task: Callable[[Task], Iterable[Outcome]]) -> Generator[tuple[Task, Outcome], None, None]:
        """The proven outcomes of `task`, which is the scan's own or passes its outcomes on."""

        def run_again(again: Task) -> Iterator[Outcome]:
            with closing(self._engine.map(task, [again])) as attempts:
                yield from next(attempts)[1]

        rounds = None if self._engine.shares_memory else Rounds(self._scan, self._engine, task, self._progress)
        attempt = rounds.attempts if rounds else partial(self._engine.map, task)
        with closing(self.tasks()) as tasks, closing(attempt(tasks)) as attempts:
            try:
                for known, outcome in prove(attempts, rounds.run_again if rounds else run_again, self._progress):
                    self._learn(known, outcome)
                    yield known, outcome
            finally:
                while self._shared:
                    self._shared.pop()[1].close()

    def _learn(self, task: Task, outcome: Outcome) -> None:
        if isinstance(task, Group):
            return
        self._proving[task.table] = task.source
        if task.source is self._cutting and outcome.end and (outcome.is_at_stop or outcome.end.passing):
            self._guesses[task.table] = self._scan.better_guess(self._guesses[task.table], outcome.end, task.table)
        if task.shared:
            while self._shared[0][0] is not task.source:
                self._shared.pop(0)[1].close()
            task.shared.release(min(self._proven_offset(task.source, table) for table in range(len(self._proving))))

    def _proven_offset(self, source: Source, table: int) -> int:
        position = self._progress[table].position
        return 0 if self._proving[table] is not source else position.offset if position else NEVER

    def _known_begin(self, source: Source, start: int, table: int) -> Boundary | None:
        """There is nothing to guess if the splits before are proven, as they always are with one worker."""
        position = self._progress[table].position
        return position if self._proving[table] is source and position and position.offset >= start else None

    def tasks(self) -> Generator[Task, None, None]:
        members: list[Input | Source] = []
        size = 0

        def groups() -> Iterator[Group]:
            nonlocal members, size
            if members:
                yield from (Group(tuple(members), size, table) for table in range(len(self._scan.jobs)))
            members, size = [], 0

        try:
            for member, member_size in self._members():
                if member_size is None:
                    yield from groups()
                    yield from self._splits(cast(Source, member))
                    continue
                members.append(member)
                size += member_size + _COST_OF_A_FILE
                if size >= self._split_size:
                    yield from groups()
        except Error:
            yield from groups()  # an error comes in its turn, however the inputs are grouped
            raise
        yield from groups()

    def _members(self) -> Iterator[tuple[Input | Source, int | None]]:
        """What goes whole into a group, with its size; or a source to cut, without one."""
        for one in self._inputs:
            if not (one.can_be_reread or self._engine.shares_memory):
                raise JobError(
                    f"{one.name} can be read only by this process", "Save it to a file that the cluster can read."
                )
            text_size = one.text_size
            if one.can_be_reread and text_size is not None and text_size <= self._split_size:
                yield one, text_size
                continue
            for source in self._sources(one):
                is_bound_here = source.size is None or isinstance(source, UnpackedSource)
                if self._whole_streams and one.can_be_reread and is_bound_here:
                    indexed = self._indexed(one, source)
                    yield (indexed, None) if indexed else (one, text_size or self._split_size)
                    break
                yield source, source.size if source.size is not None and source.size <= self._split_size else None

    def _sources(self, one: Input) -> Iterator[Source]:
        is_only_looked_at = self._whole_streams and one.can_be_reread
        return decompressed_on(1 if is_only_looked_at else self._engine.workers, one.sources(self._scan.jobs[0]))

    def _indexed(self, one: Input, source: Source) -> Source | None:
        """A bzip2 file as a source that any process can read any part of. Finding its blocks is a pass of its own."""
        if not (isinstance(one, FileInput) and isinstance(source, UnpackedSource) and source.layers == ("bzip2",)):
            return None
        if self._engine.shares_memory and len(self._inputs) >= 2 * self._engine.workers:
            return None  # whole files keep the workers busy, without that pass
        from recordreaders.sources.bzip2_index import Stretch, index_stretch, indexed

        step = min(max(one.size // (2 * self._engine.workers), _SMALLEST_STRETCH), _LARGEST_STRETCH)
        stretches = [Stretch(one.file, start, start + step) for start in range(0, one.size, step)]
        with closing(self._engine.map(index_stretch, stretches)) as attempts:
            entries = (entry for _, found in attempts for part in found for entry in part)
            return indexed(one.file, source, entries, self._split_size // _INDEXED_BLOCKS_A_SPLIT)

    def _splits(self, source: Source) -> Iterator[Split]:
        tables = range(len(self._scan.jobs))
        text = source.open()
        shared, size = (
            (text, min(self._split_size, IN_MEMORY_SPLIT)) if source.size is None else (None, self._split_size)
        )
        self._cutting, self._guesses = source, [self._first_guess(source, text, table) for table in tables]
        if shared:
            self._shared.append((source, shared))
        else:
            text.close()
        start = 0
        while start == 0 or (_has_text_at(text, start) if shared else start < (source.size or 0)):
            # Whoever has the last split reads to the end, however many comments follow the last record.
            end = start + size if shared or start + size < (source.size or 0) else NEVER
            for table in tables:
                begin = self._known_begin(source, start, table)
                yield Split(source, start, end, table, self._guesses[table], begin, shared=shared)
            proven = min(self._proven_offset(source, table) for table in tables)
            if NEVER in (proven, end):
                return
            start = max(end, proven - proven % size)
            start = start if shared else min(start, (source.size or 0) - 1)
        if shared:
            yield from (Split(source, start, NEVER, table, self._guesses[table], shared=shared) for table in tables)

    def _first_guess(self, source: Source, text: Text, table: int) -> Guess:
        try:
            return self._scan.first_guess(source, text, table)
        except Error:
            return Guess()  # the first split meets the same error, in its turn


def _has_text_at(text: Text, offset: int) -> bool:
    try:
        return bool(read_range(text, offset, 1))
    except ReleasedError:
        return True  # a record that is longer than a split has been proven past it
    except Error:
        return False  # the last split meets the same error, in its turn

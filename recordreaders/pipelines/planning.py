"""Cutting inputs into tasks, and running those through an engine until all is proven."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing

from recordreaders.errors import Error, JobError
from recordreaders.model.sizes import KB, MB
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Group, Guess, Outcome, Progress, Split, Task, prove
from recordreaders.scan.feeder import NEVER
from recordreaders.sources.source import Input, Source, Text, read_range

IN_MEMORY_SPLIT = 8 * MB  # for tasks whose rows wait in memory for their turn
_COST_OF_A_FILE = 4 * KB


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

    def run(self, task: Callable[[Task], Iterable[Outcome]]) -> Generator[tuple[Task, Outcome], None, None]:
        """The proven outcomes of `task`, which is the scan's own or passes its outcomes on."""

        def run_again(again: Task) -> Iterator[Outcome]:
            with closing(self._engine.map(task, [again])) as attempts:
                yield from next(attempts)[1]

        with closing(self._engine.map(task, self.tasks())) as attempts:
            for known, outcome in prove(attempts, run_again, self._progress):
                self._learn(known, outcome)
                yield known, outcome

    def _learn(self, task: Task, outcome: Outcome) -> None:
        if isinstance(task, Group):
            return
        self._proving[task.table] = task.source
        if task.source is self._cutting and outcome.end and outcome.is_at_stop:
            self._guesses[task.table] = self._scan.better_guess(
                self._guesses[task.table], outcome.end.context, task.table
            )
        if task.shared:
            task.shared.release(min(self._proven_offset(task.source, table) for table in range(len(self._proving))))

    def _proven_offset(self, source: Source, table: int) -> int:
        position = self._progress[table].position
        return 0 if self._proving[table] is not source else position.offset if position else NEVER

    def tasks(self) -> Iterator[Task]:
        members: list[Input | Source] = []
        size = 0
        for member, member_size in self._members():
            if member_size is not None:
                members.append(member)
                size += member_size + _COST_OF_A_FILE
            if members and (member_size is None or size >= self._split_size):
                yield from (Group(tuple(members), size, table) for table in range(len(self._scan.jobs)))
                members, size = [], 0
            if member_size is None:
                yield from self._splits(member)  # type: ignore[arg-type]
        if members:
            yield from (Group(tuple(members), size, table) for table in range(len(self._scan.jobs)))

    def _members(self) -> Iterator[tuple[Input | Source, int | None]]:
        """What goes whole into a group, with its size; or a source to cut, without one."""
        for one in self._inputs:
            if not (one.can_be_reread or self._engine.shares_memory):
                raise JobError(
                    f"{one.name} can be read only by this process", "Save it to a file that the cluster can read."
                )
            if one.can_be_reread and one.text_size is not None and one.text_size <= self._split_size:
                yield one, one.text_size
                continue
            for source in one.sources(self._scan.jobs[0]):
                if self._whole_streams and one.can_be_reread and (source.size is None or source.member):
                    yield one, one.text_size or self._split_size
                    break
                if source.size is not None and source.size <= self._split_size:
                    yield source, source.size
                else:
                    yield source, None

    def _splits(self, source: Source) -> Iterator[Split]:
        tables = range(len(self._scan.jobs))
        text = source.open()
        shared, size = (
            (text, min(self._split_size, IN_MEMORY_SPLIT)) if source.size is None else (None, self._split_size)
        )
        self._cutting, self._guesses = source, [self._first_guess(source, text, table) for table in tables]
        if not shared:
            text.close()
        start = 0
        while start == 0 or (_has_text_at(text, start) if shared else start < (source.size or 0)):
            # Whoever has the last split reads to the end, however many comments follow the last record.
            end = start + size if shared or start + size < (source.size or 0) else NEVER
            for table in tables:
                yield Split(source, start, end, table, self._guesses[table], shared=shared)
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
    except Error:
        return False  # the last split meets the same error, in its turn

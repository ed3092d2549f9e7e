"""A plan that can begin in the middle of its inputs, and tells where it could begin again."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.loading.progress import Place
from recordreaders.pipelines.planning import Plan
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Boundary, Group, Outcome, Progress, Split, Task
from recordreaders.sources.ahead import read_ahead
from recordreaders.sources.memory import in_memory
from recordreaders.sources.source import Input, Source


class ResumedPlan(Plan):
    """Of one table, on one machine. With `whole_files`, no source is cut."""

    def __init__(
        self, scan: Scan, inputs: Sequence[Input], engine: Engine, split_size: int, place: Place, whole_files: bool
    ) -> None:
        super().__init__(scan, inputs, engine, split_size)
        self._place, self._whole_files = place, whole_files
        self._unfinished: deque[tuple[int, int]] = deque()  # the number of an input, and of a source in it
        self._begin = Boundary(place.offset, place.context) if place.offset else None
        self._progress[0] = Progress(self._begin, place.line, place.records)

    def steps(self, run: Callable[[Task], Iterable[Outcome]]) -> Generator[tuple[Outcome, Place | None], None, None]:
        """Each proven outcome, with the place after it. There is none inside a group."""
        with closing(self.run(run)) as proven:
            for task, outcome in proven:
                records = outcome.first_record + outcome.records
                if isinstance(task, Split) and (end := outcome.end):
                    line = task.first_line + outcome.line_feeds
                    yield outcome, Place(*self._unfinished[0], end.offset, end.context, line, records)
                elif outcome.is_last:
                    for _ in task.members if isinstance(task, Group) else [task]:
                        one, source = self._unfinished.popleft()
                    yield outcome, Place(one, source + 1, records=records)
                else:
                    yield outcome, None

    def _members(self) -> Iterator[tuple[Input | Source, int | None]]:
        """Every input is opened here: a group is committed whole, and a small file may unpack to any size."""
        place = self._place
        for number, one in enumerate(read_ahead(self._inputs[place.input :]), place.input):
            for count, source in islice(enumerate(self._sources(one)), place.source * (number == place.input), None):
                self._unfinished.append((number, count))
                if self._whole_files and source.size is None:  # a stream can be read only until the next is asked for
                    source = in_memory(source, self._scan.jobs[0].limits.record_size)
                is_whole = source.size is not None and (self._whole_files or source.size <= self._split_size)
                yield source, source.size if is_whole else None

    def _splits(self, source: Source) -> Iterator[Split]:
        """A stream has to be unpacked up to the place, but is not scanned."""
        begin, self._begin = self._begin, None
        if begin and source.size is not None:
            self._proving[0] = source  # which makes the plan leap there
        for split in super()._splits(source):
            if begin is None or split.start > begin.offset:
                yield split
            elif split.end > begin.offset:
                yield replace(split, start=begin.offset, begin=begin)
            elif split.shared:
                split.shared.release(split.end)

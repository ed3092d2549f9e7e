"""The passes that come before the mappers, taken apart so that a cluster's steps can run them.

Planning asks its engine for two things: the blocks of each large bzip2 file, and the boundaries of all splits. These
engines note such a question for a step's mappers, and give their answers when the step's reducer plans again.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from typing import Any

from recordreaders.engines.local import LocalEngine
from recordreaders.pipelines.engine import Result, Work
from recordreaders.pipelines.planning import Plan
from recordreaders.pipelines.scan import Scan
from recordreaders.sources.bzip2_index import Stretch, index_stretch
from recordreaders.sources.source import Input

Attempts = Sequence[tuple[Any, Any]]


class ForOthers(LocalEngine):
    """Works on this machine's threads, but has tasks planned so that any process can run them."""

    shares_memory = False


class _UnansweredError(Exception):
    pass


class Recorder(ForOthers):
    """Notes the scan that it is asked for, and runs nothing. `blocks` is what has come of the stretches."""

    def __init__(self, blocks: Attempts = ()) -> None:
        super().__init__(1)
        self._blocks = blocks
        self.run: Callable[[Any], Iterable[Any]] | None = None
        self.tasks: list[Any] = []

    def map(
        self, run: Callable[[Work], Iterable[Result]], tasks: Iterable[Work]
    ) -> Generator[tuple[Work, Iterable[Result]], None, None]:
        self.tasks = list(tasks)
        if run is not index_stretch:
            self.run = run
        elif known := [attempt for attempt in self._blocks if attempt[0].file.name == self.tasks[0].file.name]:
            yield from known
        else:
            raise _UnansweredError


def stretches_to_index(scan: Scan, inputs: Sequence[Input], split_size: int) -> list[Stretch]:
    stretches = {}
    for one in inputs:
        with closing(Recorder()) as engine, closing(Plan(scan, [one], engine, split_size).tasks()) as tasks:
            with suppress(_UnansweredError):
                next(tasks, None)
            stretches[one.name] = engine.tasks
    return [stretch for own in stretches.values() for stretch in own]


class Replayer(ForOthers):
    """Answers first with what the mappers made of the recorded splits. One that guessed wrongly is run here."""

    def __init__(self, attempts: Attempts) -> None:
        super().__init__()
        self._recorded = attempts

    def map(
        self, run: Callable[[Work], Iterable[Result]], tasks: Iterable[Work]
    ) -> Generator[tuple[Work, Iterable[Result]], None, None]:
        recorded, self._recorded = self._recorded, ()
        yield from recorded or super().map(run, tasks)

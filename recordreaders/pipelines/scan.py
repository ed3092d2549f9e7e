"""The task that every pipeline over XML starts from: a split or a group of inputs in, outcomes out."""

import re
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from recordreaders.model.job import Job
from recordreaders.model.sizes import MB
from recordreaders.pipelines.joining import joined_roots, read_joined
from recordreaders.pipelines.markers import BETWEEN_RECORDS, MarkerWalk, begin_pattern
from recordreaders.pipelines.searching import record_names, search, start_tag
from recordreaders.pipelines.splits import Boundary, Group, Guess, Outcome, Split, Task
from recordreaders.pipelines.walk import Walk, WrongGuessError
from recordreaders.scan.context import AFTER_ROOT, Context
from recordreaders.scan.feeder import Feeder
from recordreaders.scan.harvest import Harvester
from recordreaders.sources.source import Input, Source, Text, each_source
from recordreaders.sources.texts import ReleasedError

_GUESSES = 50
_HEAD = MB


@dataclass
class Scan:
    """Picklable. There is a job for each table, and a task reads for one of them."""

    jobs: Sequence[Job]
    make_harvester: Callable[[Job], Harvester]
    is_lenient: bool = False  # bad records are set aside, and do not end the task
    _idle: dict[int, list[tuple[Harvester, Feeder]]] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": {}}

    def task(self, task: Task) -> Generator[Outcome, None, None]:
        """A split that finds no beginning, or is no longer needed, gives nothing."""
        with self._tools(task.table) as tools:
            if isinstance(task, Group):
                job, start_walk = self.jobs[task.table], partial(self._walk, tools, task.table)
                if job.begin is None:
                    yield from read_joined(task.members, job, start_walk, partial(_read_each, job))
                else:
                    yield from _read_each(job, task.members, walk := start_walk())
                    yield walk.finish()
                return
            try:
                with nullcontext(task.shared) if task.shared else closing(task.source.open()) as text:
                    yield from self._read_split(task, text, tools)
            except ReleasedError:
                return

    def roots(self, run: list[Source]) -> list[bytes] | None:
        """See `joined_roots`."""
        with self._tools(0) as tools:
            return joined_roots(run, self.jobs[0], self._walk(tools, 0))

    def _walk(self, tools: tuple[Harvester, Feeder], table: int) -> Walk:
        return (MarkerWalk if self.jobs[table].begin else Walk)(*tools, table, self.is_lenient)

    def _read_split(self, split: Split, text: Text, tools: tuple[Harvester, Feeder]) -> Iterator[Outcome]:
        start, known = split.start, split.begin or (None if split.start else Boundary())
        for _ in range(_GUESSES):
            begin = known or self._guess_begin(split, text, start)
            if begin is None:
                return
            walk = self._walk(tools, split.table)
            try:
                anchor_depth = split.guess.anchor_depth
                yield from walk.read(
                    split.source, text, begin, split.end, anchor_depth, not known, is_exact=split.is_exact
                )
            except WrongGuessError as wrong:
                start = max(wrong.offset, begin.offset + 1)
            else:
                yield walk.finish()
                return

    def candidates(self, split: Split) -> bytes:
        """A pattern for the places where the split might begin."""
        job, (context, anchor, is_passing) = self.jobs[split.table], split.guess
        if job.begin:
            return begin_pattern(job.begin)
        choices = [rb"<%s(?=[\s/>])" % re.escape(anchor)] if anchor else []
        choices += [start_tag(record_names(job))] if is_passing or not anchor else []
        choices += [rb"(?P<doctype><!DOCTYPE)"] if context.doctype else []
        return choices[0] if len(choices) == 1 else rb"(?=<)(?:%s)" % b"|".join(choices)

    def _guess_begin(self, split: Split, text: Text, start: int) -> Boundary | None:
        offset, _, kind = next(search(text, self.candidates(split), start, split.end), (0, 0, "end"))
        if kind == "end":
            return None
        context = BETWEEN_RECORDS if self.jobs[split.table].begin else split.guess.context
        return Boundary(offset, Context(phase=AFTER_ROOT) if kind == "doctype" else context)

    def first_guess(self, source: Source, text: Text, table: int) -> Guess:
        """From the head of a source: the context of its first record, and how that has changed a little further on."""
        if self.jobs[table].begin:
            return Guess()
        guess, at = None, Boundary()
        with self._tools(table) as (harvester, feeder):
            for stop in (1, _HEAD) if feeder.program.ancestor else (1,):
                walk = Walk(Harvester(harvester.job), feeder, table, self.is_lenient)
                deque(walk.read(source, text, at, stop, is_probe=True), 0)
                if (end := walk.finish().end) is None:
                    break
                guess, at = self.better_guess(guess, end, table), end
        return guess or Guess()

    def better_guess(self, guess: Guess | None, reached: Boundary, table: int) -> Guess:
        """Where fields want ancestors' values and the ancestors change, cut at the outermost that does."""
        if reached.passing:
            return reached.passing
        seen = reached.context._replace(phase=AFTER_ROOT)
        with self._tools(table) as (_, feeder):
            wants_ancestors = feeder.program.ancestor
        if guess and guess.context.doctype and not seen.doctype and not seen.ancestors:
            return guess  # a DOCTYPE is about to be read
        if guess is None or guess.is_passing or not wants_ancestors:
            return Guess(seen)
        for depth, (old, new) in enumerate(zip(guess.context.ancestors, seen.ancestors, strict=False)):
            if (old.tag, old.children) != (new.tag, new.children):
                return Guess(seen._replace(ancestors=seen.ancestors[:depth]), new.name)
        return (
            Guess(seen._replace(ancestors=seen.ancestors[: len(guess.context.ancestors)]), guess.anchor)
            if guess.anchor
            else Guess(seen)
        )

    @contextmanager
    def _tools(self, table: int) -> Iterator[tuple[Harvester, Feeder]]:
        """Used again by later tasks, because touching fresh memory costs as much as scanning it."""
        idle = self._idle.setdefault(table, [])
        try:
            tools = idle.pop()
        except IndexError:
            harvester = self.make_harvester(self.jobs[table])
            tools = harvester, Feeder(harvester.program)
        yield tools
        tools[1].shrink()
        idle.append(tools)


def _read_each(job: Job, members: Sequence[Input | Source], walk: Walk) -> Iterator[Outcome]:
    for source in each_source(members, job):
        with closing(source.open()) as text:
            for outcome in walk.read(source, text):
                text.release(outcome.end.offset if outcome.end else 0)
                yield outcome
        if walk.has_failed:
            return

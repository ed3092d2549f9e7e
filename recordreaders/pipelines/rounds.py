"""Guessing again for many splits at once, where running them again one by one would leave a cluster idle.

Only `prove` decides what counts. This just sees to it that an attempt which begins at the right place is at hand.
"""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple

from recordreaders.pipelines.engine import Engine, Result
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Boundary, Guess, Outcome, Progress, Split, Task

_AHEAD = 512  # tasks whose guesses are checked in a round
_LEAST_REACH = 16  # of a new guess


@dataclass
class Finished(Generic[Result]):
    """Results that can be read again, and the exception that followed them."""

    results: list[Result]
    error: Exception | None = None

    @staticmethod
    def of(make: Callable[[], Iterable[Result]]) -> "Finished[Result]":
        finished = Finished[Result]([])
        try:
            for result in make():
                finished.results.append(result)
        except Exception as error:
            finished.error = error
        return finished

    def __iter__(self) -> Iterator[Result]:
        yield from self.results
        if self.error:
            raise self.error


class _Attempt(NamedTuple):
    task: Task
    outcomes: Finished[Outcome]

    @property
    def begin(self) -> Boundary | None:
        return self.outcomes.results[0].begin if self.outcomes.results else None

    @property
    def end(self) -> Boundary | None:
        return self.outcomes.results[-1].end if self.outcomes.results else None


@dataclass
class _Chain:
    """How far the splits of one source and table fit together."""

    position: Boundary | None
    is_sure: bool = True
    guess: Guess | None = None  # a better one, for the splits that follow


class Rounds:
    def __init__(
        self, scan: Scan, engine: Engine, run: Callable[[Task], Iterable[Outcome]], progress: list[Progress]
    ) -> None:
        self._scan, self._engine, self._run, self._progress = scan, engine, run, progress
        self._ahead: deque[list[_Attempt]] = deque()  # all attempts at each of the next tasks
        self._planned: Iterator[_Attempt] = iter(())
        self._failure: Exception | None = None
        self._since_round = 0
        self._proving: Split | None = None  # as it was planned

    def attempts(self, tasks: Iterable[Task]) -> Generator[tuple[Task, Iterable[Outcome]], None, None]:
        with closing(self._attempt(tasks)) as self._planned:
            while self._look_ahead(1):
                attempts = self._ahead.popleft()
                task = attempts[0].task
                self._since_round += 1
                self._proving = task if isinstance(task, Split) else None
                if isinstance(task, Split) and task.start:
                    yield _beginning_at(attempts, self._progress[task.table].position) or (task, ())
                else:
                    yield attempts[0]
        if self._failure:
            raise self._failure

    def run_again(self, known: Task) -> Iterable[Outcome]:
        """Runs it, and with it each later split that is now seen to have guessed wrongly."""
        assert isinstance(known, Split)
        # Looking far ahead pays only while guesses last: each round may run all of that again.
        reach = max(4 * self._engine.workers, 4 * self._since_round, _LEAST_REACH)
        self._since_round = 0
        self._look_ahead(max(reach, _AHEAD))
        chains = {known.table: _Chain(None, False, self._better_guess(self._proving or known, known.begin))}
        retries = []
        for number, attempts in enumerate(self._ahead):
            task = attempts[0].task
            if isinstance(task, Split):
                if task.start == 0:
                    chains[task.table] = _Chain(Boundary())
                chain = chains.setdefault(task.table, _Chain(self._progress[task.table].position))
                if retry := self._follow(chain, task, attempts, number < reach):
                    retries.append((retry, attempts))
        first, *others = self._attempt([known, *(retry for retry, _ in retries)])
        for attempt, (_, attempts) in zip(others, retries, strict=True):
            attempts.append(attempt)
        return first.outcomes

    def _follow(self, chain: _Chain, split: Split, attempts: list[_Attempt], is_near: bool) -> Split | None:
        """Move the chain past a split. Returns the split as it is worth trying next, if at all."""
        position, tried = chain.position, [attempt.task for attempt in attempts if isinstance(attempt.task, Split)]
        if chain.guess:
            is_new = all(one.guess != chain.guess for one in tried)
            return replace(split, guess=chain.guess) if is_new and is_near else None
        if position and position.offset >= split.end:
            return None
        if fitting := _beginning_at(attempts, position):
            chain.position = fitting.end
            return None
        if chain.is_sure:
            chain.guess = self._better_guess(tried[-1], position)
        chain.position, chain.is_sure = attempts[-1].end, False
        if position is None or position.offset < split.start or any(one.begin == position for one in tried):
            return None
        return replace(tried[-1], begin=position)

    def _better_guess(self, split: Split, begin: Boundary | None) -> Guess | None:
        if begin is None:
            return None
        guess = self._scan.better_guess(split.guess, begin, split.table)
        return None if guess == split.guess else guess

    def _look_ahead(self, count: int) -> bool:
        """A failure to plan belongs after the tasks that were planned before it."""
        more = Finished.of(lambda: itertools.islice(self._planned, max(count - len(self._ahead), 0)))
        self._ahead.extend([attempt] for attempt in more.results)
        self._failure = self._failure or more.error
        return bool(self._ahead)

    def _attempt(self, tasks: Iterable[Task]) -> Generator[_Attempt, None, None]:
        with closing(self._engine.map(self._run, tasks)) as attempts:
            for task, outcomes in attempts:
                yield _Attempt(task, Finished.of(outcomes.__iter__))


def _beginning_at(attempts: list[_Attempt], position: Boundary | None) -> _Attempt | None:
    return next((attempt for attempt in attempts if position and attempt.begin == position), None)

"""Runs tasks on this machine's cores. Threads are enough: the scanner and the encoders work without the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from queue import SimpleQueue
from typing import Any, Generic
from weakref import WeakSet

from recordreaders.errors import JobError
from recordreaders.model.sizes import MB
from recordreaders.pipelines.engine import Result, Work

_HELD_BY_A_TASK = 16 * MB
_THREADS = "recordreaders"
_DONE, _PAUSED = object(), object()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalEngine:
    shares_memory = True

    def __init__(self, workers: int | None = None) -> None:
        if workers is not None and not (isinstance(workers, int) and workers >= 1):
            raise JobError(f"{workers!r} is no number of workers", "Give 1 or more.")
        self.workers = workers or usable_cores()
        self.helpers = ThreadPoolExecutor(self.workers, _THREADS) if self.workers > 1 else None
        self._attempts = WeakSet[_Attempt[Any]]()

    def map(
        self, run: Callable[[Work], Iterable[Result]], tasks: Iterable[Work]
    ) -> Generator[tuple[Work, Iterable[Result]], None, None]:
        if self.helpers is None:
            yield from ((task, run(task)) for task in tasks)
            return
        running: deque[tuple[Work, _Attempt[Result]]] = deque()
        planned, failure = iter(tasks), None
        try:
            while True:
                try:
                    while len(running) < 2 * self.workers and (task := next(planned, None)) is not None:
                        running.append((task, _Attempt(run(task), self.helpers)))
                        self._attempts.add(running[-1][1])
                except Exception as error:  # it belongs after the tasks that were planned before it
                    planned, failure = iter(()), error
                if not running:
                    break
                yield running[0]
                running.popleft()[1].cancel()
        finally:
            for _, attempt in running:
                attempt.cancel()
        if failure:
            raise failure

    def settle(self) -> None:
        for attempt in list(self._attempts):
            attempt.cancel()
            wait([attempt.step])

    def close(self) -> None:
        if self.helpers:
            # A dropped reader may be collected on one of these threads, which cannot wait for itself.
            self.helpers.shutdown(not threading.current_thread().name.startswith(_THREADS), cancel_futures=True)


class _Attempt(Generic[Result]):
    """A task that works ahead of its reader until its results hold too much memory, and then frees its thread."""

    def __init__(self, results: Iterable[Result], pool: Executor) -> None:
        self._results, self._pool, self._is_cancelled = iter(results), pool, False
        self._ready: SimpleQueue[Any] = SimpleQueue()
        self.step = pool.submit(self._advance)

    def _advance(self) -> None:
        held = 0
        try:
            while held < _HELD_BY_A_TASK and not self._is_cancelled:
                result = next(self._results, _DONE)
                self._ready.put(result)
                if result is _DONE:
                    return
                held += getattr(result, "weight", 0)
            self._ready.put(_PAUSED)
        except BaseException as error:
            self._ready.put(error)

    def __iter__(self) -> Iterator[Result]:
        while (result := self._ready.get()) is not _DONE:
            if result is _PAUSED:
                self.step = self._pool.submit(self._advance)
            elif isinstance(result, BaseException):
                raise result
            else:
                yield result

    def cancel(self) -> None:
        self._is_cancelled = True

"""Runs tasks in other processes of this machine: for users' Python, which threads would run one at a time."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from typing import Any

from recordreaders.engines.local import LocalEngine, usable_cores
from recordreaders.errors import Error, JobError
from recordreaders.pipelines.engine import Result, Work


class ProcessEngine(LocalEngine):
    """A thread waits for each task, whose results come back together.

    Make it before anything that starts threads or opens connections: on Linux its processes are forked at once,
    which is quick, and gives them the classes of a notebook or of a script without a `__main__` guard.
    """

    shares_memory = False

    def __init__(self, workers: int | None = None) -> None:
        super().__init__(workers)
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self._pool = ProcessPoolExecutor(self.workers, context, _serve_parent)
        self._pool.submit(int).result()

    def remote(self, function: Callable[[Work], Result]) -> Callable[[Work], Result]:
        """The function, run in a free process. Each process keeps its own copy, and so its state, between calls."""
        try:
            return partial(self._call, pickle.dumps(function))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            remedy = "Define its classes and functions at the top of a module, or use one worker."
            raise JobError(f"the job cannot be sent to other processes: {error}", remedy) from None

    def _call(self, pickled: bytes, argument: Any) -> Any:
        try:
            return self._pool.submit(_call_here, pickled, argument).result()
        except BrokenProcessPool:
            raise Error("a worker process has died", "If it ran out of memory, use fewer --workers.") from None

    def map(
        self, run: Callable[[Work], Iterable[Result]], tasks: Iterable[Work]
    ) -> Generator[tuple[Work, Iterable[Result]], None, None]:
        call = self.remote(partial(_all_results, run))

        def results(task: Work) -> Iterator[Result]:
            given, failure = call(task)
            yield from given
            if failure:
                raise failure

        return super().map(results, tasks)

    def close(self) -> None:
        # Whatever still runs has been given up, and may be a function that never returns.
        for process in list((self._pool._processes or {}).values()):
            process.kill()
        self._pool.shutdown(cancel_futures=True)
        super().close()


@contextmanager
def in_processes(function: Callable[[Work], Result], workers: int | None) -> Iterator[Callable[[Work], Result]]:
    """For the threads of a local engine, which read the input: each has a process call the function."""
    if (workers or usable_cores()) == 1:
        yield function
        return
    with closing(ProcessEngine(workers)) as processes:
        yield processes.remote(function)


def _serve_parent() -> None:
    """The parent handles Ctrl-C, and a worker never outlives it. What users print must not mix with rows."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stdout = sys.stderr
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


_unpickled = lru_cache(maxsize=8)(pickle.loads)


def _call_here(pickled: bytes, argument: Any) -> Any:
    return _unpickled(pickled)(argument)


def _all_results(run: Callable[[Work], Iterable[Result]], task: Work) -> tuple[list[Result], Error | None]:
    """The results before an error are results all the same."""
    results: list[Result] = []
    try:
        for result in run(task):
            results.append(result)
    except Error as error:
        return results, error
    return results, None

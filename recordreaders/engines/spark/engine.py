"""Runs tasks on Spark, in waves: each is one Spark job, and the next is under way before it ends.

So the driver holds only a few thousand tasks and results, bad data ends a run early, and the cluster never idles.
"""

import itertools
import math
import os
import re
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace

from py4j.protocol import Py4JError
from pyspark.sql import SparkSession

from recordreaders.engines.spark.session import explained_failures
from recordreaders.engines.spark.shipping import Common, Runner, packed, unpacked
from recordreaders.errors import JobError
from recordreaders.model.sizes import MB
from recordreaders.pipelines.engine import Result, Work
from recordreaders.pipelines.rounds import Finished

_FIRST_WAVE, _LARGEST_WAVE = 256, 4096
_WORTH_A_SPARK_TASK = MB


class SparkEngine:
    """With `workers`, no more tasks than that run at once."""

    shares_memory = False
    helpers = None

    def __init__(self, session: SparkSession, workers: int | None = None) -> None:
        if workers is not None and not (isinstance(workers, int) and workers >= 1):
            raise JobError(f"{workers!r} is no number of workers", "Give 1 or more.")
        self.session, self._context, self._cap = session, session.sparkContext, workers
        self._submitters = ThreadPoolExecutor(1 if workers else 8, "recordreaders-spark")
        self._running: dict[Future[list[bytes]], str] = {}  # with the tag of its job

    @property
    def workers(self) -> int:
        return self._cap or self._context.defaultParallelism

    def map(
        self, run: Callable[[Work], Iterable[Result]], tasks: Iterable[Work]
    ) -> Generator[tuple[Work, Iterable[Result]], None, None]:
        runner, planned = Runner(packed(run), self._attempts()), iter(tasks)
        waves: deque[tuple[list[Work], Future[list[bytes]]]] = deque()
        size, failure = _FIRST_WAVE, None
        try:
            while True:
                while len(waves) < 2 and not failure:
                    wave = Finished.of(lambda: itertools.islice(planned, max(size, 2 * self.workers)))  # noqa: B023
                    size, failure = min(2 * size, _LARGEST_WAVE), wave.error
                    if not wave.results:
                        break
                    waves.append((wave.results, self._submit(runner, wave.results)))
                if not waves:
                    break
                with explained_failures():
                    bundles = waves[0][1].result()
                wave_tasks, job = waves.popleft()
                self._running.pop(job, None)
                yield from zip(wave_tasks, itertools.chain.from_iterable(map(unpacked, bundles)), strict=True)
        finally:
            self._cancel([job for _, job in waves])
        if failure:  # it belongs after the tasks that were planned before it
            raise failure

    def _attempts(self) -> int:
        if alone := re.fullmatch(r"local(\[[^,]*(?:,\s*(\d+))?\])?", self._context.master or ""):
            return int(alone[2] or 1)
        return int(self._context.getConf().get("spark.task.maxFailures") or 4)

    def _submit(self, runner: Runner, tasks: Sequence[object]) -> Future[list[bytes]]:
        worth = sum(min(getattr(task, "size", _WORTH_A_SPARK_TASK) / _WORTH_A_SPARK_TASK, 1) for task in tasks)
        count = min(len(tasks), self._cap or max(math.ceil(worth), self.workers))
        edges = [len(tasks) * number // count for number in range(count + 1)]
        common = Common()
        bundles = [packed(tasks[start:end], common) for start, end in itertools.pairwise(edges)]
        tag = f"recordreaders-{os.urandom(6).hex()}"
        job = self._submitters.submit(self._collect, runner, bundles, common, tag)
        self._running[job] = tag
        return job

    def _collect(self, runner: Runner, bundles: list[bytes], common: Common, tag: str) -> list[bytes]:
        self._context.clearJobTags()
        self._context.addJobTag(tag)
        self._context.setJobDescription("recordreaders")
        runner = replace(runner, common=self._context.broadcast(common)) if common else runner
        try:
            return self._context.parallelize(bundles, len(bundles)).map(runner).collect()
        finally:
            if runner.common:
                runner.common.destroy()

    def _cancel(self, jobs: list[Future[list[bytes]]]) -> None:
        for job in reversed(jobs):
            # Again and again, because Spark may not know of the job yet.
            while not (job.cancel() or job.done()):
                with suppress(Py4JError, OSError):
                    self._context.cancelJobsWithTag(self._running[job])
                wait([job], 0.2)
            self._running.pop(job, None)

    def settle(self) -> None:
        self._cancel(list(self._running))

    def close(self) -> None:
        self.settle()
        self._submitters.shutdown()

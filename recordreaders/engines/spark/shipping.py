"""What goes to an executor with a task, and what comes back."""

import os
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pyspark import TaskContext, cloudpickle

from recordreaders.errors import DataError, Error, JobError
from recordreaders.pipelines.engine import Result
from recordreaders.pipelines.rounds import Finished

# Spark hands the same on to its own S3 client.
_S3_VARIABLES = (
    "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_REGION AWS_DEFAULT_REGION"
    " AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3 AWS_EC2_METADATA_DISABLED"
).split()


def packed(value: object) -> bytes:
    """Also what a job file defines, which the executors cannot import."""
    return zlib.compress(cloudpickle.dumps(value), 1)  # type: ignore[no-untyped-call]


def unpacked(data: bytes) -> Any:
    return pickle.loads(zlib.decompress(data))


def s3_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _S3_VARIABLES if name in os.environ}


@contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    """Only for the block, because Spark uses a worker again for other jobs."""
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(earlier)


@dataclass(frozen=True)
class Runner:
    """Runs a bundle of tasks. Spark is left to retry what may go better a second time."""

    run: bytes
    attempts: int
    variables: dict[str, str] = field(default_factory=s3_variables, repr=False)

    def __call__(self, bundle: bytes) -> bytes:
        with environment(self.variables):
            run = unpacked(self.run)
            return packed([self._finish(run, task) for task in unpacked(bundle)])

    def _finish(self, run: Callable[[Any], Iterable[Result]], task: object) -> Finished[Result]:
        finished, context = Finished.of(lambda: run(task)), TaskContext.get()
        if finished.error is None or isinstance(finished.error, (DataError, JobError)):
            return finished
        if context and context.attemptNumber() + 1 < self.attempts:
            raise finished.error
        try:
            unpacked(packed(finished.error))
        except Exception:  # it holds something that cannot travel
            finished.error = Error(f"{type(finished.error).__name__}: {finished.error}")
        return finished

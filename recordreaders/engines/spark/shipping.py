"""What goes to an executor with a task, and what comes back."""

import io
import os
import pickle
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pyspark import Broadcast, TaskContext, cloudpickle

from recordreaders.errors import DataError, Error, JobError
from recordreaders.pipelines.engine import Result
from recordreaders.pipelines.rounds import Finished

# Spark hands the same on to its own S3 client.
_S3_VARIABLES = (
    "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_REGION AWS_DEFAULT_REGION"
    " AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3 AWS_EC2_METADATA_DISABLED"
).split()
_LARGE_ARRAY = 256

# Large arrays that are taken out of tasks, to be sent once: all splits of a bzip2 file hold its index.
Common = dict[int, Any]


class _Packer(cloudpickle.CloudPickler):
    common: Common

    def persistent_id(self, part: object) -> int | None:
        if type(part) is not array or len(part) < _LARGE_ARRAY:
            return None
        self.common[id(part)] = part
        return id(part)


class _Unpacker(pickle.Unpickler):
    common: Common

    def persistent_load(self, key: int) -> object:
        return self.common[key]


def packed(value: object, common: Common | None = None) -> bytes:
    """Also what a job file defines, which the executors cannot import."""
    kind: Any = cloudpickle.CloudPickler if common is None else _Packer
    packer = kind(data := io.BytesIO())
    packer.common = common
    packer.dump(value)
    return zlib.compress(data.getvalue(), 1)


def unpacked(data: bytes, common: Common | None = None) -> Any:
    unpacker = _Unpacker(io.BytesIO(zlib.decompress(data)))
    unpacker.common = common or {}
    return unpacker.load()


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
    common: Broadcast[Common] | None = None
    variables: dict[str, str] = field(default_factory=s3_variables, repr=False)

    def __call__(self, bundle: bytes) -> bytes:
        with environment(self.variables):
            run = unpacked(self.run)
            tasks = unpacked(bundle, self.common.value if self.common else None)
            return packed([self._finish(run, task) for task in tasks])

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

"""From the name of an engine to one that runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from recordreaders.engines.local import LocalEngine
from recordreaders.errors import JobError
from recordreaders.pipelines.engine import Engine


@contextmanager
def open_engine(engine: Any, workers: int | None) -> Iterator[Engine]:
    if engine not in (None, "local"):
        raise JobError(f"unknown engine {engine!r}", "Use local.")
    with closing(LocalEngine(workers)) as local:
        yield local

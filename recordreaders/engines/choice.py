"""From the name of an engine to one that runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from importlib.util import find_spec
from typing import Any

from recordreaders.engines.local import LocalEngine
from recordreaders.errors import JobError, missing_extra
from recordreaders.pipelines.engine import Engine


@contextmanager
def open_engine(engine: Any, workers: int | None) -> Iterator[Engine]:
    """`engine` is "local", "spark" or a SparkSession."""
    if engine in (None, "local"):
        with closing(LocalEngine(workers)) as local:
            yield local
        return
    if engine != "spark" and type(engine).__name__ != "SparkSession":
        raise JobError(f"unknown engine {engine!r}", 'Use "local", "spark" or a SparkSession.')
    if not find_spec("pyspark"):
        raise missing_extra("Spark", "spark")
    if ".connect." in type(engine).__module__:
        raise JobError("a session of Spark Connect cannot run tasks", "Use spark-submit, or a classic session.")
    from recordreaders.engines.spark.engine import SparkEngine
    from recordreaders.engines.spark.session import open_session

    with (
        open_session() if engine == "spark" else nullcontext(engine) as session,
        closing(SparkEngine(session, workers)) as spark,
    ):
        yield spark

"""Starting a session, and saying why one of its jobs has failed."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from recordreaders.errors import Error, JobError

_NOT_INSTALLED = re.compile(r"No module named '(recordreaders|pyarrow|lxml|msgspec)\b")


@contextmanager
def open_session() -> Iterator[SparkSession]:
    """The running session; or a new one, set up by spark-submit and Spark's own files, for as long as the block."""
    if running := SparkSession.getActiveSession():
        yield running
        return
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    try:
        session = SparkSession.builder.getOrCreate()
    except (Py4JError, PySparkException) as error:
        remedy = "It needs Java 17 or later, on the PATH or in JAVA_HOME. Check that, and Spark's settings."
        raise Error(f"Spark did not start: {cause_of(error)}", remedy) from None
    try:
        if not session.sparkContext.getConf().contains("spark.log.level"):
            session.sparkContext.setLogLevel("ERROR")
        yield session
    finally:
        session.stop()


@contextmanager
def explained_failures() -> Iterator[None]:
    try:
        yield
    except (Py4JError, PySparkException) as error:
        if absent := _NOT_INSTALLED.search(str(error)):
            remedy = "Install recordreaders there, or make an archive with scripts/pack-env and give it to --archives."
            raise JobError(f"the executors' Python has no {absent[1]}", remedy) from None
        raise Error(f"Spark failed: {cause_of(error)}", "See the executors' logs, and run again.") from None


def cause_of(error: Exception) -> str:
    """The message without the Java and Python stacks in it."""
    lines = [line for line in str(error).splitlines() if line and not line[0].isspace()]
    noise = ("An error occurred while calling", "Traceback (most", "Driver stacktrace", "JVM stacktrace")
    told = dict.fromkeys(line.removeprefix(": ") for line in lines if not line.startswith(noise))
    return "; ".join(list(told)[:3]) or type(error).__name__

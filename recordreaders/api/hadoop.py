"""A streaming job's file as a task of Hadoop streaming: it reads stdin, writes stdout, and reports on stderr."""

import sys
from collections.abc import Iterable
from io import BufferedReader
from typing import Any, cast

from recordreaders.api.running import line_format, reading_for, wanted_by
from recordreaders.api.streaming import StreamingJob, functions_of
from recordreaders.engines.mrjob.tasks import Reporter, Steps, load_steps
from recordreaders.errors import JobError
from recordreaders.pipelines.mapping import Mapper
from recordreaders.pipelines.streaming import Packing, Work


def run_step(steps_file: str, number: int, role: str) -> None:
    """A task that our launcher has had mrjob start."""
    _write(load_steps(steps_file, "__main__").run(number, role, sys.stdin.buffer, Reporter()))


def run_task(job: StreamingJob, role: str, /, *, input_format: str | None = None, **options: Any) -> None:
    """A task of the user's own set-up.

    StreamXmlRecordReader gives a mapper each record with a tab and a line feed after it. That is XML with several
    roots and blank space between them, which the scanner reads as it is.
    """
    wanted = wanted_by(job, None, options)
    functions = functions_of(job, wanted.table)
    if role == "reducer" and not functions.reduce:
        raise JobError(f"{functions.name} has no reduce", "Run it with -D mapreduce.job.reduces=0.")
    packing = Packing(functions.tables, lines=line_format(functions, wanted))
    if not cast(BufferedReader, sys.stdin.buffer).peek(1):  # a split in which no record starts
        return
    mapper = Mapper(functions, options.get("rejects") is not None)
    if role == "reducer":
        options["record"] = "/*"  # or stdin would be surveyed for one
    with reading_for(job, "-", mapper, input_format, options | {"workers": 1}) as reading:
        steps = Steps(Work(reading.scan, functions, packing), [], None)
        _write(
            steps.map_stream(reading, Reporter()) if role == "mapper" else steps.reduce(sys.stdin.buffer, Reporter())
        )


def _write(runs: Iterable[bytes]) -> None:
    stdout = sys.stdout.buffer
    stdout.writelines(runs)
    stdout.flush()

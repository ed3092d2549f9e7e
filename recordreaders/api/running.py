"""Joins a streaming job to an engine, or to mrjob, and to its output."""

import inspect
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from recordreaders.api.options import JobOptions, Path, job_from, setting_for
from recordreaders.api.output_options import take_output
from recordreaders.api.streaming import StreamingJob, functions_of
from recordreaders.engines.processes import in_processes
from recordreaders.errors import JobError, missing_extra, quoted, suggest
from recordreaders.model.job import Job
from recordreaders.pipelines.completion import completed
from recordreaders.pipelines.functions import Functions
from recordreaders.pipelines.mapping import CropMapper, Mapper, MapRows
from recordreaders.pipelines.reading import Reading, Setting
from recordreaders.pipelines.streaming import JobSummary, Packing, Tally, Work, even_split_size
from recordreaders.pipelines.wukong_scan import job_for, read_lines
from recordreaders.schema.tables import Layout
from recordreaders.sinks.formats import Format, format_of
from recordreaders.sinks.outputs import Output, open_sink
from recordreaders.sinks.sink import Sink
from recordreaders.sinks.text import ENCODED
from recordreaders.sources.inputs import Inputs

RUNNERS = ("inline", "local", "spark", "hadoop", "emr")


def run_job(
    job: StreamingJob,
    inputs: Inputs,
    output: Path | None = None,
    /,
    *,
    runner: str | None = None,
    runner_options: Sequence[str] = (),
    output_dir: str | None = None,
    prove_on: str | None = None,
    input_format: str | None = None,
    **options: Any,
) -> JobSummary:
    """`runner` is one of mrjob's, and `runner_options` are its command line. `output_dir` leaves the rows to it."""
    wanted = wanted_by(job, output, options)
    functions = functions_of(job, wanted.table)
    if _is_jdbc(wanted) and options.get("engine") in (None, "local") and not runner:
        options["engine"] = "spark"
    is_local = options.get("engine") in (None, "local")
    if runner is None and functions.reduce and is_local:  # the local engine has no shuffle
        runner, runner_options = "local", ["--no-conf", "--quiet", *runner_options]
    _check_engine(runner, is_local, output_dir, wanted)
    with ExitStack() as stack:
        map_rows: MapRows = Mapper(functions, options.get("rejects") is not None)
        if is_local and not runner and (functions.map or functions.map_batch):
            map_rows = stack.enter_context(in_processes(map_rows, options.get("workers")))
        if runner and inputs in ("-", ["-"]):
            inputs = stack.enter_context(_saved_stdin())
        reading = stack.enter_context(reading_for(job, inputs, map_rows, input_format, options, wanted.target))
        engine, sink = reading.setting.engine, None
        if output_dir:
            packing = Packing(functions.tables, lines=line_format(functions, wanted))
        elif _is_jdbc(wanted) and not runner:
            packing = Packing(functions.tables)
        else:
            sink, packing = _open(functions, wanted, reading.setting, is_local and not runner)
            stack.enter_context(closing(sink))
        stack.callback(engine.settle)
        work, tally = Work(reading.scan, functions, packing), Tally(reading.ledger, sink)
        if runner:
            words = [*runner_options, "--runner", runner, *(["--output-dir", output_dir] if output_dir else [])]
            words += ["--num-cores", str(engine.workers)] if options.get("workers") and runner == "local" else []
            _run_on_mrjob(job, words, prove_on, wanted, work, reading.setting, tally)
        elif is_local:
            tally.read(reading, work)
        else:
            _run_on_spark(job, wanted, reading, work, tally)
        summary = tally.commit()
    summary.output = output_dir or wanted.shown
    return summary


def wanted_by(job: StreamingJob, output: Path | None, options: dict[str, Any]) -> Output:
    """Takes the output's options out of the others."""
    wanted = take_output(output, options)
    if not (wanted.format or wanted.is_database):
        wanted = replace(wanted, format=format_of(wanted.target or "")[0] or job.format)
    wanted.resolved_format()
    return wanted


def _is_jdbc(wanted: Output) -> bool:
    return (wanted.target or "").startswith("jdbc:")


def _check_engine(runner: str | None, is_local: bool, output_dir: str | None, wanted: Output) -> None:
    if runner is not None and runner not in RUNNERS:
        raise JobError(f"unknown runner {quoted(runner)}", suggest(runner, RUNNERS))
    if runner and not is_local:
        raise JobError("a job runs under mrjob or on an engine, not both", "Leave out -r or --engine.")
    if runner and not find_spec("mrjob"):
        raise missing_extra("A job with a reducer or a runner", "mrjob")
    if output_dir and (wanted.target or not runner):
        raise JobError("--output-dir is where one of mrjob's runners leaves the rows", "Give it with -r, and no -o.")


@contextmanager
def _saved_stdin() -> Iterator[str]:
    with tempfile.NamedTemporaryFile(prefix="stdin-") as file:
        shutil.copyfileobj(sys.stdin.buffer, file)
        file.flush()
        yield file.name


@contextmanager
def reading_for(
    job: StreamingJob,
    inputs: Inputs,
    map_rows: MapRows,
    input_format: str | None,
    options: Mapping[str, Any],
    output: str | None = None,
) -> Iterator[Reading]:
    for key in job.options.keys() - JobOptions.__optional_keys__:
        raise JobError(f"{quoted(key)} is no option for reading", suggest(key, sorted(JobOptions.__optional_keys__)))
    given = {key: value for key, value in options.items() if value not in (None, {})}
    options = {"record": job.record, **job.options, **given, "struct": job.struct}
    for key in ("limit", "with_source", "fields"):
        if options.get(key):
            raise JobError(f"a streaming job takes no {key}", "Leave it out. The job's struct and mapper decide.")
    input_format = input_format or job.input_format
    wanted: Job = job_for(input_format, job_from(options), job.struct)
    if wanted.tables:
        raise JobError("the job file has several tables, and a streaming job reads one", "Give --record in its place.")
    with setting_for(inputs, wanted, options, (output,)) as found, completed(wanted, found) as (jobs, setting, notes):
        reading = Reading(jobs, CropMapper(map_rows, options.get("rejects") is not None), setting)
        reading.summary.notes += notes
        if input_format == "wukong":
            read_lines(reading)
        with closing(reading.ledger):
            yield reading


def line_format(functions: Functions, wanted: Output) -> Format:
    """For rows that Hadoop carries as lines. It adds a tab to a line without one, and knows of no header."""
    lines = wanted.resolved_format(Layout(functions.tables))
    schema, *others = functions.tables.values()
    is_tsv = lines.name == "tsv" and lines.escape == "backslash" and len(schema) > 1
    if lines.compression or not (lines.name == "wukong" or (not others and (is_tsv or lines.name == "jsonl"))):
        problem = f"Hadoop's text output cannot hold these rows as {lines.suffix[1:]}"
        raise JobError(problem, "Use --format wukong, or write a folder of parts with -o FOLDER/")
    return lines


def _open(functions: Functions, wanted: Output, setting: Setting, is_here: bool) -> tuple[Sink, Packing]:
    tables = functions.tables
    if wanted.format == "wukong" and not wanted.is_folder:  # each line names its struct, so one file takes several
        layout = Layout({next(iter(tables)): ENCODED})
        sink = open_sink(wanted, layout, setting.engine.helpers)
        return sink, Packing(tables, lines=wanted.resolved_format(layout))
    sink = open_sink(wanted, Layout(tables), setting.engine.helpers)
    return sink, Packing(tables, staging=sink.staging(False) if wanted.is_folder and not is_here else None)


def _run_on_spark(job: StreamingJob, wanted: Output, reading: Reading, work: Work, tally: Tally) -> None:
    from pyspark import cloudpickle

    from recordreaders.engines.spark import shuffling
    from recordreaders.engines.spark.engine import SparkEngine

    setting, engine = reading.setting, reading.setting.engine
    assert isinstance(engine, SparkEngine)
    split_size = even_split_size(setting, engine.workers)
    module = sys.modules.get(type(job).__module__)
    if module and module.__name__ != "__main__":  # the executors need not have the job's file
        cloudpickle.register_pickle_by_value(module)  # type: ignore[no-untyped-call]
    if _is_jdbc(wanted):
        shuffling.run_into_jdbc(engine, work, work.exact_tasks(setting, split_size), tally, wanted)
    elif work.packing.staging and not work.functions.reduce:
        tally.read(reading, work, split_size)
    else:
        shuffling.run_job(engine, work, work.exact_tasks(setting, split_size), tally)


def _run_on_mrjob(
    job: StreamingJob,
    words: list[str],
    prove_on: str | None,
    wanted: Output,
    work: Work,
    setting: Setting,
    tally: Tally,
) -> None:
    from recordreaders.engines.mrjob import running

    try:
        script = os.path.abspath(inspect.getsourcefile(type(job)) or "")
    except (TypeError, OSError):
        script = ""
    if not os.path.isfile(script):
        raise JobError("mrjob runs a job's file, and this job has none", "Save the job in a file of its own.")
    is_output_local = "://" not in (wanted.target or "")
    running.run_job(
        running.Submission(words, script, type(job).__module__, prove_on, is_output_local), work, setting, tally
    )

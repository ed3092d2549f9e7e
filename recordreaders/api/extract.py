"""Reading into files and tables."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Unpack, cast

import msgspec

from recordreaders.api.options import Options, Path, job_from, setting_for
from recordreaders.api.output_options import take_output
from recordreaders.errors import JobError, quoted, suggest
from recordreaders.model.job import Job, arrow_schema
from recordreaders.pipelines import extract as pipeline
from recordreaders.pipelines.completion import completed
from recordreaders.pipelines.summary import Summary
from recordreaders.schema.tables import Layout
from recordreaders.sinks.folder import FolderSink, stored_jobs
from recordreaders.sinks.outputs import Output, open_sink
from recordreaders.sinks.sql.addresses import is_postgres
from recordreaders.sources.inputs import Inputs
from recordreaders.version import __version__


def extract(
    inputs: Inputs,
    output: Path | None = None,
    *,
    format: str | None = None,
    compression: str | None = None,
    escape: str = "backslash",
    null: str = "",
    header: bool = True,
    partition_by: str | Sequence[str] = (),
    normalize: bool = False,
    table: str | None = None,
    key: str | Sequence[str] = (),
    timezone: str | None = None,
    overwrite: bool = False,
    append: bool = False,
    overwrite_partitions: bool = False,
    **options: Unpack[Options],
) -> Summary:
    """Write the rows to a file, to a folder of parts (its name ends in `/`), to a database, or to stdout."""
    spelling = {"format": format, "compression": compression, "escape": escape, "null": null, "header": header}
    placing = {"partition_by": partition_by, "table": table, "key": key, "timezone": timezone}
    modes = {"overwrite": overwrite, "append": append, "overwrite_partitions": overwrite_partitions}
    wanted = take_output(output, {**spelling, **placing, **modes})
    target = wanted.target
    is_jdbc = bool(target and target.startswith("jdbc:"))
    wanted.resolved_format()
    if is_jdbc:
        options["engine"] = "spark" if options.get("engine") in (None, "local") else options["engine"]
    else:
        _check_engine(wanted, options)
    job = job_from(options)
    if table in job.tables:
        job = msgspec.structs.replace(job, tables={table: job.tables[table]})
    elif table and job.tables:
        raise JobError(f"the job has no table {quoted(table)}", suggest(table, job.tables))
    given = options.get("fields") or {}
    must_match = frozenset(
        name for name in given if job.fields[name].type != "exists" and job.fields[name].default is None
    )
    with ExitStack() as stack:
        setting = stack.enter_context(setting_for(inputs, job, options, (target,)))
        wanted.require_absent()
        if is_jdbc:
            from recordreaders.engines.spark.engine import SparkEngine
            from recordreaders.engines.spark.jdbc import connection
            from recordreaders.engines.spark.jdbc import extract as jdbc

            session = cast(SparkEngine, setting.engine).session
            database = stack.enter_context(closing(connection.Connection(session, str(target))))
        complete, setting, notes = stack.enter_context(completed(job, setting, _earlier_jobs(wanted)))
        chosen_name = table or getattr(options.get("struct"), "__name__", None)
        jobs = {name or chosen_name or one.table_name: one for name, one in complete.items()}
        layout = Layout({name: arrow_schema(one.fields) for name, one in jobs.items()}, normalize)
        if is_jdbc:
            summary = jdbc.extract(jobs, setting, layout, database, wanted, must_match, options.get("workers"))
        else:
            sink = stack.enter_context(closing(open_sink(wanted, layout, setting.engine.helpers)))
            stack.callback(setting.engine.settle)
            if isinstance(sink, FolderSink):
                sink.describe(complete, __version__)
            summary = pipeline.extract(jobs, setting, layout, sink, must_match)
    summary.output, summary.notes = wanted.shown, notes + summary.notes
    return summary


def _earlier_jobs(output: Output) -> dict[str, Job]:
    """Those that wrote a folder which is now added to."""
    is_added_to = output.is_folder and output.mode in ("append", "overwrite_partitions")
    return stored_jobs(str(output.target)) if is_added_to else {}


def _check_engine(output: Output, options: Options) -> None:
    """Before a session is started, or a survey run."""
    if options.get("engine") in (None, "local"):
        return
    if options.get("limit") is not None:
        options["engine"] = "local"  # the first rows come from the first splits, which leaves a cluster nothing to do
    elif not (output.is_folder or is_postgres(output.target or "")):
        raise JobError("a cluster cannot write this output", "Write a folder of parts: -o FOLDER/")

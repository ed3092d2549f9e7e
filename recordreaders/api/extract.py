"""Reading into files and tables."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Unpack, cast

import msgspec

from recordreaders.api.options import Options, Path, job_from, setting_for
from recordreaders.errors import JobError, quoted, suggest
from recordreaders.model.job import Job, arrow_schema
from recordreaders.pipelines import extract as pipeline
from recordreaders.pipelines.completion import completed
from recordreaders.pipelines.summary import Summary
from recordreaders.schema.tables import Layout
from recordreaders.sinks.outputs import Output, open_sink
from recordreaders.sinks.sink import Mode
from recordreaders.sinks.sql.addresses import is_postgres, without_password
from recordreaders.sources.inputs import Inputs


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
    chosen: dict[Mode, bool] = {"overwrite": overwrite, "append": append, "overwrite_partitions": overwrite_partitions}
    modes = [mode for mode, is_chosen in chosen.items() if is_chosen] or ["create"]
    if len(modes) > 1:
        raise JobError(f"{' and '.join(modes)} exclude each other", "Choose one.")
    target = None if output in (None, "-") else os.fspath(output or "")
    if isinstance(output, os.PathLike) and os.path.isdir(output):  # a Path cannot keep a slash at its end
        target = f"{target}/"
    partitions = [partition_by] if isinstance(partition_by, str) else list(partition_by)
    wanted = Output(
        target,
        format,
        compression,
        escape,
        null,
        header,
        partitions,
        modes[0],
        table,
        [key] if isinstance(key, str) else list(key),
        timezone,
    )
    is_jdbc = bool(target and target.startswith("jdbc:"))
    if is_jdbc:
        _check_jdbc(wanted)
        options["engine"] = "spark" if options.get("engine") in (None, "local") else options["engine"]
    else:
        wanted.resolved_format()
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
        if is_jdbc:
            from recordreaders.engines.spark.engine import SparkEngine
            from recordreaders.engines.spark.jdbc import connection
            from recordreaders.engines.spark.jdbc import extract as jdbc

            session = cast(SparkEngine, setting.engine).session
            database = stack.enter_context(closing(connection.Connection(session, str(target))))
        jobs, setting, notes = stack.enter_context(completed(job, setting))
        jobs = {name or table or _table_name(one, options.get("struct")): one for name, one in jobs.items()}
        layout = Layout({name: arrow_schema(one.fields) for name, one in jobs.items()}, normalize)
        if is_jdbc:
            summary = jdbc.extract(jobs, setting, layout, database, wanted, must_match, options.get("workers"))
        else:
            sink = stack.enter_context(closing(open_sink(wanted, layout, setting.engine.helpers)))
            stack.callback(setting.engine.settle)
            summary = pipeline.extract(jobs, setting, layout, sink, must_match)
    summary.output, summary.notes = target and without_password(target), notes + summary.notes
    return summary


def _check_jdbc(output: Output) -> None:
    if output.format or output.compression or output.partition_by:
        raise JobError("a table has no format, compression or partitions", "Leave those options out.")


def _check_engine(output: Output, options: Options) -> None:
    """Before a session is started, or a survey run."""
    if options.get("engine") in (None, "local"):
        return
    if options.get("limit") is not None:
        options["engine"] = "local"  # the first rows come from the first splits, which leaves a cluster nothing to do
    elif not (output.is_folder or is_postgres(output.target or "")):
        raise JobError("a cluster cannot write this output", "Write a folder of parts: -o FOLDER/")


def _table_name(job: Job, struct: type | None) -> str:
    name = struct.__name__ if struct else re.split("[/:]", str(job.record))[-1]
    return "records" if "|" in str(job.record) or name == "*" else name

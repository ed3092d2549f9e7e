"""Reading into files."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from typing import Unpack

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
    """Write the rows to a file, to a folder of parts (its name ends in `/`), or to stdout."""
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
    wanted.resolved_format()
    job = job_from(options)
    if table in job.tables:
        job = msgspec.structs.replace(job, tables={table: job.tables[table]})
    elif table and job.tables:
        raise JobError(f"the job has no table {quoted(table)}", suggest(table, job.tables))
    given = options.get("fields") or {}
    must_match = frozenset(
        name for name in given if job.fields[name].type != "exists" and job.fields[name].default is None
    )
    with (
        setting_for(inputs, job, options, (target,)) as given_setting,
        completed(job, given_setting) as (jobs, setting, notes),
    ):
        jobs = {name or table or _table_name(one, options.get("struct")): one for name, one in jobs.items()}
        layout = Layout({name: arrow_schema(one.fields) for name, one in jobs.items()}, normalize)
        with closing(open_sink(wanted, layout, setting.engine.helpers)) as sink:
            try:
                summary = pipeline.extract(jobs, setting, layout, sink, must_match)
            finally:
                setting.engine.settle()
    summary.output, summary.notes = target, notes + summary.notes
    return summary


def _table_name(job: Job, struct: type | None) -> str:
    name = struct.__name__ if struct else re.split("[/:]", str(job.record))[-1]
    return "records" if "|" in str(job.record) or name == "*" else name

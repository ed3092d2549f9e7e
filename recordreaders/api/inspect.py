"""Looking at an input that nobody has described."""

import json
import os
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Unpack

import msgspec
import pyarrow as pa

from recordreaders.api.options import Options, Path, job_from, setting_for
from recordreaders.engines.local import LocalEngine
from recordreaders.errors import JobError, quoted
from recordreaders.model.job import Job, arrow_schema
from recordreaders.model.sizes import MB, show_size
from recordreaders.model.writing import as_dataclasses, as_job_file
from recordreaders.pipelines.completion import rereadable, survey, with_provenance
from recordreaders.pipelines.ledger import Policy
from recordreaders.pipelines.reading import Reading, Setting
from recordreaders.scan.harvest import RowHarvester
from recordreaders.schema import outline
from recordreaders.schema.inference import merged
from recordreaders.schema.tables import Layout
from recordreaders.sinks.single import already_exists
from recordreaders.sinks.storage import unwritable
from recordreaders.sources.inputs import Inputs

_SAMPLE = 4 * MB
_SHOWN_CANDIDATES, _SHOWN_COLUMNS = 12, 40


@dataclass
class Inspection:
    job: Job
    is_sample: bool
    records: int
    bytes: int
    candidates: dict[str, int]  # the records by name, their siblings, and what repeats inside them
    paths: list[outline.Line]
    rows: pa.Table

    @property
    def schema(self) -> pa.Schema:
        return self.rows.schema

    def job_file(self) -> str:
        return as_job_file(self.job)

    def dataclass(self) -> str:
        return as_dataclasses(self.job, self.job.table_name)

    def sql(self, normalize: bool = False) -> str:
        """The statements that create its tables in PostgreSQL."""
        from recordreaders.sinks.sql.targets import create_statements

        return create_statements(Layout({self.job.table_name: self.schema}, normalize))

    def as_dict(self) -> dict[str, Any]:
        described = {key: getattr(self, key) for key in ("is_sample", "records", "bytes", "candidates")}
        described |= {"record": self.job.record, "paths": [line._asdict() for line in self.paths]}
        return described | {"job": msgspec.to_builtins(self.job), "rows": msgspec.to_builtins(self.rows.to_pylist())}

    def __str__(self) -> str:
        extent = (
            f"in a sample: the first {show_size(self.bytes)}. --all reads everything" if self.is_sample else "in all"
        )
        lines = [f"record: {self.job.record} ({self.records:,} {extent})", "", "candidates for --record:"]
        lines += [f"  {count:>12,}  {name}" for name, count in list(self.candidates.items())[:_SHOWN_CANDIDATES]]
        lines += ["", outline.as_tree(self.paths)]
        for number, row in enumerate(msgspec.to_builtins(self.rows.to_pylist()), 1):
            cells = [(name, value) for name, value in row.items() if value not in (None, [])][:_SHOWN_COLUMNS]
            lines += ["", f"row {number}:", *(f"  {name}: {_brief(value)}" for name, value in cells)]
        return "\n".join(lines)


def _brief(value: Any) -> str:
    return quoted(value, 90) if isinstance(value, str) else quoted(json.dumps(value, ensure_ascii=False), 90)[1:-1]


def inspect(
    inputs: Inputs,
    *,
    all: bool = False,
    save: Path | None = None,
    overwrite: bool = False,
    rows: int = 3,
    **options: Unpack[Options],
) -> Inspection:
    """Survey the head of the input, or `all` of it. `save` writes a job file, and so surveys all too."""
    job = job_from(options)
    if job.tables:
        raise JobError(
            "the job has several tables, and one record is inspected at a time", "Give --record in its place."
        )
    if save is not None and os.path.lexists(save) and not overwrite:
        raise already_exists(os.fspath(save))
    with setting_for(inputs, job, options, (save,)) as given, rereadable(given) as setting:
        found = survey(job.by_table()[""], setting, None if all or save else 0, _SAMPLE)
        complete = with_provenance(found.job)
        first_rows = _first_rows(complete, setting, min(rows, found.summary.seen))
    record = merged(found.kinds)
    counts = {node.local: node.count for node in (*found.kinds, *found.left_out)} | dict(
        outline.candidates(record, ".../")
    )
    total = sum(kind.count for kind in found.kinds)
    inspection = Inspection(
        complete, not found.is_whole, total, found.summary.bytes, counts, list(outline.outline(record)), first_rows
    )
    if save is not None:
        dtd = job.dtd and os.path.abspath(job.dtd)  # a job file's paths start at its own folder
        with unwritable(os.fspath(save)), open(save, "w", encoding="utf-8") as file:
            file.write(as_job_file(msgspec.structs.replace(complete, dtd=dtd)))
    return inspection


def _first_rows(job: Job, setting: Setting, count: int) -> pa.Table:
    policy = Policy(setting.policy.rejects, limit=count)
    reading = Reading({"": job}, RowHarvester, replace(setting, engine=LocalEngine(1), policy=policy))
    with closing(reading.outcomes()) as outcomes:
        return pa.Table.from_batches([outcome.content for _, outcome in outcomes], arrow_schema(job.fields))

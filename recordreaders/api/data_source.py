"""`session.read.format("recordreaders")`, on Spark 4. Spark plans it in a Python process without a session."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import msgspec
import pyarrow as pa
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition
from pyspark.sql.types import StructType

from recordreaders.api.options import JobOptions, job_from, setting_for
from recordreaders.api.read import one_table
from recordreaders.engines.spark.frames import spark_schema
from recordreaders.engines.spark.schemas import fields_for
from recordreaders.engines.spark.shipping import packed, unpacked
from recordreaders.errors import JobError, quoted, suggest
from recordreaders.model.checks import check_job
from recordreaders.model.job import Job, arrow_schema
from recordreaders.model.sizes import MB
from recordreaders.pipelines.boundaries import proven_tasks
from recordreaders.pipelines.completion import completed
from recordreaders.pipelines.extract import equal_split_size
from recordreaders.pipelines.ledger import Policy
from recordreaders.pipelines.neighbours import checked_rows
from recordreaders.pipelines.planning import Plan
from recordreaders.pipelines.reading import Reading, Setting
from recordreaders.pipelines.scan import Scan
from recordreaders.scan.harvest import Harvester, RowHarvester

_OPTIONS = sorted({*JobOptions.__optional_keys__, "path", "paths", "table", "split_size"} - {"struct"})
_BY_SPELLING = {name.replace("_", ""): name for name in _OPTIONS} | {"rowtag": "record"}
_IN_JSON = ("fields", "namespaces", "limits", "paths", "with_source")
_PROVEN_WHILE_PLANNING = 32 * MB  # an input this small need not be guessed at
_SMALLEST_SPLIT = 16 * MB


class RecordsSource(DataSource):
    workers = 1  # of the session that it is registered with

    def __init__(self, options: dict[str, str]) -> None:
        super().__init__(options)
        self._options = dict(_option(key, value) for key, value in options.items())
        self._inputs = [*filter(None, [self._options.pop("path", None)]), *self._options.pop("paths", [])]
        table = self._options.pop("table", None)
        self._job = one_table(job_from(self._options), table)

    @classmethod
    def name(cls) -> str:
        return "recordreaders"

    def schema(self) -> StructType:
        with setting_for(self._inputs, self._job, {}) as setting, completed(self._job, setting) as (jobs, _, _):
            self._job = jobs[""]  # Spark keeps this object, so that there is only one survey
        return spark_schema(arrow_schema(self._job.fields))

    def reader(self, schema: StructType) -> DataSourceReader:
        if not (self._job.record and self._job.fields) or self._job.with_source:
            self.schema()
        job = msgspec.structs.replace(self._job, fields=fields_for(schema, self._job.fields))
        check_job(job)
        return _Reader(job, self._inputs, {"split_size": self._options.get("split_size")}, self.workers)


def _option(key: str, value: str) -> tuple[str, Any]:
    name = _BY_SPELLING.get(key.lower().replace("_", ""))
    if key.lower() == "rejects":
        raise JobError("this source cannot set bad records aside", "Use recordreaders.spark.read.")
    if name is None:
        raise JobError(f"unknown option {quoted(key)}", suggest(key, _OPTIONS))
    try:
        return name, json.loads(value.lower() if name == "with_source" else value) if name in _IN_JSON else value
    except ValueError:
        raise JobError(f"the option {name} is not JSON: {quoted(value)}", "Make it with json.dumps.") from None


class _Reader(DataSourceReader):
    def __init__(self, job: Job, inputs: list[str], options: Mapping[str, Any], workers: int) -> None:
        self._scan, self._inputs, self._options, self._workers = Scan([job], RowHarvester), inputs, options, workers

    def partitions(self) -> list[InputPartition]:
        job = self._scan.jobs[0]
        with setting_for(self._inputs, job, self._options) as setting:
            if stream := next((one for one in setting.inputs if not one.can_be_reread), None):
                raise JobError(f"{stream.name} can be read only once", "Save it to a file that the cluster can read.")
            _require_a_record(job, setting)
            size = setting.split_size or equal_split_size(setting.inputs, self._workers, _SMALLEST_SPLIT)
            if size < sum(one.text_size or 0 for one in setting.inputs) <= _PROVEN_WHILE_PLANNING:
                tasks = iter(proven_tasks(self._scan, setting, size))
            else:
                tasks = Plan(self._scan, setting.inputs, setting.engine, size, whole_streams=True).tasks()
            return [InputPartition(packed(task)) for task in tasks]

    def read(self, partition: InputPartition | None) -> Iterator[pa.RecordBatch]:
        if partition:
            yield from (rows for rows in checked_rows(self._scan, unpacked(partition.value)) if rows.num_rows)


def _require_a_record(job: Job, setting: Setting) -> None:
    """No task can tell that the others have found none either."""
    bare = msgspec.structs.replace(job, fields={}, where=None)
    with closing(
        Reading({"": bare}, Harvester, replace(setting, split_size=MB, policy=Policy(limit=1))).outcomes()
    ) as outcomes:
        for _ in outcomes:
            pass

"""XML as a Spark DataFrame."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Unpack

import msgspec
import pyarrow as pa

from recordreaders.api.options import Options, job_from, setting_for
from recordreaders.api.read import one_table
from recordreaders.errors import JobError, missing_extra
from recordreaders.model.checks import check_job
from recordreaders.model.job import arrow_schema
from recordreaders.pipelines.boundaries import Share, checked_shares, read_share
from recordreaders.pipelines.completion import completed
from recordreaders.pipelines.extract import equal_split_size
from recordreaders.pipelines.scan import Scan
from recordreaders.scan.harvest import RowHarvester
from recordreaders.sources.inputs import Inputs

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

__all__ = ["read", "register"]


def register(session: "SparkSession") -> None:
    """Make `session.read.format("recordreaders")` work. It needs Spark 4."""
    if not hasattr(type(session), "dataSource"):
        raise JobError(f"Spark {session.version} has no Python data sources", "Use recordreaders.spark.read.")
    from recordreaders.api.data_source import RecordsSource

    class Source(RecordsSource):
        workers = session.sparkContext.defaultParallelism

    session.dataSource.register(Source)


def read(
    session: "SparkSession",
    inputs: Inputs,
    *,
    table: str | None = None,
    schema: "StructType | str | None" = None,
    **options: Unpack[Options],
) -> "DataFrame":
    """The rows of `recordreaders.read`, in the same order. `schema` chooses among the fields, and gives their types.

    A first pass, which runs now, proves the boundaries, checks the markup and writes the `rejects`.
    """
    if not find_spec("pandas"):
        raise missing_extra("a DataFrame", "spark")
    from recordreaders.engines.spark.frames import frame_of
    from recordreaders.engines.spark.schemas import fields_for

    job = one_table(job_from(options), table)
    with (
        setting_for(inputs, job, {**options, "engine": session}) as given,
        completed(job, given) as (jobs, setting, _),
    ):
        job, policy = jobs[""], setting.policy
        if schema is not None:
            columns = session.createDataFrame([], schema).schema if isinstance(schema, str) else schema
            job = msgspec.structs.replace(job, fields=fields_for(columns, job.fields))
            check_job(job)
        size = equal_split_size(setting.inputs, setting.engine.workers)
        shares, _ = checked_shares({"": job}, setting, size, policy.rejects is not None or policy.limit is not None)
    scan = Scan([job], RowHarvester, policy.rejects is not None)
    return frame_of(session, shares, partial(_rows, scan), arrow_schema(job.fields), options.get("workers"))


def _rows(scan: Scan, share: Share) -> Iterator[pa.RecordBatch]:
    return (outcome.content for outcome in read_share(scan, share))

"""Reading into the calling program."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar, Unpack

import msgspec
import pyarrow as pa

from recordreaders.api.options import Options, job_from, setting_for
from recordreaders.api.reader import Reader
from recordreaders.errors import JobError, quoted, suggest
from recordreaders.model.instances import instances
from recordreaders.model.job import Field, Job, arrow_schema
from recordreaders.model.paths import MEMBER, OFFSET, SOURCE
from recordreaders.pipelines.completion import completed
from recordreaders.pipelines.reading import Reading
from recordreaders.scan.harvest import RowHarvester
from recordreaders.sources.inputs import Inputs

Struct = TypeVar("Struct")


class Record(NamedTuple):
    """`xml` parses alone: it has its ancestors' namespaces, and no entities but the five that XML predefines."""

    xml: str
    source: str
    member: str | None
    offset: int


_RECORD_FIELDS = {
    "xml": Field(path=".", type="xml"),
    "source": Field(path=SOURCE),
    "member": Field(path=MEMBER),
    "offset": Field(path=OFFSET, type="int64"),
}


def read(inputs: Inputs, *, table: str | None = None, **options: Unpack[Options]) -> pa.RecordBatchReader:
    """The rows, in input order. `table` chooses one of a job's several."""
    return _open(inputs, one_table(job_from(options), table), options)


def rows(  # type: ignore[misc]
    inputs: Inputs, struct: type[Struct], *, input_format: str = "xml", **options: Unpack[Options]
) -> Iterator[Struct]:
    """An instance of the dataclass for each record; or, with `input_format="wukong"`, for each line with its name."""
    job = one_table(job_from({**options, "struct": struct}), None)
    if input_format != "xml":
        from recordreaders.pipelines.wukong_scan import job_for

        job = job_for(input_format, job, struct)
    reader = _open(inputs, job, options, input_format=input_format)
    return _Items(reader, lambda batch: instances(struct, batch.columns))


def records(inputs: Inputs, *, table: str | None = None, **options: Unpack[Options]) -> Iterator[Record]:
    """Each record's XML, with the place where it starts."""
    reader = _open(inputs, with_fields(options, table, _RECORD_FIELDS), options, strict=True)
    return _Items(reader, lambda batch: list(map(Record, *(column.to_pylist() for column in batch.columns))))


class _Items(Generic[Struct]):
    """Unlike a generator, it raises again after it has failed."""

    def __init__(self, reader: Reader, convert: Callable[[pa.RecordBatch], list[Struct]]) -> None:
        self._reader, self._convert, self._ready = reader, convert, iter(list[Struct]())

    def __iter__(self) -> Iterator[Struct]:
        while True:
            yield from self._ready
            try:
                self._ready = iter(self._convert(self._reader.read_next_batch()))
            except StopIteration:
                return

    def __next__(self) -> Struct:
        for item in self._ready:
            return item
        return next(iter(self))

    def close(self) -> None:
        self._ready = iter([])
        self._reader.close()


def with_fields(options: Mapping[str, Any], table: str | None, fields: dict[str, Field]) -> Job:
    """The job's records, with other fields than its own."""
    return msgspec.structs.replace(one_table(job_from(options), table), fields=fields, with_source=False)


def one_table(job: Job, table: str | None) -> Job:
    tables = job.by_table()
    if table is None and len(tables) == 1:
        return next(iter(tables.values()))
    if table not in tables:
        problem = (
            f"the job has no table {quoted(table)}" if table else "the job has several tables, and a reader gives one"
        )
        raise JobError(problem, f"Choose it with table=NAME. {suggest(table or '', tables)}")
    return tables[table]


def _open(
    inputs: Inputs, job: Job, options: Mapping[str, Any], strict: bool = False, input_format: str = "xml"
) -> Reader:
    if options.get("engine") not in (None, "local"):
        raise JobError(
            "rows are read into this process by the local engine", "For a DataFrame, use recordreaders.spark.read."
        )
    batches = _schema_then_batches(inputs, job, options, strict, input_format)
    return Reader(next(batches), batches)


def _schema_then_batches(
    inputs: Inputs, job: Job, options: Mapping[str, Any], strict: bool, input_format: str
) -> Generator[Any, None, None]:
    with setting_for(inputs, job, options) as given, completed(job, given) as (jobs, setting, _):
        reading = Reading(jobs, partial(RowHarvester, strict=strict), setting)
        if input_format != "xml":
            from recordreaders.pipelines.wukong_scan import read_lines

            read_lines(reading)
        with closing(reading.ledger), closing(reading.outcomes()) as outcomes:
            yield arrow_schema(jobs[""].fields)
            yield from (outcome.content for _, outcome in outcomes if outcome.content.num_rows)

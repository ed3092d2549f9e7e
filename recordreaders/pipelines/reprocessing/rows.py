"""What modules return, as rows. They wait on disk until the run is whole and all their columns are known."""

import dataclasses
import itertools
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import lru_cache
from typing import Any

import pyarrow as pa
from lxml import etree

from recordreaders.errors import JobError
from recordreaders.model import arrays
from recordreaders.model.instances import batch_of
from recordreaders.model.job import arrow_schema
from recordreaders.model.job_files import make_job
from recordreaders.model.structs import struct_fields
from recordreaders.schema.tables import Layout
from recordreaders.sinks.formats import format_of
from recordreaders.sinks.outputs import Output
from recordreaders.sinks.sink import Sink
from recordreaders.sinks.text import ENCODED, encoded_rows

LINES = "lines"  # the format of Corb's export file: each value as it is, on a line
VALUES = pa.schema([("uri", pa.string()), ("value", pa.string())], {"values": "yes"})


def packed_rows(values: list[tuple[str | None, Any]]) -> bytes:
    """A dictionary, a named tuple or a dataclass is a row. Anything else is a value, and gets its document's URI."""
    kinds = {type(value) for _, value in values}
    kind, given = next(iter(kinds)), [value for _, value in values]
    try:
        if len(kinds) == 1 and dataclasses.is_dataclass(kind):
            schema = _schema_of(kind)
            batch = batch_of([[getattr(row, name) for name in schema.names] for row in given], schema)
        elif all(issubclass(one, Mapping) or hasattr(one, "_asdict") for one in kinds):
            rows = [row if isinstance(row, Mapping) else row._asdict() for row in given]
            names = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
            batch = pa.RecordBatch.from_arrays([_column([row.get(name) for row in rows]) for name in names], names)
        else:
            columns = [arrays.strings([uri for uri, _ in values]), arrays.strings(list(map(_spelled, given)))]
            batch = pa.RecordBatch.from_arrays(columns, schema=VALUES)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise JobError(f"the module's rows make no table: {error}", "Give each column values of one type.") from None
    return packed_batch(batch)


def packed_batch(batch: pa.RecordBatch) -> bytes:
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_batch(batch)
    return bytes(stream.getvalue())


@lru_cache(maxsize=16)
def _schema_of(struct: type) -> pa.Schema:
    return arrow_schema(make_job(None, fields=struct_fields(struct)).fields)


def _column(values: list[Any]) -> pa.Array:
    if any(isinstance(value, str) or etree.iselement(value) for value in values):
        return arrays.strings([None if value is None else _spelled(value) for value in values])
    return pa.array(values, from_pandas=False)


def _spelled(value: Any) -> str:
    if etree.iselement(value) or isinstance(value, etree._ElementTree):
        return str(etree.tostring(value, encoding="unicode", with_tail=False))
    if isinstance(value, (Mapping, tuple, set)) or dataclasses.is_dataclass(value):
        raise TypeError("rows are dictionaries, named tuples, or instances of one dataclass, with no values among them")
    return value.decode() if isinstance(value, bytes) else str(value).lower() if isinstance(value, bool) else str(value)


class Rows:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.schema: pa.Schema | None = None
        self.count = 0

    def add(self, packed: bytes) -> None:
        batch = pa.ipc.open_stream(packed).read_next_batch()
        self._file.write(len(packed).to_bytes(8) + packed)
        self.count += batch.num_rows
        known = batch.schema if self.schema is None else self.schema
        fields = {field.name: field for field in known}
        for field in (field for field in batch.schema if field != fields.get(field.name)):
            fields[field.name] = _common(fields.get(field.name, field), field)
        self.schema = pa.schema(fields.values(), known.metadata if known.metadata == batch.schema.metadata else None)

    def deliver(
        self,
        output: Output,
        frame: tuple[str | None, str | None],
        opener: Callable[[Output, Layout], Sink],
        before_commit: Callable[[], object],
    ) -> None:
        """`frame` is a line for the top of a file of lines, and one for its bottom."""
        known = VALUES if self.schema is None else self.schema
        if self.schema is None and (not output.target or output.is_database or output.is_folder):
            return
        as_lines = wants_lines(output) and (output.format == LINES or known.metadata == VALUES.metadata)
        if as_lines and known.metadata != VALUES.metadata:
            raise JobError("the module returns rows, and a file of lines takes values", "Choose another --format.")
        schema = pa.schema([field.with_type(pa.string()) if field.type == pa.null() else field for field in known])
        name = output.table or "results"
        layout = Layout({name: ENCODED if as_lines else schema})
        output = dataclasses.replace(output, format="tsv", header=False) if as_lines else output
        with closing(opener(output, layout)) as sink:
            batches = self._batches(schema)
            if as_lines:
                top, bottom = ([[line]] if line is not None else [] for line in frame)
                lines = itertools.chain(top, (batch["value"].to_pylist() for batch in batches), bottom)
                batches = (encoded_rows("".join(f"{line}\n" for line in some).encode()) for some in lines)
            for batch in batches:
                sink.write(name, batch)
            before_commit()
            sink.commit()

    def _batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        self._file.seek(0)
        while size := int.from_bytes(self._file.read(8)):
            batch = pa.ipc.open_stream(self._file.read(size)).read_next_batch()
            try:
                columns = [
                    batch[one.name].cast(one.type) if one.name in batch.schema.names else pa.nulls(len(batch), one.type)
                    for one in schema
                ]
            except pa.ArrowException as error:
                raise JobError(f"the module's rows make no table: {error}", "Return a dataclass.") from None
            yield pa.RecordBatch.from_arrays(columns, schema=schema)

    def close(self) -> None:
        self._file.close()


def wants_lines(output: Output) -> bool:
    """Values go out as lines unless the output says what else it is."""
    names_a_format = output.is_database or output.is_folder or format_of(output.target or "")[0]
    return output.format == LINES or not (output.format or names_a_format)


def _common(one: pa.Field, other: pa.Field) -> pa.Field:
    try:
        return pa.unify_schemas([pa.schema([one]), pa.schema([other])], promote_options="permissive").field(0)
    except pa.ArrowException:
        return one.with_type(pa.string())

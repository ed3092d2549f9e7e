"""Hive-style partitions. Rows are sorted by partition on disk, so only one part is ever open."""

import heapq
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from recordreaders.errors import DataError, JobError, quoted, suggest
from recordreaders.model.arrays import strings, text
from recordreaders.model.sizes import KB, MB
from recordreaders.sinks.spelling import concat

NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_RUN_SIZE, _BLOCK_SIZE, _MAX_RUNS = 48 * MB, 512 * KB, 64
_MAX_NAME = 255
_UNSAFE = re.compile(r"""[\x00-\x1f\x7f"#%'*+/:<=>?\[\\\]^{|}]|[ .]$|^_(?=_HIVE_DEFAULT)|^[Nn](?=(?i:ull)$)""")


def _escaped(name: str) -> str:
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name)


@dataclass(frozen=True)
class Key:
    column: str
    function: str | None  # year, month or day

    @property
    def name(self) -> str:
        return f"{self.column}_{self.function}" if self.function else self.column

    def folders(self, batch: pa.RecordBatch) -> pa.Array:
        column = batch[self.column]
        if pa.types.is_timestamp(column.type):
            column = column.view(pa.timestamp(column.type.unit))
        values = (pc.call_function(self.function, [column]) if self.function else column).cast(pa.string())
        encoded = values.dictionary_encode()
        names = [f"{_escaped(self.name)}={_escaped(value)}/" for value in encoded.dictionary.to_pylist()]
        for name in names:
            if len(name.encode()) > _MAX_NAME + 1:
                raise DataError(
                    f"the partition {quoted(name)} is too long for a folder's name", "Partition by another column."
                )
        return strings(names).take(encoded.indices).fill_null(text(f"{_escaped(self.name)}={NULL_FOLDER}/"))


@dataclass(frozen=True)
class Partitioning:
    keys: tuple[Key, ...]
    stored_schema: pa.Schema  # without the columns that the folders hold

    @staticmethod
    def parse(spellings: Sequence[str], schema: pa.Schema) -> "Partitioning":
        keys = tuple(dict.fromkeys(_key(spelling, schema) for spelling in spellings))
        stored = pa.schema([column for column in schema if Key(column.name, None) not in keys])
        if not stored.names:
            raise JobError("every column is a partition, so nothing is left for the files", "Add a field.")
        return Partitioning(keys, stored)

    def sorter(self) -> "Sorter":
        return Sorter(self)


def _key(spelling: str, schema: pa.Schema) -> Key:
    called = None if spelling in schema.names else re.fullmatch(r"(year|month|day)\(\s*(.+?)\s*\)", spelling)
    key = Key(called[2], called[1]) if called else Key(spelling, None)
    if key.column not in schema.names:
        raise JobError(f"there is no column {quoted(key.column)} to partition by", suggest(key.column, schema.names))
    kind = schema.field(key.column).type
    if pa.types.is_nested(kind) or (key.function and not pa.types.is_temporal(kind)):
        remedy = "Give the field the type date or timestamp." if key.function else "Choose a column of plain values."
        raise JobError(f"{quoted(spelling)} cannot be a partition: the column is {kind}", remedy)
    if key.function and key.name in schema.names:
        raise JobError(f"the partition {quoted(key.name)} would have the name of a column", "Rename that field.")
    return key


class Sorter:
    """A stable external merge sort. The last column of what it holds is each row's folder."""

    def __init__(self, partitioning: Partitioning) -> None:
        self._partitioning = partitioning
        self._schema = partitioning.stored_schema.append(pa.field("", pa.string()))
        self._gathered: list[pa.RecordBatch] = []
        self._size = 0
        self._runs: list[list[IO[bytes]]] = [[]]  # by how often they have been merged

    def add(self, batch: pa.RecordBatch) -> None:
        folders = concat(*(key.folders(batch) for key in self._partitioning.keys))
        columns = [*batch.select(self._partitioning.stored_schema.names).columns, folders]
        self._gathered.append(pa.RecordBatch.from_arrays(columns, schema=self._schema))
        self._size += self._gathered[-1].nbytes
        if self._size >= _RUN_SIZE:
            self._spill(self._sorted_blocks(), 0)

    def drain(self) -> Iterator[tuple[str, pa.RecordBatch]]:
        runs = [_read(run) for level in reversed(self._runs) for run in level]
        for folder, rows in _merged([*runs, self._sorted_blocks()]):
            yield folder, rows.remove_column(rows.num_columns - 1)
        self.close()

    def close(self) -> None:
        for level in self._runs:
            while level:
                level.pop().close()

    def _sorted_blocks(self) -> Iterator[pa.RecordBatch]:
        if not self._gathered:
            return
        rows, count = pa.concat_batches(self._gathered), max(self._size // _BLOCK_SIZE, 1)
        self._gathered, self._size = [], 0
        order, step = pc.sort_indices(rows.column(rows.num_columns - 1)), rows.num_rows // count + 1
        for start in range(0, rows.num_rows, step):
            yield rows.take(order[start : start + step])

    def _spill(self, blocks: Iterator[pa.RecordBatch], level: int) -> None:
        run = tempfile.TemporaryFile()  # noqa: SIM115
        self._runs += [[]] * (level == len(self._runs))
        self._runs[level].append(run)
        with pa.ipc.new_stream(run, self._schema) as writer:
            for block in blocks:
                writer.write_batch(block)
        if len(self._runs[level]) == _MAX_RUNS:
            full, self._runs[level] = self._runs[level], []
            self._spill(_joined(rows for _, rows in _merged([_read(run) for run in full])), level + 1)


def _read(run: IO[bytes]) -> Iterator[pa.RecordBatch]:
    with run:
        run.seek(0)
        yield from pa.ipc.open_stream(run)


def _merged(runs: list[Iterator[pa.RecordBatch]]) -> Iterator[tuple[str, pa.RecordBatch]]:
    return heapq.merge(*map(_by_folder, runs), key=lambda entry: entry[0])


def _by_folder(blocks: Iterator[pa.RecordBatch]) -> Iterator[tuple[str, pa.RecordBatch]]:
    for block in blocks:
        folders, start = pc.run_end_encode(block.column(block.num_columns - 1)), 0
        for folder, end in zip(folders.values.to_pylist(), folders.run_ends.to_pylist(), strict=True):
            yield folder, block[start:end]
            start = end


def _joined(slices: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    gathered, size = [], 0
    for rows in slices:
        gathered.append(rows)
        size += rows.nbytes
        if size >= _BLOCK_SIZE:
            yield pa.concat_batches(gathered)
            gathered, size = [], 0
    if gathered:
        yield pa.concat_batches(gathered)

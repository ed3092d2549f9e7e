"""Writing rows as parts in a staging folder."""

import os
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pyarrow as pa

from recordreaders.model.sizes import MB
from recordreaders.sinks.formats import Format, RowWriter
from recordreaders.sinks.sink import Part, PartsWriter
from recordreaders.sinks.storage import Storage, unwritable

if TYPE_CHECKING:
    from recordreaders.sinks.partitions import Partitioning

_PART_SIZE = 512 * MB  # of rows in memory


@dataclass(frozen=True)
class FolderStaging:
    output: str
    storage: Storage
    folder: str
    format: Format
    schemas: Mapping[str, pa.Schema]  # by table, as stored in the parts
    partitionings: Mapping[str, "Partitioning"]

    def open(self, helpers: Executor | None) -> PartsWriter:
        return _Writer(self, helpers)


class _OpenPart:
    def __init__(self, staging: FolderStaging, table: str, partition: str, helpers: Executor | None) -> None:
        self.part = Part(table, partition, os.urandom(12).hex(), 0)
        self.stream, self.size = staging.storage.create(f"{staging.folder}/{self.part.name}"), 0
        encoder = replace(staging.format, table=table).encoder(staging.schemas[table])
        self._writer = RowWriter(self.stream, encoder, helpers)

    def write(self, batch: pa.RecordBatch, size: int) -> None:
        self._writer.write(batch, size)
        self.part, self.size = self.part._replace(rows=self.part.rows + batch.num_rows), self.size + size

    def finish(self) -> Part:
        self._writer.finish()
        self.stream.close()
        return self.part


class _Writer:
    def __init__(self, staging: FolderStaging, helpers: Executor | None) -> None:
        self._staging, self._helpers = staging, helpers
        self._open: dict[str, _OpenPart] = {}
        self._finished: list[Part] = []
        self._sorters = {table: partitioning.sorter() for table, partitioning in staging.partitionings.items()}

    def write(self, table: str, batch: pa.RecordBatch) -> None:
        with unwritable(self._staging.output):
            if table in self._sorters:
                self._sorters[table].add(batch)
            else:
                self._append(table, "", batch)

    def _append(self, table: str, partition: str, batch: pa.RecordBatch) -> None:
        current, size = self._open.get(table), batch.nbytes
        if current and (current.size >= _PART_SIZE or current.part.partition != partition):
            self._finish_part(table)
        if table not in self._open:
            # Handing a small partition to a thread and waiting for it would gain nothing.
            helpers = None if partition and size < MB // 4 else self._helpers
            self._open[table] = _OpenPart(self._staging, table, partition, helpers)
        self._open[table].write(batch, size)

    def _finish_part(self, table: str) -> None:
        self._finished.append(self._open[table].finish())
        del self._open[table]  # only now, so that `close` finds a part that has failed

    def finish(self) -> list[Part]:
        with unwritable(self._staging.output):
            for table, sorter in self._sorters.items():
                for partition, batch in sorter.drain():
                    self._append(table, partition, batch)
            for table in list(self._open):
                self._finish_part(table)
        finished, self._finished = self._finished, []
        return finished

    def close(self) -> None:
        for sorter in self._sorters.values():
            sorter.close()
        for part in self._open.values():
            with suppress(OSError):
                part.stream.close()

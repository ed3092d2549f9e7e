"""Writing rows as parts in a staging folder."""

import os
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby
from operator import itemgetter
from typing import TYPE_CHECKING

import pyarrow as pa

from recordreaders.model.sizes import MB
from recordreaders.sinks.formats import Format, RowWriter
from recordreaders.sinks.sink import Part, PartsWriter
from recordreaders.sinks.storage import LocalStorage, Storage, unwritable
from recordreaders.sources.ahead import REQUESTS_AT_ONCE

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

    def _write_partitions(self, table: str, rows: Iterator[tuple[str, pa.RecordBatch]]) -> None:
        """On a remote store, small ones are written many at once: their time is that of the requests."""
        room = 0 if isinstance(self._staging.storage, LocalStorage) else MB
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            writing = deque[Future[Part]]()
            for partition, slices in groupby(rows, itemgetter(0)):
                batches, first, size = map(itemgetter(1), slices), list[pa.RecordBatch](), 0
                while size < room and (batch := next(batches, None)) is not None:
                    first.append(batch)
                    size += batch.nbytes
                if size < room:
                    writing.append(pool.submit(self._write_whole, table, partition, pa.concat_batches(first)))
                else:
                    for batch in chain(first, batches):
                        self._append(table, partition, batch)
                if len(writing) > REQUESTS_AT_ONCE:
                    self._finished.append(writing.popleft().result())
            self._finished += [part.result() for part in writing]

    def _write_whole(self, table: str, partition: str, rows: pa.RecordBatch) -> Part:
        part = _OpenPart(self._staging, table, partition, None)
        with part.stream:
            part.write(rows, rows.nbytes)
            return part.finish()

    def _finish_part(self, table: str) -> None:
        self._finished.append(self._open[table].finish())
        del self._open[table]  # only now, so that `close` finds a part that has failed

    def finish(self) -> list[Part]:
        with unwritable(self._staging.output):
            for table, sorter in self._sorters.items():
                self._write_partitions(table, sorter.drain())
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

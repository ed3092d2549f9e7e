"""A `RecordBatchReader` that stops its workers when it is closed, and that stays failed once it has failed."""

import io
from collections.abc import Generator, Iterator
from typing import Any

import pyarrow as pa

from recordreaders.errors import Error


class Batches:
    """The generator's `finally` stops the workers, so that dropping this does too."""

    def __init__(self, batches: Generator[pa.RecordBatch, None, None]) -> None:
        self._batches = batches
        self._failure: BaseException | None = None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self

    def __next__(self) -> pa.RecordBatch:
        if self._failure:
            raise self._failure
        try:
            return next(self._batches)
        except StopIteration:
            raise
        except BaseException as error:
            self._failure = (
                error if isinstance(error, Exception) else Error("the reader was interrupted", "Open a new one.")
            )
            raise

    def close(self) -> None:
        self._batches.close()
        self._failure = self._failure or Error("the reader is closed", "Open a new one.")


class _AsStream(io.RawIOBase):
    """The batches in Arrow's stream format, one at a time."""

    def __init__(self, schema: pa.Schema, batches: Batches) -> None:
        self._batches, self._unread = batches, memoryview(schema.serialize())

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> Any:
        if not self._unread and size and (batch := next(self._batches, None)) is not None:
            self._unread = memoryview(batch.serialize())
        data, self._unread = self._unread[:size], self._unread[size:]
        return data


class Reader(pa.ipc.RecordBatchStreamReader):  # type: ignore[misc]
    """`RecordBatchReader.from_batches` cannot make a subclass, and its `close` does nothing.

    So this is a stream reader. Only code in C++ reads the stream; all else gets the batches without a copy.
    """

    def __init__(self, schema: pa.Schema, batches: Generator[pa.RecordBatch, None, None]) -> None:
        self._batches = Batches(batches)
        super().__init__(_AsStream(schema, self._batches))

    def read_next_batch(self) -> pa.RecordBatch:
        return next(self._batches)

    def read_all(self) -> pa.Table:
        return pa.Table.from_batches(list(self._batches), self.schema)

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        return pa.RecordBatchReader.from_batches(self.schema, self._batches).__arrow_c_stream__(requested_schema)

    def close(self) -> None:
        self._batches.close()

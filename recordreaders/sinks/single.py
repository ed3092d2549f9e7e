"""One table to one file, or to a stream."""

import os
import posixpath
import shutil
from concurrent.futures import Executor
from contextlib import suppress
from typing import BinaryIO

import pyarrow as pa

from recordreaders.errors import StorageError
from recordreaders.sinks.formats import Encoder, RowWriter
from recordreaders.sinks.sink import Sink
from recordreaders.sinks.storage import LocalStorage, storage_for, unwritable
from recordreaders.sources.urls import without_secrets


def already_exists(output: str) -> StorageError:
    return StorageError(
        f"{without_secrets(output)} already exists", "Replace it with --overwrite, or name another output."
    )


class StreamSink(Sink):
    """Rows show as they are written."""

    def __init__(self, name: str, stream: BinaryIO, encoder: Encoder, helpers: Executor | None) -> None:
        super().__init__([""])
        self._name, self._stream, self._writer = name, stream, RowWriter(stream, encoder, helpers)

    def write(self, table: str, batch: pa.RecordBatch) -> None:
        with unwritable(self._name):
            self._writer.write(batch)
        self.rows[""] += batch.num_rows

    def interrupt(self) -> None:
        with unwritable(self._name):
            self._writer.flush()
            self._stream.flush()

    def commit(self) -> None:
        with unwritable(self._name):
            self._writer.finish()
            self._stream.flush()


class FileSink(StreamSink):
    """Written under a hidden name beside the file, and renamed when it is whole."""

    def __init__(self, output: str, overwrite: bool, encoder: Encoder, helpers: Executor | None) -> None:
        (self._storage, self._path), self._overwrite = storage_for(output), overwrite
        folder, name = posixpath.split(self._path)
        output = without_secrets(output)
        self._hidden = f"{folder}/.{name[:100]}.{os.urandom(4).hex()}.tmp"
        with unwritable(output):
            if self._storage.is_folder(self._path):
                raise StorageError(
                    f"{output} is a folder", f"For a folder of parts, end its name in a slash: {output}/"
                )
            if not overwrite and self._storage.exists(self._path):
                raise already_exists(output)
            super().__init__(output, self._storage.create(self._hidden), encoder, helpers)

    def interrupt(self) -> None:
        pass

    def commit(self) -> None:
        super().commit()
        with unwritable(self._name):
            self._stream.close()
            if self._storage.exists(self._path):
                if not self._overwrite:
                    raise already_exists(self._name)
                if isinstance(self._storage, LocalStorage):
                    shutil.copymode(self._path, self._hidden)
            self._storage.move(self._hidden, self._path)

    def close(self) -> None:
        with suppress(OSError):
            self._stream.close()
        with suppress(OSError):
            self._storage.remove(self._hidden)

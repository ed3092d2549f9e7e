"""Reading by offset: from a local file, and from a stream that cannot seek."""

import bisect
import os
import threading
from typing import BinaryIO

from recordreaders.errors import StorageError
from recordreaders.model.sizes import MB


def unreadable(name: str, error: OSError) -> StorageError:
    return StorageError(f"{name} cannot be read: {error.strerror or error}", "Check the path and its permissions.")


class FileText:
    def __init__(self, path: str, size: int) -> None:
        self._path, self._size, self._lock = path, size, threading.Lock()
        self.changes: dict[str, int] = {}
        try:
            self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise unreadable(path, error) from None

    def read_into(self, offset: int, target: memoryview) -> int:
        done = 0
        try:
            with self._lock:
                self._file.seek(offset, os.SEEK_SET)
                while done < len(target) and (count := self._file.readinto(target[done:])):
                    done += count
        except OSError as error:
            raise unreadable(self._path, error) from None
        if done < min(len(target), self._size - offset):
            raise StorageError(f"{self._path} became shorter while it was read", "Run again once it is complete.")
        return done

    def release(self, offset: int) -> None:
        pass

    def stored_offset(self, offset: int) -> int:
        return offset

    def close(self) -> None:
        self._file.close()


class StreamText:
    """Keeps what has been read from a stream until it is released."""

    def __init__(self, name: str, stream: BinaryIO) -> None:
        self._name, self._stream = name, stream
        self.changes: dict[str, int] = {}
        self._chunks: list[tuple[int, bytes]] = []  # replaced, never changed, so that readers need no lock
        self._length, self._has_ended = 0, False
        self._failure: Exception | None = None
        self._reading, self._changing = threading.Lock(), threading.Lock()

    def read_into(self, offset: int, target: memoryview) -> int:
        while self._length < offset + len(target) and not self._has_ended:
            with self._reading:
                if self._length < offset + len(target):
                    self._read_chunk()
        chunks, done = self._chunks, 0
        first = bisect.bisect_right(chunks, offset, key=lambda chunk: chunk[0]) - 1
        if first < 0 and offset < self._length:
            raise ReleasedError
        for start, chunk in chunks[max(first, 0) :]:
            part = memoryview(chunk)[offset + done - start :][: len(target) - done]
            target[done : done + len(part)] = part
            done += len(part)
            if done == len(target):
                break
        return done

    def _read_chunk(self) -> None:
        """A stream that has failed fails for every reader, and never just seems to end."""
        if self._failure:
            raise self._failure
        try:
            chunk = b"" if self._has_ended else self._stream.read(MB)
        except Exception as error:
            self._failure = unreadable(self._name, error) if isinstance(error, OSError) else error
            raise self._failure from None
        with self._changing:
            self._chunks = [*self._chunks, (self._length, chunk)]
            self._length += len(chunk)
            self._has_ended = not chunk

    def release(self, offset: int) -> None:
        with self._changing:
            self._chunks = [(start, chunk) for start, chunk in self._chunks if start + len(chunk) > offset]

    def stored_offset(self, offset: int) -> int:
        return offset

    def close(self) -> None:
        self._chunks = []


class ReleasedError(Exception):
    """A task that lags behind the proven position has asked for text that is gone. Its work is not needed."""

"""Reading by offset: from a file, from memory, and from a stream that cannot seek."""

import bisect
import threading
from collections.abc import Callable, Mapping
from functools import partial
from operator import itemgetter
from typing import Protocol

from recordreaders.errors import StorageError
from recordreaders.model.sizes import MB


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def unreadable(name: str, error: OSError) -> StorageError:
    return StorageError(f"{name} cannot be read: {error.strerror or error}", "Check the path and its permissions.")


def empty(name: str) -> StorageError:
    return StorageError(f"{name} is empty", "Fetch it again, or leave it out.")


def shortened(name: str) -> StorageError:
    return StorageError(f"{name} became shorter while it was read", "Run again once it is complete.")


class SizedText:
    """A text that is always there, so that nothing needs to be kept or released."""

    changes: Mapping[str, int] = {}

    def read_into(self, offset: int, target: memoryview) -> int:
        raise NotImplementedError

    def release(self, offset: int) -> None:
        pass

    def stored_offset(self, offset: int) -> int:
        return offset

    def close(self) -> None:
        pass


class FileText(SizedText):
    def __init__(self, path: str, size: int, name: str | None = None) -> None:
        self._name, self._size, self._lock = name or path, size, threading.Lock()
        try:
            self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise unreadable(self._name, error) from None

    def read_into(self, offset: int, target: memoryview) -> int:
        done = 0
        try:
            with self._lock:
                self._file.seek(offset)
                while done < len(target) and (count := self._file.readinto(target[done:])):
                    done += count
        except OSError as error:
            raise unreadable(self._name, error) from None
        if done < min(len(target), self._size - offset):
            raise shortened(self._name)
        return done

    def close(self) -> None:
        self._file.close()


class MemoryText(SizedText):
    def __init__(self, content: bytes, stored_size: int, changes: Mapping[str, int] = SizedText.changes) -> None:
        self._content, self._stored_size, self.changes = memoryview(content), stored_size, changes

    def read_into(self, offset: int, target: memoryview) -> int:
        part = self._content[offset : offset + len(target)]
        target[: len(part)] = part
        return len(part)

    def stored_offset(self, offset: int) -> int:
        return offset * self._stored_size // len(self._content)


class StreamText:
    """Keeps what has been read from a stream until it is released.

    `newly_stored` tells how many stored bytes the stream has used up since it was last asked.
    """

    def __init__(self, name: str, stream: Readable, newly_stored: Callable[[], int] | None = None) -> None:
        self._name, self._newly_stored = name, newly_stored
        self._read: Callable[[], bytes] = partial(stream.read, MB)
        self.changes: dict[str, int] = {}
        self._chunks: list[tuple[int, bytes]] = []  # replaced, never changed, so that readers need no lock
        self._marks = [(0, 0)]  # offsets in the text, and as stored
        self._length, self._has_ended = 0, False
        self._failure: Exception | None = None
        self._reading, self._changing = threading.Lock(), threading.RLock()

    def read_into(self, offset: int, target: memoryview) -> int:
        while self._length < offset + len(target) and not self._has_ended:
            with self._reading:
                if self._length < offset + len(target):
                    self._read_chunk()
        chunks, done = self._chunks, 0
        first = bisect.bisect_right(chunks, offset, key=itemgetter(0)) - 1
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
        read = self._read
        if self._failure:
            raise self._failure
        try:
            chunk = b"" if self._has_ended else read()
        except Exception as error:
            self._failure = unreadable(self._name, error) if isinstance(error, OSError) else error
            raise self._failure from None
        with self._changing:
            self._chunks = [*self._chunks, (self._length, chunk)]
            stored = self._newly_stored() if self._newly_stored else len(chunk)
            self._marks.append((self._length + len(chunk), self._marks[-1][1] + stored))
            self._length += len(chunk)
            self._has_ended = not chunk

    def release(self, offset: int) -> None:
        with self._changing:
            self._chunks = [(start, chunk) for start, chunk in self._chunks if start + len(chunk) > offset]

    def stored_offset(self, offset: int) -> int:
        return self._marks[bisect.bisect_right(self._marks, offset, key=itemgetter(0)) - 1][1]

    def close(self) -> None:
        """Lets go of the stream, without waiting for a thread that may be blocked on it."""
        self._failure, self._chunks, self._read = ReleasedError(), [], bytes


class ReleasedError(Exception):
    """A task that lags behind the proven position has asked for text that is gone. Its work is not needed."""

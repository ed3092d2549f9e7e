"""Bytes on their way from storage to text travel as iterators of chunks. These join them to file interfaces."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from recordreaders.errors import Error, StorageError
from recordreaders.model.sizes import MB
from recordreaders.sources.source import Text
from recordreaders.sources.texts import Readable

Chunks = Iterator[bytes]


def chunks_of(stream: Readable, size: int = MB) -> Chunks:
    return iter(partial(stream.read, size), b"")


def peek(chunks: Chunks, size: int) -> tuple[bytes, Chunks]:
    """At least `size` bytes unless there are fewer, and all the chunks again."""
    parts, count = [], 0
    while count < size and (chunk := next(chunks, None)) is not None:
        parts.append(chunk)
        count += len(chunk)
    head = b"".join(parts)
    return head, _after([head], chunks)


def _after(first: list[bytes], rest: Iterable[bytes]) -> Chunks:
    yield first.pop()
    yield from rest


def damaged(name: str, kind: str, cause: object) -> StorageError:
    return StorageError(f"{name} is damaged or cut off ({kind}: {cause})", "Fetch it again.")


@contextmanager
def unpacking(name: str, kind: str) -> Iterator[None]:
    """Decompressors raise errors of many kinds about bad input."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        raise damaged(name, kind, str(error) or type(error).__name__) from None


class ChunkReader:
    """A file that can only go forward."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._chunk, self._used, self._position = chunks, b"", 0, 0

    def read1(self, size: int) -> bytes:
        """Never joins chunks, and so copies none that is asked for whole."""
        while self._used == len(self._chunk):
            if (chunk := next(self._chunks, None)) is None:
                return b""
            self._chunk, self._used = chunk, 0
        part = self._chunk[self._used : self._used + size]
        self._used += len(part)
        self._position += len(part)
        return part

    def read(self, size: int) -> bytes:
        return b"".join(self.take(size))

    def readinto(self, target: memoryview) -> int:
        part = self.read1(len(target))
        target[: len(part)] = part
        return len(part)

    def take(self, size: int) -> Chunks:
        while size and (part := self.read1(size)):
            size -= len(part)
            yield part

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def seek(self, position: int) -> int:
        assert position >= self._position
        for _ in self.take(position - self._position):
            pass
        return self._position


class WholeChunks:
    """A stream whose every read gives the next chunk, of whatever size."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = filter(None, chunks)

    def read(self, size: int) -> bytes:
        return next(self._chunks, b"")


class TextReader(io.RawIOBase):
    """A file that can seek. `on_read` is told the length of each read."""

    def __init__(self, text: Text, size: int, on_read: Callable[[int], None]) -> None:
        self._text, self._size, self._on_read, self._position = text, size, on_read, 0

    def readinto(self, target: Any) -> int:
        wanted = memoryview(target)[: max(self._size - self._position, 0)]
        count = self._text.read_into(self._position, wanted) if len(wanted) else 0
        self._position += count
        self._on_read(count)
        return count

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

"""Lets an input that can be read only once be read again, by keeping its text in a temporary file."""

import tempfile
import threading
from collections.abc import Iterator, Mapping

from recordreaders.errors import StorageError
from recordreaders.model.job import Job
from recordreaders.model.sizes import MB
from recordreaders.sources.source import Input, Source, Text, read_range


class SpooledInput:
    """Only what has been asked for is taken from the input."""

    can_be_reread = False  # by another process
    version = None

    def __init__(self, inner: Input) -> None:
        self.name, self.size, self.text_size, self._inner = inner.name, inner.size, inner.text_size, inner
        self._unread: Iterator[Source] | None = None
        self._sources: list[_SpooledSource] = []
        self._file, self._lock = tempfile.TemporaryFile(), threading.RLock()  # noqa: SIM115

    def sources(self, job: Job) -> Iterator[Source]:
        self._unread = self._unread or iter(self._inner.sources(job))
        number = 0
        while True:
            if number == len(self._sources):
                if self._sources:
                    self._sources[-1].take_all()
                if (source := next(self._unread, None)) is None:
                    return
                self._sources.append(_SpooledSource(source, self))
            yield self._sources[number]
            number += 1

    def append(self, data: bytearray) -> int:
        """Returns where it starts."""
        with self._lock:
            try:
                start = self._file.seek(0, 2)
                self._file.write(data)
                self._file.flush()
            except OSError as error:
                problem = f"{self.name} cannot be kept in {tempfile.gettempdir()} for inference: {error.strerror}"
                raise StorageError(problem, "Set TMPDIR to a folder with room, or give a job with fields.") from None
            return start

    def read_into(self, position: int, target: memoryview) -> int:
        with self._lock:
            self._file.seek(position)
            return self._file.readinto(target)

    def close(self) -> None:
        self._file.close()


class _SpooledSource:
    """Its own `Text` too."""

    size = None

    def __init__(self, inner: Source, spool: SpooledInput) -> None:
        self.name, self.member = inner.name, inner.member
        self.declared_encoding, self.read_beside = inner.declared_encoding, inner.read_beside
        self._text, self._spool, self._start = inner.open(), spool, spool.append(bytearray())
        self._length, self._has_ended, self._taking = 0, False, threading.Lock()

    def open(self) -> Text:
        return self

    def _take(self, length: float) -> None:
        while self._length < length and not self._has_ended:
            with self._taking:
                if self._length < length and not self._has_ended:
                    data = read_range(self._text, self._length, MB)
                    self._spool.append(data)
                    self._length += len(data)
                    self._has_ended = len(data) < MB
                    self._text.release(self._length)

    def take_all(self) -> None:
        self._take(float("inf"))

    def read_into(self, offset: int, target: memoryview) -> int:
        self._take(offset + len(target))
        return self._spool.read_into(self._start + offset, target[: max(self._length - offset, 0)])

    def stored_offset(self, offset: int) -> int:
        return self._text.stored_offset(offset)

    @property
    def changes(self) -> Mapping[str, int]:
        return self._text.changes

    def release(self, offset: int) -> None:
        pass

    def close(self) -> None:
        pass

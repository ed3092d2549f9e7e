"""The kinds of input: a file that can seek, a download, and a stream."""

import io
import os
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from typing import IO, Any

from recordreaders.errors import Error, StorageError
from recordreaders.model.job import Job
from recordreaders.model.sizes import KB, MB
from recordreaders.sources.archives import archive_kind
from recordreaders.sources.beside import Beside
from recordreaders.sources.chunks import Chunks, TextReader, chunks_of
from recordreaders.sources.compression import codec_of
from recordreaders.sources.decoding import encoding_of
from recordreaders.sources.files import StoredFile
from recordreaders.sources.pipes import is_pipe, pipe_chunks
from recordreaders.sources.selection import likely_text_size
from recordreaders.sources.source import Source, Text, read_range
from recordreaders.sources.texts import MemoryText, unreadable
from recordreaders.sources.unpacking import Unpacking
from recordreaders.sources.urls import folder_of, is_url, without_secrets

_HEAD, _SMALL = 4 * KB, MB


@lru_cache(maxsize=256)
def _beside(folder: str, dtd: str | None, working_folder: str) -> Beside:
    """The same object for a folder's files, which is quick to compare."""
    return Beside(folder, dtd if dtd is None or is_url(dtd) else os.path.join(working_folder, dtd))


@dataclass(slots=True)
class FileInput:
    file: StoredFile
    working_folder: str  # of the process that has named it, and the job's DTD
    uses_pattern: bool = True  # for its members. One that the pattern has itself chosen does not.
    passed_over: Mapping[str, int] | None = None  # a folder's first file tells of those that are not read
    request: Future[bytes] | None = field(default=None, repr=False)
    name: str = field(init=False)
    size: int = field(init=False)
    text_size: int = field(init=False)
    can_be_reread, member = True, None

    def __post_init__(self) -> None:
        self.name, self.size = self.file.name, self.file.size
        self.text_size = likely_text_size(self.name, self.size)

    @property
    def version(self) -> str | None:
        return None if self.file.version is None else str(self.file.version)

    @property
    def is_worth_asking_early(self) -> bool:
        return self.file.takes_many_requests and 0 < self.size <= _SMALL and not self.request

    def asked_for(self, pool: Executor) -> "FileInput":
        return replace(self, request=pool.submit(self.file.read))

    def read(self) -> bytes:
        return self.request.result() if self.request else self.file.read()

    def beside(self, job: Job) -> Beside:
        return _beside(self.file.folder, job.dtd, self.working_folder)

    def sources(self, job: Job) -> Generator[Source, None, None]:
        file, beside, content = self.file, self.beside(job), None
        if file.size <= file.read_size:
            head = content = self.read()
        else:
            with closing(file.open()) as stored:
                head = bytes(read_range(stored, 0, _HEAD))
        if head and job.on_bad_bytes == "fail" and not (archive_kind(head) or codec_of(head)):
            encoding = encoding_of(head, job.encoding, file.name)
            if encoding.codec == "utf-8":
                yield FileSource(file, file.name, file.size, beside, encoding.declared, self.passed_over, content)
                return
        unpacking = Unpacking(file.name, file.size, job, self.passed_over)
        if content:
            unpacking.count_stored(file.size)
            yield from unpacking.sources(iter([content]), io.BytesIO(content), beside, self.uses_pattern)
            return
        with closing(file.open()) as stored:
            reader = io.BufferedReader(TextReader(stored, file.size, unpacking.count_stored), file.read_size)
            yield from unpacking.sources(chunks_of(reader), reader, beside, self.uses_pattern)


@dataclass(slots=True)
class FileSource:
    """A file whose stored bytes are its text."""

    file: StoredFile
    name: str
    size: int
    read_beside: Beside
    declared_encoding: str | None
    changes: Mapping[str, int] | None
    content: bytes | None = field(default=None, repr=False, compare=False)  # if telling its format has read it all
    member = None

    @property
    def stored_size(self) -> int:
        return self.size

    def __reduce__(self) -> tuple[Any, ...]:
        return FileSource, (self.file, self.name, self.size, self.read_beside, self.declared_encoding, self.changes)

    def open(self) -> Text:
        text: Any = MemoryText(self.content, self.size) if self.content else self.file.open()
        if self.changes:
            text.changes = self.changes
        return text  # type: ignore[no-any-return]


@dataclass(frozen=True)
class DownloadInput:
    """A file on a server that gives it only from its start."""

    url: str = field(repr=False)
    size = text_size = version = None
    can_be_reread = True

    @property
    def name(self) -> str:
        return without_secrets(self.url)

    def sources(self, job: Job) -> Iterator[Source]:
        from recordreaders.sources.remote import download

        unpacking = Unpacking(self.name, None, job, None)
        yield from unpacking.sources(unpacking.metered(download(self.url)), None, Beside(folder_of(self.url), job.dtd))


@dataclass(frozen=True)
class StreamInput:
    """A file object, which is read from where it stands and left open; or, without one, the pipe of that name."""

    name: str
    stream: IO[Any] | None
    folder: str | None = None
    size = text_size = version = None
    can_be_reread = False

    def sources(self, job: Job) -> Iterator[Source]:
        if self.stream is not None:
            yield from self._sources(self.stream, job)
            return
        try:
            pipe = open(self.name, "rb")  # noqa: SIM115
        except OSError as error:
            raise unreadable(self.name, error) from None
        with pipe:
            yield from self._sources(pipe, job)

    def _sources(self, stream: IO[Any], job: Job) -> Iterator[Source]:
        unpacking, beside = Unpacking(self.name, None, job, None), Beside(self.folder, job.dtd)
        parts = self._parts(stream)
        first = next(parts, b"")
        parts = chain([first], parts)
        if isinstance(first, str):
            chunks: Chunks = (part.encode("utf-8", "surrogatepass") for part in parts)
            yield unpacking.decoded_source(unpacking.metered(chunks), beside)
        else:
            yield from unpacking.sources(unpacking.metered(parts), None, beside)

    def _parts(self, stream: IO[Any]) -> Iterator[Any]:
        try:
            if is_pipe(stream):
                yield from pipe_chunks(stream)
                return
            while part := stream.read(MB):
                yield part
        except Error:
            raise
        except Exception as error:  # the object may be of any library
            remedy = "Open it in binary mode." if isinstance(error, UnicodeError) else "Check what it is read from."
            raise StorageError(f"{self.name} cannot be read: {error}", remedy) from error
        if part is None:
            raise StorageError(f"{self.name} does not wait for its data", "Open it in blocking mode.")

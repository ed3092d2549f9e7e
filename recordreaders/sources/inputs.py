"""What users name, as inputs."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from recordreaders.errors import JobError, StorageError
from recordreaders.model.job import Job
from recordreaders.scan.context import GIVEN_DTD
from recordreaders.sources.source import Input, Source, Text
from recordreaders.sources.texts import FileText, StreamText, unreadable

Named = str | os.PathLike[str] | BinaryIO
Inputs = Named | Iterable[Named]


def find_inputs(named: Inputs, job: Job) -> list[Input]:
    is_one = isinstance(named, (str, os.PathLike)) or hasattr(named, "read")
    inputs = [_find(one) for one in ([named] if is_one else named)]  # type: ignore[arg-type, union-attr]
    if not inputs:
        raise JobError("there is no input", "Name at least one.")
    return inputs


def _find(named: Named) -> Input:
    if not isinstance(named, (str, os.PathLike)):
        return StreamInput(str(getattr(named, "name", "<stream>")), named)
    path = os.fspath(named)
    if path == "-":
        return StreamInput("<stdin>", sys.stdin.buffer)
    try:
        size = os.stat(path).st_size
    except OSError as error:
        raise unreadable(path, error) from None
    if not size:
        raise StorageError(f"{path} is empty", "Fetch it again, or leave it out.")
    return FileInput(path, size)


@dataclass(frozen=True)
class Beside:
    """Reads the files of a DTD."""

    folder: str | None
    given_dtd: str | None

    def __call__(self, path: str) -> bytes | None:
        folder = self.folder if self.given_dtd is None else os.path.dirname(self.given_dtd)
        if folder is None:
            return None
        is_given = self.given_dtd is not None and path == GIVEN_DTD
        file = str(self.given_dtd) if is_given else os.path.join(folder, path)
        try:
            with open(file, "rb") as opened:
                return opened.read()
        except OSError as error:
            if is_given:
                raise unreadable(file, error) from None
            return None


@dataclass(frozen=True, slots=True)
class FileInput:
    name: str
    size: int
    can_be_reread = True

    @property
    def text_size(self) -> int:
        return self.size

    def sources(self, job: Job) -> Iterator[Source]:
        yield FileSource(self.name, self.size, Beside(os.path.dirname(self.name), job.dtd))


@dataclass(frozen=True)
class FileSource:
    name: str
    size: int
    read_beside: Beside
    member = None
    declared_encoding = "utf-8"

    def open(self) -> Text:
        return FileText(self.name, self.size)


@dataclass(frozen=True)
class StreamInput:
    name: str
    stream: BinaryIO
    size = text_size = None
    can_be_reread = False

    def sources(self, job: Job) -> Iterator[Source]:
        yield StreamSource(self.name, self.stream, Beside(None, job.dtd))


@dataclass(frozen=True)
class StreamSource:
    name: str
    stream: BinaryIO
    read_beside: Beside
    member = size = None
    declared_encoding = "utf-8"

    def open(self) -> Text:
        return StreamText(self.name, self.stream)

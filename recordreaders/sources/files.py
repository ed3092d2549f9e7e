"""Files as they are stored."""

import os
from dataclasses import dataclass
from typing import Protocol

from recordreaders.sources.source import Text
from recordreaders.sources.texts import FileText, shortened, unreadable

_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class StoredFile(Protocol):
    """Its bytes can be read by offset, by any process. Picklable."""

    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...

    @property
    def version(self) -> object:
        """Changes when it is written again. None if that is unknown."""

    @property
    def folder(self) -> str: ...

    @property
    def read_size(self) -> int:
        """How much is worth asking for at once."""

    @property
    def takes_many_requests(self) -> bool:
        """Whether its store is best asked for many files at once."""

    def open(self) -> Text: ...

    def read(self) -> bytes:
        """All of it."""


@dataclass(slots=True)
class LocalFile:
    name: str
    size: int
    version: int
    base: str  # what makes the name absolute: a cluster's processes have another working folder
    read_size, takes_many_requests = 1 << 20, False

    @property
    def path(self) -> str:
        return self.base + self.name

    @property
    def folder(self) -> str:
        return self.base + self.name[: max(self.name.rfind("/"), self.name.rfind(os.sep)) + 1]

    def open(self) -> Text:
        return FileText(self.path, self.size, self.name)

    def read(self) -> bytes:
        """In three system calls, which are most of what a small file costs."""
        try:
            descriptor = os.open(self.base + self.name, _READ_ONLY)
            try:
                content = os.read(descriptor, self.size)
                while len(content) < self.size:
                    if not (more := os.read(descriptor, self.size - len(content))):
                        raise shortened(self.name)
                    content += more
            finally:
                os.close(descriptor)
        except OSError as error:
            raise unreadable(self.name, error) from None
        return content

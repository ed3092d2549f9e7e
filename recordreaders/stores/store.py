"""What every store can be asked."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Self

from recordreaders.model.sizes import MB
from recordreaders.stores.document import Document, Entry, Metadata


@dataclass(frozen=True)
class Selection:
    """The documents that meet all that is given."""

    collections: tuple[str, ...] = ()  # in any of them
    prefix: str = ""  # of the URI
    after: str | None = None  # URIs that come after this one
    through: str | None = None  # and not after this one
    created_before: int | None = None  # a version; only databases know it


EVERYTHING = Selection()
_UNKNOWN = Metadata()


class Store:
    """Picklable, and shared by threads. URI order is that of Python's strings, which is that of their UTF-8."""

    name: str  # without a password

    def entries(self, selection: Selection = EVERYTHING) -> Iterator[Entry]:
        """In URI order, and in constant memory."""
        raise NotImplementedError

    def find(self, uris: Sequence[str]) -> dict[str, Entry]:
        """Those that exist."""
        raise NotImplementedError

    def fetch(self, uris: Sequence[str]) -> list[Document]:
        """Those that exist, in URI order."""
        raise NotImplementedError

    def uris(self, selection: Selection = EVERYTHING) -> Iterator[str]:
        return (entry.uri for entry in self.outlines(selection))

    def outlines(self, selection: Selection = EVERYTHING) -> Iterator[Entry]:
        """As `entries`, but quicker: only URIs and sizes are sure, and a format that is unknown is given as XML."""
        return self.entries(selection)

    def documents(self, selection: Selection = EVERYTHING) -> Iterator[Document]:
        for batch in in_batches(self.outlines(selection)):
            yield from self.fetch([entry.uri for entry in batch])

    def snapshot(self, is_shared: bool = False) -> AbstractContextManager["Store"]:
        """The store as it is now, for reading during the block. Other processes may use one that `is_shared`."""
        return nullcontext(self)

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def outline(uri: str, size: int, format: str = "xml") -> Entry:
    """For `in_batches`, where no more is known yet."""
    return Entry(uri, b"", size, _UNKNOWN if format == "xml" else Metadata(format))


def in_batches(entries: Iterable[Entry], most: int = 1000, size: int = 4 * MB) -> Iterator[list[Entry]]:
    """Each is small enough to fetch at once."""
    batch, held = list[Entry](), 0
    for entry in entries:
        batch.append(entry)
        held += entry.size
        if len(batch) >= most or held >= size:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch

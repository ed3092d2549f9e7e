"""What packages and folders have in common: a catalogue, made on first use, of where each document lies."""

import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from recordreaders.errors import DataError, StorageError, quoted
from recordreaders.stores.document import Document, Entry
from recordreaders.stores.files.disk_map import DiskMap
from recordreaders.stores.store import EVERYTHING, Selection, Store, in_batches, outline

Place = tuple[Any, ...]  # the content's size, whether there is metadata, and then whatever the store needs
WITHOUT_METADATA = "documents without metadata, taken for XML"

# A worker may be sent the same store with each task. It keeps the catalogues of the last few.
_received: dict[bytes, DiskMap] = {}
_MOST_RECEIVED = 4
_cataloguing = threading.RLock()
_reading = threading.RLock()  # threads that all make short system calls spend their time handing the GIL to each other


class FileStore(Store):
    """Reading by places needs no catalogue, so a task that is given them can start at once."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.oddities = Counter[str]()  # known once there is a catalogue
        self._catalogue: DiskMap | None = None
        self._identity, self._is_copy = os.urandom(16), False

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_catalogue": None, "_is_copy": True}

    @property
    def catalogue(self) -> DiskMap:
        with _cataloguing:
            self._catalogue = self._catalogue or _received.get(self._identity)
            if not self._catalogue:
                with readable(self.name):
                    self._fill(catalogue := DiskMap())
                self._catalogue = catalogue
                if self._is_copy:
                    _received[self._identity] = catalogue
                    if len(_received) > _MOST_RECEIVED:
                        del _received[next(iter(_received))]
            return self._catalogue

    def read(self, places: Mapping[str, Place]) -> list[Document]:
        raise NotImplementedError

    def require_metadata(self) -> None:
        if self.catalogue and (count := self.oddities[WITHOUT_METADATA]):
            raise DataError(f"{self.name} has {count:,} documents without metadata", "Set ALLOW_EMPTY_METADATA=true.")

    def locate(self, uris: Iterable[str]) -> dict[str, Place]:
        return self.catalogue.find(list(uris))

    def places(self, selection: Selection = EVERYTHING) -> Iterator[tuple[str, Place]]:
        """Whatever their collections, which only reading them tells."""
        for uri, place in self.catalogue.items(max(selection.prefix, selection.after or "")):
            if not uri.startswith(selection.prefix) or (selection.through is not None and uri > selection.through):
                return
            if uri != selection.after:
                yield uri, place

    def documents(self, selection: Selection = EVERYTHING) -> Iterator[Document]:
        wanted = set(selection.collections)
        for batch in in_batches(outline(uri, place[0]) for uri, place in self.places(selection)):
            for document in self.fetch([entry.uri for entry in batch]):
                if not wanted or wanted.intersection(document.metadata.collections):
                    yield document

    def entries(self, selection: Selection = EVERYTHING) -> Iterator[Entry]:
        return map(entry_of, self.documents(selection))

    def outlines(self, selection: Selection = EVERYTHING) -> Iterator[Entry]:
        if selection.collections:
            return self.entries(selection)
        return (outline(uri, place[0]) for uri, place in self.places(selection))

    def find(self, uris: Sequence[str]) -> dict[str, Entry]:
        batches = in_batches(outline(uri, place[0]) for uri, place in self.locate(uris).items())
        return {one.uri: entry_of(one) for batch in batches for one in self.fetch([entry.uri for entry in batch])}

    def fetch(self, uris: Sequence[str]) -> list[Document]:
        with _reading:
            return self.read(self.locate(sorted(set(uris))))

    def close(self) -> None:
        if self._catalogue and not self._is_copy:
            self._catalogue.close()
        self._catalogue = None

    def _fill(self, catalogue: DiskMap) -> None:
        raise NotImplementedError

    def blamed(self, error: DataError, uri: str) -> DataError:
        return DataError(error.reason, error.remedy, f"{self.name} ({quoted(uri, 500)[1:-1]})")


@contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Check the path and its permissions. On a cluster, every machine needs it."
        raise StorageError(f"{error.filename or name} cannot be read: {error.strerror}", remedy) from None


def entry_of(document: Document) -> Entry:
    return Entry(document.uri, document.content_hash, len(document.content), document.metadata)

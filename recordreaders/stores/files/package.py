"""Reading a package: one zip file or several, by XQSync, by mlcp or by us."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from recordreaders.errors import DataError, StorageError, quoted
from recordreaders.stores.document import Document, Metadata
from recordreaders.stores.files import zips
from recordreaders.stores.files.disk_map import DiskMap
from recordreaders.stores.files.metadata import Described, decode
from recordreaders.stores.files.names import ESCAPED, METADATA, NAKED, escaped, is_clutter
from recordreaders.stores.files.store import WITHOUT_METADATA, FileStore, Place, readable
from recordreaders.stores.files.zips import Member, Packed

Pair = tuple[str, Member | None, Member | None]  # a name, its content and its metadata
_EMPTY = Packed.of(b"")
_MOST_OPEN = 64


class PackageStore(FileStore):
    """A place goes on with the file's number, the content's member and the metadata's."""

    def __init__(self, name: str, paths: Sequence[str]) -> None:
        super().__init__(name)
        self.paths = [os.path.abspath(path) for path in paths]
        with readable(self.name):
            self.versions = [_version(os.stat(path)) for path in self.paths]

    def read(self, places: Mapping[str, Place]) -> list[Document]:
        with self.opened() as reader:
            return [reader.document(uri, place) for uri, place in places.items()]

    @contextmanager
    def opened(self) -> Iterator["PackageReader"]:
        with readable(self.name), closing(PackageReader(self)) as reader:
            yield reader

    def _fill(self, catalogue: DiskMap) -> None:
        with self.opened() as reader:
            for uri, place, other in catalogue.add_all(self._listed(reader)):
                if reader.document(uri, other) != reader.document(uri, place):
                    files = " and ".join(dict.fromkeys([self.paths[other[2]], self.paths[place[2]]]))
                    problem = f"there are two different documents {quoted(uri, 500)} in {files}"
                    raise DataError(problem, "Sync one zip file at a time, or remove one of the entries.")
                self.oddities["repeats of a document passed over"] += 1

    def _listed(self, reader: "PackageReader") -> Iterator[tuple[str, Place]]:
        for number, path in enumerate(self.paths):
            for uri, content, metadata in _pairs(path):
                if not metadata and is_clutter(uri):
                    self.oddities["hidden files passed over"] += 1
                    continue
                place = (content[0] if content else 0, bool(metadata), number, content, metadata)
                if uri.startswith(f"{ESCAPED}/"):
                    meant = reader.described(uri, place).uri
                    uri = meant if meant is not None and escaped(meant) == uri else uri
                if not metadata:
                    self.oddities[WITHOUT_METADATA] += 1
                yield uri, place


class PackageReader:
    """For one thread."""

    def __init__(self, store: PackageStore) -> None:
        self._store = store
        self._descriptors: dict[int, int] = {}
        self._last: tuple[Packed | None, Described] = None, Described(Metadata())

    def document(self, uri: str, place: Place) -> Document:
        packed, metadata = self.packed(uri, place), self.described(uri, place).metadata
        try:
            return Document(uri, packed.content(), metadata)
        except DataError as error:
            raise self._store.blamed(error, uri) from None

    def packed(self, uri: str, place: Place) -> Packed:
        try:
            return zips.read_packed(self._descriptor(place[2]), place[3]) if place[3] else _EMPTY
        except DataError as error:
            raise self._store.blamed(error, uri) from None

    def described(self, uri: str, place: Place) -> Described:
        if not place[4]:
            return Described(Metadata())
        try:
            packed = zips.read_packed(self._descriptor(place[2]), place[4])
            if packed != self._last[0]:
                self._last = packed, decode(packed.content())
        except DataError as error:
            raise self._store.blamed(error, uri) from None
        return self._last[1]

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])

    def _descriptor(self, number: int) -> int:
        if number not in self._descriptors:
            if len(self._descriptors) >= _MOST_OPEN:
                self.close()
            path = self._store.paths[number]
            self._descriptors[number] = os.open(path, os.O_RDONLY)
            if _version(os.fstat(self._descriptors[number])) != self._store.versions[number]:
                raise StorageError(f"{path} has changed while it was read", "Run the command again.")
        return self._descriptors[number]


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _pairs(path: str) -> Iterator[Pair]:
    """Neighbours first, because only their order tells `a.metadata` the document from `a`'s metadata. Then by name."""
    with closing(DiskMap()) as single:

        def set_aside(name: str, member: Member) -> None:
            if (other := single.add(name, member)) and other[:2] != member[:2]:
                raise DataError(f"{path} has two different entries {quoted(name, 500)}", "Remove one of them.")

        last: tuple[str, Member] | None = None
        for name, member in zips.members(path):
            if last and name == last[0] + METADATA:
                yield last[0], last[1], member
            elif last and last[0] == name + METADATA:
                yield name, member, last[1]
            else:
                if last:
                    set_aside(*last)
                last = name, member
                continue
            last = None
        if last:
            set_aside(*last)
        yield from _pairs_by_name(single, path)


def _pairs_by_name(single: DiskMap, path: str) -> Iterator[Pair]:
    for name, member in single.items():
        if not single.get(name):  # it was the metadata of an earlier one
            continue
        if metadata := single.get(name + METADATA):
            single.remove(name + METADATA)
            yield name, member, metadata
        elif name.endswith(NAKED) and not name.startswith("__MACOSX/"):
            yield name.removesuffix(NAKED), None, member
        elif name.endswith(METADATA) and not is_clutter(name):
            raise DataError(f"{path} has {quoted(name, 500)}, but not its document", "Export the package again.")
        elif member[0] or not name.endswith("/"):
            yield name, member, None

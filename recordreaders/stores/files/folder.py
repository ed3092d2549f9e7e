"""Reading a folder: a file for each document, and one beside it for the metadata."""

import os
from collections.abc import Iterator, Mapping

from recordreaders.errors import DataError, quoted
from recordreaders.stores.document import Document, Metadata
from recordreaders.stores.files.disk_map import DiskMap
from recordreaders.stores.files.metadata import Described, decode
from recordreaders.stores.files.names import ESCAPED, METADATA, STAGING, escaped, is_clutter
from recordreaders.stores.files.store import WITHOUT_METADATA, FileStore, Place, readable


class FolderStore(FileStore):
    """A place goes on with the file's path in the folder. Links are never followed."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.root = os.path.realpath(name)

    def read(self, places: Mapping[str, Place]) -> list[Document]:
        documents = []
        with readable(self.name):
            for uri, (_, has_metadata, path) in places.items():
                metadata = self._described(path).metadata if has_metadata else Metadata()
                documents.append(Document(uri, self._bytes(path), metadata))
        return documents

    def _fill(self, catalogue: DiskMap) -> None:
        for path, found in walk(self.root):
            if found.is_dir(follow_symlinks=False):
                continue
            if not found.is_file(follow_symlinks=False):
                self.oddities["links and special files passed over"] += 1
                continue
            if path.endswith(METADATA) and os.path.isfile(found.path.removesuffix(METADATA)):
                continue
            uri, has_metadata = self._identify(path)
            if not has_metadata:
                if is_clutter(path):
                    self.oddities["hidden files passed over"] += 1
                    continue
                if path.endswith(METADATA):  # as a killed run may leave one
                    self.oddities["metadata files without a document passed over"] += 1
                    continue
                self.oddities[WITHOUT_METADATA] += 1
            if other := catalogue.add(uri, (found.stat().st_size, has_metadata, path)):
                problem = f"{self.name} has the document {quoted(uri, 500)} twice: in {other[2]} and in {path}"
                raise DataError(problem, "Remove one of the files.")

    def _identify(self, path: str) -> tuple[str, bool]:
        """The URI, and whether there is metadata. A file that someone has copied or moved goes by its new path."""
        try:
            described = self._described(path)
        except DataError:
            if path.startswith(f"{ESCAPED}/"):
                raise
            return path, True  # reading it fails, and it can then be set aside
        except OSError:
            if os.path.isfile(f"{self.root}/{path}{METADATA}"):
                raise
            return path, False
        if described.uri is not None and escaped(described.uri) == path:
            return described.uri, True
        return f"/{path}" if described.is_rooted else path, True

    def _described(self, path: str) -> Described:
        try:
            return decode(self._bytes(path + METADATA))
        except DataError as error:
            raise self.blamed(error, path) from None

    def _bytes(self, path: str) -> bytes:
        with open(f"{self.root}/{path}", "rb", 0, opener=_open_no_link) as file:
            return file.read()


def _open_no_link(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def walk(root: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """All below a folder, if there is one, with its path there."""
    waiting = [""] if os.path.isdir(root) else []
    while waiting:
        parent = waiting.pop()
        with os.scandir(f"{root}/{parent}") as listing:
            for found in listing:
                if (path := parent + found.name) != STAGING:
                    yield path, found
                    if found.is_dir(follow_symlinks=False):
                        waiting.append(f"{path}/")

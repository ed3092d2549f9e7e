"""Writing a folder. The driver gives out the paths, in URI order, so that no two can meet on any file system."""

import os
import posixpath
import shutil
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

from recordreaders.errors import StorageError
from recordreaders.sinks.storage import unwritable
from recordreaders.stores.document import Document
from recordreaders.stores.files.disk_map import DiskMap
from recordreaders.stores.files.folder import FolderStore, walk
from recordreaders.stores.files.metadata import Described, encode
from recordreaders.stores.files.names import ESCAPED, METADATA, STAGING, escaped, folded, plain_path
from recordreaders.stores.files.target import FileTarget
from recordreaders.stores.target import Slots, Written

_NO_FOLDER = "/"  # no folder is spelled so


class FolderTarget(FileTarget):
    _local = ("_held", "_taken")

    def __init__(self, name: str, writes: bool) -> None:
        store = FolderStore(name)
        super().__init__(name, store, f"{store.root}/{STAGING}")
        self._root, self._writes, self._escaped = store.root, writes, 0
        self._taken = DiskMap()  # by folded path: how a folder is spelled
        self._held.callback(self._taken.close)
        if writes:
            with unwritable(name):
                self._note_paths()
            self._lock()
            self._held.callback(shutil.rmtree, self.staging, ignore_errors=True)

    def _note_paths(self) -> None:
        for path, found in walk(self._root):
            if found.is_symlink() and path.partition("/")[0] == ESCAPED:
                raise StorageError(f"{found.path} is a link", "Remove it.")
            is_metadata = path.endswith(METADATA) and found.is_file(follow_symlinks=False)
            if not is_metadata or os.path.exists(found.path + METADATA):
                self._taken.add(folded(path), path if found.is_dir(follow_symlinks=False) else _NO_FOLDER)

    def slots(self, uris: Sequence[str]) -> Slots:
        if not self._writes:
            return super().slots(uris)
        places = self.store.locate(uris)
        return {uri: (places[uri], places[uri][2]) if uri in places else (None, self._claim(uri)) for uri in uris}

    def _claim(self, uri: str) -> str:
        if path := plain_path(uri):
            parents = accumulate(path.split("/")[:-1], posixpath.join)
            if (
                all(self._taken.add(folded(parent), parent) in (None, parent) for parent in parents)
                and not self._taken.get(folded(path + METADATA))
                and not self._taken.add(folded(path), _NO_FOLDER)
            ):
                return path
        self._escaped += 1
        return escaped(uri)

    def write(self, documents: Sequence[Document], slots: Slots, keeps_existing: bool) -> Written:
        """Metadata first: alone it is no document, where content alone would be one under another URI."""
        temporary, made = self._temporary(), None
        with unwritable(self.name):
            for document in documents:
                uri, path = document.uri, slots[document.uri][1]
                is_rooted = uri == f"/{path}"
                described = Described(document.metadata, None if is_rooted or uri == path else uri, is_rooted)
                if made != (parent := posixpath.dirname(f"{self._root}/{path}")):
                    os.makedirs(made := parent, exist_ok=True)
                for suffix, content in ((METADATA, encode(described, "xqsync")), ("", document.content)):
                    with open(temporary, "wb") as file:
                        file.write(content)
                    os.replace(temporary, f"{self._root}/{path}{suffix}")
        return Written({})

    def delete(self, uris: Sequence[str]) -> int:
        """A file without metadata was not put here by a sync, and stays."""
        paths = [place[2] for place in self.store.locate(uris).values() if place[1]]
        with unwritable(self.name):
            for path in paths:
                os.remove(f"{self._root}/{path}")
                os.remove(f"{self._root}/{path}{METADATA}")
                with suppress(OSError):
                    while path := posixpath.dirname(path):
                        os.rmdir(f"{self._root}/{path}")
        if len(paths) < len(uris):
            self.notes.append(f"files not deleted, because they have no metadata: {len(uris) - len(paths):,}")
        return len(paths)

    def commit(self) -> None:
        if self._escaped:
            self.notes.append(f"documents in {ESCAPED}/, because their URIs cannot be paths here: {self._escaped:,}")

"""What packages and folders have in common as targets: slots, and a locked folder in which files are staged."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from recordreaders.errors import DataError, StorageError
from recordreaders.sinks.publishing import locked
from recordreaders.sinks.storage import unwritable
from recordreaders.stores.document import Entry
from recordreaders.stores.files.store import FileStore, entry_of
from recordreaders.stores.store import in_batches, outline
from recordreaders.stores.target import Slots, Target


class FileTarget(Target):
    """A slot is the document's place, if it exists, and the path that it is to have in a folder."""

    store: FileStore
    _local: tuple[str, ...] = ("_held",)  # what stays on the driver

    def __init__(self, name: str, store: FileStore, staging: str) -> None:
        super().__init__(name, store)
        self.staging, self._held = staging, ExitStack()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in self._local}

    def slots(self, uris: Sequence[str]) -> Slots:
        places = self.store.locate(uris)
        return {uri: (places.get(uri), None) for uri in uris}

    def find(self, uris: Sequence[str], slots: Slots) -> dict[str, Entry]:
        """A damaged document has no hash, and so is replaced."""
        found: dict[str, Entry] = {}
        for batch in in_batches(outline(uri, slots[uri][0][0]) for uri in uris if slots[uri][0]):
            try:
                documents = self.store.read({entry.uri: slots[entry.uri][0] for entry in batch})
                found |= {one.uri: entry_of(one) for one in documents}
            except DataError:
                for entry in batch:
                    found |= self.find([entry.uri], slots) if len(batch) > 1 else {entry.uri: entry}
        return found

    def close(self) -> None:
        with self._held:
            super().close()

    def _lock(self) -> None:
        with unwritable(self.name):
            os.makedirs(self.staging, exist_ok=True)
            if os.path.islink(self.staging):
                raise StorageError(f"{self.staging} is a link", "Remove it.")
            try:
                self._held.enter_context(locked(self.staging, waits=False))
            except BlockingIOError:
                raise StorageError(f"another sync is writing to {self.name}", "Wait until it has ended.") from None

    def _temporary(self) -> str:
        if not os.path.isdir(self.staging):
            raise StorageError(f"a worker cannot see {self.name}", "Use a file system that all machines share.")
        return f"{self.staging}/{os.urandom(8).hex()}.tmp"

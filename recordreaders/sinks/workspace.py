"""The hidden folder in which a run stages its parts, and what becomes of those that killed runs have left."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from recordreaders.sinks import publishing
from recordreaders.sinks.storage import LocalStorage, Storage, unwritable

PREFIX = "_temporary-"  # which readers of Parquet folders pass over
_RECEIPTS = "finished"


@dataclass(frozen=True)
class Receipts:
    """What finished tasks leave beside their parts, for a later run. Picklable."""

    output: str
    storage: Storage
    staged: str

    def names(self) -> set[str]:
        with unwritable(self.output):
            return set(self.storage.files(f"{self.staged}/{_RECEIPTS}"))

    def read(self, name: str) -> bytes:
        with unwritable(self.output):
            return self.storage.read(f"{self.staged}/{_RECEIPTS}/{name}")

    def write(self, name: str, content: bytes) -> None:
        with unwritable(self.output):
            publishing.write_whole(self.storage, f"{self.staged}/{_RECEIPTS}/{name}", content, self.staged)

    def first_note(self, note: bytes) -> bytes:
        """What the first run in this workspace has noted."""
        path = f"{self.staged}/note"
        with unwritable(self.output):
            if self.storage.exists(path):
                return self.storage.read(path)
            publishing.write_whole(self.storage, path, note, self.staged)
        return note

    def has_part(self, name: str) -> bool:
        with unwritable(self.output):
            return self.storage.exists(f"{self.staged}/{name}")


class Workspace:
    """Beside the output where that can be swapped as a whole, and inside it otherwise.

    On this machine, a lock tells a running run's workspace from a killed one's. A remote store has no locks.
    """

    def __init__(self, storage: Storage, folder: str) -> None:
        self._storage, self._folder = storage, folder
        self._is_local = isinstance(storage, LocalStorage)
        parent, name = posixpath.split(folder)
        self._beside = f"{parent}/.{name[:100]}."
        self._lock = ExitStack()
        self._staged: str | None = None
        if self._is_local:
            os.makedirs(parent, exist_ok=True)
        with publishing.one_at_a_time(storage, folder):
            for left in self._abandoned():
                publishing.recover(storage, left, folder)
        self.can_swap = publishing.can_swap(storage, folder)

    def claim(self, name: str | None) -> str:
        """A folder for this run: the one that an earlier run of that name has left, if any. Clears all others."""
        with publishing.one_at_a_time(self._storage, self._folder):
            abandoned = list(self._abandoned())
            staged = self._path(name or os.urandom(8).hex())
            if self._is_local and staged not in abandoned and os.path.exists(staged):
                staged = self._path(os.urandom(8).hex())
            for left in abandoned:
                publishing.recover(self._storage, left, self._folder)
                self._storage.remove(f"{left}/{publishing.READY}" if left == staged else left)
            if self._is_local:
                os.makedirs(staged, exist_ok=True)
                self._lock.enter_context(self._locked(staged))
        self._staged = staged
        return staged

    def close(self, keeps_finished: bool) -> None:
        with self._lock, suppress(OSError):
            if self._staged:
                publishing.recover(self._storage, self._staged, self._folder)
                if not (keeps_finished and self._storage.files(f"{self._staged}/{_RECEIPTS}")):
                    self._storage.remove(self._staged)

    def _path(self, name: str) -> str:
        return f"{self._beside}{name}.tmp" if self.can_swap else f"{self._folder}/{PREFIX}{name}"

    def _abandoned(self) -> Iterator[str]:
        if self._is_local:
            places = [place for place in (posixpath.dirname(self._folder), self._folder) if os.path.isdir(place)]
            paths = {f"{place}/{name}" for place in places for name in os.listdir(place)}
        else:
            paths = {f"{self._folder}/{name.partition('/')[0]}" for name in self._storage.files(self._folder)}
        beside, inside = re.escape(self._beside), re.escape(f"{self._folder}/{PREFIX}")
        for path in filter(re.compile(rf"{beside}[0-9a-f]{{16}}\.tmp|{inside}[0-9a-f]{{16}}").fullmatch, paths):
            try:
                with self._locked(path):
                    pass
            except OSError:  # it is in use, or another user's, or has just gone
                continue
            yield path

    @contextmanager
    def _locked(self, path: str) -> Iterator[None]:
        with publishing.locked(path, waits=False) if self._is_local else ExitStack():
            yield

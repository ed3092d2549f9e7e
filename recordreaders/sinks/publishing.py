"""Making a staged folder the output."""

import ctypes
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext

import msgspec

from recordreaders.sinks import manifest
from recordreaders.sinks.storage import LocalStorage, Storage
from recordreaders.sources.ahead import REQUESTS_AT_ONCE

READY = "ready"  # in a workspace: the new listing and, for a swap, the new folder's files
_REPLACED, _CHANGE, _EARLIER_LISTING = "replaced", "change.json", "earlier-listing"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def can_swap(storage: Storage, folder: str) -> bool:
    """Whether the folder can be replaced as a whole, by renaming."""
    if not isinstance(storage, LocalStorage):
        return False
    if not os.path.exists(folder):
        return True
    holds_us = (os.getcwd() + os.sep).startswith(folder + os.sep)
    return not (os.path.ismount(folder) or holds_us) and os.access(os.path.dirname(folder), os.W_OK)


def one_at_a_time(storage: Storage, folder: str) -> AbstractContextManager[None]:
    """Keeps two runs on this machine from publishing beside each other at once."""
    return locked(os.path.dirname(folder), waits=True) if isinstance(storage, LocalStorage) else nullcontext()


@contextmanager
def locked(folder: str, waits: bool) -> Iterator[None]:
    """The lock ends with its process, however that ends."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX if waits else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)


def write_whole(storage: Storage, path: str, content: bytes, staged: str) -> None:
    unfinished = f"{staged}/{os.urandom(12).hex()}"
    with storage.create(unfinished) as file:
        file.write(content)
    storage.move(unfinished, path)


def swap_in(storage: Storage, staged: str, folder: str, moves: dict[str, str], kept: Sequence[str]) -> None:
    """Put a folder of the moved and the kept files in the folder's place in one step. The old one is left staged."""
    ready = f"{staged}/{READY}"
    for part, name in moves.items():
        storage.move(f"{staged}/{part}", f"{ready}/{name}")
    for name in kept:
        os.makedirs(os.path.dirname(f"{ready}/{name}"), exist_ok=True)
        try:
            os.link(f"{folder}/{name}", f"{ready}/{name}", follow_symlinks=False)
        except OSError:  # a file system without links
            shutil.copy2(f"{folder}/{name}", f"{ready}/{name}", follow_symlinks=False)
    if not os.path.exists(folder):
        os.rename(ready, folder)
        return
    shutil.copymode(folder, ready)
    exchange = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if not exchange or exchange(_AT_FDCWD, os.fsencode(ready), _AT_FDCWD, os.fsencode(folder), _RENAME_EXCHANGE):
        os.rename(folder, f"{staged}/{_REPLACED}")
        os.rename(ready, folder)


class _Change(msgspec.Struct):
    moves: dict[str, str]
    removed: list[str]


def move_in(storage: Storage, staged: str, folder: str, moves: dict[str, str], removed: list[str]) -> None:
    """Where no folder can be renamed: `_SUCCESS` is absent while the files change, and comes back last."""
    write_whole(storage, f"{staged}/{_CHANGE}", msgspec.json.encode(_Change(moves, removed)), staged)
    if storage.exists(f"{folder}/{manifest.NAME}"):
        storage.move(f"{folder}/{manifest.NAME}", f"{staged}/{_EARLIER_LISTING}")
    _each(lambda part: storage.move(f"{staged}/{part}", f"{folder}/{moves[part]}"), moves)
    if not storage.exists(f"{staged}/{_CHANGE}"):
        raise OSError("another run has begun to write it")
    _complete(storage, staged, folder, removed)
    storage.remove(f"{staged}/{_CHANGE}")


def recover(storage: Storage, staged: str, folder: str) -> None:
    """If publishing was cut short, make the folder whole: as it was, or as it was to be once old files have gone."""
    if isinstance(storage, LocalStorage) and os.path.exists(f"{staged}/{_REPLACED}"):
        if not os.path.exists(folder):
            os.rename(f"{staged}/{_REPLACED}", folder)
        storage.remove(f"{staged}/{_REPLACED}")
    if not storage.exists(f"{staged}/{_CHANGE}"):
        return
    if storage.exists(f"{staged}/{READY}/{manifest.NAME}"):
        change = msgspec.json.decode(storage.read(f"{staged}/{_CHANGE}"), type=_Change)
        present = set(storage.files(folder))
        if present.issuperset(change.removed):
            _undo(storage, staged, folder, {name: part for part, name in change.moves.items() if name in present})
        else:
            _complete(storage, staged, folder, present.intersection(change.removed))
    storage.remove(f"{staged}/{_CHANGE}")
    storage.remove(f"{staged}/{_EARLIER_LISTING}")


def _complete(storage: Storage, staged: str, folder: str, removed: Iterable[str]) -> None:
    _each(lambda name: storage.remove(f"{folder}/{name}"), removed)
    storage.move(f"{staged}/{READY}/{manifest.NAME}", f"{folder}/{manifest.NAME}")


def _undo(storage: Storage, staged: str, folder: str, moved: dict[str, str]) -> None:
    if moved:
        storage.remove(f"{folder}/{manifest.NAME}")
    _each(lambda name: storage.move(f"{folder}/{name}", f"{staged}/{os.path.basename(moved[name])}"), moved)
    if storage.exists(f"{staged}/{_EARLIER_LISTING}"):
        storage.move(f"{staged}/{_EARLIER_LISTING}", f"{folder}/{manifest.NAME}")


def _each(request: Callable[[str], None], names: Iterable[str]) -> None:
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        list(pool.map(request, names))

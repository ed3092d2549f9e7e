"""Making a staged folder the output."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from recordreaders.sinks import manifest
from recordreaders.sinks.storage import LocalStorage, Storage

STAGING_PREFIX = "_temporary-"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def can_swap(storage: Storage, folder: str) -> bool:
    """Whether the folder can be replaced as a whole, by renaming."""
    if not isinstance(storage, LocalStorage):
        return False
    if not os.path.exists(folder):
        return True
    holds_us = (os.getcwd() + os.sep).startswith(folder + os.sep)
    return not (os.path.ismount(folder) or holds_us) and os.access(os.path.dirname(folder), os.W_OK)


@contextmanager
def one_at_a_time(storage: Storage, folder: str) -> Iterator[None]:
    """Keeps two runs on this machine from publishing beside each other at once."""
    if sys.platform == "win32" or not isinstance(storage, LocalStorage):
        yield
        return
    import fcntl

    parent = os.open(os.path.dirname(folder), os.O_RDONLY)
    try:
        fcntl.flock(parent, fcntl.LOCK_EX)
        yield
    finally:
        os.close(parent)


def swap_in(ready: str, folder: str, kept: Sequence[str]) -> None:
    """Put `ready`, with the `kept` files, in the folder's place in one step. The old one is left at or beside it."""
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
        os.rename(folder, f"{ready}-replaced")
        try:
            os.rename(ready, folder)
        except BaseException:
            os.rename(f"{ready}-replaced", folder)
            raise


def move_in(storage: Storage, moves: dict[str, str], folder: str, removed: Sequence[str], listing: str) -> None:
    """Where no folder can be renamed: `_SUCCESS` is absent while the files change, and comes back last."""
    storage.remove(f"{folder}/{manifest.NAME}")
    for staged, name in moves.items():
        storage.move(staged, f"{folder}/{name}")
    for name in removed:
        storage.remove(f"{folder}/{name}")
    storage.move(listing, f"{folder}/{manifest.NAME}")

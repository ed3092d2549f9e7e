"""From the name of a package or a folder to the store."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from recordreaders.errors import StorageError
from recordreaders.stores.document import hash_of
from recordreaders.stores.files import is_package, zips
from recordreaders.stores.files.folder import FolderStore, walk
from recordreaders.stores.files.names import METADATA, NAKED, is_clutter
from recordreaders.stores.files.package import PackageStore
from recordreaders.stores.files.parts import check_whole, find_parts, label_of
from recordreaders.stores.files.store import FileStore, readable

_ENTRIES_SAMPLED = 100


def open_files(address: str, as_packages: bool = False) -> FileStore:
    """With `as_packages`, a folder stands for the zip files in it, whatever else it holds."""
    with readable(address):
        if not os.path.isdir(address):
            if is_package(address) and (parts := find_parts(address)):
                return PackageStore(address, parts)
            raise StorageError(f"there is no store {address}", "Check the path, or make it with: recordreaders sync")
        if not (as_packages or holds_packages(address)):
            return FolderStore(address)
        parts, others = list[str](), 0
        for path in _visible_files(address):
            if _is_zip(path):
                parts.append(path)
            elif as_packages or not path.lower().endswith(".xml"):
                others += 1
            else:
                problem = f"{address} holds packages, and also the loose document {path}"
                raise StorageError(problem, "Move the zip files to a folder of their own, or name one of them.")
        if not parts:
            raise StorageError(f"{address} holds no zip files", "Check the path.")
        check_whole(address, [label for part in parts if (label := label_of(part))])
    store = PackageStore(address, sorted(parts))
    if others:
        store.oddities["files beside the packages passed over"] = others
    return store


def holds_packages(folder: str) -> bool:
    """It has no document with metadata; and only zip files, or one with metadata inside beside a README or a log."""
    has_zips = has_others = has_package = False
    for path in _visible_files(folder):
        if path.endswith(METADATA) and os.path.isfile(path.removesuffix(METADATA)):
            return False
        has_zips, has_others = has_zips or _is_zip(path), has_others or not _is_zip(path)
        has_package = has_package or (_is_zip(path) and _has_metadata(path))
    return has_package or (has_zips and not has_others)


def state_of(address: str) -> str:
    """Changes whenever a file of the store does. Empty if there is none."""
    with readable(address):
        files = (found.path for _, found in walk(address) if found.is_file())
        total = 0  # a sum, because a folder is listed in no order
        for path in find_parts(address, only_ours=True) if is_package(address) else files:
            status = os.stat(path)
            total += int.from_bytes(hash_of(ascii((path, status.st_size, status.st_ctime_ns)).encode())[:16])
    return f"{total:x}" if total else ""


def _visible_files(folder: str) -> Iterator[str]:
    """A hidden document with metadata shows by that."""
    files = ((path, found) for path, found in walk(folder) if found.is_file())
    return (found.path for path, found in files if path.endswith(METADATA) or not is_clutter(path))


def _is_zip(path: str) -> bool:
    return path.lower().endswith(".zip")


def _has_metadata(path: str) -> bool:
    with suppress(StorageError):
        return any(name.endswith((METADATA, NAKED)) for name, _ in islice(zips.members(path), _ENTRIES_SAMPLED))
    return False

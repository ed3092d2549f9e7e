"""From the name of a package or a folder to the store."""

import os

from recordreaders.errors import StorageError
from recordreaders.stores.files.folder import FolderStore, walk
from recordreaders.stores.files.names import METADATA, is_clutter
from recordreaders.stores.files.package import PackageStore
from recordreaders.stores.files.parts import check_whole, find_parts, label_of
from recordreaders.stores.files.store import FileStore, readable


def open_files(address: str, as_packages: bool = False) -> FileStore:
    """A folder that holds nothing but zip files is taken for packages, as any folder is with `as_packages`."""
    with readable(address):
        if not os.path.isdir(address):
            if address.lower().endswith(".zip") and (parts := find_parts(address)):
                return PackageStore(address, parts)
            raise StorageError(f"there is no store {address}", "Check the path, or make it with: recordreaders sync")
        if parts := packages_in(address, as_packages):
            check_whole(address, [label for part in parts if (label := label_of(part))])
            return PackageStore(address, parts)
    if as_packages:
        raise StorageError(f"{address} holds no zip files", "Check the path.")
    return FolderStore(address)


def packages_in(folder: str, ignores_others: bool = False) -> list[str]:
    paths = []
    for path, found in walk(folder):
        if path.endswith(METADATA) and not ignores_others:
            return []
        if found.is_file() and not is_clutter(path):
            if path.lower().endswith(".zip"):
                paths.append(found.path)
            elif not ignores_others:
                return []
    return sorted(paths)

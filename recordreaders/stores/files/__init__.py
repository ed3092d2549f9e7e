"""Stores that are files, in the layouts of XQSync and mlcp: zip packages and folders."""

import os


def is_files(address: str) -> bool:
    """Whether an address names a package or a folder."""
    is_local = "://" not in address and not address.startswith("jdbc:")
    return is_local and (address.lower().endswith((".zip", "/")) or os.path.isdir(address))


def is_package(address: str) -> bool:
    """Of an address that `is_files`."""
    return address.lower().endswith(".zip") and not os.path.isdir(address)

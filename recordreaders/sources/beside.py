"""The files of a DTD: in an input's archive, in its folder, or where the job says."""

import os
import posixpath
from dataclasses import dataclass, field

from recordreaders.scan.context import GIVEN_DTD
from recordreaders.sources.texts import unreadable
from recordreaders.sources.urls import folder_of, is_url, without_secrets

DTD_SUFFIXES = (".dtd", ".ent", ".mod")


@dataclass(frozen=True, eq=False)
class PackedFiles:
    """Those that an archive has held so far, by path."""

    contents: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Beside:
    folder: str | None = field(repr=False)  # a URL may hold a password
    given_dtd: str | None = field(repr=False)
    packed: PackedFiles | None = None
    packed_folder: str = ""

    def __post_init__(self) -> None:
        if self.given_dtd is not None:  # nothing else counts then, and equal ones share their DTD
            for name, nothing in (("folder", None), ("packed", None), ("packed_folder", "")):
                object.__setattr__(self, name, nothing)

    def __call__(self, path: str) -> bytes | None:
        if self.given_dtd is not None:
            if path != GIVEN_DTD:
                return _read_if_there(folder_of(self.given_dtd), path)
            try:
                return _read(self.given_dtd)
            except OSError as error:
                raise unreadable(without_secrets(self.given_dtd), error) from None
        packed = self.packed.contents if self.packed else {}
        # Of a reference that leads upwards, only the file's name arrives here.
        for place in (posixpath.join(self.packed_folder, path), path):
            if (content := packed.get(posixpath.normpath(place))) is not None:
                return content
        return None if self.folder is None else _read_if_there(self.folder, path)


def _read_if_there(folder: str, path: str) -> bytes | None:
    try:
        return _read(folder + path if is_url(folder) else os.path.join(folder, path))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
        return None
    except OSError as error:  # its defaults must not be lost to a passing fault
        raise unreadable(without_secrets(os.path.join(folder, path)), error) from None


def _read(location: str) -> bytes:
    if is_url(location):
        from recordreaders.sources.remote import read_whole

        return read_whole(location)
    with open(location, "rb") as file:
        return file.read()

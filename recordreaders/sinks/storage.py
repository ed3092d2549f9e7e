"""The few things that outputs do with files."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, Protocol

from recordreaders.errors import StorageError
from recordreaders.sources.urls import local_path, without_secrets


@contextmanager
def unwritable(path: str) -> Iterator[None]:
    """Say which output an `OSError` is about."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        problem = without_secrets(f"{path} cannot be written: {error.strerror or error}")
        raise StorageError(problem, "Check the path, its permissions and the free space.") from None


class Storage(Protocol):
    """Paths are joined with `/`. Picklable."""

    def exists(self, path: str) -> bool: ...

    def is_folder(self, path: str) -> bool: ...

    def files(self, folder: str) -> list[str]:
        """All below it, relative to it."""

    def read(self, path: str) -> bytes: ...

    def create(self, path: str) -> BinaryIO:
        """With its folders."""

    def move(self, source: str, target: str) -> None:
        """A file, replacing any at `target`."""

    def remove(self, path: str) -> None:
        """A file, or a folder with all in it. It need not exist."""


class LocalStorage:
    def exists(self, path: str) -> bool:
        return os.path.lexists(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def files(self, folder: str) -> list[str]:
        found = []
        for parent, folders, files in os.walk(folder):
            links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
            found += [os.path.join(parent, name)[len(folder) + 1 :].replace(os.sep, "/") for name in files + links]
        return found

    def read(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()

    def create(self, path: str) -> BinaryIO:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return open(path, "xb")

    def move(self, source: str, target: str) -> None:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(source, target)

    def remove(self, path: str) -> None:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        elif os.path.lexists(path):
            os.remove(path)


def storage_for(output: str) -> tuple[Storage, str]:
    """The storage that holds an output, and the output's path there, without a slash at its end."""
    if (path := local_path(output)) is None:
        from recordreaders.sinks.remote import remote_storage

        return remote_storage(output)
    return LocalStorage(), os.path.realpath(path)

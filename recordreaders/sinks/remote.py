"""Outputs on S3, Google Cloud Storage and HDFS."""

import ctypes
import posixpath
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO, cast

from recordreaders.errors import JobError
from recordreaders.model.sizes import GB, MB
from recordreaders.sources.remote import as_os_errors, locate
from recordreaders.sources.urls import is_web, split_url, without_secrets

_LARGEST_S3_COPY = 5 * GB


@dataclass(frozen=True)
class RemoteStorage:
    """Paths are URLs without their login, which is kept here."""

    login: str = field(repr=False)

    def _locate(self, path: str) -> tuple[Any, str]:
        return locate(path.replace("://", f"://{self.login}@", 1) if self.login else path)

    def _kind(self, path: str) -> str | None:
        with suppress(FileNotFoundError), as_os_errors():
            store, place = self._locate(path)
            return str(store.info(place)["type"])
        return None

    def exists(self, path: str) -> bool:
        return self._kind(path) is not None

    def is_folder(self, path: str) -> bool:
        return self._kind(path) == "directory"

    def files(self, folder: str) -> list[str]:
        if (kind := self._kind(folder)) == "file":
            raise NotADirectoryError("it is a file")
        with as_os_errors():
            store, place = self._locate(folder)
            return [name[len(place) + 1 :] for name in store.find(place, on_error="raise")] if kind else []

    def read(self, path: str) -> bytes:
        with as_os_errors():
            store, place = self._locate(path)
            return bytes(store.cat_file(place))

    def create(self, path: str) -> BinaryIO:
        with as_os_errors():
            store, place = self._locate(path)
            return cast(BinaryIO, store.open(place, "wb"))

    def move(self, source: str, target: str) -> None:
        """An object store copies, and shows the copy only when it is whole."""
        with as_os_errors():
            (store, old), (_, new) = self._locate(source), self._locate(target)
            if store.protocol == "hdfs":
                store.makedirs(posixpath.dirname(new), exist_ok=True)
            if store.protocol == "s3" and store.size(old) > _LARGEST_S3_COPY:
                _upload_again(store, old, new)
            else:
                store.mv(old, new)

    def remove(self, path: str) -> None:
        if self.exists(path):
            with as_os_errors():
                store, place = self._locate(path)
                store.rm(place, recursive=True)


def _upload_again(store: Any, old: str, new: str) -> None:
    with store.open(old) as source:
        target = store.open(new, "wb")
        try:
            shutil.copyfileobj(source, target, 32 * MB)
        except BaseException:
            # Arrow cannot abandon an upload, and completes one that it frees. So this one is never freed.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(target))
            raise
        target.close()
    store.rm_file(old)


def remote_storage(output: str) -> tuple[RemoteStorage, str]:
    if is_web(output):
        raise JobError(f"{without_secrets(output)} can only be read", "Write to a path, or to s3://, gs:// or hdfs://.")
    scheme, login, host, path = split_url(output)
    return RemoteStorage(login), f"{scheme}://{host}/{path}".rstrip("/")

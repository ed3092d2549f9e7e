"""Files on S3, Google Cloud Storage, HDFS and the web, all through fsspec."""

import errno
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import tenacity

from recordreaders.errors import Error, JobError, StorageError
from recordreaders.model.sizes import MB
from recordreaders.sources.chunks import Chunks, chunks_of
from recordreaders.sources.source import Text
from recordreaders.sources.texts import SizedText, shortened
from recordreaders.sources.urls import folder_of, is_web, split_url, without_secrets

_PATIENCE = 60  # seconds without an answer
_SCHEMES = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "gcs": "gs", "hdfs": "hdfs", "viewfs": "viewfs"}


def locate(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL, and its path there."""
    if is_web(url):
        return _web(os.getpid()), url
    scheme, login, host, path = split_url(url)
    if scheme not in _SCHEMES:
        remedy = "Use a path, or s3://, gs://, hdfs://, http:// or https://."
        raise JobError(f"{without_secrets(url)} is of no known kind", remedy)
    settings = tuple(sorted(item for item in os.environ.items() if item[0].startswith(("AWS_", "STORAGE_"))))
    store = _store(_SCHEMES[scheme], login, host, settings)
    return store, (f"{host}/{path}" if _SCHEMES[scheme] in ("s3", "gs") else f"/{path}").rstrip("/") or "/"


@lru_cache(maxsize=16)
def _store(scheme: str, login: str, host: str, settings: tuple[tuple[str, str], ...]) -> Any:
    from fsspec.implementations.arrow import ArrowFSWrapper
    from pyarrow import fs

    environment = dict(settings)
    if scheme == "s3":
        endpoint = environment.get("AWS_ENDPOINT_URL_S3") or environment.get("AWS_ENDPOINT_URL")
        key, _, secret = map(unquote, login.partition(":"))
        # Only Amazon is asked where a bucket is, and only about its own.
        region = environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION") or "us-east-1"
        store = fs.S3FileSystem(
            access_key=key or None,
            secret_key=secret or None,
            endpoint_override=endpoint,
            region=region if endpoint else fs.resolve_s3_region(host),
            request_timeout=_PATIENCE,
        )
    elif scheme == "gs":
        protocol, _, emulator = environment.get("STORAGE_EMULATOR_HOST", "").rpartition("://")
        emulated = {"anonymous": True, "scheme": protocol or "http", "endpoint_override": emulator} if emulator else {}
        store = fs.GcsFileSystem(retry_time_limit=timedelta(seconds=_PATIENCE), **emulated)
    else:
        user = f"?user={login.partition(':')[0]}" if login else ""
        store = fs.HadoopFileSystem.from_uri(f"{scheme}://{host or 'default'}/{user}")
    return ArrowFSWrapper(store, skip_instance_cache=True)


@lru_cache(maxsize=1)
def _web(process: int) -> Any:
    import aiohttp
    from fsspec.implementations.http import HTTPFileSystem

    client = {
        "timeout": aiohttp.ClientTimeout(total=None, sock_connect=_PATIENCE, sock_read=_PATIENCE),
        "trust_env": True,  # proxies and .netrc
        "auto_decompress": False,  # ranges count stored bytes
    }
    return HTTPFileSystem(client_kwargs=client, headers={"Accept-Encoding": "identity", "User-Agent": "recordreaders"})


@contextmanager
def as_os_errors() -> Iterator[None]:
    """The clients raise errors of many kinds, whose words may hold a whole URL."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        cause = error.__cause__ if isinstance(error, FileNotFoundError) and error.__cause__ else error
        status = getattr(cause, "status", None)
        if status in (404, 410) or (isinstance(error, FileNotFoundError) and not status and not _is_of_network(cause)):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from None
        words = f"the server answers {status} {getattr(cause, 'message', '')}" if status else str(cause)
        is_refused = (status and 400 <= status < 500 and status != 429) or "ACCESS_DENIED" in words
        raise OSError(errno.EACCES if is_refused else errno.EIO, without_secrets(words) or "it timed out") from None


def _is_of_network(error: BaseException) -> bool:
    return isinstance(error, TimeoutError) or type(error).__module__.startswith("aiohttp")


@contextmanager
def reaching(url: str) -> Iterator[None]:
    try:
        with as_os_errors():
            yield
    except OSError as error:
        remedy = "Check the URL, the credentials and the network."
        if url.startswith(("hdfs", "viewfs")):
            remedy = "Check the URL, and that HADOOP_HOME, JAVA_HOME and CLASSPATH lead to Hadoop's client."
        raise StorageError(f"{without_secrets(url)} cannot be read: {error.strerror}", remedy) from None


_persistently = tenacity.retry(
    retry=tenacity.retry_if_exception(lambda error: getattr(error, "errno", None) == errno.EIO),
    stop=tenacity.stop_after_attempt(4),
    wait=tenacity.wait_exponential(0.25),
    reraise=True,
)


@_persistently
def read_whole(url: str) -> bytes:
    with as_os_errors():
        store, path = locate(url)
        return bytes(store.cat_file(path))


def web_file(url: str) -> "RemoteFile | None":
    """None if it can be read only from start to end."""
    with reaching(url):
        store, path = locate(url)
        facts = store.info(path)
        if (size := facts["size"]) is None:
            return None
        if size > RemoteFile.read_size:
            with store.open(path, size=size, cache_type="none") as file:
                try:
                    file.seek(1)
                    file.read(1)
                except ValueError:  # the server gives no ranges
                    return None
        return RemoteFile(url, size, facts.get("ETag") or facts.get("Last-Modified"))


def download(url: str) -> Chunks:
    with reaching(url):
        store, path = locate(url)
        with store.open(path, block_size=0) as file:
            yield from chunks_of(file)


@dataclass(frozen=True, slots=True)
class RemoteFile:
    url: str = field(repr=False)
    size: int
    version: object = None
    read_size = 4 * MB

    @property
    def name(self) -> str:
        return without_secrets(self.url)

    @property
    def folder(self) -> str:
        return folder_of(self.url)

    @property
    def takes_many_requests(self) -> bool:
        return not is_web(self.url)  # public servers ban those who do that

    def open(self) -> Text:
        return _RemoteText(self)

    def read(self) -> bytes:
        with reaching(self.url):
            content = read_whole(self.url)
        if len(content) < self.size:
            raise shortened(self.name)
        return content[: self.size]


class _RemoteText(SizedText):
    def __init__(self, file: RemoteFile) -> None:
        self._file, self._lock = file, threading.Lock()
        self._opened: Any = None
        self._small: bytes | None = None

    def read_into(self, offset: int, target: memoryview) -> int:
        if (size := min(len(target), self._file.size - offset)) <= 0:
            return 0
        with self._lock, reaching(self._file.url):
            if self._file.size <= self._file.read_size:  # one request, which needs no ranges
                self._small = self._small or self._file.read()
                part = self._small[offset : offset + size]
            else:
                part = self._fetch(offset, size)
        if len(part) < size:
            raise shortened(self._file.name)
        target[:size] = part
        return size

    @_persistently
    def _fetch(self, offset: int, size: int) -> bytes:
        with as_os_errors():
            if self._opened is None:
                store, path = locate(self._file.url)
                self._opened = store.open(path, size=self._file.size, cache_type="none")
            self._opened.seek(offset)
            return bytes(self._opened.read(size))

    def close(self) -> None:
        if self._opened is not None:
            self._opened.close()

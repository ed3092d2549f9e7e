"""gzip, bzip2, xz and zstd, known by their first bytes. Anything after a stream is another one, or padding."""

import re
import sys
from collections.abc import Callable
from typing import Any

from recordreaders.model.sizes import KB, MB
from recordreaders.sources.chunks import ChunkReader, Chunks, chunks_of, unpacking

_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)
_LARGEST_ZSTD_WINDOW = 31  # as `zstd --long=31` writes


def codec_of(head: bytes) -> str | None:
    return found.lastgroup if (found := _MAGIC.match(head)) else None


def decompress(codec: str, chunks: Chunks, name: str) -> Chunks:
    with unpacking(name, codec):
        yield from {"gzip": _gzip, "bzip2": _bzip2, "xz": _xz, "zstd": _zstd}[codec](chunks)


def _gzip(chunks: Chunks) -> Chunks:
    from isal import igzip

    with igzip.IGzipFile(fileobj=ChunkReader(chunks), mode="rb") as file:  # type: ignore[no-untyped-call]
        yield from chunks_of(file)


def _bzip2(chunks: Chunks) -> Chunks:
    from recordreaders.sources import bzip2

    return bzip2.decompress(chunks)


def _xz(chunks: Chunks) -> Chunks:
    import lzma

    return _streams(chunks, lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ))


def _zstd(chunks: Chunks) -> Chunks:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    options = {zstd.DecompressionParameter.window_log_max.value: _LARGEST_ZSTD_WINDOW}
    return _streams(chunks, lambda: zstd.ZstdDecompressor(options=options))


def _streams(chunks: Chunks, start: Callable[[], Any]) -> Chunks:
    """The standard library's file classes take a later stream whose start is damaged for the end of the file."""
    stored, data = ChunkReader(chunks), b""
    while data := data or stored.read1(256 * KB):
        if not (data := data.lstrip(b"\0")):
            continue
        stream = start()
        yield stream.decompress(data, MB)
        while not stream.eof:
            data = stored.read1(256 * KB) if stream.needs_input else b""
            if stream.needs_input and not data:
                raise EOFError("it ends inside a stream")
            yield stream.decompress(data, MB)
        data = stream.unused_data

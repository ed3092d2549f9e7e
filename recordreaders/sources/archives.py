"""The members of zip, tar and 7z archives, in the order in which they are stored."""

import copy
import re
import stat
import struct
import zlib
from collections.abc import Iterator
from importlib import import_module
from itertools import accumulate
from typing import IO, Any, NamedTuple

from recordreaders.errors import StorageError
from recordreaders.model.sizes import KB, MB
from recordreaders.sources.chunks import ChunkReader, Chunks, chunks_of, unpacking

HEAD_SIZE = 512  # enough to tell any format
_DEFLATE64 = 9  # what Windows zips large files with
_SMALL = 256 * KB
_LOCAL_LENGTHS = struct.Struct("<26x2H")  # of the name and the extra field, which lie between a header and its data
_MAGIC = re.compile(
    rb"(?P<zip>PK\x03\x04|PK\x05\x06)|(?P<sevenzip>7z\xbc\xaf\x27\x1c)|(?P<tar>.{257}ustar(?:\0|  \0))", re.S
)


class Member(NamedTuple):
    """Its chunks can be read only until the next member is asked for. A link has none."""

    path: str
    chunks: Chunks | None
    is_alone: bool = False


def archive_kind(head: bytes) -> str | None:
    return found.lastgroup if (found := _MAGIC.match(head)) else None


def _encrypted(name: str) -> StorageError:
    return StorageError(f"{name} is encrypted", "Unpack it with its password, to a file or into a pipe.")


def _unsupported(name: str) -> StorageError:
    return StorageError(f"{name} is compressed by a method that cannot be read", "Unpack it, to a file or into a pipe.")


def zip_members(file: IO[bytes], name: str, first: tuple[str, ...]) -> Iterator[Member]:
    """Members with one of the `first` suffixes come before all others."""
    import zipfile

    from isal import isal_zlib

    def read(entry: zipfile.ZipInfo) -> Chunks:
        if entry.flag_bits & 1:
            raise _encrypted(name)
        with unpacking(f"{name} ({entry.filename})", "zip"):
            if entry.compress_type == _DEFLATE64:
                yield from _checked(inflate(entry), entry.CRC)
                return
            if entry.compress_type == zipfile.ZIP_DEFLATED and max(entry.file_size, entry.compress_size) < _SMALL:
                yield from _checked(inflate_at_once(entry), entry.CRC)
                return
            try:
                member = archive.open(entry)
            except NotImplementedError:
                raise _unsupported(name) from None
            with member:
                yield from chunks_of(member)

    def inflate(entry: zipfile.ZipInfo) -> Chunks:
        """zipfile lacks this method, so it is asked for the bytes as they are stored."""
        stored, inflater = copy.copy(entry), import_module("inflate64").Inflater()
        stored.compress_type, stored.file_size = zipfile.ZIP_STORED, entry.compress_size
        del stored.CRC
        with archive.open(stored) as member:
            yield from map(inflater.inflate, chunks_of(member, 16 * KB))

    def inflate_at_once(entry: zipfile.ZipInfo) -> Chunks:
        """zipfile takes longer to open a small member than to inflate it."""
        file.seek(entry.header_offset)
        packed = file.read(sum(_LOCAL_LENGTHS.unpack(file.read(_LOCAL_LENGTHS.size))) + entry.compress_size)
        yield isal_zlib.decompressobj(-15).decompress(packed[-entry.compress_size :], _SMALL)

    with unpacking(name, "zip"), zipfile.ZipFile(file) as archive:
        # Of a zip that is cut off, the library may find the directory of another that is stored in it.
        if min((entry.header_offset for entry in archive.infolist()), default=0):
            raise EOFError("its directory is missing")
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        for entry in sorted(entries, key=lambda entry: not entry.filename.lower().endswith(first)):
            is_link = stat.S_ISLNK(entry.external_attr >> 16)
            yield Member(entry.filename, None if is_link else read(entry), len(entries) == 1)


def tar_members(chunks: Chunks, name: str) -> Iterator[Member]:
    import tarfile

    is_complete = False

    class StrictHeader(tarfile.TarInfo):
        """The library takes a damaged or missing header for the end of the archive."""

        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
            nonlocal is_complete
            start = stream.tell()
            try:
                header = super().fromtarfile(archive)
            except tarfile.HeaderError as error:
                if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                    is_complete = True
                elif not is_complete or stream.tell() > start:
                    raise EOFError(f"there is no valid header at byte {start:,}") from None
                raise
            is_complete = False
            return header

    def read(entry: tarfile.TarInfo) -> Chunks:
        with unpacking(f"{name} ({entry.name})", "tar"):
            if entry.issparse():
                raise _unsupported(name)
            yield from _exactly(stream, entry.size)

    stream: Any = ChunkReader(chunks)
    # Reading on past the zeros finds archives that were joined, and reaches the checksum of a compressed one.
    with unpacking(name, "tar"), tarfile.TarFile(fileobj=stream, tarinfo=StrictHeader, ignore_zeros=True) as archive:
        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if not entry.isdir():
                yield Member(_printable(entry.name), read(entry) if entry.isfile() else None)


def _printable(path: str) -> str:
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _exactly(stream: ChunkReader, size: int) -> Chunks:
    end = stream.tell() + size
    yield from stream.take(size)
    if stream.tell() < end:
        raise EOFError("it ends inside this member")


def _checked(chunks: Chunks, expected: int | None) -> Chunks:
    checksum = 0
    for chunk in chunks:
        checksum = zlib.crc32(chunk, checksum)
        yield chunk
    if expected not in (None, checksum):
        raise ValueError("its checksum is wrong")


def seven_zip_members(file: IO[bytes], name: str) -> Iterator[Member]:
    """py7zr can only write members out, so its decompressors are driven from here. Each is for one solid block."""
    import py7zr

    def read(entry: Any, block: ChunkReader, offset: int) -> Chunks:
        with unpacking(f"{name} ({entry.filename})", "7z"):
            block.seek(offset)
            yield from _checked(_exactly(block, entry.uncompressed), entry.crc32)

    def decompress(folder: Any, start: int, size: int) -> Chunks:
        try:
            decompressor, left = folder.get_decompressor(size), folder.get_unpack_size()
        except py7zr.UnsupportedCompressionMethodError:
            raise _unsupported(name) from None
        file.seek(start)
        is_drained = True
        while left:
            # It would take in more with every call, whether or not it has used what it holds.
            decompressor.block_size, consumed = 256 * KB if is_drained else 0, decompressor.consumed
            chunk = bytes(decompressor.decompress(file, min(left, MB)))
            if is_drained and not chunk and decompressor.consumed == consumed:
                return
            is_drained, left = len(chunk) < MB, left - len(chunk)
            yield chunk

    with unpacking(name, "7z"):
        try:
            archive: Any = py7zr.SevenZipFile(file)
        except py7zr.PasswordRequired:
            raise _encrypted(name) from None
        if archive.needs_password():
            raise _encrypted(name)
        places = {}
        if streams := archive.header.main_streams:
            sizes = streams.packinfo.packsizes
            if len(sizes) != len(streams.unpackinfo.folders):
                raise _unsupported(name)
            starts = accumulate(sizes, initial=archive.afterheader + streams.packinfo.packpos)
            places = dict(zip(map(id, streams.unpackinfo.folders), zip(starts, sizes, strict=False), strict=True))
        entries = [entry for entry in archive.files if not entry.is_directory]
        folder, block, offset = None, ChunkReader(iter(())), 0
        for entry in entries:
            if entry.folder is not None and entry.folder is not folder:
                folder, offset = entry.folder, 0
                block = ChunkReader(decompress(folder, *places[id(folder)]))
            yield Member(entry.filename, None if entry.is_symlink else read(entry, block, offset), len(entries) == 1)
            offset += entry.uncompressed

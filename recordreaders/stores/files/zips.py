"""Zip files, entry by entry.

`zipfile` holds every entry's record in memory, and cannot take an entry that is compressed already. Here workers
compress, one writer joins what they made, and the directory streams.
"""

import os
import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import closing
from typing import BinaryIO, NamedTuple

from isal import isal_zlib

from recordreaders.errors import DataError, StorageError

_LOCAL = struct.Struct("<4s5H3I2H")
_CENTRAL = struct.Struct("<4s6H3I5H2I")
_END = struct.Struct("<4s4H2IH")
_END64 = struct.Struct("<4sQ2H2I4Q")
_LOCATOR = struct.Struct("<4sIQI")
_STORED, _DEFLATED, _ENCRYPTED = 0, 8, -1
_IS_UTF8 = 0x800
_DATE = 0x21  # 1980-01-01, so that the same documents give the same file
_FULL, _FULL_COUNT = 0xFFFFFFFF, 0xFFFF
_UNIX, _READABLE_FILE = 3 << 8, 0o100644 << 16
_MOST_OVERHEAD = _LOCAL.size + 20 + _CENTRAL.size + 28
_SMALL, _USUAL_HEADER = 1 << 16, 300  # one read takes both
_BUFFER = 1 << 20
ENDING_SIZE = _END64.size + _LOCATOR.size + _END.size

Member = tuple[int, int, int, int, int]  # size, checksum, method, compressed size, offset


class Packed(NamedTuple):
    size: int
    checksum: int
    method: int
    data: bytes

    @classmethod
    def of(cls, content: bytes) -> "Packed":
        return cls(len(content), isal_zlib.crc32(content), _DEFLATED, isal_zlib.compress(content, 2, -15))

    def content(self) -> bytes:
        if self.method not in (_STORED, _DEFLATED):
            raise DataError("it is encrypted, or compressed by another method than deflate", "Zip it again, plainly.")
        try:
            is_stored = self.method == _STORED
            content = self.data if is_stored else isal_zlib.decompressobj(-15).decompress(self.data, self.size + 1)
            if len(content) == self.size and isal_zlib.crc32(content) == self.checksum:
                return content
        except (isal_zlib.error, OverflowError):  # type: ignore[misc]
            pass
        raise _damaged()


def _damaged() -> DataError:
    return DataError("its entry is damaged", "Copy or export the package again.")


def read_packed(descriptor: int, member: Member) -> Packed:
    size, checksum, method, length, offset = member
    entry = os.pread(descriptor, min(length, _SMALL) + _USUAL_HEADER, offset)
    if len(entry) < _LOCAL.size or not entry.startswith(b"PK\3\4"):
        raise _damaged()
    start = _LOCAL.size + sum(_LOCAL.unpack_from(entry)[-2:])
    if start + length <= len(entry):
        return Packed(size, checksum, method, entry[start : start + length])
    data, offset = b"", offset + start
    while len(data) < length:  # one call reads 2 GB at most
        if not (more := os.pread(descriptor, length - len(data), offset + len(data))):
            raise _damaged()
        data += more
    return Packed(size, checksum, method, data)


def comment_of(path: str) -> bytes:
    with open(path, "rb") as file:
        return _ending(file, path)[2]


def members(path: str) -> Iterator[tuple[str, Member]]:
    with open(path, "rb") as file:
        start, end, _ = _ending(file, path)
        file.seek(start)
        try:
            while start < end:
                fields = _CENTRAL.unpack(file.read(_CENTRAL.size))
                mark, _, _, flags, method, _, _, checksum, length, size, named, extended, remarked, *_, offset = fields
                rest = file.read(named + extended + remarked)
                if _FULL in (size, length, offset):
                    size, length, offset = _widened(rest[named : named + extended], size, length, offset)
                if mark != b"PK\1\2" or offset + length > end:
                    raise _broken(path)
                start += _CENTRAL.size + len(rest)
                yield _name(rest[:named]), (size, checksum, _ENCRYPTED if flags & 1 else method, length, offset)
        except struct.error:
            raise _broken(path) from None


def _name(spelled: bytes) -> str:
    """Java before 7 wrote UTF-8 without saying so. The format's own default is code page 437."""
    try:
        return spelled.decode()
    except UnicodeDecodeError:
        return spelled.decode("cp437")


def _widened(extra: bytes, *numbers: int) -> list[int]:
    while extra:
        kind, length = struct.unpack_from("<2H", extra)
        if kind == 1:
            wide = iter(struct.unpack_from(f"<{numbers.count(_FULL)}Q", extra, 4))
            return [next(wide) if number == _FULL else number for number in numbers]
        extra = extra[4 + length :]
    return list(numbers)


def _ending(file: BinaryIO, path: str) -> tuple[int, int, bytes]:
    """Where the directory starts and ends, and the comment. The count is not used: old Java let it overflow."""
    tail_start = file.seek(max(file.seek(0, os.SEEK_END) - ENDING_SIZE - 0xFFFF, 0))
    tail = file.read()
    at = tail.rfind(b"PK\5\6", 0, max(len(tail) - _END.size + 4, 0))
    if at < 0:
        raise _broken(path)
    *_, length, start, _ = _END.unpack_from(tail, at)
    end = at
    if at >= ENDING_SIZE - _END.size and tail.startswith(b"PK\6\7", at - _LOCATOR.size):
        end = at - _LOCATOR.size - _END64.size
        length, start = _END64.unpack_from(tail, end)[-2:]
    if start + length != tail_start + end:
        raise _broken(path)
    return start, start + length, tail[at + _END.size :]


def _broken(path: str) -> StorageError:
    return StorageError(f"{path} is no zip file, or is cut short or damaged", "Copy or export it again.")


def room_for(name: str, packed: Packed) -> int:
    return _MOST_OVERHEAD + 2 * len(name.encode()) + len(packed.data)


class ZipWriter:
    """Uses zip64 for the numbers that need it, so that a small file suits old readers."""

    def __init__(self, path: str) -> None:
        self.path, self.count = path, 0
        self._file = open(path, "wb", _BUFFER)  # noqa: SIM115
        self._directory = tempfile.TemporaryFile(buffering=1 << 16, dir=os.path.dirname(path))  # noqa: SIM115
        self._offset = self._listed = 0

    @property
    def size(self) -> int:
        """So far, without its ending."""
        return self._offset + self._listed

    def add(self, name: str, packed: Packed) -> None:
        size, checksum, method, data = packed
        spelled, length, offset = name.encode(), len(data), self._offset
        self._list(spelled, size, checksum, method, length, offset)
        version, extra = 20, b""
        if size >= _FULL or length >= _FULL:
            version, extra, size, length = 45, _zip64_field([size, length]), _FULL, _FULL
        header = _LOCAL.pack(
            b"PK\3\4", version, _IS_UTF8, method, 0, _DATE, checksum, length, size, len(spelled), len(extra)
        )
        self._offset += self._file.write(header + spelled + extra) + self._file.write(data)

    def append(self, path: str) -> list[tuple[str, Member]]:
        """Adds all entries of a file that this class has written, without reading them one by one."""
        added = list(members(path))
        for name, (size, checksum, method, length, offset) in added:
            self._list(name.encode(), size, checksum, method, length, self._offset + offset)
        with open(path, "rb") as file:
            left = _ending(file, path)[0]
            file.seek(0)
            while part := file.read(min(left, _BUFFER)):
                self._offset += self._file.write(part)
                left -= len(part)
        return added

    def _list(self, name: bytes, size: int, checksum: int, method: int, length: int, offset: int) -> None:
        version, extra = 20, b""
        if size >= _FULL or length >= _FULL or offset >= _FULL:
            is_wide = max(size, length) >= _FULL
            extra = _zip64_field([size, length] * is_wide + [offset] * (offset >= _FULL))
            version, offset = 45, min(offset, _FULL)
            size, length = (_FULL, _FULL) if is_wide else (size, length)
        shared = version, _IS_UTF8, method, 0, _DATE, checksum, length, size, len(name), len(extra)
        record = _CENTRAL.pack(b"PK\1\2", _UNIX | 45, *shared, 0, 0, 0, _READABLE_FILE, offset)
        self._listed += self._directory.write(record + name + extra)
        self.count += 1

    def finish(self, comment: bytes = b"") -> None:
        self._directory.seek(0)
        shutil.copyfileobj(self._directory, self._file)
        count, length, start = self.count, self._listed, self._offset
        if count >= _FULL_COUNT or self.size >= _FULL:
            self._file.write(_END64.pack(b"PK\6\6", _END64.size - 12, 45, 45, 0, 0, count, count, length, start))
            self._file.write(_LOCATOR.pack(b"PK\6\7", 0, self.size, 1))
        count, length, start = min(count, _FULL_COUNT), min(length, _FULL), min(start, _FULL)
        self._file.write(_END.pack(b"PK\5\6", 0, 0, count, count, length, start, len(comment)) + comment)
        self.close()

    def close(self) -> None:
        with closing(self._directory):
            self._file.close()


def _zip64_field(numbers: list[int]) -> bytes:
    return struct.pack(f"<2H{len(numbers)}Q", 1, 8 * len(numbers), *numbers)

"""bzip2, cut at its blocks, each of which can be decoded alone.

A block starts at any bit, with a 48-bit marker, and a stream ends with another. The bits from one marker to the next
are a `Piece`. Data may look like a marker by chance, so a block that cannot be decoded is tried again with what
follows it; and `verified` accepts only pieces that join without a gap and add up to each stream's checksum.
"""

import bz2
import io
import re
import sys
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import chain, islice
from typing import NamedTuple

import indexed_bzip2
import pyarrow as pa
import pyarrow.compute as pc

from recordreaders.model.sizes import KB, MB
from recordreaders.sources.chunks import Chunks
from recordreaders.sources.threads import decompression_threads

_BLOCK, _STREAM_END = 0x314159265359, 0x177245385090
_MARKER_BITS, _CHECKSUM_BITS, _HEADER_BITS = 48, 32, 32
_MARKER_SPAN = 7  # bytes
_LONGEST_PIECE = 4 * MB  # a block holds 900,000 symbols of at most 20 bits
_SHORT_PIECE = 4 * KB
_MOST_FALSE_MARKERS = 2  # in one block
# The five bytes that follow the one in which a marker starts, and the bit at which it starts there.
_SHIFTS = {
    (marker << 8 - shift).to_bytes(_MARKER_SPAN)[1:6]: shift for marker in (_BLOCK, _STREAM_END) for shift in range(8)
}


def _telling_pairs() -> pa.Array:
    """For each value of two bytes: whether the five can begin with it, or go on with it after one byte."""
    table = bytearray(1 << 16)
    for middle in _SHIFTS:
        for skipped in (0, 1):
            table[int.from_bytes(middle[skipped : skipped + 2], sys.byteorder)] = 1
    return pa.Array.from_buffers(pa.uint8(), len(table), [None, pa.py_buffer(table)])


_TELLING_PAIRS = _telling_pairs()


class Piece(NamedTuple):
    start: int  # in bits
    end: int
    data: bytes  # all the bytes that hold those bits
    is_last: bool = False
    holds_marker: bool = False

    def bits(self, offset: int, count: int) -> int:
        first = self.start % 8 + offset
        size = (first + count + 7) // 8
        return int.from_bytes(self.data[:size].ljust(size, b"\0")) >> -(first + count) % 8 & (1 << count) - 1

    def joined(self, following: "Piece") -> "Piece":
        own = self.data[: following.start // 8 - self.start // 8]
        return Piece(self.start, following.end, own + following.data, following.is_last, True)


class Entry(NamedTuple):
    """What a piece has turned out to be."""

    start: int
    end: int
    kind: str  # `block`, `stream_end`, `file_end` or `broken`
    checksum: int = 0
    length: int = 0  # of its text
    text: bytes = b""


def decompress(chunks: Chunks) -> Chunks:
    with closing(entries(pieces(chunks), decompression_threads.get())) as found:
        yield from (entry.text for entry in verified(found))


def pieces(chunks: Chunks, offset: int = 0) -> Iterator[Piece]:
    """From the first marker on. The chunks start at the byte `offset` of the file."""
    data, start, searched = b"", None, 0
    for chunk in chunks:
        data += chunk
        if len(data) < searched + _MARKER_SPAN:
            continue
        for marker in _markers(data, searched):
            end = 8 * offset + marker
            if start is not None:
                yield Piece(start, end, data[start // 8 - offset : (marker + 7) // 8])
            start = end
        searched = max(len(data) - _MARKER_SPAN + 1, 0)
        done = searched if start is None else start // 8 - offset
        data, offset, searched = data[done:], offset + done, searched - done
        if len(data) > _LONGEST_PIECE:
            raise ValueError(f"no block ends after byte {offset:,}")
    if start is not None:
        yield Piece(start, 8 * (offset + len(data)), data, True)


def _markers(data: bytes, first: int) -> Iterator[int]:
    """Those that start from the byte `first` on. A table of byte pairs finds all 16 spellings in one pass."""
    count = (len(data) - first) // 2
    pairs = pa.Array.from_buffers(pa.uint16(), count, [None, pa.py_buffer(data).slice(first)])
    is_telling = pc.take(_TELLING_PAIRS, pairs, boundscheck=False).buffers()[1].to_pybytes()
    pair = -1
    while (pair := is_telling.find(1, pair + 1, count)) >= 0:
        for at in (first + 2 * pair - 2, first + 2 * pair - 1):
            shift = _SHIFTS.get(data[at + 1 : at + 6])
            if shift is None or not first <= at <= len(data) - _MARKER_SPAN:
                continue
            if Piece(shift, 0, data[at : at + _MARKER_SPAN]).bits(0, _MARKER_BITS) in (_BLOCK, _STREAM_END):
                yield 8 * at + shift


def decode(piece: Piece) -> Entry:
    checksum, size = piece.bits(_MARKER_BITS, _CHECKSUM_BITS), piece.end - piece.start
    broken = Entry(piece.start, piece.end, "broken")
    if size < _MARKER_BITS + _CHECKSUM_BITS:
        return broken
    if piece.bits(0, _MARKER_BITS) == _STREAM_END:
        after = piece.data[(piece.start % 8 + _MARKER_BITS + _CHECKSUM_BITS + 7) // 8 :]
        if re.fullmatch(rb"\0*" if piece.is_last else rb"\0*BZh[1-9]", after):
            return Entry(piece.start, piece.end, "file_end" if piece.is_last else "stream_end", checksum)
        return broken
    # A stream of this block alone, whose checksum is the block's.
    stream = (piece.bits(0, size) << _MARKER_BITS | _STREAM_END) << _CHECKSUM_BITS | checksum
    size += _MARKER_BITS + _CHECKSUM_BITS
    try:
        # The fast decoder looks for markers too, and is misled by false ones. It also takes long to start.
        decoder = bz2.decompress if piece.holds_marker or len(piece.data) < _SHORT_PIECE else _decode_stream
        text = decoder(b"BZh9" + (stream << -size % 8).to_bytes((size + 7) // 8))
    except (RuntimeError, ValueError, IndexError, OverflowError, OSError):
        return broken
    return Entry(piece.start, piece.end, "block", checksum, len(text), text) if text else broken


def _decode_stream(stream: bytes) -> bytes:
    # On one thread, the class that `indexed_bzip2.open` chooses would hold the GIL.
    decoder = indexed_bzip2._IndexedBzip2FileParallel(io.BytesIO(stream), 1)
    try:
        parts: list[memoryview] = []
        while not parts or len(parts[-1]) == MB:
            part = bytearray(MB)
            parts.append(memoryview(part)[: decoder.readinto(part)])
        return b"".join(parts)
    finally:
        decoder.close()


def entries(found: Iterator[Piece], threads: int = 1) -> Generator[Entry, None, None]:
    attempts = _decoded(found, threads)
    for piece, entry in attempts:
        passed: list[tuple[Piece, Entry]] = []
        while entry.kind == "broken" and len(passed) < _MOST_FALSE_MARKERS and (following := next(attempts, None)):
            passed.append(following)
            piece = piece.joined(following[0])
            entry = decode(piece)
        yield entry
        if entry.kind == "broken":  # it may itself have begun at a false marker
            yield from entries(chain((piece for piece, _ in passed), (piece for piece, _ in attempts)))


def _decoded(found: Iterator[Piece], threads: int) -> Iterator[tuple[Piece, Entry]]:
    if threads == 1:
        yield from ((piece, decode(piece)) for piece in found)
        return
    pool, ahead = ThreadPoolExecutor(threads, "bzip2"), deque[tuple[Piece, Future[Entry]]]()
    try:
        while True:
            ahead.extend((piece, pool.submit(decode, piece)) for piece in islice(found, 4 * threads - len(ahead)))
            if not ahead:
                return
            piece, decoding = ahead.popleft()
            yield piece, decoding.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def verified(found: Iterable[Entry]) -> Iterator[Entry]:
    """The blocks of a whole file. Entries that start inside an earlier one come from false markers."""
    position, checksum = _HEADER_BITS, 0
    for entry in found:
        if entry.start < position:
            continue
        if entry.start > position or entry.kind == "broken":
            raise ValueError(f"what follows byte {position // 8:,} cannot be decoded")
        if entry.kind == "block":
            checksum = (checksum << 1 & 0xFFFFFFFF | checksum >> 31) ^ entry.checksum
            yield entry
        elif entry.checksum != checksum:
            raise ValueError(f"the stream that ends at byte {position // 8:,} has a wrong checksum")
        elif entry.kind == "file_end":
            return
        else:
            checksum = 0
        position = entry.end
    raise EOFError("it ends inside a stream")

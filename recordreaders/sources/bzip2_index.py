"""A bzip2 file that a cluster can share: once each block's text length is known, any offset can be read."""

import bisect
import threading
from array import array
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile

from recordreaders.model.sizes import MB
from recordreaders.sources import bzip2
from recordreaders.sources.beside import Beside
from recordreaders.sources.chunks import damaged, unpacking
from recordreaders.sources.files import StoredFile
from recordreaders.sources.source import Text, read_range
from recordreaders.sources.texts import SizedText
from recordreaders.sources.unpacking import UnpackedSource

_REMEMBERED_BLOCKS = 3  # a task reads the end of each piece of text again


@dataclass(frozen=True)
class Stretch:
    """A task that owns the markers that start in these bytes of the file."""

    file: StoredFile
    start: int
    end: int


def index_stretch(stretch: Stretch) -> Iterator[list[bzip2.Entry]]:
    with closing(stretch.file.open()) as stored, unpacking(stretch.file.name, "bzip2"):
        chunks = (bytes(read_range(stored, at, MB)) for at in range(stretch.start, stretch.file.size, MB))
        found = bzip2.entries(bzip2.pieces(chunks, stretch.start))
        own = [entry._replace(text=b"") for entry in takewhile(lambda entry: entry.start < 8 * stretch.end, found)]
    yield own


@dataclass(frozen=True)
class IndexedSource:
    file: StoredFile
    read_beside: Beside
    declared_encoding: str | None
    changes: dict[str, int]
    starts: "array[int]"  # of the blocks, in bits
    ends: "array[int]"
    offsets: "array[int]"  # of each block's text, and of the end
    member = None

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def size(self) -> int:
        return self.offsets[-1]

    def open(self) -> Text:
        return _IndexedText(self)


def indexed(file: StoredFile, like: UnpackedSource, entries: Iterable[bzip2.Entry]) -> IndexedSource:
    """`like` is the same file as a stream, and `entries` are those of all its stretches."""
    starts, ends, offsets = array("q"), array("q"), array("q", [0])
    try:
        for block in bzip2.verified(entries):
            starts.append(block.start)
            ends.append(block.end)
            offsets.append(offsets[-1] + block.length)
    except (ValueError, EOFError) as error:
        raise damaged(file.name, "bzip2", error) from None
    return IndexedSource(file, like.read_beside, like.declared_encoding, like.changes, starts, ends, offsets)


class _IndexedText(SizedText):
    def __init__(self, source: IndexedSource) -> None:
        self._source, self._stored, self.changes = source, source.file.open(), source.changes
        self._recent: dict[int, bytes] = {}
        self._lock = threading.Lock()

    def read_into(self, offset: int, target: memoryview) -> int:
        offsets, done = self._source.offsets, 0
        while done < len(target) and offset + done < offsets[-1]:
            number = bisect.bisect_right(offsets, offset + done) - 1
            with self._lock:
                part = memoryview(self._block(number))[offset + done - offsets[number] :][: len(target) - done]
            target[done : done + len(part)] = part
            done += len(part)
        return done

    def _block(self, number: int) -> bytes:
        if number not in self._recent:
            source = self._source
            start, end = source.starts[number], source.ends[number]
            data = bytes(read_range(self._stored, start // 8, (end + 7) // 8 - start // 8))
            block = bzip2.decode(bzip2.Piece(start, end, data))
            block = block if block.length else bzip2.decode(bzip2.Piece(start, end, data, holds_marker=True))
            if block.length != source.offsets[number + 1] - source.offsets[number]:
                raise damaged(source.name, "bzip2", "it has changed while it was read")
            self._recent = dict([*self._recent.items(), (number, block.text)][-_REMEMBERED_BLOCKS:])
        return self._recent[number]

    def stored_offset(self, offset: int) -> int:
        return offset * self._source.file.size // self._source.size

    def close(self) -> None:
        self._stored.close()

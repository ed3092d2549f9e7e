"""A bzip2 file that a cluster can share: once each block's text length is known, any offset can be read."""

import bisect
import threading
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile

from recordreaders.model.sizes import MB
from recordreaders.sources import bzip2
from recordreaders.sources.beside import Beside
from recordreaders.sources.chunks import unpacking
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


def _entries_from(stored: Text, start: int, size: int) -> Iterator[bzip2.Entry]:
    return bzip2.entries(bzip2.pieces((bytes(read_range(stored, at, MB)) for at in range(start, size, MB)), start))


def index_stretch(stretch: Stretch) -> Iterator[list[bzip2.Entry]]:
    with closing(stretch.file.open()) as stored, unpacking(stretch.file.name, "bzip2"):
        found = _entries_from(stored, stretch.start, stretch.file.size)
        own = [entry._replace(text=b"") for entry in takewhile(lambda entry: entry.start < 8 * stretch.end, found)]
    yield own


@dataclass(frozen=True)
class IndexedSource:
    file: StoredFile
    size: int
    read_beside: Beside
    declared_encoding: str | None
    changes: dict[str, int]
    starts: "array[int]"  # of some of the blocks, in bits
    offsets: "array[int]"  # of their text
    member = None

    @property
    def name(self) -> str:
        return self.file.name

    def open(self) -> Text:
        return _IndexedText(self)


def indexed(file: StoredFile, like: UnpackedSource, entries: Iterable[bzip2.Entry], spacing: int) -> IndexedSource:
    """`like` is the same file as a stream, and `entries` are those of all its stretches.

    Every task carries the index, so it keeps only a block for each `spacing` bytes of text.
    """
    starts, offsets, size = array("q"), array("q"), 0
    entries = list(entries)  # so that an engine's failure is not taken for damage
    with unpacking(file.name, "bzip2"):
        for block in bzip2.verified(entries):
            if not offsets or size >= offsets[-1] + spacing:
                starts.append(block.start)
                offsets.append(size)
            size += block.length
    return IndexedSource(file, size, like.read_beside, like.declared_encoding, like.changes, starts, offsets)


class _IndexedText(SizedText):
    """Decodes forward from the nearest block in the index."""

    def __init__(self, source: IndexedSource) -> None:
        self._source, self._stored, self.changes = source, source.file.open(), source.changes
        self._recent: deque[tuple[int, bytes]] = deque(maxlen=_REMEMBERED_BLOCKS)
        self._blocks: Iterator[bytes] = iter(())
        self._reached, self._lock = -1, threading.Lock()

    def read_into(self, offset: int, target: memoryview) -> int:
        done = 0
        with self._lock, unpacking(self._source.name, "bzip2"):
            while done < len(target) and offset + done < self._source.size:
                start, block = self._block_at(offset + done)
                part = memoryview(block)[offset + done - start :][: len(target) - done]
                target[done : done + len(part)] = part
                done += len(part)
        return done

    def _block_at(self, offset: int) -> tuple[int, bytes]:
        for start, block in self._recent:
            if start <= offset < start + len(block):
                return start, block
        source = self._source
        nearest = bisect.bisect_right(source.offsets, offset) - 1
        if not source.offsets[nearest] <= self._reached <= offset:
            self._blocks, self._reached = self._blocks_from(source.starts[nearest]), source.offsets[nearest]
        for block in self._blocks:
            self._recent.append((self._reached, block))
            self._reached += len(block)
            if self._reached > offset:
                return self._recent[-1]
        raise ValueError("it has changed while it was read")

    def _blocks_from(self, position: int) -> Iterator[bytes]:
        for entry in _entries_from(self._stored, position // 8, self._source.file.size):
            if entry.start != position or entry.kind == "broken":
                return
            position = entry.end
            yield entry.text

    def stored_offset(self, offset: int) -> int:
        return offset * self._source.file.size // self._source.size

    def close(self) -> None:
        self._blocks = iter(())
        self._stored.close()

"""From an input's stored bytes to its sources: through codecs, archives, an encoding and repairs, as each is needed."""

import logging
import posixpath
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import IO, NamedTuple

from recordreaders.errors import StorageError
from recordreaders.model.job import Job
from recordreaders.model.sizes import MB
from recordreaders.sources import archives
from recordreaders.sources.archives import HEAD_SIZE, Member, archive_kind
from recordreaders.sources.beside import DTD_SUFFIXES, Beside, PackedFiles
from recordreaders.sources.chunks import Chunks, WholeChunks, peek
from recordreaders.sources.compression import codec_of, decompress
from recordreaders.sources.decoding import encoding_of, to_utf8
from recordreaders.sources.repairs import Repair
from recordreaders.sources.selection import Selection
from recordreaders.sources.source import Text
from recordreaders.sources.texts import MemoryText, StreamText, empty

_SMALL = MB  # a text that ends before this is read at once, so that it can wait for a worker
_MOST_LAYERS = 8  # an archive can be made to hold itself
_MOST_DTD_BYTES = 16 * MB


@dataclass(slots=True)
class UnpackedSource:
    """A stream; or, if it is small, its text, which is then in this process's memory."""

    name: str
    member: str | None
    read_beside: Beside
    declared_encoding: str | None
    layers: tuple[str, ...]  # all that lies between the stored bytes and the text
    changes: dict[str, int]
    stream: Text | None = field(repr=False)
    content: bytes = field(default=b"", repr=False)
    stored_size: int = 0

    @property
    def size(self) -> int | None:
        return None if self.stream else len(self.content)

    def open(self) -> Text:
        return self.stream or MemoryText(self.content, self.stored_size, self.changes)


class _Place(NamedTuple):
    """Where some bytes lie within an input."""

    beside: Beside
    uses_pattern: bool
    member: str | None = None
    layers: tuple[str, ...] = ()


class Unpacking:
    """One reading of one input. Each source reports what has been used up or passed over by the time it ends."""

    def __init__(self, name: str, size: int | None, job: Job, passed_over: Mapping[str, int] | None) -> None:
        self._name, self._size, self._job, self._unreported = name, size, job, Counter(passed_over)
        self._stored = self._reported = 0

    def count_stored(self, count: int) -> None:
        self._stored += count

    def metered(self, chunks: Chunks) -> Chunks:
        for chunk in chunks:
            self._stored += len(chunk)
            yield chunk

    def _newly_stored(self) -> int:
        earlier, self._reported = self._reported, min(self._stored, self._size or self._stored)
        return self._reported - earlier

    def sources(
        self, chunks: Chunks, file: IO[bytes] | None, beside: Beside, uses_pattern: bool = True
    ) -> Iterator[UnpackedSource]:
        """`file` holds the same bytes as `chunks`, for the archives that need to seek."""
        source = None
        for source in self._unpack(chunks, file, _Place(beside, uses_pattern)):
            yield source
        if source is None:
            raise StorageError(f"no file in the archives in {self._name} is named like XML", "Leave it out.")
        # After the last source, only an inner archive that held no XML can have been met.
        for what, count in self._unreported.items():
            logging.getLogger("recordreaders").warning(f"{self._name}: {what} ({count:,})")

    def _label(self, place: _Place) -> str:
        return f"{self._name} ({place.member})" if place.member else self._name

    def _unpack(self, chunks: Chunks, file: IO[bytes] | None, place: _Place) -> Iterator[UnpackedSource]:
        name = self._label(place)
        head, chunks = peek(chunks, HEAD_SIZE)
        if not head:
            raise empty(name)
        if not (kind := archive_kind(head) or codec_of(head)):
            yield self._source(head, chunks, place)
            return
        if len(place.layers) >= _MOST_LAYERS:
            raise StorageError(f"{name} is packed more than {_MOST_LAYERS} times over", "Unpack the outer layers.")
        del head
        place = place._replace(layers=(*place.layers, kind))
        if kind == "tar":
            yield from self._members(archives.tar_members(chunks, name), place)
        elif kind not in ("zip", "sevenzip"):
            yield from self._unpack(decompress(kind, chunks, name), None, place)
        elif file:
            yield from self._members(_listed_members(kind, file, name), place)
        else:
            # The directory of such an archive is at its end. It is kept as it is, still compressed.
            with tempfile.SpooledTemporaryFile(8 * MB) as copy:
                try:
                    for chunk in chunks:
                        copy.write(chunk)
                except OSError as error:
                    problem = f"{name} cannot be kept in the temporary folder: {error.strerror}"
                    raise StorageError(problem, "Make room there, or name another with TMPDIR.") from None
                yield from self._members(_listed_members(kind, copy, name), place)

    def _members(self, members: Iterator[Member], place: _Place) -> Iterator[UnpackedSource]:
        selection = Selection(self._job, self._unreported, place.uses_pattern)
        wanted = self._wanted(members, selection, place)
        upcoming = [next(wanted, None)]
        # An archive within another may hold only pictures, but one that the user has named must hold something.
        if upcoming == [None] and place.member is None:
            raise selection.nothing_in(self._label(place))

        def then_look_ahead(chunks: Chunks) -> Chunks:
            """So the last member ends only once the rest of the archive is counted, and known to be sound."""
            yield from chunks
            upcoming.append(next(wanted, None))

        while found := upcoming.pop():
            chunks = then_look_ahead(found[0])
            yield from self._unpack(chunks, None, found[1])
            if not upcoming:  # its reader has stopped early
                upcoming.append(next(wanted, None))

    def _wanted(
        self, members: Iterator[Member], selection: Selection, outer: _Place
    ) -> Iterator[tuple[Chunks, _Place]]:
        packed, room = PackedFiles(), _MOST_DTD_BYTES
        for path, chunks, is_alone in members:
            if chunks is None:
                selection.pass_over(path, "linked")
            elif (is_alone and not selection.pattern and not outer.member) or selection.takes(path):
                beside = outer.beside
                if packed.contents:
                    beside = replace(beside, packed=packed, packed_folder=posixpath.dirname(path))
                member = posixpath.join(outer.member, path) if outer.member else path
                yield chunks, _Place(beside, False, member, outer.layers)
            elif path.lower().endswith(DTD_SUFFIXES) and len(content := peek(chunks, room)[0]) < room:
                packed, room = PackedFiles({**packed.contents, posixpath.normpath(path): content}), room - len(content)

    def decoded_source(self, chunks: Chunks, beside: Beside) -> UnpackedSource:
        """Of a text that has come as characters, and is in UTF-8 whatever it declares."""
        head, chunks = peek(chunks, 1)
        if not head:
            raise empty(self._name)
        return self._source(head, chunks, _Place(beside, False), "utf-8")

    def _source(self, head: bytes, chunks: Chunks, place: _Place, codec: str | None = None) -> UnpackedSource:
        job, name, layers, changes = self._job, self._label(place), place.layers, Counter[str]()
        encoding = encoding_of(head, codec or job.encoding, name)
        if encoding.codec != "utf-8" or job.on_bad_bytes != "fail":
            chunks, layers = to_utf8(chunks, encoding.codec, name), (*layers, encoding.codec)
        if job.on_bad_bytes != "fail":
            chunks = Repair(job.on_bad_bytes, changes).apply(chunks)
        self._report(changes)
        head, chunks = peek(_then(chunks, lambda: self._report(changes)), _SMALL)
        if not head:
            raise empty(name)
        known = self._name, place.member, place.beside, encoding.declared, layers, changes
        if len(head) < _SMALL:
            return UnpackedSource(*known, None, head, self._newly_stored())
        stream = StreamText(name, WholeChunks(chunks), self._newly_stored)
        stream.changes = changes
        return UnpackedSource(*known, stream)

    def _report(self, changes: Counter[str]) -> None:
        if self._unreported:
            changes.update(self._unreported)
            self._unreported.clear()


def _then(chunks: Chunks, finish: Callable[[], None]) -> Chunks:
    yield from chunks
    finish()


def _listed_members(kind: str, file: IO[bytes], name: str) -> Iterator[Member]:
    file.seek(0)
    return archives.zip_members(file, name, DTD_SUFFIXES) if kind == "zip" else archives.seven_zip_members(file, name)

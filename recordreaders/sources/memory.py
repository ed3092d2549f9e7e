"""A source that is held whole."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from recordreaders.errors import DataError
from recordreaders.model.job import Job
from recordreaders.model.sizes import KB, MB, show_size
from recordreaders.sources.beside import Beside
from recordreaders.sources.decoding import encoding_of, to_utf8
from recordreaders.sources.repairs import Repair
from recordreaders.sources.source import Source, Text, label, read_range
from recordreaders.sources.texts import MemoryText

_NOTHING_BESIDE = Beside(None, None)


@dataclass(slots=True)
class MemorySource:
    """Picklable, and can be opened any number of times."""

    name: str
    member: str | None
    content: bytes = field(repr=False)
    stored_size: int = 0
    changes: Mapping[str, int] = field(default_factory=dict)
    read_beside: Callable[[str], bytes | None] = _NOTHING_BESIDE
    declared_encoding: str | None = None

    @property
    def size(self) -> int:
        return len(self.content)

    def open(self) -> Text:
        return MemoryText(self.content, self.stored_size, self.changes)


def in_memory(source: Source, most: int) -> MemorySource:
    if isinstance(source, MemorySource):
        return source
    known = source.name, source.member
    if content := getattr(source, "content", None):
        check_size(label(source), len(content), most)
        held: Any = source
        return MemorySource(
            *known, content, held.stored_size, held.changes or {}, source.read_beside, source.declared_encoding
        )
    parts, size = list[bytearray](), 0
    with closing(source.open()) as text:
        while size != source.size and (part := read_range(text, size, min(source.size or MB, 16 * MB))):
            parts.append(part)
            text.release(size := size + len(part))
            check_size(label(source), size, most)
        stored_size, changes = text.stored_offset(size) - text.stored_offset(0), dict(text.changes)
    return MemorySource(*known, b"".join(parts), stored_size, changes, source.read_beside, source.declared_encoding)


def check_size(name: str, size: int, most: int) -> None:
    if size > most:
        raise DataError(f"it is larger than {show_size(most)}", "Leave it out, or raise --max-record-size.", name)


def in_utf8(content: bytes, job: Job, name: str, changes: Counter[str]) -> bytes:
    """A document's text, as its byte order mark, its declaration or the job says to read it."""
    codec = encoding_of(content[:KB], job.encoding, name).codec
    if codec == "utf-8" and job.on_bad_bytes == "fail":
        return content
    chunks = to_utf8(iter([content]), codec, name)
    return b"".join(chunks if job.on_bad_bytes == "fail" else Repair(job.on_bad_bytes, changes).apply(chunks))

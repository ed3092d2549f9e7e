"""Inputs for text and binary documents, which are neither unpacked nor read as XML."""

import io
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import cast

from recordreaders.errors import JobError
from recordreaders.model.job import Job
from recordreaders.sources.archives import zip_members
from recordreaders.sources.chunks import TextReader
from recordreaders.sources.kinds import FileInput, StreamInput
from recordreaders.sources.memory import MemorySource, check_size, in_utf8
from recordreaders.sources.selection import Selection
from recordreaders.sources.source import Input, Source


@dataclass(frozen=True)
class VerbatimInput:
    """Only a file named `.zip` is opened, whatever the others hold. Text becomes UTF-8, and nothing else changes."""

    inner: Input
    is_text: bool

    def __getattr__(self, name: str) -> object:
        if name not in ("name", "size", "text_size", "version", "can_be_reread", "is_worth_asking_early"):
            raise AttributeError(name)
        return getattr(self.inner, name)

    def asked_for(self, pool: Executor) -> "VerbatimInput":
        return VerbatimInput(cast(FileInput, self.inner).asked_for(pool), self.is_text)

    def sources(self, job: Job) -> Iterator[Source]:
        inner, most = self.inner, job.limits.record_size
        if isinstance(inner, StreamInput) and inner.stream is not None:
            content = inner.stream.read(most + 1)
            yield self._source(None, content.encode() if isinstance(content, str) else content, job, Counter())
        elif not isinstance(inner, FileInput):
            raise JobError(f"{inner.name} cannot be loaded as text or binary", "Save it to a file, or pipe it in.")
        elif inner.name.lower().endswith(".zip"):
            yield from self._members(inner, job)
        else:
            check_size(inner.name, inner.size, most)
            yield self._source(None, inner.read() if inner.size else b"", job, Counter(inner.passed_over))

    def _members(self, archive: FileInput, job: Job) -> Iterator[Source]:
        selection = Selection(job, changes := Counter(archive.passed_over))
        stored = archive.file.open()
        try:
            reader = io.BufferedReader(TextReader(stored, archive.size, lambda _: None), archive.file.read_size)
            for path, chunks, _ in zip_members(reader, archive.name, ()):
                if chunks is not None and selection.takes(path):
                    content = bytearray()
                    for chunk in chunks:
                        content += chunk
                        check_size(f"{archive.name} ({path})", len(content), job.limits.record_size)
                    yield self._source(path, bytes(content), job, changes.copy())
                    changes.clear()
        finally:
            stored.close()

    def _source(self, member: str | None, content: bytes, job: Job, changes: Counter[str]) -> MemorySource:
        name, size = self.inner.name, len(content)
        check_size(name, size, job.limits.record_size)
        return MemorySource(
            name, member, in_utf8(content, job, name, changes) if self.is_text else content, size, changes
        )

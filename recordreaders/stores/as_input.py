"""A store as an input: each XML document is a source, whose member is its URI."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast

from recordreaders.model.job import Job
from recordreaders.sinks.sql.addresses import without_password
from recordreaders.sources.beside import Beside
from recordreaders.sources.memory import MemorySource, in_utf8
from recordreaders.sources.selection import Selection as Pattern
from recordreaders.sources.source import Source
from recordreaders.stores.database import DatabaseStore
from recordreaders.stores.opening import open_database


@dataclass(frozen=True)
class StoreInput:
    address: str = field(repr=False)
    size = text_size = version = None
    can_be_reread = True

    @property
    def name(self) -> str:
        return without_password(self.address)

    def sources(self, job: Job) -> Iterator[Source]:
        """From one snapshot. The job's pattern chooses by URI."""
        changes, beside, name = Counter[str](), Beside(None, job.dtd), self.name
        pattern, last = Pattern(job, changes), None
        with open_database(self.address) as store, store.snapshot() as snapshot:
            for uri, format, stored in cast(DatabaseStore, snapshot).contents():
                if format != "xml":
                    changes[f"{format} documents passed over"] += 1
                elif not job.pattern or pattern.takes(uri):
                    if last:
                        yield last
                    content = in_utf8(stored, job, f"{name} ({uri})", changes)
                    # An empty source would pass unseen, where a stray "<" is a bad record.
                    last = MemorySource(name, uri, content or b"<", len(stored), {}, beside)
        if last:
            last.changes = changes
            yield last

"""A store as an input: each XML document is a source, whose member is its URI."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from recordreaders.model.job import Job
from recordreaders.sinks.sql.addresses import without_password
from recordreaders.sources.beside import Beside
from recordreaders.sources.memory import MemorySource, in_utf8
from recordreaders.sources.selection import Selection as Pattern
from recordreaders.sources.source import Source
from recordreaders.stores.opening import open_store
from recordreaders.stores.store import in_batches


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
        with open_store(self.address) as store, store.snapshot() as snapshot:
            for batch in in_batches(snapshot.entries()):
                changes.update(
                    f"{one.metadata.format} documents passed over" for one in batch if one.metadata.format != "xml"
                )
                uris = [
                    one.uri
                    for one in batch
                    if one.metadata.format == "xml" and (not job.pattern or pattern.takes(one.uri))
                ]
                for document in snapshot.fetch(uris):
                    if last:
                        yield last
                    content = in_utf8(document.content, job, f"{name} ({document.uri})", changes)
                    # An empty source would pass unseen, where a stray "<" is a bad record.
                    last = MemorySource(name, document.uri, content or b"<", len(document.content), {}, beside)
        if last:
            last.changes = changes
            yield last

"""One batch of documents: read, changed, compared with the target, and written where they differ."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from recordreaders.errors import DataError, quoted
from recordreaders.modules.module import Module
from recordreaders.pipelines.syncing.rewriting import Rewriting
from recordreaders.stores.database import DatabaseStore
from recordreaders.stores.document import Document, Entry
from recordreaders.stores.files.store import FileStore, Place
from recordreaders.stores.store import Store
from recordreaders.stores.target import Slots, Target

Mode = Literal["copy", "dry_run", "verify"]
ADDED, REPLACED, UNCHANGED, KEPT, LEFT_OUT, DELETED = "added", "replaced", "unchanged", "kept", "left out", "deleted"


class Batch(NamedTuple):
    uris: dict[str, str]  # in the target, by that in the source
    size: int
    places: Mapping[str, Place]  # in a package or a folder
    slots: Slots
    documents: Sequence[Document] | None = None  # where only the driver can read the source


@dataclass
class Outcome:
    counts: Counter[str] = field(default_factory=Counter)
    differences: list[tuple[str, str]] = field(default_factory=list)  # if nothing is written
    rejects: list[tuple[str, DataError]] = field(default_factory=list)
    receipt: Any = None
    left_out: list[str] = field(default_factory=list)  # by their URIs in the target
    others: list[tuple[str, Document]] = field(default_factory=list)  # that the transform made, and from what


@dataclass(frozen=True)
class Copier:
    source: Store
    target: Target
    rewriting: Rewriting
    transform: Module | None
    mode: Mode
    skip_existing: bool
    skip_formats: tuple[str, ...]

    def __call__(self, batch: Batch) -> Iterator[Outcome]:
        outcome = Outcome()
        is_plain = self.mode == "copy" and self.rewriting == Rewriting() and not (self.transform or self.skip_formats)
        if is_plain and self.target.copy_new(self.source, list(batch.uris)):
            outcome.counts[ADDED] = len(batch.uris)
        else:
            existing = self.existing(list(batch.uris.values()), batch.slots)
            documents = self._read(self._needed(batch, existing, outcome), batch, outcome)
            changed = [pair for document in documents for pair in self._changed(document, batch, outcome)]
            self.deliver(changed, existing, batch.slots, outcome)
        yield outcome

    def existing(self, uris: list[str], slots: Slots) -> dict[str, Entry]:
        """To verify, a database's own note of a hash is not trusted."""
        found = self.target.find(uris, slots)
        if self.mode == "verify" and isinstance(self.target.store, DatabaseStore):
            for one in self.target.store.fetch(list(found)):
                found[one.uri] = found[one.uri]._replace(content_hash=one.content_hash)
        return found

    def deliver(
        self, documents: Sequence[tuple[str, Document]], existing: Mapping[str, Entry], slots: Slots, outcome: Outcome
    ) -> None:
        """Each document comes with the URI of its origin."""
        due = []
        for origin, document in documents:
            if (there := existing.get(document.uri)) is None:
                due.append((origin, document, ADDED))
            elif self.skip_existing:
                outcome.counts[KEPT] += 1
            elif (there.content_hash, there.metadata) == (document.content_hash, document.metadata):
                outcome.counts[UNCHANGED] += 1
            else:
                due.append((origin, document, REPLACED))
        refused: dict[str, str] = {}
        if self.mode != "copy":
            outcome.differences += [(verdict, document.uri) for _, document, verdict in due]
        elif due:
            refused, outcome.receipt = self.target.write([one for _, one, _ in due], slots, self.skip_existing)
        for origin, document, verdict in due:
            if document.uri in refused:
                reason = f"{self.target.name} refuses it: {refused[document.uri]}"
                outcome.rejects.append((origin, DataError(reason, "Correct the document.", quoted(origin, 300))))
            else:
                outcome.counts[verdict] += 1

    def _needed(self, batch: Batch, existing: Mapping[str, Entry], outcome: Outcome) -> list[str]:
        """The URIs whose content has to be read."""
        if self.transform or self.mode == "verify" or not existing:
            return list(batch.uris)
        if self.skip_existing:
            settled = {uri for uri, there in batch.uris.items() if there in existing}
        else:
            can_ask = batch.documents is None and not isinstance(self.source, FileStore)
            entries = self.source.find(list(batch.uris)) if can_ask else {}
            settled = {
                uri
                for uri, entry in entries.items()
                if (there := existing.get(batch.uris[uri]))
                and (there.content_hash, there.metadata)
                == (entry.content_hash, self.rewriting.metadata(entry.metadata))
            }
        outcome.counts[KEPT if self.skip_existing else UNCHANGED] += len(settled)
        return [uri for uri in batch.uris if uri not in settled]

    def _read(self, uris: list[str], batch: Batch, outcome: Outcome) -> list[Document]:
        if batch.documents is not None:
            wanted = set(uris)
            return [document for document in batch.documents if document.uri in wanted]
        if not isinstance(self.source, FileStore):
            return self.source.fetch(uris) if uris else []
        try:
            return self.source.read({uri: batch.places[uri] for uri in uris})
        except DataError as error:
            if len(uris) > 1:
                return [document for uri in uris for document in self._read([uri], batch, outcome)]
            outcome.rejects.append((uris[0], error))
            return []

    def _changed(self, document: Document, batch: Batch, outcome: Outcome) -> Iterator[tuple[str, Document]]:
        origin, planned = document.uri, batch.uris[document.uri]
        if document.metadata.format in self.skip_formats:
            outcome.counts[LEFT_OUT] += 1
            return
        try:
            made = self.transform.transform(document, self.source) if self.transform else [document]
        except DataError as error:
            outcome.rejects.append((origin, error))
            return
        if all(one.uri != origin for one in made):
            outcome.counts[LEFT_OUT] += 1
            outcome.left_out.append(planned)
        for one in made:
            metadata = self.rewriting.metadata(one.metadata)
            if one.uri != origin:
                outcome.others.append((origin, replace(one, uri=self.rewriting.uri(one.uri), metadata=metadata)))
            else:
                is_same = planned == origin and metadata is one.metadata
                yield origin, one if is_same else replace(one, uri=planned, metadata=metadata)

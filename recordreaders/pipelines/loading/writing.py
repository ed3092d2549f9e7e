"""What becomes of each item, given what the store holds.

Where records share a URI, their numbers decide and not the order in which they arrive. So a cluster, which writes in
any order, ends with the same documents as one machine.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recordreaders.errors import DataError, quoted
from recordreaders.model import arrays
from recordreaders.pipelines.loading.records import Item
from recordreaders.pipelines.loading.settings import LoadSettings
from recordreaders.pipelines.splits import Outcome, Reject
from recordreaders.stores.document import Entry
from recordreaders.stores.transaction import Mark, Transaction

# Verdicts. The first five count as written, and the rest as skipped.
ADDED, REPLACED, REPLACED_AGAIN, DELETED, ABSENT = "added", "replaced", "replaced_by_later_input", "deleted", "absent"
UNCHANGED, EXISTING, DUPLICATE, BEFORE_START = "unchanged", "existing", "duplicate", "before_start"
_WRITTEN = {ADDED, REPLACED, REPLACED_AGAIN, DELETED, ABSENT}


@dataclass(frozen=True)
class Writer:
    settings: LoadSettings
    run: str
    first_version: int  # all that the run has written has a greater one

    def apply(self, transaction: Transaction, items: Sequence[Item]) -> None:
        """Gives each item a verdict or an error."""
        for unique in _rounds(items):
            self._apply_round(transaction, unique)

    def _apply_round(self, transaction: Transaction, items: Sequence[Item]) -> None:
        uris = [item.document.uri for item in items]
        entries = transaction.lock(uris)
        # The run marks only the URIs that it leaves alone or deletes: a document tells by itself who has written it.
        marks = transaction.marks(self.run, uris if self.settings.delete_record else list(entries))
        writers = transaction.writers(one.version for one in entries.values() if one.version > self.first_version)
        writers[transaction.version] = self.run
        documents, deletions, new_marks = [], [], {}
        for uri, item in zip(uris, items, strict=True):
            item.error, entry, earlier = None, entries.get(uri), marks.get(uri)
            if not (entry or earlier or item.is_deletion):
                item.verdict = ADDED
                documents.append(item.document)
                continue
            is_own = entry is not None and writers.get(entry.version) == self.run
            if entry and is_own and not earlier:
                earlier = Mark(entry.source, entry.record, entry.content_hash)
            if not self._prevails(item, entry, earlier, is_own):
                if not earlier and self.settings.delete_missing:
                    new_marks[uri] = _mark_of(item)
                continue
            is_written = not (item.is_deletion or self._is_stored(item, entry))
            documents += [item.document] * is_written
            deletions += [uri] * item.is_deletion
            if uri in marks or not is_written:
                new_marks[uri] = _mark_of(item)
        refused = transaction.put(documents, entries)
        for item in (item for uri, item in zip(uris, items, strict=True) if uri in refused) if refused else ():
            reason = f"the database refuses {quoted(item.document.uri)}: {refused[item.document.uri]}"
            _reject(item, reason, "Correct the record.")
            new_marks.pop(item.document.uri, None)
        transaction.delete(deletions)
        transaction.mark(self.run, new_marks)

    def _prevails(self, item: Item, entry: Entry | None, earlier: Mark | None, is_own: bool) -> bool:
        """Whether the store is to be as the item says. `earlier` is the run's other record with this URI."""
        settings, document, shown = self.settings, item.document, quoted(item.document.uri, 300)
        is_later = earlier is None or (document.record or 0) >= (earlier.record or 0)
        if item.is_deletion:
            item.verdict = DELETED if entry and is_later else ABSENT
            return is_later
        is_repeat = earlier is not None and earlier.content_hash is not None and earlier.source == document.source
        if entry and settings.on_existing in ("skip", "error") and not (is_own and is_repeat):
            item.verdict = EXISTING
            if settings.on_existing == "error":
                _reject(item, f"the document {shown} exists", "Choose --on-existing replace or skip.")
            return is_own and not is_later and not item.error
        if earlier and is_repeat:
            item.verdict = DUPLICATE
            if settings.on_duplicate == "error" and earlier.content_hash != document.content_hash:
                reason = f"another record of this input has the URI {shown} too"
                _reject(item, reason, "Choose an --id that differs between records, or --on-duplicate first or last.")
            return is_later == (settings.on_duplicate == "last") and not item.error
        is_stored = self._is_stored(item, entry)
        item.verdict = UNCHANGED if is_stored else ADDED if not entry else REPLACED_AGAIN if earlier else REPLACED
        return is_later

    def _is_stored(self, item: Item, entry: Entry | None) -> bool:
        """The batch collection and the file collection alone are no reason to write a document again."""
        if entry is None or entry.content_hash != item.document.content_hash:
            return False
        stored, wanted = entry.metadata, item.document.metadata
        is_alike = stored._replace(collections=wanted.collections) == wanted
        return is_alike and all(name in stored.collections for name in self.settings.collections)


def _rounds(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """The first item for each URI, then the second for each, and so on."""
    if len({item.document.uri for item in items}) == len(items):
        yield from [items] if items else []
        return
    rounds, met = list[list[Item]](), Counter[str]()
    for item in items:
        if met[item.document.uri] == len(rounds):
            rounds.append([])
        rounds[met[item.document.uri]].append(item)
        met[item.document.uri] += 1
    yield from rounds


def _mark_of(item: Item) -> Mark:
    return Mark(item.document.source, item.document.record, None if item.is_deletion else item.document.content_hash)


def _reject(item: Item, reason: str, remedy: str) -> None:
    item.verdict, item.error = "", DataError(reason, remedy, item.label, item.offset)


def settled(outcome: Outcome, items: Sequence[Item]) -> Outcome:
    """The outcome as the ledger is to count it, now that its items have their verdicts."""
    keep, rejects = [False] * outcome.records, list(outcome.rejects)
    for item in items:
        keep[item.row] = item.verdict in _WRITTEN
        if item.error:
            rejects.append(Reject(item.error, item.document.content, len(item.document.content), item.row, "value"))
    rejects.sort(key=lambda reject: reject.row)
    return Outcome(**{**vars(outcome), "keep": arrays.booleans(keep), "rejects": rejects})

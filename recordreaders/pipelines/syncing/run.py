"""A sync on the driver: plan batches, take in their outcomes, delete what is left over, commit."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace

from recordreaders.errors import DataError, JobError, quoted
from recordreaders.model.sizes import MB
from recordreaders.pipelines.choosing import Choice
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.rejects import RejectsFile
from recordreaders.pipelines.summary import Summary
from recordreaders.pipelines.syncing.task import ADDED, DELETED, REPLACED, Batch, Copier, Outcome
from recordreaders.pipelines.throttle import Throttle
from recordreaders.stores.document import Entry
from recordreaders.stores.files.disk_map import DiskMap
from recordreaders.stores.files.store import FileStore
from recordreaders.stores.store import Selection, Store, in_batches

_MOST_IN_A_BATCH = 2000
_FINDINGS = {ADDED: "missing", REPLACED: "different", DELETED: "extra"}


@dataclass
class SyncSummary(Summary):
    documents: dict[str, int] = field(default_factory=dict)  # how many were added, replaced, unchanged and so on
    differences: int = 0  # that a dry run or a verification has found


@dataclass(frozen=True)
class Conduct:
    delete: bool = False
    needs_metadata: bool = False
    carries_documents: bool = False  # the driver reads them, and sends them with each batch
    split_size: int | None = None
    records_per_second: float | None = None
    bytes_per_second: float | None = None
    rejects: RejectsFile | None = None
    max_rejects: int | None = None
    on_progress: Callable[[Summary], None] | None = None
    on_difference: Callable[[str, str], None] | None = None


class Sync:
    def __init__(self, copier: Copier, choice: Choice, conduct: Conduct, engine: Engine) -> None:
        self._copier, self._choice, self._conduct, self._engine = copier, choice, conduct, engine
        self._summary = SyncSummary(stage="syncing", sources=1, output=copier.target.name)
        self._counts, self._started = Counter[str](), time.monotonic()
        self._origins = DiskMap()  # by the URI in the target
        is_partial = choice.condition or choice.names_uris
        self._seeks_extras = conduct.delete or (copier.mode == "verify" and not is_partial)
        rewriting = copier.rewriting
        may_collide = rewriting.strip_prefix or rewriting.strip_suffix or rewriting.uri_prefix or copier.transform
        self._keeps_origins = self._seeks_extras or may_collide

    def run(self) -> SyncSummary:
        copier, summary = self._copier, self._summary
        if self._conduct.needs_metadata and isinstance(copier.source, FileStore):
            copier.source.require_metadata()
        sent = replace(copier, source=Store()) if self._conduct.carries_documents else copier
        with closing(self._origins), closing(self._engine.map(sent, self._plan())) as results:
            for batch, outcomes in results:
                summary.bytes += batch.size
                for outcome in outcomes:
                    self._take(outcome)
            if self._seeks_extras:
                self._remove_extras()
        if copier.mode == "copy":
            copier.target.commit()
        if isinstance(copier.source, FileStore):
            summary.notes += [f"{what}: {count:,}" for what, count in copier.source.oddities.items()]
        summary.notes += copier.target.notes
        summary.documents = {self._word(verdict): count for verdict, count in (+self._counts).items()}
        summary.seconds = time.monotonic() - self._started
        return summary

    def _chosen(self) -> Iterator[Entry]:
        source, choice = self._copier.source, self._choice
        is_only_here = isinstance(source, FileStore) or self._conduct.carries_documents
        if choice.condition or choice.names_uris:
            return choice.entries(source, self._engine if choice.condition and not is_only_here else None)
        return source.outlines(choice.selection)

    def _plan(self) -> Iterator[Batch]:
        source, conduct = self._copier.source, self._conduct
        throttle = Throttle(conduct.records_per_second, conduct.bytes_per_second)
        most = min(throttle.records_per_second, _MOST_IN_A_BATCH)
        largest = min(throttle.bytes_per_second, conduct.split_size or 8 * MB)
        for entries in in_batches(self._chosen(), int(most), int(largest)):
            uris = self._copier.rewriting.uris(entry.uri for entry in entries)
            if self._keeps_origins:
                for uri, origin, other in self._origins.add_all((uri, origin) for origin, uri in uris.items()):
                    raise _collision(uri, origin, other)
            places = source.locate(uris) if isinstance(source, FileStore) else {}
            documents = source.fetch(list(uris)) if conduct.carries_documents else None
            slots = self._copier.target.slots([*uris.values()])
            batch = Batch(uris, sum(one.size for one in entries), places, slots, documents)
            throttle.wait(len(uris), batch.size)
            yield batch

    def _take(self, outcome: Outcome) -> None:
        summary, conduct, copier = self._summary, self._conduct, self._copier
        self._counts += outcome.counts
        if outcome.receipt:
            copier.target.accept(outcome.receipt)
        for verdict, uri in outcome.differences:
            self._differs(verdict, uri)
        for uri in outcome.left_out:
            self._origins.remove(uri)
        for uri, error in outcome.rejects:
            if not conduct.rejects:
                raise error
            conduct.rejects.write([{"uri": uri, "source": copier.source.name, "reason": error.reason}])
            summary.rejected += 1
            if conduct.max_rejects is not None and summary.rejected > conduct.max_rejects:
                problem = f"more than {conduct.max_rejects:,} documents were rejected"
                raise DataError(problem, f"See why in {conduct.rejects.path}.")
        summary.seen = self._counts.total() + summary.rejected
        summary.written = self._counts[ADDED] + self._counts[REPLACED] if copier.mode == "copy" else 0
        summary.skipped = summary.seen - summary.written - summary.rejected
        summary.seconds = time.monotonic() - self._started
        if conduct.on_progress:
            conduct.on_progress(summary)
        if outcome.others:  # only the driver can tell that their URIs are free
            for origin, document in outcome.others:
                if (other := self._origins.add(document.uri, origin)) is not None:
                    raise _collision(document.uri, origin, other)
            uris = [document.uri for _, document in outcome.others]
            slots, further = copier.target.slots(uris), Outcome()
            copier.deliver(outcome.others, copier.existing(uris, slots), slots, further)
            self._take(further)

    def _remove_extras(self) -> None:
        """Only where this run could have put documents."""
        copier, chosen = self._copier, self._choice.selection
        if copier.transform and self._summary.rejected:
            self._summary.notes.append("nothing was deleted, because what the rejected documents would make is unknown")
            return
        scope = Selection(chosen.collections, copier.rewriting.beginning(chosen.prefix))
        ending = copier.rewriting.ending
        present = (uri for uri in copier.target.uris(scope) if uri.endswith(ending))
        while page := list(itertools.islice(present, _MOST_IN_A_BATCH)):
            copied = self._origins.find(page)
            if not (uris := [uri for uri in page if uri not in copied]):
                continue
            self._counts[DELETED] += copier.target.delete(uris) if copier.mode == "copy" else len(uris)
            for uri in uris if copier.mode != "copy" else ():
                self._differs(DELETED, uri)

    def _differs(self, verdict: str, uri: str) -> None:
        self._summary.differences += 1
        if self._conduct.on_difference:
            self._conduct.on_difference(self._word(verdict), uri)

    def _word(self, verdict: str) -> str:
        return _FINDINGS.get(verdict, verdict) if self._copier.mode == "verify" else verdict


def _collision(uri: str, origin: str, other: str) -> JobError:
    problem = f"{quoted(other, 300)} and {quoted(origin, 300)} would both be written to {quoted(uri, 300)}"
    return JobError(problem, "Change the prefixes, the suffixes or the transform, or sync them apart.")

"""A load on one machine. Batches are written at once on several connections, and commit in their order.

So the store always holds exactly the records before one checkpoint.
"""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field

import msgspec

from recordreaders.errors import DataError, quoted
from recordreaders.model.sizes import KB, MB
from recordreaders.pipelines.ledger import Ledger
from recordreaders.pipelines.loading.attempt import Attempt
from recordreaders.pipelines.loading.progress import (
    STEP,
    Checkpoint,
    Place,
    SupersededError,
    Tally,
    restored_rejects,
    saved_rejects,
)
from recordreaders.pipelines.loading.records import Item, number_items
from recordreaders.pipelines.loading.writing import BEFORE_START, EXISTING, settled
from recordreaders.pipelines.splits import Outcome
from recordreaders.pipelines.throttle import Throttle
from recordreaders.stores.transaction import Transaction

_SMALLEST_BATCH, _LARGEST_BATCH = 32 * KB, 6 * MB
_SECONDS_IN_A_BATCH = 2
_PATIENCE = 3  # seconds for which a batch holds its locks while it waits for the one before it
_REJECTS = "rejects "


@dataclass
class _Batch:
    parts: list[tuple[Outcome, list[Item]]] = field(default_factory=list)
    wanted: list[Item] = field(default_factory=list)  # the items that are not passed over
    size: int = 0
    place: Place | None = None
    has_begun_writing: bool = False
    outcomes: list[Outcome] = field(default_factory=list)  # once settled
    attempted: Checkpoint | None = None  # its commit may have succeeded


class _ImpatientError(Exception):
    """The batch before may be waiting for another writer, who waits for this one."""


class _BadDataError(Exception):
    """A batch has a record that ends the run, and is not committed."""


class LocalLoad:
    def __init__(self, attempt: Attempt, ledger: Ledger) -> None:
        self._attempt, self._ledger, self._store, self._settings = attempt, ledger, attempt.store, attempt.settings
        self._running: deque[tuple[_Batch, set[str], Future[Checkpoint]]] = deque()
        self._last: Future[Checkpoint] = Future()
        self._last.set_result(attempt.checkpoint)
        self._has_begun_writing = attempt.checkpoint.has_begun_writing
        self._has_met_start = self._has_begun_writing or self._settings.start_id is None

    def run(self) -> dict[str, int]:
        """Returns the count of each verdict."""
        attempt = self._attempt
        self._count_earlier(attempt.checkpoint.tally)
        connections = min(attempt.pace.connections or min(attempt.setting.engine.workers, 4), self._store.writers)
        throttle = Throttle(attempt.pace.records_per_second, attempt.pace.bytes_per_second)
        with ThreadPoolExecutor(connections) as pool, closing(attempt.plan().steps(attempt.task)) as steps:
            try:
                for batch in self._batches(steps):
                    throttle.wait(len(batch.wanted), sum([len(item.document.content) for item in batch.wanted]))
                    uris = {item.document.uri for item in batch.wanted}
                    # One more batch than connections, so that none of them waits for this thread.
                    while len(self._running) > connections or not all(uris.isdisjoint(one[1]) for one in self._running):
                        self._count_next()
                    self._last = pool.submit(self._commit, batch, self._last)
                    self._running.append((batch, uris, self._last))
                    while self._running and (self._running[0][2].done() or not batch.place):
                        self._count_next()
            except KeyboardInterrupt:
                pool.shutdown(cancel_futures=True)
                raise
            except Exception:
                self._drain()  # an error in an earlier record comes first
                raise
            self._drain()
        if not self._has_met_start:
            problem = f"no record has the id {quoted(str(self._settings.start_id))}, so none was loaded"
            raise DataError(problem, "Check --start-id.")
        return self._last.result().tally.verdicts

    def _count_earlier(self, tally: Tally) -> None:
        summary = self._ledger.summary
        for step, state in self._store.progress(self._attempt.run) if tally.rejected else ():
            if step.startswith(_REJECTS):
                rejects = list(restored_rejects(state))
                self._enter(Outcome(rejects=rejects))
        summary.seen, summary.written, summary.rejected = tally.seen, tally.written, tally.rejected
        summary.skipped, summary.sources = tally.seen - tally.written - tally.rejected, tally.sources
        summary.bytes, summary.changes = tally.bytes, dict(tally.changes)
        if tally.seen:
            summary.notes.append(f"carried on after {tally.seen:,} records, which the counts include")

    def _batches(self, steps: Iterable[tuple[Outcome, Place | None]]) -> Iterator[_Batch]:
        """One without a place has a record that ends the run."""
        most = min(max(self._attempt.checkpoint.split_size, _SMALLEST_BATCH), _LARGEST_BATCH)
        batch, since, is_lenient = _Batch(), time.monotonic(), self._attempt.setting.policy.rejects is not None
        for outcome, place in steps:
            items = number_items(outcome, self._settings)
            batch.parts.append((outcome, items))
            batch.wanted += items if self._has_begun_writing else self._from_start(items)
            batch.size += items.weight + outcome.weight
            has_failed = any(reject.kind == "fatal" or not is_lenient for reject in outcome.rejects)
            batch.place, batch.has_begun_writing = None if has_failed else place, self._has_begun_writing
            if has_failed or (place and (batch.size >= most or time.monotonic() - since > _SECONDS_IN_A_BATCH)):
                yield batch
                batch, since = _Batch(), time.monotonic()
        if batch.parts:
            yield batch

    def _from_start(self, items: list[Item]) -> list[Item]:
        """Passes over the records before the start id, and then any that are to be skipped until one is new."""
        skips = self._settings.on_existing == "skip-until-miss"
        existing = self._store.find([item.document.uri for item in items]) if skips else {}
        for place, item in enumerate(items):
            self._has_met_start |= self._settings.start_id in (item.id, item.id.strip())
            if self._has_met_start and item.document.uri not in existing:
                self._has_begun_writing = True
                return items[place:]
            item.verdict = EXISTING if self._has_met_start else BEFORE_START
        return []

    def _commit(self, batch: _Batch, previous: Future[Checkpoint]) -> Checkpoint:
        run = self._attempt.run

        def work(transaction: Transaction) -> Checkpoint:
            if batch.attempted and transaction.claim(run, STEP) == batch.attempted.state:
                return batch.attempted
            self._attempt.writer.apply(transaction, batch.wanted)
            batch.outcomes = [settled(outcome, items) for outcome, items in batch.parts]
            if not wait([previous], _PATIENCE).done:
                raise _ImpatientError
            after = self._after(previous.result(), batch)
            if transaction.claim(run, STEP) != previous.result().state:
                raise SupersededError
            transaction.record(run, STEP, after.state)
            if rejects := [reject for outcome in batch.outcomes for reject in outcome.rejects]:
                transaction.record(run, f"{_REJECTS}{after.batches:012}", saved_rejects(rejects))
            batch.attempted = after
            return after

        try:
            return self._store.write(run, work)
        except _ImpatientError:
            previous.result()
            return self._store.write(run, work)

    def _after(self, before: Checkpoint, batch: _Batch) -> Checkpoint:
        tally = before.tally.plus(batch.outcomes, [item.verdict for _, items in batch.parts for item in items])
        if not batch.place or not self._attempt.allows(tally.rejected):
            raise _BadDataError
        return msgspec.structs.replace(
            before,
            batches=before.batches + 1,
            has_begun_writing=batch.has_begun_writing,
            place=batch.place,
            tally=tally,
        )

    def _count_next(self) -> None:
        batch, _, committed = self._running.popleft()
        if (error := committed.exception()) is not None:
            self._running.clear()
            if not isinstance(error, _BadDataError):
                raise error
        for outcome in batch.outcomes:
            self._enter(outcome)

    def _enter(self, outcome: Outcome) -> None:
        self._ledger.enter(outcome)
        if self._ledger.failure:
            raise self._ledger.failure

    def _drain(self) -> None:
        while self._running:
            self._count_next()

"""A load on a cluster. A first pass proves the splits and numbers the records; then each task writes its own.

Each batch commits with a note of its verdicts, so a task that runs again, in this attempt or a later one, writes
nothing twice and reports the same.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from recordreaders.errors import DataError, quoted
from recordreaders.model.sizes import MB
from recordreaders.pipelines.boundaries import proven_tasks
from recordreaders.pipelines.ledger import Ledger
from recordreaders.pipelines.loading.attempt import Attempt
from recordreaders.pipelines.loading.progress import restored_rejects, saved_rejects
from recordreaders.pipelines.loading.records import Item, number_items
from recordreaders.pipelines.loading.settings import LoadSettings
from recordreaders.pipelines.loading.writing import BEFORE_START, Writer, settled
from recordreaders.pipelines.planning import Plan
from recordreaders.pipelines.reading import Setting
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Outcome, Reject, Split, Task, moved
from recordreaders.sources.source import Input, Source
from recordreaders.stores.database import DatabaseStore
from recordreaders.stores.transaction import Transaction

Read = Callable[[Task], Iterable[Outcome]]
# Batches depend on the records alone, and not on how they were read, so that they are the same in every attempt.
_BATCH, _BATCH_SIZE = 2000, 6 * MB


class _WholeFilesPlan(Plan):
    def _members(self) -> Iterator[tuple[Input | Source, int | None]]:
        for member, size in super()._members():
            yield member, (member.size or 0) if size is None else size


def numbered_tasks(scan: Scan, read: Read, settings: LoadSettings, setting: Setting, split_size: int) -> list[Task]:
    if not settings.takes_whole_files:
        return proven_tasks(scan, replace(setting, split_size=split_size), split_size)
    plan = _WholeFilesPlan(scan, setting.inputs, setting.engine, split_size)
    return [task for task, outcome in plan.run(partial(_counts_only, read)) if outcome.is_last]


def _counts_only(read: Read, task: Task) -> Iterator[Outcome]:
    yield Outcome(records=sum(outcome.records for outcome in read(task)), is_last=True)


def numbered_items(read: Read, settings: LoadSettings, task: Task) -> Iterator[tuple[Outcome, list[Item]]]:
    records, line = task.first_record or 0, task.first_line if isinstance(task, Split) else 0
    for outcome in read(task):
        outcome.first_record, outcome.rejects = records, [moved(reject, line) for reject in outcome.rejects]
        records += outcome.records
        yield outcome, number_items(outcome, settings)


def _start_ids(read: Read, settings: LoadSettings, task: Task) -> Iterator[int]:
    for _, items in numbered_items(read, settings, task):
        yield from (item.document.record or 0 for item in items if settings.start_id in (item.id, item.id.strip()))


class _BadDataError(Exception):
    pass


@dataclass(frozen=True)
class _Writing:
    """Gives outcomes whose content counts their verdicts."""

    read: Read
    writer: Writer
    store: DatabaseStore
    is_lenient: bool
    start: int  # the number of the first record to write

    def __call__(self, task: Task) -> Iterator[Outcome]:
        parts: list[tuple[Outcome, list[Item]]] = []
        batch, size = list[Item](), 0
        with self.store:
            for outcome, items in numbered_items(self.read, self.writer.settings, task):
                if any(reject.kind == "fatal" or not self.is_lenient for reject in outcome.rejects):
                    yield outcome
                    return
                parts.append((outcome, items))
                for item in items:
                    if batch and _begins_batch(item, batch, size):
                        if not self._commit(batch):
                            yield from _counted(parts)
                            return
                        batch, size = [], 0
                        yield from _counted(parts[:-1])
                        del parts[:-1]
                    batch.append(item)
                    size += len(item.document.content)
            if batch:
                self._commit(batch)
            yield from _counted(parts)

    def _commit(self, batch: list[Item]) -> bool:
        """False if a record ends the run."""
        run, step = self.writer.run, f"records from {batch[0].document.record:015}"
        wanted = [item for item in batch if (item.document.record or 0) >= self.start]

        def work(transaction: Transaction) -> None:
            if state := transaction.claim(run, step):
                _restore(wanted, state)
                return
            if self.writer.settings.delete_record:  # a deletion leaves no row that others could wait for
                transaction.take_turn(run, any(item.is_deletion for item in wanted))
            self.writer.apply(transaction, wanted)
            errors = [Reject(item.error, b"", 0, place, "value") for place, item in enumerate(wanted) if item.error]
            if errors and not self.is_lenient:
                raise _BadDataError
            state = msgspec.json.encode(([item.verdict for item in wanted], saved_rejects(errors))).decode()
            transaction.record(run, step, state)

        for item in batch:
            item.verdict = BEFORE_START
        try:
            self.store.write(run, work)
        except _BadDataError:
            return False
        return True


def _begins_batch(item: Item, batch: list[Item], size: int) -> bool:
    return item.document.record != batch[-1].document.record and (len(batch) >= _BATCH or size >= _BATCH_SIZE)


def _restore(items: list[Item], state: str) -> None:
    verdicts, errors = msgspec.json.decode(state, type=tuple[list[str], str])
    for item, verdict in zip(items, verdicts, strict=True):
        item.verdict, item.error = verdict, None
    for reject in restored_rejects(errors):
        items[reject.row].error = reject.error


def _counted(parts: list[tuple[Outcome, list[Item]]]) -> Iterator[Outcome]:
    for outcome, items in parts:
        yield replace(settled(outcome, items), content=Counter(item.verdict for item in items if item.verdict))


def load_on_cluster(attempt: Attempt, ledger: Ledger) -> dict[str, int]:
    """Returns the count of each verdict."""
    settings, setting, verdicts, start = attempt.settings, attempt.setting, Counter[str](), 0
    tasks = numbered_tasks(attempt.scan, attempt.task, settings, setting, attempt.checkpoint.split_size)
    if settings.start_id is not None:
        with closing(setting.engine.map(partial(_start_ids, attempt.task, settings), tasks)) as found:
            start = next((number for _, numbers in found for number in numbers), 0)
        if not start:
            raise DataError(
                f"no record has the id {quoted(settings.start_id)}, so none was loaded", "Check --start-id."
            )
    attempt.store.close()  # its idle connections; it opens others when it needs them
    writing = _Writing(attempt.task, attempt.writer, attempt.store, setting.policy.rejects is not None, start)
    with closing((attempt.pace.writing_engine or setting.engine).map(writing, tasks)) as results:
        for outcome in (outcome for _, outcomes in results for outcome in outcomes):
            ledger.enter(outcome)
            if ledger.failure:
                raise ledger.failure
            verdicts.update(outcome.content or {})
    return dict(verdicts)

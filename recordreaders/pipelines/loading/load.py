"""A load from its start, or from where it was stopped, to its end."""

import re
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial

from recordreaders.errors import DataError, StorageError
from recordreaders.model.job import Job
from recordreaders.model.sizes import MB
from recordreaders.pipelines.ledger import Ledger
from recordreaders.pipelines.loading.attempt import Attempt, Pace
from recordreaders.pipelines.loading.local import LocalLoad
from recordreaders.pipelines.loading.progress import STEP, SupersededError, fingerprint, run_name, take_over
from recordreaders.pipelines.loading.settings import LoadSettings
from recordreaders.pipelines.planning import IN_MEMORY_SPLIT
from recordreaders.pipelines.reading import Setting
from recordreaders.pipelines.summary import Summary
from recordreaders.stores.database import DatabaseStore
from recordreaders.stores.store import Selection, in_batches
from recordreaders.stores.transaction import Transaction

_CLUSTER_SPLIT = 64 * MB


@dataclass
class LoadSummary(Summary):
    documents: dict[str, int] = field(default_factory=dict)  # how many were added, replaced, unchanged and so on


def load(job: Job, settings: LoadSettings, setting: Setting, pace: Pace, store: DatabaseStore) -> LoadSummary:
    """The job has its record, and the fields for the settings."""
    is_local = setting.engine.shares_memory
    run, inputs_are = run_name(job, settings, setting.inputs, is_local), fingerprint(job, setting.inputs)
    # On one machine, a task's documents wait in memory for their turn.
    largest = IN_MEMORY_SPLIT if is_local else setting.split_size or _CLUSTER_SPLIT
    split_size = min(setting.split_size or largest, largest)
    can_be_reread = all(one.can_be_reread for one in setting.inputs)
    while True:
        with store.exclusively(run) if can_be_reread else nullcontext():
            attempt = Attempt(job, settings, setting, pace, store, run, take_over(store, run, inputs_are, split_size))
            try:
                summary = _attempt(attempt, job)
            except SupersededError:
                if can_be_reread:
                    continue
                raise StorageError(
                    f"{store.name} has lost documents that it had committed", "Load them again."
                ) from None
            except DataError:
                if inputs_are is None:  # nothing can carry on from here
                    with suppress(StorageError):
                        store.write(run, lambda transaction: transaction.forget(run))
                raise
            store.write(run, lambda transaction: transaction.forget(run))
            return summary


def _attempt(attempt: Attempt, job: Job) -> LoadSummary:
    setting = attempt.setting
    with closing(Ledger({"": job}, setting.inputs, setting.policy)) as ledger:
        summary = ledger.summary = LoadSummary(**vars(ledger.summary))
        summary.stage = "loading"
        if setting.engine.shares_memory:
            summary.documents = dict(LocalLoad(attempt, ledger).run())
        else:
            from recordreaders.pipelines.loading.cluster import load_on_cluster

            summary.documents = load_on_cluster(attempt, ledger)
        ledger.finish()
    summary.output, kept = attempt.store.name, {re.split("[/:]", path)[-1] for path in attempt.settings.keep}
    summary.unread = {name: count for name, count in summary.unread.items() if name.rpartition(":")[2] not in kept}
    if attempt.settings.delete_missing and (summary.rejected or not summary.seen):
        cause = "a bad record may be that of a document" if summary.rejected else "the input has no records"
        summary.notes.append(f"no missing documents were deleted, because {cause}")
    elif attempt.settings.delete_missing:
        summary.documents["deleted_as_missing"] = _delete_missing(attempt)
    return summary


def _delete_missing(attempt: Attempt) -> int:
    """Of the first collection: what the load has not met, and nobody has written since it began."""
    store, run, first_version = attempt.store, attempt.run, attempt.checkpoint.first_version

    def work(uris: list[str], transaction: Transaction) -> int:
        if attempt.checkpoint.owner not in (transaction.claim(run, STEP) or ""):
            raise SupersededError  # the marks may be gone
        met = transaction.marks(run, uris)
        missing = transaction.lock([uri for uri in uris if uri not in met])
        return transaction.delete([uri for uri, entry in missing.items() if entry.version < first_version])

    entries = store.entries(Selection(collections=attempt.settings.collections[:1]))
    older = (entry._replace(size=0) for entry in entries if entry.version < first_version)
    return sum(store.write(run, partial(work, [entry.uri for entry in batch])) for batch in in_batches(older))

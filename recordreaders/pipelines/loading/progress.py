"""How far a load has come. That is committed with its documents, so that the same command can carry on."""

import hashlib
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import msgspec

from recordreaders.errors import DataError
from recordreaders.model.job import Job
from recordreaders.pipelines.loading.settings import LoadSettings
from recordreaders.pipelines.splits import Outcome, Reject
from recordreaders.scan.context import Context
from recordreaders.sources.source import Input
from recordreaders.stores.database import DatabaseStore
from recordreaders.stores.transaction import Transaction

STEP = "checkpoint"


class Place(msgspec.Struct, frozen=True):
    """Where reading can take up again."""

    input: int = 0
    source: int = 0  # how many of that input's are finished
    offset: int = 0  # in the next one
    context: Context = Context()
    line: int = 0
    records: int = 0


class Tally(msgspec.Struct, frozen=True):
    seen: int = 0
    written: int = 0
    rejected: int = 0
    sources: int = 0
    bytes: int = 0
    verdicts: dict[str, int] = {}
    changes: dict[str, int] = {}

    def plus(self, outcomes: Sequence[Outcome], verdicts: Iterable[str]) -> "Tally":
        rejects = [reject for outcome in outcomes for reject in outcome.rejects]
        return Tally(
            self.seen + sum(one.records for one in outcomes) + sum(reject.kind != "value" for reject in rejects),
            self.written + sum(one.rows_before(one.records) for one in outcomes),
            self.rejected + len(rejects),
            self.sources + sum(one.sources for one in outcomes),
            self.bytes + sum(one.stored_bytes for one in outcomes),
            dict(Counter(self.verdicts) + Counter(filter(None, verdicts))),
            dict(sum((one.changes for one in outcomes if one.changes), Counter(self.changes))),
        )


class Checkpoint(msgspec.Struct, frozen=True):
    fingerprint: str
    changed_by_others: int  # documents, when the load began
    first_version: int
    started: int  # in milliseconds from 1970
    split_size: int  # kept for the whole load, because places depend on it
    owner: str = ""  # the attempt that may go on from here
    batches: int = 0
    has_begun_writing: bool = False  # the start id, or the first new document, has been met
    place: Place = Place()
    tally: Tally = Tally()

    @property
    def state(self) -> str:
        return msgspec.json.encode(self).decode()


class SupersededError(Exception):
    """The stored checkpoint is not this attempt's: another has taken the load over, or the server has lost a commit."""


def run_name(job: Job, settings: LoadSettings, inputs: Sequence[Input], is_local: bool) -> str:
    """The same for the same command."""
    names = [os.path.abspath(one.name) if one.can_be_reread else os.urandom(8) for one in inputs]
    return f"load {_digest((job, settings, is_local, [one.name for one in inputs], names))[:24]}"


def fingerprint(job: Job, inputs: Sequence[Input]) -> str | None:
    """None if an input could change unnoticed."""
    versions = [getattr(one, "version", None) for one in inputs]
    files = [*(one.name for one in inputs), *filter(None, [job.dtd])]
    stamps = [(one.size, version) for one, version in zip(inputs, versions, strict=True)]
    return None if None in versions else _digest((stamps, list(map(_time_of_change, files))))


def _time_of_change(path: str) -> int | None:
    """Unlike the time of modification, this cannot be copied or set back."""
    with suppress(OSError, ValueError):
        return os.stat(path).st_ctime_ns
    return None


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def take_over(store: DatabaseStore, run: str, inputs_are: str | None, split_size: int) -> Checkpoint:
    """An earlier attempt's, unless the inputs have changed, or documents that it may have written. Else a new one."""
    changed, owner = store.writes(except_by=run).changed, os.urandom(8).hex()

    def work(transaction: Transaction) -> Checkpoint:
        checkpoint = Checkpoint(inputs_are or "", changed, transaction.version, time.time_ns() // 10**6, split_size)
        if state := transaction.claim(run, STEP):
            earlier = None
            with suppress(msgspec.DecodeError):  # it may be of another release
                earlier = msgspec.json.decode(state, type=Checkpoint)
            if earlier and (earlier.fingerprint, earlier.changed_by_others) == (inputs_are, changed):
                checkpoint = earlier
            else:
                transaction.forget(run)
        checkpoint = msgspec.structs.replace(checkpoint, owner=owner)
        transaction.record(run, STEP, checkpoint.state)
        return checkpoint

    return store.write(run, work)


class _SavedReject(msgspec.Struct, array_like=True):
    error: tuple[bytes, str, bytes, int | None, int | None]
    raw: bytes
    length: int
    row: int
    kind: str


def saved_rejects(rejects: Iterable[Reject]) -> str:
    """So that the file of bad records is whole, however many attempts a load has taken."""
    saved = []
    for error, *rest in rejects:
        reason, source = (text.encode(errors="surrogatepass") for text in (error.reason, error.source))
        saved.append(_SavedReject((reason, error.remedy, source, error.offset, error.line), *rest))  # type: ignore[arg-type]
    return msgspec.json.encode(saved).decode()


def restored_rejects(state: str) -> Iterator[Reject]:
    for one in msgspec.json.decode(state, type=list[_SavedReject]):
        reason, remedy, source, offset, line = one.error
        error = DataError(
            reason.decode(errors="surrogatepass"), remedy, source.decode(errors="surrogatepass"), offset, line
        )
        yield Reject(error, one.raw, one.length, one.row, one.kind)

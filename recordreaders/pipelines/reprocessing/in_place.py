"""Exactly once, in a database.

The chosen URIs are first written into the store's progress table, a batch to a step. A task applies the module
outside any transaction, and then commits the changes together with its step's result, if the step is still to do
and no document that it has read has a newer version. Otherwise it starts over, with those documents locked.
"""

import base64
import itertools
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Protocol

import msgspec

from recordreaders.errors import JobError
from recordreaders.modules.workspace import Workspace
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.reprocessing.batches import Application, Result, batched
from recordreaders.pipelines.reprocessing.settings import Settings
from recordreaders.pipelines.reprocessing.tally import Tally
from recordreaders.stores.database import DatabaseStore
from recordreaders.stores.transaction import Transaction

_TO_DO, _DONE = "to do ", "done "
_HEADER, _BATCH = "", "batch "
_STEPS_IN_A_COMMIT = 200


class Delivery(Protocol):
    """Of the run's rows."""

    def check(self) -> None:
        """Raises for an output that could not take them."""

    def publish(self, earlier: str | None, note: Callable[[str | None], object]) -> None:
        """`earlier` is an output that a killed attempt may have published. Calls `note` just before publishing one."""


class _Header(msgspec.Struct):
    path: str
    digest: str
    listed: str
    total: int | None = None  # once the plan is whole
    size: int = 0
    announced: list[str] = []
    publishing: str | None = None
    others_writes: tuple[int, int] | None = None  # once it has finished


def _packed(prefix: str, value: Any) -> str:
    return prefix + base64.b64encode(zlib.compress(msgspec.msgpack.encode(value), 1)).decode()


def _unpacked(state: str, kind: Any) -> Any:
    return msgspec.msgpack.decode(zlib.decompress(base64.b64decode(state.rpartition(" ")[2])), type=kind)


@dataclass
class _StaleError(Exception):
    """Rolls a transaction back."""

    refused: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Task:
    store: DatabaseStore
    run: str
    application: Application

    def __call__(self, planned: tuple[str, str]) -> Iterator[str]:
        """The step's new state."""
        step, state = planned
        uris, refused = _unpacked(state, list[str | None]), dict[str, str]()
        workspace = Workspace.fetched(self.store, [uri for uri in uris if uri is not None])
        result: Result | None = self.application(uris, workspace)

        def commit(transaction: Transaction) -> str:
            nonlocal workspace
            if (found := transaction.claim(self.run, step, state) or "").startswith(_DONE):
                return found
            if found != state:
                raise JobError("the run was finished or started anew by another process", "Run the command again.")
            if result is None:
                workspace = Workspace(self.store, transaction.fetch(list(transaction.lock(list(workspace.read)))))
            done = _packed(_DONE, result or self.application(uris, workspace, refused))
            _write(transaction, workspace)
            transaction.record(self.run, step, done)
            return done

        while True:
            try:
                yield self.store.write(self.run, commit)
                return
            except _StaleError as stale:
                refused |= stale.refused
                result = None


def _write(transaction: Transaction, workspace: Workspace) -> None:
    if not (changes := workspace.changes()):
        return
    locked = transaction.lock(list(workspace.read))
    for uri, document in workspace.read.items():
        if (locked[uri].version if uri in locked else None) != (document and document.version):
            raise _StaleError
    if refused := transaction.put([document for document in changes.values() if document], locked):
        raise _StaleError(refused)
    transaction.delete([uri for uri, document in changes.items() if document is None])


class Run:
    def __init__(
        self, store: DatabaseStore, settings: Settings, engine: Engine, tally: Tally, delivery: Delivery
    ) -> None:
        self._store, self._settings, self._engine = store, settings, engine
        self._tally, self._delivery = tally, delivery
        self._name, listed = settings.name, settings.choice.listed
        self._header = _Header(settings.application.module.path, settings.digest, listed.digest() if listed else "")

    def run(self, again: bool, restart: bool) -> None:
        with self._store.exclusively(self._name):
            if not self._take_up(again, restart):
                note = "this run has finished already, and nothing else has written since; --again repeats it"
                self._tally.summary.notes.append(note)
                self._tally.summary.was_finished = True
                return
            if not self._header.publishing:
                self._delivery.check()
            self._tally.open()
            self._step("init")
            if self._header.total is None:
                self._plan()
            self._tally.summary.total_bytes = self._header.size
            self._step("before")
            self._process()
            self._step("after")
            self._delivery.publish(self._header.publishing, self._note_output)
            self._store.write(self._name, self._finish)

    def _take_up(self, again: bool, restart: bool) -> bool:
        """Whether there is anything to do."""
        now, earlier = self._header, None if restart else self._earlier_header()
        is_same = earlier and (earlier.digest, earlier.listed) == (now.digest, now.listed)
        is_unfinished = earlier and earlier.others_writes is None
        # A changed run that has written nothing starts anew, because its selector may have been corrected.
        if earlier and is_unfinished and (is_same or self._has_written()):
            self._resume(earlier)
        elif earlier and is_same and not again and earlier.others_writes == self._store.writes(except_by=self._name):
            return False
        else:
            self._store.write(self._name, lambda transaction: transaction.forget(self._name))
        self._store.write(self._name, self._save)
        return True

    def _earlier_header(self) -> _Header | None:
        step, state = next(self._store.progress(self._name), (None, ""))
        return msgspec.json.decode(state, type=_Header) if step == _HEADER else None

    def _resume(self, earlier: _Header) -> None:
        now = self._header
        if earlier.listed != now.listed or (earlier.path != now.path and earlier.digest != now.digest):
            raise JobError(
                f"a run of {self._settings.application.module.name} is unfinished, with other URIs or another file",
                "Finish it with the command that began it, or give it up with --restart.",
            )
        if earlier.digest != now.digest:
            self._tally.summary.notes.append("the module was edited; documents that were done are not done again")
        self._header = msgspec.structs.replace(earlier, digest=now.digest)

    def _has_written(self) -> bool:
        states = (state for _, state in self._store.progress(self._name) if state.startswith(_DONE))
        return any(_unpacked(state, Result).documents for state in states)

    def _save(self, transaction: Transaction) -> None:
        transaction.record(self._name, _HEADER, msgspec.json.encode(self._header).decode())

    def _plan(self) -> None:
        header, choice, total = self._header, self._settings.choice, 0
        header.size = 0

        def sized() -> Iterator[tuple[str, int]]:
            nonlocal total
            for uri, entry in choice.candidates(self._store):
                size = entry.size if entry else 0
                total, header.size = total + 1, header.size + size
                yield uri, size

        self._store.write(self._name, self._forget_batches)
        batches = enumerate(batched(sized(), self._settings.batch_size))
        steps = ((f"{_BATCH}{number:012}", _packed(_TO_DO, uris)) for number, uris in batches)
        while some := dict(itertools.islice(steps, _STEPS_IN_A_COMMIT)):
            self._record(some)
        header.total, header.announced = total, choice.announced
        self._store.write(self._name, self._save)

    def _forget_batches(self, transaction: Transaction) -> None:
        """Those of a plan that was cut short. Only "init" can have run by then."""
        init = transaction.claim(self._name, "init")
        transaction.forget(self._name)
        self._save(transaction)
        if init:
            transaction.record(self._name, "init", init)

    def _record(self, states: dict[str, str]) -> None:
        def record(transaction: Transaction) -> None:
            for step, state in states.items():
                transaction.record(self._name, step, state)

        self._store.write(self._name, record)

    def _task(self, step: str | None) -> _Task:
        application = self._settings.applying(step, self._header.total, self._header.announced)
        return _Task(self._store, self._name, application)

    def _step(self, step: str) -> None:
        if self._settings.has_step(step, None if step == "init" else self._header.total):
            to_do = _packed(_TO_DO, [None])
            state = self._store.write(self._name, lambda transaction: transaction.claim(self._name, step, to_do))
            done = state if state and state.startswith(_DONE) else next(self._task(step)((step, to_do)))
            self._tally.add(_unpacked(done, Result))

    def _process(self) -> None:
        """Results are taken in the plan's order, whichever attempt has made them."""
        tally, planned = self._tally, self._batches()
        to_do = (one for one in self._batches() if one[1].startswith(_TO_DO))

        def take_earlier(until: str | None) -> None:
            for step, state in itertools.takewhile(lambda one: one[0] != until, planned):
                # A killed process may commit its last batch between the two readings.
                state = state if state.startswith(_DONE) else next(self._task(None)((step, state)))
                tally.summary.resumed += sum((result := _unpacked(state, Result)).verdicts.values())
                tally.add(result)

        try:
            with closing(self._engine.map(self._task(None), to_do)) as results:
                for (step, _), (state,) in results:
                    take_earlier(step)
                    tally.add(_unpacked(state, Result))
            take_earlier(None)
        finally:
            self._engine.settle()

    def _batches(self) -> Iterator[tuple[str, str]]:
        return (one for one in self._store.progress(self._name) if one[0].startswith(_BATCH))

    def _note_output(self, output: str | None) -> None:
        self._header.publishing = output
        self._store.write(self._name, self._save)

    def _finish(self, transaction: Transaction) -> None:
        """A run that has changed nothing leaves no trace, and may be repeated."""
        transaction.forget(self._name)
        if self._tally.summary.documents:
            self._header.others_writes = self._store.writes(except_by=self._name)
            self._save(transaction)

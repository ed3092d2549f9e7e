"""A task that has written its parts leaves a receipt: its outcomes. A later run reads that instead of the input.

Outcomes from a receipt are proven and counted like any others, so a resumed run cannot differ from a whole one.
"""

import hashlib
import io
import os
import pickle
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from recordreaders.errors import DataError
from recordreaders.model.job import Job
from recordreaders.model.sizes import MB
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.reading import Setting
from recordreaders.pipelines.splits import Boundary, Group, Guess, Outcome, Reject, Task
from recordreaders.scan.context import Ancestor, Context
from recordreaders.sinks.sink import Part
from recordreaders.sinks.workspace import Receipts
from recordreaders.version import __version__

_LARGEST_RECEIPT = 64 * MB
# Whoever can write to the output must not thereby run code here.
_CLASSES = (Ancestor, Boundary, Context, Counter, DataError, Guess, Outcome, Part, Reject, bytearray)
_IN_A_RECEIPT = {
    *((kind.__module__, kind.__name__) for kind in _CLASSES),
    *(("pyarrow.lib", name) for name in ("_restore_array", "py_buffer", "type_for_alias")),
}


def fingerprint(jobs: Mapping[str, Job], setting: Setting) -> str | None:
    """Of all that decides the rows. None if an input could change unnoticed."""
    dtds = [os.stat(job.dtd).st_mtime_ns for job in jobs.values() if job.dtd and os.path.exists(job.dtd)]
    digest = hashlib.sha256(ascii((__version__, jobs, dtds, setting.split_size, not setting.policy.rejects)).encode())
    for one in setting.inputs:
        if not one.can_be_reread or (version := getattr(one, "version", None)) is None:
            return None
        digest.update(ascii((one.name, one.size, version)).encode())
    return digest.hexdigest()


def same_cutting(receipts: Receipts, split_size: int, whole_streams: bool) -> tuple[int, bool]:
    """As the earlier run cut the inputs, although it may have had other workers."""
    cutting = receipts.first_note(msgspec.json.encode((split_size, whole_streams)))
    return msgspec.json.decode(cutting, type=tuple[int, bool])


class _Ticket(NamedTuple):
    task: Task
    name: str
    has_receipt: bool

    @property
    def size(self) -> int:
        return 0 if self.has_receipt else self.task.size


class ResumingEngine:
    """Keeps receipts for one kind of work, whose last outcome holds its parts. Any other is only passed on."""

    def __init__(self, engine: Engine, receipts: Receipts, kind: type) -> None:
        self._engine, self._receipts, self._kind, self._earlier = engine, receipts, kind, receipts.names()
        self.workers, self.shares_memory, self.helpers = engine.workers, engine.shares_memory, engine.helpers
        self.settle = engine.settle
        self._issued = Counter[str]()
        self.resumed = 0

    def map(
        self, run: Callable[[Any], Iterable[Any]], tasks: Iterable[Any]
    ) -> Generator[tuple[Any, Iterable[Any]], None, None]:
        if not isinstance(run, self._kind):
            yield from self._engine.map(run, tasks)
            return
        with closing(self._engine.map(_Receipted(run, self._receipts), map(self._ticket, tasks))) as attempts:
            for ticket, outcomes in attempts:
                self.resumed += ticket.has_receipt
                yield ticket.task, outcomes

    def _ticket(self, task: Task) -> _Ticket:
        if isinstance(task, Group):
            what: object = [(member.name, getattr(member, "member", None)) for member in task.members]
        else:
            # Whether a split is planned with its beginning depends on the workers. Only one that is run again needs it.
            begin = None if task.first_record is None else task.begin
            what = (task.source.name, task.source.member, task.start, task.end, task.guess, begin)
        name = hashlib.sha256(ascii((what, task.table, task.first_record)).encode()).hexdigest()[:32]
        self._issued[name] += 1  # an input may be named twice
        name = f"{name}-{self._issued[name]}"
        return _Ticket(task, name, name in self._earlier)


@dataclass(frozen=True)
class _Receipted:
    run: Callable[[Task], Iterable[Outcome]]
    receipts: Receipts

    def __call__(self, ticket: _Ticket) -> Iterator[Outcome]:
        if ticket.has_receipt and (outcomes := self._replayed(ticket.name)):
            yield from outcomes
            return
        receipt = io.BytesIO()
        for outcome in self.run(ticket.task):
            if isinstance(outcome.content, list | None) and not receipt.closed:
                pickle.dump(outcome, receipt)  # now, because proving changes it
                if outcome.content is not None:
                    self.receipts.write(ticket.name, receipt.getvalue())
            if receipt.closed or outcome.content is not None or receipt.tell() > _LARGEST_RECEIPT:
                receipt.close()
            yield outcome

    def _replayed(self, name: str) -> list[Outcome]:
        """Nothing, if the receipt is damaged or a part has gone."""
        receipt, outcomes = io.BytesIO(self.receipts.read(name)), list[Outcome]()
        try:
            while not outcomes or outcomes[-1].content is None:
                outcomes.append(_ReceiptReader(receipt).load())
        except (pickle.UnpicklingError, EOFError):
            return []
        return outcomes if all(self.receipts.has_part(part.name) for part in outcomes[-1].content) else []


class _ReceiptReader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _IN_A_RECEIPT:
            raise pickle.UnpicklingError(f"{module}.{name} is no part of a receipt")
        return super().find_class(module, name)

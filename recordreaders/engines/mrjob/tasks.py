"""What runs inside Hadoop's tasks: lines in, lines out, and reports on the side. None of it needs mrjob."""

import base64
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from recordreaders.engines.mrjob import wire
from recordreaders.engines.mrjob.proof import Attempts, Recorder, Replayer
from recordreaders.errors import DataError, Error, StorageError
from recordreaders.model.arrays import joined_bytes
from recordreaders.model.sizes import show_size
from recordreaders.pipelines.functions import Produce
from recordreaders.pipelines.reading import Reading, Setting
from recordreaders.pipelines.reducing import Pair
from recordreaders.pipelines.rounds import Finished
from recordreaders.pipelines.splits import Outcome, Split, Task
from recordreaders.pipelines.streaming import Receipt, Work
from recordreaders.sources.bzip2_index import index_stretch
from recordreaders.sources.source import Input

Lines = Iterable[bytes]


class Reporter:
    """Counters and status, as Hadoop streaming reads them from stderr."""

    def __init__(self) -> None:
        self._records = self._bytes = 0

    def increment(self, group: str, name: str, amount: int) -> None:
        group, name = (" ".join(word.replace(",", ";").split()) for word in (group, name))
        print(f"reporter:counter:{group},{name},{amount}", file=sys.stderr, flush=True)

    def status(self, message: str) -> None:
        print(f"reporter:status:{message}", file=sys.stderr, flush=True)

    def count(self, group: str, counts: Counter[str] | dict[str, int]) -> None:
        for name, amount in counts.items():
            if amount:
                self.increment(group, name, amount)

    def produce(self, job: str, produce: Produce) -> None:
        self.count(job, produce.counters)
        self.count("rows", produce.row_counts)

    def outcome(self, outcome: Outcome) -> None:
        seen = outcome.records + sum(reject.kind != "value" for reject in outcome.rejects)
        written, rejected = outcome.rows_before(outcome.records), len(outcome.rejects)
        counts = {"seen": seen, "written": written, "skipped": seen - written - rejected, "rejected": rejected}
        self.count("records", counts)
        self._records, self._bytes = self._records + seen, self._bytes + outcome.stored_bytes
        self.status(f"{self._records:,} records, {show_size(self._bytes)}")


@dataclass
class Steps:
    """A job as its tasks get it. Each of the methods that `roles` names takes lines, and gives runs of whole lines."""

    work: Work
    roles: list[dict[str, str]]  # for each step, what its mapper and its reducer do
    receipts: str | None  # the folder for them
    inputs: Sequence[Input] = ()  # if splits are planned on the cluster
    split_size: int = 1

    def run(self, step: int, role: str, lines: Lines, reporter: Reporter) -> Iterator[bytes]:
        try:
            yield from getattr(self, self.roles[step][role])(lines, reporter)
        except Error as error:
            self._leave("failure", 0, 0, error)
            raise

    def _leave(self, kind: str, name: Any, size: int, value: object) -> None:
        if self.receipts:
            wire.leave_receipt(self.receipts, (kind, name, size, value))

    def index(self, lines: Lines, reporter: Reporter) -> Iterator[bytes]:
        """Finds the blocks in stretches of bzip2 files."""
        return _attempted(index_stretch, lines, reporter)

    def plan(self, lines: Lines, reporter: Reporter) -> Iterator[bytes]:
        if blocks := _attempts(lines):
            yield from wire.descriptions(self.recorded(self.inputs, blocks).tasks)

    def recorded(self, inputs: Sequence[Input], blocks: Attempts = ()) -> Recorder:
        with closing(Recorder(blocks)) as engine:
            self.work.exact_tasks(Setting(inputs, engine), self.split_size)
        return engine

    def find(self, lines: Lines, reporter: Reporter) -> Iterator[bytes]:
        """Scans splits for their boundaries, on a guess."""
        scan = self.recorded([]).run
        assert scan
        return _attempted(scan, lines, reporter)

    def prove(self, lines: Lines, reporter: Reporter) -> Iterator[bytes]:
        if found := _attempts(lines):
            with closing(Replayer(found)) as engine:
                yield from wire.descriptions(self.work.exact_tasks(Setting([], engine), self.split_size))

    def spread(self, lines: Lines, reporter: Reporter) -> Iterator[bytes]:
        """Changes nothing: the shuffle before it shares the lines out."""
        return (line.rstrip(b"\n") + b"\n" for line in lines)

    def map(self, lines: Lines, reporter: Reporter) -> Iterator[bytes]:
        for number, count, task in map(wire.unpacked, lines):
            receipt = Receipt(task)
            for outcome, produce, pairs in self.work.sent(self.work.map(task)):
                _raise_if_failed(task, outcome, self.work.scan.is_lenient)
                receipt.outcomes.append(outcome)
                yield from self._mapped(outcome, produce, pairs, reporter)
            self._leave("map", number, count, receipt)

    def map_stream(self, reading: Reading, reporter: Reporter) -> Iterator[bytes]:
        """For records that Hadoop has cut out itself."""
        with closing(reading.outcomes(self.work.map)) as proven:
            for outcome, produce, pairs in self.work.sent(outcome for _, outcome in proven):
                yield from self._mapped(outcome, produce, pairs, reporter)

    def _mapped(self, outcome: Outcome, produce: Produce, pairs: list[Pair], reporter: Reporter) -> Iterator[bytes]:
        reporter.outcome(outcome)
        yield from self._rows(produce, reporter)
        yield b"".join([b"%s\t%s\n" % (key, base64.b64encode(value)) for key, value in pairs])

    def reduce(self, lines: Lines, reporter: Reporter) -> Iterator[bytes]:
        receipt, least, count = Receipt(None), None, 0

        def groups() -> Iterator[Iterator[bytes]]:
            nonlocal least
            for key, group in groupby(lines, lambda line: line.partition(b"\t")[0]):
                least = min(least or key, key)
                yield map(value_in, group)

        def value_in(line: bytes) -> bytes:
            nonlocal count
            count += 1
            return base64.b64decode(line.partition(b"\t")[2])

        for produce in self.work.reduce(groups()):
            receipt.produce.add(produce.without_data())
            yield from self._rows(produce, reporter)
        # A key belongs to one reducer, and so names it. An attempt that was cut short has read less.
        if least:
            self._leave("reduce", least, count, receipt)

    def _rows(self, produce: Produce, reporter: Reporter) -> Iterator[bytes]:
        reporter.produce(self.work.functions.name, produce)
        for table, batch in produce.rows:
            is_text = self.work.packing.lines is not None
            yield joined_bytes(batch[0]).to_pybytes() if is_text else wire.packed((table, batch)) + b"\n"


def _attempted(run: Callable[[Any], Iterable[Any]], lines: Lines, reporter: Reporter) -> Iterator[bytes]:
    """One key brings all results to one reducer."""
    for number, count, task in map(wire.unpacked, lines):
        reporter.status(f"looking at part {number + 1:,} of {count:,}")
        yield b"0\t%s\n" % wire.packed((number, task, Finished.of(partial(run, task))))


def _attempts(lines: Lines) -> Attempts:
    return [(task, results) for _, task, results in sorted(map(wire.unpacked, lines), key=itemgetter(0))]


def _raise_if_failed(task: Task, outcome: Outcome, is_lenient: bool) -> None:
    for reject in outcome.rejects:
        if reject.kind == "fatal" or not is_lenient:
            error, line = reject.error, reject.error.line
            if isinstance(task, Split) and task.start:
                line = None if task.begin is None else task.first_line + (line or 0)
            hint = "" if reject.kind == "fatal" else " Or set bad records aside with --rejects FILE."
            raise DataError(error.reason, error.remedy + hint, error.source, error.offset, line)


def load_steps(path: str, job_module: str | None) -> Steps:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror}", "Let the job's launcher start tasks.") from None
    steps: Steps = wire.load_with_job(data, job_module)
    return steps

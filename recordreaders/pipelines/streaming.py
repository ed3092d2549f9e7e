"""Streaming jobs: records through a job's functions, and what those give to a sink."""

import pickle
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import pyarrow as pa

from recordreaders.errors import DataError
from recordreaders.model.sizes import MB
from recordreaders.pipelines.boundaries import proven_tasks
from recordreaders.pipelines.extract import equal_split_size
from recordreaders.pipelines.functions import Functions, Produce
from recordreaders.pipelines.ledger import Ledger
from recordreaders.pipelines.planning import IN_MEMORY_SPLIT, Plan
from recordreaders.pipelines.reading import Reading, Setting
from recordreaders.pipelines.reducing import Combiner, Pair, reduce_groups
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Outcome, Progress, Task, prove
from recordreaders.pipelines.summary import Summary
from recordreaders.pipelines.wukong_scan import WukongScan
from recordreaders.sinks.formats import Format
from recordreaders.sinks.sink import Sink, Staging
from recordreaders.sinks.text import TextEncoder, encoded_rows

LARGEST_SPLIT = 256 * MB


@dataclass
class JobSummary(Summary):
    """`written` counts the records that the mapper gave something for, and `tables` the rows of the output."""

    counters: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Packing:
    """How tasks hand their rows over: as they are, as lines of text, or as parts that they write."""

    tables: Mapping[str, pa.Schema]
    lines: Format | None = None
    staging: Staging | None = None

    @contextmanager
    def open(self) -> Iterator[Callable[[Produce, bool], None]]:
        """Gives a function that packs each produce of a task, and is told which is the last."""
        if self.staging is None:
            yield self._as_lines if self.lines else lambda produce, is_last: None
            return
        with closing(self.staging.open(None)) as writer:

            def write(produce: Produce, is_last: bool) -> None:
                for table, batch in produce.rows:
                    writer.write(table, batch)
                produce.rows, produce.parts = [], writer.finish() if is_last else []

            yield write

    def _as_lines(self, produce: Produce, is_last: bool) -> None:
        assert self.lines
        encoded = [
            TextEncoder(self.tables[table], replace(self.lines, table=table)).lines(batch)
            for table, batch in produce.rows
        ]
        produce.rows = [(self.lines.table, encoded_rows(b"".join(encoded)))] if encoded else []


@dataclass
class Receipt:
    """A task's account of its work, without its data, which has gone on by itself."""

    task: Task | None  # None for a reducer
    outcomes: list[Outcome] = field(default_factory=list)
    produce: Produce = field(default_factory=Produce)


@dataclass
class Work:
    """All that a task needs, wherever it runs. Picklable."""

    scan: Scan
    functions: Functions
    packing: Packing
    dumps: Callable[[Any], bytes] = pickle.dumps

    def map(self, task: Task) -> Generator[Outcome, None, None]:
        """The content of each outcome is a packed `Produce`."""
        with self.packing.open() as pack, closing(self.scan.task(task)) as outcomes:
            for outcome in outcomes:
                pack(outcome.content, outcome.is_last)
                yield outcome

    def sent(self, outcomes: Iterable[Outcome]) -> Iterator[tuple[Outcome, Produce, list[Pair]]]:
        """Parts each outcome from its data: rows for the output, or pairs for the shuffle."""
        combiner = Combiner(self.functions, self.dumps) if self.functions.reduce else None
        for outcome in outcomes:
            pairs = combiner.add(outcome.content, outcome.is_last) if combiner else []
            yield replace(outcome, content=outcome.content.without_data()), outcome.content, pairs

    def reduce(self, groups: Iterable[Iterable[bytes]]) -> Iterator[Produce]:
        with self.packing.open() as pack:
            for produce in reduce_groups(self.functions, groups):
                pack(produce, False)
                yield produce
            pack(last := Produce(), True)
            yield last

    def exact_tasks(self, setting: Setting, split_size: int) -> list[Task]:
        """Tasks that hold every record once, for work that cannot be taken back."""
        if isinstance(self.scan, WukongScan):  # a line's start needs no proof
            return list(Plan(self.scan, setting.inputs, setting.engine, split_size, whole_streams=True).tasks())
        return proven_tasks(self.scan, setting, split_size)


class Tally:
    """Takes in what tasks have given, and ends the run. Without a sink, it only counts."""

    def __init__(self, ledger: Ledger, sink: Sink | None) -> None:
        self.ledger, self._sink = ledger, sink
        self._rows, self._counters = Counter[str](), Counter[str]()

    def take(self, produce: Produce) -> None:
        self._rows.update(produce.row_counts)
        self._counters.update(produce.counters)
        if self._sink:
            for table, batch in produce.rows:
                self._sink.write(table, batch)
            if produce.parts:
                self._sink.add_parts(produce.parts)

    def read(self, reading: Reading, work: Work, split_size: int = IN_MEMORY_SPLIT) -> None:
        """For a job without a reducer. Tasks work on their guesses, and only what is proven is taken."""
        try:
            with closing(reading.outcomes(work.map, split_size)) as outcomes:
                for _, outcome in outcomes:
                    self.take(outcome.content)
        except DataError:
            if self._sink:
                self._sink.interrupt()
            raise

    def check(self, receipts: Sequence[Receipt]) -> None:
        """Proves once more that the mappers' tasks, in order, fit together. Raises where the run has failed."""
        attempts = ((receipt.task, receipt.outcomes) for receipt in receipts if receipt.task)
        for _, outcome in prove(attempts, _has_changed, [Progress()]):
            self.ledger.enter(outcome)
            if self.ledger.failure:
                raise self.ledger.failure
            self.take(outcome.content)
        self.ledger.finish()

    def commit(self) -> JobSummary:
        if self._sink:
            self._sink.commit()
        summary = JobSummary(**vars(self.ledger.summary), counters=dict(sorted(self._counters.items())))
        summary.tables = dict(self._rows)
        return summary


def _has_changed(task: Task) -> NoReturn:
    raise DataError("an input has changed since its splits were planned", "Run the job again.")


def even_split_size(setting: Setting, workers: int) -> int:
    """As few tasks as keep the workers busy: each is a process to start, or a part."""
    return setting.split_size or equal_split_size(setting.inputs, workers, IN_MEMORY_SPLIT)

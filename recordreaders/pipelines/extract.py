"""Extract: records to rows, and rows to a sink."""

import math
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

import pyarrow as pa

from recordreaders.errors import DataError, quoted
from recordreaders.model.job import Job
from recordreaders.model.sizes import MB
from recordreaders.pipelines.planning import IN_MEMORY_SPLIT
from recordreaders.pipelines.reading import Reading, Setting
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Outcome, Split, Task
from recordreaders.pipelines.summary import Summary
from recordreaders.scan.harvest import RowHarvester
from recordreaders.schema.tables import Layout
from recordreaders.sinks.sink import Sink, Staging

_SMALLEST_PART, _LARGEST_PART = 32 * MB, 256 * MB  # of input


@dataclass
class PartsTask:
    """Writes its rows itself, on its guess: a part that is not proven is never published."""

    scan: Scan
    tables: list[str]
    staging: Staging
    smallest: int  # a smaller task hands its rows back, so that they can be joined with others

    def __call__(self, task: Task) -> Iterator[Outcome]:
        if task.size < self.smallest or (isinstance(task, Split) and task.shared):
            yield from self.scan.task(task)
            return
        last = None
        with closing(self.staging.open(None)) as writer, closing(self.scan.task(task)) as outcomes:
            for last in outcomes:
                writer.write(self.tables[task.table], last.content)
                yield replace(last, content=None)
            if last:
                yield Outcome(last.table, last.begin, last.end, last.is_at_stop, last.line_feeds, writer.finish())


def extract(
    jobs: Mapping[str, Job], setting: Setting, layout: Layout, sink: Sink, must_match: frozenset[str] = frozenset()
) -> Summary:
    """`jobs` is by table, and each has its record and fields. The run fails if a field in `must_match` never does."""
    reading, tables = Reading(jobs, RowHarvester, setting), list(jobs)
    try:
        with closing(_outcomes(reading, tables, layout, sink)) as outcomes:
            for _, outcome in outcomes:
                if isinstance(outcome.content, pa.RecordBatch):
                    records_before = sink.earlier_records + outcome.first_record
                    for table, rows in layout.split(
                        tables[outcome.table], outcome.content, records_before, outcome.keep
                    ):
                        sink.write(table, rows)
                    sink.records = max(sink.records, outcome.first_record + outcome.records) * layout.is_normalized
                elif outcome.content is not None:
                    sink.add_parts(outcome.content)
    except DataError:
        sink.interrupt()
        raise
    summary = reading.summary
    for name in sorted(must_match & summary.unmatched.keys()):
        path = summary.unmatched[name]
        remedy = f"Did you mean the path {quoted(path)}?" if path else "See the paths with: recordreaders inspect INPUT"
        raise DataError(f"field {quoted(name)} matched nothing in {summary.seen:,} records", remedy)
    sink.commit()
    summary.tables = dict(sink.rows) if len(sink.rows) > 1 else {}
    return summary


def _outcomes(
    reading: Reading, tables: list[str], layout: Layout, sink: Sink
) -> Generator[tuple[Task, Outcome], None, None]:
    setting = reading.setting
    engine, sizes = setting.engine, [one.text_size or 0 for one in setting.inputs]
    staging = sink.staging(engine.shares_memory) if setting.policy.limit is None and not layout.is_normalized else None
    if staging is None:
        return reading.outcomes()
    # As many equal tasks for each worker.
    count = math.ceil(sum(sizes) / _LARGEST_PART / engine.workers) * engine.workers
    split_size = math.ceil(sum(sizes) / max(count, 1))
    if split_size < _SMALLEST_PART:
        split_size = IN_MEMORY_SPLIT if engine.shares_memory else _SMALLEST_PART
    task = PartsTask(reading.scan, tables, staging, _SMALLEST_PART // 2 if engine.shares_memory else 0)
    return reading.outcomes(
        task, split_size, whole_streams=sum(size > IN_MEMORY_SPLIT for size in sizes) >= 2 * engine.workers
    )

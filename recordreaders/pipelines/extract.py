"""Extract: records to rows, and rows to a sink."""

import math
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import pyarrow as pa

from recordreaders.errors import DataError, JobError, StorageError, quoted
from recordreaders.model.job import Job
from recordreaders.model.sizes import GB, MB
from recordreaders.pipelines.planning import IN_MEMORY_SPLIT
from recordreaders.pipelines.reading import Reading, Setting
from recordreaders.pipelines.refusals import write_rows
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Outcome, Split, Task
from recordreaders.pipelines.summary import Summary
from recordreaders.scan.harvest import RowHarvester
from recordreaders.schema.tables import Layout
from recordreaders.sinks.folder import FolderSink
from recordreaders.sinks.sink import Sink, Staging
from recordreaders.sources.source import Input

_SMALLEST_PART, _LARGEST_PART = 32 * MB, 256 * MB  # of input
_WORTH_RESUMING = GB  # more than having one file in each partition


@dataclass
class PartsTask:
    """Writes its rows itself, on its guess: a part that is not proven is never published."""

    scan: Scan
    tables: list[str]
    layout: Layout
    earlier_records: int
    staging: Staging
    smallest: int  # a smaller task hands its rows back, so that they can be joined with others

    def __call__(self, task: Task) -> Iterator[Outcome]:
        if task.size < self.smallest or (isinstance(task, Split) and task.shared):
            yield from self.scan.task(task)
            return
        last, records_before = None, self.earlier_records + (task.first_record or 0)
        with closing(self.staging.open(None)) as writer, closing(self.scan.task(task)) as outcomes:
            for last in outcomes:
                for table, rows in self.layout.split(self.tables[task.table], last.content, records_before, last.keep):
                    if rows.num_rows:
                        writer.write(table, rows)
                records_before += last.records
                yield replace(last, content=None)
            if last:
                yield Outcome(last.table, last.begin, last.end, last.is_at_stop, last.line_feeds, writer.finish())


def extract(
    jobs: Mapping[str, Job], setting: Setting, layout: Layout, sink: Sink, must_match: frozenset[str] = frozenset()
) -> Summary:
    """`jobs` is by table, and each has its record and fields. The run fails if a field in `must_match` never does."""
    cutting, resuming, tables = _cutting(setting), None, list(jobs)
    if isinstance(sink, FolderSink) and setting.policy.limit is None:
        from recordreaders.pipelines.resuming import ResumingEngine, fingerprint, same_cutting

        if name := fingerprint(jobs, setting):
            receipts = sink.resume(name)
            cutting, resuming = same_cutting(receipts, *cutting), ResumingEngine(setting.engine, receipts, PartsTask)
    reading = Reading(jobs, RowHarvester, replace(setting, engine=resuming) if resuming else setting)
    try:
        with closing(_outcomes(reading, tables, layout, sink, *cutting)) as outcomes:
            for task, outcome in outcomes:
                if isinstance(outcome.content, pa.RecordBatch):
                    write_rows(reading, layout, sink, tables[outcome.table], task, outcome)
                elif outcome.content is not None:
                    sink.add_parts(outcome.content)
                sink.records = max(sink.records, outcome.first_record + outcome.records) * layout.is_normalized
        check_matches(reading.summary, must_match)
        sink.commit()
    except BaseException as error:
        if isinstance(error, DataError):
            sink.interrupt()
        if isinstance(sink, FolderSink):  # after those errors, the same run would only fail again
            sink.keeps_finished = not isinstance(error, (DataError, JobError, StorageError))
        raise
    summary = reading.summary
    summary.tables = dict(sink.rows) if len(sink.rows) > 1 else {}
    if resuming and resuming.resumed:
        summary.notes.append(f"resumed: an earlier run had finished {resuming.resumed:,} splits")
    return summary


def check_matches(summary: Summary, must_match: frozenset[str]) -> None:
    for name in sorted(must_match & summary.unmatched.keys()):
        path = summary.unmatched[name]
        remedy = f"Did you mean the path {quoted(path)}?" if path else "See the paths with: recordreaders inspect INPUT"
        raise DataError(f"field {quoted(name)} matched nothing in {summary.seen:,} records", remedy)


def equal_split_size(inputs: Sequence[Input], workers: int, smallest: int = _SMALLEST_PART) -> int:
    """For as many equal tasks for each worker."""
    total = sum(one.text_size or 0 for one in inputs)
    count = max(math.ceil(total / _LARGEST_PART / workers), 1) * workers
    return max(math.ceil(total / count), smallest)


def _cutting(setting: Setting) -> tuple[int, bool]:
    """For tasks that write parts: their size, and whether there are enough inputs to give each a whole stream."""
    engine = setting.engine
    size = equal_split_size(setting.inputs, engine.workers)
    large = sum((one.text_size or 0) > IN_MEMORY_SPLIT for one in setting.inputs)
    return IN_MEMORY_SPLIT if engine.shares_memory and size == _SMALLEST_PART else size, large >= 2 * engine.workers


def _outcomes(
    reading: Reading,
    tables: list[str],
    layout: Layout,
    sink: Sink,
    split_size: int,
    whole_streams: bool,
) -> Generator[tuple[Task, Outcome], None, None]:
    setting = reading.setting
    is_local = setting.engine.shares_memory
    if setting.policy.limit is not None or (is_local and layout.is_normalized):
        return reading.outcomes()
    # Only what tasks write themselves can be resumed.
    has_chosen_parts = (setting.split_size or 0) >= MB
    is_long = has_chosen_parts or sum(one.text_size or 0 for one in setting.inputs) >= _WORTH_RESUMING
    staging = sink.staging(is_local and not (is_long and isinstance(sink, FolderSink)))
    if staging is None:
        return reading.outcomes()
    smallest = min(_SMALLEST_PART, setting.split_size if has_chosen_parts and setting.split_size else _SMALLEST_PART)
    task = PartsTask(reading.scan, tables, layout, sink.earlier_records, staging, smallest // 2 * is_local)
    if not layout.is_normalized:
        return reading.outcomes(task, split_size, whole_streams)
    from recordreaders.pipelines.boundaries import proven_tasks, run_proven

    # Keys are the records' numbers, which a first pass must find.
    return run_proven(reading, proven_tasks(reading.scan, setting, split_size), task)

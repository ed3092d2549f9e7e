"""Rows to a sink, where a record that a database refuses is one bad record."""

from collections.abc import Iterator

from recordreaders.errors import DataError
from recordreaders.pipelines.reading import Reading
from recordreaders.pipelines.splits import Outcome, Reject, Split, Task
from recordreaders.schema.tables import Layout
from recordreaders.sinks.sink import Sink
from recordreaders.sources.source import label


def write_rows(reading: Reading, layout: Layout, sink: Sink, table: str, task: Task, outcome: Outcome) -> None:
    """The outcome holds a batch, which the ledger has counted as written."""
    before, rows, keep = sink.earlier_records + outcome.first_record, outcome.content, outcome.keep
    attempt = getattr(sink, "attempt", None)
    if attempt is None or not reading.scan.is_lenient:
        for name, batch in layout.split(table, rows, before, keep):
            sink.write(name, batch)
        return
    records = range(rows.num_rows) if keep is None else [at for at, is_kept in enumerate(keep.to_pylist()) if is_kept]

    def refused(start: int, end: int) -> Iterator[tuple[int, str]]:
        """Halves the rows until those at fault are found."""
        first = records[start]
        batches = layout.split(table, rows[start:end], before + first, None if keep is None else keep[first:])
        if (reason := attempt(batches)) is None:
            return
        if end - start == 1:
            yield start, reason
            return
        yield from refused(start, (start + end) // 2)
        yield from refused((start + end) // 2, end)

    for row, reason in refused(0, rows.num_rows) if rows.num_rows else ():
        _reject(reading, task, outcome, row, f"record {outcome.first_record + records[row] + 1:,}: {reason}")


def _reject(reading: Reading, task: Task, outcome: Outcome, row: int, reason: str) -> None:
    """The record's markup is gone by now, so its row stands for it."""
    from recordreaders.sinks.spelling import json_object

    one, ledger = outcome.content[row : row + 1], reading.ledger
    raw = json_object(one.schema.names, one.columns)[0].as_py().encode()
    names = [label(task.source)] if isinstance(task, Split) else [member.name for member in task.members]
    source = names[0] if names[0] == names[-1] else f"one of {names[0]} to {names[-1]}"
    error = DataError(reason, "Correct the record, or the table.", source)
    ledger.summary.written, ledger.summary.seen = ledger.summary.written - 1, ledger.summary.seen - 1
    earlier_failure = ledger.failure
    ledger.enter(Outcome(outcome.table, records=0, rejects=[Reject(error, raw, len(raw), 0, "syntax")]))
    if failure := ledger.failure or earlier_failure:
        raise failure

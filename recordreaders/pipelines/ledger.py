"""Accounts for every record of the proven outcomes, and decides when a run has failed."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from recordreaders.errors import DataError, quoted, suggest
from recordreaders.model.job import Field, Job
from recordreaders.pipelines.rejects import RejectsFile, entry_for
from recordreaders.pipelines.splits import Outcome, Reject
from recordreaders.pipelines.summary import Summary
from recordreaders.sources.source import Input

_NAMES_SHOWN, _NAMES_KEPT = 12, 100_000


@dataclass(frozen=True)
class Policy:
    """What to do about bad records, and whom to tell of progress."""

    rejects: str | os.PathLike[str] | None = None
    max_rejects: int | None = None
    limit: int | None = None
    on_progress: Callable[[Summary], None] | None = None


class Ledger:
    def __init__(self, jobs: Mapping[str, Job], inputs: Sequence[Input], policy: Policy) -> None:
        """`jobs` is by table."""
        self._jobs, self._inputs, self._policy = jobs, inputs, policy
        self._tables = list(jobs) if len(jobs) > 1 else [""]
        sizes = [one.size for one in inputs]
        self.summary = Summary(total_bytes=None if None in sizes else sum(filter(None, sizes)))
        self.summary.record = "|".join(dict.fromkeys(str(job.record) for job in jobs.values()))
        self._rejects = None if policy.rejects is None else RejectsFile(policy.rejects)
        self._names = [Counter[tuple[bytes, bytes, bool]]() for _ in jobs]
        self._matched = [set[str]() for _ in jobs]
        self._samples = [b"" for _ in jobs]
        self._started = time.perf_counter()
        self.failure: DataError | None = None

    @property
    def is_at_limit(self) -> bool:
        return self._policy.limit is not None and self.summary.written >= self._policy.limit

    def enter(self, outcome: Outcome) -> None:
        """Count an outcome, first cutting it short at the limit or at a bad record that ends the run.

        That record's error is then in `failure`, to be raised once the rows before it have been passed on.
        """
        summary, limit = self.summary, self._policy.limit
        if limit is not None and outcome.rows_before(outcome.records) >= limit - summary.written:
            records = _records_for(outcome, limit - summary.written)
            _cut(outcome, records, sum(reject.row < records for reject in outcome.rejects))
        for number, reject in enumerate(outcome.rejects):
            self.failure = self._failure_for(reject, summary.rejected + number)
            if self.failure:
                _cut(outcome, reject.row, number)
                break
        self._count(outcome)
        summary.seconds = time.perf_counter() - self._started
        if self._policy.on_progress:
            self._policy.on_progress(summary)

    def _failure_for(self, reject: Reject, earlier: int) -> DataError | None:
        error, most = reject.error, self._policy.max_rejects
        if reject.kind == "fatal":
            return error
        if self._rejects is None:
            remedy = f"{error.remedy.rstrip('.')}, or set bad records aside with --rejects FILE."
        elif most is not None and earlier >= most:
            remedy = f"That makes more than {most:,} bad records. See {self._rejects.path}, or raise --max-rejects."
        else:
            return None
        return DataError(error.reason, remedy, error.source, error.offset, error.line)

    def _count(self, outcome: Outcome) -> None:
        summary, table = self.summary, outcome.table
        rows, bad_values = outcome.rows_before(outcome.records), sum(one.kind == "value" for one in outcome.rejects)
        summary.written += rows
        summary.skipped += outcome.records - rows - bad_values
        summary.rejected += len(outcome.rejects)
        summary.seen += outcome.records + len(outcome.rejects) - bad_values
        if table == 0:
            summary.sources += outcome.sources
            summary.bytes += outcome.stored_bytes
            summary.changes = dict(Counter(summary.changes) + outcome.changes) if outcome.changes else summary.changes
        for _, name in outcome.nulled:
            summary.nulled[self._named(table, name)] = summary.nulled.get(self._named(table, name), 0) + 1
        names = self._names[table]
        names.update({key: count for key, count in outcome.names.items() if key in names or len(names) < _NAMES_KEPT})
        self._matched[table] |= outcome.matched
        self._samples[table] = self._samples[table] or outcome.sample
        if self._rejects and outcome.rejects:
            self._rejects.write([entry_for(reject, self._tables[table]) for reject in outcome.rejects])
        cut_off = (reject.error.source for reject in outcome.rejects if reject.kind == "cut_off")
        summary.notes += [f"{source} is cut off: whatever followed its last record is missing" for source in cut_off]

    @property
    def element_counts(self) -> Counter[tuple[bytes, bytes, bool]]:
        """The first table's records and the elements outside them: by parent's name, name, and being a record."""
        return self._names[0]

    def _named(self, table: int, field: str) -> str:
        return f"{self._tables[table]}.{field}" if self._tables[table] else field

    def finish(self) -> Summary:
        """Checks that can be made only when all has been read."""
        self.close()
        summary = self.summary
        summary.seconds = time.perf_counter() - self._started
        if self.is_at_limit:
            return summary
        if not summary.seen:
            self._check_that_nothing_was_there()
        summary.unread = self._unread()
        for table, job in enumerate(self._jobs.values()):
            if any(is_record for _, _, is_record in self._names[table]):
                taken = {field.path for field in job.fields.values()}
                for name, path in _unmatched(job.fields, self._matched[table], "", ""):
                    from recordreaders.pipelines.hints import likely_path

                    summary.unmatched[self._named(table, name)] = likely_path(path, self._samples[table], taken)
        return summary

    def close(self) -> None:
        if self._rejects:
            self._rejects.close()

    def _unread(self) -> dict[str, int]:
        """Elements beside the records that are no records, and that no table's records lie in or around."""
        records = {(parent, name) for names in self._names for parent, name, is_record in names if is_record}
        parents, known = {parent for parent, _ in records}, {name for _, name in records}
        around = set(parents)
        while more := {parent for parent, name, _ in self._names[0] if name in around} - around:
            around |= more
        unread = Counter[str]()
        for (parent, name, is_record), count in self._names[0].items():
            is_elsewhere = len(self._names) > 1 and (
                name in known or any((parent, name, False) not in names for names in self._names)
            )
            if parent in parents and not is_record and name not in around and not is_elsewhere:
                unread[name.decode()] += count
        return dict(unread.most_common())

    def _check_that_nothing_was_there(self) -> None:
        source = self._inputs[0].name + (f" and {len(self._inputs) - 1:,} more" if len(self._inputs) > 1 else "")
        if marker := next(iter(self._jobs.values())).begin:
            raise DataError(f"the marker {quoted(marker)} is nowhere", "Check --begin: it is literal text.", source)
        seen, roots = Counter[str](), 0
        for (parent, name, _), count in self._names[0].items():
            seen[name.decode()] += count
            roots += 0 if parent else count
        if seen.total() > min(roots, self.summary.sources):
            record = str(self.summary.record)
            listed = ", ".join(f"{name} ({count:,})" for name, count in seen.most_common(_NAMES_SHOWN))
            hint = suggest(record.rpartition("/")[2], seen)
            remedy = hint if hint.startswith("Did") else "Name one of them with --record."
            raise DataError(f"there is no record {quoted(record)}; the elements are: {listed}", remedy, source)


def _unmatched(fields: Mapping[str, Field], matched: set[str], prefix: str, above: str) -> Iterator[tuple[str, str]]:
    for name, field in fields.items():
        if prefix + name not in matched:
            yield prefix + name, above + field.path
        else:
            yield from _unmatched(field.fields, matched, f"{prefix}{name}.", f"{above}{field.path}/")


def _records_for(outcome: Outcome, rows: int) -> int:
    """How many records it takes to give so many rows."""
    if outcome.keep is None or not rows:
        return rows
    import pyarrow.compute as pc

    return int(pc.indices_nonzero(outcome.keep)[rows - 1].as_py()) + 1


def _cut(outcome: Outcome, records: int, rejects: int) -> None:
    if isinstance(outcome.content, pa.RecordBatch):
        outcome.content = outcome.content.slice(0, outcome.rows_before(records))
    outcome.records, outcome.rejects = records, outcome.rejects[:rejects]
    outcome.nulled = [(row, name) for row, name in outcome.nulled if row < records]

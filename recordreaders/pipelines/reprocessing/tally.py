"""The counts, rejects and rows of a run's batches."""

import os
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from recordreaders.errors import DataError
from recordreaders.pipelines.reprocessing.batches import Result
from recordreaders.pipelines.summary import Summary

if TYPE_CHECKING:
    from recordreaders.pipelines.rejects import RejectsFile
    from recordreaders.pipelines.reprocessing.rows import Rows


@dataclass
class ReprocessSummary(Summary):
    """Counts the chosen documents: one is written if the module has changed anything for it."""

    documents: dict[str, int] = field(default_factory=dict)  # changed, added and deleted
    rows: int = 0
    resumed: int = 0  # of those seen, how many an earlier attempt had done
    differences: str = ""  # of a dry run
    is_dry_run: bool = False  # the counts then say what would be done
    was_finished: bool = False  # by an earlier run, so that nothing was done


class Tally:
    def __init__(
        self,
        source: str,
        rejects: str | os.PathLike[str] | None,
        most_rejects: int | None,
        on_progress: Callable[[Summary], None] | None,
    ) -> None:
        self.summary, self._started = ReprocessSummary(stage="reprocessing"), time.perf_counter()
        self._source, self._path, self._most, self._on_progress = source, rejects, most_rejects, on_progress
        self._rejects: RejectsFile | None = None
        self._rows: Rows | None = None
        self._missing = 0

    def open(self) -> None:
        """Only a run that takes place replaces the file of rejects."""
        if self._path and not self._rejects:
            from recordreaders.pipelines.rejects import RejectsFile

            self._rejects = RejectsFile(self._path)

    @property
    def has_rows(self) -> bool:
        return self._rows is not None

    @property
    def rows(self) -> "Rows":
        if self._rows is None:
            from recordreaders.pipelines.reprocessing.rows import Rows

            self._rows = Rows()
        return self._rows

    def add(self, result: Result) -> None:
        summary, verdicts = self.summary, Counter(result.verdicts)
        summary.seen, summary.bytes = summary.seen + verdicts.total(), summary.bytes + result.size
        summary.written += verdicts["written"]
        summary.skipped += verdicts["skipped"]
        summary.documents = dict(Counter(summary.documents) + Counter(result.documents))
        self._missing += result.missing
        if result.rows:
            self.rows.add(result.rows)
            summary.rows = self.rows.count
        self._reject([{"uri": uri, "source": self._source, "reason": reason} for uri, reason in result.rejects])
        summary.seconds = time.perf_counter() - self._started
        if self._on_progress:
            self._on_progress(summary)

    def reject_record(self, entry: dict[str, Any]) -> None:
        """Of a dump: one that has not become a document."""
        self.summary.seen += 1
        self._reject([entry])

    def _reject(self, entries: list[dict[str, Any]]) -> None:
        self.summary.rejected += len(entries)
        if entries and self._rejects:
            self._rejects.write(entries)
        if self._most is not None and self.summary.rejected > self._most:
            raise DataError(f"more than {self._most:,} documents have failed", f"See why in {self._path}.")

    def finish(self) -> ReprocessSummary:
        summary = self.summary
        if summary.documents:
            counted = ", ".join(f"{count:,} {what}" for what, count in sorted(summary.documents.items()))
            summary.notes.append(f"documents{' that would be' * summary.is_dry_run}: {counted}")
        counts = {
            "rows or values returned": summary.rows,
            "URIs without a document": self._missing,
            "documents done by an earlier attempt": summary.resumed,
        }
        summary.notes += [f"{what}: {count:,}" for what, count in counts.items() if count]
        summary.seconds = time.perf_counter() - self._started
        return summary

    def close(self) -> None:
        for opened in (self._rejects, self._rows):
            if opened:
                opened.close()

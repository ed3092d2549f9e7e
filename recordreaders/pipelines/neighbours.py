"""Reading splits with nobody to prove them: neighbours agree on the boundary between them, or the first one fails.

Both find it in the same way, by reading a long stretch that leads up to their cut; a scan that began in a comment has
mostly left it by then. The first of them then reads up to it from its own beginning, and so learns whether it is one.
If all tasks of a source succeed, every boundary is therefore true.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import pyarrow as pa

from recordreaders.errors import DataError
from recordreaders.model.sizes import MB
from recordreaders.pipelines.boundaries import finder_for
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.searching import last_before, search
from recordreaders.pipelines.splits import Boundary, Outcome, Split, Task, moved
from recordreaders.scan.feeder import NEVER
from recordreaders.sources.source import label

_RUN_UP = MB
_USE_READ = "Use recordreaders.spark.read, which proves the boundaries first."


def checked_rows(scan: Scan, task: Task) -> Iterator[pa.RecordBatch]:
    """The task is a group, an exact split, or a split as it is first planned."""
    if not isinstance(task, Split) or task.is_exact:
        for outcome in scan.task(task):
            if outcome.rejects:
                raise moved(outcome.rejects[0], getattr(task, "first_line", 0)).error
            yield outcome.content
        return
    finder = replace(finder_for(scan), is_lenient=True)
    with closing(task.source.open()) as text:
        # A cut counts as lying just after the last candidate before it. So without one, a split's ends are the same.
        candidates = scan.candidates(task)
        if task.start and next(search(text, candidates, task.start, task.end), (0, 0, "end"))[2] == "end":
            return
        cuts = [cut if cut in (0, NEVER) else last_before(text, candidates, cut) + 1 for cut in (task.start, task.end)]
    begin, end = (_boundary_at(finder, task, cut) for cut in cuts)
    reached = begin
    if begin and begin.offset < (stop := end.offset if end else NEVER):
        for outcome in scan.task(replace(task, begin=begin, end=stop, is_exact=True)):
            if outcome.rejects:
                raise _after_a_guess(task, outcome.rejects[0].error)
            reached = outcome.end
            yield outcome.content
    if reached != end:
        raise DataError("the boundary of a split was guessed wrongly", _USE_READ, label(task.source), task.end)


def _boundary_at(finder: Scan, split: Split, cut: int) -> Boundary | None:
    """None is the end of the source."""
    if cut in (0, NEVER):
        return None if cut else Boundary()
    run_up, last = _RUN_UP, None
    while last is None:  # no record starts in the stretch
        last, run_up = _last(finder, replace(split, start=max(cut - run_up, 0), end=cut)), 4 * run_up
    while last and last.end and not last.is_at_stop:
        last = _last(finder, replace(split, begin=last.end, end=max(cut, last.end.offset), is_exact=True))
    return last.end if last else None


def _last(finder: Scan, split: Split) -> Outcome | None:
    last = None
    for last in finder.task(split):
        if last.rejects and last.rejects[-1].kind == "fatal":
            raise _after_a_guess(split, last.rejects[-1].error)
    return last


def _after_a_guess(split: Split, error: DataError) -> DataError:
    """Its line is unknown, and it may be the guess that is at fault."""
    if split.start == 0:
        return error
    remedy = f"{error.remedy} If the input is sound, a boundary was guessed wrongly. {_USE_READ}"
    return DataError(error.reason, remedy, error.source, error.offset)

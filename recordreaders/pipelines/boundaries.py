"""A first pass that only finds the boundaries: for work that cannot be taken back, or needs record numbers."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NoReturn, cast

from recordreaders.errors import StorageError
from recordreaders.model.job import Job
from recordreaders.pipelines.planning import Plan
from recordreaders.pipelines.reading import Reading, Setting
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Outcome, Progress, Split, Task, moved, prove
from recordreaders.pipelines.summary import Summary
from recordreaders.scan.feeder import NEVER
from recordreaders.scan.harvest import Harvester, RowHarvester


@dataclass(frozen=True)
class _WithoutFields:
    """Reads as the real harvester does, in the same contexts and with the same strictness, but keeps nothing."""

    make_harvester: Callable[[Job], Harvester]

    def __call__(self, job: Job) -> Harvester:
        bare = Harvester(job)
        bare.program = self.make_harvester(job).program
        bare.program.drop_record_fields()
        return bare


@dataclass(frozen=True)
class _WithoutRows:
    scan: Scan

    def __call__(self, task: Task) -> Iterator[Outcome]:
        return (replace(outcome, content=None) for outcome in self.scan.task(task))


@dataclass
class Share:
    """A task that guesses nothing, and how many well-formed records it is to read."""

    task: Task
    records: int = 0


def finder_for(scan: Scan) -> Scan:
    return Scan(scan.jobs, _WithoutFields(scan.make_harvester), scan.is_lenient)


def proven_tasks(scan: Scan, setting: Setting, split_size: int) -> list[Task]:
    """Tasks that hold every record once, guess nothing, and know their first record's number and first line.

    Bad data is not raised here, but by the task that has it. No stream is cut.
    """
    finder = finder_for(scan)
    plan = Plan(finder, setting.inputs, setting.engine, setting.split_size or split_size, whole_streams=True)
    return [share.task for share in _shares(plan.run(finder.task))]


def run_proven(
    reading: Reading, tasks: list[Task], run: Callable[[Task], Iterable[Outcome]]
) -> Generator[tuple[Task, Outcome], None, None]:
    """As `reading.outcomes`, for tasks from `proven_tasks`."""

    def refuse(task: Task) -> NoReturn:
        raise _changed(task)

    with closing(reading.ledger) as ledger, closing(reading.setting.engine.map(run, tasks)) as attempts:
        for task, outcome in prove(attempts, refuse, [Progress() for _ in reading.scan.jobs]):
            ledger.enter(outcome)
            if ledger.failure:
                raise ledger.failure
            yield task, outcome
    ledger.finish()


def checked_shares(
    jobs: Mapping[str, Job], setting: Setting, split_size: int, reads_values: bool
) -> tuple[list[Share], Summary]:
    """As `proven_tasks`, but a whole run without its rows: it counts, and raises bad data or sets it aside."""
    reading = Reading(jobs, RowHarvester if reads_values else _WithoutFields(RowHarvester), setting)
    with closing(reading.outcomes(_WithoutRows(reading.scan), split_size, whole_streams=True)) as proven:
        return _shares(proven), reading.summary


def _shares(proven: Iterable[tuple[Task, Outcome]]) -> list[Share]:
    shares: list[Share] = []
    unfinished: dict[int, Share] = {}  # by table: the share that has not yet met a boundary that it can stop at again
    for task, outcome in proven:
        if task.table not in unfinished:
            shares.append(Share(replace(task, end=NEVER, is_exact=True) if isinstance(task, Split) else task))
            unfinished[task.table] = shares[-1]
        share = unfinished[task.table]
        share.records += outcome.records
        if outcome.is_last and (outcome.is_at_stop or not outcome.end):
            del unfinished[task.table]
            if outcome.end and isinstance(task, Split):
                share.task = replace(cast(Split, share.task), end=outcome.end.offset, guess=task.guess)
    return shares


def read_share(scan: Scan, share: Share) -> Iterator[Outcome]:
    """Outcomes that know their first record's number. Raises bad data, unless the scan sets it aside."""
    task, left = share.task, share.records
    if not left:
        return
    with closing(scan.task(task)) as outcomes:
        for outcome in outcomes:
            if not scan.is_lenient and outcome.rejects and outcome.rejects[0].row < left:
                raise moved(outcome.rejects[0], task.first_line if isinstance(task, Split) else 0).error
            outcome.first_record = (task.first_record or 0) + share.records - left
            outcome.content = outcome.content.slice(0, outcome.rows_before(min(left, outcome.records)))
            yield outcome
            if (left := left - outcome.records) <= 0:
                return
    raise _changed(task)


def _changed(task: Task) -> StorageError:
    name = task.source.name if isinstance(task, Split) else task.members[0].name
    return StorageError(f"{name} has changed since its records were counted", "Read it again once it is complete.")

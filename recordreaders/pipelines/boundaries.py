"""A first pass that only finds the boundaries: for work that cannot be taken back, or needs record numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

from recordreaders.model.job import Job
from recordreaders.pipelines.planning import Plan
from recordreaders.pipelines.reading import Setting
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Split, Task
from recordreaders.scan.feeder import NEVER
from recordreaders.scan.harvest import Harvester


@dataclass(frozen=True)
class _WithoutFields:
    """Reads as the real harvester does, in the same contexts and with the same strictness, but keeps nothing."""

    make_harvester: Callable[[Job], Harvester]

    def __call__(self, job: Job) -> Harvester:
        bare = Harvester(job)
        bare.program = self.make_harvester(job).program
        bare.program.drop_record_fields()
        return bare


def proven_tasks(scan: Scan, setting: Setting, split_size: int) -> list[Task]:
    """Tasks that hold every record once, guess nothing, and know their first record's number and first line.

    Bad data is not raised here, but by the task that has it. No stream is cut.
    """
    finder = Scan(scan.jobs, _WithoutFields(scan.make_harvester), scan.is_lenient)
    plan = Plan(finder, setting.inputs, setting.engine, setting.split_size or split_size, whole_streams=True)
    tasks: list[Task] = []
    unfinished: dict[int, int] = {}  # by table: the split that has not yet met a boundary that it can stop at again
    previous = None
    for task, outcome in plan.run(finder.task):
        if task is not previous and task.table not in unfinished:
            tasks.append(task)
            unfinished |= {task.table: len(tasks) - 1} if isinstance(task, Split) else {}
        previous = task
        if isinstance(task, Split) and outcome.is_last and (outcome.is_at_stop or not outcome.end):
            place = unfinished.pop(task.table)
            end = outcome.end.offset if outcome.end else NEVER
            tasks[place] = replace(cast(Split, tasks[place]), end=end, guess=task.guess, is_exact=True)
    return tasks

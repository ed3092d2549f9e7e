"""A scan, planned, run, proven and accounted for: the part that every pipeline over XML shares."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from recordreaders.model.job import Job
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.ledger import Ledger, Policy
from recordreaders.pipelines.planning import IN_MEMORY_SPLIT, Plan
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Outcome, Task
from recordreaders.pipelines.summary import Summary
from recordreaders.scan.harvest import Harvester
from recordreaders.sources.source import Input


@dataclass(frozen=True)
class Setting:
    """What a run reads, and on whom."""

    inputs: Sequence[Input]
    engine: Engine
    split_size: int | None = None
    policy: Policy = Policy()  # noqa: RUF009


class Reading:
    def __init__(self, jobs: Mapping[str, Job], make_harvester: Callable[[Job], Harvester], setting: Setting) -> None:
        """`jobs` is by table, and each has its record."""
        self.setting = setting
        self.scan = Scan(list(jobs.values()), make_harvester, setting.policy.rejects is not None)
        self.ledger = Ledger(jobs, setting.inputs, setting.policy)

    @property
    def summary(self) -> Summary:
        return self.ledger.summary

    def outcomes(
        self,
        task: Callable[[Task], Iterable[Outcome]] | None = None,
        split_size: int = IN_MEMORY_SPLIT,
        whole_streams: bool = False,
    ) -> Generator[tuple[Task, Outcome], None, None]:
        """Raises where the run fails. `task` wraps the scan's own; `split_size` holds unless the user gave one."""
        setting, ledger = self.setting, self.ledger
        plan = Plan(self.scan, setting.inputs, setting.engine, setting.split_size or split_size, whole_streams)
        with closing(ledger), closing(plan.run(task or self.scan.task)) as proven:
            while not ledger.is_at_limit and (step := next(proven, None)):
                ledger.enter(step[1])
                yield step
                if ledger.failure:
                    raise ledger.failure
        ledger.finish()

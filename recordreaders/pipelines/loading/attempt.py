"""What one attempt at a load works with, wherever it runs."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from recordreaders.model.job import Job
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.loading.files import WholeFiles
from recordreaders.pipelines.loading.planning import ResumedPlan
from recordreaders.pipelines.loading.progress import Checkpoint
from recordreaders.pipelines.loading.records import DocumentHarvester
from recordreaders.pipelines.loading.settings import LoadSettings
from recordreaders.pipelines.loading.writing import Writer
from recordreaders.pipelines.reading import Setting
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Outcome, Task
from recordreaders.scan.harvest import RowHarvester
from recordreaders.stores.database import DatabaseStore


class Pace(NamedTuple):
    """How hard the database is pressed. It may change between attempts."""

    connections: int | None = None
    records_per_second: float | None = None
    bytes_per_second: float | None = None
    writing_engine: Engine | None = None  # on a cluster: one that runs no more tasks at once than `connections`


def reading_for(
    job: Job, settings: LoadSettings, setting: Setting, started: int
) -> tuple[Scan, Callable[[Task], Iterable[Outcome]]]:
    """The scan, and the task whose outcomes hold items."""
    if settings.takes_whole_files:
        scan = Scan([job], partial(RowHarvester, strict=True))
        return scan, WholeFiles(scan, settings, started)
    scan = Scan([job], partial(DocumentHarvester, settings, started), setting.policy.rejects is not None)
    return scan, scan.task


class Attempt:
    def __init__(
        self,
        job: Job,
        settings: LoadSettings,
        setting: Setting,
        pace: Pace,
        store: DatabaseStore,
        run: str,
        checkpoint: Checkpoint,
    ) -> None:
        self.settings, self.setting, self.pace, self.store = settings, setting, pace, store
        self.run, self.checkpoint = run, checkpoint
        self.scan, self.task = reading_for(job, settings, setting, checkpoint.started)
        self.writer = Writer(settings, run, checkpoint.first_version)

    def plan(self) -> ResumedPlan:
        setting, checkpoint, is_whole = self.setting, self.checkpoint, self.settings.takes_whole_files
        return ResumedPlan(self.scan, setting.inputs, setting.engine, checkpoint.split_size, checkpoint.place, is_whole)

    def allows(self, rejects: int) -> bool:
        policy = self.setting.policy
        return not rejects or (
            policy.rejects is not None and (policy.max_rejects is None or rejects <= policy.max_rejects)
        )

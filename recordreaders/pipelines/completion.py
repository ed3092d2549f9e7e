"""Fills in what a job leaves open."""

from collections.abc import Iterator
from contextlib import contextmanager

from recordreaders.errors import JobError
from recordreaders.model.job import Job
from recordreaders.pipelines.reading import Setting


@contextmanager
def completed(job: Job, setting: Setting) -> Iterator[tuple[dict[str, Job], Setting, list[str]]]:
    """A job with a record and fields for each table, the setting to run them in, and what was chosen."""
    jobs = job.by_table()
    if not all(one.record and one.fields for one in jobs.values()):
        raise JobError("the job needs a record and fields", "Give --job, or --record and --field.")
    yield jobs, setting, []

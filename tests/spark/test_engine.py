import os

import pytest

from recordreaders.engines.choice import open_engine
from recordreaders.errors import DataError

pytestmark = pytest.mark.xdist_group("spark")


def test_tasks_run_in_two_other_processes_and_come_back_in_order(spark):
    with open_engine(spark, None) as engine:
        done = [(task, *results) for task, results in engine.map(lambda task: [task * 2, os.getppid()], range(8))]
    assert [(task, double) for task, double, _ in done] == [(task, task * 2) for task in range(8)]
    assert len({parent for _, _, parent in done} - {os.getpid()}) == 2


def test_an_error_waits_until_the_results_before_it_are_read(spark):
    def run(task):
        yield task
        if task == 1:
            raise DataError("bad", "Mend it.", "a.xml", 7, 2)

    with open_engine(spark, None) as engine:
        first, second, third = (iter(results) for _, results in engine.map(run, range(3)))
    assert (list(first), next(second), list(third)) == ([0], 1, [2])
    with pytest.raises(DataError, match=r"a.xml, line 2 \(byte 7\): bad"):
        next(second)

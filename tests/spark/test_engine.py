import os
import time
from array import array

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


def test_an_index_that_all_tasks_hold_is_sent_once(spark):
    from recordreaders.engines.spark.shipping import packed

    index = array("q", range(100_000))
    assert len(packed((1, index), {})) < 100
    with open_engine(spark, None) as engine:
        done = engine.map(lambda task: [task[1][task[0]]], [(place, index) for place in (5, 99_999)])
        assert [list(results) for _, results in done] == [[5], [99_999]]


def test_many_waves_keep_their_order_and_a_cap_holds(spark):
    with open_engine(spark, 1) as engine:
        done = [(task, *results) for task, results in engine.map(lambda task: [(-task, os.getpid())], range(1000))]
    assert [(task, negated) for task, (negated, _) in done] == [(task, -task) for task in range(1000)]
    assert len({process for _, (_, process) in done[:256]}) == 1


def test_work_that_is_given_up_is_cancelled(spark):
    started = time.monotonic()
    with open_engine(spark, 2) as engine:
        next(engine.map(lambda task: [time.sleep(600 * (task >= 256))], range(300)))
    assert time.monotonic() - started < 300

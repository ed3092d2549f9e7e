import os
from contextlib import closing

import pytest

from recordreaders import DataError, Error, JobError
from recordreaders.engines.processes import ProcessEngine


def task(number):
    yield number, os.getpid()
    if number == 7:
        raise DataError("seven", "Avoid it.", "input", 7)


@pytest.fixture(params=[1, 2])
def engine(request):
    with closing(ProcessEngine(request.param)) as engine:
        yield engine


def test_results_come_in_order_from_other_processes(engine):
    results = [result for _, results in engine.map(task, range(7)) for result in results]
    assert [number for number, _ in results] == list(range(7))
    assert os.getpid() not in {process for _, process in results}


def test_an_error_follows_its_tasks_results(engine):
    with closing(engine.map(task, [7])) as attempts:
        results = iter(next(attempts)[1])
        assert next(results)[0] == 7
        with pytest.raises(DataError, match="input, byte 7: seven"):
            next(results)


def test_a_process_that_dies_is_an_error(engine):
    with pytest.raises(Error, match="worker process has died"):
        engine.remote(os._exit)(1)


def test_what_cannot_be_sent_is_explained(engine):
    with pytest.raises(JobError, match="top of a module"):
        engine.remote(lambda number: number)

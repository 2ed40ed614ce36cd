"""The task loop, on each local executor. `test_long_runs.py` covers clusters."""

import os
import signal
from functools import partial

import pytest

from gatesim import GatesimError
from gatesim.sweeps.executor import build_local_backend, run_tasks

on_local_backends = pytest.mark.parametrize(
    "backend",
    [build_local_backend(2, use_processes) for use_processes in (False, True)],
    ids=["threads", "processes"],
)


def collect_results(tasks, backend):
    results = []
    run_tasks(iter(tasks), lambda task, result: results.append((task, result)), backend)
    return results


@on_local_backends
def test_each_task_is_reported_once_with_its_result(backend):
    tasks = [partial(pow, base, 2) for base in range(1500)]  # more than one graph
    results = collect_results(tasks, backend)
    assert sorted((task.args[0], result) for task, result in results) == [
        (base, base**2) for base in range(1500)
    ]


@on_local_backends
def test_an_error_in_a_task_keeps_its_type_and_message(backend):
    def raise_error():
        raise GatesimError("invalid rule")

    with pytest.raises(GatesimError, match=r"^invalid rule$"):
        collect_results([raise_error], backend)


def test_workers_that_are_killed_in_every_attempt_are_an_error():
    def kill_worker():
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(GatesimError, match=r"killed in 4 attempts.*workers=1"):
        collect_results([kill_worker], build_local_backend(2, use_processes=True))

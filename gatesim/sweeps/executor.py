"""Run tasks with Dask's scheduling loop on any `concurrent.futures.Executor`."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import batched
from math import ceil
from typing import Any

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option
from gatesim.sweeps.tasks import Task

type ResultCallback = Callable[[Task, Array], None]

_MIN_GRAPH_SIZE = 1024
_MAX_ATTEMPTS = 4


@dataclass(frozen=True)
class Backend:
    """An executor's factory, and how tasks are submitted to it."""

    open_executor: Callable[[], AbstractContextManager[Executor]]
    max_pending_tasks: int
    # Consecutive tasks share a cell's tables. Interleaving one contiguous partition per local
    # worker prevents two workers from building the same tables at the same time.
    partition_count: int = 1


def run_tasks(tasks: Iterator[Task], on_result: ResultCallback, backend: Backend) -> None:
    """Run `tasks`, and call `on_result` once for each, in this thread and in completion order."""
    # A bounded graph size keeps memory independent of the size of the study.
    graph_size = max(_MIN_GRAPH_SIZE, 16 * backend.max_pending_tasks)
    for batch in batched(tasks, graph_size, strict=False):
        partition_size = ceil(len(batch) / backend.partition_count)
        # Dask schedules independent tasks in the order of their keys.
        tasks_by_key = {
            f"task-{index % partition_size:08}-{index:08}": task for index, task in enumerate(batch)
        }
        _run_graph(tasks_by_key, on_result, backend)


def _run_graph(remaining: dict[str, Task], on_result: ResultCallback, backend: Backend) -> None:
    """Run the tasks in `remaining`. If the executor breaks, retry the unfinished in a new one."""
    from dask.local import get_async

    def on_task_finished(key: str, result: Array, *_: Any) -> None:
        on_result(remaining.pop(key), result)

    for _ in range(_MAX_ATTEMPTS):
        graph = {key: (task,) for key, task in remaining.items()}
        try:
            with backend.open_executor() as executor:
                get_async(
                    executor.submit,
                    backend.max_pending_tasks,
                    graph,
                    list(graph),
                    callbacks=[(None, None, None, on_task_finished, None)],
                    chunksize=1,
                )
        except BrokenExecutor:
            continue
        return
    raise GatesimError(
        t"worker processes were killed in {_MAX_ATTEMPTS} attempts, possibly for lack of memory. "
        t"Try {format_option('workers', 1)}."
    )


def get_worker_count(workers: int | None) -> int:
    """Return `workers` or, by default, the number of cores that this process may use."""
    from dask.system import CPU_COUNT

    return int(workers or CPU_COUNT)


def build_local_backend(workers: int | None, use_processes: bool) -> Backend:
    worker_count = get_worker_count(workers)
    open_pool = _open_process_pool if use_processes and worker_count > 1 else _open_thread_pool
    return Backend(partial(open_pool, worker_count), worker_count, partition_count=worker_count)


@contextmanager
def _open_thread_pool(worker_count: int) -> Iterator[Executor]:
    from dask.threaded import ContextAwareThreadPoolExecutor
    from threadpoolctl import threadpool_limits

    pool = ContextAwareThreadPoolExecutor(worker_count)
    try:
        with threadpool_limits(1):  # BLAS threads would compete with the pool for cores
            yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for a kernel


@contextmanager
def _open_process_pool(worker_count: int) -> Iterator[Executor]:
    # Unlike the standard library's workers, loky's do not re-import the user's script.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        worker_count,
        timeout=10,  # idle workers exit if this process is killed
        initializer=partial(signal.signal, signal.SIGINT, signal.SIG_IGN),
        env={"OPENBLAS_NUM_THREADS": "1"},
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)

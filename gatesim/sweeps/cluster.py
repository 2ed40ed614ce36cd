"""A `dask.distributed` cluster as an executor: connection, version checks and failures."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from gatesim.core.errors import GatesimError
from gatesim.io.provenance import get_engine_identity
from gatesim.sweeps.executor import Backend

_log = logging.getLogger("gatesim")
_CONNECT_TIMEOUT_SECONDS = 5
_WORKER_TIMEOUT_SECONDS = 10
_MONITOR_INTERVAL_SECONDS = 5
_MIN_PENDING_TASKS = 128

# Sent as source text, so that a worker without gatesim can evaluate it.
_IDENTITY_EXPRESSION = (
    "__import__('importlib.util').util.find_spec('gatesim') and "
    "__import__('gatesim.io.provenance').io.provenance.get_engine_identity()"
)


@contextmanager
def connect_cluster(scheduler: str | None) -> Iterator[Any]:
    """Yield a client for `scheduler`, else the active client, else None. Versions are checked."""
    if scheduler is None and "distributed" not in sys.modules:
        yield None
        return
    from distributed import Client, default_client

    try:
        client = (
            Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
            if scheduler
            else default_client()
        )
    except (OSError, ValueError, TypeError) as error:
        if scheduler is None:
            yield None
            return
        raise GatesimError(
            f"cannot reach a Dask scheduler at {scheduler} ({str(error).splitlines()[0]}). "
            "Check the address, and that `dask scheduler` is running."
        ) from None
    try:
        _check_cluster(client)
        yield client
    finally:
        if scheduler:
            client.close(timeout=1)


def build_cluster_backend(client: Any) -> Backend:
    # Several pending tasks per thread hide the network latency.
    max_pending_tasks = max(_MIN_PENDING_TASKS, 4 * sum(client.nthreads().values()))
    return Backend(partial(_ClusterExecutor, client), max_pending_tasks)


class _ClusterExecutor(Executor):
    """Submits calls to a client.

    Unlike `Client.get_executor()`, it checks the version of workers that join later, reports
    cluster failures as `GatesimError`, and shuts down without waiting for running tasks.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        self._pending_futures: set[Any] = set()
        self._is_shut_down = threading.Event()
        threading.Thread(target=self._check_workers_periodically, daemon=True).start()

    def submit[Result](
        self, function: Callable[..., Result], /, *args: Any, **kwargs: Any
    ) -> Future[Result]:
        call = partial(_call_on_worker, get_engine_identity(), partial(function, *args, **kwargs))
        future: Future[Result] = Future()
        remote_future = self._client.submit(call, pure=False)
        self._pending_futures.add(remote_future)
        remote_future.add_done_callback(partial(self._resolve_future, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._is_shut_down.set()
        for remote_future in self._pending_futures.copy():
            remote_future.release()

    def _resolve_future(self, future: Future[Any], remote_future: Any) -> None:
        try:
            future.set_result(_get_result(remote_future))
        except BaseException as error:  # any unresolved future would block the sweep forever
            future.set_exception(error)
        self._pending_futures.discard(remote_future)

    def _check_workers_periodically(self) -> None:
        """Log a warning whenever the worker count drops to zero."""
        had_workers = True
        while not self._is_shut_down.wait(_MONITOR_INTERVAL_SECONDS):
            if self._client.status != "running":
                continue
            with suppress(OSError):  # the pending futures report a lost connection
                has_workers = bool(self._client.nthreads())
                if had_workers and not has_workers:
                    _log.warning(
                        "The cluster has lost every worker. Waiting for one to join; or interrupt, "
                        "and run the same command again to resume."
                    )
                had_workers = has_workers


def _get_result(remote_future: Any) -> Any:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    try:
        return remote_future.result()
    except FutureCancelledError:
        raise GatesimError(
            "the connection to the cluster was lost. Run the same command again to resume."
        ) from None
    except KilledWorker:
        raise GatesimError(
            "cluster workers were killed repeatedly, possibly for lack of memory. "
            "Raise their memory limit."
        ) from None


def _call_on_worker[Result](expected_identity: str, call: Callable[[], Result]) -> Result:
    _check_identity("a worker that joined late", get_engine_identity(), expected_identity)
    return call()


def _check_cluster(client: Any) -> None:
    """Raise unless the scheduler and at least one worker exist, all with this engine identity."""
    try:
        client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
    except TimeoutError:
        raise GatesimError("the scheduler has no workers. Start some with `dask worker`.") from None
    get_identity = partial(eval, _IDENTITY_EXPRESSION, {})
    for address, identity in client.run(get_identity, on_error="return").items():
        _check_identity(f"the worker at {address}", identity, get_engine_identity())
    try:  # the scheduler also unpickles the tasks
        identity = client.run_on_scheduler(get_identity)
    except Exception:
        identity = None
    _check_identity("the scheduler", identity, get_engine_identity())


def _check_identity(node: str, actual: Any, expected: str) -> None:
    if actual != expected:
        raise GatesimError(
            f"{node} has {actual if isinstance(actual, str) else 'no working gatesim'}, but this "
            f"run needs {expected}. Install the same on the scheduler and on every worker."
        )

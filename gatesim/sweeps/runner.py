"""Run a study: schedule its tasks, checkpoint them and write the dataset."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.io.files import PathLike, reject_foreign_file, reject_output_collision
from gatesim.io.progress import report_progress
from gatesim.io.rule_files import Functions
from gatesim.simulation.engines.engine import COLUMNS, WINDOWS
from gatesim.simulation.engines.retrains import MEASURES
from gatesim.sweeps.checkpoint import Checkpoint, lock_output
from gatesim.sweeps.cluster import build_cluster_backend, connect_cluster
from gatesim.sweeps.dataset import FORMAT, build_dataset, save_dataset
from gatesim.sweeps.executor import Backend, build_local_backend, run_tasks
from gatesim.sweeps.grid import Grid, load_grid
from gatesim.sweeps.tasks import Round, Task, plan_next_round

_log = logging.getLogger("gatesim")


def sweep(
    study: PathLike | Mapping[str, Any],
    workers: int | None = None,
    *,
    scheduler: str | None = None,
    output: PathLike | None = None,
    functions: Functions | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Run a study, and return every rule's rates in every cell of its grid.

    Parameters
    ----------
    study : path or mapping
        A YAML file, or an equivalent mapping. A mapping may also hold gatesim's rules
        and processes, and functions as rules.
    workers : int, optional
        Local cores. By default, all.
    scheduler : str, optional
        The address of a Dask cluster to run on. An active `dask.distributed.Client` is used too.
        The numbers are the same wherever they are computed.
    output : path, optional
        A netCDF file to write. With one, an interrupted run resumes from its checkpoint.
    functions : path or mapping, optional
        A Python file, or its functions by name, for rules that a study file names.
    progress : bool
        Show a progress bar or, if standard error is redirected, write a line every 30 seconds.

    Returns
    -------
    xarray.Dataset
        With `promotion_rate`, `standard_error`, `power` and `false_promotion`; or, for a study of
        retrains, `live_gain`, `promotions` and `harmful_promotions`.

    Examples
    --------
    >>> import gatesim
    >>> study = {"process": {"discordance": 0.07, "rho": 0.5}, "rows": 1000, "rules": ["mcnemar"]}
    >>> round(gatesim.sweep(study | {"method": "exact"}).false_promotion.item(), 3)
    0.154
    """
    grid = load_grid(study, functions)
    return run_grid(grid, workers, scheduler, output and Path(output), progress)


def run_grid(
    grid: Grid,
    workers: int | None,
    scheduler: str | None,
    output: Any,
    progress: bool,
    on_saved: Callable[[xr.Dataset], object] | None = None,
) -> xr.Dataset:
    """Run the grid. `on_saved` is called with the dataset while `output` is still locked."""
    if workers is not None and (workers != int(workers) or workers < 1):
        raise GatesimError(f"workers is {workers!r}, but should be a positive integer.")
    reject_output_collision(output, *grid.input_paths)
    reject_foreign_file(output, [FORMAT.encode()], "Name another output.", start=b"\x89HDF")
    with ExitStack() as stack:
        client = stack.enter_context(connect_cluster(scheduler))
        checkpoint = None
        if output:
            stack.enter_context(lock_output(output))
            checkpoint = Checkpoint(output, grid.fingerprint)
        sums = allocate_sums(grid)
        while (work_round := plan_next_round(grid, sums)).ranges:
            backend = (
                build_cluster_backend(client)
                if client
                else build_local_backend(workers, work_round.needs_processes)
            )
            _run_round(work_round, sums, checkpoint, backend, progress)
            if not (grid.settings.precision and grid.job.method == "simulate"):
                break
        _warn_of_empty_cells(grid, sums)
        dataset = build_dataset(grid, sums)
        if checkpoint:
            save_dataset(dataset, output)
            if on_saved:
                on_saved(dataset)
            checkpoint.remove_file()
    return dataset


def allocate_sums(grid: Grid) -> Array:
    # Simulated sums are integers, so the order in which tasks finish cannot round them.
    dtype = np.int64 if grid.job.method == "simulate" else float
    column_count = 1 + 2 * len(MEASURES) if grid.settings.retrains else len(COLUMNS)
    return np.zeros((prod(grid.shape), len(grid.job.rules), column_count), dtype)


def _run_round(
    work_round: Round, sums: Array, checkpoint: Checkpoint | None, backend: Backend, progress: bool
) -> None:
    def add_tallies(task: Task, tallies: Array) -> None:
        for replicate_range, tally in zip(task.ranges, tallies, strict=True):
            sums[replicate_range.cell_indices] += tally
        advance_progress(task.seconds)

    def on_result(task: Task, tallies: Array) -> None:
        if checkpoint:
            checkpoint.save_tallies(task.id, tallies)
        add_tallies(task, tallies)

    def iterate_unfinished_tasks() -> Iterator[Task]:
        for task in work_round.iterate_tasks():
            saved_tallies = checkpoint.pop_tallies(task.id) if checkpoint else None
            if saved_tallies is None:
                yield task
            else:
                add_tallies(task, saved_tallies)

    with report_progress("sweep", work_round.seconds, is_enabled=progress) as advance_progress:
        run_tasks(iterate_unfinished_tasks(), on_result, backend)


def _warn_of_empty_cells(grid: Grid, sums: Array) -> None:
    empty_count = int((sums[:, 0, WINDOWS] == 0).sum())
    if empty_count:
        reason = grid.impossible_reason or "the recording is shorter than the window"
        _log.warning(
            f"{empty_count:,} of {len(sums):,} cells are impossible, and are NaN: {reason}."
        )

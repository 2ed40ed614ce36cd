"""The dimensions of a study, and an estimate of its run time."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from gatesim.sweeps.cells import Job, ReplicateRange, compute_tally
from gatesim.sweeps.executor import get_worker_count
from gatesim.sweeps.grid import Grid
from gatesim.sweeps.runner import allocate_sums
from gatesim.sweeps.tasks import plan_next_round

_TRIAL_COUNT, _MAX_TRIAL_SETUP_SECONDS = 12, 0.25


def build_preview(grid: Grid, workers: int | None) -> dict[str, Any]:
    """Return the dimensions, and the modelled run time scaled by a few local timings."""
    if grid.settings.precision:  # estimate the worst case
        overrides = {"precision": None, "replicates": grid.job.replicates}
        grid = replace(grid, settings=grid.settings.model_copy(update=overrides))
    work_round = plan_next_round(grid, allocate_sums(grid))
    measured_seconds, modelled_seconds = np.zeros((2, 2))  # each is [setup, replicates]
    for trial_index, index in enumerate(
        np.random.default_rng(0).permutation(len(work_round.ranges))[:_TRIAL_COUNT]
    ):
        replicate_range, (setup_seconds, replicate_seconds) = (
            work_round.ranges[index],
            work_round.costs[index],
        )
        if setup_seconds > _MAX_TRIAL_SETUP_SECONDS:
            continue
        if trial_index == 0:  # load the kernels before timing
            compute_tally(replace(work_round.job, replicates=100), replicate_range._replace(stop=1))
        replicate_count = min(replicate_range.stop, replicate_range.batch_size)
        measured_seconds[0] += _measure_seconds(work_round.job, replicate_range._replace(stop=1))
        measured_seconds[1] += (
            _measure_seconds(work_round.job, replicate_range._replace(stop=replicate_count))
            if replicate_seconds
            else 0
        )
        modelled_seconds += setup_seconds, replicate_seconds * replicate_count
    total_setup_seconds = sum(setup_seconds for setup_seconds, _ in work_round.costs)
    scale_factors = np.divide(
        measured_seconds, modelled_seconds, out=np.ones(2), where=modelled_seconds > 0
    )
    workers = get_worker_count(workers)
    source_dimension = {"pair" if grid.pairs else "process": grid.sources.labels}
    return {
        "dimensions": {
            "rule": grid.rules.labels,
            **grid.rules.axes,
            "window": [window.label for window in grid.windows],
            "rows": list(grid.settings.rows),
            **({} if grid.settings.process is not None else source_dimension),
            **grid.sources.axes,
        },
        "method": grid.job.method.replace("retrains", "simulate"),
        "cells": int(np.prod(grid.shape)),
        "impossible_cells": int(np.prod(grid.shape))
        - sum(len(replicate_range.cell_indices) for replicate_range in work_round.ranges),
        "workers": workers,
        "seconds": float(
            scale_factors @ [total_setup_seconds, work_round.seconds - total_setup_seconds]
        )
        / workers,
    }


def _measure_seconds(job: Job, replicate_range: ReplicateRange) -> float:
    start = time.perf_counter()
    compute_tally(job, replicate_range)
    return time.perf_counter() - start

"""Split and pack the remaining replicates into tasks of similar cost."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import ceil

import numpy as np

from gatesim.core.arrays import Array
from gatesim.simulation.engines.engine import BLOCKED_FALSELY, HARM_CAUGHT, PROMOTED, WINDOWS
from gatesim.sweeps.cells import (
    CELL_OVERHEAD_SECONDS,
    Job,
    ReplicateRange,
    choose_batch_size,
    compute_tally,
    estimate_cost,
)
from gatesim.sweeps.grid import Grid

_MAX_TASK_SECONDS, _MIN_TASK_SECONDS = 0.4, 0.02
_PRECISION_STEPS = 64


@dataclass
class Task:
    """The replicate ranges that one worker computes in one call."""

    job: Job
    ranges: list[ReplicateRange] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def id(self) -> str:
        spans = [
            (replicate_range.cell_indices[0], replicate_range.start, replicate_range.stop)
            for replicate_range in self.ranges
        ]
        return hashlib.sha256(repr(spans).encode()).hexdigest()[:24]

    def __call__(self) -> Array:
        """Return one tally per range."""
        return np.array(
            [compute_tally(self.job, replicate_range) for replicate_range in self.ranges]
        )


@dataclass(frozen=True)
class Round:
    """The replicate ranges that are still required, given the tallies so far."""

    job: Job
    ranges: list[ReplicateRange]
    costs: list[tuple[float, float]]  # per range: setup seconds, seconds per replicate

    @property
    def seconds(self) -> float:
        return sum(map(_estimate_range_seconds, self.ranges, self.costs, strict=True))

    @property
    def needs_processes(self) -> bool:
        """Whether the work holds the GIL, as many small cells and user-defined functions do."""
        if functions := self.job.functions:
            return self.seconds > 6 and all(function.pickled for function in functions)
        return len(self.ranges) * CELL_OVERHEAD_SECONDS > max(4, self.seconds / 4)

    def iterate_tasks(self) -> Iterator[Task]:
        """Yield tasks that depend only on the study, so a checkpoint fits any worker count."""
        target_seconds = min(max(self.seconds / 32, _MIN_TASK_SECONDS), _MAX_TASK_SECONDS)
        task = Task(self.job)
        for replicate_range, (setup_seconds, replicate_seconds) in zip(
            self.ranges, self.costs, strict=True
        ):
            stride = replicate_range.batch_size * (
                ceil(target_seconds / (replicate_seconds * replicate_range.batch_size))
                if replicate_seconds
                else 1
            )
            for start in range(replicate_range.start, replicate_range.stop, stride):
                subrange = replicate_range._replace(
                    start=start, stop=min(start + stride, replicate_range.stop)
                )
                task.ranges.append(subrange)
                task.seconds += _estimate_range_seconds(
                    subrange, (setup_seconds * (start == replicate_range.start), replicate_seconds)
                )
                if task.seconds >= target_seconds:
                    yield task
                    task = Task(self.job)
        if task.ranges:
            yield task


def plan_next_round(grid: Grid, sums: Array) -> Round:
    job, precision = grid.job, grid.settings.precision
    ranges, costs = [], []
    completed_counts = sums[:, 0, WINDOWS].astype(np.int64).tolist()
    required_counts = _compute_required_replicates(sums, precision).tolist() if precision else None
    for cell, (stream, indices) in grid.distinct_cells.items():
        start, stop, batch_size, cell_cost = (
            completed_counts[indices[0]],
            1,
            1,
            estimate_cost(job, cell, stream),
        )
        if job.method == "simulate":
            stop, batch_size = job.replicates, choose_batch_size(cell_cost[1])
            if required_counts:
                batch_size = min(batch_size, ceil(job.replicates / _PRECISION_STEPS))
                stop = ceil(required_counts[indices[0]] / batch_size) * batch_size
        if start < stop:
            ranges.append(ReplicateRange(indices, cell, start, stop, batch_size))
            costs.append(cell_cost)
    return Round(job, ranges, costs)


def _estimate_range_seconds(replicate_range: ReplicateRange, costs: tuple[float, float]) -> float:
    return costs[0] + (replicate_range.stop - replicate_range.start) * costs[1]


def _compute_required_replicates(sums: Array, precision: float) -> Array:
    """Return the replicates per cell that bring every rate's standard error to `precision`.

    Rates are shrunk towards 0.5 (Agresti and Coull), so an early rate of 0 does not stop a cell.
    """
    window_counts = sums[..., [WINDOWS]]
    rates = (sums[..., [PROMOTED, BLOCKED_FALSELY, HARM_CAUGHT]] + 2) / (window_counts + 4)
    required_counts = (rates * (1 - rates)).max(axis=(1, 2)) / precision**2
    return np.where(window_counts[:, 0, 0] > 0, required_counts, 2 / precision)

"""One cell of a grid: its estimated cost, its random streams and its computation."""

import hashlib
import threading
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.gates.rules.functions import FunctionRule
from gatesim.gates.rules.rule import Rule
from gatesim.simulation.engines.engine import Engine, Experiment
from gatesim.simulation.engines.replay import MAX_SLIDING_WINDOWS, replay_recording, replay_swapped
from gatesim.simulation.engines.retrains import (
    CURVE_POINT_COUNT,
    Retrains,
    get_curve_window_count,
    simulate_years,
)
from gatesim.simulation.engines.select import choose_engine
from gatesim.simulation.processes.chain import Chain
from gatesim.simulation.processes.process import Process
from gatesim.simulation.processes.scores import NormalRows
from gatesim.simulation.source import Stream, Window
from gatesim.sweeps.recorded import ReplayedSource

CELL_OVERHEAD_SECONDS = 8e-4  # interpreter overhead per cell
_BATCH_SECONDS = 0.1


@dataclass(frozen=True)
class Job:
    """The settings that all cells of a study share."""

    seed: int
    method: Literal["simulate", "exact", "replay", "retrains"]
    replicates: int
    pool: int | None
    challengers: int
    rules: tuple[Rule, ...]

    @property
    def functions(self) -> list[Any]:
        """The user-defined functions of all rules."""
        parts = (part for rule in self.rules for part in rule.parts)
        return [part.function for part in parts if isinstance(part, FunctionRule)]


class SimulatedSource(NamedTuple):
    """A simulated source: a process and, in a study of retrains, their parameters."""

    process: Process
    retrains: Retrains | None

    def get_key(self) -> str:
        return self.process.get_key() + (self.retrains.model_dump_json() if self.retrains else "")


@dataclass(frozen=True)
class Cell:
    """One combination of source, window kind and row count, evaluated under every rule."""

    source: SimulatedSource | ReplayedSource = field(compare=False)
    window: Window = field(compare=False)
    key: str  # from `get_window_key`; cells with equal keys and row counts are computed once
    row_count: int

    def build_seed(self, job: Job, batch_index: int) -> np.random.SeedSequence:
        digest = hashlib.sha256(f"{self.key} {self.row_count}".encode())
        return np.random.SeedSequence(
            job.seed, spawn_key=(int.from_bytes(digest.digest()[:16]), batch_index)
        )

    def build_experiment(self, job: Job, stream: Stream | None = None) -> Experiment:
        """Build the experiment on `stream` or, by default, on a new stream of the cell's source."""
        if isinstance(self.source, ReplayedSource):
            return Experiment(self.source.pair.recording, job.rules, self.row_count)
        source = self.window.build_source(stream or self.source.process.build_stream(), job.pool)
        return Experiment(source, job.rules, self.row_count, job.challengers)


def get_window_key(
    source: SimulatedSource | ReplayedSource, stream: Stream, window: Window, pool: int | None
) -> str:
    """Identify the distribution of a cell's rows, independently of the grid's other cells.

    For example, a random window of an endless stream has the same key at every `rho`.
    """
    if isinstance(source, SimulatedSource) and not source.retrains:
        windowed = window.build_source(stream, pool)
        if isinstance(windowed, Chain | NormalRows):
            return windowed.key
    return f"{source.get_key()} {window.label}"


class ReplicateRange(NamedTuple):
    """Replicates `start` to `stop` (exclusive) of a cell. Each batch has its own random stream."""

    cell_indices: list[int]  # of the grid's cells that equal `cell`
    cell: Cell
    start: int
    stop: int
    batch_size: int


def compute_tally(job: Job, replicate_range: ReplicateRange) -> Array:
    """Return the tally of the replicate range, as [rule, column]."""
    cell, source, seed = (
        replicate_range.cell,
        replicate_range.cell.source,
        replicate_range.cell.build_seed(job, 0),
    )
    if isinstance(source, ReplayedSource):
        replay_arguments = (
            source.pair.recording,
            job.rules,
            cell.row_count,
            cell.window,
            job.replicates,
            seed,
        )
        if source.swap_block_rows:
            return replay_swapped(
                *replay_arguments, block=source.swap_block_rows, swaps=source.swap_count
            )
        return replay_recording(*replay_arguments)
    if source.retrains:
        return simulate_years(
            lambda gain: cell.build_experiment(job, source.process.with_gain(gain).build_stream()),
            source.retrains,
            job.replicates,
            seed,
        )
    engine = _get_engine(job, cell)
    tallies = [
        engine(
            min(replicate_range.batch_size, replicate_range.stop - start),
            cell.build_seed(job, start // replicate_range.batch_size),
        )
        for start in range(replicate_range.start, replicate_range.stop, replicate_range.batch_size)
    ]
    return np.sum(tallies, axis=0)


@cache
def _get_engine_cache() -> dict[tuple[Job, Cell], Engine]:
    return {}


def _get_engine(job: Job, cell: Cell) -> Engine:
    """Return the cell's engine. Its tables can be large, so the LRU cache holds one per thread."""
    engine_cache = _get_engine_cache()
    engine = engine_cache.pop((job, cell), None)
    if engine is None:
        experiment = cell.build_experiment(job)
        engine = _choose_engine_type(job, experiment)(experiment, job.replicates)
    engine_cache[job, cell] = engine
    for stale_key in list(engine_cache)[: -threading.active_count()]:
        engine_cache.pop(stale_key, None)
    return engine


def _choose_engine_type(job: Job, experiment: Experiment) -> type[Engine]:
    return choose_engine(experiment, "exact" if job.method == "exact" else "simulate")


def estimate_cost(job: Job, cell: Cell, stream: Stream | None) -> tuple[float, float]:
    """Return the setup seconds and the seconds per replicate, from a model and not a timing."""
    experiment, source, row_count = cell.build_experiment(job, stream), cell.source, cell.row_count
    replicate_seconds = _choose_engine_type(job, experiment).estimate_seconds(experiment)
    if isinstance(source, ReplayedSource):
        recorded_row_count, swap_count = (
            len(source.pair.recording.pair),
            source.swap_count if source.swap_block_rows else 1,
        )
        window_count = (
            min(recorded_row_count, MAX_SLIDING_WINDOWS)
            if cell.window.kind == "sliding"
            else recorded_row_count / row_count
        )
        replay_seconds = (
            CELL_OVERHEAD_SECONDS
            + recorded_row_count * 2e-8
            + window_count * min(replicate_seconds, 1e-4)
        )
        return swap_count * replay_seconds + (
            cell.window.kind == "random"
        ) * job.replicates * replicate_seconds, 0.0
    if job.method == "exact":
        return CELL_OVERHEAD_SECONDS + replicate_seconds, 0.0
    if source.retrains:
        retrain_seconds = job.replicates * source.retrains.count * (6e-9 + 3e-9 * len(job.rules))
        return retrain_seconds + CURVE_POINT_COUNT * (
            4 * CELL_OVERHEAD_SECONDS + get_curve_window_count(job.replicates) * replicate_seconds
        ), 0.0
    return CELL_OVERHEAD_SECONDS + min(
        job.replicates * replicate_seconds / 3, row_count * 4e-6, 0.1
    ), replicate_seconds


def choose_batch_size(replicate_seconds: float) -> int:
    """Return a power of two that depends only on the cell, so scheduling changes no result."""
    return int(2 ** max(int(np.log2(_BATCH_SECONDS / replicate_seconds)), 3))

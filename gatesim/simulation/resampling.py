"""Windows resampled from a real history in blocks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field

from gatesim.core.errors import GatesimError, OptionError
from gatesim.core.options import Number, RowCount
from gatesim.core.sample import Sample
from gatesim.gates.batches import RowBatch
from gatesim.gates.checks import Checks
from gatesim.gates.designs import select_design
from gatesim.gates.scale import Scale
from gatesim.simulation.history import History
from gatesim.simulation.processes.process import Process
from gatesim.simulation.series import Series


@dataclass(frozen=True, eq=False)
class BlockBootstrap:
    """A circular block bootstrap. Each window is drawn from one pair's series."""

    history: History
    block_length: int  # its length in units, which are rows or clusters

    @classmethod
    def from_history(
        cls, history: History, gain: float | None = None, block_rows: int | None = None
    ) -> BlockBootstrap:
        """The blocks are as long as the dependence requires, unless `block_rows` is given."""
        block = (
            round(block_rows / history.rows_per_unit)
            if block_rows
            else history.select_pairs(gain).dependence.block_length
        )
        return cls(history.with_gain(gain), max(block, 1))

    @property
    def scale(self) -> Scale:
        return self.history.scale

    @property
    def checks(self) -> Checks:
        return self.history.checks

    @cached_property
    def gain(self) -> float:
        values = [series.values for series in self.history.series]
        return float(sum(array.sum(dtype=float) for array in values) / sum(map(len, values)))

    @property
    def variance(self) -> float:
        return self.history.variance

    def compute_inflation(self, row_count: int) -> float:
        block_rows = round(self.block_length * self.history.rows_per_unit)
        return self.history.compute_inflation(min(row_count, block_rows))

    def take_every(self, step: int) -> BlockBootstrap:
        """Each series is split into its `step` interleaved subsequences, which are concatenated."""

        def deinterleave_rows(series: Series) -> Series:
            return series.take_rows(np.argsort(np.arange(len(series.values)) % step, kind="stable"))

        if self.history.has_clusters:
            raise GatesimError("a history with clusters has no rows to spread a window over.")
        history = replace(self.history, series=list(map(deinterleave_rows, self.history.series)))
        return BlockBootstrap(history, max(self.block_length // step, min(self.block_length, 8)))

    def shuffle_rows(self) -> BlockBootstrap:
        return replace(self, block_length=1)

    def draw_windows(self, row_count: int, window_count: int, rng: np.random.Generator) -> RowBatch:
        history = self.history
        lengths = np.array([len(series.values) for series in history.series])
        block_rows = min(round(self.block_length * history.rows_per_unit), row_count)
        pair_indices = rng.choice(len(lengths), (window_count, 1), p=lengths / lengths.sum())
        starts = rng.integers(
            lengths[pair_indices], size=(window_count, -(-row_count // block_rows))
        )
        offsets = (starts[..., None] + np.arange(block_rows)).reshape(window_count, -1)
        row_indices = offsets[:, :row_count] % lengths[pair_indices]
        drawn = self._joined.take_rows(row_indices + (lengths.cumsum() - lengths)[pair_indices])
        if (clusters := drawn.clusters) is not None:
            is_first_row = np.diff(clusters, prepend=clusters[:, :1]) != 0
            drawn = drawn._replace(clusters=np.cumsum(is_first_row, axis=1))
        if history.template is not None:
            batch = select_design(history.template).build_batch(drawn.to_sample(history.template))
        else:
            support = None if drawn.support is None else drawn.support.sum(axis=1)
            batch = RowBatch(drawn.values, drawn.clusters, support, drawn.differs)
        guardrails = [
            guarded._replace(batch=RowBatch(np.ascontiguousarray(values), batch.clusters))
            for guarded, values in zip(history.guardrails, drawn.list_guarded_values(), strict=True)
        ]
        return replace(batch, simulated_guardrails=guardrails)

    @cached_property
    def _joined(self) -> Series:
        columns = zip(*self.history.series, strict=True)
        return Series._make(
            None if arrays[0] is None else np.concatenate(arrays) for arrays in columns
        )


class Resampled(Process):
    """Windows resampled in blocks from a real history, for any metric.

    In a study file, `file` and the usual options that read it replace `history`.

    Parameters
    ----------
    history : Sample
        From `gatesim.read`. With several models, every pair among them is used.
    gain : float, optional
        The gain to convert it to. By default it keeps its own gap.
    block_rows : int, optional
        By default, as long as the history's autocorrelation requires.
    """

    kind: Literal["resampled"] = "resampled"
    history: Any = Field(exclude=True, repr=False)
    gain: Number | None = None
    block_rows: RowCount | None = None

    def __init__(self, *, history: Sample | History | None = None, **options: Any) -> None:
        if not isinstance(history, Sample | History):
            raise OptionError(
                "a resampled process needs a 'file', or in Python a `history` from gatesim.read."
            )
        history = history if isinstance(history, History) else History.from_sample(history)
        super().__init__(**options | {"history": history})

    def build_stream(self) -> BlockBootstrap:
        return BlockBootstrap.from_history(self.history, self.gain, self.block_rows)

    def get_key(self) -> str:
        return f"{self.history.digest} {super().get_key()}"

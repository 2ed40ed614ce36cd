"""Resampled windows from prefix sums, so that a block costs the same at any length."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.gates.batches import CumulativeSumBatch
from gatesim.simulation.engines.engine import Experiment, count_verdicts, run_in_batches
from gatesim.simulation.engines.prefix import UnitSums
from gatesim.simulation.engines.random_walk import draw_random_walk
from gatesim.simulation.resampling import BlockBootstrap

_MAX_BLOCKS = 64  # a sum of more blocks is drawn as normal, with their mean and covariance


class ResampledEngine:
    """With clusters, a window has as many complete clusters as average `row_count` rows."""

    def __init__(self, experiment: Experiment, window_count: int) -> None:
        source = experiment.source
        assert isinstance(source, BlockBootstrap)
        self.experiment, history = experiment, source.history
        self.cuts = np.rint(experiment.cuts / history.rows_per_unit).astype(np.int64)
        self.cuts[1:] = self.cuts[1:].clip(1)
        self.block = min(source.block_length, int(self.cuts[-1]))
        self.sums = UnitSums.from_history(history, source.block_length)

    @staticmethod
    def supports_experiment(experiment: Experiment) -> bool:
        return isinstance(experiment.source, BlockBootstrap) and not experiment.needs_rows

    @staticmethod
    def estimate_seconds(experiment: Experiment) -> float:
        return 4e-7 + len(experiment.cuts) * 1e-8 + 2 * experiment.evaluation_seconds

    def __call__(self, window_count: int, seed: np.random.SeedSequence) -> Array:
        is_long = self.cuts[-1] > _MAX_BLOCKS * self.block

        def run_batch(window_count: int, rng: np.random.Generator) -> Array:
            series_indices = rng.choice(
                len(self.sums.lengths), window_count, p=self.sums.series_weights
            )
            batch = (self._draw_normal_sums if is_long else self._draw_block_sums)(
                series_indices, rng
            )
            return count_verdicts(self.experiment.gate_plans, batch)

        return run_in_batches(
            run_batch, window_count, 2**18 // (len(self.cuts) + _MAX_BLOCKS), seed
        )

    def _draw_block_sums(
        self, series_indices: Array, rng: np.random.Generator
    ) -> CumulativeSumBatch:
        sums, block_length = self.sums, self.block
        full_block_counts, remainders = np.divmod(self.cuts, block_length)
        uniforms = rng.random((full_block_counts[-1] + 1, len(series_indices)))
        starts = sums.offsets[series_indices] + (uniforms * sums.lengths[series_indices]).astype(
            np.int64
        )

        def get_cumulative_sums(column: int, indices: Array) -> Array:
            prefix = sums.prefix[column]
            start_sums = prefix[starts]
            cumulative_blocks = np.zeros_like(start_sums)
            np.cumsum(
                prefix[block_length:][starts[:-1]] - start_sums[:-1],
                axis=0,
                out=cumulative_blocks[1:],
            )
            last_blocks = full_block_counts[indices]
            return (
                cumulative_blocks[last_blocks]
                - start_sums[last_blocks]
                + prefix[starts[last_blocks] + remainders[indices, None]]
            )

        return sums.build_batch(self.experiment.cuts, get_cumulative_sums)

    def _draw_normal_sums(
        self, series_indices: Array, rng: np.random.Generator
    ) -> CumulativeSumBatch:
        """Draw the difference and square sums jointly. The other sums are fixed at their means."""
        means, cholesky_factors = (
            moment[..., series_indices] for moment in self.sums.compute_moments(self.block)
        )

        sum_walk = draw_random_walk(self.cuts, len(series_indices), rng)

        def get_cumulative_sums(column: int, indices: Array) -> Array:
            cumulative_sums = means[column] * self.cuts[indices, None]
            if column < 2:
                cumulative_sums += cholesky_factors[column, 0] * sum_walk[indices]
            if column == 1:
                cumulative_sums += cholesky_factors[1, 1] * draw_random_walk(
                    self.cuts[indices], len(series_indices), rng
                )
            return cumulative_sums

        return self.sums.build_batch(self.experiment.cuts, get_cumulative_sums)

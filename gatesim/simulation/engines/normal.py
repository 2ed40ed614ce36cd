"""Windows of normal scores, drawn as their sums between the cuts."""

from functools import cache

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sufficient_statistics import SufficientStatistics
from gatesim.gates.batches import CumulativeSumBatch
from gatesim.inference.variance.cosine import get_block_edges
from gatesim.simulation.engines.engine import Experiment, count_verdicts, run_in_batches
from gatesim.simulation.processes.scores import NormalRows

_MAX_CUTS = 500  # with more, the covariance matrix costs more than drawing the rows


class NormalEngine:
    """Draws the block sums from their joint normal distribution, and assumes zero skewness.

    The within-block sum of squares is a scaled chi-square with the correct mean, which is exact for
    independent rows.
    """

    def __init__(self, experiment: Experiment, window_count: int) -> None:
        source = experiment.source
        assert isinstance(source, NormalRows)
        self.experiment, self.cuts = experiment, experiment.cuts
        if not source.is_independent:  # the sum of squares then depends on low frequencies
            self.cuts = np.union1d(experiment.cuts, get_block_edges(experiment.row_count))
        ends, self.lengths = self.cuts[1:], np.diff(self.cuts)
        sum_variances = source.compute_sum_variance(ends)
        covariance = (
            sum_variances[:, None]
            + sum_variances
            - source.compute_sum_variance(abs(ends[:, None] - ends))
        ) / 2
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        self.covariance_root = eigenvectors * np.sqrt(eigenvalues.clip(0))
        within_squares = (
            self.lengths * source.sd**2 - source.compute_sum_variance(self.lengths) / self.lengths
        )
        # The expected within-block sum of squares, up to each cut.
        self.mean_within_squares = np.concatenate([[0], within_squares.clip(0).cumsum()])

    @staticmethod
    def supports_experiment(experiment: Experiment) -> bool:
        is_small = len(experiment.cuts) <= _MAX_CUTS
        return isinstance(experiment.source, NormalRows) and is_small and not experiment.needs_rows

    @staticmethod
    def estimate_seconds(experiment: Experiment) -> float:
        return (len(experiment.cuts) + 24) * 2e-8 + 2 * experiment.evaluation_seconds

    def __call__(self, window_count: int, seed: np.random.SeedSequence) -> Array:
        return run_in_batches(self._run_batch, window_count, 2**17 // len(self.cuts), seed)

    def _run_batch(self, window_count: int, rng: np.random.Generator) -> Array:
        cuts, difference_sums = self.cuts, np.zeros((len(self.cuts), window_count))
        difference_sums[1:] = self.covariance_root @ rng.standard_normal(
            (len(self.lengths), window_count)
        )
        difference_sums += self.experiment.source.gain * cuts[:, None]
        squared_block_sums = np.diff(difference_sums, axis=0) ** 2

        @cache  # so that rules with the same looks see the same rows
        def draw_square_sums(cut_indices: tuple[int, ...]) -> Array:
            indices = np.array(cut_indices)
            gamma_shape = np.diff(cuts[indices] - indices, prepend=0)[:, None] / 2
            means = np.diff(self.mean_within_squares[indices], prepend=0)[:, None]
            scale = means / gamma_shape.clip(0.5)
            within_squares = rng.gamma(gamma_shape, scale, (len(indices), window_count))
            is_included = np.arange(len(squared_block_sums)) < indices[:, None]
            return is_included / self.lengths @ squared_block_sums + within_squares.cumsum(axis=0)

        def compute_statistics(indices: Array) -> SufficientStatistics:
            look_sums, square_sums = difference_sums[indices].T, draw_square_sums(tuple(indices)).T
            row_counts = np.broadcast_to(cuts[indices], look_sums.shape)
            return SufficientStatistics(
                row_counts,
                look_sums,
                square_sums,
                (3 * square_sums - 2 * look_sums**2 / row_counts) * look_sums / row_counts,
                row_counts,
            )

        return count_verdicts(
            self.experiment.gate_plans,
            CumulativeSumBatch(cuts, difference_sums, compute_statistics),
        )

"""Very long windows of a chain, drawn from the Brownian limit of their counts."""

from functools import cache

import numpy as np

from gatesim.core.arrays import LOSS, WIN, Array
from gatesim.core.sufficient_statistics import SufficientStatistics
from gatesim.gates.batches import CumulativeSumBatch
from gatesim.simulation.engines.engine import Experiment, count_verdicts, run_in_batches
from gatesim.simulation.engines.random_walk import draw_random_walk
from gatesim.simulation.processes.chain import Chain

# Effectively independent visits to the rarest state or outcome before the first look. The excess
# kurtosis of the counts is then about 0.01 or less.
_MIN_VISITS = 500


class DiffusionEngine:
    """An approximation whose cost does not grow with the window. Sweeps never use it."""

    def __init__(self, experiment: Experiment, window_count: int) -> None:
        assert isinstance(experiment.source, Chain)
        self.experiment, self.chain = experiment, experiment.source
        (sum_variance, covariance), (_, discordant_variance) = _compute_long_run_covariance(
            self.chain
        )
        self.sum_deviation = np.sqrt(sum_variance)
        self.loading = covariance / self.sum_deviation  # of the discordant count on the sum's walk
        self.residual_deviation = np.sqrt(max(discordant_variance - self.loading**2, 0))

    @staticmethod
    def supports_experiment(experiment: Experiment) -> bool:
        chain, plans = experiment.source, experiment.rule_plans
        if (
            not isinstance(chain, Chain)
            or experiment.needs_rows
            or any(plan.is_clustered for plan in plans)
        ):
            return False
        moduli = np.sort(abs(np.linalg.eigvals(chain.transition)))
        spectral_gap = 1 - (moduli[-2] if chain.state_count > 1 else 0)
        min_probability = min(
            chain.stationary[chain.stationary > 0].min(), *chain.outcome_probabilities[[WIN, LOSS]]
        )
        return min(plan.looks[0] for plan in plans) * min_probability * spectral_gap >= _MIN_VISITS

    @staticmethod
    def estimate_seconds(experiment: Experiment) -> float:
        return len(experiment.cuts) * 4e-8 + 2 * experiment.evaluation_seconds

    def __call__(self, window_count: int, seed: np.random.SeedSequence) -> Array:
        return run_in_batches(
            self._run_batch, window_count, 2**17 // len(self.experiment.cuts), seed
        )

    def _run_batch(self, window_count: int, rng: np.random.Generator) -> Array:
        cuts, chain = self.experiment.cuts, self.chain
        walk = draw_random_walk(cuts, window_count, rng)
        difference_sums = np.float32(self.sum_deviation) * walk + (
            chain.gain * cuts[:, None]
        ).astype(np.float32)

        @cache  # so that rules with the same looks see the same rows
        def draw_statistics(cut_indices: tuple[int, ...]) -> SufficientStatistics:
            indices = np.array(cut_indices)
            looks = cuts[indices]
            discordant = np.rint(
                chain.discordance * looks[:, None]
                + self.loading * walk[indices]
                + self.residual_deviation * draw_random_walk(looks, window_count, rng)
            ).astype(np.int32)
            # The difference sum has the parity of the discordant rows.
            look_sums = discordant - 2 * np.rint(
                (discordant - difference_sums[indices]) / 2
            ).astype(np.int32)
            return SufficientStatistics(
                np.broadcast_to(looks, look_sums.T.shape), look_sums.T, discordant.T
            )

        batch = CumulativeSumBatch(
            cuts, difference_sums, lambda indices: draw_statistics(tuple(indices))
        )
        return count_verdicts(self.experiment.gate_plans, batch)


def _compute_long_run_covariance(chain: Chain) -> Array:
    """Return the long-run covariance per row of the difference sum and the discordant count."""
    values = np.array([[0, 0], [1, 1], [-1, 1]]) - np.array([chain.gain, chain.discordance])
    state_means, identity = chain.emission @ values, np.eye(chain.state_count)
    # The sum of the transition matrix's positive powers, applied to centred values.
    future_sums = (
        np.linalg.solve(identity - chain.transition + chain.stationary, state_means) - state_means
    )
    lagged = (state_means.T * chain.stationary) @ future_sums
    return (values.T * chain.outcome_probabilities) @ values + lagged + lagged.T

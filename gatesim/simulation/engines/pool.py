"""Random windows of binary outcomes from a finite pool, drawn as counts between the cuts."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.gates.batches import CumulativeSumBatch
from gatesim.simulation.engines.engine import Experiment, count_verdicts, run_in_batches
from gatesim.simulation.processes.chain import Chain
from gatesim.simulation.recording import Recording
from gatesim.simulation.source import Pool


class PoolEngine:
    """Takes a pool's counts from the block sampler or a recording, and draws hypergeometrically."""

    def __init__(self, experiment: Experiment, window_count: int) -> None:
        from gatesim.simulation.engines.blocks.sampler import Sampler

        self.experiment, source = experiment, experiment.source
        if isinstance(source, Recording):
            differences = source.pair.compute_differences()
            self.size, self.sampler = len(differences), None
            self.pool_counts = np.array([[np.count_nonzero(differences)], [differences.sum()]])
        else:
            assert isinstance(source, Pool) and isinstance(source.stream, Chain)
            self.size = source.size
            self.sampler = Sampler.from_chain(
                source.stream, np.array([0, source.size]), window_count
            )

    @staticmethod
    def supports_experiment(experiment: Experiment) -> bool:
        source = experiment.source
        is_pool = isinstance(source, Recording) or (
            isinstance(source, Pool) and isinstance(source.stream, Chain)
        )
        return is_pool and source.scale.is_binary and not experiment.needs_rows

    @staticmethod
    def estimate_seconds(experiment: Experiment) -> float:
        return len(experiment.cuts) * 1e-7 + getattr(experiment.source, "size", 0) * 2e-12

    def __call__(self, window_count: int, seed: np.random.SeedSequence) -> Array:
        return run_in_batches(
            self._run_batch, window_count, min(2**20 // len(self.experiment.cuts), 8192), seed
        )

    def _run_batch(self, window_count: int, rng: np.random.Generator) -> Array:
        cuts = self.experiment.cuts
        if self.sampler:
            pool_counts = self.sampler.draw_paths(window_count, rng.bit_generator)[1]
        else:
            pool_counts = self.pool_counts.repeat(window_count, axis=1)
        discordant = pool_counts[0].astype(np.int64)
        wins = (pool_counts[0].astype(np.int64) + pool_counts[1]) // 2
        cumulative_counts = np.zeros((2, len(cuts), window_count), np.int32)
        for cut in range(1, len(cuts)):
            remaining_count = self.size - cuts[cut - 1]
            drawn_discordant = rng.hypergeometric(
                discordant, remaining_count - discordant, cuts[cut] - cuts[cut - 1]
            )
            drawn_wins = rng.hypergeometric(wins, discordant - wins, drawn_discordant)
            cumulative_counts[:, cut] = cumulative_counts[:, cut - 1] + (
                drawn_discordant,
                2 * drawn_wins - drawn_discordant,
            )
            discordant -= drawn_discordant
            wins -= drawn_wins
        return count_verdicts(
            self.experiment.gate_plans, CumulativeSumBatch.from_counts(cuts, *cumulative_counts)
        )

"""Draw a chain's windows a block at a time, and evaluate them from their cumulative counts."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.inference.variance.cosine import CosineVarianceEstimator
from gatesim.simulation.engines.engine import Experiment, build_tally
from gatesim.simulation.processes.chain import Chain

_MAX_LANES = 1056  # windows per batch; their paths must fit in the CPU cache


class BlockEngine:
    """Draws and evaluates windows in compiled code."""

    def __init__(self, experiment: Experiment, window_count: int) -> None:
        # Numba loads only when this engine is used.
        from gatesim.simulation.engines.blocks.packing import pack_plans
        from gatesim.simulation.engines.blocks.sampler import Sampler

        assert isinstance(experiment.source, Chain)
        self.row_count, self.plan_count = experiment.row_count, len(experiment.rule_plans)
        self.sampler = Sampler.from_chain(experiment.source, experiment.cuts, window_count)
        self.plans = pack_plans(
            experiment.rule_plans, experiment.cuts.tobytes(), self.sampler.discordant_range
        )

    @staticmethod
    def supports_experiment(experiment: Experiment) -> bool:
        source = experiment.source
        if not isinstance(source, Chain) or experiment.needs_rows:
            return False
        estimators = [plan.hac_test[0].estimator for plan in experiment.rule_plans if plan.hac_test]
        if not all(isinstance(estimator, CosineVarianceEstimator) for estimator in estimators):
            return False  # only that estimator is compiled
        return source.renewal == 1 or not any(plan.is_clustered for plan in experiment.rule_plans)

    @staticmethod
    def estimate_seconds(experiment: Experiment) -> float:
        return (
            len(experiment.cuts) / 2 + experiment.row_count / 2000
        ) * 4e-9 + experiment.evaluation_seconds

    def __call__(self, window_count: int, seed: np.random.SeedSequence) -> Array:
        from gatesim.simulation.engines.blocks.kernels.evaluation import Workspace, evaluate_lanes
        from gatesim.simulation.engines.blocks.kernels.tables import Lanes
        from gatesim.simulation.engines.blocks.kernels.windows import simulate_windows

        sampler, sums = self.sampler, np.zeros((self.plan_count, 2), np.int64)
        if sampler.is_single_draw and len(sampler.blocks.entries.alias) < window_count < 2**31:
            # The window counts of the outcomes are multinomial, which replaces individual draws.
            paths, probabilities = sampler.path_distribution
            counts = np.random.default_rng(seed).multinomial(window_count, probabilities)
            workspace = Workspace.from_sizes(self.plan_count, len(counts))
            evaluate_lanes(self.plans, paths, counts.astype(np.int32), workspace, sums)
        else:
            paths = sampler.allocate_paths(min(sampler.choose_lane_count(_MAX_LANES), window_count))
            counts = np.ones(paths.shape[2], np.int32)
            lanes = Lanes.from_sizes(len(counts), np.random.SFC64(seed))
            workspace = Workspace.from_sizes(self.plan_count, len(counts))
            simulate_windows(
                sampler.blocks, self.plans, lanes, window_count, paths, counts, workspace, sums
            )
        return build_tally(window_count, sums[:, 0], window_count * self.row_count - sums[:, 1])

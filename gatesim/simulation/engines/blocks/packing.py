"""Pack plans into the arrays that the kernels read."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.gates.rules.plan import RulePlan
from gatesim.inference.boundary import TABLE_LOCATION
from gatesim.inference.variance.cosine import CosineVarianceEstimator, get_block_edges
from gatesim.simulation.engines.blocks.kernels.evaluation import LOOK, PackedPlans
from gatesim.simulation.engines.blocks.kernels.hac import ESTIMATOR

_MAX_CRITICAL_VALUE = 1e20  # which no statistic reaches, and float32 holds
_RANGE_STEP = 32  # ranges are rounded outwards to this, so that cells share packed plans


class DiscordantRange(NamedTuple):
    """A window's mean discordant count, and the maximum deviation of its cumulative count."""

    mean: int
    half_width: int

    @classmethod
    def from_rounded(cls, mean: float, half_width: float) -> DiscordantRange:
        return cls(
            round(mean / _RANGE_STEP) * _RANGE_STEP, int(half_width / _RANGE_STEP + 2) * _RANGE_STEP
        )

    def compute_bounds(self, looks: Array) -> tuple[Array, Array]:
        centres = self.mean * looks // looks[-1]
        low, high = centres - self.half_width, centres + self.half_width
        return low.clip(0, looks), high.clip(0, looks)


@lru_cache(maxsize=16)
def pack_plans(
    plans: tuple[RulePlan, ...], cut_bytes: bytes, discordant_range: DiscordantRange
) -> PackedPlans:
    """Pack `plans` for paths with these cuts, whose discordant counts lie in `discordant_range`."""
    cuts = np.frombuffer(cut_bytes, np.int64)
    offsets = np.cumsum([0] + [len(plan.looks) for plan in plans])
    looks = np.zeros(offsets[-1], LOOK)
    looks["estimator"] = -1
    efficacy, futility = np.zeros((2, len(looks)), TABLE_LOCATION)
    tables = [np.empty(0, np.int32)]
    estimator_indices: dict[tuple[int | None, int], int] = {}  # by terms and row count
    for plan_index, plan in enumerate(plans):
        span = slice(*offsets[plan_index : plan_index + 2])
        ranges = discordant_range.compute_bounds(plan.looks)
        plan_looks = looks[span]
        plan_looks["plan"] = plan_index
        plan_looks["cut"] = np.searchsorted(cuts, plan.looks)
        plan_looks["min_difference_sum"] = plan.min_difference_sum
        plan_looks["saved_row_count"] = plan.row_count - plan.looks
        if efficacy_boundary := plan.build_efficacy_boundary(*ranges):
            parabolas = efficacy_boundary.parabolas
            plan_looks["curvature"] = parabolas["curvature"]
            plan_looks["offset"] = parabolas["offset"]
            plan_looks["min_difference_sum"] = np.maximum(
                plan.min_difference_sum, parabolas["min_difference_sum"]
            )
        for locations, boundary in (
            (efficacy, efficacy_boundary),
            (futility, plan.build_futility_boundary(*ranges)),
        ):
            if boundary:
                locations[span] = boundary.locations
                locations["start"][span] += sum(map(len, tables))
                tables.append(boundary.max_discordant)
        if plan.hac_test:
            test, levels = plan.hac_test
            for look, row_count, level in zip(plan_looks, plan.looks.tolist(), levels, strict=True):
                if row_count == 1:  # one row has no variance estimate, so no difference sum passes
                    look["min_difference_sum"] = 2
                    continue
                assert isinstance(test.estimator, CosineVarianceEstimator)
                key = test.estimator.terms, row_count
                look["estimator"] = estimator_indices.setdefault(key, len(estimator_indices))
                look["null_difference_sum"] = row_count * test.min_gain
                look["critical_value"] = min(
                    test.compute_critical_value(level, row_count), _MAX_CRITICAL_VALUE
                )
    estimators = np.zeros(len(estimator_indices), ESTIMATOR)
    for estimator, (terms, row_count) in zip(estimators, estimator_indices, strict=True):
        _fill_estimator(estimator, CosineVarianceEstimator(terms), row_count, cuts)
    order = np.lexsort((looks["estimator"], looks["cut"]))
    return PackedPlans(
        looks[order], efficacy[order], futility[order], np.concatenate(tables), estimators
    )


def _fill_estimator(
    estimator: np.void, cosine_estimator: CosineVarianceEstimator, row_count: int, cuts: Array
) -> None:
    weights, edges = cosine_estimator.get_weights(row_count), get_block_edges(row_count)
    term_count, block_count = weights.cosines.shape
    estimator["row_count"], estimator["block_count"] = row_count, block_count
    estimator["waiver_limit"] = weights.waiver_limit or np.nan
    estimator["term_counts"] = weights.low_term_count, term_count
    estimator["edge_cuts"][: block_count + 1] = np.searchsorted(cuts, edges)
    estimator["block_lengths"][:block_count] = np.diff(edges)
    estimator["averages"][:term_count] = weights.averages
    estimator["cosines"][:term_count, :block_count] = weights.cosines

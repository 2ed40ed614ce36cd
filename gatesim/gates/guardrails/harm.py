"""Tests that a challenger is worse on some rows or some metric, under one Holm correction."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sufficient_statistics import SufficientStatistics
from gatesim.gates.batches import RowBatch
from gatesim.gates.rules.plan import estimate_hac_error
from gatesim.gates.rules.rule import Rule
from gatesim.gates.scale import Scale
from gatesim.inference.binary_tests import is_significant
from gatesim.inference.hac_test import HacTTest
from gatesim.inference.multiplicity import adjust_holm

# If the paired test confirms harm with its variance multiplied by this, the HAC test cannot
# attribute it to autocorrelation. So no order of the rows can hide clear harm.
_CLEAR_HARM_INFLATION = 4.0
_MIN_SUPPORT = 5  # lower than for a promotion, since blocking is the safe error


class Hypotheses(NamedTuple):
    """Each window of `batch` is one hypothesis, at one entry of the table [window, column]."""

    window_indices: Array
    column_indices: Array
    batch: RowBatch
    scale: Scale
    max_drop: Any  # in the metric's unit: a scalar, or one for each
    confirms_drop: bool
    overrides_hac_test: bool = True  # see `_CLEAR_HARM_INFLATION`

    @property
    def entries(self) -> tuple[Array, Array]:
        return self.window_indices, self.column_indices


class HarmTable(NamedTuple):
    """The arrays are [window, column]. An entry without a hypothesis never blocks."""

    p_value: Array
    adjusted_p_value: Array
    dropped: Array
    undefined: Array
    blocks: Array


def run_harm_tests(
    groups: Sequence[Hypotheses], shape: tuple[int, int], rule: Rule, *, is_exact: bool
) -> HarmTable:
    """Unless `is_exact`, a p-value that cannot affect a verdict is left at 1."""
    is_tested, is_untested, dropped, undefined = np.zeros((4, *shape), bool)
    losses = [_compute_losses(group.batch, rule) for group in groups]
    for group, loss in zip(groups, losses, strict=True):
        batch, entries = group.batch, group.entries
        threshold = group.scale.compute_sum_above(group.max_drop, batch.row_count)
        dropped[entries], is_tested[entries] = loss.difference_sum >= threshold, group.confirms_drop
        is_untested[entries] = (
            not group.confirms_drop and batch.row_count >= rule.slice_check.min_rows
        )
        if batch.support is not None:
            # Rows of one class have no support, yet can show that their positives are missed.
            undefined[entries] = (batch.support == 0) & ~dropped[entries]
    p_values, alpha = np.ones(shape), rule.slice_check.alpha

    def fill_p_values(levels: Array | None) -> None:
        for group, loss in zip(groups, losses, strict=True):
            is_needed = np.ones(group.batch.window_count, bool)
            if (support := group.batch.support) is not None:
                is_needed &= (support == 0) | (support >= _MIN_SUPPORT)
            if levels is not None:
                group_levels = levels[group.window_indices] * group.confirms_drop
                paired_test = group.scale.build_paired_test(0.0)
                is_needed &= (group_levels > 0) & paired_test.can_reject(
                    loss, group_levels.clip(1e-300)
                )
            if len(indices := np.flatnonzero(is_needed)):
                entries = group.window_indices[indices], group.column_indices[indices]
                p_values[entries] = _compute_p_values(
                    group, loss.select_entries(indices), indices, rule
                )

    if is_exact:
        fill_p_values(None)
    else:
        first_levels = alpha / is_tested.sum(axis=1).clip(1)
        fill_p_values(first_levels)
        # Holm's later steps matter only where its first has rejected.
        has_rejection = (p_values < first_levels[:, None]).any(axis=1)
        if shape[1] > 1 and has_rejection.any():
            fill_p_values(alpha * has_rejection)
    # A p-value of 0 takes an entry out of Holm's correction.
    adjusted = np.where(is_tested, adjust_holm(p_values * is_tested), p_values)
    is_confirmed = is_tested & is_significant(adjusted, alpha)
    return HarmTable(p_values, adjusted, dropped, undefined, dropped & (is_confirmed | is_untested))


def _compute_losses(batch: RowBatch, rule: Rule) -> SufficientStatistics:
    """Return the statistics [window] of the champion's advantage."""
    statistics = batch.compute_statistics(np.array([batch.row_count]))
    statistics = statistics if rule.cluster else statistics._replace(by_cluster=None)
    return statistics.swap_models().select_entries(np.s_[:, 0])


def _compute_p_values(
    group: Hypotheses, loss: SufficientStatistics, indices: Array, rule: Rule
) -> Array:
    p_values, row_count = (
        group.scale.build_paired_test(0.0).compute_p_value(loss),
        group.batch.row_count,
    )
    if (estimator := rule.variance_estimator) is None:
        return p_values
    error = estimate_hac_error(estimator, group.batch, loss, indices, row_count)
    hac_p_values = HacTTest(estimator).compute_p_value(loss.difference_sum, error, row_count)
    if not group.overrides_hac_test:
        return np.maximum(p_values, hac_p_values)
    inflated_test = group.scale.build_paired_test(0.0, _CLEAR_HARM_INFLATION)
    return np.minimum(np.maximum(p_values, hac_p_values), inflated_test.compute_p_value(loss))

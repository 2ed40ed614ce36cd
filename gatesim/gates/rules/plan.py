"""A rule at one window size: its looks, and the tests at each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sufficient_statistics import SufficientStatistics
from gatesim.gates.batches import RowBatch, WindowBatch
from gatesim.gates.scale import PairedTest, Scale
from gatesim.inference.binary_tests import BinaryTest, is_significant
from gatesim.inference.boundary import Boundary, build_boundary
from gatesim.inference.hac_test import HacTTest
from gatesim.inference.ratio_test import RatioTest
from gatesim.inference.variance.estimator import VarianceEstimator

MIN_SUPPORT = 10  # rows of the rarer class; with fewer, a variance estimate is unreliable
_MIN_TABLE_WINDOWS = 300  # for more windows, a table is faster than a p-value for each


class RuleVerdicts(NamedTuple):
    """For each window: whether it passes, and the index of the look at which it stops."""

    passed: Array
    look_index: Array


@dataclass(frozen=True, eq=False)
class RulePlan:
    """A look passes if its difference sum is large enough, every test rejects, and every function
    returns true. Each test comes with its level at every look.
    """

    looks: Array  # the row count at each look
    min_difference_sum: Array
    tests: tuple[tuple[PairedTest, Array], ...] = ()
    hac_test: tuple[HacTTest, Array] | None = None
    futility: tuple[PairedTest, Array] | None = None  # a window that fails this test stops
    functions: tuple[Callable[[Array], Array], ...] = ()  # from rows [window, row] to verdicts
    is_clustered: bool = False
    # With a relative amount, a plan for each part of the rule. They replace this one wherever the
    # champion's rows are known. Simulated differences have a known champion's value instead.
    relative_parts: tuple[RulePlan, ...] = ()
    min_gain_share: float = 0.0  # of such a part; see `RowBatch.subtract_share`
    margin_share: float = 0.0  # of such a part, applied to the champion's value at the first look

    @property
    def row_count(self) -> int:
        return int(self.looks[-1])

    @property
    def min_gain(self) -> float:
        return max((test.min_gain for test, _ in self.tests), default=0.0)

    @cached_property
    def cuts(self) -> Array:
        """The row counts at which this plan needs the cumulative difference sum."""
        looks, test = self.looks, self.hac_test
        edges = map(test[0].estimator.get_block_edges, looks.tolist()) if test else []
        return np.unique(np.concatenate([[0], looks, *edges]))

    @property
    def reads_only_statistics(self) -> bool:
        """Whether the statistics of independent rows at its looks determine every verdict."""
        return not (self.hac_test or self.functions or self.is_clustered)

    @property
    def has_costly_tests(self) -> bool:
        return bool(self.hac_test or self.functions)

    @property
    def min_support(self) -> int:
        return MIN_SUPPORT if self.tests else 1

    def truncate_rows(self, row_count: int) -> RulePlan:
        """Return the plan with only the looks that `row_count` rows complete."""
        if row_count >= self.row_count:
            return self
        count = int(np.searchsorted(self.looks, row_count, side="right"))
        return replace(
            self,
            looks=self.looks[:count],
            min_difference_sum=self.min_difference_sum[:count],
            tests=tuple((test, levels[:count]) for test, levels in self.tests),
            hac_test=self.hac_test and (self.hac_test[0], self.hac_test[1][:count]),
            futility=self.futility and (self.futility[0], self.futility[1][:count]),
            relative_parts=tuple(part.truncate_rows(row_count) for part in self.relative_parts),
        )

    def compute_statistics(self, batch: WindowBatch) -> SufficientStatistics:
        """Return the statistics [window, look], by cluster only if this plan tests clusters."""
        statistics = batch.compute_statistics(self.looks)
        return statistics if self.is_clustered else statistics._replace(by_cluster=None)

    def with_min_gain_share(self, share: float) -> RulePlan:
        """Return this plan of one test, for a `min_gain` of `share` times the champion's value."""

        def convert_test(test: PairedTest, levels: Array) -> tuple[PairedTest, Array]:
            if isinstance(test, BinaryTest):
                return RatioTest.from_binary_test(test, share), levels
            return test, levels

        return replace(
            self,
            min_difference_sum=Scale(is_binary=False).compute_sum_above(self.min_gain, self.looks),
            tests=tuple(convert_test(*test) for test in self.tests),
            futility=self.futility and convert_test(*self.futility),
            min_gain_share=share,
        )

    def bind_batch(self, batch: WindowBatch) -> list[BoundRulePlan]:
        """Return the plans that must all pass, each with the rows that it tests."""
        if not (self.relative_parts and isinstance(batch, RowBatch)) or batch.sample is None:
            return [BoundRulePlan(self, batch, self.compute_statistics(batch))]
        scale, bound_plans = Scale(is_binary=batch.sample.is_binary), []
        for part in self.relative_parts:
            part_batch = batch
            if part.min_gain_share:
                part_batch = batch.subtract_share(part.min_gain_share, part.min_gain)
            elif part.margin_share:
                champion_values = batch.truncate_rows(int(self.looks[0])).compute_values(0)
                margins = part.margin_share * abs(champion_values[:, None])
                part = replace(
                    part, min_difference_sum=scale.compute_sum_at_least(margins, self.looks)
                )
            bound_plans.append(BoundRulePlan(part, part_batch, part.compute_statistics(part_batch)))
        return bound_plans

    def evaluate_batch(self, batch: WindowBatch) -> RuleVerdicts:
        """A look passes if it passes every plan of `bind_batch`."""
        bound_plans = self.bind_batch(batch)
        (first, _, first_statistics), *others = bound_plans
        passed = first._run_paired_tests(first_statistics)
        stopped = first.detect_futility(first_statistics)
        for plan, _, statistics in others:
            passed &= plan._run_paired_tests(statistics)
            stopped |= plan.detect_futility(statistics)
        stopped[:, -1] = True
        if costly_plans := [bound for bound in bound_plans if bound.plan.has_costly_tests]:
            # These run only where no cheaper test has determined the verdict.
            last_look = stopped.argmax(axis=1)
            for look in np.flatnonzero(passed.any(axis=0)).tolist():
                indices = np.flatnonzero(passed[:, look] & (last_look >= look))
                for plan, plan_batch, statistics in costly_plans:
                    is_passing = plan._run_costly_tests(plan_batch, statistics, indices, look)
                    passed[indices, look] = is_passing
                    indices = indices[is_passing]
                last_look[indices] = look
        if len(self.looks) == 1:
            return RuleVerdicts(passed[:, 0], np.zeros(len(passed), np.int64))
        final_looks = (stopped | passed).argmax(axis=1)
        return RuleVerdicts(passed[np.arange(len(final_looks)), final_looks], final_looks)

    def compute_p_value(self, batch: WindowBatch) -> float:
        """Return the largest p-value of a plan with one look, on a batch of one window."""
        p_values, window = [], np.zeros(1, np.int64)
        for plan, plan_batch, statistics in self.bind_batch(batch):
            statistics = statistics.select_entries(np.s_[:, 0])
            p_values += [test.compute_p_value(statistics) for test, _ in plan.tests]
            if plan.hac_test:
                test, row_count = plan.hac_test[0], plan.row_count
                error = estimate_hac_error(
                    test.estimator, plan_batch, statistics, window, row_count
                )
                p_values.append(test.compute_p_value(statistics.difference_sum, error, row_count))
            if statistics.support is not None and statistics.support[0] < plan.min_support:
                return 1.0
        return float(np.max(p_values))

    def detect_futility(self, statistics: SufficientStatistics) -> Array:
        """Return whether the rule stops for futility, [window, look]."""
        if not self.futility:
            return np.zeros_like(statistics.difference_sum, bool)
        test, levels = self.futility
        return ~is_significant(test.compute_p_value(statistics), levels)

    def build_efficacy_boundary(
        self, min_discordant: Array, max_discordant: Array
    ) -> Boundary | None:
        """Return the binary tests as tables, for looks with this range of discordant rows."""
        tests: Any = self.tests
        return build_boundary(tests, self.looks, min_discordant, max_discordant) if tests else None

    def build_futility_boundary(
        self, min_discordant: Array, max_discordant: Array
    ) -> Boundary | None:
        """The same for the futility test."""
        test: Any = self.futility
        return build_boundary((test,), self.looks, min_discordant, max_discordant) if test else None

    def _run_paired_tests(self, statistics: SufficientStatistics) -> Array:
        """Return whether the sum is large enough and every paired test rejects, [window, look]."""
        passed = statistics.difference_sum >= self.min_difference_sum
        if statistics.support is not None:
            passed &= statistics.support >= self.min_support
        if self.tests and self._should_use_table(statistics):
            discordant = statistics.square_sum
            boundary = self.build_efficacy_boundary(discordant.min(axis=0), discordant.max(axis=0))
            assert boundary
            return passed & boundary.is_passing(statistics.difference_sum, discordant)
        for test, levels in self.tests:
            if passed.size > _MIN_TABLE_WINDOWS:
                passed &= test.can_reject(statistics, levels)
            indices = np.nonzero(passed)
            p_values = test.compute_p_value(statistics.select_entries(indices))
            passed[indices] = is_significant(p_values, levels[indices[1]])
        return passed

    def _should_use_table(self, statistics: SufficientStatistics) -> bool:
        sums = statistics.difference_sum
        is_binary = isinstance(self.tests[0][0], BinaryTest) and sums.dtype.kind == "i"
        return is_binary and not self.is_clustered and len(sums) > _MIN_TABLE_WINDOWS

    def _run_costly_tests(
        self, batch: WindowBatch, statistics: SufficientStatistics, window_indices: Array, look: int
    ) -> Array:
        row_count, passed = int(self.looks[look]), np.ones(len(window_indices), bool)
        if self.hac_test and len(window_indices):
            test, levels = self.hac_test
            selected = statistics.select_entries(np.s_[:, look]).select_entries(window_indices)
            error = estimate_hac_error(test.estimator, batch, selected, window_indices, row_count)
            passed = test.is_passing(selected.difference_sum, error, row_count, levels[look])
        for function in self.functions:
            assert isinstance(batch, RowBatch)
            if passed.any():
                indices, values = window_indices[passed], batch.truncate_rows(row_count).differences
                passed[passed] = function(
                    values if len(indices) == len(values) else values[indices]
                )
        return passed


class BoundRulePlan(NamedTuple):
    """A plan, with the windows that it tests and their statistics [window, look]."""

    plan: RulePlan
    batch: WindowBatch
    statistics: SufficientStatistics


def estimate_hac_error(
    estimator: VarianceEstimator,
    batch: WindowBatch,
    statistics: SufficientStatistics,
    window_indices: Array,
    row_count: int,
) -> Array:
    """Return the standard error of these windows' sums. `statistics` are theirs at `row_count`."""
    independent_variance = statistics.row_variance
    if statistics.by_cluster:
        independent_variance = np.maximum(independent_variance, statistics.variance)
    block_sums = batch.compute_block_sums(window_indices, estimator.get_block_edges(row_count))
    return estimator.estimate_standard_error(block_sums, row_count, independent_variance)


def merge_cuts(plans: Iterable[RulePlan]) -> Array:
    return np.unique(np.concatenate([plan.cuts for plan in plans]))

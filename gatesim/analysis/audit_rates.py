"""Whole gates' rates on one history: replayed, resampled, and between equal models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gatesim.analysis.audit_windows import AuditWindow
from gatesim.analysis.history import check_history_length, is_one_sided
from gatesim.analysis.joint_rates import AuditedGate, estimate_joint_rate, select_joint_pairs
from gatesim.analysis.rates import (
    Rate,
    Rejection,
    add_history_errors,
    estimate_rejections,
    estimate_rule_rates,
)
from gatesim.core.arrays import Array
from gatesim.core.errors import ImpossibleProcessError
from gatesim.core.sample import Sample
from gatesim.gates.checks import Check
from gatesim.gates.rules.rule import DEFAULT_ALPHA, Rule
from gatesim.simulation.engines.engine import PROMOTED, SQUARED_ERROR, WINDOWS, Experiment
from gatesim.simulation.engines.replay import (
    estimate_replay_errors,
    replay_recording,
    replay_row_ranges,
)
from gatesim.simulation.history import History
from gatesim.simulation.recording import Recording, list_window_checks
from gatesim.simulation.resampling import BlockBootstrap
from gatesim.simulation.source import Window

_MAX_WINDOW_COUNT = 40_000
_MAX_CALENDAR_WINDOWS, _MIN_CALENDAR_WINDOWS = 600, 40  # over all pairs, and for each
_ROUNDING_SEGMENT_COUNT = 8  # a model's precision may change during a history


class GateRates(NamedTuple):
    """A rate that the history cannot support is None."""

    promotion: Rate | None
    false_promotion: Rate | None
    rejection: Rejection


@dataclass(frozen=True)
class AuditSources:
    sample: Sample
    recordings: list[Recording]  # the champion against each challenger: for the observed rates
    observed_history: History  # of those pairs: for the predicted rates
    null_history: History | None  # of the closest pairs, if they can show false promotion
    seed: int

    @classmethod
    def from_sample(cls, sample: Sample, history: History, seed: int) -> AuditSources:
        """`history` holds every pair of the sample's models."""
        challengers = range(1, len(sample.names))[: sample.challenger_count]
        pairs = [pair for model in challengers if len(pair := sample.select_pair(0, model))]
        # As in `decide`, each window is given whole, so later rows can contradict an early pass.
        recordings = [
            Recording(pair, list_window_checks(pair, _ROUNDING_SEGMENT_COUNT) | {Check.REVERSAL})
            for pair in pairs
        ]
        observed = history
        if len(sample.names) > 2:
            observed = History.from_pairs(pairs or [sample.select_pair(1, 2)], history.scale)
        null = history.without_checks.closest_pairs
        has_null = not (check_history_length(null) or is_one_sided(history))
        return cls(sample, recordings, observed, null if has_null else None, seed)

    def replay_gates(
        self, gates: Sequence[AuditedGate], window: AuditWindow, step: np.timedelta64 | None = None
    ) -> list[tuple[int, Rate | None]]:
        """Return each gate's count of real windows, and the share of them that it promotes."""
        results: dict[AuditedGate, tuple[int, Rate | None]] = {}
        for count in {gate.challenger_count for gate in gates}:
            group = [gate for gate in gates if gate.challenger_count == count]
            contests = [[recording] for recording in self.recordings]
            if count > 1:
                select_joint_pairs(group[0], self.sample)
                contests = [self.recordings[:count]]
            max_count = max(_MAX_CALENDAR_WINDOWS // max(len(contests), 1), _MIN_CALENDAR_WINDOWS)
            tallies = [
                _replay_contest(contest, group, window, step, max_count) for contest in contests
            ]
            # The pairs share the champion, so averaging over them is taken to remove no error.
            totals = sum(tallies, np.zeros((len(group), 3))).tolist()
            for gate, (window_count, promoted_count, error) in zip(group, totals, strict=True):
                rate = window_count and Rate(promoted_count / window_count, error / window_count)
                results[gate] = int(window_count), rate or None
        return [results[gate] for gate in gates]

    def simulate_gates(
        self, gates: Sequence[AuditedGate], window: AuditWindow, gain: float | None = None
    ) -> list[GateRates]:
        """Return the rates on resampled windows, at `gain` or else at the history's own gaps.

        Among several challengers, one has `gain`, and false promotion is Bonferroni's bound.
        """
        history = self.observed_history
        rules = tuple(gate.pair_rule.resolve_amounts(history.scale) for gate in gates)
        null_rates = self._estimate_null_rates(rules, window)
        try:
            rates, rejections = self._estimate_pair_rates(rules, window, gain)
        except ImpossibleProcessError:  # no challenger is that much better
            rates, rejections = [], [Rejection()] * len(gates)
        unit_count = window.row_count / history.rows_per_unit
        dependence = (self.null_history or history).dependence
        gap_error = (window.row_count / history.row_count) ** 0.5 if gain is None else 0.0
        results = []
        for index, (gate, rule) in enumerate(zip(gates, rules, strict=True)):
            rate, count = rates[index] if rates else Rate(0.0), gate.challenger_count
            if count > 1 and gain is None:
                block_length = self._get_block_length(window.row_count)
                block_rows = round(block_length * history.rows_per_unit)
                rate = estimate_joint_rate(
                    gate, self.sample, window.row_count, block_rows, self.seed
                )
            rate, null_rate = add_history_errors(
                rate,
                null_rates.get(rule, Rate(DEFAULT_ALPHA)),
                dependence.compute_degrees_of_freedom(unit_count),
                gap_error,
            )
            null_rate = Rate(min(count * null_rate.value, 1.0), count * null_rate.error)
            results.append(
                GateRates(
                    rate if rates else None, null_rate if null_rates else None, rejections[index]
                )
            )
        return results

    def _get_block_length(self, row_count: int, gain: float | None = None) -> int:
        """At its own gap, blocks as long as the window keep a history's good and bad segments."""
        history = self.observed_history
        dependence, unit_count = history.dependence, int(row_count / history.rows_per_unit)
        if gain is not None or history.is_independent:
            return dependence.block_length
        return max(dependence.block_length, min(unit_count, dependence.unit_count // 8))

    def _estimate_pair_rates(
        self, rules: tuple[Rule, ...], window: AuditWindow, gain: float | None
    ) -> tuple[list[Rate], list[Rejection]]:
        history = self.observed_history
        if gain is None or history.scale.is_mean:
            checked = unchecked = history.with_gain(gain)
        else:  # a gain does not determine the predictions, so the checks see the history's own
            checked, unchecked = history, history.without_checks.with_gain(gain)

        def build_experiment(source: History, row_count: int) -> Experiment:
            bootstrap = BlockBootstrap(source, self._get_block_length(row_count, gain))
            checks = source.checks | {Check.REVERSAL}
            return Experiment(bootstrap, rules, row_count, stated_checks=checks)

        rejections = estimate_rejections(build_experiment(checked, window.row_count), self.seed)
        rates = self._average_rates(lambda count: build_experiment(unchecked, count), window)
        return [
            rate.apply_rejection(rejection.rate)
            for rate, rejection in zip(rates, rejections, strict=True)
        ], rejections

    def _estimate_null_rates(
        self, rules: tuple[Rule, ...], window: AuditWindow
    ) -> dict[Rule, Rate]:
        """Return each rule's own rate at its `min_gain`. A gate's checks cannot raise it."""
        if self.null_history is None:
            return {}
        rates: dict[Rule, Rate] = {}
        for gain in {rule.null_gain for rule in rules}:
            group = tuple(rule for rule in rules if rule.null_gain == gain)
            try:
                null = BlockBootstrap.from_history(self.null_history, gain)
            except ImpossibleProcessError:  # no challenger is that much worse
                rates |= dict.fromkeys(group, Rate(0.0))
                continue
            group_rates = self._average_rates(partial(Experiment, null, group), window)
            rates |= dict(zip(group, group_rates, strict=True))
        return rates

    def _average_rates(
        self, build_experiment: Callable[[int], Experiment], window: AuditWindow
    ) -> list[Rate]:
        """Return each rule's mean rate over the window's sizes."""
        rates = [
            estimate_rule_rates(
                build_experiment(row_count), self.seed, max_window_count=_MAX_WINDOW_COUNT
            )
            for row_count in window.simulated_row_counts
        ]
        return [Rate(*rate) for rate in np.mean(rates, axis=0).tolist()]


def _replay_contest(
    recordings: Sequence[Recording],
    gates: Sequence[AuditedGate],
    window: AuditWindow,
    step: np.timedelta64 | None,
    max_calendar_count: int,
) -> Array:
    """Return [gate, (windows, promotions, error of the promotions)] for competing challengers."""
    if window.duration is None and len(recordings) == 1:
        rules = tuple(gate.pair_rule for gate in gates)
        tally = replay_recording(recordings[0], rules, window.row_count, Window("contiguous"))
        errors = np.sqrt(tally[:, SQUARED_ERROR]) * tally[:, WINDOWS]
        return np.column_stack([tally[:, WINDOWS], tally[:, PROMOTED], errors])
    pair = recordings[0].pair
    if not len(ranges := window.list_row_ranges(pair, step)):
        return np.zeros((len(gates), 3))
    if window.duration and len(ranges) > max_calendar_count:  # each size needs its own plan
        rng = np.random.default_rng(0)  # even thinning would select one weekday or hour
        ranges = ranges[np.sort(rng.choice(len(ranges), max_calendar_count, replace=False))]
    promoted = replay_row_ranges(recordings, [(gate.rule, gate.tries) for gate in gates], ranges)
    errors = estimate_replay_errors(promoted, len(window.list_row_ranges(pair)))
    return len(ranges) * np.column_stack([np.ones(len(gates)), promoted.mean(axis=1), errors])

"""Promotion rates on one source: exact where that is fast, and otherwise simulated.

A gate's rate is its rule's, from the fastest engine, times the share of passes that its checks
accept, from the row engine.
"""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from gatesim.core import limits
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Message, Notice, format_option
from gatesim.gates.checks import NO_CHECKS, Check
from gatesim.simulation.engines.engine import PROMOTED, Experiment, compute_binomial_error
from gatesim.simulation.engines.exact import ExactEngine
from gatesim.simulation.engines.rows import RowEngine
from gatesim.simulation.engines.select import choose_engine

Method = Literal["simulate", "exact", "quickest"]
MAX_WINDOW_COUNT = 200_000
_BUDGET_SECONDS = 0.15  # by the engines' cost model, for one rate
_CHECKED_ROW_BUDGET, _CHECKED_WINDOW_RANGE = 2_000_000, (40, 2000)


class Rate(NamedTuple):
    """A share of windows, with its standard error, which is 0 if it is exact."""

    value: float
    error: float = 0.0

    @classmethod
    def from_counts(cls, count: int, window_count: int) -> Rate:
        """Its error is never 0, even if `count` is."""
        error = compute_binomial_error((count + 0.5) / (window_count + 1), window_count)
        return cls(count / window_count, float(error))

    def add_probit_error(self, probit_error: float) -> Rate:
        probit = ndtri(np.clip(self.value, 1e-4, 1 - 1e-4))
        added_error = (ndtr(probit + probit_error) - ndtr(probit - probit_error)) / 2
        return Rate(self.value, float(np.hypot(self.error, added_error)))

    def apply_rejection(self, rejection: Rate) -> Rate:
        """Return this rate of passes, without the share of them that is rejected."""
        accepted = 1 - rejection.value
        error = np.hypot(self.error * accepted, self.value * rejection.error)
        return Rate(self.value * accepted, float(error))


class Rejection(NamedTuple):
    """The share of a rule's passes that a gate's checks reject, and the check that rejects most."""

    rate: Rate = Rate(0.0)
    check: Check | None = None

    def to_notice(self, rule_name: str, row_count: int) -> Notice:
        parameters = {"rule": rule_name, "row_count": row_count, "share": self.rate.value}
        return Notice("rejected_passes", {"check": self.check, **parameters})


def get_pilot_window_count(window_count: int) -> int:
    return min(max(window_count // 16, 250), window_count)


def get_checked_window_count(row_count: int) -> int:
    """Return how many windows to simulate with all their columns."""
    return int(np.clip(_CHECKED_ROW_BUDGET // row_count, *_CHECKED_WINDOW_RANGE))


def estimate_rule_rates(
    experiment: Experiment,
    seed: int,
    method: Method = "quickest",
    max_window_count: int = MAX_WINDOW_COUNT,
    *,
    is_pilot: bool = False,
) -> list[Rate]:
    """Return the share of windows that each rule passes. A seed always gives the same rates.

    A pilot rate uses fewer windows, and only guides a search.
    """
    experiment = replace(experiment, stated_checks=NO_CHECKS)
    engine = choose_engine(experiment, method, may_approximate=True)
    if engine is ExactEngine:
        return [Rate(float(rate)) for rate in ExactEngine(experiment, 1)()[:, PROMOTED]]
    budget = _BUDGET_SECONDS * len(experiment.rules) / engine.estimate_seconds(experiment)
    window_count = int(min(max(budget, min(4000, 10 * budget), 500), max_window_count))
    window_count = get_pilot_window_count(window_count) if is_pilot else window_count
    tally = engine(experiment, window_count)(window_count, np.random.SeedSequence(seed))
    return [Rate.from_counts(count, window_count) for count in tally[:, PROMOTED].tolist()]


def estimate_rejections(experiment: Experiment, seed: int) -> list[Rejection]:
    """Return what the experiment's checks do to each rule's passes."""
    if not experiment.has_checks:
        return [Rejection()] * len(experiment.rules)
    if experiment.row_count > limits.MAX_CHECKED_ROWS:
        check = min(check for plan in experiment.gate_plans for check in plan.checks)
        raise GatesimError(
            t"cannot simulate {check} on windows of {experiment.row_count:,} rows, past the limit "
            t"of {limits.MAX_CHECKED_ROWS:,}. {suggest_check_removal(check)}"
        )
    window_count = get_checked_window_count(experiment.row_count)
    engine = RowEngine(experiment, window_count)
    counts = engine.count_rejections(window_count, np.random.SeedSequence(seed)).tolist()
    return [
        Rejection(
            Rate.from_counts(rejected_count, passed_count) if passed_count else Rate(0.0),
            list(Check)[int(np.argmax(check_counts))] if rejected_count else None,
        )
        for passed_count, rejected_count, *check_counts in counts
    ]


def suggest_check_removal(check: Check) -> Message:
    """Return the sentence that says how to run the rest of a gate without `check`."""
    fixes = {
        Check.SLICES: t"omit {format_option('slices')} and any 'slices' in the gate file",
        Check.BALANCED_ACCURACY: t"state {format_option('metric', 'accuracy')}",
        Check.GUARDRAILS: t"omit {format_option('guardrails')} and any in the gate file",
        Check.ROUNDING: t"store both models' results at full precision",
    }
    return Message(t"For the gate without it, {fixes.get(check, 'use a rule with one look')}.")


def add_history_errors(
    power: Rate, false_promotion: Rate, degrees_of_freedom: float, gain_error: float = 0.0
) -> tuple[Rate, Rate]:
    """Add the uncertainty of a finite history: a variance with `degrees_of_freedom`, and a gain
    whose error is `gain_error` times a window's standard deviation.
    """
    deviation_error = np.sqrt(0.5 / degrees_of_freedom)
    power_z, null_z = ndtri(np.clip([power.value, false_promotion.value], 1e-4, 1 - 1e-4))
    return (
        power.add_probit_error(float(np.hypot((power_z - null_z) * deviation_error, gain_error))),
        false_promotion.add_probit_error(float(max(abs(null_z), 0.5) * deviation_error)),
    )

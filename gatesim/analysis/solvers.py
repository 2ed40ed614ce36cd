"""Solve a `PowerModel` for the window size, the smallest gain, or the margin."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, partial
from math import ceil
from typing import NamedTuple

import numpy as np

from gatesim.analysis.power import PowerModel
from gatesim.analysis.rates import Method, Rate, Rejection, suggest_check_removal
from gatesim.analysis.search import (
    UnreachablePowerError,
    compute_normal_size,
    find_crossing,
    list_dip_probes,
    search_simulated_size,
    skip_dips,
)
from gatesim.core import limits
from gatesim.core.errors import GatesimError, ImpossibleProcessError
from gatesim.gates.rules.kinds import Margin
from gatesim.gates.rules.rule import Rule
from gatesim.io.progress import report_progress
from gatesim.simulation.engines.exact import ExactEngine
from gatesim.simulation.engines.select import choose_engine
from gatesim.simulation.processes.chain import Chain

_PROBING_WORK = 30_000_000
_KNOT_RATIO = 2  # between the sizes at which the checks are simulated
_MAX_ROUNDING_STEPS = 10
_MAX_CHECKED_RATIO = 16  # of a gate's size to its rule's


class WindowSize(NamedTuple):
    row_count: int
    error: float
    power: Rate  # of the whole gate
    rejection: Rejection


def solve_row_count(model: PowerModel, rule: Rule, gain: float) -> WindowSize:
    """Find the size for the rule alone, and then increase it for what the checks reject."""
    with report_progress("window sizes tried") as advance:
        row_count, error, method = _search_rule_size(model, rule, gain, advance)
        rejection = model.estimate_rejection(gain, rule, row_count)
        if rejection.check:
            return _search_gate_size(model, rule, gain, row_count, rejection)
    power = model.estimate_rule_rate(gain, rule, row_count, method)
    return WindowSize(row_count, error, power.apply_rejection(rejection.rate), rejection)


def round_row_count(row_count: float, error: float, direction: Callable[[float], int]) -> int:
    """Round to the first digit of `error`, but keep two significant digits."""
    unit = 10 ** int(np.log10(max(min(error, row_count / 10), 1)))
    return max(direction(row_count / unit) * unit, 1)


def round_size_up(
    model: PowerModel, rule: Rule, gain: float, size: WindowSize, error: float
) -> WindowSize:
    """Return the next round size that has the target power, or else `size`."""
    if model.find_size_step(gain, rule, size.row_count) > 1:
        return size
    row_count = size.row_count - 1
    for _ in range(_MAX_ROUNDING_STEPS):  # power can dip as the rows increase
        if (row_count := round_row_count(row_count + 1, error, ceil)) > limits.MAX_ROWS:
            break
        # Checks are slow to simulate, and their rate changes little over so few rows.
        power = model.estimate_rule_rate(gain, rule, row_count).apply_rejection(size.rejection.rate)
        if power.value >= model.request.power:
            return size._replace(row_count=row_count, power=power)
    return size


def _search_rule_size(
    model: PowerModel, rule: Rule, gain: float, advance: Callable[[float], object]
) -> tuple[int, float, Method]:
    target, stream = model.request.power, model.get_stream(gain)
    margins = [float(part.margin or 0) for part in rule.parts if isinstance(part, Margin)]
    threshold = max([rule.null_gain, *margins])
    if gain <= threshold:
        raise GatesimError(
            f"no size exists: {rule.title} promotes only for a gap above {threshold:g}, so more "
            f"rows do not raise its power at a gain of {gain:g}. Ask for a larger gain."
        )
    guess, shared_rule = 1000, rule.scale_alpha(1 / model.request.challengers)
    for _ in range(2):
        inflation = float(stream.compute_inflation(guess))
        guess = compute_normal_size(
            stream.variance, inflation, shared_rule, gain - threshold, target
        )
    is_exact = choose_engine(model.build_experiment(gain, rule, guess), "quickest") is ExactEngine
    method: Method = "simulate"
    if is_exact:
        method = "exact" if isinstance(stream, Chain) else "quickest"

    @cache
    def get_rate(row_count: int, is_pilot: bool = False) -> Rate:
        advance(1)
        return model.estimate_rule_rate(gain, rule, row_count, method, is_pilot)

    if not is_exact:
        max_row_count = limits.MAX_ROWS
        if rule.has_part("function"):  # its power need not increase, and every row costs time
            max_row_count = min(max(100 * guess, 100_000), limits.MAX_ROWS)
        step = model.find_size_step(gain, rule, guess)
        get_pilot_rate = partial(get_rate, is_pilot=True)
        size = search_simulated_size(get_rate, get_pilot_rate, target, guess, step, max_row_count)
        return *size, method
    row_count = find_crossing(lambda size: get_rate(size).value, target, guess)
    if isinstance(stream, Chain):
        work = ExactEngine.estimate_work(model.build_experiment(gain, rule, row_count))
        list_probes = partial(
            list_dip_probes,
            rule,
            span=int(4 / (gain - threshold)) + 8,
            budget=int(np.clip(_PROBING_WORK / (work + 1), 3, 1000)),
            is_rough=stream.discordance > 0.4,
        )
        row_count = skip_dips(lambda size: get_rate(size).value, target, row_count, list_probes)
    return row_count, 0.0, method


def _search_gate_size(
    model: PowerModel, rule: Rule, gain: float, rule_size: int, rejection: Rejection
) -> WindowSize:
    """The checks are slow, so they are simulated at a few sizes and interpolated between them."""
    target, step = model.request.power, model.find_size_step(gain, rule, rule_size)
    max_ratio = min(_MAX_CHECKED_RATIO, limits.MAX_CHECKED_ROWS / rule_size)
    max_row_count = rule_size * _KNOT_RATIO ** int(np.emath.logn(_KNOT_RATIO, max_ratio) + 1e-9)

    # More rows make a block of real harm more certain, and only a false block less so.
    if rejection.rate.value > 1 - target and max_row_count > rule_size:
        larger = model.estimate_rejection(gain, rule, rule_size * _KNOT_RATIO).rate
        if larger.value >= rejection.rate.value - rejection.rate.error:
            max_row_count = rule_size * _KNOT_RATIO

    def interpolate_rejection(row_count: int) -> Rate:
        position = max(float(np.emath.logn(_KNOT_RATIO, row_count / rule_size)), 0.0)
        knots = int(position + 1e-9), int(np.ceil(position - 1e-9))
        low, high = (
            np.array(model.estimate_rejection(gain, rule, rule_size * _KNOT_RATIO**knot).rate)
            for knot in knots
        )
        return Rate(*(low + (high - low) * (position - knots[0])).tolist())

    def get_rate(row_count: int, is_pilot: bool = False) -> Rate:
        rate = model.estimate_rule_rate(gain, rule, row_count, "simulate", is_pilot)
        return rate.apply_rejection(interpolate_rejection(row_count))

    assert rejection.check
    try:
        row_count, error = search_simulated_size(
            get_rate, partial(get_rate, is_pilot=True), target, rule_size, step, max_row_count
        )
    except UnreachablePowerError:
        raise GatesimError(
            t"no size exists: {rule.title} alone needs {rule_size:,} rows, but on this history "
            t"{rejection.check} blocks {rejection.rate.value:.0%} of its passes, and no window up "
            t"to {max_row_count:,} rows has a power of {target:g}. "
            t"{suggest_check_removal(rejection.check)}"
        ) from None
    rejection = Rejection(interpolate_rejection(row_count), rejection.check)
    return WindowSize(row_count, error, get_rate(row_count), rejection)


def solve_gain(model: PowerModel, rule: Rule, row_count: int) -> float:
    """Return the smallest gain that a window of `row_count` rows detects."""
    target, null = model.request.power, model.get_stream(0.0)
    powers: dict[float, float] = {}

    def has_target_power(gain: float) -> bool:
        try:
            powers[gain] = model.estimate_rule_rate(gain, rule, row_count).value
        except ImpossibleProcessError:
            return gain > 0
        if powers[gain] >= target:  # the checks can only lower it
            powers[gain] = model.estimate_gate_rate(gain, rule, row_count).value
        return powers[gain] >= target

    low, width = rule.null_gain, 3 * (null.variance / row_count) ** 0.5 + 1e-300
    for _ in range(60):
        if has_target_power(low + width):
            break
        low, width = low + width, 2 * width
    high, is_exact = low + width, not model.estimate_rule_rate(0.0, rule, row_count).error
    while high - low > max((2e-4 if is_exact else 4e-3) * (high - rule.null_gain), 1e-9 * width):
        middle = (low + high) / 2
        low, high = (low, middle) if has_target_power(middle) else (middle, high)
    if powers.get(high, 0.0) < target:
        raise GatesimError(
            f"{row_count:,} rows detect no gain with a power of {target:g} under {rule.title}. Use "
            "more rows."
        )
    return high


def solve_margin(model: PowerModel, row_count: int, null_gain: float) -> float:
    """Return the smallest plain margin that holds alpha."""
    null_gain = max(null_gain, 0.0)
    stream = model.get_stream(null_gain)
    deviation = (stream.variance * stream.compute_inflation(row_count) / row_count) ** 0.5
    step = 1 / row_count if stream.scale.is_binary else deviation / 100
    max_margin = min(null_gain + 12 * deviation + 4 * step, 1 if stream.scale.is_share else np.inf)
    alpha = model.request.alpha / model.request.challengers

    def is_within_alpha(step_count: int) -> bool:
        rule = Margin(margin=step_count * step)
        return model.estimate_rule_rate(null_gain, rule, row_count).value <= alpha

    step_counts = range(1, int(max_margin / step) + 1)
    return float((bisect_left(step_counts, True, key=is_within_alpha) + 1) * step)

"""Find the window size from which an increasing but saw-toothed power stays at its target."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import ndtri

from gatesim.analysis.rates import Rate
from gatesim.core import limits
from gatesim.core.errors import GatesimError
from gatesim.gates.rules.rule import Rule

_TOLERANCE = 0.005  # of a simulated size
PowerFunction = Callable[[int], float]


class UnreachablePowerError(GatesimError):
    """No window up to the limit has the target power."""


def find_crossing(
    get_power: PowerFunction,
    target: float,
    guess: int,
    tolerance: float = 0.0,
    max_row_count: int = limits.MAX_ROWS,
    factor: float = 1.12,
) -> int:
    """Return a size that reaches `target` while one a row (or `tolerance`) smaller does not.

    `factor` is the first step away from `guess`.
    """
    low = high = min(max(guess, 1), max_row_count)
    while get_power(high) < target:
        if high == max_row_count:
            raise UnreachablePowerError(
                f"no window up to the limit of {max_row_count:,} rows has a power of {target:g}. "
                "Ask for a larger gain or less power."
            )
        low, high, factor = high, min(int(high * factor) + 1, max_row_count), min(factor**2, 4)
    while low and get_power(low) >= target:
        low, high, factor = int(low / factor), low, min(factor**2, 4)
    return _refine_bracket(get_power, target, low, high, tolerance)


def skip_dips(
    get_power: PowerFunction,
    target: float,
    row_count: int,
    list_probes: Callable[[int], Iterable[int]],
) -> int:
    """Increase the crossing `row_count` until the power is below `target` at none of its probes."""
    while True:
        passing_probe = None
        for probe in sorted(set(list_probes(row_count)), reverse=True):
            if get_power(probe) < target:
                row_count = probe + 1
                if passing_probe:
                    row_count = _refine_bracket(get_power, target, probe, passing_probe, 0)
                break
            passing_probe = probe
        else:
            return row_count


def _refine_bracket(
    get_power: PowerFunction, target: float, low: int, high: int, tolerance: float
) -> int:
    """Interpolate, since the probit of power is nearly linear in the square root of the size."""
    stall_count = 0
    while high - low > max(1, tolerance * high):
        powers = [get_power(low) if low else 0, target, get_power(high)]
        low_z, target_z, high_z = ndtri(np.clip(powers, 1e-9, 1 - 1e-9))
        can_interpolate = high_z > low_z and stall_count < 2
        fraction = (target_z - low_z) / (high_z - low_z) if can_interpolate else 0.5
        min_step = max(1, int(tolerance * high / 2))
        middle = round((low**0.5 + fraction * (high**0.5 - low**0.5)) ** 2)
        middle, width = min(max(middle, low + min_step), high - min_step), high - low
        low, high = (low, middle) if get_power(middle) >= target else (middle, high)
        stall_count = stall_count + 1 if high - low > width / 2 and stall_count < 2 else 0
    return high


def compute_normal_size(
    variance: float, inflation: float, rule: Rule, excess: float, power: float
) -> int:
    """Return a first guess, for rows whose gain is `excess` above the rule's threshold."""
    deviation_ratio = inflation**0.5
    is_inflated = rule.is_autocorrelation_robust and inflation > 1.3
    critical_value = -ndtri(rule.level or 0.5) * (1.4 * deviation_ratio if is_inflated else 1)
    row_count = (critical_value + ndtri(power) * deviation_ratio) ** 2 * variance / excess**2
    continuity_correction = min(variance / excess, 1) / excess * (variance <= 1)
    return int(np.clip(row_count + continuity_correction, 2, limits.MAX_ROWS))


def search_simulated_size(
    get_rate: Callable[[int], Rate],
    get_pilot_rate: Callable[[int], Rate],
    target: float,
    guess: int,
    step: int = 1,
    max_row_count: int = limits.MAX_ROWS,
) -> tuple[int, float]:
    """Return the size among multiples of `step`, and its error: the power's error over its slope.

    `get_pilot_rate` locates the size, so that only a few sizes near it need the precise rate.
    """
    step_count, factor = max(guess // step, 1), 1.25
    for estimate_rate, error_multiple in ((get_pilot_rate, 6), (get_rate, 2)):
        tolerance = max(_TOLERANCE, error_multiple * estimate_rate(step_count * step).error)

        def get_power(count: int, estimate_rate: Callable[[int], Rate] = estimate_rate) -> float:
            return estimate_rate(count * step).value

        step_count = find_crossing(
            get_power, target, step_count, tolerance, max_row_count // step, factor
        )
        factor = 1 + tolerance / 2
    row_count, smaller_count = step_count * step, max(int(step_count * 0.8), 1) * step
    power_change = max(get_rate(row_count).value - get_rate(smaller_count).value, 1e-4)
    slope = power_change / max(row_count - smaller_count, 1)
    return row_count, float(np.hypot(get_rate(row_count).error / slope, tolerance * row_count / 2))


def list_dip_probes(
    rule: Rule, row_count: int, *, span: int, budget: int, is_rough: bool
) -> list[int]:
    """Return sizes at which the power may dip, within `span` rows above `row_count`.

    It dips where the required difference sum steps up, and anywhere if the count of discordant
    rows varies too little (`is_rough`) to smooth the steps of the test.
    """
    sizes = np.arange(row_count, min(row_count + min(span, 100_000), limits.MAX_ROWS) + 1)
    steps = np.array([], np.int64)
    for part in rule.parts:
        threshold = getattr(part, "margin", abs(part.null_gain))
        part_steps = sizes[1:][np.diff(np.floor(sizes * threshold - 1e-9)) > 0]
        steps = np.concatenate([steps, part_steps, part_steps - 1])
    candidates = np.sort(steps), sizes if is_rough else sizes[:0]
    thinned = (probes[:: len(probes) // (4 * budget) | 1] for probes in candidates)
    return np.concatenate([sizes[: min(budget, 12)], *thinned]).tolist()

"""Levels for repeated looks: Lan and DeMets' (1983) alpha spending, and anytime-valid levels."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from gatesim.core.arrays import Array

_TAIL_CUTOFF = 8.5  # standard deviations beyond which a normal density is negligible
_MIXTURE_UNIT_COUNT = 150


def compute_spent_alpha(spending: str, information: Array, alpha: float) -> Array:
    if spending == "pocock":
        return alpha * np.log1p((np.e - 1) * information)
    return 2 * ndtr(ndtri(alpha / 2) / np.sqrt(information))


@lru_cache(maxsize=256)
def compute_spending_boundaries(
    spending: str, information: tuple[float, ...], alpha: float
) -> Array:
    """Return the critical z of each look, at the given `information` fractions."""
    times = np.array(information)
    alpha_increments = np.diff(compute_spent_alpha(spending, times, alpha), prepend=0)
    deviations = np.sqrt(np.diff(times, prepend=0))
    spacing = float(np.clip(deviations[:-1].min(initial=1) / 8, 5e-4, 0.01))
    # `mass` is the probability of a Brownian motion that has not crossed, at descending `points`.
    points, mass = np.zeros(1), np.ones(1)
    boundaries = np.empty(len(times))
    for look, (time, alpha_increment, deviation) in enumerate(
        zip(times, alpha_increments, deviations, strict=True)
    ):
        scale = np.sqrt(time)
        # Exact at the first look, and an upper bound at later ones.
        boundaries[look] = -ndtri(alpha_increment)
        if alpha_increment > 1e-13 and look:
            boundaries[look] = (
                _solve_boundary(points, mass, deviation, alpha_increment, boundaries[look] * scale)
                / scale
            )
        if look + 1 < len(times):
            grid_max = min(boundaries[look], _TAIL_CUTOFF) * scale
            interval_count = 2 * int((grid_max + _TAIL_CUTOFF * scale) / spacing / 2 + 1)
            mass = _apply_normal_step(
                points[0], mass, deviation, grid_max, interval_count + 1, spacing
            )
            mass[1:-1:2] *= 4  # Simpson's weights
            mass[2:-1:2] *= 2
            mass /= 3
            points = grid_max - spacing * np.arange(interval_count + 1)
    return boundaries


def compute_anytime_levels(unit_counts: Array, alpha: float) -> Array:
    """Return the nominal level of an anytime-valid z test after each of `unit_counts`.

    It is the boundary of a normal mixture (Robbins, 1970), which is tightest at about a thousand
    units. The mixture is two-sided, so it is given twice the level.
    """
    information = unit_counts / _MIXTURE_UNIT_COUNT
    z_squared = (1 + 1 / information) * np.log((1 + information) / (2 * alpha) ** 2)
    return ndtr(-np.sqrt(z_squared))


def _solve_boundary(
    points: Array, mass: Array, deviation: float, alpha_increment: float, high: float
) -> float:
    """Return the boundary that the next step crosses with probability `alpha_increment`."""
    points, mass = points[mass > 0], mass[mass > 0]
    is_near = points > min(points[0], high) - 2 * _TAIL_CUTOFF * deviation
    points, mass = points[is_near], mass[is_near]
    # The probability is log-concave in the boundary, so Newton steps from above never overshoot.
    boundary, step = min(high, points[0] + _TAIL_CUTOFF * deviation), np.inf
    while step > 1e-7 * deviation:
        distances = (points - boundary) / deviation
        crossing_probability = mass @ ndtr(distances)
        slope = mass @ np.exp(-0.5 * distances**2) / (deviation * np.sqrt(2 * np.pi))
        step = max(np.log(alpha_increment / crossing_probability) * crossing_probability / slope, 0)
        boundary -= step
    return boundary


def _apply_normal_step(
    previous_grid_max: float,
    mass: Array,
    deviation: float,
    grid_max: float,
    size: int,
    spacing: float,
) -> Array:
    """Return the mass after a normal step, on `size` points descending from `grid_max`."""
    shift = (previous_grid_max - grid_max) / spacing
    half_width = int(_TAIL_CUTOFF * deviation / spacing) + 2
    offsets = np.arange(-half_width, half_width + 1) - round(shift)
    step_density = np.exp(-0.5 * ((offsets + shift) * spacing / max(deviation, spacing / 4)) ** 2)
    convolved = np.convolve(mass, step_density / step_density.sum())
    return np.interp(
        np.arange(size), offsets[0] + np.arange(len(convolved)), convolved, left=0, right=0
    )

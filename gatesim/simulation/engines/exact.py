"""Promotion rates without simulation, for plans that read only cumulative counts."""

from collections.abc import Callable
from functools import lru_cache
from itertools import product

import numpy as np
from scipy import fft
from scipy.special import betainc, gammaln, nctdtr, ndtr, stdtrit, xlog1py, xlogy

from gatesim.core import limits
from gatesim.core.arrays import LOSS, Array
from gatesim.core.errors import OptionError
from gatesim.gates.rules.plan import RulePlan
from gatesim.inference.boundary import Boundary
from gatesim.simulation.engines.blocks.distribution import (
    compute_discordant_axis,
    compute_spectrum,
    compute_support,
)
from gatesim.simulation.engines.engine import Experiment, build_tally
from gatesim.simulation.processes.chain import Chain
from gatesim.simulation.processes.scores import NormalRows

_COARSE_LENGTH_RATIO = 8  # frequencies are selected on a segment this many times shorter
_MIN_MAGNITUDE = 1e-18  # of the characteristic function; smaller values are dropped


class ExactEngine:
    """Returns the expected tally of one window, regardless of `window_count`."""

    def __init__(self, experiment: Experiment, window_count: int) -> None:
        self.experiment = experiment

    @staticmethod
    def supports_experiment(experiment: Experiment) -> bool:
        source, plans = experiment.source, experiment.rule_plans
        if experiment.challenger_count > 1 or not all(plan.reads_only_statistics for plan in plans):
            return False
        if isinstance(source, NormalRows):
            return all(_has_normal_form(source, plan) for plan in plans)
        return isinstance(source, Chain)

    @staticmethod
    def estimate_work(experiment: Experiment) -> int:
        """Return the approximate number of values to compute. Raises beyond the size limits."""
        if not ExactEngine.supports_experiment(experiment):
            raise OptionError(
                "this process and these rules have no exact form. Use 'method: simulate'."
            )
        source = experiment.source
        return (
            sum(_estimate_plan_work(source, plan) for plan in experiment.rule_plans)
            if isinstance(source, Chain)
            else 1
        )

    @staticmethod
    def estimate_seconds(experiment: Experiment) -> float:
        look_count = sum(len(plan.looks) for plan in experiment.rule_plans if len(plan.looks) > 1)
        return (
            2e-3
            + min(experiment.row_count, 20_000) * 3e-6
            + look_count * experiment.row_count * 4e-6
        )

    def __call__(self, window_count: int = 1, seed: np.random.SeedSequence | None = None) -> Array:
        rates, rows_used = np.transpose(
            [self._compute_rate(plan) for plan in self.experiment.rule_plans]
        )
        return build_tally(1, np.where(rates < 1e-14, 0, rates.clip(max=1)), rows_used)

    def _compute_rate(self, plan: RulePlan) -> tuple[float, float]:
        """Return the promotion rate and the mean number of rows used."""
        source = self.experiment.source
        if isinstance(source, NormalRows):
            return _compute_normal_rate(source, plan), plan.row_count
        assert isinstance(source, Chain)
        if len(plan.looks) > 1:
            return _compute_sequential_rate(source, plan)
        if source.state_count == 1:
            return _compute_independent_rate(source, plan), plan.row_count
        return _compute_single_look_rate(source, plan), plan.row_count


def _has_normal_form(source: NormalRows, plan: RulePlan) -> bool:
    """Return whether `plan` has one look, with a threshold or a t test of independent rows."""
    if len(plan.looks) > 1 or not plan.tests:
        return len(plan.looks) == 1
    has_margin = (
        plan.min_difference_sum[0]
        > source.scale.compute_sum_above(plan.tests[0][0].min_gain, plan.looks)[0]
    )
    return (
        source.is_independent and len(plan.tests) == 1 and plan.row_count >= 30 and not has_margin
    )


def _compute_normal_rate(source: NormalRows, plan: RulePlan) -> float:
    """Return the promotion rate. A t test uses the noncentral t, with no skewness correction."""
    row_count = plan.row_count
    deviation = float(np.sqrt(source.compute_sum_variance(plan.looks)[0]))
    if not plan.tests:
        return float(ndtr((row_count * source.gain - plan.min_difference_sum[0]) / deviation))
    ((test, (level,)),) = plan.tests
    noncentrality = np.clip(row_count * (source.gain - test.min_gain) / deviation, -30, 30)
    critical_value = -stdtrit(row_count - 1, level) * np.sqrt(test.inflation)
    return float(
        np.nan_to_num(
            1 - nctdtr(row_count - 1, noncentrality, critical_value), nan=float(noncentrality > 0)
        )
    )


def _estimate_plan_work(chain: Chain, plan: RulePlan) -> int:
    row_count, look_count = plan.row_count, len(plan.looks)
    if look_count == 1 and chain.state_count == 1:
        # A binomial tail costs about as much as 200 grid values.
        return min(200 * compute_discordant_axis(chain, row_count).size, 4_000_000)
    shape = _get_grid_shape(chain, row_count)
    if look_count == 1:
        height, width = map(len, _select_frequencies(chain, row_count, shape))
        return height * width * chain.state_count**2 + shape[0] * width
    return _check_work_limits(int(np.prod(shape)) * chain.state_count**2, look_count)


def _check_work_limits(value_count: int, look_count: int = 1) -> int:
    if value_count > limits.MAX_EXACT_GRID or value_count * look_count > limits.MAX_EXACT_WORK:
        raise OptionError(
            f"the exact distribution needs a grid of {value_count:,} values and "
            f"{value_count * look_count:,} over all looks; the limits are "
            f"{limits.MAX_EXACT_GRID:,} and {limits.MAX_EXACT_WORK:,}. Use 'method: simulate'."
        )
    return value_count * look_count


def _get_grid_shape(chain: Chain, row_count: int) -> tuple[int, int]:
    discordant, losses = compute_support(chain, row_count)
    return discordant.size, losses.size


def _compute_max_losses(
    plan: RulePlan, efficacy_boundary: Boundary | None, look: int, discordant: Array
) -> Array:
    margin_limit = (discordant - plan.min_difference_sum[look]) // 2
    return (
        np.minimum(efficacy_boundary.get_max_losses(look, discordant), margin_limit)
        if efficacy_boundary
        else margin_limit
    )


def _compute_independent_rate(chain: Chain, plan: RulePlan) -> float:
    """Return the promotion rate, as a sum of binomial tails over the discordant count."""
    row_count, discordance = int(plan.looks[0]), min(chain.discordance, 1.0)
    first, last = compute_discordant_axis(chain, row_count)
    counts = np.arange(first, last + 1)
    log_weights = xlogy(counts, discordance) + xlog1py(row_count - counts, -discordance)
    log_weights -= gammaln(counts + 1) + gammaln(row_count - counts + 1)
    weights = np.exp(log_weights - log_weights.max())
    max_losses = _compute_max_losses(
        plan, plan.build_efficacy_boundary(counts[:1], counts[-1:]), 0, counts
    )
    win_probability = (
        max(1 - chain.outcome_probabilities[LOSS] / discordance, 0) if discordance else 0.0
    )
    tail = betainc((counts - max_losses).clip(1), max_losses.clip(0) + 1, win_probability)
    tail = np.where(max_losses >= counts, 1.0, tail) * (max_losses >= 0)
    return float(weights @ tail / weights.sum())


@lru_cache(maxsize=8)
def _select_frequencies(
    chain: Chain, row_count: int, shape: tuple[int, int]
) -> tuple[Array, Array]:
    """Return the grid frequencies at which a segment's characteristic function is not negligible.

    A long segment has a smooth distribution, so they are few. Its transfer matrix is a power of a
    shorter segment's, whose grid resolves the peaks.
    """
    frequencies = [np.arange(shape[0]), np.arange(shape[1] // 2 + 1)]
    if shape[0] * shape[1] > 20_000 and row_count >= _COARSE_LENGTH_RATIO**2:
        # A power of two, so that nearby row counts share the cached envelopes.
        coarse_row_count = 1 << (row_count // _COARSE_LENGTH_RATIO).bit_length() - 1
        for axis, envelope in enumerate(_compute_spectral_envelopes(chain, coarse_row_count)):
            nearest = np.rint(frequencies[axis] * len(envelope) / shape[axis]).astype(int)
            magnitudes = envelope[nearest % len(envelope)] ** (row_count // coarse_row_count)
            frequencies[axis] = frequencies[axis][magnitudes > _MIN_MAGNITUDE]
    _check_work_limits(2 * shape[0] * len(frequencies[1]))
    return frequencies[0], frequencies[1]


@lru_cache(maxsize=32)
def _compute_spectral_envelopes(chain: Chain, row_count: int) -> list[Array]:
    """Return, for each grid axis, the transfer matrix's maximum norm at or next to each index."""
    shape = _get_grid_shape(chain, row_count)
    frequencies = _select_frequencies(chain, row_count, shape)
    _check_work_limits(len(frequencies[0]) * len(frequencies[1]) * chain.state_count**2 * 2)
    transfer = compute_spectrum(chain, row_count, shape, by_state=True, frequencies=frequencies)
    norms, envelopes = abs(transfer).sum(axis=1).max(axis=0), []
    for axis, size in enumerate(shape):
        envelope, max_norms = np.zeros(size), norms.max(axis=1 - axis)
        # The spectrum of a real distribution is symmetric.
        for sign, step in product((1, -1), (-1, 0, 1)):
            indices = (sign * frequencies[axis] + step) % size
            envelope[indices] = np.maximum(envelope[indices], max_norms)
        envelopes.append(envelope)
    return envelopes


@lru_cache(maxsize=1)
def _compute_loss_spectra(chain: Chain, row_count: int) -> Array:
    """Return the spectrum [discordant count, loss frequency], inverted along the first axis."""
    shape = _get_grid_shape(chain, row_count)
    frequencies = _select_frequencies(chain, row_count, shape)
    full = np.zeros((shape[0], len(frequencies[1])), complex)
    full[frequencies[0]] = compute_spectrum(
        chain, row_count, shape, by_state=False, frequencies=frequencies
    )[0, 0]
    return fft.ifft(full, axis=0, overwrite_x=True)


def _compute_single_look_rate(chain: Chain, plan: RulePlan) -> float:
    """Return the promotion rate. Each frequency contributes a geometric sum over passing losses."""
    row_count = int(plan.looks[0])
    discordant, losses = compute_support(chain, row_count)
    size, spectra = losses.size, _compute_loss_spectra(chain, row_count)
    efficacy_boundary = plan.build_efficacy_boundary(*np.transpose([discordant]))
    max_losses = _compute_max_losses(
        plan, efficacy_boundary, 0, discordant.get_grid_counts(discordant.size)
    )
    ends = (max_losses + 1).clip(losses.first, losses.first + size)
    roots = np.exp(2j * np.pi / size * np.arange(size))
    total = spectra[:, 0] @ (ends - losses.first)
    loss_frequencies = _select_frequencies(chain, row_count, _get_grid_shape(chain, row_count))[1]
    for column, k in enumerate(loss_frequencies[1:], start=1):
        sums = (roots[k * ends % size] - roots[k * losses.first % size]) / (roots[k] - 1)
        total += spectra[:, column] @ sums * (1 if 2 * k == size else 2)
    return float(total.real / size)


def _build_propagator(
    chain: Chain, row_count: int, shape: tuple[int, int]
) -> Callable[[Array], Array]:
    """Return a function that advances a distribution [state, discordant, losses] by `row_count`."""
    discordant_frequencies, loss_frequencies = _select_frequencies(chain, row_count, shape)
    loss_frequencies = np.arange(loss_frequencies[-1] + 1)
    transfer = compute_spectrum(
        chain,
        row_count,
        shape,
        by_state=True,
        frequencies=(discordant_frequencies, loss_frequencies),
    )

    def advance_distribution(mass: Array) -> Array:
        spectra = fft.fft(fft.rfft(mass)[..., : len(loss_frequencies)], axis=1, overwrite_x=True)
        propagated = np.einsum(
            "sdl,sedl->edl", spectra.take(discordant_frequencies, axis=1), transfer
        )
        spectra[:] = 0
        spectra[:, discordant_frequencies] = propagated
        return fft.irfft(fft.ifft(spectra, axis=1, overwrite_x=True), shape[1])

    return advance_distribution


def _compute_sequential_rate(chain: Chain, plan: RulePlan) -> tuple[float, float]:
    """Return the promotion rate and the mean rows used, removing the stopped mass at each look."""
    supports = [compute_support(chain, row_count) for row_count in plan.looks.tolist()]
    # The bounds are loose for a few rows, so an early look can need a wider grid than the last.
    shape = max(axes[0].size for axes in supports), max(axes[1].size for axes in supports)
    get_propagator = lru_cache(maxsize=2)(
        lambda row_count: _build_propagator(chain, row_count, shape)
    )
    mass = np.zeros((chain.state_count, *shape))
    mass[:, 0, 0] = chain.stationary
    ranges = np.transpose([axes[0] for axes in supports])
    efficacy_boundary = plan.build_efficacy_boundary(*ranges)
    futility_boundary = plan.build_futility_boundary(*ranges)
    promotion_rate = rows_used = 0.0
    for look, length in enumerate(np.diff(plan.looks, prepend=0).tolist()):
        rows_used += mass.sum() * length
        mass = get_propagator(length)(mass)
        axes = supports[look]
        discordant, losses = axes[0].get_grid_counts(shape[0]), axes[1].get_grid_counts(shape[1])
        passed = losses <= _compute_max_losses(plan, efficacy_boundary, look, discordant)[:, None]
        promotion_rate += mass.sum(axis=0)[passed].sum()
        mass *= ~passed
        if futility_boundary:
            mass *= losses <= futility_boundary.get_max_losses(look, discordant)[:, None]
    return promotion_rate, rows_used

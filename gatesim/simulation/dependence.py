"""The variance inflation of a difference sum due to autocorrelation, estimated from a history."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from gatesim.core.arrays import Array

_MIN_BLOCK_COUNT = 8  # in a history, at the longest block length
_GROWTH_Z = 2.0  # standard errors by which a longer block's variance must be larger
_PLATEAU_MULTIPLIER = 4  # the block length, as a multiple of the plateau length
_BLOCK_TRUNCATION_FACTOR = 1.1
_UNDETECTED_CORRELATION_LENGTH = 8  # in units; a short history may not reveal it


@dataclass(frozen=True)
class Dependence:
    """The variance per unit of sliding sums of 1, 2, 4... units, which are rows or clusters."""

    unit_count: int
    lengths: Array
    variances: Array
    degrees_of_freedom: Array  # of each variance
    block_length: int  # the bootstrap block length, which covers the autocorrelation
    plateau_length: int  # beyond which the variance does not grow significantly

    @classmethod
    def from_series(
        cls,
        series: Sequence[Array],
        is_independent: bool = False,
        effective_series_count: float = 1.0,
    ) -> Dependence:
        """Estimate from centred series over one period, such as those of several model pairs.

        They are equivalent to `effective_series_count` independent series.
        """
        unit_count = max(map(len, series))
        lengths = 2 ** np.arange(
            1 if is_independent else max(unit_count // _MIN_BLOCK_COUNT, 1).bit_length()
        )
        prefix_sums = [np.concatenate([[0], np.cumsum(values)]) for values in series]
        variances, degrees_of_freedom = np.transpose(
            [_estimate_sliding_variance(prefix_sums, int(length), unit_count) for length in lengths]
        )
        # The estimates at two lengths are correlated, which reduces the error of their ratio.
        length_increases = (lengths[None] - lengths[:, None]).clip(0)
        log_errors = np.sqrt(4 / 3 * length_increases / (unit_count * effective_series_count))
        thresholds = variances[:, None] * np.exp(_GROWTH_Z * log_errors)
        is_growing = (variances[None] > thresholds) & (log_errors > 0)
        plateau_length = int(lengths[is_growing.any(axis=1).argmin()])
        block_length = (
            int(min(_PLATEAU_MULTIPLIER * plateau_length, lengths[-1])) if plateau_length > 1 else 1
        )
        return cls(
            unit_count,
            lengths,
            variances,
            degrees_of_freedom * effective_series_count,
            block_length,
            plateau_length,
        )

    @property
    def is_autocorrelated(self) -> bool:
        return self.plateau_length > 1 and self.compute_inflation() > 1.1

    def compute_extrapolation_factor(self, length: float) -> float:
        """Return the factor by which resampling may underestimate the variance at `length` units.

        Centring on the history's mean removes some of the blocks' variance. If the variance is
        still growing at the longest block, it is extrapolated at the same rate.
        """
        block_length = min(length, self.block_length)
        centring_correction = (
            1 / (1 - block_length / self.unit_count) if block_length < self.unit_count else 1.0
        )
        if self.plateau_length * _PLATEAU_MULTIPLIER <= self.block_length or self.block_length < 8:
            return centring_correction
        growth = self.compute_variance() / self.compute_variance(self.block_length / 8)
        growth_exponent = np.clip(np.log(growth) / np.log(8), 0, 0.8)
        return float(centring_correction * (length / block_length) ** growth_exponent)

    def compute_variance_range(self, length: float) -> tuple[float, float]:
        """Return a 90% confidence interval for the ratio of the true to the resampled variance."""
        degrees_of_freedom = self.compute_degrees_of_freedom(length)
        low, high = degrees_of_freedom / chdtri(degrees_of_freedom, [0.05, 0.95])
        if self.plateau_length > 1:  # any finite block truncates some autocorrelation
            high = high * self.compute_extrapolation_factor(length) * _BLOCK_TRUNCATION_FACTOR
        elif len(self.lengths) > 1:  # the units are ordered
            high = high * np.exp(2 * np.sqrt(_UNDETECTED_CORRELATION_LENGTH / self.unit_count))
        return float(low), float(high)

    def compute_variance(self, length: float | None = None) -> float:
        """Return the variance per unit at `length` units; by default, the long-run variance."""
        log_length = np.log2(min(length or self.block_length, self.block_length))
        return float(np.interp(log_length, np.log2(self.lengths), self.variances))

    def compute_inflation(self, length: float | None = None) -> float:
        return self.compute_variance(length) / self.variances[0] if self.variances[0] else 1.0

    def compute_degrees_of_freedom(self, length: float | None = None) -> float:
        """Return the degrees of freedom of `compute_variance`."""
        log_length = np.log2(min(length or self.block_length, self.block_length))
        return float(
            np.exp(np.interp(log_length, np.log2(self.lengths), np.log(self.degrees_of_freedom)))
        )


def _estimate_sliding_variance(
    prefix_sums: Sequence[Array], length: int, unit_count: int
) -> tuple[float, float]:
    """Return the variance per unit of sliding sums of `length`, and its degrees of freedom."""
    stride = max(length // 8, 1)
    square_sum, fourth_power_sum, sum_count = 0.0, 0.0, 0.0
    for prefix in prefix_sums:
        if len(prefix) > 2 * length or len(prefix) > unit_count:
            squares = (prefix[length::stride] - prefix[:-length:stride]) ** 2
            # Centring removes this fraction of the variance of the sums.
            square_sum += squares.sum() / max(1 - length / (len(prefix) - 1), 0.5)
            fourth_power_sum += squares @ squares
            sum_count += len(squares)
    kurtosis = max(fourth_power_sum * sum_count / square_sum**2, 3.0) if square_sum else 3.0
    # Normal sliding sums have 1.5 degrees of freedom per disjoint block. Heavy tails have fewer.
    overlap_factor = 2.0 if length == 1 else 4 / 3
    degrees_of_freedom = 2 * unit_count / length / (overlap_factor + kurtosis - 3)
    return square_sum / sum_count / length, degrees_of_freedom

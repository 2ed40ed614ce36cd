"""The protocol of a variance estimator. An implementation is hashable, since plans are cached."""

from typing import Any, Protocol

from gatesim.core.arrays import Array


class VarianceEstimator(Protocol):
    """Estimates the standard error of a window's difference sum from the sums of its blocks."""

    def get_block_edges(self, row_count: int) -> Array:
        """Return the index of each block's first row, followed by `row_count`."""

    def estimate_standard_error(
        self, block_sums: Array, row_count: int, independent_variance: Any = 0.0
    ) -> Array:
        """Return the standard error for `block_sums` [..., block], or 0 to waive the HAC test.

        `independent_variance` is the variance that the paired test assumes.
        """

    def get_degrees_of_freedom(self, row_count: int) -> int:
        """Return the degrees of freedom of the estimate."""

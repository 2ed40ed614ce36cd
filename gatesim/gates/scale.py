"""What a rule needs to know about the metric: which test suits it, and the unit of its amounts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import OptionError
from gatesim.core.sample import Sample
from gatesim.inference.binary_tests import BinaryTest
from gatesim.inference.mean_test import MeanTest
from gatesim.inference.thresholds import compute_sum_above, compute_sum_at_least

PairedTest = BinaryTest | MeanTest
DEFAULT_MAX_DROP = 0.02
_EPSILON = 1e-12


@dataclass(frozen=True)
class Scale:
    """The defaults describe binary outcomes. See `Metric` for `is_mean` and `is_share`."""

    is_binary: bool = True
    is_mean: bool = True
    is_share: bool = True
    is_discrete: bool = False  # a metric of predicted classes, other than accuracy
    champion_value: float | None = None  # the base of a relative amount
    max_degrees_of_freedom: int | None = None

    @classmethod
    def from_sample(cls, sample: Sample, champion_value: float | None = None) -> Scale:
        """A batch of windows needs a typical `champion_value`."""
        metric = sample.metric
        is_discrete = not metric.is_mean and metric.reads in ("classes", "positive class")
        if champion_value is None:
            champion_value = float(sample.compute_value(0))
        return cls(
            sample.is_binary,
            metric.is_mean,
            metric.is_share,
            is_discrete,
            champion_value,
            metric.max_degrees_of_freedom,
        )

    def resolve_amount(self, amount: float | str, option_name: str) -> float:
        """Return an option such as `min_gain` in the metric's unit."""
        if isinstance(amount, str):
            if self.champion_value is None:
                raise OptionError(
                    f"{option_name} is {amount}, but there is no champion's value here to take a "
                    "share of. Give it in the metric's own unit.",
                    (option_name,),
                )
            amount = parse_percentage(amount) * abs(self.champion_value)
        if self.is_share and abs(amount) >= 1 + (option_name == "margin") * _EPSILON:
            message = f"{option_name} is {amount:g}, but shares are fractions: 0.01 is one point."
            raise OptionError(message, (option_name,))
        return amount

    def get_default_amount(self, share: float) -> float | str:
        """Return `share` as points of a bounded metric, or else relative to the champion."""
        is_relative = not self.is_share and self.champion_value is not None
        return f"{100 * share:g}%" if is_relative else share

    def build_paired_test(self, min_gain: float, inflation: float = 1.0) -> PairedTest:
        if self.is_binary:
            return BinaryTest(min_gain=min_gain, inflation=inflation)
        return MeanTest(
            min_gain,
            inflation,
            self.is_mean,
            self.is_share,
            self.is_discrete,
            max_degrees_of_freedom=self.max_degrees_of_freedom,
        )

    def compute_sum_above(self, gap: Any, row_counts: Any) -> Array:
        """Return the smallest difference sum whose gap exceeds `gap`. The arguments broadcast."""
        if self.is_binary:
            return _apply_threshold(compute_sum_above, gap, row_counts)
        return (gap + abs(gap) * _EPSILON) * row_counts + np.finfo(float).tiny

    def compute_sum_at_least(self, gap: Any, row_counts: Any) -> Array:
        """Return the smallest positive difference sum whose gap is at least `gap`."""
        if self.is_binary:
            return _apply_threshold(compute_sum_at_least, gap, row_counts).clip(1)
        return gap * (1 - _EPSILON) * row_counts + np.finfo(float).tiny


BINARY_SCALE = Scale()


def parse_percentage(amount: str) -> float:
    return float(amount.removesuffix("%")) / 100


def _apply_threshold(compute_threshold: Any, gap: Any, row_counts: Any) -> Array:
    """The exact integer thresholds take one gap at a time."""
    if isinstance(gap, np.ndarray):
        return np.vectorize(compute_threshold, [np.int64])(gap, row_counts)
    return compute_threshold(gap, row_counts)

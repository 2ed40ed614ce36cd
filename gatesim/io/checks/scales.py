"""Check that the models' scores have the same scale and the declared direction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Message, format_option
from gatesim.gates.input_options import InputOptions
from gatesim.io.checks.check import define_input_check, get_subsample_slice
from gatesim.io.columns import WHITESPACE, Column, factorize_values

_MIN_ROWS = 10
_PLACEHOLDERS = (-1, -99, -999, -9999)


class ScoreSummary(NamedTuple):
    """The statistics of one numeric column, for the checks that compare models."""

    name: str
    message_prefix: str
    row_count: int
    minimum: float
    maximum: float
    mean: float
    median_magnitude: float  # of the values other than 0
    scale_maximum: int | None  # 1, 5, 10 or 100, if the values fill a scale that ends there
    fraction_in_unit_range: float
    is_percentage: bool
    is_binary: bool  # it has both 0 and 1, and no other value

    @classmethod
    def from_scores(cls, column: Column, scores: Array) -> ScoreSummary:
        subsample, minimum, maximum_score = (
            scores[get_subsample_slice(len(scores))],
            scores.min(),
            scores.max(),
        )
        magnitudes, upper_quantile = abs(subsample[subsample != 0]), np.quantile(subsample, 0.95)
        scale_maxima = [
            maximum
            for maximum in (1, 5, 10, 100)
            if 0.8 * maximum <= upper_quantile and maximum_score <= maximum
        ]
        if minimum < 1 or (subsample % 1).any():  # a scale out of 5 has the integer grades from 1
            scale_maxima = [maximum for maximum in scale_maxima if maximum != 5]
        return cls(
            column.name,
            column.message_prefix,
            len(scores),
            minimum,
            maximum_score,
            subsample.mean(),
            np.median(magnitudes) if len(magnitudes) >= 3 else np.nan,
            scale_maxima[0] if scale_maxima and minimum >= 0 else None,
            np.mean((subsample >= 0) & (subsample <= 1)),
            column.get_text(0).strip(WHITESPACE).endswith("%"),
            bool(minimum < maximum_score and np.isin(subsample, (0, 1)).all()),
        )

    def describe_range(self) -> str:
        return f"{self.message_prefix}{self.name!r} runs from {self.minimum:g} to {self.maximum:g}"


@define_input_check("scale")
def check_scales(options: InputOptions, summaries: Sequence[ScoreSummary]) -> None:
    threshold = options.threshold
    for summary in summaries if threshold is not None and 0 < threshold < 1 else ():
        if summary.minimum >= 0 and summary.maximum > 10 and summary.fraction_in_unit_range < 0.5:
            raise GatesimError(
                f"{summary.describe_range()}, which does not suit a threshold of {threshold:g}. "
                "Put the scores and the threshold on one scale."
            )
    for other in summaries[1:]:
        for pair in ((summaries[0], other), (other, summaries[0])):
            if _has_unit_mismatch(options, *pair):
                raise GatesimError(
                    f"{summaries[0].describe_range()}, and {other.describe_range()}, so they seem "
                    "to be in different units. Convert both to one unit."
                )


def _has_unit_mismatch(options: InputOptions, small: ScoreSummary, large: ScoreSummary) -> bool:
    if options.resolved_metric.reads == "ranks":
        return False
    if small.is_percentage and not large.is_percentage and large.maximum > 1:
        return True
    if min(small.row_count, large.row_count) < _MIN_ROWS:
        return False
    if options.threshold is not None:
        return small.fraction_in_unit_range == 1 and large.fraction_in_unit_range < 0.5
    if not options.scores:
        return False
    if (
        small.scale_maximum
        and large.scale_maximum
        and small.scale_maximum < large.scale_maximum
        and not options.score_range
    ):
        min_mean = max(1.5, 0.3 * large.scale_maximum / small.scale_maximum) * small.mean
        spans_scale = (
            small.maximum > 0.95 * small.scale_maximum and large.mean > 0.4 * large.scale_maximum
        )
        if spans_scale and large.mean > min_mean:
            return True
    magnitudes = [max(-summary.minimum, summary.maximum) for summary in (small, large)]
    return (
        magnitudes[1] > 50 * magnitudes[0] and large.median_magnitude > 50 * small.median_magnitude
    )


@define_input_check("scale")
def check_forecast_scale(
    options: InputOptions, column: Column, labels: Array, forecasts: Array
) -> None:
    """Forecasts that correlate with the labels but lose to a constant are in another unit."""
    rows = get_subsample_slice(len(labels))
    labels, forecasts = labels[rows], forecasts[rows]
    label_magnitude, magnitude = abs(labels).mean(), abs(forecasts).mean()
    if len(labels) < _MIN_ROWS or label_magnitude / 5 <= magnitude <= label_magnitude * 5:
        return
    ranks = [factorize_values(values)[1] for values in (labels, forecasts)]
    is_worse = abs(forecasts - labels).mean() > abs(labels - np.median(labels)).mean()
    if is_worse and all(map(np.any, ranks)) and np.corrcoef(ranks[0], ranks[1])[0, 1] > 0.5:
        raise GatesimError(
            f"{column.message_prefix}{column.name!r} is about {magnitude:.3g} where the labels "
            f"are about {label_magnitude:.3g}, so they seem to be in different units. Write both "
            "in one."
        )


@define_input_check("hard_predictions")
def check_probabilities(options: InputOptions, summaries: Sequence[ScoreSummary]) -> None:
    binary_summaries = [
        model for model in summaries if model.is_binary and model.row_count >= _MIN_ROWS
    ]
    if options.resolved_metric.reads == "probabilities" and 0 < len(binary_summaries) < len(
        summaries
    ):
        raise GatesimError(
            f"{binary_summaries[0].message_prefix}{binary_summaries[0].name!r} holds only the "
            "classes 0 and 1, beside another model's probabilities. Give probabilities for "
            f"{options.resolved_metric.name}."
        )


@define_input_check("placeholder")
def check_placeholders(options: InputOptions, column: Column, scores: Array) -> None:
    """A single negative value among many distinct scores is a sentinel for a missing score."""
    minimum = scores.min()
    if not options.scores or options.score_range or minimum not in _PLACEHOLDERS:
        return
    other_scores = scores[scores > minimum]
    is_varied = len(np.unique(other_scores[get_subsample_slice(len(other_scores))])) > 20
    if other_scores.min(initial=0) >= 0 and (is_varied or minimum < -1):
        fix = Message(
            t"Remove such rows or, if it is a score, state "
            t"{format_option('score_range', 'LOW,HIGH')}."
        )
        column.reject_rows(scores == minimum, "like a placeholder for a missing score", fix)


@define_input_check("score_direction")
def check_score_direction(
    options: InputOptions, column: Column, is_positive: Array, scores: Array
) -> None:
    """Scores for the negative class reverse the ranking."""
    rows = get_subsample_slice(len(scores))
    is_positive, scores = is_positive[rows], scores[rows]
    counts = np.count_nonzero(is_positive), np.count_nonzero(~is_positive)
    if min(counts) < _MIN_ROWS:
        return
    mean_difference = scores[~is_positive].mean() - scores[is_positive].mean()
    if mean_difference > max(0.5, 5 * (1 / counts[0] + 1 / counts[1]) ** 0.5) * scores.std():
        raise GatesimError(
            t"{column.message_prefix}{column.name!r} is lower on the positive rows, so it seems to "
            t"score the other class. Reverse it, or name that class with "
            t"{format_option('positive', 'VALUE')}."
        )

"""An audit's recommendation: one gate of its operating table, and the size that a gain needs."""

import math
from dataclasses import dataclass, field
from typing import Any

from gatesim.analysis.results.audit import AuditOutcome, OperatingPoint
from gatesim.analysis.timeline import Timeline
from gatesim.core.messages import Message, Text, format_option
from gatesim.reporting.durations import format_duration
from gatesim.reporting.text import format_percent


@dataclass(frozen=True)
class Recommendation:
    """The gate to use. `rule` and the later fields give the size that `gain` needs, which may lie
    outside the operating table. They are None if the history supports no size.
    """

    text: str
    operating_point: OperatingPoint
    gate: dict[str, Any]  # that point's rule, window, tries and design, as in a gate file
    reaches_power: bool | None  # None if there is no gain to detect
    _gate_text: str = field(compare=False, repr=False)
    rule: str | None = None
    rows: int | None = None
    rows_range: list[int] | None = None
    gain: float | None = None
    spread: int | None = None  # a window of one row in this many has nearly independent rows
    spread_rows: int | None = None
    calibrated_rows: int | None = None
    duration_days: float | None = None  # of `rows`


def render_recommendation(outcome: AuditOutcome) -> Recommendation:
    choice, advice, timeline = outcome.choice, outcome.advice, outcome.timeline
    gate_text, power = _describe_choice(outcome), choice.point.power
    has_target = choice.reason != "no_target" and power is not None
    reaches_power = (power or 0) >= outcome.statistics.target_power if has_target else None
    gate_fields = choice.point, choice.gate, reaches_power, gate_text
    if (size := advice.estimate) is None:
        assert advice.error
        cause = advice.error.message
        size_text = t"For a gain of {advice.gain:.3g}, {cause}"
        if advice.is_history_short:
            size_text = t"{cause} Until then, no size can be recommended."
        return Recommendation(Message(t"{gate_text} {Message(size_text)}"), *gate_fields)
    row_count = _round_size(size.rows, size.rows_range)
    return Recommendation(
        Message(t"{gate_text} {' '.join(_list_size_sentences(outcome, row_count))}"),
        *gate_fields,
        size.rule,
        row_count,
        size.rows_range,
        advice.gain,
        advice.spread,
        advice.spread_row_count,
        size.calibrated_rows,
        timeline.to_days(row_count) if timeline else None,
    )


def format_window(row_count: int, day_count: float | None) -> str:
    rows = f"{row_count:,} rows"
    return f"{format_duration(day_count)} ({rows})" if day_count else rows


def _describe_point(point: OperatingPoint) -> str:
    window = format_window(point.rows, point.duration_days)
    return f"'{point.rule}' at alpha {point.alpha:g} on {window}"


def _describe_rates(point: OperatingPoint, has_power: bool = True) -> str:
    rates = ["false promotion unknown"]
    if point.false_promotion is not None:
        rates = [f"false promotion {format_percent(point.false_promotion)}"]
        rates[0] += ", which is above its level" * point.breaks_level
    if has_power and point.power is not None:
        rates.insert(0, f"power {format_percent(point.power)}")
    return ", ".join(rates)


def format_instruction(point: OperatingPoint, has_power: bool) -> str:
    return f"Use {_describe_point(point)}: {_describe_rates(point, has_power)}."


def _describe_choice(outcome: AuditOutcome) -> Message:
    statistics, (point, reason, _, _) = outcome.statistics, outcome.choice
    target = f"A power of {format_percent(statistics.target_power)}"
    text: Text = format_instruction(point, reason != "no_target")
    if reason == "no_target":
        cause = "This history has no pair with an evident gain"
        cause = cause if statistics.gain is None else "No power can be stated for this gain"
        return Message(
            t"{text} {cause}, so the window and alpha are unchanged. To choose them by power, give "
            t"{format_option('gain', 'X')} a gain that the gate should detect."
        )
    if reason == "higher_alpha":
        text = f"{target} is out of reach at a lower alpha with these windows. {text}"
    if reason == "unreachable":
        text = (
            f"{target} is out of reach for every gate in the table that this history supports. "
            f"The best trade has the most power above its false promotion. {text}"
        )
    shorter_points = (
        other
        for other in statistics.operating_points
        if (other.rule == point.rule or point.rule == "calibrated")
        and other.alpha
        and other.rows < point.rows
        and (other.power or 0) >= statistics.target_power
    )
    if shorter := next(shorter_points, None):
        text = (
            f"{text} To decide sooner, use {_describe_point(shorter)}: {_describe_rates(shorter)}."
        )
    return Message(text)


def _round_size(row_count: int, row_range: list[int] | None) -> int:
    """Round up, to a power of ten that is at most a fifth of the range's width and of the size."""
    width = min(row_range[1] - row_range[0], row_count) if row_range else row_count / 10
    unit = 10 ** max(math.floor(math.log10(max(width / 5, 1))), 0)
    return -(-row_count // unit) * unit


def _format_size(row_count: int, timeline: Timeline | None) -> str:
    return f"{row_count:,} rows" + (
        f", or {format_duration(timeline.to_days(row_count))}" if timeline else ""
    )


def _list_size_sentences(outcome: AuditOutcome, row_count: int) -> list[str]:
    statistics, advice, timeline = outcome.statistics, outcome.advice, outcome.timeline
    size = advice.estimate
    assert size
    row_range = ""
    if size.rows_range:
        low, high = (_round_size(count, size.rows_range) for count in size.rows_range)
        row_range = f" (most likely {low:,} to {high:,} rows)"
    sentences = [
        f"For a gain of {size.gain:.3g} and a power of {format_percent(statistics.target_power)}, "
        f"'{size.rule}' at alpha {size.alpha:.3g} needs about {_format_size(row_count, timeline)}"
        f"{f', in {size.clusters:,} clusters' if size.clusters else ''}{row_range}."
    ]
    if not size.holds_level and size.false_promotion is not None:
        rate = format_percent(size.false_promotion)
        sentences.append(f"It would promote an equal model {rate} of the time, above its level.")
    if row_count > statistics.rows:
        history = format_window(statistics.rows, statistics.duration_days)
        sentences.append(f"That is longer than this history of {history}.")
    if advice.spread == 1:
        return [*sentences, "The rows look independent, so there is no need to spread the window."]
    if size.calibrated_rows:
        calibrated_size = _format_size(_round_size(size.calibrated_rows, size.rows_range), timeline)
        sentences.append(f"A calibrated gate would need about {calibrated_size}.")
    if advice.spread and advice.spread_row_count:
        spread_count = _round_size(advice.spread_row_count, size.rows_range)
        sentences.append(
            f"If scoring rows is the cost, take one row in {advice.spread}: those are nearly "
            f"independent, and 'robust' then needs about {spread_count:,} of them, from a span of "
            f"{_format_size(spread_count * advice.spread, timeline)}."
        )
    return sentences

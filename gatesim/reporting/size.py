"""The result of `size`, and its text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gatesim.analysis.results.size import RepeatAdvice, SizeEstimate
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_count, format_option
from gatesim.gates.rules.parsing import parse_rule
from gatesim.reporting.durations import format_duration
from gatesim.reporting.guardrail_rates import format_guardrail_rates
from gatesim.reporting.notices import render_notices
from gatesim.reporting.result import Result, get_field_values
from gatesim.reporting.text import Table, format_percent, format_terminal_table, wrap_paragraph

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, kw_only=True)
class Size(SizeEstimate[str], Result):
    """The result of `size`. Each `_error` is a standard error, and is 0 for an exact figure.

    Attributes
    ----------
    guardrails : list of GuardrailRates
        How often each guardrail blocks a harmless model, and the drop that it catches.
    rows : int
        From a history, it is rounded up to the digits that `rows_range` supports.
    rows_range : list of int or None
        From a history: a range that holds the true size about 9 times in 10.
    duration_days, duration_range_days : optional
        From a history with times: how long `rows` and `rows_range` take to arrive, at `spread`.
    spread : int
        The window takes one row in this many.
    history_rows, history_days : optional
        The history's length.
    is_beyond_history : bool
        Whether the window spans more rows than the history.
    gain, power : float
        The power is that of the whole gate.
    false_promotion : float or None
        The rule's, at the same window with no gain or just `min_gain`; a gate's checks cannot
        raise it. None if the history cannot show it.
    holds_level : bool
    alternative : Size or None
        For a rule that does not hold its level: one that does.
    calibrated_rows : int or None
        The rows that a calibrated gate would need, if they are many fewer.
    margin : float or None
        For a given window: the smallest plain margin that holds `alpha` there.
    clusters : int or None
        The window in clusters, for a test of clusters.
    repeats : RepeatAdvice or None
        For evaluation logs, and other items with repeats.
    runs, fold_repeats : int or None
        The size in the design's unit: runs of each model on `rows` items, or repeats of the folds,
        which make `rows` splits.
    count_range : list or None
        From a pilot experiment: as `rows_range`, in that unit. None stands for no finite size.
    drop, slice_rows, blocked_falsely : optional
        For a slice. `power` is then the probability that the harmed slice blocks.
    """

    def to_frame(self) -> pd.DataFrame:
        """Return one row, and a second for the `alternative` if there is one."""
        import pandas as pd

        column_names = (
            "rule gain rows rows_error power power_error false_promotion false_promotion_error "
            "holds_level method" + " duration_days" * (self.duration_days is not None)
        )
        return pd.DataFrame(
            [
                {key: getattr(size, key) for key in column_names.split()}
                for size in (self, self.alternative)
                if size
            ]
        )

    def plot(self) -> Figure:
        """Return a figure of the power against the window size."""
        return plot_sizes([self])

    def _format_headline(self) -> str:
        return _format_answer(self)

    def _build_table(self) -> Table:
        return _build_size_table([size for size in (self, self.alternative) if size])


def render_size(estimate: SizeEstimate[Notice]) -> Size:
    alternative = estimate.alternative and render_size(estimate.alternative)
    rendered: dict[str, Any] = {
        "alternative": alternative,
        "notices": render_notices(estimate.notices),
    }
    return Size(**get_field_values(estimate) | rendered)


def plot_sizes(sizes: Sequence[Size]) -> Figure:
    from gatesim.reporting.size_figure import plot_power_curves

    if sizes[0].power_at is None:
        raise GatesimError(
            t"the figure is of a rule's power, not of a slice's: omit {format_option('drop')}."
        )
    return plot_power_curves(sizes)


def format_sizes_text(sizes: Sequence[Size]) -> str:
    """Return the answer in sentences, and then as a table."""
    sentences = [_format_answer(size) for size in sizes]
    if sizes[0].drop:
        return "\n".join(map(wrap_paragraph, sentences))
    alternatives = [size.alternative for size in sizes if size.alternative]
    first, notes = sizes[0], []
    if any(size.power_error for size in sizes):
        notes.append(
            "± is one standard error"
            + (", with the history's own uncertainty." if first.rows_range else ".")
        )
    if first.false_promotions_per_year is not None:
        notes.append("False promotions a year count every retrained model as no better.")
    if first.margin is not None:
        margin = (
            f"a lead of {round(first.margin * first.rows):,} rows ({first.margin:.4g})"
            if first.discordance
            else f"{first.margin:.4g}"
        )
        notes.append(
            f"On {first.rows:,} rows, a plain margin holds a level of {first.alpha:g} from "
            f"{margin}."
        )
    table = format_terminal_table(_build_size_table([*alternatives, *sizes]))
    return "\n\n".join(
        [
            *map(wrap_paragraph, sentences),
            "\n".join([table, *map(wrap_paragraph, notes)]),
            *format_guardrail_rates([rates for size in sizes for rates in size.guardrails]),
        ]
    )


def format_window_size(size: SizeEstimate[Any]) -> str:
    if size.runs or size.fold_repeats:
        return _format_design_size(size)
    text = f"{'about ' * bool(size.rows_error)}{size.rows:,} {_get_unit(size)}"
    text += f" in {size.clusters:,} clusters" if size.clusters else ""
    text += " (most likely {:,} to {:,})".format(*size.rows_range) if size.rows_range else ""
    return text + (f" over {_format_span(size)}" if size.duration_days else "")


def _format_span(size: SizeEstimate[Any]) -> str:
    bounds = size.duration_range_days
    text = format_duration(size.duration_days or 0)
    return f"{text} ({format_duration(*bounds)})" if bounds else text


def _format_other_size(size: Size, row_count: int) -> str:
    """Return `row_count` rows, with their duration at the rate of `size` if it has one."""
    days = size.duration_days and size.duration_days * row_count / size.rows
    return f"{row_count:,} rows" + (f" ({format_duration(days)})" if days else "")


def _get_unit(size: SizeEstimate[Any]) -> str:
    return "items" if size.repeats else "rows"


def _format_design_size(size: SizeEstimate[Any]) -> str:
    text = f"{format_count(size.fold_repeats or 0, 'repeat')} of the folds"
    text = f"{size.runs:,} runs of each model" if size.runs else text
    if size.count_range:
        low, high = size.count_range
        text += f" (most likely {low:,} {f'to {high:,}' if high else 'or more'})"
    if size.runs:
        return text + f" on {size.rows:,} items" * (size.rows > 1)
    return f"{text}, or {size.rows:,} splits"


def _format_rule(size: Size) -> str:
    return parse_rule(size.gate).format_description()


def _format_answer(size: Size) -> str:
    if size.drop:
        return (
            f"{size.rows:,} ± {size.rows_error:,.0f} rows, {size.slice_rows:,} of them in the "
            f"slice, let {size.rule} catch a drop of {size.drop:g} there {size.power:.3f} of the "
            f"time; a harmless slice blocks {size.blocked_falsely:.3f} of the time (simulated)."
        )
    if not size.holds_level:
        level = f"a level of {size.alpha:g} on these rows"
        problem = f"{_format_rule(size)} cannot be shown to hold {level}"
        if size.false_promotion is not None:
            problem = (
                f"{_format_rule(size)} does not hold {level}: it promotes a challenger that is not "
                f"better {format_percent(size.false_promotion)} of the time"
            )
        advice = (
            f"Use this instead. {_format_answer(size.alternative)}"
            if size.alternative
            else "No rule was found that does."
        )
        return f"{problem}. {advice}"
    among = f" in one of {size.challengers:,} challengers" * (size.challengers > 1)
    parts = [
        f"With {format_window_size(size)}, {_format_rule(size)} catches a gain of "
        f"{size.gain:.3g}{among} {format_percent(size.power)} of the time"
    ]
    if size.false_promotion is not None:
        bound = "at most " * (size.challengers > 1)
        parts[0] += (
            ", and promotes a model that is not better "
            f"{bound}{format_percent(size.false_promotion)} of the time"
        )
    if size.spread > 1:
        span = f"{'about ' * bool(size.rows_error)}{size.rows * size.spread:,}"
        parts.append(f"At one row in {size.spread:,}, the window spans {span} rows")
    if size.is_beyond_history:
        days = f" ({format_duration(size.history_days)})" if size.history_days else ""
        parts.append(
            f"That is beyond this history of {size.history_rows:,} {_get_unit(size)}{days}, so it "
            "assumes that further ones are like these"
        )
    if size.calibrated_rows:
        parts.append(
            "A gate calibrated on a history (`gatesim audit`) would need about "
            f"{_format_other_size(size, size.calibrated_rows)}, which saves "
            f"{size.rows - size.calibrated_rows:,}"
        )
    if size.repeats:
        parts.append(_format_repeat_advice(size.repeats))
    return ". ".join(parts) + "."


def _format_repeat_advice(advice: RepeatAdvice) -> str:
    if advice.noise_share is None:
        return "Each item was run once, so these results cannot show whether repeats would help"
    verdict = (
        "More repeats would help" if advice.noise_share > 0.25 else "More repeats would help little"
    )
    min_items = advice.items_at_least
    floor = f". With any number of repeats it would need {min_items:,}" if min_items else ""
    return (
        f"{verdict}: {format_percent(advice.noise_share)} of the variance is between repeats of "
        f"one item, so {2 * advice.repeats:.3g} repeats in place of {advice.repeats:.3g} would "
        f"need about {advice.items_if_doubled:,} items{floor}"
    )


def _build_size_table(sizes: Sequence[Size]) -> Table:
    has_yearly_count = sizes[0].false_promotions_per_year is not None
    has_times = sizes[0].duration_days is not None
    rows = [
        [
            _format_rule(size) + " BREAKS ITS LEVEL" * (not size.holds_level),
            f"{size.gain:.4g}",
            _format_row_count(size),
            *([_format_span(size)] if has_times else []),
            _format_rate(size.power, size.power_error),
            _format_rate(size.false_promotion, size.false_promotion_error),
            *([f"{size.false_promotions_per_year:.2f}"] if has_yearly_count else []),
            size.method,
        ]
        for size in sizes
    ]
    return [
        [
            "rule",
            "gain",
            "rows",
            *["duration"] * has_times,
            "power",
            "false promotion",
            *["false a year"] * has_yearly_count,
            "method",
        ],
        *rows,
    ]


def _format_row_count(size: Size) -> str:
    if size.runs:
        return f"{size.rows:,} x {size.runs:,} runs"
    if size.rows_range:
        return "{:,} ({:,} to {:,})".format(size.rows, *size.rows_range)
    return f"{size.rows:,}" + (f" ± {size.rows_error:,.0f}" if size.rows_error else "")


def _format_rate(value: float | None, error: float | None) -> str:
    return "-" if value is None else f"{value:.4f}" + (f" ± {error:.4f}" if error else "")

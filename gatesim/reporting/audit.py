"""The result of `audit`, for Python, a terminal and an HTML page."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gatesim.analysis.results.audit import AuditOutcome, AuditStatistics, OperatingPoint
from gatesim.core.sample import Sample
from gatesim.gates.input_options import SELECTION_KEYS
from gatesim.io.files import PathLike
from gatesim.io.gate_file import write_gate_file
from gatesim.reporting.audit_advice import (
    Recommendation,
    format_instruction,
    format_window,
    render_recommendation,
)
from gatesim.reporting.durations import format_duration
from gatesim.reporting.guardrail_rates import format_guardrail_rates, list_guardrail_sections
from gatesim.reporting.notices import render_notices
from gatesim.reporting.notices.inputs import describe_input
from gatesim.reporting.result import Result, format_metric_name, get_field_values
from gatesim.reporting.text import (
    Table,
    format_percent,
    format_share,
    format_terminal_table,
    wrap_paragraph,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_RATE_LEGEND = (
    "Observed is the share of the history's own back-to-back windows that a gate promotes. "
    "Predicted is that share on windows resampled from the history. False promotion is the rule's "
    "share once the gain is removed, so that the two models are equal. ± is one standard error, "
    "which includes the uncertainty of a history this long."
)
_HISTORY_LEGEND = (
    "The lead is the sum, so far, of the challenger's advantage on each row. Autocorrelation is "
    "how alike rows are that lie so far apart. Variance inflation is how many times more a "
    "window's lead varies than it would on independent rows; effective rows are the independent "
    "rows that the history is worth."
)


@dataclass(frozen=True, repr=False, kw_only=True)
class Audit(AuditStatistics, Result):
    """The result of `audit`.

    Attributes
    ----------
    guardrails : list of GuardrailRates
        How often each guardrail blocks a harmless model, and the drop that it catches.
    operating_points : list of OperatingPoint
        The gate's false promotion and power at several windows and alphas. Power is at `gain` or,
        if that is None, at the history's own `gap`.
    results : list of AuditRow
        Each rule's rates at each window size.
    recommendation : Recommendation
        One of the operating points, and the size that a gain needs.
    calibrated : list of Calibrated
        A rule for each window size that the history can vouch for.
    gap, discordance, sd : float
        The challenger's gap, the share of rows on which the models differ (for binary outcomes),
        and the standard deviation of one row's difference.
    effective_rows : float
        The independent rows that the history is worth.
    inflation : dict
        For sums of so many `rows`, their variance inflation as `observed`, and as `fitted` by
        resampling blocks of `block_rows`.
    """

    reading: str
    recommendation: Recommendation
    notices: list[str]
    _input_keys: dict[str, Any] = field(compare=False)

    @cached_property
    def process(self) -> Any:
        """The history as a process for `size` or a study: a fitted chain for binary outcomes."""
        return self._build_process()

    def write_gate(self, path: PathLike) -> None:
        """Write the recommended gate as a gate file, with the options that read the history."""
        keys = self._input_keys | self.recommendation.gate
        comment = f"Recommended by `gatesim audit` on {self.rows:,} rows of history."
        write_gate_file(path, keys.pop("rule"), keys, comment)

    def to_frame(self) -> pd.DataFrame:
        """Return the `results`."""
        import pandas as pd

        return pd.DataFrame(self.results)

    def plot(self) -> Figure:
        """Return a figure of each rule's rates, with their errors."""
        from gatesim.reporting.audit_figures import plot_rates

        return plot_rates(self)

    def _format_headline(self) -> str:
        advice = self.recommendation
        instruction = format_instruction(advice.operating_point, advice.reaches_power is not None)
        shortfall = f" A power of {format_percent(self.target_power)} is out of reach."
        return (
            f"{instruction}{shortfall * (advice.reaches_power is False)} Each cell is power / "
            "false promotion."
        )

    def _build_table(self) -> Table:
        """The operating table of one rule, with a column for each alpha."""
        # A calibrated rule has only some of the cells.
        points = [self.recommendation.operating_point, *self.operating_points[::-1]]
        rule = next(point.rule for point in points if point.alpha and point.rule != "calibrated")
        rows: dict[str, dict[float | None, str]] = {}
        for point in self.operating_points:
            if point.rule == rule:
                rates = (
                    (point.power, point.power_error),
                    (point.false_promotion, point.false_promotion_error),
                )
                cell = " / ".join(format_share(*rate).replace(" ", "") for rate in rates)
                rows.setdefault(format_window(point.rows, point.duration_days), {})[point.alpha] = (
                    cell
                )
        header = [rule, *(f"alpha {alpha:g}" for alpha in next(iter(rows.values())))]
        return [header, *([window, *cells.values()] for window, cells in rows.items())]


def render_audit(outcome: AuditOutcome, sample: Sample) -> Audit:
    options = sample.input_options
    # Of more than two models, a later decision may compare any two.
    has_one_pair = "champion" in options and len(options.get("challenger", ())) == 1
    kept_keys = ("champion", "challenger") if has_one_pair else ()
    return Audit(
        **get_field_values(outcome.statistics),
        reading=describe_input(sample),
        recommendation=render_recommendation(outcome),
        notices=render_notices([*sample.notices, *outcome.notices]),
        _input_keys={
            key: options[key] for key in options if key in kept_keys or key not in SELECTION_KEYS
        },
    )


def _format_operating_legend(audit: Audit) -> str:
    target = f"this history's own gap of {audit.gap:+.3g}"
    target = target if audit.gain is None else f"a gain of {audit.gain:.3g}"
    return (
        "False promotion is the share of windows in which a model that is no better is promoted, "
        f"and power that share at {target} in {format_metric_name(audit.metric)}. ± is one "
        "standard error."
    )


def _build_operating_table(audit: Audit) -> Table:
    def format_remarks(point: OperatingPoint) -> str:
        remarks = {
            "recommended": point == audit.recommendation.operating_point,
            "breaks its level": point.breaks_level,
            "beyond the history": point.exceeds_history,
        }
        return ", ".join(remark for remark, applies in remarks.items() if applies)

    rows = [
        [
            format_window(point.rows, point.duration_days),
            point.rule,
            f"{point.alpha:g}" if point.alpha else "-",
            format_share(point.false_promotion, point.false_promotion_error),
            format_share(point.power, point.power_error),
            format_remarks(point),
        ]
        for point in audit.operating_points
    ]
    return [["window", "rule", "alpha", "false promotion", "power", ""], *rows]


def _format_answer(audit: Audit) -> str:
    row_count, day_count = audit.results[0].rows, audit.results[0].duration_days
    rates = {
        result.rule: format_percent(result.false_promotion)
        for result in audit.results
        if result.rows == row_count and result.false_promotion is not None
    }
    if not rates:
        return "This history cannot show how often a model that is no better would be promoted."
    paired = "mcnemar" if audit.discordance is not None else "paired"
    labels = {
        "naive": "'higher score wins'",
        paired: f"the usual test ({paired})",
        "robust": "robust",
    }
    if audit.own_rule:
        labels.pop(audit.own_rule, None)
        labels = {audit.own_rule: f"your rule ({audit.own_rule})"} | labels
    first, *others = labels
    other_rates = ", ".join(f"{labels[rule]} {rates[rule]}" for rule in others)
    return (
        f"On windows of {format_window(row_count, day_count)}, {labels[first]} would promote "
        f"a model that is no better {rates[first]} of the time, {other_rates}; a sound test stays "
        f"within {format_percent(audit.alpha)}."
    )


def build_introduction(audit: Audit) -> list[str]:
    """Return the question, the answer, and what to do."""
    question = (
        "How often would a gate replace the live model with a new one that is no better in "
        f"{format_metric_name(audit.metric)}, on rows like these {audit.rows:,}?"
    )
    return [question, _format_answer(audit), audit.recommendation._gate_text]


def format_audit_text(audit: Audit) -> str:
    return "\n\n".join(
        [
            format_terminal_table(_build_operating_table(audit), 2),
            *map(wrap_paragraph, [_format_operating_legend(audit), audit.recommendation.text]),
            wrap_paragraph(audit.reading),
            format_terminal_table(_build_history_table(audit), 2),
            format_terminal_table(_build_rate_table(audit), 2),
            *map(wrap_paragraph, [_RATE_LEGEND, _format_answer(audit)]),
            *format_guardrail_rates(audit.guardrails),
        ]
    )


def render_audit_page(audit: Audit) -> str:
    from gatesim.reporting.audit_figures import plot_history, plot_rates
    from gatesim.reporting.drawing import encode_png
    from gatesim.reporting.page import Section, render_page

    sections = [
        Section(
            "What a window can do",
            _format_operating_legend(audit),
            table=_build_operating_table(audit),
        ),
        Section("What to do", " ".join([audit.recommendation.text, *audit.notices])),
        Section("The rules", _RATE_LEGEND, encode_png(plot_rates(audit)), _build_rate_table(audit)),
        *list_guardrail_sections(audit.guardrails),
        Section(
            "The history",
            f"{audit.reading} {_HISTORY_LEGEND}",
            encode_png(plot_history(audit)),
            [["", ""], *_build_history_table(audit)],
        ),
    ]
    return render_page("Gate audit", build_introduction(audit), sections)


def _build_history_table(audit: Audit) -> Table:
    autocorrelations = (
        f"{value:.2f} at lag {lag}"
        for lag, value in enumerate(audit.autocorrelation, 1)
        if lag in (1, 5, 20, 50)
    )
    points = list(zip(audit.inflation["rows"], audit.inflation["observed"], strict=True))
    inflations = (f"{value:.1f} at {count:,} rows" for count, value in points[:0:-3][::-1])
    span = f" in {format_duration(audit.duration_days)}" if audit.duration_days else ""
    sums = audit.lead["lead"]
    quarter_sums = (f"{sums[(len(sums) - 1) * quarter // 4]:+,.5g}" for quarter in range(1, 5))
    return [
        ["rows", f"{audit.rows:,}{span}" + f", of {audit.models} models" * (audit.models > 2)],
        ["sd of a row's difference", f"{audit.sd:.4g}"]
        if audit.discordance is None
        else ["discordance", f"{audit.discordance:.4f}"],
        [f"gap in {format_metric_name(audit.metric)}", f"{audit.gap:+.4g}"],
        ["lead after each quarter", ", ".join(quarter_sums)],
        ["autocorrelation", ", ".join(autocorrelations)],
        ["variance inflation", ", ".join(inflations) or "-"],
        ["effective rows", f"{audit.effective_rows:,.0f}"],
    ]


def _build_rate_table(audit: Audit) -> Table:
    rows = [
        [
            format_window(result.rows, result.duration_days),
            result.rule,
            f"{result.windows:,}",
            format_share(result.observed, result.observed_error),
            format_share(result.predicted, result.predicted_error),
            format_share(result.false_promotion, result.false_promotion_error),
            "breaks its level" * result.breaks_level,
        ]
        for result in audit.results
    ]
    return [["window", "rule", "windows", "observed", "predicted", "false promotion", ""], *rows]

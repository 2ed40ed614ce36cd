"""The result of `decide`, for Python, a terminal or a pull request."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gatesim.core.messages import Notice
from gatesim.core.results import (
    COUNT_NAMES,
    ChallengerResult,
    GuardrailResult,
    PairSummary,
    SliceResult,
)
from gatesim.gates.decision import GateDecision
from gatesim.gates.designs import select_design
from gatesim.gates.rules.parsing import parse_rule
from gatesim.reporting.explanation import explain_decision
from gatesim.reporting.notices import render_notices
from gatesim.reporting.notices.decisions import format_slice_name
from gatesim.reporting.notices.inputs import describe_input
from gatesim.reporting.result import Result, format_metric_name
from gatesim.reporting.text import (
    Table,
    escape_markdown,
    format_markdown_table,
    format_p_value,
    format_terminal_table,
    wrap_paragraph,
)

if TYPE_CHECKING:
    import pandas as pd

_MAX_SLICE_ROWS = 50


@dataclass(frozen=True, kw_only=True, repr=False)
class Decision(PairSummary, Result):
    """The result of `decide`. It is true only if it promotes, so `assert decision` is a gate.

    With several challengers, the figures are those of the one chosen, or else of the one closest
    to passing.

    Attributes
    ----------
    promote : bool
    verdict : {"promote", "inconclusive", "worse", "blocked", "continue"}
    explanation : str
        The verdict in a sentence.
    chosen : str or None
        The challenger that is promoted.
    metric : str
    champion_value, challenger_value, gap : float
    interval : list of float
        A 95% interval of the gain.
    p_value, alpha : float
        The one-sided p-value, and what it had to be below.
    lower_bound : float
        Of the gain, at that level. It is above `min_gain` just when `p_value` is below `alpha`.
    detectable_gain : float or None
        About the smallest gain that this window would detect 4 times in 5. None if the rows give no
        estimate, as when scores differ by a constant or only by rounding.
    challengers : list of ChallengerResult
    slices : list of SliceResult
    guardrails : list of GuardrailResult
    design : {"time", "independent", "folds"}
        The sampling design, as declared or by default. Folds have a `test_share`.
    run_counts : list of int or None
        With `run`: the champion's and the challenger's number of runs.
    notices : list of str
    waived_checks : list of str
        The input checks that `allow` or `as_written` turned off.
    reading : str
        How the input was understood.
    """

    metric: str
    higher_is_better: bool
    promote: bool
    verdict: str
    explanation: str
    rule: str
    gate: dict[str, Any]  # the rule in full, as a study or gate file has it
    design: str
    test_share: float | None
    run_counts: list[int] | None
    planned_rows: int | None
    interval: list[float]
    p_value: float
    alpha: float
    lower_bound: float
    detectable_gain: float | None
    chosen: str | None
    challengers: list[ChallengerResult]
    reading: str
    inputs: str  # a hash of the paired results
    source: str | None = None
    notices: list[str] = field(default_factory=list)
    waived_checks: list[str] = field(default_factory=list)
    slices: list[SliceResult] = field(default_factory=list)
    guardrails: list[GuardrailResult] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.promote

    def __str__(self) -> str:
        return f"{self.verdict}: {self.explanation}"

    def __repr__(self) -> str:
        table = format_terminal_table(self._build_table(), 2)
        return f"{self.verdict} ({self.rule}, {self.rows:,} rows)\n{table}"

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each slice if there are any, and otherwise for each challenger."""
        import pandas as pd

        return pd.DataFrame(self.slices or self.challengers)

    def _format_headline(self) -> str:
        return str(self)

    def _build_table(self) -> Table:
        return _build_summary_table(self)[-5:-1]


def render_decision(decision: GateDecision, log_notices: Sequence[Notice] = ()) -> Decision:
    rule, test, pair, window = decision.rule, decision.test, decision.pair, decision.window
    is_promoted = decision.verdict == "promote"
    return Decision(
        **decision.summary,
        metric=pair.metric.name,
        higher_is_better=pair.metric.higher_is_better,
        promote=is_promoted,
        verdict=decision.verdict,
        explanation=explain_decision(decision),
        rule=rule.title if rule.kind == "function" else rule.kind,
        gate=(rule if rule.has_looks or rule.level else decision.tested_rule).to_dict(),
        design=select_design(window).name,
        test_share=window.test_share,
        run_counts=list(map(len, pair.runs)) if pair.runs else None,
        planned_rows=decision.planned_row_count,
        interval=list(test.interval),
        p_value=test.p_value,
        alpha=test.alpha,
        lower_bound=test.lower_bound,
        detectable_gain=test.detectable_gain,
        chosen=pair.names[1] if is_promoted else None,
        challengers=decision.challengers,
        reading=describe_input(window),
        inputs=pair.compute_digest(),
        source=window.source,
        notices=render_notices([*window.notices, *decision.notices, *log_notices]),
        waived_checks=list(window.waived_checks),
        slices=decision.slices,
        guardrails=decision.guardrails,
    )


def format_decision_text(decision: Decision) -> str:
    parts = [wrap_paragraph(text) for text in (decision.reading, *_describe_waivers(decision))]
    if len(decision.challengers) > 1:
        parts.append(format_terminal_table(_build_challenger_table(decision)))
    parts.append(format_terminal_table(_build_summary_table(decision), 2))
    if decision.guardrails:
        parts.append(format_terminal_table(_build_guardrail_table(decision)))
    if decision.slices:
        parts.append("Slices, worst first:\n" + format_terminal_table(_build_slice_table(decision)))
    verdict = wrap_paragraph(decision.explanation, f"{decision.verdict.upper()}: ")
    return "\n\n".join([*parts, verdict])


def format_decision_markdown(decision: Decision) -> str:
    notices = [*_describe_waivers(decision), *decision.notices]
    parts = [f"### gatesim: {decision.verdict}", escape_markdown(decision.explanation)]
    parts += [f"> {escape_markdown(notice)}" for notice in notices]
    if len(decision.challengers) > 1:
        parts.append(format_markdown_table(_build_challenger_table(decision)))
    parts.append(format_markdown_table([["", ""], *_build_summary_table(decision)]))
    if decision.guardrails:
        parts.append(format_markdown_table(_build_guardrail_table(decision)))
    if decision.slices:
        parts.append(format_markdown_table(_build_slice_table(decision)))
    return "\n\n".join([*parts, escape_markdown(decision.reading)]) + "\n"


def _describe_waivers(decision: Decision) -> list[str]:
    names = ", ".join(decision.waived_checks)
    return [f"Waived checks: {names}."] if names else []


def _build_summary_table(decision: Decision) -> Table:
    rule, has_counts = parse_rule(decision.gate), decision.both_right is not None
    format_gain = ("{:+.4f}" if has_counts else "{:+.4g}").format
    metric = format_metric_name(decision.metric)
    p_value = format_p_value(decision.p_value)
    if rule.level is None:
        p_value += " (the paired test's; this rule has none)"
    elif not decision.alpha:
        p_value += " (no look can pass yet)"
    else:
        p_value += f" (one-sided; must be below {decision.alpha:.3g})"
    low, high = map(format_gain, decision.interval)
    count_names = COUNT_NAMES if has_counts else ()
    return [
        ["rule", rule.format_description()],
        ["rows", f"{decision.rows:,}"],
        *([name.replace("_", " "), f"{getattr(decision, name):,}"] for name in count_names),
        [f"champion's {metric}", f"{decision.champion_value:.4g}"],
        [f"challenger's {metric}", f"{decision.challenger_value:.4g}"],
        [
            "gap" if decision.higher_is_better else f"gap (fall in {metric})",
            f"{format_gain(decision.gap)} (95% interval {low} to {high})",
        ],
        ["p-value", p_value],
        ["gain is above", f"{format_gain(decision.lower_bound)} (one-sided, at that level)"],
    ]


def _build_challenger_table(decision: Decision) -> Table:
    rows = [
        [
            result.name,
            f"{result.gap:+.4g}",
            format_p_value(result.p_value),
            "CHOSEN" if result.name == decision.chosen else "passes" * result.passes,
        ]
        for result in decision.challengers
    ]
    return [["challenger", "gap", "corrected p", ""], *rows]


def _build_guardrail_table(decision: Decision) -> Table:
    table = [["guardrail", "champion", "challenger", "gap", "max drop", "p", "Holm", ""]]
    for result in decision.guardrails:
        status = "DROP, NOT CONFIRMED" if result.dropped else "UNDEFINED" * result.undefined
        is_strict = result.require == "non_inferior"
        table.append(
            [
                result.name + " (non-inferior)" * is_strict,
                f"{result.champion_value:.4g}",
                f"{result.challenger_value:.4g}",
                f"{result.gap:+.3g}",
                f"{result.max_drop:.3g}",
                format_p_value(result.p_value),
                "-" if is_strict else format_p_value(result.adjusted_p_value),
                "BLOCKS" if result.blocks else status,
            ]
        )
    return table


def _build_slice_table(decision: Decision) -> Table:
    has_counts = decision.both_right is not None
    value_format, gap_format = ("{:.3f}", "{:+.3f}") if has_counts else ("{:.4g}", "{:+.3g}")
    count_header = ["right/won/lost/wrong"] * has_counts
    table = [["slice", "rows", "champion", "challenger", *count_header, "gap", "p", "Holm", ""]]
    for index, result in enumerate(decision.slices):
        if index >= _MAX_SLICE_ROWS and not result.blocks:
            continue
        status = "DROP, NOT CONFIRMED" if result.dropped else "UNDEFINED" * result.undefined
        if result.blocks:
            status = "BLOCKS (floor)" if result.under_floor else "BLOCKS"
        cells = [
            value_format.format(result.champion_value),
            value_format.format(result.challenger_value),
            *["/".join(str(getattr(result, name)) for name in COUNT_NAMES)] * has_counts,
            gap_format.format(result.gap),
            format_p_value(result.p_value),
            format_p_value(result.adjusted_p_value),
        ]
        cells = ["-"] * len(cells) if result.undefined else cells
        table.append([format_slice_name(result), f"{result.rows:,}", *cells, status])
    if omitted_count := len(decision.slices) - (len(table) - 1):
        table.append([f"and {omitted_count:,} more (see --json)", *[""] * (len(table[0]) - 1)])
    return table


def build_log_table(entries: list[dict[str, Any]]) -> Table:
    rows = [
        [
            str(entry["time"]),
            str(entry["rule"]),
            str(
                entry.get("metric") or ("score" if entry.get("both_right") is None else "accuracy")
            ),
            str(entry["verdict"]),
            " ".join(f"{key}={value}" for key, value in entry["tags"].items()),
            f"{entry['rows']:,}",
            f"{entry['gap']:+.4g}",
            format_p_value(entry["p_value"]),
        ]
        for entry in entries
    ]
    return [["time", "rule", "metric", "verdict", "tags", "rows", "gap", "p"], *rows]

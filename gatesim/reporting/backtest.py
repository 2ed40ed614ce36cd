"""The result of `backtest`, for Python, a terminal and an HTML page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gatesim.analysis.results.backtest import BacktestRow, BacktestStatistics, Difference
from gatesim.core.messages import Message, Notice, format_count, format_option
from gatesim.core.sample import Sample
from gatesim.reporting.durations import format_duration
from gatesim.reporting.guardrail_rates import format_guardrail_rates, list_guardrail_sections
from gatesim.reporting.notices import render_notices
from gatesim.reporting.notices.inputs import describe_input
from gatesim.reporting.result import Result, format_metric_name, get_field_values
from gatesim.reporting.text import Table, format_terminal_table, wrap_paragraph

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_RESULT_LEGEND = (
    "Live value is the metric of whichever model was live, over all rows after the first "
    "decision. A promotion is harmful if, up to the next decision, the new model scored below "
    "the one that it replaced. Hindsight makes the best choices knowing the future, which no "
    "rule can. ± is one standard error, which allows for runs of good and bad periods."
)


@dataclass(frozen=True, repr=False, kw_only=True)
class Backtest(BacktestStatistics, Result):
    """The result of `backtest`.

    Attributes
    ----------
    guardrails : list of GuardrailRates
        How often each guardrail blocks a harmless model, and the drop that it catches.
    rows : int
        The window's size or, for a duration, the median of `window_rows`.
    window_rows : list of int
        The size of each decision's window.
    window : str or None
        The duration that was asked for.
    duration_days, period_days : float or None
        With times: the length of a window, and the median length of a period between decisions.
    period_times : list of str or None
        With times: those of each period's first row and of the history's last row, in UTC.
    results : list of BacktestRow
        For never promoting, always promoting, and each rule.
    hindsight : BacktestRow
        The best choices that could have been made.
    differences : list of Difference
        Between each two of the `results`.
    by_alpha : list of BacktestRow
        The paired test and robust, from strict to lenient.
    variation, decay : float
        The standard deviation of the models' true values, and what a live model loses from one
        retrain to the next. NaN if the history has too few retrains.
    study : dict or None
        Simulated retrains like these, for `sweep`.
    recommendation : GateAdvice or None
        Given a `swap_cost`.
    """

    reading: str
    notices: list[str]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each of the `results`, and one for hindsight."""
        import pandas as pd

        return pd.DataFrame([*self.results, self.hindsight]).iloc[:, :4]

    def plot(self) -> Figure:
        """Return a figure of the live model over time, with each rule's promotions."""
        from gatesim.reporting.backtest_figures import plot_timeline

        return plot_timeline(self)

    def _format_headline(self) -> str:
        return build_introduction(self)[1]

    def _build_table(self) -> Table:
        return [row[:4] for row in _build_result_table(self)]


def render_backtest(
    statistics: BacktestStatistics, notices: list[Notice], sample: Sample
) -> Backtest:
    return Backtest(
        **get_field_values(statistics),
        reading=describe_input(sample),
        notices=render_notices([*sample.notices, *notices]),
    )


def _find_best_rule(backtest: Backtest) -> tuple[BacktestRow, dict[str, Difference]]:
    """Return the best rule on this history, and each other rule's difference from it."""
    sign = 1 if backtest.higher_is_better else -1
    best = max(backtest.results, key=lambda result: (sign * result.live_value, -result.promotions))
    differences = {
        difference.rule if difference.against == best.rule else difference.against: difference
        for difference in backtest.differences
        if best.rule in (difference.rule, difference.against)
    }
    return best, differences


def build_introduction(backtest: Backtest) -> list[str]:
    """Return the question, the answer, its certainty, and what to do."""
    best, differences = _find_best_rule(backtest)
    tied_rules = [rule for rule in differences if not differences[rule].is_clear]
    worse_rules = [rule for rule in differences if differences[rule].is_clear]
    clauses = [f"cannot tell it apart from {', '.join(tied_rules)}"] * bool(tied_rules)
    clauses += [f"shows it to beat {', '.join(worse_rules)}"] * bool(worse_rules)
    return [
        f"Over these {format_count(backtest.retrains, 'retrain')}, which rule for replacing the "
        "live model would have served users best?",
        f"'{best.rule}' left the best live {format_metric_name(backtest.metric)}, "
        f"{best.live_value:.4g}, with {format_count(best.promotions, 'promotion')}, of which "
        f"{best.harmful_promotions:,} put in a model that then did worse than the one it replaced.",
        f"This history {', and '.join(clauses)}.",
        _format_advice(backtest, best, tied_rules),
    ]


def _format_advice(backtest: Backtest, best: BacktestRow, tied_rules: list[str]) -> str:
    if (advice := backtest.recommendation) is None:
        cheapest = min(
            (result for result in backtest.results[1:] if result.rule in (best.rule, *tied_rules)),
            key=lambda result: result.promotions,
            default=best,
        )
        return Message(
            t"If promotions are costly, prefer {cheapest.rule}, which made "
            t"{cheapest.promotions:,}; to have a rule recommended, state the cost of one with "
            t"{format_option('swap_cost')}."
        )
    net_gains = {"always": advice.net_over_always, "never": advice.net_over_never}
    better_baseline = next((name for name, gain in net_gains.items() if gain < 0), None)
    caveat = f", though {better_baseline} promoting does better still" if better_baseline else ""
    return (
        f"At a cost of {advice.swap_cost:g} for each promotion, use {advice.rule} with alpha "
        f"{advice.alpha:g}: in simulated histories like this one it does best of the tests, with "
        f"about {advice.promotions:.0f} promotions{caveat}."
    )


def _format_estimates(backtest: Backtest) -> str:
    if backtest.variation != backtest.variation:
        return "The history has too few retrains to estimate how they vary and decay."
    max_decay = (backtest.study or {}).get("retrains", {}).get("most_decay")
    limit = f", up to about {max_decay:.2g} in all" if max_decay else ""
    return (
        f"Retrained models differ by about {backtest.variation:.2g} (the variation, a standard "
        f"deviation), and a live model loses about {backtest.decay:.2g} from one retrain to the "
        f"next (the decay){limit}."
    )


def _list_time_sentences(backtest: Backtest) -> list[str]:
    if not backtest.period_times or not backtest.duration_days:
        return []
    duration = format_duration(backtest.duration_days)
    window = f"{backtest.rows:,} rows, or about {duration}"
    if backtest.window:
        row_counts = sorted({min(backtest.window_rows), max(backtest.window_rows)})
        window = f"{duration}, or {' to '.join(f'{count:,}' for count in row_counts)} rows"
    first, last = (backtest.period_times[index].replace("T", " ") for index in (0, -1))
    return [
        f"Each decision tests {window}.",
        f"The periods that follow them last about {format_duration(backtest.period_days or 0)}, "
        f"and run from {first} to {last}.",
    ]


def _build_result_table(backtest: Backtest) -> Table:
    best, differences = _find_best_rule(backtest)
    metric = format_metric_name(backtest.metric)
    table = [["rule", f"live {metric}", "promotions", "harmful", f"behind {best.rule} by", ""]]
    for result in (*backtest.results, backtest.hindsight):
        gap_cells = ["", ""]
        if difference := differences.get(result.rule):
            error = f" ± {difference.error:.2g}" * (difference.error < float("inf"))
            remark = "" if difference.is_clear else "too close to tell"
            gap_cells = [f"{abs(difference.gap):.2g}{error}", remark]
        value = format(result.live_value, ".4f" if 0.1 <= result.live_value < 1 else ".4g")
        counts = f"{result.promotions:,}", f"{result.harmful_promotions:,}"
        table.append([result.rule, value, *counts, *gap_cells])
    return table


def format_backtest_text(backtest: Backtest, spell_options: Callable[[str], str]) -> str:
    summary = " ".join(map(spell_options, build_introduction(backtest)[1:]))
    paragraphs = _RESULT_LEGEND, _format_estimates(backtest), summary
    table = format_terminal_table(_build_result_table(backtest))
    reading = " ".join([backtest.reading, *_list_time_sentences(backtest)])
    return "\n\n".join(
        [
            wrap_paragraph(reading),
            table,
            *map(wrap_paragraph, paragraphs),
            *format_guardrail_rates(backtest.guardrails),
        ]
    )


def render_backtest_page(backtest: Backtest, spell_options: Callable[[str], str]) -> str:
    from gatesim.reporting.backtest_figures import plot_timeline, plot_tradeoff
    from gatesim.reporting.drawing import encode_png
    from gatesim.reporting.page import Section, render_page

    pairs = [
        [
            difference.rule,
            difference.against,
            f"{difference.gap:+.2g} ± {difference.error:.2g}",
            "yes" if difference.is_clear else "no",
        ]
        for difference in backtest.differences
    ]
    tradeoff = (
        "Alpha is how often a test may promote a model that is no better. A small alpha makes "
        "fewer harmful promotions, but keeps old models longer."
    )
    history = " ".join(
        [
            backtest.reading,
            *_list_time_sentences(backtest),
            _format_estimates(backtest),
            *backtest.notices,
        ]
    )
    sections = [
        Section("The rules", _RESULT_LEGEND, table=_build_result_table(backtest)),
        Section(
            "The live model over time",
            "Each panel is one rule. The grey line is what always promoting gave.",
            encode_png(plot_timeline(backtest)),
        ),
        Section("Strict or lenient", tradeoff, encode_png(plot_tradeoff(backtest))),
        Section("Each two rules", table=[["rule", "against", "better by", "told apart"], *pairs]),
        *list_guardrail_sections(backtest.guardrails),
        Section("The history", history),
    ]
    introduction = list(map(spell_options, build_introduction(backtest)))
    return render_page("Backtest of retrains", introduction, sections)

"""The figures of a `Backtest`."""

from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from gatesim.reporting.drawing import MAX_PANELS, create_panels, get_line_style, use_figure_style
from gatesim.reporting.text import escape_control_characters


@use_figure_style()
def plot_timeline(backtest: Any) -> Figure:
    always = backtest.results[1]
    results = [result for result in backtest.results if result is not always][:MAX_PANELS]
    figure, axes = create_panels(
        len(results), f"Live {backtest.metric} in each period", sharey=True
    )
    times = backtest.period_times
    starts = np.array(times[:-1], "datetime64[s]") if times else np.array(backtest.period_ends[:-1])
    first_model = backtest.results[0].live_models[0]
    for panel, result in zip(axes, results, strict=True):
        values, models = (
            np.array(result.period_values),
            np.array([first_model, *result.live_models]),
        )
        is_harmful = np.isin(np.arange(len(values)), result.harmful_periods)
        is_harmless = (models[1:] != models[:-1]) & ~is_harmful
        panel.plot(starts, always.period_values, color="0.8", label="always promoting")
        panel.plot(starts, values, color=get_line_style(0)["color"], linewidth=1, label="this rule")
        panel.plot(
            starts[is_harmless],
            values[is_harmless],
            "^",
            color=get_line_style(5)["color"],
            label="promotion",
        )
        panel.plot(
            starts[is_harmful],
            values[is_harmful],
            "X",
            color=get_line_style(2)["color"],
            markersize=7,
            label="harmful promotion",
        )
        panel.set(
            title=escape_control_characters(f"{result.rule}: {result.live_value:.4g}"),
            xlabel="time" if times else "row",
        )
        if times:
            panel.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
            panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        else:
            panel.locator_params("x", nbins=4)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    return figure


@use_figure_style()
def plot_tradeoff(backtest: Any) -> Figure:
    figure, (axes,) = create_panels(
        1, "Live value against harmful promotions, with alpha beside each point"
    )
    figure.set_size_inches(9, 4.5)
    for index, rule in enumerate(dict.fromkeys(result.rule for result in backtest.by_alpha)):
        alphas: dict[tuple[int, float], list[float]] = {}
        for result in backtest.by_alpha:
            if result.rule == rule:
                alphas.setdefault((result.harmful_promotions, result.live_value), []).append(
                    result.alpha
                )
        axes.plot(*zip(*alphas, strict=True), label=rule, linewidth=1, **get_line_style(index))
        values = [result.live_value for result in (*backtest.by_alpha, backtest.hindsight)]
        labelled: list[tuple[int, float]] = []
        for point, levels in alphas.items():
            # A label is omitted where it would overlap an earlier one.
            if any(x == point[0] and abs(y - point[1]) < np.ptp(values) / 20 for x, y in labelled):
                continue
            labelled.append(point)
            text = f"{levels[0]:g}" + f" to {levels[-1]:g}" * (len(levels) > 1)
            style = {
                "fontsize": 8,
                "color": get_line_style(index)["color"],
                "ha": "left" if index else "right",
            }
            axes.annotate(
                text, point, (5, -10) if index else (-2, 6), textcoords="offset points", **style
            )
    for index, result in enumerate([*backtest.results[:2], backtest.hindsight], start=5):
        axes.plot(
            result.harmful_promotions,
            result.live_value,
            linestyle="",
            markersize=9,
            label=result.rule,
            **get_line_style(index),
        )
    better = "higher" if backtest.higher_is_better else "lower"
    axes.set(xlabel="harmful promotions", ylabel=f"live {backtest.metric} ({better} is better)")
    axes.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(loc="outside right center")
    return figure

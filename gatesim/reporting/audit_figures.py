"""The figures of an `Audit`."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gatesim.reporting.audit_advice import format_window
from gatesim.reporting.drawing import (
    MAX_PANELS,
    VIOLATION_LABEL,
    create_panels,
    draw_level_lines,
    get_line_style,
    set_log_axis,
    use_figure_style,
)
from gatesim.reporting.text import escape_control_characters


@use_figure_style()
def plot_history(audit: Any) -> Figure:
    figure, (lead, lags, inflation) = create_panels(3, "The history")
    colour, noise_band = get_line_style(0)["color"], 2 / audit.rows**0.5
    lead.plot(audit.lead["rows"], audit.lead["lead"], color=colour)
    unit = "sum of differences" if audit.discordance is None else "wins minus losses"
    lead.set(title="The challenger's lead over time", xlabel="row", ylabel=unit)
    lags.bar(np.arange(len(audit.autocorrelation)) + 1, audit.autocorrelation, color=colour)
    lags.axhspan(-noise_band, noise_band, color="0.85", zorder=0, label="independent rows")
    lags.set(title="Its autocorrelation", xlabel="lag, in rows")
    for index, (key, name) in enumerate({"observed": "observed", "fitted": "resampled"}.items()):
        inflation.plot(
            audit.inflation["rows"],
            audit.inflation[key],
            label=name,
            markersize=9 - 5 * index,
            **get_line_style(index),
        )
    inflation.axhline(1, color="0.3", linestyle=":", label="independent rows")
    set_log_axis(inflation)
    inflation.set(title="Variance inflation", xlabel="rows in the window", ylim=(0, None))
    for panel in (lags, inflation):
        panel.legend()
    return figure


@use_figure_style()
def plot_rates(audit: Any) -> Figure:
    row_counts = list(dict.fromkeys(result.rows for result in audit.results))[:MAX_PANELS]
    figure, axes = create_panels(
        len(row_counts), "Share of windows promoted, with one standard error", sharey=True
    )
    series = {"observed": "observed", "predicted": "predicted", "false_promotion": "with no gain"}
    for panel, row_count in zip(axes, row_counts, strict=True):
        results = [result for result in audit.results if result.rows == row_count]
        for index, (key, name) in enumerate(series.items()):
            values, errors = (
                np.array([getattr(r, key + end) for r in results], float) for end in ("", "_error")
            )
            positions = np.arange(len(results)) + (index - 1) / 5
            panel.errorbar(
                positions, values, errors, linestyle="", label=name, **get_line_style(index)
            )
        draw_level_lines(panel, sorted({result.level for result in audit.results if result.level}))
        names = [
            escape_control_characters(result.rule)[:24] + " †" * result.breaks_level
            for result in results
        ]
        panel.set_xticks(range(len(results)), names, fontsize=9, rotation=25, ha="right")
        panel.set(title=format_window(row_count, results[0].duration_days), ylim=(0, 1.03))
    legend_title = (
        f"† {VIOLATION_LABEL}" if any(result.breaks_level for result in audit.results) else None
    )
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside right center", title=legend_title
    )
    return figure

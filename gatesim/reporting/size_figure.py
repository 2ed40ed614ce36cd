"""The power curves of `size`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gatesim.reporting.drawing import (
    VIOLATION_LABEL,
    create_panels,
    get_line_style,
    set_log_axis,
    use_figure_style,
)
from gatesim.reporting.durations import format_duration
from gatesim.reporting.text import escape_control_characters


@use_figure_style()
def plot_power_curves(sizes: Sequence[Any]) -> Figure:
    """Draw a curve for each `Size`, with its answer marked."""
    figure, (axes,) = create_panels(
        1, escape_control_characters(f"Power of {sizes[0].rule} in {sizes[0].metric}")
    )
    for index, size in enumerate(sizes):
        row_counts = np.unique(np.geomspace(max(size.rows / 8, 1), size.rows * 2.5, 14).astype(int))
        style, mark = get_line_style(index), "" if size.holds_level else f"\n({VIOLATION_LABEL})"
        powers = [size.power_at(int(row_count)) for row_count in row_counts]
        axes.plot(row_counts, powers, color=style["color"], linestyle="--" if mark else "-")
        duration = f", {format_duration(size.duration_days)}" if size.duration_days else ""
        label = f"gain {size.gain:.3g}: {size.rows:,} rows{duration}{mark}"
        axes.plot(size.rows, size.power, **style, label=label)
    set_log_axis(axes)
    axes.set(xlabel="rows in the window", ylabel="power", ylim=(0, 1.02))
    if sizes[0].duration_days:
        rows_per_day = sizes[0].rows / sizes[0].duration_days
        functions = (lambda rows: rows / rows_per_day, lambda days: days * rows_per_day)
        day_axis = axes.secondary_xaxis("top", functions=functions, xlabel="days")
        day_axis.xaxis.set_major_formatter("{x:,g}")
        day_axis.xaxis.set_minor_formatter("")
    axes.grid(color="0.92")
    figure.legend(loc="outside right center")
    return figure

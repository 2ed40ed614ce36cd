"""The figures of a sweep."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gatesim.reporting.drawing import (
    MAX_PANELS,
    VIOLATION_LABEL,
    create_panels,
    draw_level_lines,
    get_line_style,
    set_log_axis,
    use_figure_style,
)
from gatesim.reporting.flattening import find_level_violations
from gatesim.reporting.labels import TITLES, format_coordinates, format_label, get_axis_title
from gatesim.reporting.text import escape_control_characters
from gatesim.reporting.views import Chart, choose_fixed_coordinates, drop_empty_coordinates


@use_figure_style()
def plot_chart(chart: Chart) -> Figure:
    figure, axes = create_panels(
        len(chart.panels), escape_control_characters(chart.title), sharey=True
    )
    has_violations = False
    for panel_axes, (name, panel) in zip(axes, chart.panels.items(), strict=True):
        x = panel[chart.x].values
        is_categorical = x.dtype.kind not in "if"
        x_positions = np.arange(len(x)) if is_categorical else x
        for index, (values, violations) in enumerate(
            zip(panel["values"].values, panel["violations"].values, strict=True)
        ):
            style = get_line_style(index)
            panel_axes.plot(
                x_positions, values, linestyle="--" if violations.any() else "-", **style
            )
            panel_axes.plot(
                x_positions[violations],
                values[violations],
                linestyle="",
                markerfacecolor="white",
                markersize=6,
                **style,
            )
            has_violations |= violations.any()
        level_handles = draw_level_lines(panel_axes, chart.levels)
        if is_categorical:
            panel_axes.set_xticks(
                x_positions,
                [escape_control_characters(value) for value in x],
                rotation=30,
                ha="right",
            )
        elif chart.is_logarithmic:
            set_log_axis(panel_axes, x)
        elif len(x) <= 7:
            panel_axes.set_xticks(x, [format_label(value) for value in x])
        panel_axes.set(title=escape_control_characters(name), xlabel=get_axis_title(chart.x))
        panel_axes.grid(axis="y", color="0.92")
        if panel_axes.get_subplotspec().is_first_col():
            panel_axes.set_ylabel(TITLES[chart.variable].lower())
    if chart.variable != "live_gain":
        axes[0].set_ylim(bottom=0)
    rule_handles = [Line2D([], [], **get_line_style(index)) for index in range(panel.sizes["rule"])]
    legend_labels = [escape_control_characters(rule) for rule in panel["rule"].values] + [
        mark.get_label() for mark in level_handles
    ]
    violation_handle = Line2D(
        [], [], color="0.3", linestyle="--", marker="o", markerfacecolor="white"
    )
    figure.legend(
        rule_handles + level_handles + [violation_handle] * bool(has_violations),
        legend_labels + [VIOLATION_LABEL] * bool(has_violations),
        loc="outside right center",
    )
    return figure


@use_figure_style()
def plot_power_map(flat: xr.Dataset, selection: Mapping[str, Any]) -> Figure | None:
    """Plot each rule's power over two dimensions, preferring `rows` and `gain`."""
    if "power" not in flat or flat["power"].isnull().all():
        return None
    power = drop_empty_coordinates(flat["power"])
    candidate_dims = [
        name
        for name in dict.fromkeys(("rows", "gain", *map(str, power.dims[::-1])))
        if name in power.dims and name != "rule"
    ]
    x, y = sorted(candidate_dims, key=lambda name: power.sizes[name] == 1 or name in selection)[:2]
    fixed_coordinates = choose_fixed_coordinates(power, ["rule", x, y], "power", selection)
    map_data = xr.Dataset({"power": power, "violations": find_level_violations(flat, power)}).sel(
        fixed_coordinates, drop=True
    )
    rules = map_data["rule"].values[:MAX_PANELS]
    title = (
        "Power"
        + f" ({format_coordinates(fixed_coordinates)})" * bool(fixed_coordinates)
        + f"; † {VIOLATION_LABEL} there" * bool(map_data["violations"].any())
    )
    figure, axes = create_panels(len(rules), escape_control_characters(title))
    for panel_axes, rule in zip(axes, rules, strict=True):
        values, violations = (
            map_data[name].sel(rule=rule).transpose(y, x).values for name in ("power", "violations")
        )
        edges = (np.arange(map_data.sizes[name] + 1) - 0.5 for name in (x, y))
        image = panel_axes.pcolormesh(*edges, values, vmin=0, vmax=1, cmap="viridis")
        for axis, name in ((panel_axes.xaxis, x), (panel_axes.yaxis, y)):
            step = map_data.sizes[name] // 8 + 1
            tick_labels = [
                escape_control_characters(format_label(value))
                for value in map_data[name].values[::step]
            ]
            axis.set_ticks(range(0, map_data.sizes[name], step), tick_labels, fontsize=8)
        panel_axes.set(
            title=escape_control_characters(rule) + " †" * bool(violations.any()),
            xlabel=x,
            ylabel=y,
        )
        if not panel_axes.get_subplotspec().is_first_col():
            panel_axes.set(ylabel="", yticks=[])
        for (row, column), value in np.ndenumerate(values if max(values.shape) <= 8 else []):
            if value == value:
                annotation, colour = (
                    f"{value:.2f}" + "†" * bool(violations[row, column]),
                    "k" if value > 0.6 else "w",
                )
                panel_axes.text(
                    column,
                    row,
                    annotation,
                    ha="center",
                    va="center",
                    fontsize=8,
                    color=colour,
                    in_layout=False,
                )
    figure.colorbar(image, ax=axes, label="power", shrink=0.8)
    return figure

"""Styles and helpers for all figures. They do not use pyplot, so they need no display."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from gatesim.reporting.outputs import FIGURE_SIGNATURE

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three greys.
COLOURS = [
    "#0072B2",
    "#E69F00",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#009E73",
    "#000000",
    "#999999",
    "#8C6D31",
    "#555599",
]
VIOLATION_LABEL = "breaks its level"
MAX_PANELS = 9
_LEVEL_DASHES = [":", "-.", (0, (6, 3)), (0, (6, 2, 1, 2, 1, 2))]
_MARKERS = list("os^Dv*PX<>")
_STYLE: Any = {
    "text.parse_math": False,  # a $ in user text is literal
    "text.hinting": "no_hinting",  # hinting glyphs is a fifth of a report's time
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # an automatic position measures every tick label again
    "lines.markersize": 5,
    "legend.frameon": False,
}


def get_line_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


@contextmanager
def use_figure_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class _NotebookFigure(Figure):
    """A figure that renders in a notebook. A plain `Figure` does so only after pyplot is used."""

    def _repr_png_(self) -> bytes:
        return encode_png(self)


def create_panels(panel_count: int, title: str, **subplot_options: Any) -> tuple[Figure, list[Any]]:
    column_count = 2 if panel_count == 4 else min(panel_count, 3)
    row_count = -(-panel_count // column_count)
    figure = _NotebookFigure(
        (max(3.7 * column_count + 1.8, 7.5), 3.2 * row_count + 0.6), dpi=120, layout="constrained"
    )
    axes = list(figure.subplots(row_count, column_count, squeeze=False, **subplot_options).ravel())
    for unused_axes in axes[panel_count:]:
        unused_axes.remove()
    figure.suptitle(title, wrap=True)
    return figure, axes[:panel_count]


def set_log_axis(axes: Any, ticks: Any = None) -> None:
    axes.set_xscale("log")
    if ticks is not None and len(ticks) <= 7:
        axes.set_xticks(ticks)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def draw_level_lines(axes: Any, levels: list[float]) -> list[Any]:
    """Draw a horizontal line for each nominal level, each with its own dash pattern."""
    return [
        axes.axhline(
            level,
            color="0.3",
            linewidth=1.2,
            linestyle=_LEVEL_DASHES[index % len(_LEVEL_DASHES)],
            label=f"nominal {level:g}",
        )
        for index, level in enumerate(levels)
    ]


@use_figure_style()
def encode_png(figure: Figure) -> bytes:
    content = io.BytesIO()
    # `savefig` would traverse the figure twice, once for its layout alone.
    FigureCanvasAgg(figure).print_png(content, metadata={"Software": FIGURE_SIGNATURE})
    return content.getvalue()

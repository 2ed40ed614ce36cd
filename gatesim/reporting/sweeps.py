"""The report of a sweep: figures, one HTML page, and a summary for the terminal."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from gatesim.io.documents import to_yaml
from gatesim.io.files import PathLike, write_atomically
from gatesim.reporting.drawing import encode_png
from gatesim.reporting.findings import build_findings
from gatesim.reporting.introduction import build_introduction
from gatesim.reporting.labels import DESCRIPTIONS, GLOSSARY, TITLES
from gatesim.reporting.outputs import reject_foreign_report
from gatesim.reporting.page import Section, render_page
from gatesim.reporting.sweep_figures import plot_chart, plot_power_map
from gatesim.reporting.text import escape_control_characters, format_terminal_table, wrap_paragraph
from gatesim.reporting.views import View

_MAX_TERMINAL_ROWS = 25


def write_report(
    result: xr.Dataset, beside: PathLike, *, at: Mapping[str, Any] | None = None
) -> list[Path]:
    """Write a sweep's figures, and a self-contained HTML page in which a reader can explore it.

    Parameters
    ----------
    result : xarray.Dataset
        From `sweep`.
    beside : path
        The files take its name: "r.nc" gives "r.html", "r_power.png" and so on.
    at : mapping, optional
        The values to show, such as {"rho": 0.5}. Other dimensions are fixed at a middle value.

    Returns
    -------
    list of pathlib.Path
        The page, and then the figures.

    Examples
    --------
    >>> import gatesim
    >>> process = {"discordance": 0.1, "rho": [0, 0.5]}
    >>> study = {"process": process, "rows": 200, "rules": ["mcnemar"]}
    >>> [path.name for path in gatesim.write_report(gatesim.sweep(study), "r.nc", at={"rho": 0.5})]
    ['r.html', 'r_false_promotion.png']
    """
    return write_view(View.from_result(result, at or {}), beside)


def resolve_report_paths(result_path: PathLike) -> tuple[Path, dict[str, Path]]:
    """Return the paths of the page and of every possible figure.

    Raises GatesimError if one exists and was not written by gatesim.
    """
    base = Path(result_path)
    figures = {name: base.with_name(f"{base.stem}_{name}.png") for name in (*TITLES, "power_map")}
    reject_foreign_report(base.with_suffix(".html"), list(figures.values()))
    return base.with_suffix(".html"), figures


def write_view(view: View, result_path: PathLike) -> list[Path]:
    page, paths = resolve_report_paths(result_path)
    sections = {
        chart.variable: Section(
            TITLES[chart.variable],
            DESCRIPTIONS[chart.variable],
            encode_png(plot_chart(chart)),
            chart.build_table(12),
            chart=chart.to_page_data(),
        )
        for chart in view.charts
    }
    if power_figure := plot_power_map(view.flat, view.selection):
        sections["power_map"] = Section(
            "Power map", "The same power, over two dimensions at once.", encode_png(power_figure)
        )
    for name, path in paths.items():
        if name in sections:
            write_atomically(path, sections[name].image or b"")
        else:
            path.unlink(missing_ok=True)  # remove a stale figure from an earlier study
    attributes = view.flat.attrs
    terms = [f"{term}: {meaning}" for term, meaning in GLOSSARY.items() if term in view.flat.coords]
    glossary = [Section("Terms", items=terms)] if terms else []
    findings_section = Section("Each rule", items=build_findings(view.selected))
    study_section = Section(
        "The study",
        _describe_provenance(view.flat),
        code=to_yaml(json.loads(attributes["study"]), ""),
    )
    write_atomically(
        page,
        render_page(
            attributes["title"],
            build_introduction(view.selected),
            [*glossary, *sections.values(), findings_section, study_section],
        ),
    )
    return [page, *(path for name, path in paths.items() if name in sections)]


def format_summary(view: View) -> str:
    parts = [
        escape_control_characters(view.flat.attrs["title"]),
        wrap_paragraph(" ".join(build_introduction(view.selected))),
    ]
    for chart in [
        candidate for candidate in view.charts if candidate.variable == "blocked_falsely"
    ] or view.charts[:1]:
        table = chart.build_table(6)
        truncation_note = "\n  (the report has the rest)" if len(table) > _MAX_TERMINAL_ROWS else ""
        formatted_table = format_terminal_table(table[:_MAX_TERMINAL_ROWS], label_column_count=2)
        parts.append(
            f"{escape_control_characters(chart.title)}\n{formatted_table}{truncation_note}"
        )
    return "\n\n".join(
        [
            *parts,
            "\n".join(wrap_paragraph(sentence, "- ") for sentence in build_findings(view.selected)),
        ]
    )


def _describe_provenance(flat: xr.Dataset) -> str:
    error_variable = "standard_error" if "standard_error" in flat else "live_gain_error"
    software = ", ".join(
        f"{name} {version}" for name, version in json.loads(flat.attrs["versions"]).items()
    )
    return (
        f"Method: {flat.attrs['method']}; seed {flat.attrs['seed']}; the largest standard error is "
        f"{float(flat[error_variable].fillna(0).max()):.2g}. The netCDF file beside this page "
        "holds every "
        f"cell. Made with {software}."
    )

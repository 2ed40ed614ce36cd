"""`gatesim report`."""

from pathlib import Path
from typing import Any

import click

from gatesim.cli.command import Command, print_result
from gatesim.cli.options import json_option, parse_pairs
from gatesim.reporting.text import escape_control_characters


@click.command(cls=Command)
@click.argument("result")
@click.option(
    "--at",
    metavar="NAME=VALUE",
    multiple=True,
    callback=parse_pairs,
    help="Show this value of a dimension, as in rho=0.5. Repeatable.",
)
@json_option
def report(result: str, at: dict[str, str] | None, as_json: bool) -> None:
    """Redraw the figures and the report of a sweep's RESULT.nc."""
    from gatesim.sweeps.dataset import open_result

    show_result(open_result(result), Path(result), as_json, at or {})


def show_result(result: Any, path: Path, as_json: bool, selection: dict[str, str]) -> None:
    from gatesim.reporting.findings import build_findings
    from gatesim.reporting.introduction import build_introduction
    from gatesim.reporting.sweeps import format_summary, write_view
    from gatesim.reporting.views import View

    view = View.from_result(result, selection)
    page, *figures = map(str, write_view(view, path))
    click.echo(
        escape_control_characters(f"Dataset: {path}. Report: {page}, with its figures beside it."),
        err=True,
    )
    output_paths = {"output": str(path), "report": page, "figures": figures}
    sentences = (
        {"summary": build_introduction(view.selected), "findings": build_findings(view.selected)}
        if as_json
        else {}
    )
    print_result(as_json, output_paths | sentences, lambda: "\n" + format_summary(view))

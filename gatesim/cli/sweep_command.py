"""`gatesim sweep`."""

from pathlib import Path
from typing import Any

import click

from gatesim.api.keywords import FunctionsKeyword
from gatesim.cli.command import Command, print_result
from gatesim.cli.options import add_keyword_options, json_option
from gatesim.cli.report_command import show_result
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option
from gatesim.io.files import reject_output_collision
from gatesim.reporting.text import escape_control_characters, format_terminal_table


@click.command(cls=Command)
@click.argument("study")
@click.option("--output", metavar="FILE.nc", help="[default: results/<study name>.nc]")
@click.option("--workers", type=click.IntRange(1, 1024), help="Local cores.  [default: all]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this dask.distributed cluster.")
@click.option("--dry-run", is_flag=True, help="Print the grid and an estimate of the time.")
@add_keyword_options(FunctionsKeyword)
@json_option
def sweep(
    study: str,
    output: str | None,
    workers: int | None,
    scheduler: str | None,
    dry_run: bool,
    functions: str | None,
    as_json: bool,
) -> None:
    """Run a study: write its dataset, figures and report.

    If it is stopped, the same command resumes from the finished tasks.
    """
    try:
        from gatesim.sweeps.grid import load_grid

        grid = load_grid(study, functions)
        if dry_run:
            from gatesim.sweeps.preview import build_preview

            preview = build_preview(grid, workers)
            return print_result(as_json, preview, lambda: _format_preview(preview))
        output_path = Path(output or f"results/{grid.name}.nc")
        if output_path.suffix.lower() in (".html", ".png"):
            raise GatesimError(
                t"{format_option('output', output)} names the dataset, so it should be a .nc file. "
                t"The report is written to the same directory."
            )
        from gatesim.reporting.sweeps import resolve_report_paths
        from gatesim.sweeps.runner import run_grid

        reject_output_collision(output_path, functions)
        if output_path.name:
            resolve_report_paths(output_path)
        run_grid(
            grid,
            workers,
            scheduler,
            output_path,
            True,
            lambda result: show_result(result, output_path, as_json, {}),
        )
    except KeyboardInterrupt:
        raise KeyboardInterrupt(
            "Interrupted: run the same command again to resume from the finished tasks."
        ) from None


def _format_preview(preview: dict[str, Any]) -> str:
    table = [
        [name, str(len(values)), ", ".join(map(str, values[:8])) + ", ..." * (len(values) > 8)]
        for name, values in preview["dimensions"].items()
    ]
    seconds = preview["seconds"]
    duration = f"{seconds:.2g} s" if seconds < 90 else f"{seconds / 60:,.0f} min"
    return f"{format_terminal_table(table, label_column_count=3)}\n" + escape_control_characters(
        f"{preview['cells']:,} cells ({preview['impossible_cells']:,} impossible), method "
        f"{preview['method']}: "
        f"about {duration} on {preview['workers']} workers, plus start-up and the report."
    )

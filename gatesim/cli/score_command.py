"""`gatesim score`."""

import click

from gatesim.cli.command import Command, print_result
from gatesim.cli.options import json_option
from gatesim.io.files import write_new_files
from gatesim.reporting.text import escape_control_characters, format_terminal_table


@click.command(cls=Command)
@click.argument("checklist")
@click.option("--blank", is_flag=True, help="Write a blank CHECKLIST to fill in.")
@json_option
def score(checklist: str, blank: bool, as_json: bool) -> None:
    """Compute the ML Test Score of a checklist."""
    from gatesim.suites import readiness

    if blank:
        write_new_files({checklist: readiness.format_blank_checklist().encode()})
        return print_result(
            as_json,
            {"written": [checklist]},
            lambda: escape_control_characters(f"Wrote {checklist}."),
        )
    result = readiness.score(checklist)
    lines = [
        format_terminal_table(
            [[section, f"{points:.1f}"] for section, points in result.sections.items()]
        ),
        f"\nScore {result.score:.1f}, set by {' and '.join(result.weakest)}: {result.band}.",
        *(f"Automate next: {test}." for test in result.automate_next[:3]),
    ]
    print_result(as_json, result, lambda: "\n".join(lines))

"""`gatesim log`."""

import click

from gatesim.cli.command import Command, print_result
from gatesim.cli.options import json_option
from gatesim.reporting.text import format_terminal_table


@click.command(cls=Command)
@click.argument("file")
@json_option
def log(file: str, as_json: bool) -> None:
    """Show the history in a decision log."""
    from gatesim.io.decision_log import read_log
    from gatesim.reporting.decision import build_log_table

    entries = read_log(file)
    print_result(
        as_json,
        {"decisions": entries},
        lambda: format_terminal_table(build_log_table(entries), label_column_count=5),
    )

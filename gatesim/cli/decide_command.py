"""`gatesim decide`."""

import os
import sys
from contextlib import ExitStack
from typing import Any

import click

from gatesim.api.keywords import DecideCountsKeywords, DecideFilesKeywords, select_keywords
from gatesim.cli.command import Command
from gatesim.cli.options import add_keyword_options, json_option, rule_option, split_commas
from gatesim.cli.spelling import spell_result_flags
from gatesim.cli.summary_file import open_summary
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option
from gatesim.io.files import reject_output_collision, to_json, translate_os_errors
from gatesim.reporting.text import wrap_paragraph


@click.command(cls=Command)
@click.argument("files", nargs=-1, metavar="FILE | CHAMPION_FILE CHALLENGER_FILE...")
@rule_option
@add_keyword_options(DecideFilesKeywords)
@click.option(
    "--counts",
    metavar="N,N,N,N",
    callback=split_commas,
    help="In place of a file: both right, challenger only, champion only, both wrong.",
)
@click.option(
    "--markdown", metavar="FILE", help="Append a summary for a pull request; - prints it."
)
@json_option
def decide(
    files: tuple[str, ...], counts: Any, markdown: str | None, as_json: bool, **options: Any
) -> None:
    """Run a gate on real rows. Exit 0 promotes, 1 does not, and 2 is a failure.

    FILE is CSV, TSV, JSON, JSON Lines, Parquet or .xlsx, or an evaluation log or a directory of
    them; - is standard input.
    """
    from gatesim.io.decision_log import LogTransaction
    from gatesim.reporting.decision import format_decision_markdown, format_decision_text

    if markdown == "-" and as_json:
        raise GatesimError("--json prints nothing else: give --markdown a file.")
    # If any output fails, the exit status is 2, so the earlier outputs are rolled back. The
    # standard streams are last, since they cannot be.
    with ExitStack() as stack:
        append_summary = None
        if markdown and markdown != "-":
            reject_output_collision(
                markdown,
                options["log"],
                options["gate"],
                options["functions"],
                options["metrics"],
                *files,
            )
            append_summary = stack.enter_context(open_summary(markdown))
        if options["log"]:
            options["log"] = stack.enter_context(LogTransaction(options["log"]))
        decision = spell_result_flags(_run_gate(files, counts, options))
        if append_summary:
            append_summary(format_decision_markdown(decision))
        format_decision = format_decision_markdown if markdown == "-" else format_decision_text
        _print_text(to_json(decision) if as_json else format_decision(decision))
        for notice in decision.notices:
            _print_text(wrap_paragraph(notice, "Notice: "), is_notice=True)
    raise click.exceptions.Exit(0 if decision.promote else 1)


def _print_text(text: str, *, is_notice: bool = False) -> None:
    with translate_os_errors("write", "standard error" if is_notice else "standard output"):
        try:
            click.echo(text, err=is_notice)
        except OSError:
            # Otherwise the interpreter fails to flush the stream again, and exits with 120.
            stream = sys.stderr if is_notice else sys.stdout
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise


def _run_gate(files: tuple[str, ...], counts: Any, options: dict[str, Any]) -> Any:
    from gatesim.api.decide import decide_counts, decide_files

    if not counts:
        return decide_files(*files, **options)
    if files or len(counts) != 4:
        raise GatesimError("--counts takes four numbers, as in 149,9,8,34, and no file.")
    count_options = select_keywords(options, DecideCountsKeywords) | {"rule": options["rule"]}
    for name, value in options.items():
        if value is not None and name not in count_options:
            raise GatesimError(
                t"{format_option(name)} needs the rows, and --counts gives only their counts."
            )
    return decide_counts(*counts, **count_options)

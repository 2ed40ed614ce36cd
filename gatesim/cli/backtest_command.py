"""`gatesim backtest`."""

from typing import Any

import click

from gatesim.api.keywords import BacktestKeywords, ReadKeywords
from gatesim.cli.command import Command, print_result
from gatesim.cli.options import add_keyword_options, force_option, json_option
from gatesim.cli.outputs import check_outputs, get_default_report_path
from gatesim.cli.spelling import spell_flags, spell_result_flags
from gatesim.core.errors import GatesimError
from gatesim.io.files import get_public_fields, write_atomically
from gatesim.reporting.text import escape_control_characters


@click.command(cls=Command)
@click.argument("file")
@click.option("--rows", type=int, help="The window of each decision. The default is the gate's.")
@click.option(
    "--rule",
    "rules",
    metavar="KIND",
    multiple=True,
    help="A rule, or a function of --rules. Repeatable. The default is naive, margin, paired and "
    "robust.",
)
@click.option("--gate", "gates", metavar="FILE", multiple=True, help="A gate file. Repeatable.")
@add_keyword_options(ReadKeywords, BacktestKeywords)
@click.option("--report", metavar="FILE.html", help="[default: results/<file name>_backtest.html]")
@click.option("--write-gate", metavar="FILE", help="Write the recommended gate.")
@click.option(
    "--write-study", metavar="FILE", help="Write a study of simulated retrains like these."
)
@force_option
@json_option
def backtest(
    file: str,
    report: str | None,
    write_gate: str | None,
    write_study: str | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Replay a history of retrains, and show which gate leaves the best live model.

    FILE has a column for each retrain, empty until that model exists; or, with --model, it is a
    long table.
    """
    import gatesim
    from gatesim.cli.history import read_history
    from gatesim.gates.designs import select_design
    from gatesim.io.documents import to_yaml
    from gatesim.io.gate_file import write_gate_file
    from gatesim.reporting.backtest import format_backtest_text, render_backtest_page

    if write_gate and options["swap_cost"] is None:
        raise GatesimError("--write-gate writes the recommended gate, which needs --swap-cost.")
    report = report or get_default_report_path(file, "backtest")
    inputs = [file, *options["gates"], options["functions"], options["metrics"]]
    check_outputs(inputs, report, [write_gate, write_study], force)
    history, input_options = read_history([file], options, options["gates"], uses_gate_models=False)
    result = spell_result_flags(gatesim.backtest(history, **options))
    messages = [f"Report: {report}."]
    if write_study:
        if not result.study:
            raise GatesimError(
                "no study was written: the history has too few retrains to describe."
            )
        comment = "Estimated by `gatesim backtest`. Run it with `gatesim sweep`."
        write_atomically(write_study, to_yaml(result.study, comment))
        messages.append(f"Study: {write_study}.")
    if write_gate and (advice := result.recommendation):
        write_gate_file(
            write_gate,
            {"kind": advice.rule, "alpha": advice.alpha},
            input_options.get_history_options()
            | {"design": select_design(history).name, "last": result.window or result.rows},
            "Recommended by `gatesim backtest`.",
        )
        messages.append(f"Gate: {write_gate}.")
    write_atomically(report, render_backtest_page(result, spell_flags))
    click.echo(escape_control_characters(" ".join(messages)), err=True)
    fields = get_public_fields(result) | {"report": report}
    print_result(as_json, fields, lambda: format_backtest_text(result, spell_flags), result.notices)

"""`gatesim audit`."""

from typing import Any

import click

from gatesim.api.keywords import AuditKeywords, ReadKeywords
from gatesim.cli.command import Command, print_result
from gatesim.cli.options import add_keyword_options, force_option, json_option, rule_option
from gatesim.cli.outputs import check_outputs, get_default_report_path
from gatesim.cli.spelling import spell_result_flags
from gatesim.io.files import get_public_fields, write_atomically
from gatesim.reporting.text import escape_control_characters


@click.command(cls=Command)
@click.argument("files", nargs=-1, required=True, metavar="FILE | CHAMPION_FILE CHALLENGER_FILE")
@rule_option
@add_keyword_options(ReadKeywords, AuditKeywords)
@click.option("--report", metavar="FILE.html", help="[default: results/<file name>_audit.html]")
@click.option("--write-gate", metavar="FILE", help="Write the recommended gate.")
@click.option("--write-process", metavar="FILE", help="Write a fitted chain, for studies.")
@force_option
@json_option
def audit(
    files: tuple[str, ...],
    report: str | None,
    write_gate: str | None,
    write_process: str | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Estimate each gate's error rates on a history of two or more models.

    With --rule or --gate, your own gate is audited beside the usual ones. With --rule calibrated,
    the recommended gate is the one calibrated for the first --rows.
    """
    import gatesim
    from gatesim.cli.history import read_history
    from gatesim.reporting.audit import format_audit_text, render_audit_page

    report = report or get_default_report_path(files[0], "audit")
    inputs = [*files, options["gate"], options["functions"], options["metrics"]]
    check_outputs(inputs, report, [write_gate, write_process], force)
    history, _ = read_history(files, options, [options["gate"]])
    result = spell_result_flags(gatesim.audit(history, **options))
    process = gatesim.fit(history) if write_process else None
    messages = [f"Report: {report}."]
    if write_gate:
        result.write_gate(write_gate)
        messages.append(f"Gate: {write_gate}.")
    if process and write_process:
        process.save(write_process)
        messages.append(f"Process: {write_process}.")
    write_atomically(report, render_audit_page(result))
    click.echo(escape_control_characters(" ".join(messages)), err=True)
    fields = get_public_fields(result) | {"report": report}
    print_result(as_json, fields, lambda: format_audit_text(result), result.notices)

"""`gatesim size`."""

from typing import Any

import click

from gatesim.api.keywords import DesignKeywords, ReadKeywords, SizeKeywords, select_keywords
from gatesim.cli.command import Command, print_result
from gatesim.cli.options import (
    add_keyword_options,
    force_option,
    json_option,
    pop_read_keywords,
    rule_option,
)
from gatesim.cli.spelling import spell_flags, spell_result_flags
from gatesim.core.errors import GatesimError
from gatesim.io.files import reject_output_collision, write_atomically
from gatesim.reporting.outputs import reject_foreign_figure
from gatesim.reporting.text import wrap_paragraph


@click.command(cls=Command)
@click.argument("more_files", nargs=-1, metavar="[CHALLENGER_FILE]")
@click.option(
    "--from",
    "history_files",
    metavar="FILE",
    multiple=True,
    help="Resample this history; or two files or logs.",
)
@rule_option
@add_keyword_options(SizeKeywords, ReadKeywords)
@click.option("--figure", metavar="FILE.png", help="Draw the power curves.")
@force_option
@json_option
def size(
    more_files: tuple[str, ...],
    history_files: tuple[str, ...],
    figure: str | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Find how many rows a gate needs, or what a window can detect."""
    import gatesim
    from gatesim.reporting.notices.inputs import describe_input, render_input_notices
    from gatesim.reporting.size import format_sizes_text, plot_sizes

    files = [*history_files, *more_files]
    reject_output_collision(figure, options["process"], options["gate"], *files)
    reject_foreign_figure(None if force else figure)
    history, notices = None, []
    if history_files:
        from gatesim.cli.history import read_history

        history = read_history(files, options, [options["gate"]])[0]
        click.echo(wrap_paragraph(spell_flags(describe_input(history))), err=True)
        notices = render_input_notices(history)
    else:
        design_options = select_keywords(options, DesignKeywords)
        if pop_read_keywords(options) != design_options or more_files:
            raise GatesimError(
                "files, columns and metrics go with --from FILE. With no history, --sd describes "
                "the rows of any metric."
            )
        options |= design_options
    options["gain"] = options["gain"] or [None]
    sizes: Any = spell_result_flags(gatesim.size(history=history, **options))
    if figure:
        from gatesim.reporting.drawing import encode_png

        write_atomically(figure, encode_png(plot_sizes(sizes)))
    notices += [notice for result in sizes for notice in result.notices]
    print_result(
        as_json,
        sizes[0] if len(sizes) == 1 else {"results": sizes},
        lambda: format_sizes_text(sizes),
        dict.fromkeys(map(spell_flags, notices)),
    )

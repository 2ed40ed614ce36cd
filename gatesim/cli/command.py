"""The class of every command, and how a command prints its result."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import click

from gatesim.io.files import to_json
from gatesim.reporting.text import wrap_paragraph


class Command(click.Command):
    """Rejects an option that is given twice, of which click would silently keep the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        parameters = self.make_parser(ctx).parse_args(list(args))[2]
        for parameter, count in Counter(parameters).items():
            if count > 1 and not parameter.multiple:
                flags = "/".join(parameter.opts + parameter.secondary_opts)
                raise click.UsageError(f"{flags} is given {count} times. Give it once.")
        return super().parse_args(ctx, args)


def print_result(
    as_json: bool, value: Any, format_text: Callable[[], str], notices: Iterable[str] = ()
) -> None:
    click.echo(to_json(value) if as_json else format_text())
    for notice in notices:
        click.echo(wrap_paragraph(notice, "Notice: "), err=True)

"""Recognize the pages and figures that gatesim wrote. It overwrites no other file."""

from collections.abc import Sequence
from pathlib import Path

from gatesim.io.files import PathLike, reject_foreign_file

FIGURE_SIGNATURE = "Drawn by gatesim"
_PAGE_SIGNATURE = b'<meta name="generator" content="gatesim">'
_OVERWRITE_HINT = "Move it, or choose another name."


def reject_foreign_report(page: PathLike, figures: Sequence[Path] = ()) -> None:
    reject_foreign_file(page, [_PAGE_SIGNATURE], _OVERWRITE_HINT)
    for figure in figures:
        reject_foreign_figure(figure)


def reject_foreign_figure(figure: PathLike | None) -> None:
    reject_foreign_file(figure, [FIGURE_SIGNATURE.encode()], _OVERWRITE_HINT)

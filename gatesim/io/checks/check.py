"""The decorator that gives a check its name and its waiver."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate

from gatesim.core.errors import GatesimError
from gatesim.core.messages import Message, format_option
from gatesim.gates.input_options import InputOptions

type Check[**P] = Callable[Concatenate[InputOptions, P], None]
_MAX_SUBSAMPLE_ROWS = 200_000


def define_input_check[**P](name: str) -> Callable[[Check[P]], Check[P]]:
    """The check is skipped if `name` is waived, and otherwise its error offers that waiver."""

    def wrap_check(check: Check[P]) -> Check[P]:
        @wraps(check)
        def run_check(options: InputOptions, /, *args: P.args, **kwargs: P.kwargs) -> None:
            if name in options.waived_checks:
                return
            try:
                check(options, *args, **kwargs)
            except GatesimError as error:
                waiver = Message(t"To waive this check, add {format_option('allow', name)}.")
                raise GatesimError(t"{error.message} {waiver}") from None

        return run_check

    return wrap_check


def get_subsample_slice(row_count: int) -> slice:
    """Return evenly spaced rows, for a check that more rows would not change."""
    return slice(None, None, row_count // _MAX_SUBSAMPLE_ROWS + 1)

"""Show `**options: Unpack[Group]` as named keywords, in the signature and the docstring."""

import inspect
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import Any, get_args

from gatesim.core.messages import suggest_name


def expand_keywords[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """The result also rejects an unknown keyword, as a function with named keywords does."""
    signature = inspect.signature(function)
    *parameters, variadic = signature.parameters.values()
    documentation = []
    for name, annotation in get_args(variadic.annotation)[0].__annotations__.items():
        value_type, help_ = get_args(annotation)
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=value_type
            )
        )
        documentation += [f"{name} : optional", *textwrap.wrap(help_.text, 96, **_INDENTS)]
    names = {parameter.name for parameter in parameters}

    @wraps(function)
    def call_function(*args: P.args, **kwargs: P.kwargs) -> R:
        for name in kwargs.keys() - names:
            raise TypeError(
                f"{function.__name__}() got an unexpected keyword argument {name!r}. "
                f"{suggest_name(name, names)}"
            )
        return function(*args, **kwargs)

    call_function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    section = "\n".join(["", "", "Other Parameters", "----------------", *documentation])
    call_function.__doc__ = (function.__doc__ or "").replace(
        "\n\nReturns\n", f"{section}\n\nReturns\n"
    )
    return call_function


_INDENTS: dict[str, Any] = {"initial_indent": "    ", "subsequent_indent": "    "}

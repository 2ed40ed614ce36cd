"""Load a user's Python file of rules or metrics."""

import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gatesim.core.errors import GatesimError
from gatesim.core.metric import Metric
from gatesim.core.user_code import describe_user_error
from gatesim.gates.rules.functions import FunctionRule
from gatesim.io.files import PathLike, translate_os_errors

type Functions = PathLike | Mapping[str, Any]  # a Python file, or its functions by name


def load_functions(source: Functions | None) -> Mapping[str, Any] | None:
    """Run a Python file, as `python FILE` would but not as the main module, for its functions."""
    if source is None or isinstance(source, Mapping):
        return source
    with translate_os_errors("read", source):
        Path(source).read_bytes()
    directory = str(Path(source).resolve().parent)
    sys.path += [directory] * (directory not in sys.path)  # for the modules beside it
    try:
        namespace = runpy.run_path(str(source), run_name="user_rules")
    except (Exception, SystemExit) as error:
        raise GatesimError(f"{source} raised {describe_user_error(error)}") from error
    return {
        name: value
        for name, value in namespace.items()
        if callable(value) or isinstance(value, FunctionRule | Metric)
    }


def load_user_code(options: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """Return the code that the keywords `functions` and `metrics` supply, by name."""
    rules, metrics = options.get("functions"), options.get("metrics")
    if metrics is None or metrics == rules:
        return load_functions(rules)
    return {**(load_functions(rules) or {}), **(load_functions(metrics) or {})}

"""A Griffe extension: show the keywords that `expand_keywords` adds to a docstring at run time."""

from typing import Any

import griffe


class RuntimeDocstrings(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        decorators = (decorator.callable_path for decorator in func.decorators)
        if func.docstring and "gatesim.api.signatures.expand_keywords" in decorators:
            func.docstring.value = griffe.dynamic_import(func.path).__doc__.strip()

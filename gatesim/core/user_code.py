"""A user's functions: how they reach a worker, and how their errors are reported."""

import hashlib
import os
import sys
import sysconfig
import traceback
import uuid
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from gatesim.core.errors import GatesimError


class PortableFunction:
    """A function that is pickled by value, with whatever it uses of the user's modules.

    So workers need no copy of the user's files, and any change to them changes `fingerprint`.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    @cached_property
    def pickled(self) -> bytes | None:
        """None if the function holds something that cannot be pickled, such as an open file."""
        import cloudpickle

        registered = cloudpickle.list_registry_pickle_by_value()
        user_modules = [
            m
            for name, m in list(sys.modules.items())
            if name not in registered and _is_user_module(name, m)
        ]
        for module in user_modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(self.function)
        except Exception:
            return None
        finally:
            for module in user_modules:
                cloudpickle.unregister_pickle_by_value(module)

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.pickled).hexdigest() if self.pickled else uuid.uuid4().hex

    def __reduce__(self) -> Any:
        if self.pickled is None:
            raise GatesimError(
                f"the function {self.function!r} holds something that cannot be sent to a worker. "
                "Make it self-contained, or run without a cluster."
            )
        return _unpickle_code, (self.pickled,)


def _unpickle_code(pickled: bytes) -> PortableFunction:
    import cloudpickle

    code = PortableFunction(cloudpickle.loads(pickled))
    code.pickled = pickled
    return code


def _is_user_module(name: str, module: Any) -> bool:
    """Return whether a module is the user's source, and neither a library nor gatesim."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    if not isinstance(file, str) or not file.endswith(".py") or name != module.__name__:
        return False
    is_library = "-packages" in file or file.startswith(_STANDARD_LIBRARY)
    return not is_library and name.partition(".")[0] not in ("gatesim", "__main__")


_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_PACKAGE_DIRECTORY = f"{Path(__file__).parents[1]}{os.sep}"


def describe_user_error(error: BaseException) -> str:
    """Return the exception, and its innermost location in the user's code."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)[1:]
        if "-packages" not in frame.filename
        and not frame.filename.startswith(("<frozen", _PACKAGE_DIRECTORY))
    ]
    location = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{location}: {error}"

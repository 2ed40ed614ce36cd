"""The Numba compilation options and cache of every kernel."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import getfile
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from numba import njit
from numba.core.caching import FunctionCache


def compile_kernel[Function: Callable[..., Any]](
    function: Function, dependencies: tuple[ModuleType, ...] = (), *, may_allocate: bool = True
) -> Function:
    """Compile on first use, cache the result on disk, and release the GIL for Dask's threads.

    Numba detects changes only in a kernel's own file. The cache key therefore includes a checksum
    of the kernel's directory and of `dependencies`, and it may use code from those alone.
    Without `may_allocate` it has no reference counts, and so compiles and runs faster.
    """
    directory = Path(function.__code__.co_filename).parent
    function.__qualname__ += _compute_checksum(directory, dependencies)
    compiled = njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=may_allocate
    )
    with suppress(RuntimeError):  # no cache directory is writable
        compiled._cache = _FaultTolerantCache(function)
    return cast(Function, compiled)


class _FaultTolerantCache(FunctionCache):
    """Recompiles after a corrupt file or a full disk, on which Numba's cache raises an error."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling corrupt bytes can raise almost any exception
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


@cache
def _compute_checksum(directory: Path, dependencies: tuple[ModuleType, ...]) -> str:
    paths = [*sorted(directory.glob("*.py")), *(Path(getfile(module)) for module in dependencies)]
    return f"_{zlib.crc32(b''.join(path.read_bytes() for path in paths)):08x}"

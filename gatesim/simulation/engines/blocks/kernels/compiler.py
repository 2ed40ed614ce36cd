"""The decorator of this package's kernels, which may call the functions in `core.formulas`."""

from collections.abc import Callable
from inspect import getmembers, isfunction
from typing import Any

from numba.extending import register_jitable

from gatesim.core import formulas
from gatesim.simulation import jit

for _, _formula in getmembers(formulas, isfunction):
    register_jitable(error_model="numpy")(_formula)


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    return jit.compile_kernel(function, dependencies=(formulas,), may_allocate=False)

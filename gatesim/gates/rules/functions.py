"""A user's rule, written as a Python function."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
from pydantic import Field

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError, OptionError
from gatesim.core.messages import format_option, suggest_name
from gatesim.core.options import Name
from gatesim.core.user_code import PortableFunction, describe_user_error
from gatesim.gates.rules.plan import RulePlan
from gatesim.gates.rules.rule import Rule
from gatesim.gates.scale import Scale


class FunctionRule(Rule):
    """A custom rule. A plain function also serves wherever a rule is taken.

    Parameters
    ----------
    function : callable
        Takes one window's `differences`, a NumPy array with the challenger's advantage on each row
        (+1, 0 or -1 for binary outcomes), and returns True to promote or False not to.
    vectorized : bool
        Whether it takes an array [window, row] and returns one [window], which is far quicker.
    name : str, optional
        How outputs, study files and gate files name it. By default, the function's name.
    every : int, optional
        Also call it after every so many rows, on the rows so far.

    Examples
    --------
    >>> import gatesim
    >>> def ahead_in_both_halves(differences):
    ...     return (differences.reshape(len(differences), 2, -1).sum(axis=2) > 0).all(axis=1)
    >>> rule = gatesim.FunctionRule(ahead_in_both_halves, vectorized=True)
    >>> gatesim.decide([0, 1, 0, 1], [1, 1, 1, 1], rule).promote
    True
    """

    kind: Literal["function"] = "function"
    name: Name
    vectorized: bool = False
    function: Any = Field(None, exclude=True, repr=False)

    def __init__(
        self,
        function: Callable[[Array], Any] | None = None,
        *,
        vectorized: bool = False,
        name: str | None = None,
        **options: Any,
    ) -> None:
        if function is not None and not callable(function):
            raise OptionError(
                "a file names a function, as in {kind: function, name: three_days}, "
                "and holds no code."
            )
        if function is not None:
            name = name or getattr(function, "__name__", type(function).__name__)
            function = (
                function if isinstance(function, PortableFunction) else PortableFunction(function)
            )
        name_option = {} if name is None else {"name": name}
        super().__init__(**options | name_option | {"function": function, "vectorized": vectorized})

    @property
    def title(self) -> str:
        return self.name

    def bind_function(self, functions: Mapping[str, Any] | None) -> FunctionRule:
        """Return the rule with the code of its name from `functions`, if it has none yet."""
        if self.function:
            return self
        if functions is None:
            raise OptionError(
                t"the rule {self.name!r} is a function, and a file alone never runs code. Give the "
                t"Python file that defines it with {format_option('functions', 'FILE')}."
            )
        function = functions.get(self.name)
        if isinstance(function, FunctionRule):
            return self.model_copy(
                update={"function": function.function, "vectorized": function.vectorized}
            )
        if not callable(function):
            raise OptionError(
                f"there is no function {self.name!r}. {suggest_name(self.name, functions)}"
            )
        return self.model_copy(update={"function": PortableFunction(function)})

    def build_look_plan(self, looks: Array, scale: Scale) -> RulePlan:
        return RulePlan(
            looks,
            np.full(len(looks), -np.inf),
            functions=(self.bind_function(None)._evaluate_windows,),
        )

    def _evaluate_windows(self, differences: Array) -> Array:
        # A wide copy, so that the function can neither overflow nor change other rules' rows.
        windows = differences.astype(float if differences.dtype.kind == "f" else np.int32)
        call = self.function
        try:
            results = call(windows) if self.vectorized else [call(window) for window in windows]
        except (Exception, SystemExit) as error:
            raise GatesimError(
                f"the rule {self.name!r} raised {describe_user_error(error)}"
            ) from error
        if self.vectorized:
            verdicts = np.asarray(results, None if hasattr(results, "dtype") else object)
            if verdicts.shape != (len(windows),):
                raise GatesimError(
                    f"the rule {self.name!r} must return True or False for each of "
                    f"{len(windows):,} windows, but returned an array of shape {verdicts.shape}."
                )
            if verdicts.dtype == bool:
                return verdicts
        for result in results:
            if not isinstance(result, bool | np.bool_):
                raise GatesimError(
                    f"the rule {self.name!r} must return True or False, but returned "
                    f"{result!r:.60}. Compare it with something, as in `differences.sum() > 0`."
                )
        return np.array(results, bool)

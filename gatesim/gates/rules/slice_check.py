"""The options of the slice guardrail. They are part of a rule, so a study can vary them."""

from typing import Annotated

from pydantic import Field

from gatesim.core.options import Alpha, Integer, Options, Share, Tolerance
from gatesim.gates.scale import DEFAULT_MAX_DROP, Scale


class SliceCheck(Options):
    """A slice blocks if it drops by more than `max_drop`, and a test confirms that it is worse.

    Parameters
    ----------
    max_drop : float or str, optional
        In the metric's unit, or relative as in "2%". The default is 0.02 for a share such as
        accuracy, and otherwise 2% of the champion's value in that slice.
    alpha : float
        The probability that any of the harmless slices blocks.
    confirm : bool
        If false, the threshold alone blocks, with no test.
    min_accuracy : float, optional
        A floor on the challenger's value in each slice, for a metric that is a share.
    min_rows : int
        The untested threshold and the floor skip smaller slices.
    """

    max_drop: Tolerance | None = None
    alpha: Alpha = 0.05
    confirm: bool = True
    min_accuracy: Share | None = None
    min_rows: Annotated[Integer, Field(ge=0)] = 30

    def get_max_drop(self, scale: Scale) -> float | str:
        return (
            scale.get_default_amount(DEFAULT_MAX_DROP) if self.max_drop is None else self.max_drop
        )

    def resolve_max_drop(self, scale: Scale) -> float:
        """Return `max_drop` in the metric's unit."""
        return scale.resolve_amount(self.get_max_drop(scale), "max_drop")

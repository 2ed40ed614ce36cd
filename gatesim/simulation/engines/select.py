"""The one choice of an engine."""

from typing import Literal

from gatesim.core.errors import OptionError
from gatesim.simulation.engines.blocks.engine import BlockEngine
from gatesim.simulation.engines.diffusion import DiffusionEngine
from gatesim.simulation.engines.engine import Engine, Experiment
from gatesim.simulation.engines.exact import ExactEngine
from gatesim.simulation.engines.normal import NormalEngine
from gatesim.simulation.engines.pool import PoolEngine
from gatesim.simulation.engines.resampled import ResampledEngine
from gatesim.simulation.engines.rows import RowEngine

ACCELERATORS: tuple[type[Engine], ...] = (BlockEngine, PoolEngine, NormalEngine, ResampledEngine)
_QUICK_EXACT_WORK = 8_000_000


def choose_engine(
    experiment: Experiment,
    method: Literal["simulate", "exact", "quickest"] = "simulate",
    *,
    may_approximate: bool = False,
) -> type[Engine]:
    """ "quickest" is exact where that is possible and takes no longer than simulating.

    With `may_approximate`, very long windows of a chain are drawn from their Brownian limit.
    """
    if method == "exact":
        ExactEngine.estimate_work(experiment)  # which raises if there is no exact form
        return ExactEngine
    if method == "quickest" and ExactEngine.supports_experiment(experiment):
        try:
            if ExactEngine.estimate_work(experiment) <= _QUICK_EXACT_WORK:
                return ExactEngine
        except OptionError:  # past its limits
            pass
    if may_approximate and DiffusionEngine.supports_experiment(experiment):
        return DiffusionEngine
    return next(
        (engine for engine in ACCELERATORS if engine.supports_experiment(experiment)), RowEngine
    )

"""The protocol of an engine, and the tally that each one returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import OptionError
from gatesim.core.messages import Message
from gatesim.gates.batches import WindowBatch
from gatesim.gates.checks import Check, Checks
from gatesim.gates.config import require_one_look
from gatesim.gates.evaluation import GatePlan
from gatesim.gates.rules.plan import RulePlan, merge_cuts
from gatesim.gates.rules.rule import Rule
from gatesim.gates.scale import Scale
from gatesim.simulation.processes.experiments import SharedEffectRows
from gatesim.simulation.recording import Recording
from gatesim.simulation.source import Pool, Source, get_source_checks

# A tally is [rule, column]: sums over windows, which merge in any order.
COLUMNS = WINDOWS, PROMOTED, ROWS_USED, BLOCKED_FALSELY, HARM_CAUGHT, SQUARED_ERROR = range(6)


@dataclass(frozen=True, eq=False)
class Experiment:
    """A gate for each of some rules, all evaluated on the same windows of one source."""

    source: Source
    rules: tuple[Rule, ...]
    row_count: int
    challenger_count: int = 1
    stated_checks: Checks | None = None  # by default, those that the source's rows have

    @cached_property
    def _plans(self) -> tuple[tuple[GatePlan, ...], tuple[RulePlan, ...], Array]:
        if (checks := self.stated_checks) is None:
            checks = require_supported_checks(self.source, self.challenger_count)
        if isinstance(self.source, SharedEffectRows):
            for rule in self.rules:
                require_one_look(rule, Message(f"a process of kind {self.source.process.kind!r}"))
        return _build_plans(
            self.rules, self.row_count, self.source.scale, checks, self.challenger_count
        )

    @property
    def gate_plans(self) -> tuple[GatePlan, ...]:
        return self._plans[0]

    @property
    def rule_plans(self) -> tuple[RulePlan, ...]:
        """They are the whole gates unless `needs_rows`."""
        return self._plans[1]

    @property
    def cuts(self) -> Array:
        """The row counts at which any plan needs the cumulative sums."""
        return self._plans[2]

    @property
    def has_checks(self) -> bool:
        return any(plan.checks for plan in self.gate_plans)

    @property
    def needs_rows(self) -> bool:
        """Whether only the row engine can run it."""
        is_recorded = isinstance(self.source, Recording)
        return (
            self.challenger_count > 1
            or self.has_checks
            or any(
                plan.functions or (is_recorded and plan.relative_parts) for plan in self.rule_plans
            )
        )

    @property
    def evaluation_seconds(self) -> float:
        """The approximate cost of one window's verdicts, from cumulative sums."""
        return sum(
            len(plan.looks) * (6e-8 if plan.hac_test else 1.5e-9) for plan in self.rule_plans
        )


def require_supported_checks(source: Source, challenger_count: int) -> Checks:
    """Return the source's checks. Pools and extra challengers have no rows for them to read."""
    checks, stream = get_source_checks(source), getattr(source, "stream", source)
    if isinstance(stream, SharedEffectRows) and (challenger_count > 1 or stream is not source):
        key = "challengers" if challenger_count > 1 else "pool"
        message = f"a process of kind {stream.process.kind!r} cannot have {key!r}: remove it."
        raise OptionError(message, (key,))
    if checks and (challenger_count > 1 or isinstance(source, Pool)):
        key = "challengers" if challenger_count > 1 else "pool"
        fix = ", or state 'metric: accuracy'" * (checks == {Check.BALANCED_ACCURACY})
        raise OptionError(f"cannot simulate {min(checks)} with {key!r}: remove it{fix}.", (key,))
    return checks


@lru_cache(maxsize=1024)
def _build_plans(
    rules: tuple[Rule, ...], row_count: int, scale: Scale, checks: Checks, challenger_count: int
) -> tuple[tuple[GatePlan, ...], tuple[RulePlan, ...], Array]:
    gate_plans = tuple(GatePlan(rule, scale, row_count, checks, challenger_count) for rule in rules)
    rule_plans = tuple(plan.rule_plan for plan in gate_plans)
    return gate_plans, rule_plans, merge_cuts(rule_plans)


class Engine(Protocol):
    """Built for one experiment and an approximate window count, and then run a batch at a time."""

    def __init__(self, experiment: Experiment, window_count: int, /) -> None: ...

    @staticmethod
    def supports_experiment(experiment: Experiment) -> bool: ...

    @staticmethod
    def estimate_seconds(experiment: Experiment) -> float:
        """Return the cost of one window. It is modelled, not timed, so it is the same anywhere."""

    def __call__(self, window_count: int, seed: np.random.SeedSequence, /) -> Array:
        """Return the tally of `window_count` windows."""


def build_tally(window_count: Any, promoted_counts: Array, used_row_counts: Any) -> Array:
    tally = np.zeros((len(promoted_counts), len(COLUMNS)), promoted_counts.dtype)
    tally[:, WINDOWS], tally[:, PROMOTED] = window_count, promoted_counts
    tally[:, ROWS_USED] = used_row_counts
    return tally


def count_verdicts(plans: Sequence[GatePlan], batch: WindowBatch) -> Array:
    """Return the tally of one challenger's windows."""
    evaluations = [plan.evaluate([batch]) for plan in plans]
    promoted_counts = [np.count_nonzero(evaluation.is_eligible) for evaluation in evaluations]
    used_row_counts = [
        plan.rule_plan.looks[evaluation.look_index].sum()
        for plan, evaluation in zip(plans, evaluations, strict=True)
    ]
    window_count = evaluations[0].passed_rule.size
    return build_tally(window_count, np.array(promoted_counts, np.int64), used_row_counts)


def run_in_batches(
    run_batch: Callable[[int, np.random.Generator], Array],
    window_count: int,
    batch_size: int,
    seed: np.random.SeedSequence,
) -> Array:
    """Return the sum of `run_batch`'s results. Batches keep the memory constant."""
    rng, batch_size = np.random.Generator(np.random.SFC64(seed)), max(batch_size, 1)
    total: Any = 0
    for start in range(0, window_count, batch_size):
        total = total + run_batch(min(batch_size, window_count - start), rng)
    return total


def compute_binomial_error(rate: Any, window_count: Any) -> Any:
    return np.sqrt(rate * (1 - rate) / window_count)

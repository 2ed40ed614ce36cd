"""A gate's promotion rate on one process, as a cached function of the gain and the window size."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from gatesim.analysis.rates import (
    MAX_WINDOW_COUNT,
    Method,
    Rate,
    Rejection,
    estimate_rejections,
    estimate_rule_rates,
)
from gatesim.core.errors import GatesimError, ImpossibleProcessError
from gatesim.core.options import Alpha, Integer, Number, Options, RowCount, Seed
from gatesim.gates.rules.rule import DEFAULT_ALPHA, Rule
from gatesim.simulation.engines.engine import Experiment
from gatesim.simulation.history import History
from gatesim.simulation.processes.process import Process
from gatesim.simulation.source import Stream

_HISTORY_WINDOW_COUNT = 20_000  # with more, the history's own uncertainty would dominate
_MAX_STEP = 1000


class SizeRequest(Options):
    """The options of `size` that describe neither the rows nor the rule."""

    rows: RowCount | None = None
    power: Annotated[Number, Field(ge=0.1, le=0.9999)] = 0.8
    alpha: Alpha = DEFAULT_ALPHA
    spread: RowCount = 1
    challengers: Annotated[Integer, Field(ge=1, le=100_000)] = 1
    retrains_per_year: Annotated[Number, Field(gt=0)] | None = None
    seed: Seed = 0


@dataclass(frozen=True, eq=False)
class PowerModel:
    """`history` is that of `process`, if it is a team's own and so has sampling error."""

    process: Process
    request: SizeRequest
    history: History | None = None
    max_window_count: int = MAX_WINDOW_COUNT  # for one rate

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _streams(self) -> dict[float, Stream]:
        return {}

    @cached_property
    def _estimates(self) -> dict[tuple[object, ...], Any]:
        return {}

    def get_stream(self, gain: float) -> Stream:
        if gain not in self._streams:
            for stale_gain in list(self._streams)[2:]:  # a history's can be large
                del self._streams[stale_gain]
            stream, step = self.process.with_gain(gain).build_stream(), self.request.spread
            self._streams[gain] = stream.take_every(step) if step > 1 else stream
        return self._streams[gain]

    def build_experiment(self, gain: float, rule: Rule, row_count: int) -> Experiment:
        """Among several challengers, the better one is sure to be tested at its share of alpha."""
        rule = rule.with_tests(rows=row_count).scale_alpha(1 / self.request.challengers)
        return Experiment(self.get_stream(gain), (rule,), row_count)

    def estimate_rule_rate(
        self,
        gain: float,
        rule: Rule,
        row_count: int,
        method: Method = "quickest",
        is_pilot: bool = False,
    ) -> Rate:
        if (key := (gain, rule, row_count, method, is_pilot)) not in self._estimates:
            (self._estimates[key],) = estimate_rule_rates(
                self.build_experiment(gain, rule, row_count),
                self.request.seed,
                method,
                _HISTORY_WINDOW_COUNT if self.history else self.max_window_count,
                is_pilot=is_pilot,
            )
        return self._estimates[key]

    def estimate_rejection(self, gain: float, rule: Rule, row_count: int) -> Rejection:
        if (key := (gain, rule, row_count)) not in self._estimates:
            experiment = self.build_experiment(gain, rule, row_count)
            (self._estimates[key],) = estimate_rejections(experiment, self.request.seed)
        return self._estimates[key]

    def estimate_gate_rate(self, gain: float, rule: Rule, row_count: int) -> Rate:
        rejection = self.estimate_rejection(gain, rule, row_count)
        return self.estimate_rule_rate(gain, rule, row_count).apply_rejection(rejection.rate)

    def estimate_power(self, gain: float, rule: Rule, row_count: int) -> float:
        """As `estimate_gate_rate`, at the closest size that the rule accepts."""
        step = self.find_size_step(gain, rule, row_count)
        return self.estimate_gate_rate(gain, rule, max(row_count // step, 1) * step).value

    def estimate_false_promotion(self, rule: Rule, row_count: int) -> Rate:
        """Return the rule's rate at the boundary of the null, which no check can raise.

        For several challengers it is Bonferroni's upper bound.
        """
        try:
            rate = self.estimate_rule_rate(rule.null_gain, rule, row_count)
        except ImpossibleProcessError:  # no challenger is that much worse
            return Rate(0.0)
        count = self.request.challengers
        return Rate(min(rate.value * count, 1.0), rate.error * count)

    def find_size_step(self, gain: float, rule: Rule, row_count: int) -> int:
        """A function may accept only some sizes, such as whole weeks. Return their spacing."""
        if not rule.has_part("function"):
            return 1
        stream, rng, start = self.get_stream(gain), np.random.default_rng(0), min(row_count, 5000)
        accepted_sizes, first_error = [], None
        for size in range(start, start + 2 * _MAX_STEP):
            try:
                rule.build_plan(size, stream.scale).evaluate_batch(
                    stream.draw_windows(size, 2, rng)
                )
                accepted_sizes.append(size)
            except GatesimError as error:
                first_error = first_error or error
            if len(accepted_sizes) == 2:
                return accepted_sizes[1] - accepted_sizes[0]
        assert first_error
        raise first_error

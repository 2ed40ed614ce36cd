"""Normal scores, beside guardrails on other normal scores."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from gatesim.core import limits
from gatesim.core.options import Integer, Number, Rho
from gatesim.gates.batches import GuardedBatch, RowBatch
from gatesim.gates.checks import Check
from gatesim.simulation.processes.process import Process
from gatesim.simulation.processes.scores import NormalRows


class Guarded(Process):
    """Independent guardrails, in each of which the challenger equals the champion.

    Parameters
    ----------
    sd, gain, rho : float
        As for `Scores`. The guardrails' rows have the same `sd` and `rho`.
    guardrails : int
        Their number.
    max_drop, require, confirm : optional
        As for each guardrail of a gate.
    """

    kind: Literal["guarded"] = "guarded"
    sd: Annotated[Number, Field(gt=0)]
    gain: Number = 0.0
    rho: Rho = 0.0
    guardrails: Annotated[Integer, Field(ge=0, le=limits.MAX_GUARDRAILS)]
    max_drop: Annotated[Number, Field(ge=0)] = 0.0
    require: Literal["no_confirmed_harm", "non_inferior"] = "no_confirmed_harm"
    confirm: bool = True

    def build_stream(self) -> GuardedRows | NormalRows:
        rows = NormalRows(self.sd, self.gain, self.rho)
        return GuardedRows(rows, self) if self.guardrails else rows


@dataclass(frozen=True)
class GuardedRows:
    rows: NormalRows
    process: Guarded
    scale = NormalRows.scale
    checks = frozenset({Check.GUARDRAILS})

    @property
    def gain(self) -> float:
        return self.rows.gain

    @property
    def variance(self) -> float:
        return self.rows.variance

    def compute_inflation(self, row_count: int) -> float:
        return self.rows.compute_inflation(row_count)

    def take_every(self, step: int) -> GuardedRows:
        return replace(self, rows=self.rows.take_every(step))

    def shuffle_rows(self) -> GuardedRows:
        return replace(self, rows=self.rows.shuffle_rows())

    def draw_windows(self, row_count: int, window_count: int, rng: np.random.Generator) -> RowBatch:
        process, harmless = self.process, replace(self.rows, gain=0.0)
        guardrails = [
            GuardedBatch(
                f"guardrail {index + 1}",
                harmless.draw_windows(row_count, window_count, rng),
                self.scale,
                process.max_drop,
                process.require == "non_inferior",
                process.confirm,
            )
            for index in range(process.guardrails)
        ]
        batch = self.rows.draw_windows(row_count, window_count, rng)
        return replace(batch, simulated_guardrails=guardrails)

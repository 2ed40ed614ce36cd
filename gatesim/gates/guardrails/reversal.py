"""Block an early pass that the later rows contradict."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from gatesim.gates.checks import Check
from gatesim.gates.guardrails.guardrail import Candidates, CheckResult, Guardrail
from gatesim.gates.rules.kinds import Paired


@dataclass(frozen=True)
class ReversalGuardrail(Guardrail):
    """Its details are the gaps [window] on all rows."""

    handled_checks = frozenset({Check.REVERSAL})

    def check_candidates(self, candidates: Candidates) -> dict[Check, CheckResult]:
        batch = candidates.full_batch
        is_early = candidates.deciding_row_counts < batch.row_count
        if not is_early.any():
            return {Check.REVERSAL: CheckResult(is_early)}
        # No HAC test: the change that reversed the gap would itself look like autocorrelation.
        plan = Paired(cluster=self.rule.cluster).build_plan(batch.row_count, self.scale)
        gaps = plan.compute_statistics(batch).difference_sum[:, 0] / batch.row_count
        blocks = is_early & plan.evaluate_batch(batch.swap_models()).passed
        min_gains = (
            batch.resolve_amount(gain, self.scale, "min_gain")
            for gain in self.rule.min_gains or [0.0]
        )
        return {Check.REVERSAL: CheckResult(blocks & (gaps < reduce(np.maximum, min_gains)), gaps)}

"""The rates of a gate that chooses among several challengers, on a history of all of them."""

from typing import NamedTuple

import numpy as np

from gatesim.analysis.rates import Rate, get_checked_window_count
from gatesim.core.errors import GatesimError
from gatesim.core.sample import Sample
from gatesim.gates.checks import Check
from gatesim.gates.designs import select_design
from gatesim.gates.evaluation import GatePlan
from gatesim.gates.rules.rule import Rule
from gatesim.gates.scale import Scale
from gatesim.simulation.recording import list_window_checks

_BATCH_ROW_COUNT = 2**20  # over all challengers


class AuditedGate(NamedTuple):
    rule: Rule  # at the gate's whole alpha
    tries: int | None = None
    challenger_count: int = 1  # the first so many challengers of the history compete

    @property
    def pair_rule(self) -> Rule:
        """The rule for one challenger, at the first of Holm's steps."""
        return self.rule.scale_alpha(1 / (self.tries or self.challenger_count))

    @property
    def level(self) -> float | None:
        """The false-promotion rate that one decision claims."""
        level = self.pair_rule.level
        return level and level * self.challenger_count


def select_joint_pairs(gate: AuditedGate, sample: Sample) -> list[Sample]:
    pairs = [sample.select_pair(0, 1 + index) for index in range(gate.challenger_count)]
    if len({sample.spans[model] for model in range(1 + gate.challenger_count)}) > 1:
        raise GatesimError(
            "cannot run the choice among the gate's challengers: they have results on different "
            "rows. Audit one challenger at a time."
        )
    return pairs


def estimate_joint_rate(
    gate: AuditedGate, sample: Sample, row_count: int, block_rows: int, seed: int
) -> Rate:
    """Return the share of resampled windows in which any challenger is promoted."""
    pairs = select_joint_pairs(gate, sample)
    checks = frozenset({Check.REVERSAL}).union(*map(list_window_checks, pairs))
    plan = GatePlan(
        gate.rule, Scale.from_sample(pairs[0]), row_count, checks, len(pairs), gate.tries
    )
    length, design = len(pairs[0]), select_design(sample)
    batch_size = max(_BATCH_ROW_COUNT // (row_count * len(pairs)), 1)
    block_rows, promoted_count = min(block_rows, row_count), 0
    shape = get_checked_window_count(row_count * len(pairs)), -(-row_count // block_rows)
    starts = np.random.default_rng(seed).integers(length, size=shape)
    for first in range(0, len(starts), batch_size):
        blocks = starts[first : first + batch_size, :, None] + np.arange(block_rows)
        row_indices = blocks.reshape(len(blocks), -1)[:, :row_count] % length
        batches = [design.build_batch(pair.take_rows(row_indices)) for pair in pairs]
        promoted_count += int(plan.evaluate(batches).promoted.sum())
    return Rate.from_counts(promoted_count, len(starts))

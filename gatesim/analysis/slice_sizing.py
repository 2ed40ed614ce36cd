"""The window size that detects a drop in one slice."""

from collections.abc import Callable
from functools import cache, partial
from typing import Annotated

import numpy as np
from pydantic import Field

from gatesim.analysis.power import PowerModel
from gatesim.analysis.rates import Rate, get_pilot_window_count
from gatesim.analysis.results.size import SizeEstimate
from gatesim.analysis.search import compute_normal_size, search_simulated_size
from gatesim.core import limits
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_option
from gatesim.core.options import Integer, OpenShare, Options
from gatesim.gates.batches import RowBatch, SliceGroup
from gatesim.gates.checks import Check
from gatesim.gates.guardrails.drops import DropGuardrail
from gatesim.gates.guardrails.guardrail import Candidates
from gatesim.gates.rules.kinds import Paired
from gatesim.gates.rules.rule import Rule
from gatesim.simulation.source import Source

_MAX_WINDOW_COUNT, _ROW_BUDGET = 20_000, 100_000_000  # for one rate


class SliceRequest(Options):
    """A slice that holds `slice_share` of the rows and loses `drop`, among `slice_count`."""

    drop: Annotated[float, Field(gt=0)]
    slice_share: OpenShare
    slice_count: Annotated[Integer, Field(ge=2, le=limits.MAX_DECISION_SLICES)] | None = None


def estimate_slice_size(
    model: PowerModel, rule: Rule, slice_request: SliceRequest, gain: float
) -> SizeEstimate[Notice]:
    """Slices are independent, so each kind is simulated alone, at the first of Holm's levels.

    The other slices, whose gain is `gain`, would let the harmed one reach a later level only by
    being blocked themselves.
    """
    request, check = model.request, rule.slice_check
    drop, share = slice_request.drop, slice_request.slice_share
    if rule.has_looks or request.rows:
        raise GatesimError(
            t"to size for a slice, use a rule of one look, and omit {format_option('rows')}."
        )
    harmed, harmless = model.get_stream(-drop), model.get_stream(gain)
    if drop <= (max_drop := check.resolve_max_drop(harmed.scale)):
        raise GatesimError(
            f"no size exists: a drop of {drop:g} must be above max_drop ({max_drop:g})."
        )
    slice_count = slice_request.slice_count or min(
        max(round(1 / share), 2), limits.MAX_DECISION_SLICES
    )
    single_check = check.model_copy(update={"alpha": check.alpha / slice_count})
    guardrail = DropGuardrail(
        rule.model_copy(update={"slices": single_check}), harmed.scale, frozenset({Check.SLICES})
    )
    estimate_rate: Callable[..., Rate] = cache(
        partial(_estimate_block_rate, guardrail, request.seed)
    )
    guess = compute_normal_size(
        harmed.variance,
        float(harmed.compute_inflation(1000)),
        Paired(alpha=single_check.alpha),
        drop,
        request.power,
    )
    slice_row_count, error = search_simulated_size(
        partial(estimate_rate, harmed),
        partial(estimate_rate, harmed, is_pilot=True),
        request.power,
        guess,
        max_row_count=int(limits.MAX_ROWS * share),
    )
    row_count, power = int(np.ceil(slice_row_count / share)), estimate_rate(harmed, slice_row_count)
    other_row_count = max(round((row_count - slice_row_count) / (slice_count - 1)), 1)
    return SizeEstimate(
        rule=rule.kind,
        rows=row_count,
        gain=gain,
        power=power.value,
        false_promotion=1 - power.value,
        holds_level=True,
        alpha=check.alpha,
        metric="accuracy" if harmed.scale.is_share else "score",
        discordance=getattr(model.process, "discordance", None),
        sd=harmed.variance**0.5,
        method="simulated",
        rows_error=error / share,
        power_error=power.error,
        false_promotion_error=power.error,
        gate=rule.to_dict(),
        drop=drop,
        slice_rows=slice_row_count,
        blocked_falsely=1
        - (1 - estimate_rate(harmless, other_row_count).value) ** (slice_count - 1),
    )


def _estimate_block_rate(
    guardrail: DropGuardrail, seed: int, source: Source, row_count: int, is_pilot: bool = False
) -> Rate:
    """Return the share of windows that block, if each is one slice."""
    window_count = int(np.clip(_ROW_BUDGET / row_count, 500, _MAX_WINDOW_COUNT))
    window_count = get_pilot_window_count(window_count) if is_pilot else window_count
    rng, batch_size, blocked_count = np.random.default_rng(seed), max(2**20 // row_count, 1), 0
    for start in range(0, window_count, batch_size):
        part = source.draw_windows(row_count, min(batch_size, window_count - start), rng)
        indices = np.arange(part.window_count)
        group = SliceGroup(indices, np.zeros_like(indices), part)
        candidates = Candidates.from_batch(RowBatch(part.differences, simulated_slices=[group]))
        blocked_count += int(guardrail.check_candidates(candidates)[Check.SLICES].blocks.sum())
    return Rate.from_counts(blocked_count, window_count)

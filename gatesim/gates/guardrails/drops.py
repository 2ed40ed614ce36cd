"""Block a challenger that drops in a slice, or on a guarded metric."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.results import GuardrailResult, SliceResult
from gatesim.gates.batches import GuardedBatch, RowBatch
from gatesim.gates.checks import Check
from gatesim.gates.guardrails.guardrail import Candidates, CheckResult, Guardrail
from gatesim.gates.guardrails.harm import HarmTable, Hypotheses, run_harm_tests
from gatesim.gates.guardrails.metrics import (
    build_default_guardrail,
    build_guarded_batch,
    get_default_max_drop,
    run_non_inferiority_test,
)
from gatesim.gates.guardrails.slices import (
    count_slices,
    find_floor_violations,
    list_slice_hypotheses,
    list_slice_results,
)
from gatesim.gates.summary import summarize_windows


class DropDetails(NamedTuple):
    blocks: Array  # [window, slice or guardrail]
    results: list[SliceResult] | list[GuardrailResult]  # only for a batch of one real window


@dataclass(frozen=True)
class DropGuardrail(Guardrail):
    """The slices and the guarded metrics share one level. Its details are `DropDetails`."""

    handled_checks = frozenset({Check.SLICES, Check.BALANCED_ACCURACY, Check.GUARDRAILS})

    def check_candidates(self, candidates: Candidates) -> dict[Check, CheckResult]:
        batch, slice_check = candidates.batch, self.rule.slice_check
        slice_count = count_slices(batch) if Check.SLICES in self.checks else 0
        groups = list_slice_hypotheses(batch, self.scale, slice_check) if slice_count else []
        guarded_batches = self._list_guarded_batches(batch)
        starts = [slice_count]  # each guarded metric has a column, and then any for its slices
        for _, guarded in guarded_batches:
            groups += self._list_hypotheses(guarded, starts[-1], has_slices=bool(slice_count))
            starts.append(starts[-1] + 1 + slice_count * guarded.checks_slices)
        is_reported = batch.window_count == 1 and batch.sample is not None
        is_reported &= not batch.simulated_guardrails
        table = run_harm_tests(
            groups, (batch.window_count, starts[-1]), self.rule, is_exact=is_reported
        )
        details: dict[Check, DropDetails] = {}
        if slice_count:
            under_floor = find_floor_violations(batch, self.scale, slice_check)
            under_floor &= ~table.undefined[:, :slice_count]
            table.blocks[:, :slice_count] |= under_floor
            slices = list_slice_results(batch, table, 0, under_floor) if is_reported else []
            details[Check.SLICES] = DropDetails(table.blocks[:, :slice_count], slices)
        for check in dict.fromkeys(check for check, _ in guarded_batches):
            outcomes = [
                self._read_outcome(guarded, table, slice(*starts[index : index + 2]), is_reported)
                for index, (guarded_check, guarded) in enumerate(guarded_batches)
                if guarded_check == check
            ]
            results = [result for _, result in outcomes if result]
            details[check] = DropDetails(
                np.column_stack([blocks for blocks, _ in outcomes]), results
            )
        return {
            check: CheckResult(detail.blocks.any(axis=1), detail)
            for check, detail in details.items()
        }

    def _list_guarded_batches(self, batch: RowBatch) -> list[tuple[Check, GuardedBatch]]:
        pair, guarded = batch.sample, []
        if pair is not None and Check.BALANCED_ACCURACY in self.checks:
            default = build_default_guardrail(pair, get_default_max_drop(self.rule))
            guarded.append((Check.BALANCED_ACCURACY, build_guarded_batch(default)))
        if Check.GUARDRAILS in self.checks:
            batches = batch.simulated_guardrails or map(
                build_guarded_batch, pair.guardrails if pair is not None else ()
            )
            guarded += [(Check.GUARDRAILS, guarded_batch) for guarded_batch in batches]
        return guarded

    def _list_hypotheses(
        self, guarded: GuardedBatch, column: int, *, has_slices: bool
    ) -> list[Hypotheses]:
        if guarded.requires_non_inferiority:
            return []
        batch, scale, windows = guarded.batch, guarded.scale, np.arange(guarded.batch.window_count)
        max_drop = np.broadcast_to(
            batch.resolve_amount(guarded.max_drop, scale, "max_drop"), len(windows)
        )
        if not isinstance(guarded.max_drop, str):
            max_drop = max_drop[0].item()  # a scalar is faster
        columns = np.full(len(windows), column)
        # A real stream can inflate the variance far more than the override allows for, so a stated
        # guardrail has it only if its rows are not in time order.
        is_sorted = batch.sample is not None and bool(batch.sample.sorted_by)
        overrides = guarded.checks_slices or is_sorted
        groups = [
            Hypotheses(windows, columns, batch, scale, max_drop, guarded.confirms_drop, overrides)
        ]
        if has_slices and guarded.checks_slices:
            for group in list_slice_hypotheses(batch, scale, self.rule.slice_check, column + 1):
                overall = max_drop[group.window_indices] if np.ndim(max_drop) else max_drop
                groups.append(
                    group._replace(max_drop=np.maximum(group.max_drop, overall), confirms_drop=True)
                )
        return groups

    def _read_outcome(
        self, guarded: GuardedBatch, table: HarmTable, columns: slice, is_reported: bool
    ) -> tuple[Array, GuardrailResult | None]:
        """Return where a guarded metric blocks [window], and its result if that is reported."""
        batch, entry, plan = guarded.batch, (0, columns.start), None
        blocks = table.blocks[:, columns].any(axis=1)
        if guarded.requires_non_inferiority:
            passed, plan = run_non_inferiority_test(guarded, self.rule)
            blocks = ~passed
        if not is_reported:
            return blocks, None
        assert batch.sample is not None
        (summary,) = summarize_windows(batch, batch.differences.mean(axis=1))
        p_value = plan.compute_p_value(batch) if plan else float(table.p_value[entry])
        has_slice_blocks = table.blocks[0, columns][1:].any()
        slices = list_slice_results(batch, table, columns.start + 1) if has_slice_blocks else []
        max_drop = float(np.max(batch.resolve_amount(guarded.max_drop, guarded.scale, "max_drop")))
        return blocks, GuardrailResult(
            name=guarded.name,
            metric=batch.sample.metric.name,
            champion_value=summary["champion_value"],
            challenger_value=summary["challenger_value"],
            gap=summary["gap"],
            max_drop=max_drop,
            require="non_inferior" if plan else "no_confirmed_harm",
            p_value=p_value,
            adjusted_p_value=p_value if plan else float(table.adjusted_p_value[entry]),
            dropped=bool(-summary["gap"] > max_drop if plan else table.dropped[entry]),
            undefined=bool(batch.support is not None and not batch.support[0]),
            blocks=bool(blocks[0]),
            blocking_slices=[result for result in slices if result.blocks],
        )

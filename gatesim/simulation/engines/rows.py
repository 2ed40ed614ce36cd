"""The general engine: it draws every row, and so runs any gate on any source."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.gates.checks import Check
from gatesim.simulation.engines.engine import (
    BLOCKED_FALSELY,
    HARM_CAUGHT,
    Experiment,
    build_tally,
    count_verdicts,
    run_in_batches,
)
from gatesim.simulation.processes.slices import SlicedStream
from gatesim.simulation.source import draw_challengers

_BATCH_BYTES = 2**21  # of rows, which then stay in the processor's cache
_CHECKED_ROW_SECONDS = 2e-8  # for each rule, if the checks read real labels or slices
_GAIN_TOLERANCE = 1e-12  # the floating-point error in a chain's gain


class RowEngine:
    """Draws whole windows, and evaluates them with the plans that `decide` uses."""

    def __init__(self, experiment: Experiment, window_count: int) -> None:
        self.experiment = experiment

    @staticmethod
    def supports_experiment(experiment: Experiment) -> bool:
        return True

    @staticmethod
    def estimate_seconds(experiment: Experiment) -> float:
        source, rule_count = experiment.source, len(experiment.rules)
        row_count = getattr(source, "size", 0) + experiment.row_count * experiment.challenger_count
        row_seconds = (2e-9 if source.scale.is_binary else 1e-8) + 1e-9 * rule_count
        if experiment.has_checks and not isinstance(source, SlicedStream):
            row_seconds += _CHECKED_ROW_SECONDS * rule_count
        call_count = sum(len(plan.looks) * len(plan.functions) for plan in experiment.rule_plans)
        return row_count * row_seconds + call_count * 3e-6 + experiment.evaluation_seconds

    def __call__(self, window_count: int, seed: np.random.SeedSequence) -> Array:
        run_batch = self._run_one_challenger
        if self.experiment.challenger_count > 1:
            run_batch = self._run_several_challengers
        elif isinstance(self.experiment.source, SlicedStream) and self.experiment.has_checks:
            run_batch = self._run_sliced_stream
        return run_in_batches(run_batch, window_count, self._batch_size, seed)

    def count_rejections(self, window_count: int, seed: np.random.SeedSequence) -> Array:
        """Return the windows [rule, column] that pass the rule, then those of them that any check
        rejects, and then those that each `Check` rejects.
        """

        def run_batch(count: int, rng: np.random.Generator) -> Array:
            batch = self.experiment.source.draw_windows(self.experiment.row_count, count, rng)
            counts = []
            for plan in self.experiment.gate_plans:
                evaluation = plan.evaluate([batch])
                passed_count = evaluation.passed_rule.sum()
                by_check = (np.sum(evaluation.rejections.get(check, 0)) for check in Check)
                counts.append([passed_count, passed_count - evaluation.promoted.sum(), *by_check])
            return np.array(counts)

        return run_in_batches(run_batch, window_count, self._batch_size, seed)

    @property
    def _batch_size(self) -> int:
        experiment = self.experiment
        is_one_byte = experiment.source.scale.is_binary and not any(
            plan.functions or plan.is_clustered for plan in experiment.rule_plans
        )
        row_count = experiment.row_count * experiment.challenger_count
        return _BATCH_BYTES // (row_count * (1 if is_one_byte else 8))

    def _run_one_challenger(self, window_count: int, rng: np.random.Generator) -> Array:
        experiment = self.experiment
        batch = experiment.source.draw_windows(experiment.row_count, window_count, rng)
        return count_verdicts(experiment.gate_plans, batch)

    def _run_several_challengers(self, window_count: int, rng: np.random.Generator) -> Array:
        """A window lasts until its first challenger passes, or its last one stops."""
        experiment = self.experiment
        batch = draw_challengers(
            experiment.source, experiment.row_count, window_count, rng, experiment.challenger_count
        )
        promoted_counts, used_row_counts = [], []
        for plan in experiment.gate_plans:
            evaluation = plan.evaluate([batch], first_step_only=True)
            looks = evaluation.look_index
            last_looks = np.where(evaluation.is_eligible, looks, looks.max(axis=0)).min(axis=0)
            promoted_counts.append(evaluation.promoted.sum())
            used_row_counts.append(plan.rule_plan.looks[last_looks].sum())
        return build_tally(window_count, np.array(promoted_counts), used_row_counts)

    def _run_sliced_stream(self, window_count: int, rng: np.random.Generator) -> Array:
        """The slices' true gains are known, so false and correct blocks are counted too."""
        source, row_count = self.experiment.source, self.experiment.row_count
        assert isinstance(source, SlicedStream)
        batch = source.draw_windows(row_count, window_count, rng)
        gains = source.list_slice_gains(row_count)
        promoted_counts, blocked_counts = [], []
        for plan in self.experiment.gate_plans:
            evaluation = plan.evaluate([batch], checks_failed_windows=True)
            blocks = evaluation.guardrail_results[0][Check.SLICES].details.blocks
            is_harmed = (
                gains < -plan.rule.slice_check.resolve_max_drop(plan.scale) - _GAIN_TOLERANCE
            )
            promoted_counts.append(evaluation.promoted.sum())
            blocked_counts.append(
                [blocks[:, selection].any(axis=1).sum() for selection in (~is_harmed, is_harmed)]
            )
        tally = build_tally(window_count, np.array(promoted_counts), window_count * row_count)
        tally[:, [BLOCKED_FALSELY, HARM_CAUGHT]] = blocked_counts
        return tally

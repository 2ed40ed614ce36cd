"""What a gate can do at several windows and levels, and the choice of one of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gatesim.analysis.audit_rates import AuditSources
from gatesim.analysis.audit_windows import AuditWindow
from gatesim.analysis.calibration import calibrate_on_history
from gatesim.analysis.history import check_history_length
from gatesim.analysis.joint_rates import AuditedGate
from gatesim.analysis.results.audit import ChoiceReason, GateChoice, OperatingPoint
from gatesim.core import limits
from gatesim.core.durations import parse_duration
from gatesim.core.options import drop_none
from gatesim.gates.designs import select_design
from gatesim.gates.rules.kinds import Calibrated
from gatesim.gates.rules.rule import DEFAULT_ALPHA, Rule

ALPHAS = (0.05, 0.1, 0.2)
WINDOW_FACTORS = (2, 4)
_MIN_DISJOINT_COUNT = 4  # with fewer calendar windows, power is simulated and not replayed
_MIN_REPLAY_COUNT = 32  # with fewer, the replayed windows end at finer steps
_MIN_GAP_Z = 2.0  # standard errors; a smaller gap is no target for power
_POWER_TOLERANCE = 0.03  # a smaller difference in power does not decide between gates

type Cell = tuple[OperatingPoint, AuditWindow]
type CellKey = tuple[AuditWindow, float | None]  # a window and an alpha


@dataclass(frozen=True)
class OperatingTable:
    sources: AuditSources
    gate: AuditedGate  # the user's, or the design's default
    fallback_rule: Rule  # the design's default test, at the gate's level
    windows: Sequence[AuditWindow]  # those that the user asked for
    gain: float | None  # None is the history's own gap
    target_power: float

    @property
    def alpha(self) -> float:
        assert self.fallback_rule.level
        return self.fallback_rule.level

    def choose_gate(self, requires_calibrated: bool) -> tuple[list[OperatingPoint], GateChoice]:
        """Return the table and its best point, or else the first window's calibrated point."""
        cells = [cell for window in self._list_windows() for cell in self._estimate_cells(window)]
        points, cells = [cell[0] for cell in cells], self._select_candidates(cells)
        _, (point, window) = self._select_cell(cells)
        calibrated = self._estimate_calibrated_points(cells, (window, point.alpha))
        better_cells = [
            (candidate, key[0])
            for key, candidate in calibrated.items()
            if self._is_better(candidate, cells)
        ]
        # A calibrated point comes first, so that it wins a tie with the point that it improves.
        reason, (point, window) = self._select_cell(better_cells + cells)
        if requires_calibrated:
            reason, window = "requested", self.windows[0]
            point = calibrated[window, self.alpha]
        points += calibrated.values()
        choice = GateChoice(
            point, reason, self._build_gate_values(point, window), bool(better_cells)
        )
        return sorted(points, key=lambda point: point.rows), choice

    def calibrate_rule(self, window: AuditWindow, alpha: float | None) -> Calibrated | None:
        """Return the rule at the level `alpha`, if the history can vouch for this window."""
        history, key = self.sources.null_history, (window.row_count, alpha)
        if window.duration or not history or check_history_length(history, window.row_count):
            return None
        if key not in self._calibrated_rules:
            min_gain = self.gate.rule.resolve_amounts(history.scale).null_gain
            template = Calibrated(rows=key[0], inflation=1, alpha=alpha, min_gain=min_gain)
            self._calibrated_rules[key] = calibrate_on_history(history, template, self.sources.seed)
        return self._calibrated_rules[key]

    @cached_property
    def _calibrated_rules(self) -> dict[tuple[int, float | None], Calibrated]:
        return {}

    @cached_property
    def _has_power_target(self) -> bool:
        """Whether power refers to a real gain: a stated one, or a named pair's evident gap."""
        history, sample = self.sources.observed_history, self.sources.sample
        null_gain = self.gate.rule.resolve_amounts(history.scale).null_gain
        if self.gain is not None:
            return self.gain > null_gain
        options = sample.input_options
        if len(sample.names) > 2 and "models" in options and "challenger" not in options:
            return False
        variance = history.variance * history.compute_inflation(history.row_count)
        return history.gap - null_gain > _MIN_GAP_Z * (variance / history.row_count) ** 0.5

    def _list_windows(self) -> list[AuditWindow]:
        multiples = (
            window.scale_length(factor, self.sources.sample)
            for window in (self.windows[0], max(self.windows))
            for factor in WINDOW_FACTORS
            if window.row_count * factor <= limits.MAX_CHECKED_ROWS
        )
        return sorted({*self.windows, *multiples})

    def _estimate_cells(self, window: AuditWindow) -> list[Cell]:
        rules: list[Rule] = []
        for rule in dict.fromkeys([self.gate.rule, self.fallback_rule]):
            if rule.has_part("calibrated"):  # its inflation is for one size and one level
                rules += [rule] * (window == self.windows[0])
            elif rule.level is None:
                rules.append(rule)
            else:
                rules += [rule.with_tests(alpha=alpha) for alpha in sorted({*ALPHAS, self.alpha})]
        return [(point, window) for point in self._estimate_points(rules, window)]

    def _estimate_calibrated_points(
        self, cells: Sequence[Cell], best_key: CellKey
    ) -> dict[CellKey, OperatingPoint]:
        """Calibration is slow, so longer windows are tried only if it helps in the first."""
        if self.gate.rule.has_part("calibrated"):
            return {}
        first_key: CellKey = self.windows[0], self.alpha
        points = {first_key: self._estimate_calibrated_point(*first_key)}
        keys = [best_key] if self._has_power_target else []
        if (first_point := points[first_key]) and self._is_better(first_point, cells):
            keys += [(window, self.alpha) for _, window in cells if window <= best_key[0]]
        for key in keys:
            points[key] = points.get(key) or self._estimate_calibrated_point(*key)
        return {key: point for key, point in points.items() if point}

    def _is_better(self, calibrated: OperatingPoint, cells: Sequence[Cell]) -> bool:
        """Return whether it has more power than each candidate at the same window and alpha."""
        return (
            self._has_power_target
            and not calibrated.breaks_level
            and all(
                (calibrated.power or 0) > (point.power or 0) + _POWER_TOLERANCE
                for point, _ in cells
                if (point.rows, point.alpha) == (calibrated.rows, calibrated.alpha)
            )
        )

    def _estimate_calibrated_point(
        self, window: AuditWindow, alpha: float | None
    ) -> OperatingPoint | None:
        pair_rule = self.gate._replace(rule=self.fallback_rule.with_tests(alpha=alpha)).pair_rule
        if not (rule := self.calibrate_rule(window, pair_rule.level)):
            return None
        rule = rule.model_copy(update={"alpha": alpha, "slices": self.gate.rule.slices})
        return self._estimate_points([rule], window)[0]

    def _estimate_points(self, rules: Sequence[Rule], window: AuditWindow) -> list[OperatingPoint]:
        gates, sources = [self.gate._replace(rule=rule) for rule in rules], self.sources
        rates = sources.simulate_gates(gates, window, self.gain)
        powers = [rate.promotion for rate in rates]
        history_row_count = sources.observed_history.row_count
        if self.gain is None and (duration := self.windows[0].duration):
            step_count = -(-_MIN_REPLAY_COUNT * self.windows[0].row_count // history_row_count)
            if window.row_count * _MIN_DISJOINT_COUNT <= history_row_count:
                step = parse_duration(duration) // step_count
                powers = [rate for _, rate in sources.replay_gates(gates, window, step)]
        return [
            OperatingPoint(
                rule=self._get_rule_name(gate.rule),
                alpha=gate.rule.level,
                rows=window.row_count,
                duration_days=window.day_count,
                false_promotion=null_rate.value if null_rate else None,
                false_promotion_error=null_rate.error if null_rate else None,
                power=power.value if power else None,
                power_error=power.error if power else None,
                level=gate.level,
                exceeds_history=window.row_count > history_row_count,
                _rule=gate.rule,
            )
            for gate, power, (_, null_rate, _) in zip(gates, powers, rates, strict=True)
        ]

    def _get_rule_name(self, rule: Rule) -> str:
        """The user's rule is described in full if it is a variant of the default test."""
        if rule.kind == self.fallback_rule.kind and not self._is_fallback(rule):
            return rule.with_tests(alpha=DEFAULT_ALPHA).format_description()
        return rule.title

    def _select_candidates(self, cells: Sequence[Cell]) -> list[Cell]:
        """Keep the design's default test, and the user's rule where it holds its level."""
        is_independent = self.sources.observed_history.is_independent
        invalid_keys = {
            (point.rule, window)
            for point, window in cells
            if point.breaks_level
            or (
                point.false_promotion is None
                and not (is_independent or point._rule.is_autocorrelation_robust)
            )
        }
        return [
            (point, window)
            for point, window in cells
            if point.alpha
            and (is_independent or not point.exceeds_history or window == self.windows[0])
            and (self._is_fallback(point._rule) or (point.rule, window) not in invalid_keys)
        ]

    def _is_fallback(self, rule: Rule) -> bool:
        return rule.with_tests(alpha=self.alpha) == self.fallback_rule

    def _select_cell(self, cells: Sequence[Cell]) -> tuple[ChoiceReason, Cell]:
        """Prefer a level no higher than the user's, then a short window, then the user's rule."""
        if not self._has_power_target or cells[0][0].power is None:
            cells = [
                (point, window)
                for point, window in cells
                if (window, point.alpha) == (self.windows[0], self.alpha)
            ]
            return "no_target", cells[0]

        def get_preference(cell: Cell) -> tuple[float, int, float]:
            alpha = cell[0].alpha or 0.0
            return max(alpha, self.alpha), cell[0].rows, -alpha

        cells = sorted(cells, key=get_preference)
        for cell in cells:
            if (cell[0].power or 0) >= self.target_power:
                return "reached" if get_preference(cell)[0] == self.alpha else "higher_alpha", cell
        margins = [
            (point.power or 0) - max(point.false_promotion or 0, point.level or 0)
            for point, _ in cells
        ]
        return "unreachable", next(
            cell
            for cell, margin in zip(cells, margins, strict=True)
            if margin >= max(margins) - _POWER_TOLERANCE
        )

    def _build_gate_values(self, point: OperatingPoint, window: AuditWindow) -> dict[str, Any]:
        """`last` would restart a rule that counts from the first row, and drop unordered items."""
        design = select_design(self.sources.sample)
        is_planned = point._rule.corrects_for_looks or not design.is_ordered
        window_key = "rows" if is_planned and not window.duration else "last"
        return drop_none(
            rule=point._rule.to_dict(),
            **{window_key: window.duration or window.row_count},
            tries=self.gate.tries,
            design=design.name,
        )

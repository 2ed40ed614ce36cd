"""Row-by-row simulators, optimised as far as that method allows.

They draw one uniform number for each row, and read verdicts from a lookup table. Each is a
function of the window count or year count. `tests/test_benchmarks.py` checks their results.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy import stats

from gatesim import McNemar, Rule
from gatesim.core.arrays import Array
from gatesim.gates.rules.plan import RulePlan
from gatesim.inference.variance.cosine import get_block_edges
from gatesim.simulation.processes.chain import Chain

Simulator = Callable[[int], Array]

NUMPY_BATCH_SIZE = 8192  # windows in each batch
_BLOCK_COUNT = 48  # a fixed-length, zero-padded loop is faster than a variable-length one
_LOW_TERM_COUNT = 6


class _TransitionTables(NamedTuple):
    """Every possible (next state, outcome) of a chain. Outcomes are 0 (tie), 1 (win) and 2."""

    cumulative: Array  # probabilities [state, step]; the last row starts a window
    states: Array
    outcomes: Array


class _VarianceTables(NamedTuple):
    """`robust`'s variance test at each look. They are empty for a rule without that test."""

    edges: Array  # [look, edge], as indices into the cuts
    term_counts: Array
    cosines: Array  # [look, term, block]
    detection_weights: Array  # [look, term]: of the squares, to compare with the row variance
    critical_values: Array


class _RuleTables(NamedTuple):
    """A rule at one window size, as tables."""

    cuts: Array  # the row counts at which the cumulative difference sum is needed
    look_indices: Array  # each cut's look, or -1
    level_indices: Array  # each look's row of `min_wins`
    min_wins: Array  # [level, discordant rows]
    variance_tables: _VarianceTables


def compute_min_wins(row_count: int, alpha: float = 0.05) -> Array:
    """Return the wins that McNemar's exact test needs, for each count of discordant rows."""
    return stats.binom.isf(alpha, np.arange(row_count + 1), 0.5).astype(np.int64) + 1


def count_promotions(wins: Array, losses: Array, row_count: int, min_wins: Array) -> Array:
    """Return the promotion counts of naive, margin and McNemar."""
    difference_sum = wins - losses
    return np.array(
        [
            (difference_sum > 0).sum(),
            (100 * difference_sum >= row_count).sum(),
            (wins >= min_wins[wins + losses]).sum(),
        ]
    )


def _build_transition_tables(chain: Chain) -> _TransitionTables:
    transition = np.vstack([chain.transition, chain.stationary])
    joint_probabilities = (transition[:, :, None] * chain.emission).reshape(len(transition), -1)
    possible_indices = np.flatnonzero(joint_probabilities.any(axis=0))
    return _TransitionTables(
        joint_probabilities[:, possible_indices].cumsum(axis=1)[:, :-1].copy(),
        possible_indices // 3,
        possible_indices % 3,
    )


def _build_rule_tables(rule: Rule, row_count: int) -> _RuleTables:
    plan = rule.build_plan(row_count)
    look_indices = np.full(len(plan.cuts), -1)
    look_indices[np.searchsorted(plan.cuts, plan.looks)] = range(len(plan.looks))
    levels, level_indices = np.unique(plan.tests[0][1].clip(1e-15), return_inverse=True)
    min_wins = np.array([compute_min_wins(row_count, level) for level in levels])
    return _RuleTables(
        plan.cuts, look_indices, level_indices, min_wins, _build_variance_tables(plan)
    )


def _build_variance_tables(plan: RulePlan) -> _VarianceTables:
    look_count = len(plan.looks) if plan.hac_test else 0
    tables = _VarianceTables(
        np.zeros((look_count, _BLOCK_COUNT + 1), np.uint32),
        np.zeros(look_count, np.int64),
        np.zeros((look_count, _BLOCK_COUNT, _BLOCK_COUNT), np.float32),
        np.zeros((look_count, _BLOCK_COUNT), np.float32),
        np.zeros(look_count),
    )
    if not plan.hac_test:
        return tables
    for look, (row_count, level) in enumerate(
        zip(plan.looks.tolist(), plan.hac_test[1], strict=True)
    ):
        edges = get_block_edges(row_count)
        term_count = len(edges) - 2
        if term_count <= _LOW_TERM_COUNT:
            raise ValueError(
                f"the variance test needs over {_LOW_TERM_COUNT} terms; "
                f"row_count={row_count} gives {term_count}"
            )
        weights = np.arange(1, term_count + 1) ** -0.5
        weights /= weights.sum()
        limit = 1 + 1.6 * np.sqrt(2 * max(weights @ weights - 1 / (row_count - 1), 0))
        padded_edges = np.pad(edges, (0, _BLOCK_COUNT + 1 - len(edges)), "edge")
        tables.edges[look] = np.searchsorted(plan.cuts, padded_edges)
        tables.term_counts[look] = term_count
        tables.cosines[look, :term_count, : term_count + 1] = _compute_cosine_weights(edges)
        tables.detection_weights[look, :term_count] = weights / limit
        tables.critical_values[look] = stats.t.isf(max(level, 1e-100), _LOW_TERM_COUNT)
    return tables


def _compute_cosine_weights(edges: Array) -> Array:
    """Return weights [term, block] of the block sums: orthonormal, and orthogonal to the mean."""
    lengths = np.diff(edges)
    cosine_terms = np.diff(np.sin(np.pi * np.outer(np.arange(1, len(lengths)), edges) / edges[-1]))
    columns = np.vstack([lengths, cosine_terms]) / np.sqrt(lengths)
    return np.linalg.qr(columns.T)[0].T[1:] / np.sqrt(lengths)


@njit(fastmath=True)
def _run_variance_test(
    cumulative_sums: Array,
    block_sums: Array,
    look: int,
    row_count: int,
    discordant_count: int,
    tables: _VarianceTables,
) -> bool:
    """Uses float32, as gatesim does. `block_sums` is a scratch buffer."""
    edges, term_count = tables.edges[look], tables.term_counts[look]
    for block in range(len(block_sums)):
        block_sums[block] = cumulative_sums[edges[block + 1]] - cumulative_sums[edges[block]]
    low_sum = high_sum = weighted_sum = np.float32(0)
    for term in range(term_count):
        projection = np.float32(0)
        for block in range(len(block_sums)):
            projection += tables.cosines[look, term, block] * block_sums[block]
        weighted_sum += tables.detection_weights[look, term] * projection * projection
        if term < _LOW_TERM_COUNT:
            low_sum += projection * projection
        else:
            high_sum += projection * projection
    difference_sum = cumulative_sums[edges[_BLOCK_COUNT]]
    square_sum = discordant_count - difference_sum * difference_sum / row_count
    row_variance = square_sum / (row_count - 1)
    if row_variance <= 0 or weighted_sum <= row_variance:  # no autocorrelation: test waived
        return True
    variance_ratio = (low_sum / _LOW_TERM_COUNT) / (
        high_sum / (term_count - _LOW_TERM_COUNT) + 1e-30
    )
    allowance = min(1.42 * np.sqrt(np.sqrt(max(variance_ratio, 1.0))), 2.3)
    return difference_sum > tables.critical_values[look] * np.sqrt(
        row_count * low_sum / _LOW_TERM_COUNT * allowance
    )


@njit(inline="always")
def _draw_sticky_row(uniform: float, state: Any, transitions: _TransitionTables) -> tuple[Any, int]:
    outcome = (uniform >= transitions.cumulative[state, 0]) + (
        uniform >= transitions.cumulative[state, 1]
    )
    return np.uint64(outcome), outcome


@njit(inline="always")
def _draw_chain_row(uniform: float, state: Any, transitions: _TransitionTables) -> tuple[Any, int]:
    step = 0
    for bound in range(transitions.cumulative.shape[1]):
        step += uniform >= transitions.cumulative[state, bound]
    return np.uint64(transitions.states[np.uint64(step)]), transitions.outcomes[np.uint64(step)]


@cache
def _compile_loop(draw_row: Any) -> Any:
    """Return the loop compiled for `draw_row`. No branch depends on the draw."""

    @njit
    def count_window_promotions(
        rng: np.random.Generator,
        window_count: int,
        transitions: _TransitionTables,
        rule_tables: _RuleTables,
    ) -> Array:
        cuts, look_indices, level_indices, min_wins, variance_tables = rule_tables
        promotion_counts = np.zeros(3, np.int64)
        cumulative_sums = np.zeros(len(cuts), np.float32)
        block_sums = np.empty(_BLOCK_COUNT, np.float32)
        for _ in range(window_count):
            state, wins, losses, passed = np.uint64(len(transitions.cumulative) - 1), 0, 0, False
            for cut in range(1, len(cuts)):
                for _ in range(cuts[cut] - cuts[cut - 1]):
                    state, outcome = draw_row(rng.random(), state, transitions)
                    wins += outcome == 1
                    losses += outcome == 2
                cumulative_sums[cut], look = wins - losses, look_indices[cut]
                if look < 0 or passed:
                    continue
                if wins >= min_wins[level_indices[look], wins + losses]:
                    passed = not len(variance_tables.term_counts) or _run_variance_test(
                        cumulative_sums, block_sums, look, cuts[cut], wins + losses, variance_tables
                    )
            promotion_counts[0] += wins > losses
            promotion_counts[1] += 100 * (wins - losses) >= cuts[-1]
            promotion_counts[2] += passed
        return promotion_counts

    return count_window_promotions


def _create_generator() -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(0))


def build_numba_simulator(chain: Chain, row_count: int, rule: Rule | None = None) -> Simulator:
    """Simulate the rates of naive, margin and McNemar with the looks and HAC test of `rule`."""
    rule_tables = _build_rule_tables(rule or McNemar(), row_count)
    transitions = _build_transition_tables(chain)
    rng = _create_generator()
    is_sticky = np.array_equal(chain.emission, np.eye(3)) and len(transitions.states) == 3
    loop = _compile_loop(_draw_sticky_row if is_sticky else _draw_chain_row)
    return lambda window_count: loop(rng, window_count, transitions, rule_tables) / window_count


def build_numba_year_simulator(
    discordance: float,
    rho: float,
    row_count: int,
    rule: Rule,
    count: int,
    variation: float,
    decay: float,
) -> Simulator:
    """Simulate a year's mean live gain, promotions and harmful promotions, on sticky rows."""
    rule_tables = _build_rule_tables(rule, row_count)
    rng = _create_generator()
    loop = _compile_loop(_draw_sticky_row)
    # From a tie, a win, a loss and the window's start: the cumulative probabilities of a repeat.
    repeat_probabilities = rho * np.array([[1.0, 1], [0, 1], [0, 0], [0, 0]])
    renewal_probabilities = np.array([1 - rho, 1 - rho, 1 - rho, 1])
    null_cumulative = repeat_probabilities + np.outer(
        renewal_probabilities, [1 - discordance, 1 - discordance / 2]
    )

    @njit
    def simulate_years(
        rng: np.random.Generator, year_count: int, rule_tables: _RuleTables
    ) -> Array:
        measures = np.zeros(3)
        transitions = _TransitionTables(null_cumulative.copy(), np.arange(3), np.arange(3))
        for _ in range(year_count):
            live_value = rng.normal(0, variation)
            for _ in range(count):
                live_value -= decay
                gain = rng.normal(0, variation) - live_value
                clipped_gain = min(max(gain, -discordance), discordance)
                for state in range(4):
                    transitions.cumulative[state, 1] = (
                        null_cumulative[state, 1] + renewal_probabilities[state] * clipped_gain / 2
                    )
                if loop(rng, 1, transitions, rule_tables)[2]:
                    live_value += gain
                    measures[1] += 1
                    measures[2] += gain < 0
                measures[0] += live_value / count
        return measures

    return lambda year_count: simulate_years(rng, year_count, rule_tables) / year_count


def build_numpy_simulator(discordance: float, gain: float, rho: float, row_count: int) -> Simulator:
    """Simulate the three rates on sticky rows, vectorised across windows in float32."""
    min_wins = compute_min_wins(row_count)
    rng = _create_generator()
    win_probability = (discordance + gain) / 2

    def simulate_windows(window_count: int) -> Array:
        promotion_counts = np.zeros(3)
        for start in range(0, window_count, NUMPY_BATCH_SIZE):
            batch_size = min(NUMPY_BATCH_SIZE, window_count - start)
            is_win, is_discordant = np.zeros((2, batch_size), bool)
            wins, discordant = np.zeros((2, batch_size), np.int32)
            for row in range(row_count):
                uniform = rng.random(batch_size, np.float32)
                renewal_probability = 1 - rho if row else 1
                is_repeated = uniform >= renewal_probability
                is_win = (is_win & is_repeated) | (uniform < win_probability * renewal_probability)
                is_discordant = (is_discordant & is_repeated) | (
                    uniform < discordance * renewal_probability
                )
                wins += is_win
                discordant += is_discordant
            promotion_counts += count_promotions(wins, discordant - wins, row_count, min_wins)
        return promotion_counts / window_count

    return simulate_windows

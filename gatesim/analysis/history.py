"""What a history must hold before anything is estimated from it, and the chain fitted to it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from gatesim.analysis.rates import estimate_rule_rates
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice
from gatesim.core.sample import Sample
from gatesim.gates.checks import Check, Checks, list_checks
from gatesim.gates.rules.kinds import Robust
from gatesim.gates.sensitivity import SENSITIVITY_CHECKS
from gatesim.simulation.engines.engine import Experiment
from gatesim.simulation.history import History
from gatesim.simulation.processes.binary import MarkovChain
from gatesim.simulation.recording import list_window_checks
from gatesim.simulation.resampling import BlockBootstrap
from gatesim.simulation.series import Series

_MIN_ROWS, _MIN_ITEMS, _MIN_WINDOWS = 500, 30, 2
_MIN_DIFFERING, _MIN_EFFECTIVE_ROWS, _MIN_EFFECTIVE_DIFFERING = 30, 50, 10
_MIN_MINORITY_SHARE = 0.1  # of the disagreements, won by the worse model
_MIN_PROBE_ROWS, _PROBE_WINDOW_COUNT = 500, 4000
_MAX_ORDER_RATIO, _MAX_ORDER_DIFFERENCE = 2.0, 0.05  # between the two orders' false promotion


def check_history_length(history: History, row_count: int = 0) -> GatesimError | None:
    """Return the error if the history cannot support a size, or windows of `row_count` rows."""
    dependence, is_independent = history.dependence, history.is_independent
    differing_count = max(np.count_nonzero(series.values) for series in history.series)
    min_row_count = max(_MIN_WINDOWS * row_count, _MIN_ITEMS if is_independent else _MIN_ROWS)
    min_differing = _MIN_EFFECTIVE_DIFFERING if is_independent else _MIN_DIFFERING
    if history.row_count < min_row_count or differing_count < min_differing:
        purpose = f" for windows of {row_count:,} rows" if row_count else ""
        return GatesimError(
            f"The history is too short{purpose}: it has {history.row_count:,} rows, on "
            f"{differing_count:,} of which the models differ, and needs {min_row_count:,} and "
            f"{min_differing}. Record more rows."
        )
    effective_rows = dependence.unit_count / max(dependence.compute_inflation(), 1.0)
    differing_share = min(history.discordance * history.rows_per_unit, 1)
    effective_differing = effective_rows * differing_share * history.effective_pair_count
    if (
        effective_rows < (_MIN_ITEMS if is_independent else _MIN_EFFECTIVE_ROWS)
        or effective_differing < _MIN_EFFECTIVE_DIFFERING
    ):
        return GatesimError(
            "The history is too short for its runs or clusters: it is equivalent to about "
            f"{effective_rows:,.0f} independent rows, with {effective_differing:,.0f} "
            "disagreements. Record more rows."
        )
    support = history.series[0].support
    if support is not None and support.sum() < _MIN_DIFFERING:
        return GatesimError(
            f"The history is too short: it has about {support.sum():,.0f} rows of its rarer "
            "class. Record more rows."
        )
    return None


@lru_cache(maxsize=4)
def is_one_sided(history: History) -> bool:
    """Return whether even the closest pairs are so unequal that no null can be derived."""
    if history.is_independent:
        return False
    closest = history.without_checks.closest_pairs
    if history.scale.is_binary:
        wins, losses = (
            sum(np.count_nonzero(series.values == sign) for series in closest.series)
            for sign in (1, -1)
        )
        if losses < _MIN_MINORITY_SHARE * (wins + losses):
            return True
    if closest.has_equal_pair:
        return False
    # A gain that comes in bursts leaves its skew when it is removed. The two orders then disagree,
    # and their mean is not the rate of equal models either.
    swapped = [series.swap_models() for series in closest.series]
    low, high = sorted(_probe_null_rate(closest, order) for order in (closest.series, swapped))
    return high > max(_MAX_ORDER_RATIO * low, low + _MAX_ORDER_DIFFERENCE)


def _probe_null_rate(history: History, order: Sequence[Series]) -> float:
    """Return the rate of `robust` on these series without their gaps, in windows of one block."""
    block_length = history.dependence.block_length
    row_count = max(round(block_length * history.rows_per_unit), _MIN_PROBE_ROWS)
    null = replace(history, series=[series.with_gain(0.0, 1) for series in order])
    rules = (Robust(cluster=history.has_clusters or None),)
    experiment = Experiment(BlockBootstrap(null, block_length), rules, row_count)
    return estimate_rule_rates(experiment, 0, max_window_count=_PROBE_WINDOW_COUNT)[0].value


def list_omitted_checks(sample: Sample, simulated_checks: Checks) -> list[Notice]:
    """Return a notice for each sensitivity check that this sample triggers and a simulation lacks.

    They concern defects of these results, which a later window need not have.
    """
    checks = list_window_checks(sample.select_pair(0, 1)) | list_checks(sample) & {Check.WORST_CASE}
    omitted = checks & SENSITIVITY_CHECKS.keys() - simulated_checks
    return [Notice("omitted_sensitivity_check", {"check": check}) for check in sorted(omitted)]


def fit_history(sample: Sample) -> MarkovChain:
    from gatesim.simulation.processes.fitting import fit_chain  # it loads Numba

    sample.require_time_order()
    if not sample.is_binary:
        raise GatesimError(
            "a chain is fitted to binary outcomes. For other results, use a process of the kind "
            "'resampled'."
        )
    history = History.from_sample(sample.select_pair(0, 1))
    return MarkovChain.from_chain(fit_chain(history.series[0].values))

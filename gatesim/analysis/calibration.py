"""Set a rule's threshold on a null distribution like the team's rows, for one window size."""

import numpy as np
from scipy.special import ndtri, stdtrit

from gatesim.analysis.history import check_history_length, is_one_sided
from gatesim.analysis.rates import estimate_rule_rates
from gatesim.core.errors import GatesimError
from gatesim.core.sample import Sample
from gatesim.gates.rules.kinds import Calibrated
from gatesim.simulation.engines.engine import Experiment
from gatesim.simulation.history import History
from gatesim.simulation.resampling import BlockBootstrap
from gatesim.simulation.source import Source

GUARD = 0.15  # the level of the HAC test, which only has to detect a stream that has changed
_CANDIDATE_COUNT = 8  # inflations that are tried at once, in each of three rounds


def calibrate_on_sample(sample: Sample, template: Calibrated, seed: int) -> Calibrated:
    """`template` gives the window, the level and `min_gain`."""
    sample.require_time_order()
    history = History.from_sample(sample, template.rows, template.relative_gain)
    if error := check_history_length(history.without_checks.closest_pairs, template.rows):
        raise error
    if is_one_sided(history):
        raise GatesimError(
            "cannot calibrate: one model of this history wins nearly every disagreement, or gains "
            "in a few bursts. Add a model that is close to the champion, such as another seed."
        )
    return calibrate_on_history(history, template, seed)


def calibrate_on_history(history: History, template: Calibrated, seed: int) -> Calibrated:
    history = history.without_checks.closest_pairs  # the rule must hold its level unaided
    template = template.model_copy(
        update={"cluster": history.has_clusters or None, "metric": history.metric}
    )
    null = BlockBootstrap.from_history(history, template.resolve_amounts(history.scale).null_gain)
    unit_count, dependence = template.rows / history.rows_per_unit, history.dependence
    safety_factor = dependence.compute_extrapolation_factor(unit_count)
    if dependence.is_autocorrelated and template.alpha < 0.5:
        # The history is finite, so the threshold uses a t quantile in place of a normal one.
        t_quantile = stdtrit(dependence.compute_degrees_of_freedom(unit_count), template.alpha)
        safety_factor *= (t_quantile / ndtri(template.alpha)) ** 2
    return calibrate_on_source(null, template, seed, safety_factor)


def calibrate_on_source(
    null: Source, template: Calibrated, seed: int, safety_factor: float = 1.0
) -> Calibrated:
    """Find the smallest inflation at which the paired test alone holds the level on `null`."""
    low, high = 1.0, 10.0 * template.rows
    for _ in range(3):
        candidates = np.geomspace(low, high, _CANDIDATE_COUNT)
        rules = tuple(template.build_paired_rule(float(inflation)) for inflation in candidates)
        experiment = Experiment(null, rules, template.rows)
        rates = estimate_rule_rates(experiment, seed, max_window_count=50_000)
        valid_indices = (index for index, rate in enumerate(rates) if rate.value <= template.alpha)
        index = next(valid_indices, _CANDIDATE_COUNT - 1)
        low, high = candidates[max(index - 1, 0)], candidates[index]
        if not index:
            break
    inflation = float(np.ceil(high * safety_factor * 100 - 1e-9) / 100)
    return template.model_copy(update={"inflation": inflation, "guard": max(GUARD, template.alpha)})

"""A challenger must also pass with its errored items counted as incorrect."""

from dataclasses import replace

import numpy as np
import pytest

from gatesim.api.gate import resolve_gate
from gatesim.core.sample import Sample
from gatesim.gates.decision import decide_window
from gatesim.reporting.decision import render_decision


def decide_sample(sample, config):
    return render_decision(decide_window(sample, config))


def build_sample(**challengers):
    """Each challenger is (accuracy, whether it errored on the last quarter of 2,000 items)."""
    rng = np.random.default_rng(0)
    results = [rng.random(2000) < 0.6]
    for accuracy, has_errors in challengers.values():
        results.append((rng.random(2000) < accuracy) & ~(has_errors & (np.arange(2000) >= 1500)))
    worst_case = Sample(("old", *challengers), tuple(results), has_order=False)
    return replace(worst_case.take_rows(slice(1500)), worst_case=worst_case)


@pytest.mark.parametrize(
    "rule", ["paired", "naive", {"kind": "calibrated", "rows": 1500, "inflation": 1}]
)
@pytest.mark.parametrize("options", [{}, {"rows": 1500}])
def test_errors_that_reverse_a_promotion_make_it_inconclusive(rule, options):
    sample, gate = build_sample(new=(0.75, True)), resolve_gate(rule, options)
    decision = decide_sample(sample, gate)
    assert (decision.verdict, decision.rows, decision.chosen) == ("inconclusive", 1500, None)
    assert "errored items" in decision.explanation
    assert decide_sample(replace(sample, worst_case=None), gate).promote


def test_a_gain_that_exceeds_the_errors_promotes():
    assert decide_sample(build_sample(new=(0.95, True)), resolve_gate("paired", {})).promote


def test_another_challenger_that_passes_both_is_chosen():
    sample = build_sample(erroring=(0.78, True), complete=(0.7, False))
    decision = decide_sample(sample, resolve_gate("paired", {}))
    assert decision.chosen == "complete"
    assert [challenger.passes for challenger in decision.challengers] == [False, True]

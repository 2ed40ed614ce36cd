"""Small windows of scores, on which a t test alone is anticonservative."""

import numpy as np
import pytest
from scipy import stats

import gatesim

OLD, NEW = [3, 4] * 50, [4, 4] * 50


def test_a_non_inferiority_gate_promotes_a_better_model_and_an_equal_one():
    assert gatesim.decide(OLD, NEW, scores="higher", min_gain=-1).verdict == "promote"
    equal = np.random.default_rng(0).normal(size=(2, 500))
    assert gatesim.decide(*equal, scores="higher", min_gain=-1).verdict == "promote"
    assert gatesim.decide(*equal, scores="higher", min_gain=-0.001).verdict == "inconclusive"


def test_the_interval_is_never_narrower_than_the_paired_ts():
    expected = stats.ttest_rel(NEW, OLD).confidence_interval()
    assert gatesim.decide(OLD, NEW, scores="higher").interval == pytest.approx(list(expected))


def test_three_equal_differences_are_not_significant():
    decision = gatesim.decide([3, 2, 4], [4, 3, 5], scores="higher")
    assert decision.p_value == 0.125
    assert decision.interval[0] <= 0 <= decision.interval[1]

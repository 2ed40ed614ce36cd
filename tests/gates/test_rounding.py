"""The reported values are the true ones, and rounding alone decides no verdict."""

import numpy as np
import pytest

import gatesim

ROW_COUNT = 3000
ROUNDINGS = {
    "nearest": lambda values: values.round(1),
    "integer_floor": np.floor,
    "integer_ceiling": np.ceil,
    "tens_floor": lambda values: np.floor(values / 10) * 10,
    "six_decimals_floor": lambda values: np.floor(values * 1e6) / 1e6,
    "two_decimals_in_float32": lambda values: (np.floor(values * 100) / 100).astype(np.float32),
    "three_digits": lambda values: np.array([float(f"{value:.3g}") for value in values]),
    "float32": lambda values: values.astype(np.float32),
    "float32_as_text": lambda values: values.astype(np.float32).astype(str).astype(float),
    "float16": lambda values: values.astype(np.float16),
}


@pytest.fixture
def latencies():
    return np.random.default_rng(0).lognormal(4, 0.5, ROW_COUNT)


@pytest.mark.parametrize("name", ROUNDINGS)
@pytest.mark.parametrize("scores", ["higher", "lower"])
@pytest.mark.parametrize("rule", ["naive", "robust"])
def test_rounding_alone_neither_promotes_nor_shows_worse(latencies, name, scores, rule):
    rounded = ROUNDINGS[name](latencies).astype(float)
    for old, new in ((rounded, latencies), (latencies, rounded)):
        decision = gatesim.decide(old, new, rule, scores=scores)
        assert (decision.verdict, decision.detectable_gain) == ("inconclusive", None)
        assert (decision.champion_value, decision.challenger_value) == (old.mean(), new.mean())
        assert abs(decision.gap) == pytest.approx(abs((new - old).mean()), rel=1e-3, abs=1e-11)
        assert "could have detected" not in decision.explanation


@pytest.mark.parametrize("name", ROUNDINGS)
def test_a_real_gain_promotes_despite_rounding(latencies, name):
    rounded = ROUNDINGS[name](latencies).astype(float)
    assert gatesim.decide(rounded, latencies * 0.8, scores="lower").promote
    assert gatesim.decide(rounded, latencies * 1.2, scores="lower").verdict == "worse"


def test_the_explanation_names_rounding(latencies):
    decision = gatesim.decide(np.floor(latencies), latencies, scores="higher")
    assert "rounding" in decision.explanation
    assert (decision.chosen, decision.challengers[0].passes) == (None, False)


@pytest.mark.parametrize("exact_digits", [1, 3])
def test_both_columns_may_be_rounded(latencies, exact_digits):
    assert not gatesim.decide(np.floor(latencies), latencies.round(exact_digits), scores="higher")


def test_truncation_of_both_signs_is_rounding(latencies):
    values = latencies - 40
    assert not gatesim.decide(np.trunc(values), values, scores="higher")


def test_rows_that_really_differ_do_not_keep_the_bias_of_rounding(latencies):
    rng = np.random.default_rng(1)
    noise = rng.normal(0, 0.2, ROW_COUNT)
    assert not gatesim.decide(
        np.floor(latencies), latencies + noise - noise.mean(), scores="higher"
    )


@pytest.mark.parametrize("values", [[0.7], [0.1, 0.7, 0.9], [0, 1, 1, 1, 1, 0.7]])
def test_a_few_distinct_scores_in_float32_tie(values):
    exact = np.random.default_rng(0).choice(values, 600)
    assert not gatesim.decide(exact.astype(np.float32), exact, scores="higher")


@pytest.mark.parametrize("levels", [[0, 1 / 3, 2 / 3, 1], [0, 1, 1, 1 / 3]])
def test_a_few_fractions_with_lost_decimals_tie(levels):
    exact = np.random.default_rng(0).choice(levels, 600)
    for rounded in (np.floor(exact * 100) / 100, exact.round(4)):
        assert not gatesim.decide(rounded, exact, scores="higher")


def test_predictions_in_float32_tie():
    rng = np.random.default_rng(0)
    label = rng.normal(100, 10, ROW_COUNT)
    exact = label + rng.normal(size=ROW_COUNT)
    for metric in ("mae", "rmse"):
        for pair in ((exact, exact.astype(np.float32)), (exact.astype(np.float32), exact)):
            assert not gatesim.decide(*pair, "naive", label=label, metric=metric)


def test_a_constant_shift_below_the_last_digit_is_real(latencies):
    for rounded in (np.floor(latencies * 10), (latencies / 300).round(2)):
        assert gatesim.decide(rounded, rounded + 0.001, scores="higher").promote


def test_fractional_gains_over_integer_grades_are_real():
    rng = np.random.default_rng(0)
    likert, tenths = rng.integers(1, 5, 500), rng.integers(0, 10, 500)
    assert gatesim.decide(likert, likert + rng.random(500), scores="higher").promote
    improved = tenths + (rng.random(500) < 0.1) * rng.choice([1 / 3, 2 / 3], 500)
    assert gatesim.decide(tenths, improved, scores="higher").promote


def test_non_inferiority_needs_the_true_gap_too(latencies):
    old, new = np.floor(latencies), latencies
    assert not gatesim.decide(old, new, scores="lower", min_gain=-0.1)
    assert gatesim.decide(old, new, scores="lower", min_gain=-1)


@pytest.mark.parametrize(("old", "new"), [(0.5, 0.5), (0.3, 0.1 + 0.2), (2.0, 2.5)])
def test_constant_scores_have_no_detectable_gain(old, new):
    decision = gatesim.decide(
        [old] * 200, [new] * 200, scores="higher", min_gain=1, as_written=True
    )
    assert decision.detectable_gain is None
    assert "could have detected" not in decision.explanation


@pytest.mark.parametrize("digits", [6, 2])
def test_lost_digits_of_unit_scores_do_not_promote(digits):
    exact = np.random.default_rng(0).random(200)
    rounded = np.floor(exact * 10**digits) / 10**digits
    decision = gatesim.decide(rounded, exact, scores="higher")
    assert (decision.gap, decision.promote) == (pytest.approx((exact - rounded).mean()), False)
    assert gatesim.decide(exact.round(2), exact.round(2) + 0.001, scores="higher").promote


@pytest.mark.parametrize("metric", ["mae", "rmse"])
@pytest.mark.parametrize(
    "offset", [1.7e9, np.r_[5e7, np.zeros(ROW_COUNT - 1)], 1.7e9 + 1e4 * np.arange(ROW_COUNT)]
)
def test_errors_of_large_predictions_are_not_rounding(latencies, metric, offset):
    label = latencies + offset
    old, new = label + np.random.default_rng(1).normal(0, [[1], [5]], (2, ROW_COUNT))
    assert gatesim.decide(old, new, label=label, metric=metric, min_gain="-5%").verdict == "worse"


@pytest.mark.parametrize("scale", [0.02, 0.04])
def test_rounding_most_values_to_zero_does_not_promote(scale):
    losses = np.random.default_rng(0).exponential(scale, ROW_COUNT)
    decision = gatesim.decide(losses, losses.round(1), scores="lower")
    assert decision.gap > 0 and decision.verdict == "inconclusive"

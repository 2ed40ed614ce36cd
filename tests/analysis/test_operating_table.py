"""An audit's operating table, its calendar windows, and the gate that it recommends."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import gatesim
from gatesim import GatesimError
from gatesim.io.gate_file import read_gate_file

DAY_COUNT = 280
COLUMNS = {"champion": "old", "challenger": "new", "scores": "higher"}


@pytest.fixture(scope="module")
def daily_table():
    """Each day has its own row count, and an effect that its rows share."""
    rng = np.random.default_rng(0)
    days = np.repeat(np.arange(DAY_COUNT), rng.integers(10, 90, DAY_COUNT))
    old = rng.normal(size=len(days))
    new = old + 0.2 + rng.normal(0, 0.15, DAY_COUNT)[days] + rng.normal(size=len(days))
    dates = np.datetime64("2024-01-01") + days
    region = rng.integers(2, size=len(days))
    return pd.DataFrame({"day": days, "date": dates, "old": old, "new": new, "region": region})


@pytest.fixture
def daily_history(daily_table, write_file):
    file = write_file(dict(daily_table))
    return gatesim.read(file, order="date", slices="region", **COLUMNS)


@pytest.fixture(scope="module")
def normal_scores():
    return np.random.default_rng(1).normal(0, 0.5**0.5, (2, 40_000))


def audit_normal_scores(scores, **options):
    return gatesim.audit(*scores, scores="higher", design="independent", rows=400, **options)


def test_power_on_calendar_windows_is_that_of_a_loop_of_decide(daily_table, daily_history):
    audit = gatesim.audit(daily_history, window="1w")
    assert {(point.duration_days, point.alpha) for point in audit.operating_points} == {
        (days, alpha) for days in (7, 14, 28) for alpha in (0.05, 0.1, 0.2)
    }
    for point in audit.operating_points[:5]:
        windows = (
            daily_table[daily_table.day.between(end - point.duration_days, end - 1)]
            for end in range(int(point.duration_days), DAY_COUNT + 1, 7)
        )
        decisions = (
            gatesim.decide(
                rows.old, rows.new, slices=rows.region, scores="higher", alpha=point.alpha
            )
            for rows in windows
        )
        assert point.power == pytest.approx(np.mean(list(map(bool, decisions))))
    assert audit.results[0].windows == DAY_COUNT // 7


def test_a_written_gate_keeps_the_duration_the_tries_and_the_slice_options(daily_history, tmp_path):
    rule = {"kind": "robust", "alpha": 0.1, "slices": {"max_drop": 0.3}}
    gate = gatesim.GateConfig(rule=rule, last="7d", tries=2)
    audit = gatesim.audit(daily_history, gate=gate)
    audit.write_gate(tmp_path / "gate.yaml")
    written, point = (
        read_gate_file(tmp_path / "gate.yaml", None),
        audit.recommendation.operating_point,
    )
    assert (written.last, written.tries, written.design) == (f"{point.duration_days:g}d", 2, "time")
    assert (written.rule.alpha, written.rule.slices.max_drop) == (point.alpha, 0.3)
    assert point.level == point.alpha / 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "7d", "rows": 100}, "not both"),
        ({"window": "1h"}, "shorter than the step"),
        ({"window": "7d", "rule": "calibrated"}, "counts rows"),
    ],
)
def test_an_unusable_duration_is_refused(daily_history, options, message):
    with pytest.raises(GatesimError, match=message):
        gatesim.audit(daily_history, **options)


def test_the_table_has_the_rates_of_a_z_test_on_normal_scores(normal_scores):
    audit = audit_normal_scores(normal_scores, gain=0.1)
    points = [point for point in audit.operating_points if point.rule == "paired"]
    assert len(points) == 9
    for point in points:
        expected_power = norm.cdf(0.1 * point.rows**0.5 + norm.ppf(point.alpha))
        assert point.power == pytest.approx(expected_power, abs=0.015)
        assert point.false_promotion == pytest.approx(point.alpha, abs=0.01)
    point = audit.recommendation.operating_point
    assert (point.rule, point.alpha, point.rows) == ("paired", 0.05, 800)


@pytest.mark.parametrize(
    ("gain", "alpha", "reaches_power"), [(0.056, 0.1, True), (0.02, 0.2, False)]
)
def test_a_power_that_is_out_of_reach_is_reported(normal_scores, gain, alpha, reaches_power):
    recommendation = audit_normal_scores(normal_scores, gain=gain).recommendation
    point = recommendation.operating_point
    assert (point.alpha, point.rows, recommendation.reaches_power) == (alpha, 1600, reaches_power)
    assert "out of reach" in recommendation.text


def test_a_gain_in_bursts_gives_false_promotion_only_with_an_equal_pair():
    rng = np.random.default_rng(2)
    old, seed, new = rng.normal(size=(3, 60_000))
    new += np.repeat(rng.exponential(size=600) ** 3, 100) / 8

    def estimate_false_promotion(champion, challenger):
        audit = gatesim.audit(champion, challenger, scores="higher", rows=1000)
        return audit.operating_points[0].false_promotion

    assert estimate_false_promotion(old, new) is None
    for pair in (old, new), (new, old):
        size = gatesim.size(history=pair, scores="higher", rows=1000)
        assert (size.false_promotion, size.holds_level, size.alternative) == (None, True, None)
    assert gatesim.size(history=(old, new), scores="higher", gain=0.5).calibrated_rows is None
    rate = estimate_false_promotion(old, {"new": new, "seed": seed})
    assert rate == estimate_false_promotion(new, {"seed": seed, "old": old})
    assert 0.03 < rate < 0.055


def test_a_sizes_false_promotion_does_not_depend_on_the_champion(elec2):
    first, second = (
        gatesim.size(history=pair, gain=0.02, rows=1000).false_promotion
        for pair in ((elec2.seed_00, elec2.lag), (elec2.lag, elec2.seed_00))
    )
    assert first == second > 0

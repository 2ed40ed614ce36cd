from math import ceil, floor

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.power import TTestPower

import gatesim
from benchmarks.coverage import estimate_coverage
from benchmarks.streams import PROCESSES, draw_sample
from gatesim import GatesimError
from gatesim.analysis.solvers import round_row_count
from tests import references
from tests.support import draw_classifier_outputs, run_study


@pytest.mark.parametrize(("discordance", "gain", "alpha", "row_count"), references.MCNEMAR_ROWS)
def test_sizes_match_exact_sums(discordance, gain, alpha, row_count):
    size = gatesim.size(gain=gain, discordance=discordance, alpha=alpha, rule="mcnemar")
    assert (size.rows, size.method, size.holds_level) == (row_count, "exact", True)


@pytest.mark.parametrize(
    ("process", "rule"),
    [
        ({"discordance": 1, "gain": 0.1}, "mcnemar"),
        ({"discordance": 0.93, "gain": 0.15}, "mcnemar"),
        ({"discordance": 0.5, "gain": 0.08}, {"kind": "anytime", "test": "paired"}),
        ({"discordance": 0.1, "gain": 0.02}, "margin"),
        ({"discordance": 0.3, "gain": 0.09}, {"all": ["mcnemar", {"margin": {"margin": 0.07}}]}),
        ({"discordance": 0.05, "gain": 0.0}, {"kind": "mcnemar", "min_gain": -0.03}),
        ({"discordance": 0.2, "gain": 0.06, "rho": 0.5}, {"kind": "margin", "margin": 0.02}),
        ({"discordance": 0.6, "gain": 0.25}, {"kind": "sequential", "looks": 3}),
    ],
    ids=str,
)
def test_power_reaches_the_target_at_the_size_and_at_all_larger_sizes(process, rule):
    row_count = gatesim.size(**process, rule=rule).rows
    power = run_study(
        process, range(row_count - 1, int(row_count * 1.4) + 20), {"rule": rule}, method="exact"
    ).power
    assert power[0] < 0.8 <= power[1:].min()


def test_a_simulated_size_is_within_two_percent():
    size = gatesim.size(gain=0.01, discordance=0.07, rho=0.5)
    assert (size.rule, size.method) == ("robust", "simulated")
    assert 0 < size.rows_error < 0.01 * size.rows
    row_counts = [int(size.rows * 0.98), int(size.rows * 1.02)]
    power = run_study(
        {"discordance": 0.07, "gain": 0.01, "rho": 0.5}, row_counts, ["robust"], replicates=1e6
    ).power
    assert power[0] < 0.8 < power[1]


def test_a_calibrated_rule_is_suggested_if_robust_exceeds_its_level():
    process = {"kind": "regimes", "discordance": 0.2, "swing": 0.06, "regime_rows": 400}
    size = gatesim.size(gain=0.1, process=process)
    assert not size.holds_level
    assert size.alternative.rule == "calibrated"
    assert size.alternative.false_promotion < 0.052


def test_the_smallest_gain_and_the_margin_of_a_window():
    size = gatesim.size(rows=4507, discordance=0.07, rule="mcnemar")
    assert size.gain == pytest.approx(0.01, rel=1e-3)
    discordant_counts = np.arange(4508)

    def compute_level(difference_sum):
        tail_probabilities = stats.binom.sf(
            np.ceil((discordant_counts + difference_sum) / 2) - 1, discordant_counts, 0.5
        )
        return stats.binom.pmf(discordant_counts, 4507, 0.07) @ tail_probabilities

    difference_sum = round(size.margin * 4507)
    assert compute_level(difference_sum) <= 0.05 < compute_level(difference_sum - 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gain": 0}, "no size exists"),
        ({"gain": -0.01}, "no size exists"),
        ({"gain": 0.2}, "larger than the discordance"),
        ({"gain": 0.01, "rule": "margin"}, "only for a gap above 0.01"),
        ({"gain": 0.01, "power": 1}, "power is 1"),
        ({"gain": 0.01, "rho": 1}, "rho is 1"),
        ({"gain": 1e-7, "rule": "mcnemar"}, "no window up to the limit"),
        ({"rows": 10}, "detect no gain"),
        ({}, "give gain="),
    ],
)
def test_an_impossible_request_is_refused_with_the_cause(options, message):
    with pytest.raises(GatesimError, match=message):
        gatesim.size(discordance=0.1, **options)


def test_the_paired_t_size_is_that_of_statsmodels():
    for gain in (0.2, 0.05):
        expected = TTestPower().solve_power(gain, alpha=0.05, power=0.8, alternative="larger")
        assert gatesim.size(gain=3 * gain, sd=3, rule="paired").rows == np.ceil(expected)


def test_a_size_for_autocorrelated_scores_has_its_power():
    size = gatesim.size(gain=0.1, sd=1, rho=0.5)
    assert run_study(
        {"sd": 1, "gain": 0.1, "rho": 0.5}, size.rows, ["robust"]
    ).power == pytest.approx(0.8, abs=0.01)
    assert size.calibrated_rows == pytest.approx(3 * 619, rel=0.1)  # 619 independent rows


def test_challengers_and_tries_share_alpha(write_file):
    options = {"gain": 0.01, "discordance": 0.07}
    gate = write_file("rule: mcnemar\ntries: 2\n", "g.yaml")
    assert (
        gatesim.size(rule="mcnemar", challengers=2, **options).rows
        == gatesim.size(gate=gate, **options).rows
        == 5665
    )


@pytest.mark.parametrize("process", [{"sd": 1}, {"discordance": 0.5}])
def test_clusters_need_their_design_effect_times_the_rows(process):
    independent_row_count = gatesim.size(gain=0.05, rule="paired", **process).rows
    size = gatesim.size(gain=0.05, rule="paired", cluster_rows=10, correlation=0.3, **process)
    assert size.rows == pytest.approx(independent_row_count * (1 + 9 * 0.3), rel=0.05)
    assert size.clusters == round(size.rows / 10)


def test_a_history_with_clusters_sizes_the_clustered_test(write_file):
    rng, users = np.random.default_rng(0), np.tile(np.arange(4000), 5)
    new = 5 + 0.5**0.5 * (rng.normal(size=4000)[users] + rng.normal(size=20_000))
    history = gatesim.read(
        write_file({"user": users, "old": 5.0, "new": new}),
        champion="old",
        challenger="new",
        scores="higher",
        cluster="user",
    )
    low, high = gatesim.size(gain=0.1, history=history, rule="paired").rows_range
    assert low < 620 * 3 < high < 1.5 * low


@pytest.mark.parametrize(("row_count", "rho"), [(300, 0.9), (60, 0), (700, 0.9)])
def test_a_history_that_audit_finds_too_short_is_refused(row_count, rho):
    history = draw_sample({"discordance": 0.07, "rho": rho}, row_count, 2)
    assert gatesim.audit(history, rows=20).recommendation.rows is None
    with pytest.raises(GatesimError, match="too short"):
        gatesim.size(gain=0.01, history=history)


def test_the_range_from_a_history_usually_covers_the_true_size():
    """On one stream; `python -m benchmarks.coverage` runs them all."""
    coverage_rate, width_ratio, range_count = estimate_coverage(
        PROCESSES["scores, rho 0.7"], 5000, 20
    )
    assert (range_count, coverage_rate >= 0.75, width_ratio < 2.5) == (20, True, True)


def test_a_relative_gain_is_of_the_champions_value():
    label, old, new = draw_classifier_outputs(np.random.default_rng(0), 5000)
    size = gatesim.size(gain="5%", history=(old, new), label=label, metric="brier", rule="paired")
    assert (size.metric, size.gain) == (
        "brier",
        pytest.approx(0.05 * np.mean((old - label) ** 2)),
    )
    with pytest.raises(GatesimError, match="no champion's value"):
        gatesim.size(gain="5%", sd=1)


@pytest.mark.parametrize("metric", ["roc_auc", "f1", "rmse"])
def test_a_size_from_a_history_has_its_power_on_new_rows(metric):
    rng = np.random.default_rng(0)
    metric_options = {"metric": metric, "threshold": 0.5 if metric == "f1" else None}
    label, old, new = draw_classifier_outputs(rng, 100_000, separations=(1.3, 1.7))
    gain = gatesim.decide(old, new, label=label, **metric_options).gap
    row_count = gatesim.size(
        gain=gain, history=(old, new), label=label, rule="paired", **metric_options
    ).rows
    windows = (draw_classifier_outputs(rng, row_count, separations=(1.3, 1.7)) for _ in range(300))
    power = np.mean(
        [
            gatesim.decide(
                champion, challenger, "paired", label=window_label, **metric_options
            ).promote
            for window_label, champion, challenger in windows
        ]
    )
    assert power == pytest.approx(0.8, abs=0.09)


def test_a_function_that_needs_whole_weeks_gets_a_multiple_of_seven_rows():
    rule = gatesim.FunctionRule(
        lambda differences: (
            differences.reshape(len(differences), 7, -1).sum(axis=2)[:, -3:] > 0
        ).all(axis=1),
        vectorized=True,
    )
    size = gatesim.size(gain=0.05, discordance=0.1, rule=rule)
    daily_power = run_study(
        {"discordance": 0.1, "gain": 0.05}, size.rows // 7, ["naive"], method="exact"
    ).power
    assert size.rows % 7 == 0
    assert daily_power**3 == pytest.approx(0.8, abs=0.015)
    assert not size.holds_level


def test_anytime_is_sized_as_a_decision_runs_it():
    assert gatesim.size(gain=0.05, discordance=0.1, rule="anytime").gate["test"] == "robust"


def test_a_gates_metric_is_the_one_that_is_sized(write_file):
    gate = write_file("rule: paired\nlabel: y\nmetric: f1\nthreshold: 0.4\n", "g.yaml")
    label, old, new = draw_classifier_outputs(np.random.default_rng(0), 5000)
    assert gatesim.size(gain=0.05, history=(old, new), label=label, gate=gate).metric == "f1"
    auc_history = gatesim.read(
        write_file({"y": label, "old": old, "new": new}), label="y", metric="roc_auc"
    )
    with pytest.raises(GatesimError, match="in another way"):
        gatesim.size(gain=0.05, history=auc_history, gate=gate)


def test_a_size_for_a_relative_min_gain_has_its_power_in_real_decisions():
    rng = np.random.default_rng(0)

    def draw_pair(row_count):
        champion = rng.gamma(4, 1, row_count)
        return champion, champion + 0.44 + rng.normal(0, 0.2, row_count)

    options = {"rule": "paired", "min_gain": "10%", "scores": "higher"}
    size = gatesim.size(gain=0.44, history=draw_pair(50_000), **options)
    power = np.mean([gatesim.decide(*draw_pair(size.rows), **options).promote for _ in range(1000)])
    assert power == pytest.approx(0.8, abs=4 * np.hypot(size.power_error, (0.16 / 1000) ** 0.5))


@pytest.mark.parametrize(
    "gate_text",
    ["challenger: [a, b]\n", "challenger: a\ntries: 2\n", "challenger: [a, b]\ntries: 2\n"],
)
def test_a_gates_challengers_or_tries_share_alpha(write_file, gate_text):
    gate = write_file(f"rule: mcnemar\nchampion: old\n{gate_text}", "g.yaml")
    size = gatesim.size(gate=gate, gain=0.01, discordance=0.07)
    halved = gatesim.size(rule="mcnemar", alpha=0.025, gain=0.01, discordance=0.07)
    assert (size.rows, size.challengers) == (halved.rows, 2)


@pytest.fixture
def hourly_history(write_file):
    new = np.random.default_rng(0).normal(5, 1, 4800)
    path = write_file({"time": pd.date_range("2024", periods=4800, freq="h"), "a": 5.0, "b": new})
    return gatesim.read(path, scores="higher", order="time")


@pytest.mark.parametrize(("spread", "row_count"), [(1, 168), (4, 42)])
def test_a_duration_is_sized_as_its_rows(hourly_history, spread, row_count):
    options = {"history": hourly_history, "rule": "paired", "spread": spread}
    size = gatesim.size(window="7d", **options)
    assert size == gatesim.size(rows=row_count, **options)
    assert size.duration_days == pytest.approx(7)


def test_a_gates_window_is_the_default_only_without_a_gain(hourly_history):
    options = {"history": hourly_history, "gate": gatesim.GateConfig(rule="paired", last="7d")}
    assert gatesim.size(**options).rows == 168
    assert gatesim.size(window="2w", **options).rows == 336
    assert gatesim.size(gain=0.1, **options).rows == pytest.approx(620, rel=0.15)
    assert gatesim.size(sd=1, gate=gatesim.GateConfig(rule="paired", last=300)).rows == 300


@pytest.mark.parametrize(
    ("gain", "spread", "is_beyond"), [(0.05, 1, False), (0.05, 3, True), (0.01, 1, True)]
)
def test_a_size_from_a_history_is_rounded_and_compared_with_its_span(
    hourly_history, gain, spread, is_beyond
):
    size = gatesim.size(gain=gain, history=hourly_history, rule="paired", spread=spread)
    low, high = size.rows_range
    assert low < size.rows <= high and size.power >= 0.8
    assert all(len(str(count).rstrip("0")) <= 2 for count in (size.rows, high))
    assert size.duration_days == pytest.approx(size.rows * spread / 24)
    assert size.duration_range_days == pytest.approx([low * spread / 24, high * spread / 24])
    assert size.is_beyond_history == is_beyond


@pytest.mark.parametrize(
    ("row_count", "error", "direction", "expected"),
    [
        (773_669, 450_000, ceil, 780_000),
        (773_669, 450_000, floor, 770_000),
        (773_669, 2000, ceil, 774_000),
        (773_669, 0, ceil, 773_669),
        (57, 30, ceil, 57),
        (-3, 30, floor, 1),
    ],
)
def test_rounding_keeps_the_digits_that_the_error_supports(row_count, error, direction, expected):
    assert round_row_count(row_count, error, direction) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "7d"}, "window='7d' needs a history with times"),
        ({"gate": gatesim.GateConfig(rule="paired", last="7d")}, "'last: 7d' in the gate needs"),
        ({"window": "7d", "rows": 100}, "give rows=... or window="),
        ({"window": "soon"}, "should be a duration"),
    ],
)
def test_a_duration_that_cannot_be_converted_is_refused(options, message):
    with pytest.raises(GatesimError, match=message):
        gatesim.size(sd=1, **options)

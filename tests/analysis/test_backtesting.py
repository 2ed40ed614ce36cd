import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import gatesim
from benchmarks.recommendation import draw_retrains, estimate_regrets
from gatesim import GatesimError
from tests.support import RETRAINS, draw_classifier_outputs

# Live accuracy, promotions and harmful promotions, from an independent replay.
ELEC2_BACKTEST = {
    "never": (0.7291, 0, 0),
    "always": (0.7476, 53, 16),
    "naive": (0.7465, 34, 8),
    "margin": (0.7445, 30, 6),
    "mcnemar": (0.7426, 28, 5),
    "fixed": (0.7373, 17, 1),
}


def summarize_results(backtest):
    return {
        result.rule: (round(result.live_value, 4), result.promotions, result.harmful_promotions)
        for result in backtest.results
    }


def build_staggered_table(columns, interval):
    """Return a table in which column `index` is NaN before row `index * interval`."""
    return pd.DataFrame(
        {
            f"m{index}": np.where(np.arange(len(column)) < index * interval, np.nan, column)
            for index, column in enumerate(columns)
        }
    )


def test_elec2_matches_an_independent_replay():
    rules = {
        "naive": None,
        "margin": None,
        "mcnemar": None,
        "fixed": {"kind": "robust", "terms": 10},
    }
    backtest = gatesim.backtest(RETRAINS, 672, outcomes=True, rules=rules)
    assert summarize_results(backtest) == ELEC2_BACKTEST
    assert backtest.hindsight.live_value > max(result.live_value for result in backtest.results)
    assert "cannot tell it apart from" in " ".join(
        gatesim.reporting.backtest.build_introduction(backtest)
    )


@pytest.mark.parametrize("is_grouped_by_model", [True, False])
def test_a_long_table_gives_the_same_results_as_a_wide_one(write_file, is_grouped_by_model):
    wide = pd.read_csv(RETRAINS).iloc[:5000, :7]
    long = wide.reset_index(names="row").melt("row").dropna()
    path = write_file(dict(long if is_grouped_by_model else long.sort_values("row", kind="stable")))
    history = gatesim.read(path, model="variable", id="row", outcome="value")
    assert summarize_results(gatesim.backtest(history, 500)) == summarize_results(
        gatesim.backtest(wide, 500)
    )


def test_any_metric_is_that_of_the_live_models_predictions():
    label, *scores = draw_classifier_outputs(
        np.random.default_rng(0), 2000, separations=(1, 2, 0.5, 2.5)
    )
    backtest = gatesim.backtest(
        build_staggered_table(scores, 400).assign(y=label), 300, label="y", metric="roc_auc"
    )
    paired = backtest.results[4]
    live_predictions = np.concatenate([scores[1][700:1500], scores[3][1500:]])
    assert (paired.rule, paired.live_models) == ("paired", ["m1", "m1", "m3"])
    assert paired.live_value == pytest.approx(roc_auc_score(label[700:], live_predictions))
    assert backtest.results[1].harmful_promotions == 1


def test_hindsight_is_the_best_of_every_sequence_of_choices():
    losses = np.random.default_rng(0).normal(5, 1, (6, 70))
    live_values = []
    for choices in np.ndindex((2,) * 5):
        live_indices = np.maximum.accumulate(np.arange(1, 6) * choices)
        live_values.append(losses[np.repeat(live_indices, 10), np.arange(20, 70)].mean())
    backtest = gatesim.backtest(build_staggered_table(losses, 10), 10, scores="lower")
    assert backtest.hindsight.live_value == pytest.approx(min(live_values))


@pytest.mark.parametrize(
    ("transform", "row_count", "message"),
    [
        (lambda table: table, 101, "runs into the next retrain.*rows=100"),
        (lambda table: table.assign(m1=table.m1.mask(table.index == 250)), 50, r"m1\[250\].*gap"),
        (
            lambda table: table.assign(m0=table.m0.mask(table.index > 250)),
            50,
            "'m0' is live.*no results",
        ),
        (lambda table: table.fillna(1), 50, "not successive retrains"),
    ],
)
def test_a_history_that_cannot_be_replayed_is_refused_with_the_cause(transform, row_count, message):
    table = build_staggered_table(np.random.default_rng(0).random((4, 500)) < 0.8, 100)
    with pytest.raises(GatesimError, match=message):
        gatesim.backtest(transform(table), row_count)


def test_standard_errors_of_differences_match_their_sd_over_histories():
    differences = [
        gatesim.backtest(
            draw_retrains(0.02, 0.002, 30, 300, seed), 300, rules=["naive"]
        ).differences[-1]
        for seed in range(25)
    ]
    assert np.mean([difference.error for difference in differences]) == pytest.approx(
        np.std([difference.gap for difference in differences]), rel=0.35
    )


def test_variation_and_decay_are_recovered():
    backtest = gatesim.backtest(draw_retrains(0.02, 0.002, 150, 1000, 0), 1000, rules=["naive"])
    assert (backtest.variation, backtest.decay) == pytest.approx((0.02, 0.002), rel=0.3)


def test_the_recommendation_is_near_the_best_on_the_years_that_follow():
    """For one case; `python -m benchmarks.recommendation` runs more."""
    recommended_regret, in_sample_regret, worst_regret = estimate_regrets(0.01, 0.001, 0.01, 5)
    assert recommended_regret < 0.2 * worst_regret
    assert recommended_regret <= in_sample_regret


def test_decay_is_capped_only_if_the_history_shows_a_cap():
    elec2_backtest = gatesim.backtest(RETRAINS, 672, outcomes=True, swap_cost=0.05)
    assert elec2_backtest.study["retrains"]["most_decay"] < 0.1
    assert elec2_backtest.recommendation.net_over_never < 0.1  # linear decay would give 0.28
    linear_backtest = gatesim.backtest(draw_retrains(0.01, 0.002, 30, 1000, 0), 1000)
    assert "most_decay" not in linear_backtest.study["retrains"]


def test_a_backtest_applies_the_slice_and_balanced_accuracy_checks(write_file):
    rng = np.random.default_rng(0)
    label, is_alpine = rng.random(8000) < 0.025, rng.random(8000) < 0.1
    old, new = rng.random((2, 8000)) < [np.full(8000, 0.8), np.where(is_alpine, 0.5, 0.9)]
    sliced_path = write_file({"a": old * 1, "b": new * 1, "region": is_alpine * 1})
    histories = [
        gatesim.read(sliced_path, outcomes=True, models=["a", "b"]),
        gatesim.read(sliced_path, outcomes=True, slices="region"),
    ]
    rare_class_path = write_file(
        {"y": label * 1, "a": (label | (rng.random(8000) < 0.1)) * 1, "b": label * 0}
    )
    histories += [
        gatesim.read(rare_class_path, label="y", metric="accuracy"),
        gatesim.read(rare_class_path, label="y"),
    ]
    results = [
        gatesim.backtest(history, 4000, rules=["robust"]).results[2] for history in histories
    ]
    assert [result.promotions for result in results] == [1, 0, 1, 0]


def test_gates_that_read_the_history_differently_are_refused(write_file):
    label, old, new = draw_classifier_outputs(np.random.default_rng(0), 2000)
    gates = [
        write_file(
            f"rule: paired\nlabel: y\nmetric: f1\nthreshold: {threshold}\n", f"{threshold}.yaml"
        )
        for threshold in (0.2, 0.4)
    ]
    with pytest.raises(GatesimError, match="differ in 'threshold'"):
        gatesim.backtest(write_file({"y": label, "a": old, "b": new}), 500, gates=gates)


def test_rounding_alone_promotes_nothing_in_a_backtest():
    scores = np.random.default_rng(0).random(1000)
    models = {"old": np.floor(100 * scores) / 100, "new": scores}
    assert (
        gatesim.backtest(models, 500, rules=["robust"], scores="higher").results[2].promotions == 0
    )


def build_timed_table(times, start_indices, seed=0):
    rng, rows = np.random.default_rng(seed), np.arange(len(times))
    accuracies = rng.uniform(0.65, 0.9, len(start_indices))
    return pd.DataFrame(
        {
            f"m{index}": np.where(rows >= start, rng.random(len(rows)) < accuracy, np.nan)
            for index, (start, accuracy) in enumerate(zip(start_indices, accuracies, strict=True))
        }
    ).assign(time=times)


def build_daily_table(day_count=120, interval_days=10):
    """Return a history with 20 to 80 rows on each date."""
    row_counts = np.random.default_rng(0).integers(20, 80, day_count)
    times = pd.date_range("2024-01-01", periods=day_count).repeat(row_counts)
    return build_timed_table(times, times.searchsorted(times.unique()[::interval_days]))


@pytest.mark.parametrize("rule", ["naive", "mcnemar", "robust"])
def test_each_choice_in_a_duration_is_that_of_decide_on_those_days(rule):
    table = build_daily_table()
    backtest = gatesim.backtest(table, window="7d", order="time", rules=[rule])
    live, expected_models, expected_row_counts = "m0", [], []
    for challenger in table.columns[1:-1]:
        scored = table.dropna(subset=challenger)
        window = scored[scored.time < scored.time.min() + pd.Timedelta(days=7)]
        if gatesim.decide(window[live], window[challenger], rule).promote:
            live = challenger
        expected_models.append(live)
        expected_row_counts.append(len(window))
    assert backtest.results[2].live_models == expected_models
    assert 1 < len(set(expected_models)) < len(expected_models)
    assert backtest.window_rows == expected_row_counts
    assert (backtest.window, backtest.duration_days, backtest.period_days) == ("7d", 7, 10)
    assert backtest.period_times[:2] == ["2024-01-18", "2024-01-28"]


def test_a_file_a_frame_a_sample_and_a_gate_give_the_same_timed_backtest(write_file):
    table = build_daily_table()
    path = write_file(dict(table))
    gate = write_file("version: 2\nrule: naive\noutcomes: true\norder: time\nlast: 1w\n", "g.yaml")
    options = {"window": "7d", "rules": ["naive"]}
    backtests = [
        gatesim.backtest(table.sample(frac=1, random_state=0), order="time", **options),
        gatesim.backtest(table.drop(columns="time"), order=table.time, **options),
        gatesim.backtest(table.astype({"time": str}), order="time", **options),
        gatesim.backtest(
            table.assign(time=table.time.dt.tz_localize("Asia/Tokyo")), order="time", **options
        ),
        gatesim.backtest(path, order="time", outcomes=True, **options),
        gatesim.backtest(gatesim.read(path, order="time", outcomes=True), **options),
        gatesim.backtest(path, gates=gate),
        gatesim.backtest(table, gates=gate, window="7d"),
    ]
    assert len({tuple(backtest.results[2].period_values) for backtest in backtests}) == 1


def test_a_model_that_starts_among_equal_times_is_tested_from_the_next_time():
    times = pd.date_range("2024-01-01", periods=10).repeat(10)
    backtest = gatesim.backtest(build_timed_table(times, [0, 25]), window="3d", order="time")
    assert (backtest.window_rows, backtest.period_ends) == ([30], [60, 100])
    assert "'m1' start at their second time" in backtest.notices[0]


def test_weekly_retrains_that_start_at_different_minutes_are_tested_on_their_weeks():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=71).repeat(30)
    times = (days + pd.to_timedelta(rng.integers(5 * 60, 22 * 60, len(days)), "min")).sort_values()
    table = build_timed_table(times, range(0, 2100, 210))
    assert gatesim.backtest(table, window="7d", order="time").window_rows == [210] * 9


@pytest.mark.parametrize(("day_count", "retrain_count"), [(36, 2), (37, 3)])
def test_the_last_retrain_is_tested_once_its_duration_is_complete(day_count, retrain_count):
    backtest = gatesim.backtest(build_daily_table(day_count), window="7d", order="time")
    assert backtest.retrains == retrain_count
    assert any("'m3' has under 7d" in text for text in backtest.notices) == (retrain_count == 2)


def test_a_window_of_rows_is_also_a_duration_only_with_times():
    table = build_timed_table(pd.date_range("2024-01-01", periods=960, freq="h"), [0, 240, 480])
    assert gatesim.backtest(table, 48, order="time").duration_days == pytest.approx(2)
    assert gatesim.backtest(table.drop(columns="time"), 48).duration_days is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "11d", "order": "time"}, "runs into the next retrain.*window='10d'"),
        ({"window": "7d"}, "needs the rows' times"),
        ({"window": "7", "order": "time"}, "should be a duration"),
        ({"window": "7d", "order": "day"}, "no column 'day'"),
        ({"window": "7d", "rows": 100, "order": "time"}, "give rows=... or window="),
        ({"window": "7d", "gates": gatesim.GateConfig(rule="naive", last="8d")}, "one window"),
    ],
)
def test_an_invalid_duration_is_refused_with_the_cause(options, message):
    with pytest.raises(GatesimError, match=message):
        gatesim.backtest(build_daily_table(), **options)

import numpy as np
import pandas as pd
import pytest

import gatesim
from benchmarks.calibration import compute_promotion_rates
from gatesim import GatesimError
from gatesim.reporting.audit import format_audit_text
from tests import twins
from tests.support import (
    RETRAINS,
    STUDIES,
    build_outcomes,
    draw_classifier_outputs,
    run_study,
)


def test_audit_errors_shrink_with_the_history_and_a_short_history_is_reported():
    history = twins.draw_sticky(np.random.default_rng(0), (1, 60_000), 0.1, 0.01, 0.5)[0]
    tiny, short, long = (
        gatesim.audit(*build_outcomes(history[:row_count]), rows=500)
        for row_count in (200, 3000, 60_000)
    )
    assert "too short" in tiny.recommendation.text
    assert (tiny.recommendation.rows, long.recommendation.rule) == (None, "robust")
    exact_rate = float(
        run_study(
            {"discordance": 0.1, "rho": 0.5}, 500, ["mcnemar"], method="exact"
        ).false_promotion
    )
    assert abs(long.results[2].false_promotion - exact_rate) < 0.025
    assert 2 * long.results[2].false_promotion_error < short.results[2].false_promotion_error


def test_a_sorted_history_is_refused(elec2):
    sorted_table = elec2.sort_values("seed_00")
    with pytest.raises(GatesimError, match="sorted by the champion"):
        gatesim.audit(sorted_table.seed_00, sorted_table.lag)


def test_a_history_that_one_model_always_wins_gives_no_false_promotion():
    wins = np.abs(twins.draw_sticky(np.random.default_rng(0), (1, 5000), 0.07, 0, 0.8)[0])
    audit = gatesim.audit(*build_outcomes(wins))
    assert {result.false_promotion for result in audit.results} == {None}
    assert not audit.calibrated
    assert "wins nearly every disagreement" in audit.notices[0]
    assert gatesim.size(gain=0.02, history=build_outcomes(wins)).false_promotion is None


@pytest.mark.parametrize("metric", ["scores", "roc_auc", "f1"])
def test_predictions_are_near_the_power_of_sliding_windows(write_file, metric):
    if metric == "scores":
        errors_path = STUDIES / "data" / "weather_errors.csv.gz"
        history = gatesim.read(errors_path, champion="seed_00", challenger="better", scores="lower")
    else:
        rng = np.random.default_rng(0)
        drifting_separation = 1.6 + np.repeat(rng.normal(0, 0.4, 60), 200)
        label, old, new = draw_classifier_outputs(
            rng, 12_000, separations=(1.3, drifting_separation)
        )
        threshold = 0.5 if metric == "f1" else None
        history = gatesim.read(
            write_file({"y": label, "a": old, "b": new}),
            models=["a", "b"],
            label="y",
            metric=metric,
            threshold=threshold,
        )
    predicted = gatesim.audit(history).to_frame().set_index(["rows", "rule"]).predicted
    for row_count in (200, 1000):
        observed = compute_promotion_rates(
            [history], (gatesim.Paired(), gatesim.Robust()), row_count, "sliding"
        )
        assert predicted[row_count][["paired", "robust"]].values == pytest.approx(observed, abs=0.1)


def test_a_user_rule_is_audited_first(elec2):
    def is_last_half_positive(differences):
        return differences[len(differences) // 2 :].sum() > 0

    audit = gatesim.audit(elec2.seed_00, elec2.seed_01, rows=200, rule=is_last_half_positive)
    windows = (elec2.seed_01 - elec2.seed_00).to_numpy()[:9000].reshape(45, 200)
    user_result = audit.results[0]
    assert (user_result.rule, user_result.observed) == (
        "is_last_half_positive",
        np.mean([is_last_half_positive(window) for window in windows]),
    )
    assert user_result.false_promotion > 0.2
    assert "your rule (is_last_half_positive)" in format_audit_text(audit)
    assert audit.operating_points[0].rule == "is_last_half_positive"
    assert audit.recommendation.operating_point.rule == "robust"


def test_the_seed_determines_the_simulated_rates(elec2):
    first, repeated, other = (
        gatesim.audit(elec2.seed_00, elec2.lag, rows=200, seed=seed).results for seed in (1, 1, 2)
    )
    assert first == repeated != other


def test_past_retrains_are_a_history_of_many_pairs():
    table = pd.read_csv(RETRAINS)
    audit = gatesim.audit(table.iloc[:, 0], table.iloc[:, 1:12], rows=500)
    false_promotion = audit.to_frame().set_index("rule").false_promotion
    assert audit.models == 12
    assert false_promotion["calibrated"] <= 0.055 < 0.1 < false_promotion["mcnemar"]


def test_clusters_in_a_history_are_the_units():
    differences, cluster_ids = twins.draw_clusters(
        np.random.default_rng(0), (1, 30_000), 0.2, 0.02, 10, 0.6
    )
    permutation = np.random.default_rng(1).permutation(30_000)
    audit = gatesim.audit(
        *build_outcomes(differences[0, permutation]), cluster=cluster_ids[0, permutation], rows=1000
    )
    assert audit.to_frame().set_index("rule").false_promotion["mcnemar"] <= 0.055
    assert audit.effective_rows == pytest.approx(30_000 / (1 + 2 * 9 * 0.6), rel=0.3)

import numpy as np
import pytest
from scipy import stats

import gatesim
from tests import twins
from tests.support import STUDIES, run_study

RETRAINS = {"count": 12, "variation": 0.03, "decay": 0.004}
MEASURES = ["live_gain", "promotions", "harmful_promotions"]


def draw_sticky_rows(rng, gains):
    return twins.draw_sticky(rng, (len(gains), 200), 0.3, gains.clip(-0.3, 0.3)[:, None], 0.5)


def draw_score_rows(rng, gains):
    return rng.normal(gains[:, None], 0.4, (len(gains), 200))


def is_second_half_positive(differences):
    return differences[:, 100:].sum(axis=1) > 0


@pytest.mark.parametrize(
    ("process", "draw", "rule", "reference_rule"),
    [
        ({"discordance": 0.3, "rho": 0.5}, draw_sticky_rows, "mcnemar", twins.run_mcnemar_test),
        (
            {"discordance": 0.3, "rho": 0.5},
            draw_sticky_rows,
            gatesim.FunctionRule(is_second_half_positive, vectorized=True),
            is_second_half_positive,
        ),
        (
            {"sd": 0.4},
            draw_score_rows,
            {"kind": "margin", "margin": 0.02},
            lambda differences: differences.mean(axis=1) >= 0.02,
        ),
    ],
)
def test_years_agree_with_a_loop_that_draws_every_row(process, draw, rule, reference_rule):
    rng = np.random.default_rng(0)
    expected = twins.simulate_years(
        rng, 4000, **RETRAINS, is_promoted=lambda gains: reference_rule(draw(rng, gains))
    )
    result = run_study(process, 200, [rule], retrains=RETRAINS, replicates=30_000)
    for name, samples in zip(MEASURES, expected, strict=True):
        assert abs(result[name] - samples.mean()) < 4 * np.hypot(
            result[f"{name}_error"], stats.sem(samples)
        )


def test_always_promoting_gives_no_live_gain_and_never_promoting_decays():
    rules = {"always": lambda differences: True, "never": lambda differences: False}
    result = run_study({"discordance": 0.3}, 10, rules, retrains=RETRAINS, replicates=4000)
    assert result.promotions.values.tolist() == [12, 0]
    assert result.live_gain.values == pytest.approx([0, -0.004 * 6.5], abs=0.002)


def test_standard_errors_match_the_deviation_between_seeds():
    results = [
        run_study(
            {"discordance": 0.3}, 200, ["mcnemar"], retrains=RETRAINS, replicates=4000, seed=seed
        )
        for seed in range(15)
    ]
    deviation = np.std([result.promotions for result in results], ddof=1)
    assert np.mean([result.promotions_error for result in results]) == pytest.approx(
        deviation, rel=0.5
    )


@pytest.mark.parametrize(
    "process",
    [
        {"kind": "slices", "discordance": 0.2, "count": 3},
        {"kind": "clustered", "discordance": 0.2, "cluster_rows": 5, "correlation": 0.3},
        {"kind": "regimes", "discordance": 0.2, "swing": 0.1, "regime_rows": 50},
        {
            "kind": "resampled",
            "file": STUDIES / "data/elec2_outcomes.csv.gz",
            "champion": "seed_00",
            "challenger": "lag",
        },
    ],
    ids=lambda process: process["kind"],
)
def test_promotions_increase_with_alpha_and_decay_for_every_process(process):
    retrains = RETRAINS | {"decay": [0, 0.004]}
    result = run_study(
        process, 200, {"robust": {"alpha": [0.01, 0.2]}}, retrains=retrains, replicates=2000
    ).promotions
    assert (result.diff("alpha") > 0).all() and (result.diff("decay") > 0).all()


@pytest.mark.parametrize(("margin", "row_count"), [(0.03, 100_000), (0.02, 1_000_000)])
def test_power_curve_resolves_a_steep_threshold_away_from_zero(margin, row_count):
    rng, retrains = np.random.default_rng(0), {"count": 52, "variation": 0.01, "decay": 0.001}
    expected = twins.simulate_years(
        rng,
        50_000,
        **retrains,
        is_promoted=lambda gains: rng.normal(gains, 0.3 / row_count**0.5) >= margin,
    )
    result = run_study(
        {"sd": 0.3},
        row_count,
        [{"margin": {"margin": margin}}],
        retrains=retrains,
        replicates=20_000,
    )
    for name, samples in zip(MEASURES[:2], expected, strict=False):
        assert abs(result[name] - samples.mean()) < 4 * np.hypot(
            result[f"{name}_error"], stats.sem(samples)
        )


def test_decay_is_capped_at_most_decay():
    retrains = {"count": 10, "variation": 0, "decay": 0.01, "most_decay": 0.03}
    result = run_study(
        {"sd": 0.001}, 100, [{"margin": {"margin": 0.035}}], retrains=retrains, replicates=100
    )
    assert (result.live_gain.item(), result.promotions.item()) == pytest.approx((-0.027, 0))

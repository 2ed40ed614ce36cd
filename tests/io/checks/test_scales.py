import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import gatesim
from gatesim import GatesimError
from tests.io.builders import ROW_COUNT, decide_table, draw_flags

_RNG = np.random.default_rng(0)
LABEL, PRICE, SALES = (
    draw_flags(_RNG, 0.05),
    *_RNG.lognormal([[4], [5]], [[0.5], [2]], (2, ROW_COUNT)),
)
STRONG, WEAK = _RNG.normal(-1, 1, (2, ROW_COUNT)) + np.outer([3, 1], LABEL)
ACCURATE_FORECAST, NOISY_FORECAST = PRICE + _RNG.normal(0, [[1], [5]], (2, ROW_COUNT))
GRADES, STARS = _RNG.random(ROW_COUNT), _RNG.integers(1, 6, ROW_COUNT)
HIGHER = {"scores": "higher"}
MISREADINGS = [
    ("scale", expit(STRONG), 100 * expit(WEAK), {"label": LABEL, "threshold": 50}),
    ("scale", STRONG, expit(WEAK), {"label": LABEL, "threshold": 0.5}),
    ("scale", 100 * expit(STRONG), 100 * expit(WEAK), {"label": LABEL, "threshold": 0.5}),
    ("scale", 100 * ACCURATE_FORECAST, NOISY_FORECAST, {"label": PRICE, "metric": "mae"}),
    ("scale", np.log1p(ACCURATE_FORECAST), NOISY_FORECAST, {"label": PRICE, "metric": "mae"}),
    ("scale", np.log(SALES), SALES * (0.5 + GRADES), {"label": SALES, "metric": "mae"}),
    ("scale", draw_flags(_RNG, 0.4), 100 * draw_flags(_RNG, 0.3), HIGHER),
    ("scale", GRADES**0.5, 10 * _RNG.random(ROW_COUNT), HIGHER),
    ("scale", GRADES**0.3, STARS, HIGHER),
    ("scale", STARS, _RNG.integers(1, 11, ROW_COUNT), HIGHER),
    ("scale", ACCURATE_FORECAST, NOISY_FORECAST / 1000, {"scores": "lower"}),
    ("placeholder", np.where(LABEL, -999, GRADES), GRADES / 2, HIGHER),
    ("placeholder", ACCURATE_FORECAST, np.where(LABEL, -1, NOISY_FORECAST), {"scores": "lower"}),
    ("hard_predictions", STRONG > 1, expit(WEAK), {"label": LABEL, "metric": "log_loss"}),
    ("score_direction", -STRONG, WEAK, {"label": LABEL, "metric": "roc_auc"}),
]


@pytest.mark.parametrize(
    ("check", "first", "second", "options"), MISREADINGS, ids=range(len(MISREADINGS))
)
def test_a_misread_model_is_refused_in_any_position_until_waived(check, first, second, options):
    for champion, challengers in (
        (first, second),
        (second, first),
        (second, {"a": second, "b": first}),
    ):
        with pytest.raises(GatesimError, match=f"allow='{check}'"):
            gatesim.decide(champion, challengers, **options)
    assert gatesim.decide(first, second, allow=check, **options).waived_checks == [check]


def test_percentages_in_one_column_are_refused(write_file):
    with pytest.raises(GatesimError, match=r"t\.csv.*different units"):
        decide_table(write_file("old,new\n82.6%,79.6\n80%,78\n"), scores="higher")


def test_a_rule_of_0_and_1_may_be_the_champion_under_a_ranking_metric():
    decision = gatesim.decide(WEAK > 0, expit(STRONG), label=LABEL, metric="roc_auc")
    assert decision and decision.champion_value == pytest.approx(roc_auc_score(LABEL, WEAK > 0))


def test_a_declared_range_can_make_a_negative_code_a_score():
    assert gatesim.decide(np.where(LABEL, -1, GRADES), GRADES, scores="higher", score_range=(-1, 1))


VALID_SCORES = {
    "a large speed-up": lambda rng: rng.lognormal([[1], [-1]], 0.5, (2, 300)),
    "latencies near 5 and 10": lambda rng: rng.gamma(4, [[0.4], [0.75]], (2, 300)),
    "wins, ties and losses": lambda rng: rng.integers(-1, 2, (2, 300)),
    "grades out of 10": lambda rng: rng.binomial(10, [[0.35], [0.8]], (2, 300)),
    "seconds near 1 and 5": lambda rng: rng.normal([[0.7], [3.4]], [[0.1], [0.5]], (2, 300)),
    "low and high grades": lambda rng: rng.binomial(10, [[0.2], [0.6]], (2, 300)),
    "error counts": lambda rng: rng.poisson([[0.1], [1.5]], (2, 300)),
}


@pytest.mark.parametrize("kind", VALID_SCORES)
def test_valid_scores_are_read_in_every_sample(rng, kind):
    for _ in range(200):
        old, new = VALID_SCORES[kind](rng)
        assert gatesim.decide(old, new, "paired", scores="lower").gap == pytest.approx(
            np.mean(old - new)
        )


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_score_at_the_threshold_is_positive_in_any_stored_type(dtype):
    scores = np.where(LABEL, 0.1, 0.05)
    decision = gatesim.decide(scores.astype(dtype), scores, label=LABEL, threshold=0.1)
    assert (decision.champion_value, decision.challenger_value) == (1, 1)

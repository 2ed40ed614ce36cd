import numpy as np
import pytest

import gatesim
from gatesim import GatesimError
from tests import references, twins
from tests.support import build_outcomes, build_shuffled_outcomes, get_outcome_counts

SEQUENTIAL = {"kind": "sequential", "test": "robust"}


def test_known_elec2_counts(elec2):
    assert get_outcome_counts(gatesim.decide(elec2.seed_00, elec2.lag))[1:3] == (855, 252)
    first_rows = elec2[:200]
    better, equal = (
        gatesim.decide(first_rows.seed_00, first_rows[name], "mcnemar")
        for name in ("lag", "seed_01")
    )
    assert (*get_outcome_counts(better)[1:3], round(better.p_value, 3), better.verdict) == (
        16,
        4,
        0.006,
        "promote",
    )
    assert (*get_outcome_counts(equal), round(equal.p_value, 3)) == (149, 9, 8, 34, 0.5)
    assert not equal


@pytest.mark.parametrize(
    ("wins", "losses", "p_value"), [(0, 0, 1), (1, 1, 0.75), (11, 10, 0.5), (600, 500, 0.00140977)]
)
def test_exact_p_values(wins, losses, p_value):
    assert gatesim.decide_counts(5, wins, losses, 5, rule="mcnemar").p_value == pytest.approx(
        p_value, rel=1e-5
    )


def test_a_p_value_equal_to_alpha_does_not_promote():
    assert not gatesim.decide_counts(0, 5, 0, 0, rule="mcnemar", alpha=1 / 32)


@pytest.mark.parametrize(
    ("row_count", "difference_sum", "margin"),
    [(100, 5, 0.05), (200, 2, 0.01), (100, 7, 0.07), (3, 1, 1 / 3)],
)
def test_a_gap_equal_to_the_margin_promotes(row_count, difference_sum, margin):
    assert gatesim.decide_counts(
        row_count - difference_sum, difference_sum, 0, 0, rule="margin", margin=margin
    )
    assert not gatesim.decide_counts(
        row_count - difference_sum + 1, difference_sum, 0, 0, rule="margin", margin=margin
    )


@pytest.mark.parametrize(
    ("counts", "level", "expected", "tolerance"),
    [case for case in references.TANGO_INTERVALS if case[1] == 0.95],
)
def test_the_interval_matches_published_95_percent_intervals(counts, level, expected, tolerance):
    decision = gatesim.decide_counts(*counts, rule="mcnemar")
    assert decision.interval == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("rule", ["naive", "margin", "mcnemar", "robust", "anytime", SEQUENTIAL])
def test_identical_models_are_reported_and_not_promoted(rule):
    decision = gatesim.decide([1, 0] * 500, [1, 0] * 500, rule, rows=1000)
    assert (decision.promote, decision.p_value) == (False, 1)
    assert "identical" in decision.notices[0]
    assert gatesim.decide([1, 0] * 500, [1, 0] * 500, min_gain=-0.01)


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        ([1] * 600, True),
        (([1] * 25 + [-1] * 25) * 12, False),
        ([1], False),
        ([1, 0, 0, 0, 0] * 120, True),
    ],
)
def test_degenerate_block_sums_give_a_finite_decision(differences, expected):
    decision = gatesim.decide(*build_outcomes(differences))
    assert decision.promote == expected
    assert np.isfinite([decision.p_value, decision.lower_bound, *decision.interval]).all()


def test_robust_explains_its_verdict_and_mcnemar_warns_of_autocorrelation():
    pair = build_outcomes([0] * 400 + [1] * 30 + [0] * 300 + [-1] * 5 + [0] * 265)
    robust, mcnemar = gatesim.decide(*pair), gatesim.decide(*pair, "mcnemar")
    assert (robust.verdict, mcnemar.verdict) == ("inconclusive", "promote")
    assert all(
        phrase in robust.explanation for phrase in ("drifts", "longer window", "spread", "history")
    )
    assert "show runs" in mcnemar.notices[0]
    assert robust.interval[0] < mcnemar.interval[0] < mcnemar.interval[1] < robust.interval[1]


def test_independent_rows_rarely_get_an_autocorrelation_notice():
    windows = twins.draw_independent(np.random.default_rng(0), (400, 500), 0.1, 0.03)
    assert (
        np.mean(
            [bool(gatesim.decide(*build_outcomes(window), "mcnemar").notices) for window in windows]
        )
        < 0.03
    )


def test_a_sorted_file_is_named_as_the_cause():
    champion, challenger = build_shuffled_outcomes(800, 90, 30, 80)
    order = np.argsort(champion, kind="stable")
    assert gatesim.decide(champion, challenger)
    decision = gatesim.decide(champion[order], challenger[order])
    assert not decision
    assert all(
        phrase in decision.explanation
        for phrase in ("sorted", "true order", "design='independent'")
    )


def test_the_detectable_gain_is_near_the_exact_one():
    decision = gatesim.decide_counts(4000, 158, 158, 191, rule="mcnemar")
    assert decision.detectable_gain == pytest.approx(0.01, rel=0.06)


def test_sequential_counts_only_completed_looks():
    champion, challenger = build_shuffled_outcomes(4000, 300, 215, 485)

    def decide_prefix(row_count):
        return gatesim.decide(champion[:row_count], challenger[:row_count], SEQUENTIAL, rows=5000)

    assert (decide_prefix(999).verdict, decide_prefix(999).p_value) == ("continue", 1)
    assert (decide_prefix(1999).verdict, decide_prefix(1999).rows, decide_prefix(1999).p_value) == (
        "continue",
        1000,
        decide_prefix(1000).p_value,
    )
    final = decide_prefix(5000)
    assert final
    assert (decide_prefix(final.rows).promote, decide_prefix(final.rows - 1).verdict) == (
        True,
        "continue",
    )
    for rule, options, message in [
        (SEQUENTIAL, {}, "rows="),
        ("sequential", {"rows": 9}, "state its test"),
        ("anytime", {"last": 9}, "last="),
    ]:
        with pytest.raises(GatesimError, match=message):
            gatesim.decide(champion, challenger, rule, **options)


def test_repeating_each_row_in_its_cluster_changes_no_result():
    champion, challenger = build_shuffled_outcomes(60, 12, 6, 22)
    unclustered = gatesim.decide(champion, challenger, "mcnemar")
    repeated = [np.tile(column, 8) for column in (champion, challenger)]
    assert gatesim.decide(*repeated, "mcnemar")
    decision = gatesim.decide(*repeated, "mcnemar", cluster=np.tile(np.arange(100), 8))
    assert (decision.p_value, *decision.interval) == pytest.approx(
        (unclustered.p_value, *unclustered.interval)
    )


def test_the_level_is_controlled_on_skewed_scores():
    rng = np.random.default_rng(0)

    def estimate_promotion_rate(draw_pair):
        return np.mean([gatesim.decide(*draw_pair(), scores="lower").promote for _ in range(1500)])

    assert 0.03 < estimate_promotion_rate(lambda: rng.lognormal(0, 1.5, (2, 300))) < 0.067
    # Equal means, but only the challenger's losses have a heavy tail.
    assert estimate_promotion_rate(lambda: (np.ones(1000), rng.exponential(1, 1000))) < 0.075
    assert (
        estimate_promotion_rate(lambda: (rng.exponential(1.2, 1000), rng.exponential(1, 1000)))
        > 0.95
    )


def test_scores_in_either_direction():
    champion, challenger = np.random.default_rng(0).normal([[3], [3.2]], 1, (2, 5000))
    decision = gatesim.decide(champion, challenger, scores="higher")
    fixed_terms = gatesim.decide(champion, challenger, scores="higher", terms=12)
    assert fixed_terms.p_value == pytest.approx(
        twins.compute_cosine_p_value((challenger - champion)[None], 25, 12)[0]
    )
    lower = gatesim.decide(champion, challenger, scores="lower")
    assert (decision.verdict, lower.verdict, lower.champion_accuracy) == (
        "promote",
        "worse",
        champion.mean(),
    )
    assert not gatesim.decide([1, 1, 1], [2, 2, 2], scores="higher")
    assert not gatesim.decide(champion, challenger, scores="higher", cluster=np.arange(5000) % 3)


def test_min_gain_is_in_the_scores_unit_and_rounding_is_not_a_gain():
    assert gatesim.decide([0.3] * 100, [0.1 + 0.2] * 100, scores="higher").p_value == 1
    champion, challenger = np.random.default_rng(0).normal([[100], [90]], 10, (2, 500))
    assert [
        bool(gatesim.decide(champion, challenger, scores="lower", min_gain=min_gain))
        for min_gain in (5, 15)
    ] == [
        True,
        False,
    ]
    with pytest.raises(GatesimError, match="shares are fractions"):
        gatesim.decide([1], [0], min_gain=5)


def test_options_and_early_looks_reach_the_parts_of_a_compound_rule():
    pair = build_shuffled_outcomes(2000, 563, 226, 211)
    assert gatesim.decide(*pair, "anytime", margin=0.01, rows=10_000)
    assert gatesim.decide(*pair, {"all": ["mcnemar", "margin"]}, alpha=0.01).alpha == 0.01

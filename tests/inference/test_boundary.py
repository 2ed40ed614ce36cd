import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gatesim
from gatesim.core.sufficient_statistics import SufficientStatistics
from gatesim.inference.binary_tests import (
    BinaryTest,
    compute_mcnemar_p_value,
    compute_mixture_p_value,
    compute_score_p_value,
    is_significant,
)
from gatesim.inference.boundary import build_boundary


@pytest.mark.parametrize(
    "rule",
    [
        gatesim.McNemar(every=500),
        gatesim.McNemar(every=500, alpha=0.3),
        gatesim.Sequential(every=250),
        gatesim.Sequential(every=250, spending="pocock", alpha=0.001),
    ],
)
@pytest.mark.parametrize("discordance_range", [(0, 0.05), (0.1, 0.3), (0.9, 1)])
def test_parabola_matches_table_for_every_count(rule, discordance_range):
    plan = rule.build_plan(3000)
    minima, maxima = ((discordance * plan.looks).astype(int) for discordance in discordance_range)
    boundary = plan.build_efficacy_boundary(minima, maxima)
    assert boundary.parabolas["curvature"].any()
    for look in np.flatnonzero(boundary.parabolas["curvature"]):
        min_difference_sum, curvature, offset = boundary.parabolas[look]
        discordant, losses = np.mgrid[minima[look] : maxima[look] + 1, : maxima[look] + 1]
        difference_sums = discordant - 2 * losses
        is_passing = (difference_sums >= min_difference_sum) & (
            discordant <= curvature * (difference_sums - 1).astype(np.float32) ** 2 + offset
        )
        expected = losses <= boundary.get_max_losses(look, discordant)
        assert (is_passing == expected)[losses <= discordant].all()


@settings(max_examples=60)
@given(
    st.sampled_from(
        [
            compute_mcnemar_p_value,
            compute_mcnemar_p_value,
            compute_score_p_value,
            compute_mixture_p_value,
        ]
    ),
    st.integers(0, 10**6),
    st.floats(-0.6, 0.6),
    st.sampled_from([1, 3, 60, 700]),
    st.floats(1, 9),
)
def test_boundary_tables_accept_exactly_the_significant_counts(
    statistic, seed, min_gain, look_count, inflation
):
    rng = np.random.default_rng(seed)
    test = BinaryTest(
        statistic, 0.0 if statistic is compute_mcnemar_p_value and seed % 2 else min_gain, inflation
    )
    levels = rng.random(look_count) ** 4 / 2
    if statistic is compute_score_p_value:  # futility tests use levels above 0.5
        levels = np.where(rng.random(look_count) < 0.5, levels, 1 - levels.clip(1e-9))
    min_discordant, max_discordant, row_counts = np.sort(
        rng.integers(1, 400, (3, look_count)), axis=0
    )
    min_discordant *= rng.random(look_count) < 0.7
    boundary = build_boundary(((test, levels),), row_counts, min_discordant, max_discordant)
    for look in range(min(look_count, 3)):
        discordant, losses = np.tril_indices(max_discordant[look] + 1)
        discordant, losses = (
            counts[discordant >= min_discordant[look]] for counts in (discordant, losses)
        )
        wins = discordant - losses
        is_passing = is_significant(
            test.compute_p_value(SufficientStatistics(row_counts[look], wins - losses, discordant)),
            levels[look],
        )
        assert (
            is_passing
            == boundary.is_passing((wins - losses)[:, None], discordant[:, None])[:, look]
        ).all()
        assert (is_passing == (losses <= boundary.get_max_losses(look, discordant))).all()

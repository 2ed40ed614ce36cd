import numpy as np
import pytest

from gatesim.io.readings.dependence import measure_group_dependence


@pytest.mark.parametrize("group_count", [3, 30, 200])
def test_the_p_value_matches_random_sign_flips(rng, group_count):
    codes = rng.integers(group_count, size=600)
    values = rng.standard_normal(600) * rng.lognormal(0, 0.3, group_count)[codes]
    flipped = values * rng.choice([-1, 1], (20_000, 600))
    statistics = ((flipped @ np.eye(group_count)[codes]) ** 2).sum(axis=1)
    p_value = measure_group_dependence(flipped[np.argsort(statistics)[-200]], codes, None).p_value
    assert p_value == pytest.approx(0.01, abs=4 * np.sqrt(0.01 * 0.99 / 20_000))


def test_dependence_within_declared_clusters_does_not_count(rng):
    clusters = np.arange(2000) // 5
    values, codes = rng.standard_normal(400)[clusters], clusters % 40
    assert measure_group_dependence(values, codes, None).p_value < 1e-6
    assert measure_group_dependence(values, codes, clusters).p_value > 0.01

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from gatesim.inference.multiplicity import adjust_holm


def adjust_with_statsmodels(p_values):
    return multipletests(p_values, method="holm")[1]


@pytest.mark.parametrize(
    "p_values", [[0.03], [0.04, 0.01, 0.03, 0.005], [0.02, 0.02, 0.02], [0.0, 0.6, 1.0, 0.4]]
)
def test_holm_matches_statsmodels(p_values):
    assert adjust_holm(np.array(p_values)) == pytest.approx(adjust_with_statsmodels(p_values))


def test_holm_adjusts_along_the_last_axis():
    p_values = np.random.default_rng(0).random((2, 2, 7)) ** 3
    assert adjust_holm(p_values) == pytest.approx(
        np.apply_along_axis(adjust_with_statsmodels, -1, p_values)
    )

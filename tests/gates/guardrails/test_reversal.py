import numpy as np
import pytest

import gatesim
from tests import twins
from tests.support import build_outcomes


@pytest.mark.parametrize(
    "rule",
    [
        {"kind": "sequential", "test": "paired", "looks": 5},
        {"kind": "sequential", "test": "robust", "looks": 5},
        {"kind": "mcnemar", "every": 1000},
        {"kind": "anytime", "every": 1000},
    ],
)
@pytest.mark.parametrize(("later_gain", "verdict"), [(-0.19, "blocked"), (0, "promote")])
def test_an_early_pass_is_blocked_if_all_rows_show_a_loss(rule, later_gain, verdict):
    gains = np.where(np.arange(5000) < 1000, 0.19, later_gain)
    old, new = build_outcomes(twins.draw_independent(np.random.default_rng(0), 5000, 0.25, gains))
    decision = gatesim.decide(old, new, rule, rows=5000)
    assert (decision.rows, decision.verdict) == (1000, verdict)
    if verdict == "blocked":
        assert f"{new.mean() - old.mean():+.4g}" in decision.explanation
    assert gatesim.decide(old[:1000], new[:1000], rule, rows=5000)

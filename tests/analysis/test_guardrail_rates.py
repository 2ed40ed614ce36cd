"""Audits, sizes, backtests and studies of a gate with guardrails."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gatesim
from gatesim import GatesimError

ROW_COUNT, WINDOW = 20_000, 200


def draw_history(cost_increase):
    means = [[0], [0.4], [5], [5 + cost_increase]]
    return np.random.default_rng(0).normal(means, 0.5**0.5, (4, ROW_COUNT))


def build_options(old_cost, new_cost):
    guardrail = {"name": "cost", "champion": old_cost, "challenger": new_cost, "scores": "lower"}
    return {"scores": "higher", "rule": "paired", "guardrails": [guardrail | {"max_drop": 0}]}


def test_an_audit_runs_the_guardrails_as_decide_does():
    history = draw_history(0.12)
    audit = gatesim.audit(*history[:2], rows=WINDOW, **build_options(*history[2:]))
    expected = np.mean(
        [
            gatesim.decide(*window[:2], **build_options(*window[2:])).promote
            for window in np.split(history, ROW_COUNT // WINDOW, axis=1)
        ]
    )
    row = next(row for row in audit.results if row.rule == audit.own_rule)
    assert 0.3 < expected < 0.7
    assert row.observed == pytest.approx(expected)
    assert row.predicted == pytest.approx(expected, abs=0.12)


def test_rates_equal_those_of_the_z_test():
    old, new, *costs = draw_history(0)
    size = gatesim.size(history=(old, new), rows=WINDOW, **build_options(*costs))
    (rates,) = size.guardrails
    assert rates.blocked_falsely == pytest.approx(0.05, abs=0.012)
    expected = (stats.norm.ppf(0.95) + stats.norm.ppf(0.8)) / WINDOW**0.5
    assert rates.detectable_drop == pytest.approx(expected, rel=0.06)


def test_a_size_keeps_the_harm_of_its_history(tmp_path):
    old, new, *costs = draw_history(1)
    size = gatesim.size(history=(old, new), rows=WINDOW, gain=0.4, **build_options(*costs))
    assert size.power < 0.01
    gate = gatesim.GateConfig(rule="paired", label="y", metric="mae", guardrails=["rmse"])
    with pytest.raises(GatesimError, match="cannot simulate the check of the guardrails"):
        gatesim.size(sd=1, gain=0.1, gate=gate)


def test_a_backtest_skips_the_retrain_that_a_guardrail_blocks(write_file):
    rng, table = np.random.default_rng(1), {}
    for index, model in enumerate("abcd"):
        exists = np.where(np.arange(4000) >= 1000 * index, 1, np.nan)
        table[model] = rng.normal(index, size=4000) * exists
        table[f"{model}_ms"] = rng.normal(10 + 5 * (model == "c"), size=4000) * exists
    guardrail = {"name": "latency", "outcome": "{model}_ms", "scores": "lower"}
    file = write_file(pd.DataFrame(dict(reversed(table.items()))).to_csv(index=False))
    result = gatesim.backtest(file, 200, rules=["paired"], scores="higher", guardrails=[guardrail])
    assert result.results[-1].live_models == ["b", "b", "d"]
    assert result.guardrails[0].detectable_drop > result.guardrails[0].max_drop * 0.9


def test_independent_thresholds_multiply():
    process = {"kind": "guarded", "sd": 1, "gain": 1, "max_drop": 0.1, "confirm": False}
    study = {"process": process | {"guardrails": [0, 1, 3]}, "rows": 100, "rules": ["paired"]}
    rates = gatesim.sweep(study | {"replicates": 4000}).promotion_rate.values.ravel()
    assert rates == pytest.approx(stats.norm.cdf(1) ** np.array([0, 1, 3]), abs=0.025)

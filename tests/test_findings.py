"""The numbers in the docs' tables match the results of their studies."""

import re
from functools import cache

import numpy as np
import pytest
from ruamel.yaml import YAML

import gatesim
from tests.support import RETRAINS, ROOT, STUDIES


def read_published_table(page, header):
    """Return the numbers of the table that starts with `header`, without its first column."""
    text = (ROOT / "docs" / page).read_text()
    lines = text[text.index(f"\n{header}") + 1 :].split("\n\n")[0].splitlines()[2:]
    cells = [line.split("|")[2:] for line in lines]
    number_pattern = re.compile(r" (?:about )?(-?[0-9,.]+) ")
    return np.array(
        [
            [
                float(match[1].replace(",", ""))
                for match in map(number_pattern.fullmatch, row)
                if match
            ]
            for row in cells
        ]
    )


@cache
def run_study(name, **overrides):
    """Run a shipped study with fewer replicates, and with the parameter values in `overrides`."""
    study = YAML(typ="safe").load(STUDIES / f"{name}.yaml") | {"replicates": 20_000}
    for key, value in overrides.items():
        (study if key in study else study["process"])[key] = list(value)
    for part in (study.get("recorded", {}), *study.get("processes", {}).values()):
        if "file" in part:
            part["file"] = STUDIES / part["file"]
    return gatesim.sweep(study, functions=STUDIES / "own_rule.py").squeeze(drop=True)


def assert_matches(table, rates):
    """Assert equality within each published rate's rounding plus four of its standard errors."""
    rounding = np.where(table.round(2) == table, 0.005, 0.0005)
    rate = table.clip(rounding, 1 - rounding)
    tolerance = rounding + 4 * np.sqrt(rate * (1 - rate) / 20_000)
    np.testing.assert_array_less(abs(np.array(rates, float) - table), tolerance)


def test_autocorrelation():
    rates = run_study("autocorr", rows=(1000,), discordance=(0.07,), gain=(0,)).false_promotion
    actual = rates.sel(window="contiguous", rho=[0, 0.3, 0.5, 0.9])
    assert_matches(
        read_published_table("findings.md", "| rule | random window"), actual.transpose("rule", ...)
    )


def test_kinds_of_dependence():
    rates = run_study("dependence").false_promotion.sel(
        rule="mcnemar", process=["bursts", "sticky", "error_runs", "regimes"]
    )
    actual = rates.sel(window=["contiguous", "spread_10", "spread_30", "spread_300"])
    assert_matches(
        read_published_table("findings.md", "| process |"), actual.transpose("process", ...)
    )


def test_scores():
    rates = run_study("metrics", rows=(40, 1000)).false_promotion.sel(gain=0)
    cases = [("runs", rho, 1000) for rho in (0, 0.5, 0.9)]
    cases += [("overlapping_forecasts", 0, rows) for rows in (1000, 40)]
    cases += [("slow_drift", 0, 1000), ("weather_forecasts", 0, 1000)]
    actual = [rates.sel(process=process, rho=rho, rows=rows) for process, rho, rows in cases]
    assert_matches(read_published_table("findings.md", "| differences in score"), actual)


def test_folds_and_seeds():
    folds = run_study("folds").false_promotion.sel(rule="paired", correlation=[0.1, 0.15])
    actual = folds.transpose("process", "correlation", "rows").values.reshape(4, 3)
    assert_matches(read_published_table("findings.md", "| splits |"), actual)
    seeds = run_study("seeds").false_promotion.sel(run_sd=0.01, runs=[3, 10])
    actual = seeds.transpose("process", "rows", "runs").values.reshape(2, 4)
    assert_matches(read_published_table("findings.md", "| runs of each"), actual)


def test_guardrails():
    rates = run_study("guardrails").promotion_rate.transpose("process", "guardrails", ...)
    assert_matches(
        read_published_table("findings.md", "| guardrails |"), rates.values.reshape(3, 5)
    )


def test_multiple_looks():
    rules = ["peeking", "sequential", "anytime", "robust_sequential", "robust_anytime"]
    rates = run_study("peeking", rho=(0, 0.5)).promotion_rate.sel(rule=rules)
    actual = [
        rates.sel(rho=rho, gain=gain) for rho, gain in ((0, 0), (0.5, 0), (0.5, 0.01), (0.5, 0.02))
    ]
    assert_matches(
        read_published_table("findings.md", "| rule | false promotion, independent").T, actual
    )


def test_sample_sizes_for_a_gain_of_one_point():
    options = {"gain": 0.01, "discordance": 0.07}
    sticky = gatesim.size(rho=0.5, **options)
    row_counts = [gatesim.size(rule=rule, **options).rows for rule in ("mcnemar", "robust")]
    table = read_published_table("findings.md", "| rows | rule").ravel()
    assert table == pytest.approx([*row_counts, sticky.rows, sticky.calibrated_rows], rel=0.02)


def test_recorded_autocorrelation():
    rates = run_study("elec2_neighbours", rows=(200, 1000), windows=("contiguous",)).false_promotion
    table = read_published_table("findings.md", "| rule and window")[1:]
    assert table == pytest.approx(rates.mean("pair").transpose("rule", ...).values, abs=0.00051)


def test_simulated_and_real_retrains():
    simulated = run_study("retrains", rows=(1000,)).sel(variation=0.01)
    rules = ("naive", 0.05), ("mcnemar", 0.05), ("robust", 0.2), ("robust", 0.05)
    rule_results = [simulated.sel(rule=rule, alpha=alpha) for rule, alpha in rules]
    actual = [
        [*(100 * result.live_gain.values), result.harmful_promotions.values[1]]
        for result in rule_results
    ]
    assert read_published_table("findings.md", "| rule | no decay") == pytest.approx(
        np.array(actual), abs=0.1
    )
    results = gatesim.backtest(RETRAINS, 672, outcomes=True).results
    backtest_values = [
        [rule_result.live_value, rule_result.promotions, rule_result.harmful_promotions]
        for rule_result in results
        if rule_result.rule != "margin"
    ]
    assert read_published_table("findings.md", "| rule | live accuracy") == pytest.approx(
        np.array(backtest_values), abs=5e-5
    )


def test_slices():
    rates = run_study("slices").blocked_falsely.sel(process="harmless", count=[3, 10, 30])
    actual = rates.sel(rule=["threshold", "default"]).transpose("rule", ...)
    assert_matches(read_published_table("findings.md", "| check |"), actual)


def test_robust_variants():
    table = read_published_table("rules.md", "| share promoted")
    rates = run_study("robust", rows=(200, 1000, 4000, 4507)).promotion_rate
    processes = ["sticky_0.9", "error_runs_5", *["regimes_500"] * 2, *["drift_200"] * 3]
    actual = [
        rates.sel(process=process, rows=int(rows), rule=["paired", "robust", "terms_6", "terms_12"])
        for process, rows in zip(
            [*processes, "independent_gain", "sticky_gain"], table[:, 0], strict=True
        )
    ]
    assert_matches(table[:, 1:], actual)


def test_user_defined_rule():
    rates = run_study("own_rule", rows=(7000,), gain=(0, 0.01)).promotion_rate
    actual = rates.transpose("rule", "gain", "rho").values.reshape(3, 4)
    assert_matches(read_published_table("own-rule.md", "| rule |"), actual)

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import f1_score, roc_auc_score

import gatesim
from gatesim import GatesimError
from gatesim.api.gate import resolve_gate
from gatesim.core.sample import Sample
from gatesim.gates.decision import decide_window
from gatesim.metrics.scores import Score

OPTIONS = {"model": "recipe", "champion": "a", "challenger": "b", "run": "seed"}
LOSSES = OPTIONS | {"id": "id", "outcome": "value", "scores": "lower", "design": "independent"}


def draw_runs(rng, run_count, item_count=200, mean=3.0, run_sd=0.05):
    return rng.normal(mean, run_sd, (run_count, 1)) + rng.normal(0, 0.3, (run_count, item_count))


def build_table(champion, challenger, **item_columns):
    frames = [
        pd.DataFrame(
            {"recipe": name, "seed": seed, "id": range(len(run)), "value": run, **item_columns}
        )
        for name, runs in (("a", champion), ("b", challenger))
        for seed, run in enumerate(runs)
    ]
    return pd.concat(frames).sample(frac=1, random_state=0)


@pytest.mark.parametrize("run_counts", [(3, 3), (2, 7), (1, 4)])
def test_the_p_value_is_satterthwaites(write_file, run_counts):
    rng = np.random.default_rng(0)
    champion, challenger = draw_runs(rng, run_counts[0]), draw_runs(rng, run_counts[1], mean=2.9)
    differences = champion.mean(axis=0) - challenger.mean(axis=0)
    terms = [(differences.var(ddof=1) / 200, 199)]
    if len(champion) == 1:
        terms.append((challenger.mean(axis=1).var(ddof=1) * (1 + 1 / 4), 3))
    else:
        terms += [
            (runs.mean(axis=1).var(ddof=1) / len(runs), len(runs) - 1)
            for runs in (champion, challenger)
        ]
    variance = sum(term for term, _ in terms)
    freedom = variance**2 / sum(term**2 / count for term, count in terms)
    file = write_file(build_table(champion, challenger).to_csv(index=False))
    decision = gatesim.decide_files(file, **LOSSES)
    assert decision.p_value == pytest.approx(
        stats.t.sf(differences.mean() / variance**0.5, freedom)
    )
    assert (decision.rows, decision.run_counts) == (200, list(run_counts))


def test_one_score_for_each_run_is_welchs_test(write_file):
    rng = np.random.default_rng(0)
    champion, challenger = draw_runs(rng, 4, 1), draw_runs(rng, 6, 1, mean=2.5)
    file = write_file(build_table(champion, challenger).to_csv(index=False))
    decision = gatesim.decide_files(file, outcome="value", scores="lower", **OPTIONS)
    expected = stats.ttest_ind(champion, challenger, equal_var=False, alternative="greater")
    assert decision.p_value == pytest.approx(expected.pvalue.item())


def test_a_wide_table_equals_a_long_one(write_file):
    rng = np.random.default_rng(0)
    table = build_table(draw_runs(rng, 3), draw_runs(rng, 3, mean=2.9))
    expected = gatesim.decide_files(write_file(table.to_csv(index=False)), **LOSSES)
    wide = table.pivot(index=["id", "seed"], columns="recipe", values="value")
    decision = gatesim.decide_files(
        write_file(wide.to_csv()), **LOSSES | {"model": None, "outcome": None}
    )
    assert decision.p_value == pytest.approx(expected.p_value)


@pytest.mark.parametrize(
    ("options", "compute_metric"),
    [
        ({"metric": "roc_auc"}, roc_auc_score),
        ({"metric": "f1", "threshold": 0.5}, lambda label, scores: f1_score(label, scores >= 0.5)),
    ],
)
def test_a_metric_that_is_no_mean_is_averaged_over_runs(write_file, options, compute_metric):
    rng = np.random.default_rng(0)
    label, groups = rng.integers(2, size=300), np.arange(300) % 2
    runs = [
        label * rng.normal(mean, 0.2, (4, 1)) + rng.normal(0, 0.6, (4, 300)) for mean in (0.8, 1.1)
    ]
    file = write_file(build_table(*runs, y=label, group=groups).to_csv(index=False))
    options = options | {"id": "id", "prediction": "value", "label": "y", "design": "independent"}
    decision = gatesim.decide_files(file, slices="group", **OPTIONS, **options)
    for result in (decision, *decision.slices):
        rows = slice(None) if result is decision else groups == int(result.slice)
        expected = [
            np.mean([compute_metric(label[rows], run[rows]) for run in model]) for model in runs
        ]
        assert [result.champion_value, result.challenger_value] == pytest.approx(expected)
        assert result.gap == pytest.approx(expected[1] - expected[0])
    values = [[compute_metric(label, run) for run in model] for model in runs]
    assert decision.p_value > stats.ttest_ind(*values, equal_var=False, alternative="less").pvalue


@pytest.mark.parametrize(("run_count", "run_sd"), [(3, 0.1), (3, 0.02), (5, 0.1)])
def test_identical_recipes_hold_the_level(run_count, run_sd):
    rng, config, promoted = np.random.default_rng(0), resolve_gate(None, {}), []
    metric = Score()
    for _ in range(1500):
        runs = tuple(draw_runs(rng, run_count, run_sd=run_sd) for _ in range(2))
        sample = Sample(("a", "b"), tuple(model.mean(axis=0) for model in runs), metric, runs=runs)
        promoted.append(decide_window(sample, config).verdict == "promote")
    assert 0.01 < np.mean(promoted) <= 0.06


@pytest.mark.parametrize(
    ("transform", "options", "message"),
    [
        (lambda table: table.iloc[1:], {}, "has 199 of the 200 items"),
        (lambda table: table[table.seed == 0], {}, "one value for each model"),
        (lambda table: table, {"id": None}, "identify an item with id="),
        (lambda table: table, {"every": 50}, "cannot be used with run="),
    ],
)
def test_an_incomplete_experiment_is_refused(write_file, transform, options, message):
    rng = np.random.default_rng(0)
    table = transform(build_table(draw_runs(rng, 3), draw_runs(rng, 3)))
    with pytest.raises(GatesimError, match=message):
        gatesim.decide_files(write_file(table.to_csv(index=False)), **LOSSES | options)

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gatesim
from gatesim import GatesimError

FOLDS = {"design": "folds", "scores": "higher"}


def build_scores(split_count, mean, deviation):
    """Return two models' scores whose differences have exactly this mean and deviation."""
    rng = np.random.default_rng(0)
    champion = rng.normal(0.6, 0.03, split_count)
    return champion, champion + mean + deviation * stats.zscore(
        rng.normal(size=split_count), ddof=1
    )


@pytest.mark.parametrize(
    ("split_count", "test_share", "mean", "deviation", "expected"),
    [
        (100, 0.1, 0.01, 0.0382970843, 0.227423),  # scikit-learn's example of comparing models
        (30, 0.2, 0.1774557907, 0.1384866351, 0.011330),  # the vignette of correctR
    ],
)
def test_published_p_values(split_count, test_share, mean, deviation, expected):
    scores = build_scores(split_count, mean, deviation)
    decision = gatesim.decide(*scores, test_share=test_share, **FOLDS)
    assert decision.p_value == pytest.approx(expected, abs=1e-6)
    assert (decision.rule, decision.design, decision.promote) == (
        "paired",
        "folds",
        expected < 0.05,
    )


@pytest.mark.parametrize("split_count", [2, 5, 50])
def test_skewed_splits_get_the_plain_corrected_test(split_count):
    champion = np.linspace(2, 3, split_count)
    differences = 0.05 - np.random.default_rng(1).exponential(0.1, split_count) ** 2
    decision = gatesim.decide(
        champion, champion + differences, test_share=0.2, min_gain=0.01, **FOLDS
    )
    error = np.sqrt(differences.var(ddof=1) * (1 / split_count + 0.25))
    distribution = stats.t(split_count - 1, differences.mean(), error)
    assert decision.p_value == pytest.approx(distribution.cdf(0.01))
    assert decision.lower_bound == pytest.approx(distribution.ppf(0.05))


def test_a_constant_difference_on_a_few_splits_is_no_proof():
    assert not gatesim.decide([0.5, 0.75, 0.25], [0.75, 1.0, 0.5], test_share=0.3, **FOLDS)


@pytest.fixture
def search_results():
    scores = [*build_scores(20, 0.02, 0.02), np.full(20, np.nan)]
    table = pd.DataFrame({"param_C": [1, 10, 100], "params": [{"C": c} for c in (1, 10, 100)]})
    for index, column in enumerate(np.transpose(scores)):
        table[f"split{index}_test_score"], table[f"split{index}_train_score"] = column, 1.0
    table["mean_test_score"] = np.mean(scores, axis=1)
    return table, gatesim.decide(*scores[:2], test_share=0.1, **FOLDS)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "param_C", "champion": "1", "challenger": "10"},
        {"model": "params", "champion": "{'C': 1}", "challenger": "{'C': 10}", "outcome": "score"},
        {"model": "param_C", "champion": "1", "challenger": "10", "outcome": "split*_test_score"},
    ],
)
def test_splits_in_columns_equal_splits_in_rows(write_file, search_results, options):
    table, expected = search_results
    decision = gatesim.decide_files(write_file(table.to_csv()), test_share=0.1, **FOLDS, **options)
    assert (decision.rows, decision.p_value) == (20, pytest.approx(expected.p_value))


def test_ambiguous_or_incomplete_split_columns_are_refused(write_file, search_results):
    table = search_results[0]
    options = {"champion": "1", "test_share": 0.1, **FOLDS}
    file = write_file(table.to_csv())
    with pytest.raises(GatesimError, match="column that names them with model="):
        gatesim.decide_files(file, challenger="10", **options)
    with pytest.raises(GatesimError, match=r"line 4: 'split0_test_score'.*empty"):
        gatesim.decide_files(file, model="param_C", challenger="100", **options)
    file = write_file(table.assign(split0_test_f1=0.5).to_csv())
    with pytest.raises(GatesimError, match="several metrics"):
        gatesim.decide_files(file, model="param_C", challenger="10", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (FOLDS, "add test_share="),
        ({"test_share": 0.1, "scores": "higher"}, "needs design='folds'"),
        ({"design": "folds", "test_share": 0.1}, "one score for each split"),
        ({"design": "fold"}, "design is 'fold'"),
        (FOLDS | {"test_share": 0.1, "rule": "anytime"}, "cannot be used with design='folds'"),
    ],
)
def test_an_incomplete_design_is_refused(options, message):
    with pytest.raises(GatesimError, match=message):
        gatesim.decide(*build_scores(10, 0.01, 0.01), **options)


def test_folds_have_no_windows_to_audit():
    with pytest.raises(GatesimError, match="it is one experiment"):
        gatesim.audit(*build_scores(100, 0.01, 0.01), test_share=0.1, **FOLDS)


def test_a_gate_file_states_the_design_and_the_log_records_it(cli, write_file):
    write_file(dict(zip("ab", build_scores(30, 0.1774557907, 0.1384866351), strict=True)))
    gate = "{version: 2, rule: paired, design: folds, test_share: 0.2, scores: higher}"
    arguments = "--gate", write_file(gate, "g.yaml"), "--champion", "a", "--challenger", "b"
    process = cli("decide", "t.csv", *arguments, "--log", "log.jsonl", "--json")
    assert json.loads(process.stdout)["p_value"] == pytest.approx(0.011330, abs=1e-6)
    (entry,) = gatesim.read_log("log.jsonl")
    assert (entry["design"], entry["test_share"]) == ("folds", 0.2)

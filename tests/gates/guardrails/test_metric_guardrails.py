"""Guardrails on other metrics and other columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import recall_score

import gatesim
from gatesim import GatesimError
from gatesim.io.tables.delimited import DelimitedTable

LATENCY = {"name": "latency", "scores": "lower", "max_drop": "10%"}
COLUMNS = {"champion": "old", "challenger": "new", "label": "y", "metric": "roc_auc"}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    label = rng.random(4000) < 0.3
    old, new = (1 / (1 + np.exp(1 - size * label - rng.normal(size=4000))) for size in (1, 1.6))
    old_ms, new_ms = rng.lognormal([[3], [3.3]], 0.3, (2, 4000))
    columns = {"y": label * 1, "old": old, "new": new, "old_ms": old_ms, "new_ms": new_ms}
    return pd.DataFrame({"id": range(4000)} | columns)


def test_a_loss_of_recall_blocks_a_gain_in_auc(table):
    options = {"label": table.y, "metric": "roc_auc", "guardrails": ["recall"], "threshold": 0.3}
    assert gatesim.decide(table.old, table.new, **options).verdict == "promote"
    decision = gatesim.decide(table.old, table.new / 3, **options)
    (result,) = decision.guardrails
    assert (decision.verdict, result.name, result.blocks) == ("blocked", "recall", True)
    assert result.challenger_value == pytest.approx(recall_score(table.y, table.new / 3 >= 0.3))
    assert "recall" in decision.explanation


def test_every_layout_gives_the_same_guardrail(table, tmp_path):
    shuffled, path = table.sample(frac=1, random_state=0), tmp_path / "wide.csv"
    shuffled.to_csv(path, index=False)
    frames = {
        model: shuffled[["id", "y"]].assign(model=model, p=table[model], ms=table[f"{model}_ms"])
        for model in ("old", "new")
    }
    frames["new"] = frames["new"][::-1]
    for name, frame in (frames | {"long": pd.concat(frames.values())}).items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    joined = {"id": "id", "order": "id", "prediction": "p", "label": "y", "metric": "roc_auc"}
    joined["guardrails"] = [LATENCY | {"outcome": "ms"}]
    arrays = [LATENCY | {"champion": table.old_ms, "challenger": table.new_ms}]
    decisions = [
        gatesim.decide(table.old, table.new, label=table.y, metric="roc_auc", guardrails=arrays),
        gatesim.decide_files(tmp_path / "old.csv", tmp_path / "new.csv", **joined),
        gatesim.decide_files(tmp_path / "long.csv", model="model", **COLUMNS | joined),
        *(
            gatesim.decide_files(path, order="id", guardrails=[LATENCY | columns], **COLUMNS)
            for columns in (
                {"champion": "old_ms", "challenger": "new_ms"},
                {"outcome": "{model}_ms"},
            )
        ),
    ]
    for decision in decisions:
        (result,) = decision.guardrails
        assert decision.verdict == "blocked"
        assert result.gap == pytest.approx((table.old_ms - table.new_ms).mean())
        assert result.p_value == pytest.approx(decisions[0].guardrails[0].p_value, rel=1e-6, abs=0)


def test_five_guardrails_read_the_file_once(table, write_file, monkeypatch):
    calls, read_columns = [], DelimitedTable.read_columns

    def record_call(self, types):
        calls.append(types)
        return read_columns(self, types)

    monkeypatch.setattr(DelimitedTable, "read_columns", record_call)
    guardrails = ["recall", "precision", "log_loss", "brier", LATENCY | {"outcome": "{model}_ms"}]
    decision = gatesim.decide_files(
        write_file(table.to_csv()), threshold=0.3, guardrails=guardrails, **COLUMNS
    )
    assert (len(decision.guardrails), len(calls)) == (5, 1)


def test_non_inferiority_blocks_unless_a_small_drop_is_shown():
    rng = np.random.default_rng(1)
    old, new, old_cost, new_cost = rng.normal([[0], [1], [5], [5]], size=(4, 200))
    new_cost += old_cost.mean() - new_cost.mean()
    guardrail = {"name": "cost", "champion": old_cost, "challenger": new_cost, "scores": "lower"}

    def run_gate(**options):
        return gatesim.decide(old, new, "paired", scores="higher", guardrails=[guardrail | options])

    assert run_gate(max_drop=0.01).verdict == "promote"
    assert run_gate(max_drop=0.01, require="non_inferior").verdict == "blocked"
    decision = run_gate(max_drop=0.3, require="non_inferior")
    expected = stats.ttest_1samp(old_cost - new_cost, -0.3, alternative="greater").pvalue
    assert decision.guardrails[0].p_value == pytest.approx(expected, rel=0.5)
    assert decision.promote == (expected < 0.05)


def test_harmless_guardrails_and_slices_share_one_level():
    rng, blocked_count = np.random.default_rng(2), 0
    for _ in range(400):
        old, new, *columns = rng.normal(size=(12, 200))
        guardrails = [
            {"name": f"g{i}", "champion": a, "challenger": b, "scores": "higher", "max_drop": 0}
            for i, (a, b) in enumerate(zip(columns[::2], columns[1::2], strict=True))
        ]
        decision = gatesim.decide(
            old,
            new,
            "paired",
            scores="higher",
            slices=np.arange(200) % 4,
            max_drop=0,
            guardrails=guardrails,
        )
        blocked_count += any(result.blocks for result in (*decision.guardrails, *decision.slices))
    assert 0.02 < blocked_count / 400 < 0.05 + 2 * (0.05 * 0.95 / 400) ** 0.5


@pytest.mark.parametrize(
    ("guardrails", "message"),
    [
        (["recal"], "unknown metric 'recal'"),
        (["brier", "brier"], "two guardrails are called 'brier'"),
        (["recall"], "the guardrail 'recall'"),
        (["pinball"], "pinball needs quantile="),
        ([LATENCY], "needs its own columns"),
        ([LATENCY | {"outcome": "old_ms"}], "has a column for each model"),
        ([LATENCY | {"champion": "old_ms", "challenger": "absent"}], "no column 'absent'"),
    ],
)
def test_an_invalid_guardrail_is_refused(table, write_file, guardrails, message):
    with pytest.raises(GatesimError, match=message):
        gatesim.decide_files(write_file(table.to_csv()), guardrails=guardrails, **COLUMNS)


def test_long_runs_do_not_confirm_harm_and_sorting_does_not_hide_it():
    rng = np.random.default_rng(3)

    def is_blocked(increase):
        guardrail = {"champion": np.full(2000, 9.0), "challenger": 9 + increase, "scores": "lower"}
        options = {"scores": "higher", "guardrails": [guardrail | {"max_drop": 0}]}
        return gatesim.decide(*rng.normal(size=(2, 2000)), **options).guardrails[0].blocks

    rate = np.mean([is_blocked(np.repeat(rng.normal(size=40), 50)) for _ in range(300)])
    assert 0 < rate < 0.05 + 2 * (0.05 * 0.95 / 300) ** 0.5  # the inflation is 50
    assert is_blocked(np.sort(rng.normal(0.2, 1, 2000)))


def test_a_missing_guardrail_value_is_refused_unless_common_omits_its_row(table, write_file):
    table.loc[5, "new_ms"] = np.nan
    file, guardrails = write_file(table.to_csv()), [LATENCY | {"outcome": "{model}_ms"}]
    with pytest.raises(GatesimError, match=r"the guardrail 'latency'.*line 7: 'new_ms'"):
        gatesim.decide_files(file, guardrails=guardrails, **COLUMNS)
    assert gatesim.decide_files(file, guardrails=guardrails, common=True, **COLUMNS).rows == 3999

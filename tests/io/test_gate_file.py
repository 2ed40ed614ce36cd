import numpy as np
import pytest

import gatesim
from gatesim import GatesimError
from tests.support import ELEC2, draw_classifier_outputs, get_outcome_counts


@pytest.mark.parametrize(
    "rule_yaml",
    [
        "rule: {kind: mcnemar, alpha: 0.01}",
        "rule:\n  mcnemar: {alpha: 0.01}",
        "rules:\n  strict: {kind: mcnemar, alpha: 0.01}",
    ],
)
def test_a_gate_file_fixes_the_rule_the_window_and_the_columns(working_directory, elec2, rule_yaml):
    (working_directory / "g.yaml").write_text(
        f"{rule_yaml}\nlast: 500\nchampion: seed_00\nchallenger: lag\n"
    )
    decision = gatesim.decide_files(ELEC2, gate="g.yaml")
    assert (decision.rule, decision.alpha, decision.rows) == ("mcnemar", 0.01, 500)
    assert gatesim.decide(elec2.seed_00, elec2.lag, gate="g.yaml").inputs == decision.inputs
    for override in ({"alpha": 0.2}, {"rule": "naive"}, {"last": 600}, {"challenger": "seed_01"}):
        with pytest.raises(GatesimError, match=r"g\.yaml fixes"):
            gatesim.decide_files(ELEC2, gate="g.yaml", **override)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "champion: a\n",
        "rule:\n",
        "rule: {}\n",
        "rules: [naive, margin]\n",
        "rule: {alpha: 0.1}\n",
    ],
)
def test_a_gate_file_without_one_rule_is_an_error(working_directory, text):
    (working_directory / "g.yaml").write_text(text)
    with pytest.raises(GatesimError, match=r"g\.yaml, line 1"):
        gatesim.decide([0] * 50, [1] * 50, gate="g.yaml")


def test_names_that_yaml_parses_as_numbers_keep_their_text(write_file):
    table_path = write_file("v,7,07,old\n3.1,0,0,1\n3.10,0,1,0\n3.10,0,1,0\n")
    gate = write_file("rule: naive\nwhere: {v: 3.10}\nchampion: old\nchallenger: 07\n", "g.yaml")
    assert get_outcome_counts(gatesim.decide_files(table_path, gate=gate)) == (0, 2, 0, 0)


@pytest.mark.parametrize(
    "key", ["where: {v: 1}", "order: time", "id: item", "slices: [a, b]", "label: y"]
)
def test_arrays_are_refused_if_the_gate_needs_a_missing_column(write_file, key):
    gate = write_file(f"rule: mcnemar\n{key}\n", "g.yaml")
    with pytest.raises(GatesimError, match=r"g\.yaml"):
        gatesim.decide(
            [0] * 50, [1] * 50, gate=gate, slices={"a": [1] * 50} if "slices" in key else None
        )


def test_a_gate_file_sets_the_metric_and_a_relative_gain(write_file):
    label, old, new = draw_classifier_outputs(np.random.default_rng(0), 3000, separations=(1, 2))
    gate = write_file("rule: {kind: paired, min_gain: 2%}\nmetric: log_loss\n", "g.yaml")
    decision = gatesim.decide(old, new, label=label, gate=gate, log="log")
    assert (
        decision.p_value
        == gatesim.decide(old, new, "paired", label=label, metric="log_loss", min_gain="2%").p_value
    )
    assert gatesim.read_log("log")[0]["metric"] == "log_loss"
    with pytest.raises(GatesimError, match="fixes metric"):
        gatesim.decide(old, new, label=label, gate=gate, metric="brier")

import warnings

import numpy as np
import pytest
import yaml

import gatesim
from tests.support import MODELS, build_shuffled_outcomes, draw_classifier_outputs


@pytest.mark.parametrize(
    ("rule", "rule_keywords", "keys"),
    [
        ({"kind": "mcnemar", "alpha": 0.01}, {"alpha": 0.01}, {"threshold": 0.4, "last": 1500}),
        ({"kind": "robust", "terms": 5}, {"terms": 5}, {"metric": "roc_auc", "tries": 3}),
        (
            {"kind": "paired", "min_gain": "2%"},
            {"min_gain": "2%"},
            {"metric": "brier", "cluster": "user"},
        ),
        (
            {"kind": "sequential", "test": "paired", "looks": 4},
            {"test": "paired", "looks": 4},
            {"metric": "log_loss", "rows": 4000},
        ),
        (
            {"kind": "paired", "slices": {"max_drop": 0.01, "confirm": False}},
            {"max_drop": 0.01, "confirm": False},
            {"threshold": 0.5, "slices": "region"},
        ),
    ],
)
def test_an_object_a_file_and_keywords_give_equal_decisions(write_file, rule, rule_keywords, keys):
    rng = np.random.default_rng(0)
    label, old, new = draw_classifier_outputs(rng, 2000, separations=(1.3, 1.7))
    groups = {"region": rng.integers(8, size=2000), "user": np.arange(2000) // 4}
    path = write_file({"y": label, "old": old, "new": new} | groups)
    keys = keys | MODELS | {"label": "y"}
    gate_path = write_file(yaml.safe_dump({"version": 2, "rule": rule} | keys), "gate.yaml")
    expected = gatesim.decide_files(path, rule=rule["kind"], **rule_keywords, **keys)
    assert gatesim.decide_files(path, gate=gatesim.GateConfig(rule=rule, **keys)) == expected
    assert gatesim.decide_files(path, gate=gate_path) == expected


@pytest.mark.parametrize(
    "rule", [{"kind": "margin", "margin": "1%"}, {"all": ["paired", {"margin": {"margin": "1%"}}]}]
)
def test_a_relative_margin_gives_no_pydantic_warning(working_directory, rule):
    old, new = build_shuffled_outcomes(700, 100, 40, 160)
    with warnings.catch_warnings(action="error"):
        gate = gatesim.GateConfig(rule=rule)
        assert "'margin': '1%'" in str(gate.to_dict())
        assert gatesim.decide(old, new, gate=gate, log="log.jsonl").promote
        assert gatesim.decide(old, new, "paired", margin="1%").promote

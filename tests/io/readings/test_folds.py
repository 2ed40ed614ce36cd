import numpy as np
import pandas as pd
import pytest

from gatesim import GatesimError
from tests.io.builders import decide_table

FOLDS = {"scores": "higher", "design": "folds", "test_share": 0.2}


@pytest.mark.parametrize("gain", [-0.1, 0.1])
@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize(
    "keys", [{"Fold": np.arange(10)}, {"repeat": np.arange(10) // 5, "cv_fold": np.arange(10) % 5}]
)
def test_a_row_for_each_fold_needs_a_design_whatever_the_verdict(
    write_file, rng, keys, layout, gain
):
    table = pd.DataFrame(
        keys | {"old": rng.normal(0.7, 0.01, 10), "new": rng.normal(0.7 + gain, 0.01, 10)}
    )
    options = {}
    if layout == "long":
        table, options = (
            table.melt(list(keys)),
            {"id": list(keys), "model": "variable", "outcome": "value"},
        )
    file = write_file(dict(table))
    with pytest.raises(GatesimError, match=r"one row for each.*design='folds'.*test_share"):
        decide_table(file, scores="higher", **options)
    assert decide_table(file, **FOLDS, **options).promote == (gain > 0)


def test_a_column_for_each_split_needs_a_design(write_file, rng):
    splits = {f"split{index}_test_score": rng.random(2) for index in range(5)}
    file = write_file({"params": ["old", "new"]} | splits)
    with pytest.raises(GatesimError, match=r"column for each split.*design='folds'"):
        decide_table(file, model="params", scores="higher")
    assert decide_table(file, model="params", **FOLDS).rows == 5


def test_out_of_fold_results_need_no_design(write_file, rng):
    keys = {"id": np.arange(100), "fold": np.arange(100) // 20, "position": np.arange(100) % 20}
    file = write_file(keys | {"old": rng.random(100), "new": rng.random(100) + 0.3})
    assert decide_table(file, scores="higher")

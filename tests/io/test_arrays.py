import numpy as np
import pandas as pd
import polars as pl
import pytest

import gatesim
from gatesim import GatesimError
from tests.support import get_outcome_counts


@pytest.mark.parametrize(
    "container",
    [
        list,
        np.array,
        pd.Series,
        pl.Series,
        lambda values: pd.Series(values, dtype="boolean"),
        lambda values: [str(bool(value)) for value in values],
    ],
)
def test_python_containers_give_the_same_counts(container):
    assert get_outcome_counts(
        gatesim.decide(container([1, 0, 0, 1, 0]), container([1, 1, 1, 0, 0]))
    ) == (
        1,
        2,
        1,
        1,
    )


@pytest.mark.parametrize(
    ("champion", "challenger", "message"),
    [
        (pd.Series([1, 0]), pd.Series([1, 0], index=[1, 0]), "different indexes"),
        ([1, 0], [1], "2 rows"),
        ([], [], "one value for each row"),
        ([1, np.nan], [1, 0], r"champion\[1\].*empty"),
        (pl.Series([True, None]), [1, 0], "empty"),
        (pd.Series([True, None], dtype="boolean"), [1, 0], "empty"),
        (np.ma.array([1, 0], mask=[0, 1]), [1, 0], "masked"),
        ([1, 0], [1, 0.6], r"challenger\[1\].*scores="),
    ],
)
def test_invalid_arrays_are_refused(champion, challenger, message):
    with pytest.raises(GatesimError, match=message):
        gatesim.decide(champion, challenger)

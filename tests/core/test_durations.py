from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import gatesim
from gatesim import GatesimError

OPTIONS = {"champion": "old", "challenger": "new", "outcomes": True, "order": "time"}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(24 * 60, size=3000), "h")
    return pd.DataFrame(
        {"time": times, "old": rng.integers(2, size=3000), "new": rng.integers(2, size=3000)}
    )


@pytest.mark.parametrize("last", ["28d", "4w", "672h", " 28 Days", "4 weeks", timedelta(28)])
def test_a_duration_keeps_the_rows_later_than_its_start(write_file, table, last):
    decision = gatesim.decide_files(write_file(table.to_csv(index=False)), last=last, **OPTIONS)
    expected = table[table.time > table.time.max() - timedelta(28)]
    assert (decision.rows, decision.champion_value) == (len(expected), expected.old.mean())


def test_a_duration_longer_than_the_file_keeps_all_rows_with_a_notice(write_file, table):
    decision = gatesim.decide_files(write_file(table.to_csv(index=False)), last="90d", **OPTIONS)
    assert decision.rows == 3000
    assert "cover 60 days" in decision.notices[0]


@pytest.mark.parametrize("last", ["3m", "0d", "d", "-2d", "1e9w", 0, 1.5, True])
def test_an_invalid_duration_is_refused(last):
    with pytest.raises(GatesimError, match="last is"):
        gatesim.decide([0, 1], [1, 1], last=last)


@pytest.mark.parametrize(
    "times", [[1, 2, 3, 4], ["01/02/2024", "01/03/2024", "01/04/2024", "01/05/2024"]]
)
def test_a_duration_needs_unambiguous_times(write_file, times):
    file = write_file({"time": times, "old": [0, 1, 0, 1], "new": [1, 1, 0, 1]})
    with pytest.raises(GatesimError, match="needs the rows' times"):
        gatesim.decide_files(file, last="2d", **OPTIONS)

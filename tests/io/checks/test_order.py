import numpy as np
import pandas as pd
import pytest

import gatesim
from gatesim import GatesimError
from tests import twins
from tests.io.builders import decide_table, draw_flags
from tests.support import build_outcomes, build_shuffled_outcomes


@pytest.fixture
def timeline(rng):
    """The challenger was better, and is worse on the last 1,000 rows."""
    accuracy = np.repeat([0.95, 0.7], [3000, 1000])
    times = pd.date_range("2024", periods=4000, freq="D")
    return pd.DataFrame(
        {
            "created": times,
            "old": draw_flags(rng, 0.8, 4000),
            "new": draw_flags(rng, accuracy, 4000),
        }
    )


@pytest.fixture
def sorted_table():
    old, new = build_shuffled_outcomes(7000, 900, 1100, 1000)
    return pd.DataFrame({"old": old, "new": new}).sort_values("new", kind="stable")


def test_the_last_rows_of_a_sorted_file_are_not_the_latest(write_file, sorted_table):
    file = write_file(dict(sorted_table.assign(other=sorted_table.old)))
    with pytest.raises(GatesimError, match=r"sorted by the challenger's outcome.*sorted_rows"):
        decide_table(file, last=5000)
    with pytest.raises(GatesimError, match="sorted by new's outcome"):
        decide_table(file, last=5000, challenger=["other", "new"])
    assert decide_table(file, last=5000, allow="sorted_rows").challenger_value == 1
    with pytest.raises(GatesimError, match="sorted by the challenger's outcome"):
        gatesim.decide(
            sorted_table.old[::-1], sorted_table.new[::-1], "sequential", test="paired", rows=10_000
        )


def test_a_window_boundary_inside_one_date_of_a_sorted_file_is_refused(write_file, sorted_table):
    file = write_file(
        dict(sorted_table.assign(date=np.where(sorted_table.index % 2, "2024-01-02", "2024-01-01")))
    )
    with pytest.raises(GatesimError, match=r"same time.*last=5000"):
        decide_table(file, order="date", last=3000)
    assert not decide_table(file, order="date", last=5000)


@pytest.mark.parametrize(
    "row_indices",
    [
        np.arange(4000)[::-1],
        np.roll(np.arange(4000), 2000),
        np.random.default_rng(1).permutation(4000),
    ],
    ids=["reversed", "rotated", "shuffled"],
)
def test_the_last_rows_must_be_the_latest(write_file, timeline, row_indices):
    file = write_file(dict(timeline.iloc[row_indices]))
    with pytest.raises(GatesimError, match=r"order='created'.*allow='design'"):
        decide_table(file, last=1000)
    assert decide_table(file, last=1000, order="created").verdict == "worse"
    assert decide_table(file, last=1000, allow="design").rows == 1000
    with pytest.raises(GatesimError, match="order='created'"):
        gatesim.read(file, models=["old", "new"], outcomes=True, last=1000)


def test_a_descending_time_is_refused_despite_an_ascending_one(write_file, timeline):
    with pytest.raises(GatesimError, match="order='created'"):
        decide_table(
            write_file(dict(timeline[::-1].assign(scored_at=timeline.created.values))), last=1000
        )


def test_another_date_does_not_matter_when_one_confirms_the_order(write_file, rng, timeline):
    assert (
        decide_table(
            write_file(dict(timeline.assign(born=rng.permutation(timeline.created)))), last=1000
        ).verdict
        == "worse"
    )


@pytest.mark.parametrize("name", ["date_of_birth", "account_created", "signup_date"])
def test_an_unsorted_date_of_another_event_is_ignored(write_file, rng, timeline, name):
    table = timeline.assign(**{name: rng.permutation(timeline.created)}).drop(columns="created")
    assert decide_table(write_file(dict(table)), last=1000).verdict == "worse"


@pytest.mark.parametrize("has_date", [True, False])
def test_a_month_that_wraps_at_the_new_year_is_in_order(write_file, timeline, has_date):
    times = pd.date_range("2026-12-15", "2027-01-10", periods=4000)
    table = timeline.drop(columns="created").assign(month=times.month, day=times.day)
    table = table.assign(date=times.date) if has_date else table
    assert decide_table(write_file(dict(table)), last=1000).verdict == "worse"


@pytest.mark.parametrize("time_format", ["%Y-%m-%d %H:%M:%S UTC", "%Y%m%d", "%Y.%m", "%G-W%V"])
def test_times_as_tools_write_them_are_sorted(write_file, timeline, time_format):
    table = timeline.assign(created=timeline.created.dt.strftime(time_format))[::-1]
    assert decide_table(write_file(dict(table)), last=1000, order="created").verdict == "worse"


@pytest.mark.parametrize("time_format", ["%m.%Y", "%d.%m", "%m%d%Y"])
def test_dates_that_look_like_numbers_are_refused(write_file, timeline, time_format):
    table = timeline.assign(created=timeline.created.dt.strftime(time_format))
    with pytest.raises(GatesimError, match=r"does not sort as a number.*numeric_dates"):
        decide_table(write_file(dict(table)), order="created")


def test_long_runs_in_time_order_are_read(write_file, rng):
    old, new = build_outcomes(twins.draw_sticky(rng, (1, 5000), 0.2, 0.05, 0.99)[0])
    file = write_file(
        {"id": np.arange(5000), "day_id": np.arange(5000) // 200, "old": old, "new": new}
    )
    assert decide_table(file, last=3000).rows == 3000


@pytest.mark.parametrize("period_count", [12, 52])
def test_periods_after_a_year_need_a_leading_zero(write_file, rng, period_count):
    outcomes = {"old": rng.integers(0, 2, 208), "new": rng.integers(0, 2, 208)}
    periods = [divmod(index, period_count) for index in range(208)]
    unpadded = write_file(
        {"t": [f"{2000 + year}.{period + 1}" for year, period in periods], **outcomes}
    )
    with pytest.raises(GatesimError, match="allow='numeric_dates'"):
        decide_table(unpadded, order="t")
    padded = write_file(
        {"t": [f"{2000 + year}.{period + 1:02}" for year, period in periods], **outcomes}
    )
    assert decide_table(padded, order="t", last=50).champion_value == outcomes["old"][-50:].mean()

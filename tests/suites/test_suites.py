import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import gatesim
from gatesim import GatesimError, suites
from gatesim.suites.readiness import TESTS


def test_known_bounds(cli):
    assert gatesim.bound(cases=300).upper_bound == pytest.approx(0.00994, abs=5e-6)
    assert json.loads(cli("bound", "--rate", 0.005, "--json").stdout)["cases"] == 598
    assert gatesim.bound(cases=300, rate=0.01).pass_chance == pytest.approx(0.049, abs=5e-4)
    assert gatesim.bound(cases=20, rate=0.024).find_chance == pytest.approx(0.38, abs=5e-3)
    exact = stats.binomtest(7, 90, alternative="less").proportion_ci().high
    assert gatesim.bound(cases=90, failures=7).upper_bound == pytest.approx(exact)
    assert cli("bound", "--cases", 3, "--failures", 4).returncode == 2


def test_minimum_functionality_is_batched_and_is_accepted_by_decide():
    batch_sizes, cases = [], np.arange(100)

    def predict_with_gaps(batch):
        batch_sizes.append(len(batch))
        return np.where(batch % 10 == 3, np.nan, batch % 2)

    champion = suites.minimum_functionality(predict_with_gaps, cases, cases % 2, batch_size=64)
    challenger = suites.minimum_functionality(lambda batch: batch % 2, cases, cases % 2)
    assert (
        batch_sizes,
        champion.failure_rate,
        champion.counterexamples[0].case,
        bool(champion),
        bool(challenger),
    ) == (
        [64, 36],
        0.1,
        3,
        False,
        True,
    )
    assert gatesim.decide(champion, challenger, rule="mcnemar").p_value == pytest.approx(0.5**10)
    challenger.require(max_rate=0.03)
    for result, rate in ((champion, None), (challenger, 0.01)):
        with pytest.raises(AssertionError, match="of 100 cases failed"):
            result.require(rate)


def test_failures_count_cases_and_not_copies():
    def compute_squares(batch):
        return [np.nan if x == 0 else x * x for x in batch]

    result = suites.invariance(
        compute_squares, [0, 1, 5, 9], lambda x: [x + 1, x + 2, -x], tolerance=8
    )
    assert (result.failures, result.cases) == (3, 4)
    assert [(example.case, example.perturbed) for example in result.counterexamples] == [
        (0, 1),
        (9, 11),
        (5, 7),
    ]
    assert suites.directional(
        compute_squares, [-3, 1, 2], lambda x: x + 1, direction="up"
    ).passed.tolist() == [False, True, True]
    assert suites.directional(
        compute_squares, [1, 5], lambda x: x + 1, direction="down", tolerance=3
    ).passed.tolist() == [True, False]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_cases_may_be_the_rows_of_a_frame(frame):
    def increase_age(row):
        row["age"] += 10
        return row

    cases = frame({"age": [20, 45, 70], "town": ["a", "b", "c"]})
    assert suites.invariance(
        lambda batch: batch["age"] > 50, cases, increase_age
    ).passed.tolist() == [
        True,
        False,
        True,
    ]
    assert list(cases["age"]) == [20, 45, 70]


def test_empty_or_mismatched_inputs_are_errors():
    with pytest.raises(GatesimError, match="at least one case"):
        suites.minimum_functionality(list, [], [])
    with pytest.raises(GatesimError, match="no copy"):
        suites.invariance(list, [1], lambda case: [])
    with pytest.raises(GatesimError, match="predictions has 1"):
        suites.minimum_functionality(lambda batch: [1], [1, 2], 1)


def test_validity_checks():
    training = pd.DataFrame({"a": [1, 2], "b": [np.nan, 5]})
    assert suites.no_overlap(
        training, pd.DataFrame({"b": [np.nan, 6], "a": [1, 2]})
    ).passed.tolist() == [False, True]
    assert suites.no_overlap(["ab", "c"], ["a", "c"]).failures == 1
    timestamps = ["2024-01-01T12:00+02:00", "2024-01-01T12:00Z", None]
    assert suites.no_future_features(timestamps, ["2024-01-01T10:00Z"] * 3).passed.tolist() == [
        True,
        False,
        False,
    ]
    assert suites.no_future_features([[1, 5], [1, 2]], [3, 3]).passed.tolist() == [False, True]
    assert suites.online_matches_offline(
        [0.5, 0.6, np.nan], [0.5001, 0.7, np.nan], tolerance=0.01
    ).passed.tolist() == [True, False, False]
    assert suites.online_matches_offline(["a", "b"], ["a", "c"]).failures == 1

    def train_lookup_table(cases, labels):
        return lambda batch: [labels[cases.index(case)] for case in batch]

    assert suites.fits_tiny_batch(train_lookup_table, [1, 2], ["x", "y"])
    assert (
        suites.fits_tiny_batch(
            lambda *_: lambda batch: ["x"] * len(batch), [1, 2], ["x", "y"]
        ).failures
        == 1
    )


def build_checklist(*section_totals):
    return {
        section: {test: min(max(total - index, 0), 1) for index, test in enumerate(tests)}
        for (section, tests), total in zip(TESTS.items(), section_totals, strict=True)
    }


def test_the_score_is_the_lowest_section():
    result = gatesim.score(build_checklist(4, 3, 2, 0.5))
    assert (result.score, result.weakest, result.band) == (
        0.5,
        ["monitoring"],
        "reliability may have serious holes",
    )
    assert result.automate_next[0].startswith("monitoring.upstream")
    assert [
        gatesim.score(build_checklist(*[total] * 4)).band[:6] for total in (0, 2, 3, 5, 5.5)
    ] == [
        "resear",
        "a firs",
        "fairly",
        "strong",
        "except",
    ]


def test_a_blank_checklist_scores_0_and_is_never_overwritten(cli, working_directory):
    cli("score", "c.yaml", "--blank")
    assert json.loads(cli("score", "c.yaml", "--json").stdout)["score"] == 0
    (working_directory / "c.yaml").write_text(
        (working_directory / "c.yaml").read_text().replace("schema: none", "schema: automatd")
    )
    assert (
        "line 4: schema is marked 'automatd'. Did you mean 'automated'"
        in cli("score", "c.yaml").stderr
    )
    assert cli("score", "c.yaml", "--blank").returncode == 2


def test_overlap_is_detected_across_container_types():
    rows = pd.DataFrame({"id": [1, 2], "at": pd.to_datetime(["2024-01-01", "2024-01-02"])})
    pairs = [
        (rows.id, rows[["id"]]),
        (rows["at"], rows["at"].to_numpy("M8[ns]")),
        (rows, rows.to_dict("records")),
        (rows, pl.DataFrame({"at": rows["at"].to_numpy(), "id": [1, 2]})),
    ]
    assert [suites.no_overlap(*pair).failures for pair in pairs] == [2] * 4
    with pytest.raises(GatesimError, match="can never match"):
        suites.no_overlap([1, 2], ["1", "2"])


def test_a_missing_prediction_fails_and_a_wrong_shape_is_an_error():
    assert suites.minimum_functionality(lambda batch: [pd.NA, 1], [0, 1], 1).failures == 1
    with pytest.raises(GatesimError, match="shape"):
        suites.minimum_functionality(lambda batch: np.eye(2), [0, 1], [0, 1])

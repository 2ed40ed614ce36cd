"""Rules that are user-defined functions."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest

import gatesim
from gatesim import GatesimError
from tests.support import ELEC2, build_outcomes, is_within_sampling_error, run_study

SOURCE = """
def has_three_winning_days(differences):
    return (differences.reshape(7, -1).sum(axis=1)[-3:] > 0).all()
"""
PROCESS = {"discordance": 0.07}


def has_three_winning_days(differences):
    return (differences.reshape(7, -1).sum(axis=1)[-3:] > 0).all()


def test_a_functions_rate_matches_the_product_of_three_independent_days():
    vectorized_rule = gatesim.FunctionRule(
        lambda differences: (
            differences.reshape(len(differences), 7, -1).sum(axis=2)[:, -3:] > 0
        ).all(axis=1),
        vectorized=True,
    )
    scalar_rate, vectorized_rate = run_study(
        PROCESS,
        700,
        {"custom": has_three_winning_days, "vectorized": vectorized_rule},
        replicates=30_000,
    ).false_promotion
    assert scalar_rate == vectorized_rate
    assert is_within_sampling_error(
        scalar_rate, run_study(PROCESS, 100, ["naive"], method="exact").false_promotion ** 3, 30_000
    )


def test_a_function_decides_alone_with_looks_and_in_a_compound_rule():
    pair = build_outcomes([1] * 10 + [-1] * 30 + [1] * 30)
    assert gatesim.decide(*pair, has_three_winning_days).rule == "has_three_winning_days"
    assert [
        bool(gatesim.decide(*pair, rule))
        for rule in (has_three_winning_days, {"all": [has_three_winning_days, "mcnemar"]})
    ] == [True, False]
    assert gatesim.decide(*pair, lambda differences: differences.sum() > 0, every=10).rows == 10


def test_a_function_cannot_mutate_the_rows_of_other_rules():
    def fill_with_wins(differences):
        differences[:] = 1
        return False

    assert (
        run_study(PROCESS, 100, [fill_with_wins, "naive"], replicates=2000).false_promotion[1] < 0.5
    )


@pytest.mark.parametrize(
    ("function", "vectorized", "message"),
    [
        (
            lambda differences: differences[10**6],
            False,
            r"raised IndexError at .*test_functions\.py, line \d+",
        ),
        (lambda differences: differences.sum(), False, "must return True or False"),
        (lambda differences: None, False, "but returned None"),
        (lambda differences: differences > 0, False, "must return True or False"),
        (lambda differences: differences.mean(axis=1), True, "must return True or False"),
        (lambda differences: differences.sum() > 0, True, "for each of"),
    ],
)
def test_a_functions_exception_or_invalid_return_value_is_reported(function, vectorized, message):
    rule = gatesim.FunctionRule(function, vectorized=vectorized, name="custom")
    for call in (
        lambda: run_study(PROCESS, 70, [rule], replicates=10),
        lambda: gatesim.decide([0, 1], [1, 1], rule),
    ):
        with pytest.raises(GatesimError, match=f"the rule 'custom' .*{message}"):
            call()


def test_a_gate_file_names_a_function_and_only_the_command_line_loads_code(cli, write_file):
    write_file(SOURCE, "user_rules.py")
    write_file(
        "rule: {kind: function, name: has_three_winning_days}\n"
        "champion: seed_00\nchallenger: lag\nlast: 7000\n",
        "g.yaml",
    )
    refused = cli("decide", ELEC2, "--gate", "g.yaml")
    assert (refused.returncode, "--rules FILE" in refused.stderr) == (2, True)
    process = cli("decide", ELEC2, "--gate", "g.yaml", "--rules", "user_rules.py", "--json")
    assert (process.returncode, json.loads(process.stdout)["gate"]["name"]) == (
        0,
        "has_three_winning_days",
    )
    with pytest.raises(GatesimError, match="holds no code"):
        run_study(PROCESS, 7, [{"kind": "function", "name": "x", "function": "os.system"}])


def test_a_subclass_is_refused_and_never_run_as_its_parent():
    class Stricter(gatesim.Margin):
        pass

    with pytest.raises(GatesimError, match="Stricter is a subclass"):
        run_study(PROCESS, 70, {"custom": Stricter()})
    with pytest.raises(GatesimError, match="Stricter is a subclass"):
        gatesim.decide([0], [1], Stricter())


def test_a_closure_can_be_pickled():
    threshold = 3
    rule = pickle.loads(
        pickle.dumps(gatesim.FunctionRule(lambda differences: differences.sum() > threshold))
    )
    assert [
        bool(gatesim.decide(np.zeros(row_count), np.ones(row_count), rule)) for row_count in (3, 4)
    ] == [
        False,
        True,
    ]


def test_memory_does_not_grow_with_the_replicates():
    rule = gatesim.FunctionRule(lambda differences: differences.sum(axis=1) > 0, vectorized=True)
    run_study(PROCESS, 1000, [rule], replicates=10)
    tracemalloc.start()
    run_study(PROCESS, 1000, [rule], replicates=100_000)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 20e6  # the rows would take 800 MB

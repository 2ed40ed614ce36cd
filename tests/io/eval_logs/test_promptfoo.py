import json

import pytest

import gatesim
from gatesim import GatesimError
from tests.io.eval_logs.builders import (
    COUNTS,
    NEW,
    OLD,
    get_values,
    write_promptfoo_log,
)
from tests.support import get_outcome_counts


def test_one_promptfoo_output_holds_both_providers(write_file):
    def write_output(reason):
        results = [
            {
                "testIdx": item + 5 * repeat,
                "promptIdx": index,
                "provider": provider,
                "vars": {"q": item},
            }
            | {"success": bool(value), "score": value, "failureReason": 0 if value else reason}
            for repeat in range(2)
            for index, (provider, values) in enumerate(
                (({"id": "x:1", "label": "old"}, OLD), ({"id": "new", "label": ""}, NEW))
            )
            for item, value in enumerate(values)
        ]
        return write_file(
            json.dumps(
                {"evalId": "e", "results": {"version": 3, "results": results[::-1]}}, indent=2
            ),
            "out.json",
        )

    result = gatesim.decide_files(write_output(1), champion="old", challenger="new")
    assert (result.rows, result.champion_value, result.challenger_value) == (5, 0.4, 0.6)
    with pytest.raises(GatesimError, match="errored"):
        gatesim.decide_files(write_output(2), champion="old", challenger="new")


@pytest.mark.parametrize("name", ["Error handling", "latency"])
def test_an_assertions_name_never_inverts_its_scores(write_file, name):
    def build_tests(scores):
        return [
            {"namedScores": {name: score}, "testCase": {"assert": [{"metric": name}]}}
            for score in scores
        ]

    file = write_promptfoo_log(
        write_file,
        [("old", "p", build_tests([1, 1, 0.5, 1])), ("new", "p", build_tests([0, 0.5, 0, 1]))],
    )
    assert gatesim.decide_files(file, champion="old", challenger="new", outcome=name).gap == -0.5


def test_a_promptfoo_grader_outage_is_an_error_and_a_cached_failure_is_a_grade(write_file):
    rubric, unused = {"type": "llm-rubric"}, {"tokensUsed": {"total": 0, "numRequests": 0}}

    def build_test(passed, **part):
        grading = {"componentResults": [{"pass": passed, **unused, **part}]}
        return {"success": passed, "testCase": {"assert": [rubric]}, "gradingResult": grading}

    passed_test, cached_failure = (
        build_test(True, assertion=rubric),
        build_test(False, assertion=rubric),
    )
    old = [
        build_test(False, reason="429 rate limit"),
        cached_failure,
        build_test(False, componentResults=[]),
        passed_test,
        passed_test,
    ]
    file = write_promptfoo_log(write_file, [("old", "p", old), ("new", "p", [passed_test] * 5)])
    with pytest.raises(GatesimError, match=r"1 sample of.*the grader failed: 429"):
        gatesim.decide_files(file, champion="old", challenger="new")
    assert get_outcome_counts(
        gatesim.decide_files(file, champion="old", challenger="new", common=True)
    ) == (
        2,
        2,
        0,
        0,
    )


def test_promptfoo_prompts_are_not_repeats(write_file):
    file = write_promptfoo_log(
        write_file,
        [("old", "v1", OLD), ("old", "v2", NEW), ("new", "v1", NEW), ("new", "v2", [0] * 5)],
    )
    with pytest.raises(GatesimError, match=r"several prompts.*where=\{'prompt.label': 'v1'\}"):
        gatesim.decide_files(file, champion="old", challenger="new")
    assert (
        get_outcome_counts(
            gatesim.decide_files(
                file, champion="old", challenger="new", where={"prompt.label": "v1"}
            )
        )
        == COUNTS
    )
    by_prompt = {"model": "prompt.label", "champion": "v1", "challenger": "v2"}
    with pytest.raises(GatesimError, match="several providers"):
        gatesim.decide_files(file, **by_prompt)
    assert (
        get_outcome_counts(gatesim.decide_files(file, **by_prompt, where={"provider": "old"}))
        == COUNTS
    )


@pytest.mark.parametrize("is_listed", [False, True])
def test_promptfoo_providers_of_one_name_are_refused(write_file, is_listed):
    columns = [("old", "p", OLD), ("new", "p", NEW), *[("new", "p", OLD)] * (not is_listed)]
    file = write_promptfoo_log(write_file, columns, [("new", "p")] * 2 if is_listed else None)
    with pytest.raises(GatesimError, match=r"of one name.*its own label"):
        gatesim.decide_files(file, champion="old", challenger="new")


MODELS = {"champion": "old", "challenger": "new"}
GRADER_ERROR = {
    "pass": False,
    "reason": "429",
    "assertion": {"type": "factuality"},
    "metadata": {"graderError": True},
}


@pytest.mark.parametrize(
    "grading",
    [
        GRADER_ERROR,
        {"componentResults": [GRADER_ERROR]},
        {"componentResults": [None, {"componentResults": [GRADER_ERROR]}]},
    ],
)
def test_a_flagged_grader_error_is_a_failure(write_file, grading):
    failed = {"success": False, "failureReason": 1, "gradingResult": grading}
    file = write_promptfoo_log(
        write_file, [("old", "p", [failed] * 20 + [1] * 20), ("new", "p", [1] * 40)]
    )
    with pytest.raises(GatesimError, match=r"20 samples of.*the grader failed: 429"):
        gatesim.decide_files(file, **MODELS)
    assert get_outcome_counts(gatesim.decide_files(file, common=True, **MODELS)) == (20, 0, 0, 0)


def test_only_the_challengers_errors_make_a_worst_case(write_file):
    failed = {"success": False, "failureReason": 2, "error": "timeout"}
    file = write_promptfoo_log(
        write_file, [("old", "p", [0] * 10 + [1] * 30), ("new", "p", [1] * 30 + [failed] * 10)]
    )
    result = gatesim.decide_files(file, common=True, **MODELS)
    assert (get_outcome_counts(result), result.promote) == ((20, 10, 0, 0), False)
    assert gatesim.read(file, common=True, champion="new", challenger="old").worst_case is None


@pytest.mark.parametrize("has_variables", [False, True])
def test_repeats_that_share_a_group_are_averaged(write_file, has_variables):
    def build_tests(outcomes):
        return [
            {
                "success": bool(outcome),
                "repeatGroupId": f"test-{item}-vars-0",
                "vars": {"session": f"{item}.{repeat}"} if has_variables else {},
            }
            for item, outcome in enumerate(outcomes)
            for repeat in range(30)
        ]

    file = write_promptfoo_log(
        write_file, [("old", "p", build_tests(OLD)), ("new", "p", build_tests(NEW))]
    )
    result = gatesim.decide_files(file, **MODELS)
    assert (result.rows, *get_values(result), result.promote) == (5, 0.4, 0.6, False)


def write_named_scores(write_file, assertion):
    columns = [
        (name, "p", [{"namedScores": {"usage": score}, "testCase": {"assert": [assertion]}}] * 4)
        for name, score in (("old", 0), ("new", 1))
    ]
    return write_promptfoo_log(write_file, columns)


def test_a_recorded_cost_is_better_lower(write_file):
    file = write_named_scores(write_file, {"type": "cost", "metric": "usage", "weight": 0})
    assert gatesim.decide_files(file, outcome="usage", **MODELS).gap == -1


@pytest.mark.parametrize(
    "assertion", [{"type": "python"}, {"type": "python", "metric": "usage", "weight": 0}]
)
def test_a_scripts_measurement_needs_scores(write_file, assertion):
    file = write_named_scores(write_file, assertion)
    with pytest.raises(GatesimError, match="the direction of 'usage'"):
        gatesim.decide_files(file, outcome="usage", **MODELS)
    assert gatesim.decide_files(file, outcome="usage", scores="lower", **MODELS).gap == -1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name two values of 'provider'"),
        ({"champion": "old", "challenger": "nwe"}, "Did you mean 'new'"),
    ],
)
def test_two_providers_must_be_named(write_file, options, message):
    with pytest.raises(GatesimError, match=message):
        gatesim.decide_files(
            write_promptfoo_log(write_file, [("old", "p", OLD), ("new", "p", NEW)]), **options
        )

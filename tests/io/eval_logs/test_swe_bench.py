import json

import pytest

import gatesim
from gatesim import GatesimError
from tests.io.eval_logs.builders import (
    COUNTS,
    NEW,
    OLD,
    write_swe_bench_report,
)
from tests.support import get_outcome_counts


def test_swe_bench_counts_empty_patches_and_errors_as_not_resolved(write_file):
    def write_report(values, name):
        ids = [f"org__repo-{item}" for item in range(5)]
        resolved = [instance for instance, value in zip(ids, values, strict=True) if value]
        lists = {
            "submitted_ids": ids,
            "resolved_ids": resolved,
            "unresolved_ids": [],
            "error_ids": ids[4:],
        }
        return write_file(json.dumps({"submitted_instances": 5, **lists}, indent=4), name)

    result = gatesim.decide_files(write_report(OLD, "a.json"), write_report(NEW, "b.json"))
    assert get_outcome_counts(result) == COUNTS
    assert "count as not resolved" in result.notices[0]


def test_swe_bench_submissions_that_were_not_evaluated_are_not_items(write_file):
    partial_report = write_swe_bench_report(
        write_file, "a.json", "123456", resolved="12", unresolved="3", empty_patch="4"
    )
    complete = write_swe_bench_report(
        write_file, "b.json", "123456", resolved="1256", unresolved="34"
    )
    with pytest.raises(GatesimError, match=r"only b.json has 2 of the ids, such as 'repo-5'"):
        gatesim.decide_files(partial_report, complete)
    assert get_outcome_counts(gatesim.decide_files(partial_report, complete, common=True)) == (
        2,
        0,
        0,
        2,
    )


def test_swe_bench_infrastructure_failures_are_not_incorrect_answers(write_file):
    failed = write_swe_bench_report(
        write_file, "a.json", "12345", resolved="12", unresolved="3", error="45", infra_failure="35"
    )
    complete = write_swe_bench_report(
        write_file, "b.json", "12345", resolved="1235", unresolved="4"
    )
    with pytest.raises(GatesimError, match=r"2 samples of a.json errored.*infrastructure"):
        gatesim.decide_files(failed, complete)
    assert get_outcome_counts(gatesim.decide_files(failed, complete, common=True)) == (2, 0, 0, 1)


def test_ambiguous_failures_count_as_not_resolved_with_a_notice(write_file):
    files = (
        write_swe_bench_report(
            write_file, "a.json", "1234", resolved="12", unresolved="34", ambiguous_failure="34"
        ),
        write_swe_bench_report(write_file, "b.json", "1234", resolved="123", unresolved="4"),
    )
    result = gatesim.decide_files(*files)
    assert get_outcome_counts(result) == (2, 1, 0, 1)
    assert "a.json: ambiguous_failure_ids count as not resolved" in result.notices[0]
    assert "2 instances" in result.notices[0]

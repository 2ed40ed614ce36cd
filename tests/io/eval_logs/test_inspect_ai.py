import json
import zipfile

import numpy as np
import pytest
from scipy import stats

import gatesim
from gatesim import GatesimError
from gatesim.io.eval_logs import find_run
from gatesim.io.unpacking import open_file
from tests.io.eval_logs.builders import (
    COUNTS,
    NEW,
    OLD,
    build_inspect_log,
    get_values,
    write_archive,
    write_inspect_log,
)
from tests.support import get_outcome_counts


def test_inspect_epochs_are_one_unit_and_partial_credit_is_a_score(write_file):
    champion = write_file(json.dumps(build_inspect_log(["CIPI", "IIPC"]), indent=2), "a.json")
    result = gatesim.decide_files(
        champion, write_archive(build_inspect_log(["CCCI", "CPCN", "CCIC"]), "b.eval")
    )
    expected = stats.ttest_rel([1, 5 / 6, 2 / 3, 1 / 3], [0.5, 0, 0.5, 0.5])
    assert (result.rows, result.champion_value) == (4, 0.375)
    assert result.interval == pytest.approx(list(expected.confidence_interval()))
    assert "The metric is 'judge'; the others are 'length'" in result.reading


@pytest.mark.parametrize(
    ("failure", "message", "rows"),
    [
        ({"errors": [(0, 0)]}, r"1 sample of a\.eval errored.*timeout", 4),
        ({"status": "cancelled"}, "did not finish", 5),
    ],
)
def test_failures_are_neither_incorrect_answers_nor_dropped_without_common(
    working_directory, failure, message, rows
):
    files = (
        write_archive(build_inspect_log(["CIICI"], **failure), "a.eval"),
        write_archive(build_inspect_log(["CCCII"]), "b.eval"),
    )
    with pytest.raises(GatesimError, match=message):
        gatesim.decide_files(*files)
    result = gatesim.decide_files(*files, common=True)
    assert result.rows == rows
    assert result.notices


def test_logs_of_different_tasks_are_not_paired(working_directory):
    with pytest.raises(GatesimError, match=r"only a.eval has the task 'quiz'"):
        gatesim.decide_files(
            write_archive(build_inspect_log(["CI"]), "a.eval"),
            write_archive(build_inspect_log(["CC"], "exam"), "b.eval"),
        )


def test_an_archive_over_the_limit_or_truncated_is_refused(working_directory, monkeypatch):
    files = (
        write_archive(build_inspect_log(["CI"]), "a.eval"),
        write_archive(build_inspect_log(["CC"]), "b.eval"),
    )
    with monkeypatch.context() as patch:
        patch.setattr("gatesim.core.limits.MAX_ARCHIVE_BYTES", 100)
        with pytest.raises(GatesimError, match=r"a\.eval unpacks to .* past the limit"):
            gatesim.decide_files(*files)
    (working_directory / "a.eval").write_bytes((working_directory / "a.eval").read_bytes()[:-40])
    with pytest.raises(GatesimError, match="truncated"):
        gatesim.decide_files(*files)


def test_a_size_from_logs_says_whether_repeats_would_help(cli, working_directory):
    rng = np.random.default_rng(0)

    def run_size(probabilities):
        files = [
            write_archive(
                build_inspect_log(np.where(rng.random((4, 400)) < rates, "C", "I").tolist()), name
            )
            for rates, name in zip(probabilities, ("a.eval", "b.eval"), strict=True)
        ]
        return json.loads(cli("size", "--gain", 0.05, "--from", *files, "--json").stdout)

    noisy, fixed = run_size(np.full((2, 400), 0.5)), run_size(rng.integers(2, size=(2, 400)))
    assert (
        noisy["rows_range"][0]
        < gatesim.size(gain=0.05, sd=(0.5 / 4) ** 0.5, rule="paired").rows
        < noisy["rows_range"][1]
    )
    assert noisy["repeats"]["items_if_doubled"] == pytest.approx(noisy["rows"] / 2, rel=0.15)
    assert fixed["repeats"]["items_at_least"] == fixed["rows"]


def test_a_scorers_name_never_inverts_its_grades(working_directory):
    files = (
        write_inspect_log("a.eval", "C" * 20, "error_detection"),
        write_inspect_log("b.eval", "CIII" * 5, "error_detection"),
    )
    assert gatesim.decide_files(*files).gap == -0.75
    assert gatesim.decide_files(*files, scores="lower").gap == 0.75


@pytest.mark.parametrize("values", [[0, 1, 0, 0], [0.1, 0.5, 0.2, 0.2]])
def test_a_custom_scorers_number_needs_its_direction(working_directory, values):
    files = (
        write_inspect_log("a.eval", [1, 1, 0, 1], "errorRate"),
        write_inspect_log("b.eval", values, "errorRate"),
    )
    with pytest.raises(GatesimError, match=r"the direction of 'errorRate'.*scores='lower'"):
        gatesim.decide_files(*files)
    assert gatesim.decide_files(*files, scores="lower").gap == pytest.approx(0.5)


def test_an_unknown_grade_is_refused(working_directory):
    with pytest.raises(GatesimError, match="sample 2, epoch 1: 'match' holds 'maybe'"):
        gatesim.decide_files(
            write_inspect_log("a.eval", ["C", "maybe"]), write_inspect_log("b.eval", "CC")
        )


@pytest.mark.parametrize("options", [{}, {"common": True}, {"id": "id"}])
def test_inspect_samples_are_paired_on_their_questions(working_directory, options):
    champion = write_inspect_log("a.eval", OLD)
    shuffled = write_inspect_log("b.eval", NEW[::-1], questions=[4, 3, 2, 1, 0])
    assert get_outcome_counts(gatesim.decide_files(champion, shuffled, **options)) == COUNTS
    with pytest.raises(
        GatesimError, match="different questions or targets under 5 ids, such as sample 1"
    ):
        gatesim.decide_files(
            champion, write_inspect_log("b.eval", NEW, questions=range(5, 10)), **options
        )


def test_an_inspect_question_is_the_same_in_a_summary_and_with_its_choices_shuffled(write_file):
    def write_log(grades, letter, message_id, content):
        result = build_inspect_log([grades])
        for sample in result["samples"]:
            sample |= {
                "input": [{"id": message_id, "role": "user", "content": content}],
                "target": letter,
            }
        return result

    untruncated = [{"type": "text", "text": "x" * 6000}, {"type": "image", "image": "data:"}]
    truncated = [{"type": "text", "text": text} for text in ("x" * 5120 + "...", "(Image)")]
    files = (
        write_file(json.dumps(write_log("CIICI", "A", "m1", untruncated)), "a.json"),
        write_archive(write_log("CCCII", "B", "m2", truncated), "b.eval"),
    )
    assert get_outcome_counts(gatesim.decide_files(*files)) == COUNTS


def test_inspect_epochs_are_reduced_as_the_log_says(write_file):
    def write_log(name, grades, reducer="pass_at_2", **failure):
        result = build_inspect_log(grades, **failure)
        result["eval"]["config"] = {"epochs": 2, "epochs_reducer": [reducer, "mean"]}
        reduced = [
            {"sample_id": item + 1, "value": float("C" in epochs)}
            for item, epochs in enumerate(zip(*grades, strict=True))
        ]
        halves = [score | {"value": 0.5} for score in reduced]
        reductions = [
            {"scorer": "judge", "reducer": reducer_name, "samples": samples}
            for reducer_name, samples in ((reducer, reduced), ("mean", halves))
        ]
        if name.endswith(".json"):
            return write_file(json.dumps(result | {"reductions": reductions}), name)
        with zipfile.ZipFile(write_archive(result, name), "a") as archive:
            archive.writestr("reductions.json", json.dumps(reductions))
        return name

    champion = write_log("a.json", ["CICI", "ICIC"])
    result = gatesim.decide_files(champion, write_log("b.eval", ["CCCI", "CCCI"]))
    assert (get_outcome_counts(result), "'pass_at_2'" in result.reading) == ((3, 0, 1, 0), True)
    assert (
        gatesim.decide_files(
            champion, write_log("b.eval", ["CCCI", "CCCI"], errors=[(0, 0)]), common=True
        ).rows
        == 3
    )
    with pytest.raises(GatesimError, match=r"by pass_at_2, and b.eval by mean"):
        gatesim.decide_files(champion, write_log("b.eval", ["CCCI", "CCCI"], "mean"))


def test_an_eval_sets_manifest_is_skipped(write_file):
    write_file(
        json.dumps({"x.eval": {"status": "success", "eval": {"task": "quiz"}}}, indent=2),
        "b/logs.json",
    )
    write_inspect_log("b/x.eval", NEW)
    assert get_outcome_counts(gatesim.decide_files(write_inspect_log("a.eval", OLD), "b")) == COUNTS


def test_a_retry_replaces_the_attempt_that_failed_and_no_finished_one(working_directory):
    (working_directory / "b").mkdir()
    write_inspect_log("b/1.eval", [0, 0], status="error")
    write_inspect_log("b/2.eval", NEW)
    assert get_outcome_counts(gatesim.decide_files(write_inspect_log("a.eval", OLD), "b")) == COUNTS
    write_inspect_log("b/1.eval", OLD)
    with pytest.raises(GatesimError, match="both the task 'quiz'"):
        gatesim.decide_files("a.eval", "b")


def test_invalidated_samples_have_no_result(working_directory):
    log = build_inspect_log(["CIICI"]) | {"invalidated": True}
    with zipfile.ZipFile(write_archive(log, "a.eval"), "a") as archive:
        for sample in log["samples"]:
            invalidation = {"invalidation": {"reason": "leak"}} if sample["id"] == 2 else {}
            archive.writestr(
                f"samples/{sample['id']}_epoch_1.json", json.dumps(sample | invalidation)
            )
    files = "a.eval", write_archive(build_inspect_log(["CCCII"]), "b.eval")
    with pytest.raises(GatesimError, match=r"sample 2, epoch 1 \(it was invalidated"):
        gatesim.decide_files(*files)
    assert get_outcome_counts(gatesim.decide_files(*files, common=True)) == (1, 1, 1, 1)


def test_a_run_that_logged_no_samples_is_refused(working_directory):
    empty = write_inspect_log(
        "b.eval", [], config={"log_samples": False}, results={"total_samples": 5}
    )
    with pytest.raises(GatesimError, match="log_samples=False"):
        gatesim.decide_files(write_inspect_log("a.eval", OLD), empty)


def test_runs_with_different_scorers_are_both_named(working_directory):
    with pytest.raises(GatesimError, match=r"a.eval has 'match' and b.eval has 'includes'"):
        gatesim.decide_files(
            write_inspect_log("a.eval", OLD, "match"), write_inspect_log("b.eval", NEW, "includes")
        )


@pytest.mark.parametrize("values", [(0, 1), (False, True), ("no", "yes")])
def test_a_custom_scorer_without_grades_needs_scores(working_directory, values):
    files = [
        write_inspect_log(f"{name}.eval", [value] * 20, "toxicity")
        for name, value in zip("ab", values, strict=True)
    ]
    with pytest.raises(GatesimError, match="the direction of 'toxicity'"):
        gatesim.decide_files(*files)
    assert gatesim.decide_files(*files, scores="lower").gap == -1


@pytest.mark.parametrize(("scorer", "gap"), [("f1", 0.25), ("perplexity", -0.25)])
def test_inspects_builtin_scorers_have_a_direction(working_directory, scorer, gap):
    files = (
        write_inspect_log("a.eval", [0.25, 0.5], scorer),
        write_inspect_log("b.eval", [0.5, 0.75], scorer),
    )
    assert gatesim.decide_files(*files).gap == gap


def test_the_grade_of_a_sample_that_errored_counts(working_directory):
    challenger = build_inspect_log(["C" * 60 + "I" * 40])
    for sample in challenger["samples"][:40]:
        sample["error"] = "RuntimeError('sandbox')"
    files = (
        write_archive(build_inspect_log(["I" * 20 + "C" * 80]), "a.eval"),
        write_archive(challenger, "b.eval"),
    )
    for common in (None, True):
        result = gatesim.decide_files(*files, common=common)
        assert (result.verdict, *get_values(result)) == ("worse", 0.8, 0.6)
        assert "40 samples errored but had a grade" in result.notices[0]


@pytest.mark.parametrize(("error_count", "is_promoted"), [(50, False), (2, True)])
def test_no_promotion_depends_on_omitting_the_challengers_errors(
    working_directory, error_count, is_promoted
):
    errors = [(199 - item, 0) for item in range(error_count)]
    files = (
        write_archive(build_inspect_log(["I" * 30 + "C" * 170]), "a.eval"),
        write_archive(build_inspect_log(["C" * 200], errors=errors), "b.eval"),
    )
    result = gatesim.decide_files(*files, common=True)
    assert (result.rows, result.promote) == (200 - error_count, is_promoted)


def test_the_worst_case_of_a_prediction_field_is_a_wrong_class(working_directory):
    def write_log(name, errors):
        log = build_inspect_log(["CCCC"], errors=errors)
        for sample in log["samples"]:
            sample["metadata"] = {"gold": ["cat", "dog"][sample["id"] % 2]}
            for score in sample.get("scores", {}).values():
                score["answer"] = sample["metadata"]["gold"]
        return write_archive(log, name)

    files = write_log("a.eval", []), write_log("b.eval", [(0, 0)])
    sample = gatesim.read(
        *files, prediction="scores.judge.answer", label="metadata.gold", common=True
    )
    assert (sample.compute_value(1), sample.worst_case.compute_value(1)) == (1, 0.75)


@pytest.mark.parametrize("score", ["rubric", "safe"])
def test_the_headline_chooses_the_scorer(working_directory, score):
    def write_log(name, grades):
        log = build_inspect_log(["CCCCC"])
        log["results"]["headline"] = {"scorer": "rubric", "score": score, "metric": "accuracy"}
        for sample in log["samples"]:
            grade = grades[sample["id"] - 1]
            sample["scores"]["rubric"] = {
                "value": grade if score == "rubric" else {"short": "I", "safe": grade}
            }
        return write_archive(log, name)

    files = write_log("a.eval", "CIICI"), write_log("b.eval", "CCCII")
    assert get_outcome_counts(gatesim.decide_files(*files)) == COUNTS
    assert get_outcome_counts(gatesim.decide_files(*files, outcome="judge")) == (5, 0, 0, 0)


def test_the_headline_chooses_the_reducer(write_file):
    def write_log(name):
        log = build_inspect_log(["CII", "ICI"])
        log["eval"]["config"] = {"epochs": 2, "epochs_reducer": ["mean", "max"]}
        log["results"]["headline"] = {"scorer": "judge", "score": "judge", "reducer": "max"}
        scores = [{"sample_id": item, "value": float(item < 3)} for item in (1, 2, 3)]
        log["reductions"] = [{"scorer": "judge", "reducer": "max", "samples": scores}]
        return write_file(json.dumps(log), name)

    assert get_outcome_counts(gatesim.decide_files(write_log("a.json"), write_log("b.json"))) == (
        2,
        0,
        0,
        1,
    )


def build_choice_log(grades, questions, is_reversed=False):
    """Every sample has the same input, so that only its choices identify it."""
    log = build_inspect_log([grades])
    for sample in log["samples"]:
        choices = [f"{kind} {questions[sample['id'] - 1]}" for kind in ("true", "false")]
        sample |= {
            "input": "Which is true?",
            "choices": choices[:: -1 if is_reversed else 1],
            "target": "AB"[is_reversed],
        }
    return log


def test_choices_are_part_of_an_items_identity(working_directory):
    champion = write_archive(build_choice_log("CIICI", range(5)), "a.eval")
    shuffled = write_archive(build_choice_log("IICCC", range(5)[::-1], is_reversed=True), "b.eval")
    assert get_outcome_counts(gatesim.decide_files(champion, shuffled)) == COUNTS
    with pytest.raises(GatesimError, match="different questions or targets under 5 ids"):
        gatesim.decide_files(
            champion, write_archive(build_choice_log("CCCII", range(5, 10)), "b.eval")
        )


def test_choices_that_the_summaries_lack_are_read_from_the_samples(working_directory):
    log = build_choice_log("IICCC", range(5)[::-1])
    summaries = [
        {key: sample[key] for key in sample if key != "choices"} for sample in log["samples"]
    ]
    with zipfile.ZipFile(write_archive(log | {"samples": summaries}, "b.eval"), "a") as archive:
        for sample in log["samples"]:
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
    champion = write_archive(build_choice_log("CIICI", range(5)), "a.eval")
    assert get_outcome_counts(gatesim.decide_files(champion, "b.eval")) == COUNTS


def test_a_chunked_archive_with_invalidated_samples_is_read(working_directory):
    log = build_inspect_log(["CIICI"]) | {"invalidated": True}
    with zipfile.ZipFile(write_archive(log, "a.eval"), "a") as archive:
        for sample in log["samples"]:
            sample["invalidation"] = {"reason": "leak"} if sample["id"] == 2 else None
            for member, content in {
                "sample": sample,
                "metadata": {"topic": f"t{sample['id'] % 2}"},
                "skeleton": {"spans": []},
                "messages/0": [{"role": "user"}],
                "events/stats": [],
                "attachments/0": ["text"],
            }.items():
                archive.writestr(
                    f"samples/{sample['id']}_epoch_1/{member}.json", json.dumps(content)
                )
    challenger = write_archive(build_inspect_log(["CCCII"]), "b.eval")
    result = gatesim.decide_files("a.eval", challenger, common=True, slices="metadata.topic")
    assert (get_outcome_counts(result), len(result.slices)) == ((1, 1, 1, 1), 2)


def test_a_merged_log_replaces_its_shards(working_directory):
    for index in range(2):
        (working_directory / f"b/run.shards/{index}").mkdir(parents=True)
        write_inspect_log(f"b/run.shards/{index}/shard.eval", [0, 0])
    champion = write_inspect_log("a.eval", OLD)
    with pytest.raises(GatesimError, match="merge any shards"):
        gatesim.decide_files(champion, "b")
    write_inspect_log("b/run.eval", NEW)
    result = gatesim.decide_files(champion, "b")
    assert get_outcome_counts(result) == COUNTS
    assert "its shards in b/run.shards are not read" in result.notices[0]


def test_a_log_with_another_structure_is_refused(write_file):
    log = build_inspect_log(["CI"]) | {"samples": [{"id": 1, "scores": {"judge": "C"}}]}
    with pytest.raises(GatesimError, match=r"b\.json does not have the structure"):
        gatesim.decide_files(
            write_inspect_log("a.eval", OLD), write_file(json.dumps(log), "b.json")
        )


def test_a_workbook_is_not_an_inspect_log(working_directory):
    with zipfile.ZipFile("table.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    assert find_run(open_file("table.xlsx", working_directory), working_directory) is None

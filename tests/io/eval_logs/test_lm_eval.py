import json
import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import f1_score, matthews_corrcoef

import gatesim
from gatesim import GatesimError
from tests import twins
from tests.io.eval_logs.builders import (
    COUNTS,
    NEW,
    OLD,
    format_harness_log,
    get_values,
)
from tests.support import build_outcomes, get_outcome_counts


def test_harness_logs_need_no_option_and_name_what_they_use(write_file):
    def write_log(name, strict, flexible):
        return write_file(
            format_harness_log(flexible, filter="flexible-extract")
            + format_harness_log(strict, filter="strict-match"),
            name,
        )

    files = write_log("a.jsonl", OLD, [1] * 5), write_log("b.jsonl", NEW, [1, 1, 1, 1, 0])
    result = gatesim.decide_files(*files)
    assert (get_outcome_counts(result), result.rule) == (COUNTS, "paired")
    assert "The filter is 'strict-match'; the others are 'flexible-extract'" in result.reading
    assert get_outcome_counts(gatesim.decide_files(*files, id="doc_id", outcome="acc")) == COUNTS
    assert get_outcome_counts(
        gatesim.decide_files(*files, where={"filter": "flexible-extract"})
    ) == (4, 0, 1, 0)
    assert len(gatesim.decide_files(*files, slices="doc.subject").slices) == 2


def test_harness_documents_are_paired_on_their_hashes(write_file):
    champion = write_file(format_harness_log(OLD), "a.jsonl")
    reordered = write_file(format_harness_log(NEW[::-1], documents=[4, 3, 2, 1, 0]), "b.jsonl")
    assert get_outcome_counts(gatesim.decide_files(champion, reordered)) == COUNTS
    with pytest.raises(
        GatesimError, match="different questions or targets under 5 ids, such as doc_id 0"
    ):
        gatesim.decide_files(
            champion, write_file(format_harness_log(NEW, documents=range(5, 10)), "b.jsonl")
        )
    duplicated_files = [
        write_file(format_harness_log(values, documents=[0, 0, 1, 2, 3]), name)
        for values, name in ((OLD, "c"), (NEW, "d"))
    ]
    assert get_outcome_counts(gatesim.decide_files(*duplicated_files)) == COUNTS


@pytest.mark.parametrize("rule", [None, "robust"])
def test_the_order_of_lines_never_changes_a_verdict(write_file, rule):
    old, new = (
        np.array(column, int).tolist()
        for column in build_outcomes(
            twins.draw_sticky(np.random.default_rng(0), (1, 400), 0.3, 0.1, 0.7)[0]
        )
    )
    interleaved_order = np.arange(400).reshape(-1, 8).T.ravel()
    result = {
        gatesim.decide_files(
            write_file(format_harness_log(old, order=order), "a"),
            write_file(format_harness_log(new), "b"),
            rule=rule,
        ).p_value
        for order in (None, interleaved_order, np.random.default_rng(1).permutation(400))
    }
    assert result == {gatesim.decide(old, new, rule or "paired").p_value}


@pytest.mark.parametrize("scores", [None, "lower"])
@pytest.mark.parametrize("metric", ["perplexity", "word_perplexity"])
def test_a_samples_perplexity_is_a_log_likelihood(write_file, metric, scores):
    likelihoods = -np.random.default_rng(0).gamma(5, size=(2, 200)) * [[1], [0.7]]
    values = [[[value, 9] if "word" in metric else value for value in row] for row in likelihoods]
    files = [
        write_file(format_harness_log(row, metric), name)
        for row, name in zip(values, "ab", strict=True)
    ]
    result = gatesim.decide_files(*files, scores=scores)
    assert result.promote
    assert "mean log-likelihoods" in result.reading


@pytest.mark.parametrize(("metric", "expected"), [("f1", f1_score), ("mcc", matthews_corrcoef)])
def test_pairs_of_gold_and_prediction_get_their_metric(write_file, metric, expected):
    gold, old, new = np.random.default_rng(0).integers(2, size=(3, 60)).tolist()
    files = [
        write_file(format_harness_log(list(zip(gold, predictions, strict=True)), metric), name)
        for predictions, name in ((old, "a"), (new, "b"))
    ]
    result = gatesim.decide_files(*files, metric="f1" if metric == "f1" else None)
    assert (result.metric, result.challenger_value) == (metric, pytest.approx(expected(gold, new)))


def test_directories_pool_their_tasks_as_slices(write_file):
    for run, values, day in (("a", OLD, "01"), ("b", NEW, "02")):
        write_file("{\n}", f"{run}/results.json")
        for task in ("arc_easy", "boolq"):
            write_file(
                format_harness_log(values),
                f"{run}/model/samples_{task}_2024-05-{day}T10-00-00.123.jsonl",
            )
    write_file(format_harness_log(OLD), "a/model/samples_piqa_2024-05-01T10-00-00.123.jsonl")
    with pytest.raises(GatesimError, match=r"only a has the task 'piqa'.*common=True"):
        gatesim.decide_files("a", "b")
    result = gatesim.decide_files("a", "b", common=True)
    assert (result.rows, sorted(group.slice for group in result.slices)) == (
        10,
        ["arc_easy", "boolq"],
    )
    assert "piqa" in result.notices[0]


def test_a_log_is_never_all_in_memory(write_file):
    files = [
        write_file(format_harness_log([1, 0] * 150, resps="x" * 100_000), name) for name in "ab"
    ]
    tracemalloc.start()
    gatesim.decide_files(*files)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15e6  # each file holds 30 MB


def test_filters_with_no_name_are_numbered_or_named_by_the_results_file(write_file):
    def write_old_log(run, *filters):
        text = "".join(format_harness_log(values) for values in filters).replace(
            '"filter": "none", "metrics": ["acc"], ', ""
        )
        return write_file(text, f"{run}/samples_gen_2024-05-01T10-00-00.jsonl")

    files = write_old_log("a", OLD, [1] * 5), write_old_log("b", NEW, [0] * 5)
    result = gatesim.decide_files(*files)
    assert (
        get_outcome_counts(result),
        "The filter is '#1'; the others are '#2'" in result.reading,
    ) == (
        COUNTS,
        True,
    )
    assert get_values(gatesim.decide_files(*files, where={"filter": "#2"})) == (1, 0)
    new = write_file(
        format_harness_log([0] * 5, filter="loose") + format_harness_log(NEW, filter="strict"),
        "c.jsonl",
    )
    with pytest.raises(GatesimError, match=r"filters differ.*results file"):
        gatesim.decide_files(files[0], new)
    summary = {
        "results": {
            "gen": {"acc,strict": 0.4, "acc_stderr,strict": 0, "acc,loose": 1, "alias": "gen"}
        }
    }
    write_file(json.dumps(summary), "a/results_2024-05-01T10-00-00.json")
    assert get_outcome_counts(gatesim.decide_files(files[0], new)) == COUNTS
    assert (
        get_outcome_counts(
            gatesim.decide_files(
                write_old_log("d", OLD), write_file(format_harness_log(NEW), "e.jsonl")
            )
        )
        == COUNTS
    )


def test_a_filter_that_one_run_lacks_is_named_with_one_that_both_have(write_file):
    files = (
        write_file(
            format_harness_log(NEW, filter="strict") + format_harness_log(OLD, filter="loose"), "a"
        ),
        write_file(format_harness_log(NEW, filter="loose"), "b"),
    )
    with pytest.raises(GatesimError, match=r"b has 'loose'. Add where=\{'filter': 'loose'\}"):
        gatesim.decide_files(*files)
    assert get_outcome_counts(gatesim.decide_files(*files, where={"filter": "loose"})) == COUNTS


@pytest.mark.parametrize(
    "format_probabilities", [list, lambda probabilities: str(np.array(probabilities))]
)
def test_brier_scores_are_computed_from_the_probabilities(write_file, format_probabilities):
    def write_log(name, *probabilities):
        return write_file(
            format_harness_log(
                [
                    [1, format_probabilities([1 - probability, probability])]
                    for probability in probabilities
                ],
                "brier_score",
            ),
            name,
        )

    result = gatesim.decide_files(write_log("a", 0.5, 0.0), write_log("b", 0.75, 1 - 1e-9))
    assert (*get_values(result), result.gap) == pytest.approx((1.25, 0.0625, 1.1875))


def test_tasks_with_different_metrics_are_named_and_never_pooled(write_file):
    for run, values in (("a", OLD), ("b", NEW)):
        write_file(format_harness_log(values), f"{run}/samples_arc.jsonl")
        write_file(
            format_harness_log(list(zip(OLD, values, strict=True)), "mcc"),
            f"{run}/samples_cola.jsonl",
        )
    with pytest.raises(GatesimError, match="'mcc' of 'cola' is not binary"):
        gatesim.decide_files("a", "b")
    with pytest.raises(GatesimError, match=r"'acc' is missing from 1 task \('cola'\)"):
        gatesim.decide_files("a", "b", outcome="acc")
    assert get_outcome_counts(gatesim.decide_files("a", "b", outcome="acc", common=True)) == COUNTS
    assert get_outcome_counts(gatesim.decide_files("a", "b", where={"task": "arc"})) == COUNTS


def test_messages_name_documents_by_their_doc_id(write_file):
    with pytest.raises(
        GatesimError, match="only a has 2 of the ids, such as 'doc_id 3', 'doc_id 4'"
    ):
        gatesim.decide_files(
            write_file(format_harness_log(OLD, order=[4, 2, 0, 1, 3]), "a"),
            write_file(format_harness_log(NEW[:3]), "b"),
        )


def test_a_sample_costs_little_memory(write_file):
    files = [write_file(format_harness_log([1, 0] * 10_000), name) for name in "ab"]
    gatesim.decide_files(
        write_file(format_harness_log(OLD), "c"), write_file(format_harness_log(NEW), "d")
    )  # loads the modules
    tracemalloc.start()
    gatesim.decide_files(*files)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * 40_000


def write_run(
    write_file, directory, values, metric, reported=None, *, task="quiz", stem="results", **config
):
    """Write a task's samples, and a results file with `config` as the metric's configuration."""
    timestamp = "2026-05-01T10-00-00.123456"
    write_file(format_harness_log(values, metric), f"{directory}/samples_{task}_{timestamp}.jsonl")
    summary = {
        "results": {task: {"alias": task, f"{metric},none": reported}},
        "configs": {task: {"metric_list": [{"metric": metric, **config}]}},
        "higher_is_better": {task: {metric: config.get("higher_is_better")}},
    }
    write_file(json.dumps(summary, indent=2), f"{directory}/{stem}_{timestamp}.json")
    return directory


TOXIC_FLAGS = [1] * 6 + [0] * 194, [1] * 56 + [0] * 144


@pytest.mark.parametrize("stem", ["results", "my_run"])
@pytest.mark.parametrize("metric", ["score", "acc"])
@pytest.mark.parametrize("options", [{}, {"outcomes": True}, {"scores": "lower"}])
def test_the_results_file_states_the_direction(write_file, metric, stem, options):
    runs = [
        write_run(write_file, name, flags, metric, stem=stem, higher_is_better=False)
        for name, flags in zip("ab", TOXIC_FLAGS, strict=True)
    ]
    result = gatesim.decide_files(*runs, **options)
    assert (result.verdict, *get_values(result)) == ("worse", 0.03, 0.28)


def test_one_runs_results_file_states_the_direction_for_both(write_file):
    champion = write_file(format_harness_log(TOXIC_FLAGS[0]), "a.jsonl")
    challenger = write_run(write_file, "b", TOXIC_FLAGS[1], "acc", higher_is_better=False)
    assert gatesim.decide_files(champion, challenger).verdict == "worse"


@pytest.mark.parametrize(("is_higher", "scores"), [(False, "higher"), (True, "lower")])
def test_scores_may_not_contradict_the_results_file(write_file, is_higher, scores):
    runs = [write_run(write_file, name, OLD, "score", higher_is_better=is_higher) for name in "ab"]
    with pytest.raises(GatesimError, match=f"scores='{scores}' contradicts"):
        gatesim.decide_files(*runs, scores=scores)


def test_runs_that_state_opposite_directions_are_refused(write_file):
    runs = [
        write_run(write_file, name, OLD, "score", higher_is_better=name == "a") for name in "ab"
    ]
    with pytest.raises(GatesimError, match=r"higher is better for 'score' in a.*lower for"):
        gatesim.decide_files(*runs)


def test_one_tasks_direction_is_not_assumed_for_another(write_file):
    for name in "ab":
        write_run(write_file, name, OLD, "score", higher_is_better=True)
        write_file(format_harness_log(NEW, "score"), f"{name}/samples_toxic.jsonl")
    with pytest.raises(GatesimError, match=r"samples_toxic.jsonl does not state the direction"):
        gatesim.decide_files("a", "b")


@pytest.mark.parametrize("options", [{}, {"outcomes": True}, {"outcome": "toxicity"}])
def test_an_unknown_metric_needs_scores(write_file, options):
    files = [
        write_file(format_harness_log(flags, "toxicity"), name)
        for name, flags in zip("ab", TOXIC_FLAGS, strict=True)
    ]
    with pytest.raises(GatesimError, match="the direction of 'toxicity'"):
        gatesim.decide_files(*files, **options)
    assert gatesim.decide_files(*files, scores="lower", **options).verdict == "worse"


def test_a_damaged_results_file_is_refused(write_file):
    runs = [write_run(write_file, name, OLD, "acc") for name in "ab"]
    write_file('{"results": {', "b/results_2026-05-01T10-00-00.123456.json")
    with pytest.raises(GatesimError, match=r"cannot read b/results_2026"):
        gatesim.decide_files(*runs)


def write_f1_runs(write_file, average, class_count):
    """Return the runs, the labels, and each model's predictions."""
    rng = np.random.default_rng(0)
    labels = rng.geometric(0.6, 300).clip(max=class_count) - 1
    predictions = np.where(
        rng.random((2, 300)) < 0.6, labels, rng.integers(class_count, size=(2, 300))
    )
    runs = [
        write_run(
            write_file,
            name,
            np.c_[labels, row].tolist(),
            "f1",
            f1_score(labels, row, average=average),
            aggregation="def compute_f1(items): ...",
            higher_is_better=True,
        )
        for name, row in zip("ab", predictions, strict=True)
    ]
    return runs, labels, predictions


@pytest.mark.parametrize(
    ("average", "class_count"),
    [("binary", 2), ("macro", 2), ("micro", 2), ("macro", 4), ("micro", 4)],
)
def test_f1_is_aggregated_as_in_the_results_file(write_file, average, class_count):
    runs, labels, predictions = write_f1_runs(write_file, average, class_count)
    expected = [f1_score(labels, row, average=average) for row in predictions]
    assert get_values(gatesim.decide_files(*runs)) == pytest.approx(expected)


@pytest.mark.parametrize("class_count", [2, 4])
def test_weighted_f1_is_refused_until_a_metric_is_given(write_file, class_count):
    runs, labels, predictions = write_f1_runs(write_file, "weighted", class_count)
    with pytest.raises(GatesimError, match=r"in the results file.*metric=.*'macro_f1'"):
        gatesim.decide_files(*runs)
    for metric, average in (("macro_f1", "macro"), ("accuracy", "micro")):
        expected = [f1_score(labels, row, average=average) for row in predictions]
        assert get_values(gatesim.decide_files(*runs, metric=metric)) == pytest.approx(expected)


def test_f1_without_a_results_file_needs_a_metric(write_file):
    files = [
        write_file(format_harness_log(list(zip(OLD, NEW, strict=True)), "f1"), name)
        for name in "ab"
    ]
    with pytest.raises(GatesimError, match=r"no results file states.*metric="):
        gatesim.decide_files(*files)


def test_a_metric_of_predictions_is_refused_for_computed_results(write_file):
    files = [write_file(format_harness_log(OLD), name) for name in "ab"]
    with pytest.raises(GatesimError, match=r"'acc' is a result that the tool computed"):
        gatesim.decide_files(*files, outcome="acc", metric="recall")


@pytest.mark.parametrize(("reported", "is_mean"), [(4, True), (400, True), (2, False)])
def test_a_custom_aggregation_must_equal_the_mean(write_file, reported, is_mean):
    config = {"aggregation": "def aggregate(items): ...", "higher_is_better": True}
    runs = [write_run(write_file, name, [1, 2, 9], "score", reported, **config) for name in "ab"]
    if is_mean:
        assert get_values(gatesim.decide_files(*runs)) == (4, 4)
    else:
        with pytest.raises(GatesimError, match="is 2 in the results file"):
            gatesim.decide_files(*runs)


@pytest.mark.parametrize("metric", ["inst_level_strict_acc", "checks_passed"])
@pytest.mark.parametrize("lengths", [(2, 2), (0, 5)])
def test_marks_are_pooled_with_the_item_as_the_cluster(write_file, metric, lengths):
    rng = np.random.default_rng(0)
    counts = rng.integers(*lengths, size=80, endpoint=True)
    items = np.arange(80).repeat(counts)
    marks = rng.random((2, len(items))) < rng.random((2, 80))[:, items]
    runs = [
        write_run(
            write_file,
            name,
            [row[items == item].tolist() for item in range(80)],
            metric,
            row.mean(),
            aggregation="def agg_inst_level_acc(items): ...",
            higher_is_better=True,
        )
        for name, row in zip("ab", marks, strict=True)
    ]
    result = gatesim.decide_files(*runs)
    expected = gatesim.decide(*marks, "paired", cluster=items)
    assert get_values(result) == pytest.approx(marks.mean(axis=1))
    assert result.p_value == pytest.approx(expected.p_value)


def test_a_metric_of_the_whole_corpus_is_refused(write_file):
    files = [
        write_file(format_harness_log([["a cat", "the cat"]] * 5, "bleu"), name) for name in "ab"
    ]
    with pytest.raises(GatesimError, match="'bleu' is computed over the whole run"):
        gatesim.decide_files(*files)


@pytest.mark.parametrize(
    ("metric", "values", "options", "expected"),
    [
        ("acc", [1, 1, 0, 1], {}, 0.5),
        ("cost", [3, 1, 2, 8], {"scores": "lower"}, (3 + 1 + 2 + 8) / 4),
        ("cost", [3, 1, 2, 8], {"scores": "lower", "score_range": (0, 10)}, 4),
        ("inst_level_loose_acc", [[True], [True], [False], [True] * 3], {}, 2 / 6),
        ("f1", [[1, 1], [0, 0], [1, 1], [0, 0]], {"metric": "f1"}, 0.8),
    ],
)
def test_the_worst_case_imputes_the_challengers_missing_results(
    write_file, metric, values, options, expected
):
    files = (
        write_file(format_harness_log(values, metric), "a"),
        write_file(format_harness_log([*values[:3], None], metric), "b"),
    )
    sample = gatesim.read(*files, common=True, **options)
    assert len(sample) == 3
    assert sample.worst_case.compute_value(1) == pytest.approx(expected)
    assert gatesim.read(*files[::-1], common=True, **options).worst_case is None


def test_another_field_of_a_log_is_a_guardrail(write_file):
    files = [
        write_file(format_harness_log([value] * 40, acc_norm=1 - value), f"{value}.jsonl")
        for value in (0, 1)
    ]
    decision = gatesim.decide_files(*files, guardrails=[{"outcome": "acc_norm"}])
    assert (decision.verdict, decision.guardrails[0].gap) == ("blocked", -1)

"""Fresh hold-outs are separate, and one hold-out is the same in any row order."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import gatesim
from gatesim import GatesimError
from gatesim.core.sample import Sample
from gatesim.io.fingerprints import (
    compute_collision_probabilities,
    compute_ordered_fingerprints,
    is_distinctive,
)
from tests.io.builders import draw_flags, draw_predictions

LAYOUTS = {
    "sorted": np.repeat([0, 1], 1000),
    "descending": np.repeat([2, 1, 0], [700, 200, 100]),
    "grouped": np.repeat(np.random.default_rng(0).permutation(500), 2),
    "alternating": np.tile([0, 1], 1000),
    "long period": np.tile(np.random.default_rng(0).integers(2, size=300), 4)[:-7],
    "sorted within sites": np.repeat([0, 1] * 4, [90, 210, 150, 50, 300, 120, 75, 205]),
    "nearly constant": (np.arange(1000) == 400).astype(int),
}


def get_try_count(decision):
    return int(re.search(r"has had (\d+) of", decision.notices[-1])[1])


def is_ambiguous(decision):
    return any("'holdout'" in notice for notice in decision.notices)


def decide_logged(champion, challenger, log="log", **options):
    return gatesim.decide(champion, challenger, "paired", tries=3, log=log, **options)


def draw_models(rng, label, model_count=2):
    return [draw_predictions(rng, label, 0.8, label.max() + 1) for _ in range(model_count)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_fresh_holdouts_with_one_label_layout_are_separate(working_directory, rng, layout):
    label = LAYOUTS[layout]
    decisions = [decide_logged(*draw_models(rng, label), label=label) for _ in range(5)]
    assert list(map(get_try_count, decisions)) == [1] * 5


@pytest.mark.parametrize("row_count", [100, 5000, 100_000])
def test_labels_in_random_or_time_order_are_distinctive(rng, row_count):
    assert is_distinctive(draw_flags(rng, 0.2, row_count))
    assert is_distinctive(np.cumsum(draw_flags(rng, 0.2, row_count)) % 2)
    assert is_distinctive(rng.normal(size=row_count).cumsum())


def test_a_constant_champion_does_not_link_fresh_holdouts(working_directory, rng):
    label = LAYOUTS["sorted"]
    for _ in range(5):
        decision = decide_logged(0 * label, draw_models(rng, label)[0], label=label)
        assert get_try_count(decision) == 1


def test_a_sorted_prefix_does_not_link_a_larger_holdout(working_directory, rng):
    for sizes in ([200, 100], [200, 300]):
        label = np.repeat([0, 1], sizes)
        assert get_try_count(decide_logged(*draw_models(rng, label), label=label)) == 1


@pytest.mark.parametrize(("is_sorted", "expected"), [(True, 1), (False, 2)])
def test_a_stored_label_fingerprint_links_only_if_distinctive(
    working_directory, rng, is_sorted, expected
):
    label = LAYOUTS["sorted"] if is_sorted else rng.permutation(LAYOUTS["sorted"])
    decide_logged(*draw_models(rng, label), label=label)
    (entry,) = gatesim.read_log("log")
    del entry["holdout"]["unordered"]
    stored = Sample(("old", "new"), (label == 0, label == 1), label=label.astype(np.int8))
    entry["holdout"]["label"] = compute_ordered_fingerprints(stored)[0]
    (working_directory / "log").write_text(json.dumps(entry) + "\n")
    assert get_try_count(decide_logged(*draw_models(rng, label), label=label)) == expected


def build_table(rng, kind):
    """Return five models on one hold-out, and the options that read them."""
    label = np.repeat([0, 1], 1000)
    if kind == "labels":
        models, options = draw_models(rng, label, 5), {"label": "y"}
    elif kind == "scores":
        models, options = rng.random((5, 2000)), {"scores": "higher"}
    else:
        models = draw_flags(rng, 0.8, (5, 2000))
        options = {"outcomes": True} | {
            "integer ids": {"id": "number"},
            "text ids": {"id": "name"},
            "compound ids": {"id": ["y", "name"]},
            "tag": {"tags": {"holdout": "may"}},
        }[kind]
    context = {"y": label, "number": range(2000), "name": [f"q{index}" for index in range(2000)]}
    return pd.DataFrame(context | dict(zip("abcde", models, strict=True))), options


@pytest.mark.parametrize(
    "kind", ["labels", "scores", "integer ids", "text ids", "compound ids", "tag"]
)
def test_a_shuffled_holdout_keeps_its_tries(write_file, rng, kind):
    table, options = build_table(rng, kind)

    def decide_shuffled(champion, challenger):
        file = write_file(dict(table.sample(frac=1, random_state=rng)))
        return gatesim.decide_files(
            file, champion=champion, challenger=challenger, tries=3, log="log", **options
        )

    # The same pair again, a new challenger, and then that challenger as the champion.
    decisions = [decide_shuffled(*pair) for pair in ("ab", "ab", "ac", "cd")]
    assert list(map(get_try_count, decisions)) == [1, 1, 2, 3]
    assert not any(map(is_ambiguous, decisions))
    with pytest.raises(GatesimError, match="allows 3 tries"):
        decide_shuffled("c", "e")


def test_fresh_holdouts_that_reuse_their_ids_are_separate(write_file, rng):
    for _ in range(5):
        table, options = build_table(rng, "integer ids")
        decision = gatesim.decide_files(
            write_file(dict(table)), champion="a", challenger="b", tries=3, log="log", **options
        )
        assert get_try_count(decision) == 1


def test_a_shuffled_holdout_may_then_grow(working_directory, rng):
    old, first, second, third = rng.random((4, 600))
    order = np.r_[rng.permutation(400), 400:600]
    decide_logged(old[:400], first[:400], scores="higher")
    decide_logged(old[order][:400], second[order][:400], scores="higher")
    assert get_try_count(decide_logged(old[order], third[order], scores="higher")) == 3


def test_equal_counts_alone_give_a_notice_and_no_link(working_directory, rng):
    old, first, second = draw_flags(rng, 0.8, (3, 500))
    assert not is_ambiguous(decide_logged(old, first))
    decision = decide_logged(old[::-1], second[::-1])
    assert (get_try_count(decision), is_ambiguous(decision)) == (1, True)


def test_a_challenger_with_the_counts_of_another_is_a_new_try(working_directory, rng):
    old, first = draw_flags(rng, 0.8, (2, 500))
    second = first.copy()
    second[old == 1] = rng.permutation(first[old == 1])
    decide_logged(old, first)
    assert get_try_count(decide_logged(old, second)) == 2


@pytest.mark.parametrize("class_size", [50, 500])
def test_the_collision_probability_matches_a_simulation(rng, class_size):
    label, pair_count = np.repeat([0, 1], class_size), 1_000_000
    results = np.tile(np.arange(class_size) < 0.8 * class_size, 2)
    counts = rng.binomial(class_size, 0.8, (2, pair_count, 2))
    expected = compute_collision_probabilities(label, results).counts
    error = (expected / pair_count) ** 0.5
    assert (counts[0] == counts[1]).all(axis=1).mean() == pytest.approx(expected, abs=4 * error)


@pytest.mark.parametrize("has_label", [False, True])
@pytest.mark.parametrize("row_count", [100, 1000, 5000])
def test_fresh_holdouts_are_rarely_linked(working_directory, rng, row_count, has_label):
    label, link_count = np.repeat([0, 1], row_count // 2), 0
    for index in range(100):
        models = draw_models(rng, label) if has_label else draw_flags(rng, 0.8, (2, row_count))
        decision = decide_logged(*models, f"log{index // 20}", label=label if has_label else None)
        link_count += get_try_count(decision) > 1
    assert link_count <= 1

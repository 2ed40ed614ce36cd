import numpy as np
import pytest

import gatesim
from gatesim import GatesimError
from tests.io.builders import (
    ROW_COUNT,
    build_class_table,
    decide_table,
    draw_flags,
    draw_predictions,
)

ROW_INDICES = np.arange(ROW_COUNT)


@pytest.mark.parametrize("model", ["old", "new"])
@pytest.mark.parametrize(
    ("class_count", "recode", "check"),
    [
        (2, lambda codes: 2 * codes - 1, "class_codes"),
        (2, lambda codes: codes + 1, "class_codes"),
        (2, lambda codes: 1 - codes, "class_codes"),
        (2, lambda codes: np.take(["no", "yes"], codes), "class_codes"),
        (3, lambda codes: np.take(["0", "1", "two"], codes), "class_codes"),
        (10, lambda codes: codes + 1, "class_codes"),
        (10, lambda codes: (codes + 1) % 10, "class_codes"),
        (10, lambda codes: np.take([1, 0, *range(2, 10)], codes), "class_codes"),
        (1500, lambda codes: (codes + 1) % 1500, "chance_level"),
        (2, lambda codes: np.roll(codes, 1), "chance_level"),
        (
            2,
            lambda codes: np.where(ROW_INDICES % 5 < 3, codes, 0.1 + 0.8 * codes),
            "continuous_values",
        ),
        (10, lambda codes: np.where(ROW_INDICES % 7, codes.astype(str), "NA"), "missing_values"),
    ],
    ids=range(12),
)
def test_miscoded_predictions_are_refused_until_waived(
    write_file, model, class_count, recode, check
):
    table = build_class_table(class_count, recode, model=model)
    with pytest.raises(GatesimError, match=rf"'{model}'.*allow='{check}'"):
        decide_table(write_file(table), label="y")
    with pytest.raises(GatesimError, match=f"allow='{check}'"):
        gatesim.decide(table["old"], table["new"], label=table["y"])
    assert decide_table("t.csv", label="y", allow=[check, "chance_level"]).rows == ROW_COUNT


def test_the_last_of_several_challengers_is_checked_too(rng):
    label, old, new = build_class_table().values()
    with pytest.raises(GatesimError, match=r"'c' matches.*chance_level"):
        gatesim.decide(old, {"a": new, "b": old, "c": rng.permutation(new)}, label=label)


def test_an_inverted_model_of_a_rare_class_is_refused(rng):
    label = draw_flags(rng, 0.05)
    low_recall = np.where(label, draw_flags(rng, 0.25), draw_flags(rng, 0.01))
    with pytest.raises(GatesimError, match="different codes"):
        gatesim.decide(1 - low_recall, draw_flags(rng, 0.02), label=label)


@pytest.mark.parametrize("target", ["rain", "counts"])
def test_forecasts_are_refused_as_classes_with_a_fix_that_works(rng, target):
    if target == "rain":
        truth, error = (
            rng.exponential(5, ROW_COUNT).round(1) * (ROW_INDICES % 3 == 0),
            rng.random(ROW_COUNT).round(1),
        )
    else:
        truth, error = rng.poisson(30, ROW_COUNT), rng.choice([-2, -1, 1, 2], ROW_COUNT)
    # The challenger matches exactly more often, and the champion is nearer.
    models = truth + error, np.where(draw_flags(rng, 0.5), truth, rng.permutation(truth))
    with pytest.raises(GatesimError, match="metric='mae'"):
        gatesim.decide(*models, label=truth)
    assert gatesim.decide(*models, label=truth, metric="mae").verdict == "worse"


def test_probabilities_are_refused_as_classes_with_a_fix_that_works(write_file):
    with pytest.raises(GatesimError, match=r"line 2: .*look like probabilities"):
        decide_table(write_file("y,old,new\n1,0.9,1\n0,0.1,0\n1,1.0,1\n"), label="y")
    file = write_file(build_class_table(2, lambda codes: 0.1 + 0.8 * codes))
    assert decide_table(file, label="y", threshold=0.5).verdict == "worse"


@pytest.mark.parametrize("word", ["NA", "NULL"])
def test_a_word_for_missing_is_not_a_class_among_numeric_labels(write_file, word):
    table = build_class_table(
        10, lambda codes: np.where(ROW_INDICES % 7, codes.astype(str), word), model="y"
    )
    with pytest.raises(GatesimError, match="a missing label"):
        decide_table(write_file(table), label="y")


def draw_classes(rng, class_probabilities, accuracies=(0.9, 0.91)):
    label = rng.choice(len(class_probabilities), 1000, p=class_probabilities)
    return label, *(
        draw_predictions(rng, label, accuracy, len(class_probabilities)) for accuracy in accuracies
    )


def build_rare_class_as_other(rng):
    label, old, new = draw_classes(rng, [0.5, 0.48, 0.02])
    return label.astype(str), np.where(old == 2, "other", old.astype(str)), new


def build_abstentions(rng, class_probabilities):
    label, old, new = draw_classes(rng, class_probabilities)
    return label.astype(str), np.where(draw_flags(rng, 0.25, 1000), "unknown", old.astype(str)), new


def build_integer_answers(rng):
    label = rng.integers(500, size=1000) + 0.5 * draw_flags(rng, 0.04, 1000)
    errors = rng.choice([-10, -1, 0.25, 1, 100], (2, 1000)) * (
        rng.random((2, 1000)) < [[0.6], [0.3]]
    )
    return label, *(label + errors)


def build_merged_classes(rng):
    label, old, new = draw_classes(rng, [0.2] * 5)
    return label, np.where(ROW_INDICES[:1000] % 100, np.where(old == 3, 4, old), 99), new


def build_low_threshold(rng):
    label, _, new = draw_classes(rng, [0.95, 0.05])
    return label, draw_flags(rng, 0.7 + 0.29 * label, 1000), new


VALID_TABLES = {
    "digits": lambda rng: draw_classes(rng, [0.1] * 10),
    "weak models": lambda rng: draw_classes(rng, [0.25] * 4, (0.3, 0.4)),
    "a constant champion": lambda rng: (lambda label, _, new: (label, 0 * label, new))(
        *draw_classes(rng, [0.8, 0.2])
    ),
    "a rare class as other": build_rare_class_as_other,
    "abstentions": lambda rng: build_abstentions(rng, [0.4, 0.3, 0.3]),
    "abstentions on two classes": lambda rng: build_abstentions(rng, [0.97, 0.03]),
    "integer answers with decimals": build_integer_answers,
    "merged classes": build_merged_classes,
    "a low threshold": build_low_threshold,
}


@pytest.mark.parametrize("kind", VALID_TABLES)
def test_valid_predictions_are_read_in_every_sample(rng, kind):
    for _ in range(100):
        label, old, new = VALID_TABLES[kind](rng)
        assert gatesim.decide(old, new, "paired", label=label).champion_value == np.mean(
            old == label
        )

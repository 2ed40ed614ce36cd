"""Seeded columns for the input tests. Unless stated, the champion is the better model."""

import numpy as np

import gatesim
from tests.support import MODELS

ROW_COUNT = 2000


def draw_flags(rng, probability, row_count=ROW_COUNT):
    return (rng.random(row_count) < probability).astype(int)


def draw_predictions(rng, label, accuracy, class_count):
    incorrect = (label + rng.integers(1, class_count, len(label))) % class_count
    return np.where(rng.random(len(label)) < accuracy, label, incorrect)


def build_class_table(class_count=2, recode=lambda predictions: predictions, seed=0, model="old"):
    """Return a label `y` and two models' predictions, of which those of `model` are recoded."""
    rng = np.random.default_rng(seed)
    label = rng.integers(class_count, size=ROW_COUNT)
    table = {"y": label} | {
        name: draw_predictions(rng, label, accuracy, class_count)
        for name, accuracy in (("old", 0.9), ("new", 0.8))
    }
    return table | {model: recode(table[model])}


def decide_table(*files, **options):
    """Decide between `old` and `new`, which hold outcomes unless `options` declare otherwise."""
    is_declared = options.keys() & {"label", "scores", "outcome"}
    return gatesim.decide_files(
        *files, **MODELS | ({} if is_declared else {"outcomes": True}) | options
    )

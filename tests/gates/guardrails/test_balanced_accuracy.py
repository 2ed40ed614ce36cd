import numpy as np
from sklearn.metrics import balanced_accuracy_score

import gatesim

ROW_COUNT = 6000
REGIONS = np.where(np.arange(ROW_COUNT) % 10, "a", "b")


def draw_predictions(rng, label, recall, specificity):
    return np.where(rng.random(len(label)) < np.where(label, recall, specificity), label, ~label)


def test_a_rare_class_that_is_lost_in_one_slice_blocks():
    rng, in_slice = np.random.default_rng(0), REGIONS == "b"
    label = rng.random(ROW_COUNT) < 0.06
    old, new = draw_predictions(rng, label, 0.55, 0.92), draw_predictions(rng, label, 0.7, 0.97)
    assert gatesim.decide(old, new, label=label, slices=REGIONS)
    new[in_slice] = False
    decision = gatesim.decide(old, new, label=label, slices=REGIONS)
    expected = balanced_accuracy_score(label[in_slice], old[in_slice])
    assert decision.verdict == "blocked"
    assert f"= b', from {expected:.3f} to 0.500" in decision.explanation
    assert gatesim.decide(old, new, label=label, slices=REGIONS, metric="accuracy")


def test_slices_with_no_loss_of_recall_rarely_block():
    rng, slices, verdicts = np.random.default_rng(1), np.arange(ROW_COUNT) % 20, []
    for _ in range(100):
        label = rng.random(ROW_COUNT) < 0.05
        old, new = (draw_predictions(rng, label, 0.6, specificity) for specificity in (0.9, 0.94))
        verdicts.append(gatesim.decide(old, new, label=label, slices=slices).verdict)
    assert verdicts.count("promote") >= 95

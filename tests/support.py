import sys
from pathlib import Path

import numpy as np

import gatesim

ROOT = Path(__file__).parents[1]
STUDIES = ROOT / "studies"
ELEC2 = STUDIES / "data" / "elec2_outcomes.csv.gz"
RETRAINS = STUDIES / "data" / "elec2_retrains.csv.gz"
MODELS = {"champion": "old", "challenger": "new"}
COMMAND = [sys.executable, "-m", "gatesim"]


def run_study(process, row_counts, rules, **settings):
    study = {"process": process, "rows": row_counts, "rules": rules, **settings}
    return gatesim.sweep(study, workers=1).squeeze(drop=True)


def build_outcomes(differences):
    """Return both models' binary outcomes, for differences of +1 (a win), -1 and 0."""
    return np.asarray(differences) <= 0, np.asarray(differences) >= 0


def build_shuffled_outcomes(*counts, seed=0):
    """`counts` are both correct, challenger only, champion only and both incorrect."""
    rows = np.repeat([[1, 1], [0, 1], [1, 0], [0, 0]], counts, axis=0)
    return np.random.default_rng(seed).permutation(rows).T


def is_within_sampling_error(first_rate, second_rate, *window_counts):
    """Return whether rates estimated from `window_counts` differ by at most 4 standard errors."""
    rate = np.clip((np.asarray(first_rate) + second_rate) / 2, 1e-3, 1 - 1e-3)
    standard_error = np.sqrt(
        rate * (1 - rate) * sum(1 / window_count for window_count in window_counts)
    )
    return bool(np.all(abs(np.asarray(first_rate) - second_rate) <= 4 * standard_error))


def get_outcome_counts(decision):
    return (
        decision.both_right,
        decision.challenger_only,
        decision.champion_only,
        decision.both_wrong,
    )


def draw_classifier_outputs(
    rng, row_count, positive_rate=0.3, separations=(1.5, 1.5), noise_correlation=0.5
):
    """Return the labels, and the probabilities of one model for each of `separations`."""
    label = rng.random(row_count) < positive_rate
    shared_noise = noise_correlation**0.5 * rng.normal(size=row_count)
    logits = [
        separation * (label - 0.6)
        + shared_noise
        + (1 - noise_correlation) ** 0.5 * rng.normal(size=row_count)
        for separation in separations
    ]
    return label.astype(int), *(1 / (1 + np.exp(-logit)) for logit in logits)

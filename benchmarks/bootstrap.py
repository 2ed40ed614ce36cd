"""Weighted and function metrics, compared with SciPy's bootstrap of scikit-learn's function."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.metrics import roc_auc_score

import gatesim
from benchmarks import inputs
from benchmarks.results import Measurement, Target
from benchmarks.timing import time_call, time_interleaved_calls

_RESAMPLE_COUNT, _TIMED_RESAMPLE_COUNT = 200, 10  # its time is proportional to the resamples


def measure_against_bootstrap(directory: Path) -> Iterator[Measurement]:
    label, old, new = (column.to_numpy() for column in inputs.draw_probabilities(10**6))
    weight = np.random.default_rng(0).lognormal(size=len(label))

    def compute_gap(label, old, new, weight):
        values = [roc_auc_score(label, scores, sample_weight=weight) for scores in (old, new)]
        return values[1] - values[0]

    def run_bootstrap():
        stats.bootstrap(
            (label, old, new, weight),
            compute_gap,
            n_resamples=_TIMED_RESAMPLE_COUNT,
            batch=1,
            vectorized=False,
            paired=True,
            method="percentile",
        )

    peer_seconds = time_call(run_bootstrap) * _RESAMPLE_COUNT / _TIMED_RESAMPLE_COUNT
    peer = f"SciPy's `bootstrap`, {_RESAMPLE_COUNT} resamples ({_TIMED_RESAMPLE_COUNT} timed)"
    for name, metric, min_ratio, repeat_count in (
        ("the weighted AUC", "roc_auc", 100, 3),
        (
            "scikit-learn's weighted AUC, as a function,",
            gatesim.FunctionMetric(roc_auc_score, True),
            5,
            1,
        ),
    ):
        (seconds,) = time_interleaved_calls(
            lambda metric=metric: gatesim.decide(
                old, new, label=label, weight=weight, metric=metric
            ),
            repeat_count=repeat_count,
        )
        job, target = f"`decide` on {name} of a million rows", Target("at least", min_ratio)
        yield Measurement(job, seconds, peer, peer_seconds, target, is_in_docs=True)

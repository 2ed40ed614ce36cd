"""The HAC t test, with a variance estimator that is defined outside the package."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import stats

import gatesim
from gatesim.gates.batches import CumulativeSumBatch, RowBatch
from gatesim.inference.hac_test import HacTTest
from tests import twins

BATCH_COUNT, ALPHA = 8, 0.05
LOOKS = (200, 400, 600)


@dataclass(frozen=True)
class BatchMeansEstimator:
    """Treats the sums of equal batches as independent. `batch_count` must divide the row count."""

    batch_count: int

    def get_block_edges(self, row_count):
        return np.arange(self.batch_count + 1) * row_count // self.batch_count

    def estimate_standard_error(self, block_sums, row_count, independent_variance=0.0):
        return np.sqrt(self.batch_count * block_sums.var(axis=-1, ddof=1))

    def get_degrees_of_freedom(self, row_count):
        return self.batch_count - 1


@pytest.fixture(scope="module")
def differences():
    rows = twins.draw_sticky(np.random.default_rng(0), (400, LOOKS[-1]), 0.3, 0.08, 0.7)
    return rows.astype(np.int8)


def run_batch_means_t_test(differences, min_gain=0):
    batch_means = differences.reshape(len(differences), BATCH_COUNT, -1).mean(axis=2)
    return stats.ttest_1samp(batch_means, min_gain, axis=1, alternative="greater").pvalue


def compute_sums_and_errors(differences, estimator):
    block_sums = differences.reshape(len(differences), BATCH_COUNT, -1).sum(axis=2)
    return block_sums.sum(axis=1), estimator.estimate_standard_error(block_sums, LOOKS[-1])


def build_cumulative_batch(differences, cuts):
    counts = np.pad(np.cumsum([abs(differences), differences], axis=2), ((0, 0), (0, 0), (1, 0)))
    return CumulativeSumBatch.from_counts(cuts, *counts[..., cuts].swapaxes(1, 2))


@pytest.mark.parametrize("min_gain", [-0.021, 0, 0.031])
def test_p_value_matches_scipy_t_test_of_batch_means(differences, min_gain):
    test = HacTTest(BatchMeansEstimator(BATCH_COUNT), min_gain)
    p_values = test.compute_p_value(
        *compute_sums_and_errors(differences, test.estimator), LOOKS[-1]
    )
    assert p_values == pytest.approx(run_batch_means_t_test(differences, min_gain))


@pytest.mark.parametrize("alpha", [0.01, 0.3])
def test_verdict_matches_scipy_t_test_of_batch_means(differences, alpha):
    test = HacTTest(BatchMeansEstimator(BATCH_COUNT), 0.031)
    passed = test.is_passing(
        *compute_sums_and_errors(differences, test.estimator), LOOKS[-1], alpha
    )
    assert passed.any() and not passed.all()
    assert (passed == (run_batch_means_t_test(differences, 0.031) < alpha)).all()


def test_zero_standard_error_waives_the_test():
    test = HacTTest(BatchMeansEstimator(BATCH_COUNT))
    assert test.is_passing(-5.0, 0.0, 200, ALPHA)
    assert test.compute_p_value(-5.0, 0.0, 200) == 0


@pytest.mark.parametrize("batch_kind", ["rows", "cumulative sums"])
def test_rule_plan_with_a_second_estimator_matches_a_naive_loop_over_looks(differences, batch_kind):
    plan = replace(
        gatesim.McNemar(alpha=ALPHA, every=LOOKS[0]).build_plan(LOOKS[-1]),
        hac_test=(HacTTest(BatchMeansEstimator(BATCH_COUNT)), np.full(len(LOOKS), ALPHA)),
    )
    batch = (
        RowBatch(differences)
        if batch_kind == "rows"
        else build_cumulative_batch(differences, plan.cuts)
    )
    verdicts = plan.evaluate_batch(batch)

    passes_mcnemar = np.array(
        [twins.run_mcnemar_test(differences[:, :end], ALPHA) for end in LOOKS]
    )
    passed = passes_mcnemar & [
        run_batch_means_t_test(differences[:, :end]) < ALPHA for end in LOOKS
    ]
    promoted = passed.any(axis=0)
    assert 0 < promoted.sum() < passes_mcnemar.any(axis=0).sum()
    assert (verdicts.passed == promoted).all()
    assert (verdicts.look_index == np.where(promoted, passed.argmax(axis=0), len(LOOKS) - 1)).all()

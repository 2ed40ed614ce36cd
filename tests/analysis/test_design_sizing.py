import numpy as np
import pytest
from scipy import stats

import gatesim
from gatesim import GatesimError
from tests.gates.designs.test_runs import LOSSES, build_table, draw_runs


def compute_exact_power(gain, split_count, test_share):
    shift = gain / np.sqrt(1 / split_count + test_share / (1 - test_share))
    return stats.nct.sf(stats.t.ppf(0.95, split_count - 1), split_count - 1, shift)


def test_the_repeats_of_the_folds_follow_the_noncentral_t_distribution():
    size = gatesim.size(gain=1.0, sd=1, design="folds", test_share=0.1)
    assert (size.fold_repeats, size.rows) == (3, 30)
    assert compute_exact_power(1.0, 20, 0.1) < 0.8 < compute_exact_power(1.0, 30, 0.1)
    assert abs(size.power - compute_exact_power(1.0, 30, 0.1)) < 4 * size.power_error
    assert "3 repeats of the folds" in repr(size)


def test_a_gain_that_no_repeats_detect_is_refused():
    with pytest.raises(GatesimError, match="Repeats reuse the same data"):
        gatesim.size(gain=0.5, sd=1, design="folds", test_share=0.1)


def test_the_runs_are_those_of_a_two_sample_t_test_if_items_add_no_variance():
    assert gatesim.size(gain=1.5, sd=0, run_sd=1, rows=100, rule="paired").runs == 7


def test_a_size_in_runs_from_a_pilot_has_its_power_in_decide(write_file):
    rng = np.random.default_rng(0)

    def write_experiment(run_count, gain):
        runs = (draw_runs(rng, run_count, 40, mean) for mean in (3, 3 - gain))
        return write_file(build_table(*runs).to_csv(index=False))

    size = gatesim.size(history=gatesim.read(write_experiment(200, 0), **LOSSES), gain=0.12)
    assert size.rows == 40
    assert size.count_range[0] <= size.runs <= size.count_range[1]
    decisions = [
        gatesim.decide_files(write_experiment(size.runs, 0.12), **LOSSES) for _ in range(250)
    ]
    assert np.mean([decision.promote for decision in decisions]) == pytest.approx(
        size.power, abs=4 * np.sqrt(0.16 / 250)
    )

"""The same jobs, done with other libraries. Each is imported only where it is used."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from benchmarks.baselines import Simulator, compute_min_wins, count_promotions
from gatesim.core.arrays import Array
from gatesim.simulation.processes.chain import Chain

# Its arguments are the file, and the engine of `read_csv`.
PANDAS_SCRIPT = """
import sys
import pandas as pd
from statsmodels.stats.contingency_tables import mcnemar
table = pd.read_csv(sys.argv[1], usecols=["old", "new"], engine=sys.argv[2])
wins, losses = (table.new > table.old).sum(), (table.new < table.old).sum()
print(wins, losses, mcnemar([[0, wins], [losses, 0]]).pvalue / 2)
"""


def build_multinomial_simulator(discordance: float, gain: float, row_count: int) -> Simulator:
    """Simulate the three rates on independent rows, with one multinomial draw for each window."""
    min_wins, rng = compute_min_wins(row_count), np.random.Generator(np.random.SFC64(0))
    probabilities = [(discordance + gain) / 2, (discordance - gain) / 2, 1 - discordance]

    def simulate_windows(window_count: int) -> Array:
        wins, losses, _ = rng.multinomial(row_count, probabilities, window_count).T
        return count_promotions(wins, losses, row_count, min_wins) / window_count

    return simulate_windows


def build_quantecon_simulator(chain: Chain, row_count: int) -> Simulator:
    """Simulate the three rates on sticky rows, from QuantEcon's paths of a Markov chain."""
    from quantecon import MarkovChain

    simulator, min_wins = MarkovChain(chain.transition), compute_min_wins(row_count)
    rng = np.random.default_rng(0)

    def simulate_windows(window_count: int) -> Array:
        promotion_counts, batch_size = np.zeros(3), max(10**6 // row_count, 1)
        for start in range(0, window_count, batch_size):
            initial_states = rng.choice(
                3, min(batch_size, window_count - start), p=chain.stationary
            )
            paths = simulator.simulate_indices(row_count, init=initial_states, random_state=rng)
            wins, losses = (paths == 1).sum(axis=1), (paths == 2).sum(axis=1)
            promotion_counts += count_promotions(wins, losses, row_count, min_wins)
        return promotion_counts / window_count

    return simulate_windows


def build_statsmodels_simulator(chain: Chain, row_count: int) -> Simulator:
    """Simulate the three rates naively: one window at a time, with statsmodels' test on each."""
    from statsmodels.stats.contingency_tables import mcnemar

    rng, rho = np.random.default_rng(0), chain.transition[0, 0] - chain.transition[1, 0]

    def simulate_windows(window_count: int) -> Array:
        promotion_counts = np.zeros(3)
        for _ in range(window_count):
            renewal_indices = np.maximum.accumulate(
                np.arange(row_count) * (rng.random(row_count) >= rho)
            )
            states = rng.choice(3, row_count, p=chain.stationary)[renewal_indices]
            _, wins, losses = np.bincount(states, minlength=3)
            is_significant = wins > losses and mcnemar([[0, wins], [losses, 0]]).pvalue / 2 < 0.05
            promotion_counts += wins > losses, 100 * (wins - losses) >= row_count, is_significant
        return promotion_counts / window_count

    return simulate_windows


def compute_mcnemar_p_value(differences: Array, axis: int = -1) -> Array:
    """A user's vectorised test for binary outcomes, which gatesim and SciPy are both given."""
    discordant = np.count_nonzero(differences, axis=axis)
    return stats.binom.sf((discordant + differences.sum(axis=axis)) // 2 - 1, discordant, 0.5)


def compute_t_test_p_value(differences: Array, axis: int = -1) -> Array:
    """A user's vectorised test for scores."""
    return stats.ttest_1samp(differences, 0, axis=axis, alternative="greater").pvalue


def build_scipy_power_estimator(
    test: Callable[[Array], Array], process: dict[str, float], row_count: int, batch_size: int
) -> Callable[[int], float]:
    """Wrap `scipy.stats.power` on independent rows: normal if `process` has `sd`, else binary."""
    rng, gain = np.random.Generator(np.random.SFC64(0)), process["gain"]

    def draw_differences(size: tuple[int, ...]) -> Array:
        if "sd" in process:
            return rng.normal(gain, process["sd"], size)
        # Several times as fast as `rng.choice`.
        uniforms, discordance = rng.random(size, np.float32), process["discordance"]
        return 2 * (uniforms < (discordance + gain) / 2).view(np.int8) - (uniforms < discordance)

    def estimate_power(window_count: int) -> float:
        options = {"significance": 0.05, "vectorized": True, "batch": batch_size}
        return float(
            stats.power(
                test, draw_differences, row_count, n_resamples=window_count, **options
            ).power
        )

    return estimate_power


def compute_scipy_exact_power(row_count: int, discordance: float, gain: float) -> float:
    """Return McNemar's exact power, summed over the discordant counts of non-negligible mass."""
    counts = np.arange(*stats.binom.ppf([1e-12, 1 - 1e-12], row_count, discordance))
    tails = stats.binom.sf(stats.binom.isf(0.05, counts, 0.5), counts, (1 + gain / discordance) / 2)
    return stats.binom.pmf(counts, row_count, discordance) @ tails


def build_arch_simulator(differences: Array, block_length: int) -> Simulator:
    """Simulate the means of windows as long as `differences`, by arch's stationary bootstrap."""
    from arch.bootstrap import StationaryBootstrap

    bootstrap = StationaryBootstrap(block_length, differences, seed=0)
    return lambda window_count: bootstrap.apply(np.mean, window_count)


def compute_mlstatkit_p_value(label: Array, champion: Array, challenger: Array) -> float:
    """Return the one-sided p-value of DeLong's test, without MLstatkit's optional intervals."""
    from MLstatkit import Delong_test

    z = Delong_test(label, champion, challenger, return_ci=False, return_auc=False)[0]
    return float(stats.norm.sf(z))

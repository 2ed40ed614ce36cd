"""Naive reference implementations of the processes and rules. They import nothing from gatesim."""

import numpy as np
from scipy import stats


def draw_independent(rng, size, discordance, gain):
    uniforms = rng.random(size)
    return np.where(uniforms < (discordance + gain) / 2, 1, np.where(uniforms < discordance, -1, 0))


def _apply_persistence(rng, values, persistence):
    """Repeat the previous row's value with probability `persistence`."""
    for row in range(1, values.shape[1]):
        is_repeated = rng.random(len(values)) < persistence
        values[is_repeated, row] = values[is_repeated, row - 1]
    return values


def draw_sticky(rng, size, discordance, gain, rho):
    return _apply_persistence(rng, draw_independent(rng, size, discordance, gain), rho)


def draw_bursts(rng, size, discordance, gain, rho):
    is_discordant = _apply_persistence(rng, rng.random(size) < discordance, rho)
    return is_discordant * draw_independent(rng, size, 1, gain / discordance)


def draw_regimes(rng, size, discordance, gain, swing, regime_rows):
    switches = rng.random(size) < 1 / regime_rows
    switches[:, 0] = rng.random(size[0]) < 0.5
    return draw_independent(rng, size, discordance, gain + swing * (-1) ** switches.cumsum(axis=1))


def draw_clusters(rng, size, discordance, gain, cluster_rows, correlation):
    """Return the differences, and each row's cluster."""
    cluster_ids = (rng.random(size) < 1 / cluster_rows).cumsum(axis=1)
    cluster_ids -= cluster_ids[:, :1]
    cluster_values = np.take_along_axis(
        draw_independent(rng, size, discordance, gain), cluster_ids, axis=1
    )
    row_values = draw_independent(rng, size, discordance, gain)
    return np.where(rng.random(size) < correlation**0.5, cluster_values, row_values), cluster_ids


def draw_clustered(rng, size, **process):
    return draw_clusters(rng, size, **process)[0]


def draw_states(rng, size, transition):
    def draw_state(probabilities):
        return (rng.random((size[0], 1)) > probabilities.cumsum(axis=-1)).sum(axis=1)

    transition = np.array(transition)
    path = [draw_state(np.linalg.matrix_power(transition, 4096)[0])]
    for _ in range(size[1] - 1):
        path.append(draw_state(transition[path[-1]]))
    return np.transpose(path)


def draw_chain(rng, size, transition, emission):
    _, win, loss = np.moveaxis(np.array(emission)[draw_states(rng, size, transition)], -1, 0)
    return draw_independent(rng, size, win + loss, win - loss)


def run_mcnemar_test(differences, alpha=0.05):
    wins, discordant = (differences == 1).sum(axis=1), (differences != 0).sum(axis=1)
    return (2 * wins > discordant) & (stats.binom.sf(wins - 1, discordant, 0.5) < alpha)


def run_repeated_mcnemar_test(differences, every):
    looks = [*range(every, differences.shape[1], every), differences.shape[1]]
    passed = np.array([run_mcnemar_test(differences[:, :look]) for look in looks])
    return passed.any(axis=0), np.where(
        passed.any(axis=0), np.take(looks, passed.argmax(axis=0)), looks[-1]
    )


def compute_cosine_p_value(differences, block_count, term_count):
    """Return the p-value of a t test with a cosine variance estimate, for equal blocks."""
    sums = differences.reshape(len(differences), block_count, -1).sum(axis=2)
    cosines = np.cos(
        np.pi * np.outer(np.arange(block_count) + 0.5, np.arange(1, term_count + 1)) / block_count
    )
    with np.errstate(all="ignore"):
        return stats.t.sf(
            sums.sum(axis=1) / np.sqrt(2 * ((sums @ cosines) ** 2).mean(axis=1)), term_count
        )


def compute_cluster_p_value(differences, cluster_ids, min_gain):
    """McNemar's test, or else Tango's, on counts divided by the design effect."""
    excess, sums = differences - min_gain, np.zeros(differences.shape)
    np.add.at(sums, (np.arange(len(differences))[:, None], cluster_ids), excess)
    design_effect = np.maximum((sums**2).sum(axis=1) / (excess**2).sum(axis=1).clip(1e-9), 1)
    wins, losses, effective_row_count = (
        (values).sum(axis=1) / design_effect
        for values in (differences == 1, differences == -1, differences < 2)
    )
    sizes = np.zeros(differences.shape)
    np.add.at(sizes, (np.arange(len(differences))[:, None], cluster_ids), 1)
    p_value_floor = stats.norm.sf(
        differences.shape[1] / np.sqrt((sizes**2).sum(axis=1))
    )  # for a dominant cluster
    if not min_gain:
        return np.maximum(stats.beta.cdf(0.5, wins.clip(1e-9), losses + 1), p_value_floor)
    linear_coefficient = -wins - losses + (2 * effective_row_count - wins + losses) * min_gain
    loss_probability = (
        np.sqrt(
            linear_coefficient**2 + 8 * effective_row_count * losses * min_gain * (1 - min_gain)
        )
        - linear_coefficient
    ) / (4 * effective_row_count)
    variance = effective_row_count * (2 * loss_probability + min_gain * (1 - min_gain))
    return np.maximum(
        stats.norm.sf((wins - losses - effective_row_count * min_gain) / np.sqrt(variance)),
        p_value_floor,
    )


def compute_robust_p_value(differences, block_count):
    """Return the default HAC test's p-value, for equal blocks; 0 where the test is waived."""
    row_count, term = differences.shape[1], np.arange(1, block_count)
    sums = differences.reshape(len(differences), block_count, -1).sum(axis=2)
    squares = (
        2 * (sums @ np.cos(np.pi * np.outer(np.arange(block_count) + 0.5, term) / block_count)) ** 2
    )
    weights = term**-0.5 / (term**-0.5).sum()
    limit = 1 + 1.6 * np.sqrt(2 * (weights @ weights - 1 / (row_count - 1)))
    is_autocorrelated = squares @ weights > limit * row_count * differences.var(axis=1, ddof=1)
    low_frequency, high_frequency = squares[:, :6].mean(axis=1), squares[:, 6:].mean(axis=1)
    with np.errstate(all="ignore"):
        allowance = np.minimum(1.42 * np.maximum(low_frequency / high_frequency, 1) ** 0.25, 2.3)
        return np.where(
            is_autocorrelated,
            stats.t.sf(sums.sum(axis=1) / np.sqrt(low_frequency * allowance), 6),
            0,
        )


def compute_delong_estimate(label, champion, challenger):
    """Return the AUC difference and its standard error, from all positive-negative pairs."""
    pair_scores = [
        np.sign(values[label == 1][:, None] - values[label == 0]) / 2
        for values in (champion, challenger)
    ]
    differences = pair_scores[1] - pair_scores[0]
    return differences.mean(), np.sqrt(
        sum(stats.sem(differences.mean(axis=axis)) ** 2 for axis in (0, 1))
    )


def simulate_years(rng, size, count, variation, decay, is_promoted):
    """Return each year's live gain, promotions and harmful promotions."""
    live_values, measures = rng.normal(0, variation, size), np.zeros((3, size))
    for _ in range(count):
        live_values = live_values - decay
        challenger = rng.normal(0, variation, size)
        passed = is_promoted(challenger - live_values)
        measures[1:] += passed, passed & (challenger < live_values)
        live_values = np.where(passed, challenger, live_values)
        measures[0] += live_values / count
    return measures

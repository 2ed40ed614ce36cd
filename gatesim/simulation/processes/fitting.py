"""Fit a hidden Markov chain to a history of wins and losses, by maximum likelihood.

`python -m benchmarks.prediction` compares it with resampling, on held-out rows.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from gatesim.core.arrays import TIE, Array
from gatesim.simulation.processes.chain import Chain
from gatesim.simulation.processes.likelihood import compress_outcomes, compute_expected_counts

MAX_STATES = 6
_PERSISTENCE = 0.6  # of the two copies of a split state
_MAX_ROWS, _SEGMENT_COUNT = 120_000, 12  # a longer history is fitted on evenly spaced segments
_TRIAL_ITERATIONS, _ITERATIONS = 12, 60
_MIN_PROBABILITY = 1e-7


def fit_chain(differences: Array) -> Chain:
    """Fit a chain to `differences` of +1, -1 and 0. The chain's gain is their mean.

    States are added while Akaike's criterion improves. One state is kept unless the stricter
    Bayesian criterion shows dependence.
    """
    frequencies = np.bincount(differences % 3, minlength=3) / len(differences)
    fitter, independent = _ChainFitter(differences), Chain.from_probabilities(frequencies)
    chains = [independent]
    with threadpool_limits(1):  # the matrices are tiny
        while chains[-1].state_count < MAX_STATES:
            chains.append(fitter.add_state(chains[-1]))
            if min(chains, key=fitter.compute_criterion) not in chains[-2:]:
                break
    bic_penalty = np.log(max(fitter.row_count * (1 - frequencies[TIE]), 50)) / 2
    if min(chains, key=lambda chain: fitter.compute_criterion(chain, bic_penalty)) is independent:
        return independent
    best = min(chains, key=fitter.compute_criterion)
    return best.with_gain(float(np.clip(independent.gain, -best.discordance, best.discordance)))


class _ChainFitter:
    def __init__(self, differences: Array) -> None:
        if len(differences) > _MAX_ROWS:
            length = _MAX_ROWS // _SEGMENT_COUNT
            starts = np.linspace(0, len(differences) - length, _SEGMENT_COUNT).astype(int)
            differences = differences[(starts[:, None] + np.arange(length)).ravel()]
        self.row_count, self.compressed = len(differences), compress_outcomes(differences % 3)

    def compute_criterion(self, chain: Chain, parameter_penalty: float = 1.0) -> float:
        """Return the penalized negative log-likelihood; half of AIC by default."""
        log_likelihood = compute_expected_counts(
            chain.transition, chain.emission.clip(1e-12), *self.compressed
        )[0]
        return parameter_penalty * chain.state_count * (chain.state_count + 1) - log_likelihood

    def add_state(self, chain: Chain) -> Chain:
        """Return `chain` with one more state: the best split of the three most discordant."""
        split_states = np.argsort(-chain.stationary * (1.02 - chain.emission[:, TIE]))[:3]
        candidates = [
            self.run_baum_welch(_split_state(chain, state, _PERSISTENCE), _TRIAL_ITERATIONS)
            for state in split_states
        ]
        return self.run_baum_welch(min(candidates, key=self.compute_criterion), _ITERATIONS)

    def run_baum_welch(self, chain: Chain, iteration_count: int) -> Chain:
        transition, emission = chain.transition, chain.emission.clip(_MIN_PROBABILITY)
        for _ in range(iteration_count):
            counts = compute_expected_counts(transition, emission, *self.compressed)[1]
            transition = _normalize_rows(counts.sum(axis=0))
            emission = _normalize_rows(counts.sum(axis=1).T)
        return Chain.from_matrices(transition, emission)


def _normalize_rows(counts: Array) -> Array:
    """Return rows of strictly positive probabilities, so that every likelihood is nonzero."""
    probabilities = (counts + 1e-30) / (counts + 1e-30).sum(
        axis=-1, keepdims=True
    ) + _MIN_PROBABILITY
    return np.ascontiguousarray(probabilities / probabilities.sum(axis=-1, keepdims=True))


def _split_state(chain: Chain, state: int, persistence: float) -> Chain:
    """Split `state` into two persistent copies, one biased to wins and one to losses."""
    order = [*range(chain.state_count), state]
    transition, emission = chain.transition[np.ix_(order, order)], chain.emission[order] + 1e-3
    copies = [state, -1]
    self_transition = chain.transition[state, state]
    transition[:, copies] /= 2
    transition[np.ix_(copies, copies)] = self_transition * (
        persistence * np.eye(2) + (1 - persistence) / 2
    )
    emission[copies] *= [[1, 2.5, 0.6], [1, 0.4, 1.2]]
    return Chain.from_matrices(_normalize_rows(transition), _normalize_rows(emission))

"""A chain over the two models' errors, with a mean error-run length for each model.

Its states are: both correct, only the challenger, only the champion, and neither.
"""

import numpy as np

from gatesim.core.arrays import LOSS, TIE, WIN, Array
from gatesim.core.errors import ImpossibleProcessError
from gatesim.simulation.processes.chain import ROUNDING, Chain


def build_error_run_chain(
    outcome_probabilities: Array, accuracy: float, run_lengths: tuple[float, float]
) -> Chain:
    _, win, loss = outcome_probabilities
    stationary = np.array([accuracy - loss, win, loss, 1 - accuracy - win])
    accuracies = np.array([accuracy, accuracy + win - loss])
    if stationary.min() < -ROUNDING or accuracies[1] <= 0:
        raise ImpossibleProcessError(
            f"accuracy={accuracy:g} is infeasible with discordance={win + loss:g} and "
            f"gain={win - loss:g}, which require an accuracy from {loss:g} to {1 - win:g} and a "
            "positive challenger accuracy"
        )
    stationary = stationary.clip(0)
    for build_transition in (_build_markov_transition, _build_reversible_transition):
        transition = build_transition(stationary, accuracies, np.array(run_lengths))
        if transition.min() > -ROUNDING:
            return Chain(transition.clip(0), np.eye(3)[[TIE, WIN, LOSS, TIE]], stationary)
    raise ImpossibleProcessError(
        f"champion_run={run_lengths[0]:g} and challenger_run={run_lengths[1]:g} are infeasible "
        f"with accuracy={accuracy:g} and discordance={win + loss:g}"
    )


def _build_markov_transition(stationary: Array, accuracies: Array, run_lengths: Array) -> Array:
    """Make each model's errors a Markov chain. The result has negative entries if infeasible."""
    # The probability of an error [previous row (correct, incorrect), model].
    error_probabilities = np.array(
        [(1 - accuracies) / (accuracies * run_lengths), 1 - 1 / run_lengths]
    )
    champion = error_probabilities[[0, 1, 0, 1], 0]
    challenger = error_probabilities[[0, 0, 1, 1], 1]
    # Interpolate from independent errors to a Frechet bound, to match the joint error rate.
    both = champion * challenger
    deficit = stationary[3] - stationary @ both
    upper_bound, lower_bound = np.minimum(champion, challenger), (champion + challenger - 1).clip(0)
    slack = (upper_bound if deficit > 0 else lower_bound) - both
    if abs(deficit) > abs(stationary @ slack) + ROUNDING:
        return -np.eye(4)
    if abs(deficit) > ROUNDING:
        both = both + slack * deficit / (stationary @ slack)
    neither = 1 - champion - challenger + both
    return np.column_stack([neither, champion - both, challenger - both, both])


def _build_reversible_transition(stationary: Array, accuracies: Array, run_lengths: Array) -> Array:
    """For very unequal run lengths: the means are exact, but the lengths are not geometric."""
    run_end_rates = (1 - accuracies) / run_lengths  # per row, for each model
    champion, challenger = run_end_rates - run_end_rates.min()  # the run ends of only one model
    _, win, loss, _ = stationary
    if win + loss == 0:
        return -np.eye(4)
    win, loss = win / (win + loss), loss / (win + loss)
    flows = np.zeros((4, 4))
    flows[0, 1:] = champion * win, challenger * loss, run_end_rates.min()
    flows[1:3, 3] = challenger * win, champion * loss
    off_diagonal = (flows + flows.T) / np.maximum(stationary, 1e-300)[:, None]
    return off_diagonal + np.diag(1 - off_diagonal.sum(axis=1))

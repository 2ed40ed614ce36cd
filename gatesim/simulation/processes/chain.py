"""The common representation of all processes of binary outcomes."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np

from gatesim.core.arrays import LOSS, TIE, WIN, Array
from gatesim.core.errors import ImpossibleProcessError
from gatesim.gates.batches import RowBatch
from gatesim.gates.scale import BINARY_SCALE

ROUNDING = 1e-12
_ROWS_PER_DRAW = 4
_NEW_CLUSTER_FLAG = 4  # added to the difference of a cluster's first row


@dataclass(frozen=True, eq=False)
class Chain:
    """A stationary hidden Markov chain over ties, wins and losses."""

    transition: Array  # [state, next state]
    emission: Array  # [state, (tie, win, loss)]
    stationary: Array
    renewal: float = 1.0  # the probability that a row starts a new cluster
    scale = BINARY_SCALE

    @classmethod
    def from_matrices(cls, transition: Array, emission: Array) -> Chain:
        return cls(transition, emission, compute_stationary_distribution(transition))

    @classmethod
    def from_probabilities(cls, probabilities: Array) -> Chain:
        # Rounded, so that equal probabilities that were computed differently give one `key`.
        return cls(np.ones((1, 1)), probabilities.round(14)[None], np.ones(1))

    @classmethod
    def from_persistence(cls, stationary: Array, emission: Array, persistence: float) -> Chain:
        """Each row keeps the state with probability `persistence`, and otherwise redraws it."""
        if persistence == 0:
            return cls.from_probabilities(stationary @ emission)
        return cls(
            persistence * np.eye(len(stationary)) + (1 - persistence) * stationary,
            emission,
            stationary,
        )

    @cached_property
    def key(self) -> str:
        """Equal for chains with equal parameters, which then share tables and random streams."""
        parameters = self.transition, self.emission, self.stationary, [self.renewal]
        return sha256(np.concatenate(parameters, axis=None).tobytes()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chain) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def state_count(self) -> int:
        return len(self.stationary)

    @property
    def outcome_probabilities(self) -> Array:
        return self.stationary @ self.emission

    @property
    def discordance(self) -> float:
        return float(self.outcome_probabilities[WIN] + self.outcome_probabilities[LOSS])

    @property
    def gain(self) -> float:
        return float(self.outcome_probabilities[WIN] - self.outcome_probabilities[LOSS])

    @property
    def variance(self) -> float:
        return self.discordance - self.gain**2

    def draw_windows(self, row_count: int, window_count: int, rng: np.random.Generator) -> RowBatch:
        from gatesim.simulation.processes.kernels import draw_patterns

        packed_codes = np.empty((window_count, -(-row_count // _ROWS_PER_DRAW)), np.uint32)
        draw_patterns(
            *self._patterns, rng.bit_generator.random_raw(packed_codes.shape), packed_codes
        )
        codes = packed_codes.view(np.int8)[:, :row_count]
        if self.renewal == 1:
            return RowBatch(codes)
        is_new_cluster = codes > 1
        differences = codes - _NEW_CLUSTER_FLAG * is_new_cluster.view(np.int8)
        return RowBatch(differences, np.cumsum(is_new_cluster, axis=1, dtype=np.int32))

    @cached_property
    def _patterns(self) -> tuple[Array, Array, Array, Array]:
        """The tables of `draw_patterns`, for every sequence of `_ROWS_PER_DRAW` rows."""
        from gatesim.simulation.processes.kernels import GUIDE_BITS

        within_cluster = (1 - self.renewal) * np.eye(self.state_count)
        transitions = (
            {0: self.transition}
            if self.renewal == 1
            else {0: within_cluster, _NEW_CLUSTER_FLAG: self.transition - within_cluster}
        )
        steps = np.array(
            [
                transition * column
                for transition in transitions.values()
                for column in self.emission.T
            ]
        )
        codes = np.array(
            [flag + difference for flag in transitions for difference in (0, 1, -1)], np.int8
        )
        # [start state, pattern, end state]
        probabilities = np.vstack([np.eye(self.state_count), self.stationary])[:, None]
        for _ in range(_ROWS_PER_DRAW):
            probabilities = np.einsum("aps,cse->apce", probabilities, steps).reshape(
                len(probabilities), -1, self.state_count
            )
        patterns = codes[np.indices((len(codes),) * _ROWS_PER_DRAW).reshape(_ROWS_PER_DRAW, -1).T]
        flat_probabilities = probabilities.reshape(len(probabilities), -1).clip(0)
        nonzero_indices = np.flatnonzero(flat_probabilities.any(axis=0))
        cumulative = flat_probabilities[:, nonzero_indices].cumsum(axis=1)
        cumulative /= cumulative[:, -1:]
        bounds = np.where(
            cumulative < 1, (cumulative % 1 * 2.0**64).astype(np.uint64), np.uint64(2**64 - 1)
        )
        guide_points = np.arange(2**GUIDE_BITS, dtype=np.uint64) << np.uint64(64 - GUIDE_BITS)
        guide = np.array(
            [state_bounds.searchsorted(guide_points) for state_bounds in bounds], np.uint32
        )
        pattern, end_state = np.divmod(nonzero_indices, self.state_count)
        return (
            np.ascontiguousarray(bounds),
            guide,
            np.ascontiguousarray(patterns).view(np.uint32)[pattern, 0],
            end_state.astype(np.uint32),
        )

    def shuffle_rows(self) -> Chain:
        """Return the chain of independent rows with the same marginal distribution."""
        return Chain.from_probabilities(self.outcome_probabilities)

    def swap_models(self) -> Chain:
        """Return the chain with champion and challenger exchanged."""
        return replace(self, emission=self.emission[:, [TIE, LOSS, WIN]].copy())

    def take_every(self, step: int) -> Chain:
        """Return the chain of every `step`-th row."""
        transition = np.linalg.matrix_power(self.transition, step)
        transition = transition / transition.sum(axis=1, keepdims=True)
        return replace(self, transition=transition, renewal=1 - (1 - self.renewal) ** step)

    def with_gain(self, gain: float) -> Chain:
        """Shift every state's log-odds of a win by one constant, and keep the transitions."""
        compute_outcome_probabilities(self.discordance, gain)
        discordant = 1 - self.emission[:, TIE]
        floored = self.emission.clip(ROUNDING)  # so that every state has finite log-odds
        odds = floored[:, WIN] / floored[:, LOSS]
        low, high = -80.0, 80.0
        for _ in range(60):
            shift = (low + high) / 2
            losses = discordant / (1 + odds * np.exp(shift))
            is_too_low = self.stationary @ (discordant - 2 * losses) < gain
            low, high = (shift, high) if is_too_low else (low, shift)
        emission = np.column_stack([self.emission[:, TIE], discordant - losses, losses])
        return replace(self, emission=emission)

    def compute_inflation(self, row_count: Any) -> Any:
        """Return the variance of a window's difference sum, relative to independent rows.

        Exact at powers of two, and interpolated between them.
        """
        doubling_count = int(np.max(row_count)).bit_length()
        variances = compute_sum_variances(
            self.transition, self.emission, self.stationary, doubling_count
        )
        if variances[0] < ROUNDING:
            return np.ones_like(row_count, float)
        return np.interp(
            np.log2(row_count), np.arange(doubling_count + 1), variances / variances[0]
        )


def compute_stationary_distribution(transition: Array) -> Array:
    """Return the stationary distribution of a transition matrix, or of a stack of them."""
    system = (np.eye(transition.shape[-1]) - transition + 1).swapaxes(-1, -2)
    probabilities = np.linalg.solve(system, np.ones(transition.shape[-1])).clip(0)
    return probabilities / probabilities.sum(axis=-1, keepdims=True)


def compute_sum_variances(
    transition: Array, emission: Array, stationary: Array, doubling_count: int
) -> Array:
    """Return the variance per row of sums of 1, 2, 4... rows, for a chain or a stack of them."""
    state_means = emission[..., WIN] - emission[..., LOSS]
    gain = (stationary * state_means).sum(axis=-1)
    centred = state_means - gain[..., None]
    variances = [(stationary * (1 - emission[..., TIE])).sum(axis=-1) - gain**2]
    # Doubling a window adds the covariance of its halves, which share one boundary state.
    first_half, second_half = (stationary * centred)[..., None, :], transition @ centred[..., None]
    power = transition
    for doubling in range(doubling_count):
        variances.append(variances[-1] + (first_half @ second_half)[..., 0, 0] / 2**doubling)
        first_half = first_half + first_half @ power
        second_half = second_half + power @ second_half
        power = power @ power
    return np.stack(variances, axis=-1)


def compute_outcome_probabilities(discordance: float, gain: float) -> Array:
    """Return the probabilities of a tie, a win and a loss."""
    if abs(gain) > discordance + ROUNDING:
        raise ImpossibleProcessError(
            f"a gain of {gain:g} is larger than the discordance of {discordance:g} in magnitude: "
            "only discordant rows contribute to the gain"
        )
    return np.array([1 - discordance, (discordance + gain) / 2, (discordance - gain) / 2]).clip(0)

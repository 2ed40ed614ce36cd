"""Processes of binary outcomes. Each builds a chain with exactly the specified gain."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from gatesim.core import limits
from gatesim.core.arrays import TIE
from gatesim.core.errors import ImpossibleProcessError, OptionError
from gatesim.core.options import Gain, Integer, OpenShare, Options, Rho, Share
from gatesim.io.documents import to_yaml
from gatesim.io.files import PathLike, write_atomically
from gatesim.simulation.processes.chain import ROUNDING, Chain, compute_outcome_probabilities
from gatesim.simulation.processes.error_runs import build_error_run_chain
from gatesim.simulation.processes.process import MeanLength, Process
from gatesim.simulation.processes.slices import SlicedStream

FILE_VERSION = 1
FILE_MARK = "A gatesim process"


class _DiscordanceProcess(Process):
    discordance: Share
    gain: Gain = 0.0


class Sticky(_DiscordanceProcess):
    """Each row repeats the previous row's outcome with probability `rho`.

    Parameters
    ----------
    discordance, gain : float
        The share of rows on which exactly one model is correct, and the challenger's true gain.
    rho : float
        The repeat probability, which is also the correlation of adjacent rows.
    """

    kind: Literal["sticky"] = "sticky"
    rho: Rho = 0.0

    def build_stream(self) -> Chain:
        return Chain.from_persistence(
            compute_outcome_probabilities(self.discordance, self.gain), np.eye(3), self.rho
        )


class Bursts(_DiscordanceProcess):
    """Discordant rows are autocorrelated, but the winner of each is independent.

    Parameters
    ----------
    discordance, gain : float
        The share of rows on which exactly one model is correct, and the challenger's true gain.
    rho : float
        The probability that a row repeats whether the previous row was discordant.
    """

    kind: Literal["bursts"] = "bursts"
    rho: Rho = 0.0

    def build_stream(self) -> Chain:
        shares = compute_outcome_probabilities(self.discordance, self.gain)
        if self.discordance == 0:
            return Chain.from_probabilities(shares)
        emission = np.array([[1, 0, 0], [0, *shares[1:] / self.discordance]])
        return Chain.from_persistence(np.array([shares[TIE], self.discordance]), emission, self.rho)


class Regimes(_DiscordanceProcess):
    """The gain is `swing` above or below its mean, for `regime_rows` at a time on average.

    Parameters
    ----------
    discordance, gain : float
        The share of rows on which exactly one model is correct, and the challenger's true gain.
    swing, regime_rows : float
    """

    kind: Literal["regimes"] = "regimes"
    swing: Share
    regime_rows: MeanLength

    def build_stream(self) -> Chain:
        gains = (self.gain + self.swing, self.gain - self.swing)
        emission = np.array(
            [compute_outcome_probabilities(self.discordance, gain) for gain in gains]
        )
        return Chain.from_persistence(np.full(2, 0.5), emission, 1 - 2 / self.regime_rows)


class Clustered(_DiscordanceProcess):
    """Independent groups of geometric size, whose rows share an outcome with `correlation`.

    Parameters
    ----------
    discordance, gain : float
        The share of rows on which exactly one model is correct, and the challenger's true gain.
    cluster_rows, correlation : float
        A group's mean size, and the correlation of two of its rows.
    """

    kind: Literal["clustered"] = "clustered"
    cluster_rows: MeanLength
    correlation: Share

    def build_stream(self) -> Chain:
        shares = compute_outcome_probabilities(self.discordance, self.gain)
        copy_probability = self.correlation**0.5
        emission = copy_probability * np.eye(3) + (1 - copy_probability) * shares
        renewal = 1 / self.cluster_rows
        return replace(Chain.from_persistence(shares, emission, 1 - renewal), renewal=renewal)


class ErrorRuns(_DiscordanceProcess):
    """Each model's errors occur in runs, with a separate mean length for each model.

    Parameters
    ----------
    discordance, gain : float
        The share of rows on which exactly one model is correct, and the challenger's true gain.
    accuracy : float
        The champion's accuracy.
    champion_run, challenger_run : float
        The mean length of each model's runs of errors.
    """

    kind: Literal["error_runs"] = "error_runs"
    accuracy: OpenShare
    champion_run: MeanLength
    challenger_run: MeanLength

    def build_stream(self) -> Chain:
        shares = compute_outcome_probabilities(self.discordance, self.gain)
        return build_error_run_chain(
            shares, self.accuracy, (self.champion_run, self.challenger_run)
        )


class MarkovChain(Process):
    """A hidden Markov chain given by its matrices, as `gatesim.fit` returns.

    Each state's row of `emission` holds the probabilities of a tie, a win and a loss for the
    challenger. `gain`, if set, changes the chain's gain and preserves its transitions.
    """

    kind: Literal["chain"] = "chain"
    transition: Annotated[tuple[tuple[Share, ...], ...], Field(max_length=limits.MAX_STATES)]
    emission: tuple[tuple[Share, ...], ...]
    gain: Gain | None = None

    @classmethod
    def from_chain(cls, chain: Chain) -> Self:
        rounded = (matrix.round(12).tolist() for matrix in (chain.transition, chain.emission))
        return cls.parse(dict(zip(("transition", "emission"), rounded, strict=True)))

    @model_validator(mode="after")
    def _check_matrices(self) -> Self:
        state_count = len(self.transition)
        if not state_count or len(self.emission) != state_count:
            message = (
                "transition and emission need one row for each state, and at least one; "
                f"got {state_count} and {len(self.emission)} rows."
            )
            raise OptionError(message, ("emission",))
        for name, width in (("transition", state_count), ("emission", 3)):
            for index, row in enumerate(getattr(self, name)):
                if len(row) != width or abs(sum(row) - 1) > 1e-6:
                    message = (
                        f"each row of {name} needs {width} probabilities that sum to 1; "
                        f"got {len(row)} that sum to {sum(row):.7g}."
                    )
                    raise OptionError(message, (name, index))
        is_reachable = (
            np.linalg.matrix_power(np.eye(state_count) + np.ceil(self.transition), state_count) > 0
        )
        if not is_reachable.all(axis=0).any():
            message = (
                "transition has no unique stationary distribution, because no state is reachable "
                "from all others. Add a transition between its closed classes."
            )
            raise OptionError(message, ("transition",))
        return self

    def build_stream(self) -> Chain:
        matrices = (np.array(self.transition), np.array(self.emission))
        chain = Chain.from_matrices(
            *(matrix / matrix.sum(axis=1, keepdims=True) for matrix in matrices)
        )
        return chain if self.gain is None else chain.with_gain(self.gain)

    def __repr__(self) -> str:
        chain = self.build_stream()
        return (
            f"<MarkovChain of {chain.state_count} states: discordance {chain.discordance:.4f}, "
            f"gain {chain.gain:+.4f}>"
        )

    def save(self, path: PathLike) -> None:
        """Write a file that a study can reference with `process: {kind: fitted, file: ...}`."""
        chain = self.build_stream()
        comment = (
            f"{FILE_MARK} with discordance {chain.discordance:.4f} and gain "
            f"{chain.gain:+.4f}.\nEach state's emission row is: tie, challenger only, "
            "champion only."
        )
        write_atomically(path, to_yaml({"version": FILE_VERSION} | self.to_dict(), comment))


class Slice(Options):
    """A named slice: its share of the rows, and optional overrides of the process's values."""

    share: OpenShare
    discordance: Share | None = None
    gain: Gain | None = None


class Sliced(_DiscordanceProcess):
    """Named slices, and `count` equal slices of the remaining rows. Each is a sticky chain.

    Parameters
    ----------
    discordance, gain : float
        The share of rows on which exactly one model is correct, and the challenger's true gain.
    rho : float
    count : int
    slices : mapping
        For each name, its `share` of the rows, and optionally its `discordance` and `gain`.
    """

    kind: Literal["slices"] = "slices"
    rho: Rho = 0.0
    count: Annotated[Integer, Field(ge=1, le=limits.MAX_STUDY_SLICES)] = 1
    slices: Annotated[dict[str, Slice], Field(max_length=limits.MAX_STUDY_SLICES)] = Field({})

    @field_validator("slices", mode="before")
    @classmethod
    def _parse_slices(cls, slices: Any) -> Any:
        if not isinstance(slices, dict):
            return slices
        return {name: Slice.parse(values, (name,)) for name, values in slices.items()}

    def build_stream(self) -> SlicedStream:
        defaults = {"discordance": self.discordance, "gain": self.gain, "rho": self.rho}
        shares = [entry.share for entry in self.slices.values()]
        chains = [
            Sticky(
                **defaults | entry.model_dump(exclude={"share"}, exclude_none=True)
            ).build_stream()
            for entry in self.slices.values()
        ]
        remaining_share = 1 - sum(shares)
        if remaining_share < -ROUNDING:
            raise ImpossibleProcessError(
                f"the slices' shares must sum to at most 1; got {sum(shares):.13g}"
            )
        if remaining_share > ROUNDING:
            shares += [remaining_share / self.count] * self.count
            chains += [Sticky(**defaults).build_stream()] * self.count
        return SlicedStream(tuple(shares), tuple(chains))

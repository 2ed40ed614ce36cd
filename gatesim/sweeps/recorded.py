"""The `recorded:` section of a study: model pairs from a file, and swaps that make them null."""

from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from gatesim.core import limits
from gatesim.core.errors import GatesimError, OptionError
from gatesim.core.options import Integer, Name, Number, RowCount
from gatesim.gates.input_options import InputOptions
from gatesim.simulation.recording import Recording

_NamePairs = Annotated[tuple[tuple[Name, Name], ...], Field(min_length=1)]


class RecordedOptions(InputOptions):
    """A file, its input options and the model pairs to replay."""

    file: Name
    pairs: dict[str, _NamePairs] | None = None  # in named groups; a plain list has the name ""
    equal_within: Annotated[Number, Field(ge=0)] | None = None
    swap: Literal["none", "rows", "blocks"] = "none"
    block_rows: RowCount = 1000
    swaps: Annotated[Integer, Field(ge=1, le=100_000)] = 100

    @field_validator("pairs", mode="before")
    @classmethod
    def _wrap_ungrouped_pairs(cls, pairs: Any) -> Any:
        return {"": pairs} if isinstance(pairs, list) else pairs

    @model_validator(mode="after")
    def _check_pair_selection(self) -> Self:
        if bool(self.pairs) == (self.equal_within is not None) or self.model_names:
            raise OptionError("name the models with either 'pairs' or 'equal_within'.")
        if self.slices or (self.pairs and self.models):
            key = "slices" if self.slices else "models"
            raise OptionError(
                f"{key!r} is not supported in a replay of these pairs: remove it.", (key,)
            )
        all_pairs = [pair for group in (self.pairs or {}).values() for pair in group]
        if len(set(all_pairs)) < len(all_pairs) or any(
            first == second for first, second in all_pairs
        ):
            raise OptionError(
                "each pair needs two different models, and is listed once.", ("pairs",)
            )
        return self


@dataclass(frozen=True, eq=False)
class ModelPair:
    """A champion and a challenger from one file."""

    champion: str
    challenger: str
    group: str
    recording: Recording
    digest: str
    gain: float  # the observed gain, or 0 for a pair selected by `equal_within`


@dataclass(frozen=True, eq=False)
class ReplayedSource:
    """A recorded source: a pair whose models are swapped at random in blocks of rows."""

    pair: ModelPair
    swap_block_rows: int  # 0 disables swapping
    swap_count: int

    def get_key(self) -> str:
        return f"{self.pair.digest} {self.swap_block_rows}"


def read_pairs(recorded: RecordedOptions, directory: Path) -> list[ModelPair]:
    from gatesim.io.inputs import read_study_file

    grouped_pairs = [
        (*pair, group) for group, pairs in (recorded.pairs or {}).items() for pair in pairs
    ]
    paired_names = tuple(dict.fromkeys(name for pair in grouped_pairs for name in pair[:2]))
    model_options = (
        {"champion": paired_names[0], "challenger": paired_names[1:]} if paired_names else {}
    )
    try:
        sample = read_study_file(
            directory / recorded.file, recorded.model_copy(update=model_options)
        )
        sample.require_time_order()
    except GatesimError as error:
        raise OptionError(error.message, ("recorded", "file")) from None
    names = list(paired_names or sample.names)
    if recorded.equal_within is not None:
        tolerance = recorded.equal_within * (1 + 1e-9)
        equal_pairs = [
            (names[first], names[second])
            for first, second in combinations(range(len(names)), 2)
            if len(pair := sample.select_pair(first, second))
            and abs(pair.compute_value(1) - pair.compute_value(0)) <= tolerance
        ]
        grouped_pairs = [
            (*pair, "equal pairs")
            for first, second in equal_pairs
            for pair in ((first, second), (second, first))
        ]
        if not 0 < len(grouped_pairs) <= limits.MAX_CELLS:
            message = (
                f"equal_within={recorded.equal_within:g} selects {len(grouped_pairs):,} pairs, "
                f"but a study requires 1 to {limits.MAX_CELLS:,}."
            )
            raise OptionError(message, ("recorded", "equal_within"))
    pairs = []
    for champion, challenger, group in grouped_pairs:
        recording = Recording(
            replace(sample.select_pair(names.index(champion), names.index(challenger)), reading=())
        )
        if not len(recording.pair):
            raise OptionError(f"{champion} and {challenger} share no rows.", ("recorded", "pairs"))
        group_name, gain = (
            group or f"{champion} vs {challenger}",
            recording.gain if recorded.pairs else 0.0,
        )
        pairs.append(
            ModelPair(
                champion,
                challenger,
                group_name,
                recording,
                recording.pair.compute_digest()[:32],
                gain,
            )
        )
    return pairs

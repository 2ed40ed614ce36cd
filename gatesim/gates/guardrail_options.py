"""One entry of a gate's `guardrails`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, PrivateAttr

from gatesim.core import limits
from gatesim.core.choices import ScoreDirection
from gatesim.core.errors import GatesimError, OptionError
from gatesim.core.options import Name, Names, Number, OpenShare, Options, Share, Tolerance
from gatesim.metrics import find_metric

MetricOption = Annotated[Any, BeforeValidator(find_metric)]
MODEL_PLACEHOLDER = "{model}"
_COLUMN_KEYS = ("champion", "challenger", "label", "weight")


class GuardrailOptions(Options):
    """It takes the gate's columns unless it names its own. See `docs/guardrails.md`."""

    name: Name | None = None
    metric: MetricOption | None = None
    positive: Name | None = None
    threshold: Number | None = None
    quantile: OpenShare | None = None
    min_precision: Share | None = None
    scores: ScoreDirection | None = None
    outcomes: bool | None = None
    champion: Name | None = None
    challenger: Names | None = None
    outcome: Name | None = None
    prediction: Name | None = None
    label: Name | None = None
    weight: Name | Literal[False] | None = None  # false for none, although the gate has weights
    max_drop: Tolerance | None = None
    require: Literal["no_confirmed_harm", "non_inferior"] = "no_confirmed_harm"
    confirm: bool = True
    _arrays: dict[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def arrays(self) -> dict[str, Any]:
        """The columns that were given as arrays, under the names that it has for them."""
        return self._arrays

    @property
    def has_own_columns(self) -> bool:
        return bool(self.champion or self.outcome or self.prediction)

    def get_column_name(self, model_index: int, model_name: str) -> str | None:
        """Return one model's column, or None if it reads the gate's. The champion has index 0."""
        if shared_name := self.outcome or self.prediction:
            return shared_name.replace(MODEL_PLACEHOLDER, model_name)
        names = self.champion, *(self.challenger or ())
        if self.champion and model_index >= len(names):
            raise GatesimError(
                f"the guardrail {self.title!r} has no column for the model {model_name!r}. List "
                f"one for each challenger, or give a pattern, as in \"outcome: '{{model}}_ms'\"."
            )
        return names[model_index] if self.champion else None

    @property
    def title(self) -> str:
        own_column = self.outcome or self.prediction or next(iter(self.challenger or ()), None)
        return self.name or (self.metric.name if self.metric else own_column or "guardrail")

    @property
    def reads_results(self) -> bool:
        """Whether its columns hold results that are already computed, and not predictions."""
        return bool(self.scores or self.outcomes or self.outcome)

    def to_dict(self) -> dict[str, Any]:
        values = self.get_explicit_values() | ({"metric": self.metric.name} if self.metric else {})
        return {
            key: list(value) if isinstance(value, tuple) else value for key, value in values.items()
        }


def _parse_guardrails(specs: Any) -> Any:
    """A metric alone is the short form."""
    specs = specs if isinstance(specs, list | tuple) else [specs]
    return [_parse_guardrail(spec, index) for index, spec in enumerate(specs)]


def _parse_guardrail(spec: Any, index: int) -> GuardrailOptions:
    if isinstance(spec, GuardrailOptions):
        return spec
    values = dict(spec) if isinstance(spec, Mapping) else {"metric": spec}
    arrays: dict[str, Any] = {}
    for key in filter(values.__contains__, _COLUMN_KEYS):
        if _is_array(value := values[key]):
            name = f"guardrails[{index}].{key}"
            is_table = isinstance(value, Mapping) or hasattr(value, "columns")
            columns = getattr(value, "columns", value) if is_table else ()
            named = {f"{name}.{column}": value[column] for column in columns} or {name: value}
            arrays |= named
            values[key] = list(named) if key == "challenger" else name
    guardrail = GuardrailOptions.parse(values, (index,))
    guardrail._arrays = arrays
    return guardrail


def _is_array(value: Any) -> bool:
    """A list of strings is a list of column names."""
    if isinstance(value, list | tuple):
        return not all(isinstance(item, str) for item in value)
    return isinstance(value, Mapping) or len(getattr(value, "shape", ())) > 0


def _validate_guardrails(guardrails: tuple[GuardrailOptions, ...]) -> tuple[GuardrailOptions, ...]:
    titles = [guardrail.title for guardrail in guardrails]
    if len(guardrails) > limits.MAX_GUARDRAILS:
        raise OptionError(f"the guardrails are past the limit of {limits.MAX_GUARDRAILS:,}.")
    for index, guardrail in enumerate(guardrails):
        problem = None
        if titles.index(guardrail.title) < index:
            problem = f"two guardrails are called {guardrail.title!r}. Give each its own 'name'."
        elif not (guardrail.metric or guardrail.reads_results):
            problem = (
                "a guardrail needs a 'metric', or its own columns with 'scores' or 'outcomes'."
            )
        elif bool(guardrail.champion) != bool(guardrail.challenger):
            problem = "a guardrail names both 'champion' and 'challenger', or neither."
        elif guardrail.reads_results and not (guardrail.champion or guardrail.outcome):
            problem = (
                "this guardrail needs its own columns: 'champion' and 'challenger', or 'outcome'."
            )
        elif guardrail.require == "non_inferior" and not guardrail.confirm:
            problem = "'require: non_inferior' is a test, so it takes no 'confirm: false'."
        if problem:
            raise OptionError(problem, (index,))
    return guardrails


Guardrails = Annotated[
    tuple[GuardrailOptions, ...],
    BeforeValidator(_parse_guardrails),
    AfterValidator(_validate_guardrails),
]

"""How to read the input. Commands, gate files and studies share these options."""

from copy import copy
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gatesim.core.choices import DesignName, ScoreDirection
from gatesim.core.durations import RowCountOrDuration
from gatesim.core.errors import OptionError
from gatesim.core.messages import format_option, suggest_name
from gatesim.core.metric import Accuracy
from gatesim.core.options import Name, Names, Number, OpenShare, Options, Share, drop_none
from gatesim.gates.guardrail_options import GuardrailOptions, Guardrails, MetricOption
from gatesim.metrics import Metric
from gatesim.metrics.scores import Score

CHECK_NAMES = (
    "chance_level",
    "class_codes",
    "continuous_values",
    "design",
    "hard_predictions",
    "missing_values",
    "numeric_dates",
    "placeholder",
    "scale",
    "score_direction",
    "sorted_rows",
    "total_row",
)
_RENAMED_CHECKS = dict.fromkeys(("mixed_repeats", "repeated_items", "row_order"), "design")
# These select models or one decision's window. The other options say how every row is read.
SELECTION_KEYS = ("champion", "challenger", "models", "last")
_PARAMETER_KEYS = ("threshold", "quantile", "min_precision")
# A guardrail is read with these options of its gate.
_SHARED_KEYS = ("allow", "as_written", "id", "common", "run", "design", "test_share")


def _parse_check_names(names: tuple[str, ...]) -> tuple[str, ...]:
    normalized = tuple(name.strip().lower().replace("-", "_") for name in names)
    for name in normalized:
        if name not in (*CHECK_NAMES, *_RENAMED_CHECKS):
            raise OptionError(f"unknown input check {name!r}. {suggest_name(name, CHECK_NAMES)}")
    return tuple(_RENAMED_CHECKS.get(name, name) for name in normalized)


def _parse_range(bounds: Any) -> tuple[float, float]:
    try:
        low, high = map(float, bounds.split(",") if isinstance(bounds, str) else bounds)
    except TypeError, ValueError:
        raise ValueError("should be two numbers, LOW,HIGH") from None
    if not low < high:
        raise ValueError("LOW should be below HIGH")
    return low, high


Bound = Annotated[float, Field(allow_inf_nan=True)]
ScoreRange = Annotated[tuple[Bound, Bound], BeforeValidator(_parse_range)]


class InputKeys(Options):
    """The input options, each validated alone, since a gate file may leave some open."""

    champion: Name | None = None  # a column or, with `model`, a value of that column
    challenger: Names | None = None
    label: Name | None = None
    metric: MetricOption | None = None
    positive: Name | None = None
    threshold: Number | None = None
    quantile: OpenShare | None = None
    min_precision: Share | None = None
    weight: Name | None = None
    outcomes: bool | None = None  # the models' columns hold correct (1) and incorrect (0)
    scores: ScoreDirection | None = None  # they hold scores, and this way is better
    score_range: ScoreRange | None = None
    allow: Annotated[Names, AfterValidator(_parse_check_names)] | None = None  # waived checks
    as_written: bool | None = None  # waive every check
    id: Names | None = None
    model: Name | None = None
    outcome: Name | None = None  # for two files or a long table
    prediction: Name | None = None
    common: bool | None = None  # compare only the ids that every model has
    where: dict[str, Name] | None = None  # keep only rows with these values
    order: Name | None = None
    last: RowCountOrDuration | None = None
    cluster: Name | None = None
    slices: Names | None = None
    design: DesignName | None = None
    test_share: OpenShare | None = None
    run: Name | None = None  # the column of each row's training run
    guardrails: Guardrails | None = None

    @property
    def last_row_count(self) -> int | None:
        return self.last if isinstance(self.last, int) else None

    @property
    def last_duration(self) -> str | None:
        return self.last if isinstance(self.last, str) else None

    def to_dict(self) -> dict[str, Any]:
        special_keys = dict.fromkeys(("metric", "score_range", "guardrails"))
        values = Options.to_dict(self.model_copy(update=special_keys))
        if self.guardrails:
            values["guardrails"] = [guardrail.to_dict() for guardrail in self.guardrails]
        values |= {"score_range": list(self.score_range)} if self.score_range else {}
        return values | ({"metric": self.metric.name} if self.metric else {})


class InputOptions(InputKeys):
    """Which columns hold what, and the metric that compares the models."""

    models: Names | None = None  # a history's models, as names or glob patterns

    @model_validator(mode="after")
    def _require_one_declaration(self) -> Self:
        label = format_option("label", "COL")
        for other in ("prediction", "positive", "threshold"):
            if getattr(self, other) is not None and not self.label:
                raise OptionError(
                    t"{format_option(other)} needs the true labels: add {label}.", (other,)
                )
        for other in ("outcomes", "outcome", "scores"):
            if self.label and getattr(self, other):
                raise OptionError(
                    t"{format_option('label')} reads predictions, and {format_option(other)} reads "
                    t"results that are already computed for each row: give one.",
                    (other,),
                )
        if self.metric and self.scores:
            raise OptionError(
                t"give {format_option('metric')} or {format_option('scores')}.", ("scores",)
            )
        return self

    @model_validator(mode="after")
    def _require_used_parameters(self) -> Self:
        metric = self.metric or self.resolved_metric
        if metric.parameter and getattr(self, metric.parameter) is None:
            raise OptionError(
                t"{metric.name} needs {format_option(metric.parameter, 'X')}.", ("metric",)
            )
        guardrail_options = self.list_guardrail_options()
        for key in _PARAMETER_KEYS:
            is_used = _takes_parameter(metric, key) or any(
                getattr(guardrail, key) is None and getattr(options, key) is not None
                for guardrail, options in zip(self.guardrails or (), guardrail_options, strict=True)
            )
            if getattr(self, key) is not None and not is_used:
                cause = "reads the scores themselves" if key == "threshold" else f"has no {key}"
                raise OptionError(f"{metric.name} {cause}: omit {key}.", (key,))
        return self

    @model_validator(mode="after")
    def _require_complete_design(self) -> Self:
        folds, is_folds = format_option("design", "folds"), self.design == "folds"
        if self.test_share and not is_folds:
            raise OptionError(t"{format_option('test_share')} needs {folds}.", ("test_share",))
        if is_folds and not self.test_share:
            raise OptionError(
                t"{folds} needs the share of the data that each split tests on: add "
                t"{format_option('test_share', 'S')}, which is 0.1 for ten folds.",
                ("design",),
            )
        if is_folds and not self.scores:
            raise OptionError(
                t"{folds} reads one score for each split: add {format_option('scores', 'higher')} "
                t"or {format_option('scores', 'lower')}. For out-of-fold results on each row, use "
                t"{format_option('design', 'independent')}.",
                ("design",),
            )
        for other in ("cluster", "run", "weight") if is_folds else ():
            if getattr(self, other):
                raise OptionError(t"give {folds} or {format_option(other)}.", (other,))
        return self

    @property
    def resolved_metric(self) -> Metric:
        metric = Score(self.scores == "higher") if self.scores else self.metric or Accuracy()
        if metric.parameter:
            metric = copy(metric)
            setattr(metric, str(metric.parameter), getattr(self, str(metric.parameter)))
        return metric

    @property
    def primary_options(self) -> Self:
        """Without a `threshold` that only a guardrail uses."""
        is_used = _takes_parameter(self.resolved_metric, "threshold")
        return self if is_used else self.model_copy(update={"threshold": None})

    def list_guardrail_options(self) -> list[InputOptions]:
        """Return the options that read each guardrail's columns."""
        all_options = []
        for index, guardrail in enumerate(self.guardrails or ()):
            try:
                all_options.append(self._build_guardrail_options(guardrail))
            except OptionError as error:
                raise OptionError(
                    t"the guardrail {guardrail.title!r}: {error.message}", ("guardrails", index)
                ) from None
        return all_options

    def _build_guardrail_options(self, guardrail: GuardrailOptions) -> InputOptions:
        values = {key: getattr(self, key) for key in _SHARED_KEYS}
        if not guardrail.reads_results:
            assert guardrail.metric
            values["label"] = guardrail.label or self.label
            if not values["label"]:
                raise OptionError(t"it needs the true labels: add {format_option('label', 'COL')}.")
            if not guardrail.label and guardrail.metric.reads != "numbers":
                values["positive"] = self.positive
            for key in _PARAMETER_KEYS:
                is_shared = key != "threshold" or not guardrail.has_own_columns
                if is_shared and _takes_parameter(guardrail.metric, key):
                    values[key] = getattr(self, key)
        own_keys = "metric", "positive", "scores", "outcomes", "outcome", "label", *_PARAMETER_KEYS
        values |= drop_none(**{key: getattr(guardrail, key) for key in own_keys})
        values["weight"] = self.weight if guardrail.weight is None else guardrail.weight or None
        return InputOptions.parse(drop_none(**values))

    @property
    def reads_numbers(self) -> bool:
        """Whether the models' columns hold numbers, and not classes or binary outcomes."""
        reads = self.resolved_metric.reads
        return reads not in ("classes", "positive class") or self.threshold is not None

    @property
    def is_declared(self) -> bool:
        """Whether the options say what the models' columns hold."""
        return bool(self.outcomes or self.outcome or self.scores or self.label)

    @property
    def waived_checks(self) -> tuple[str, ...]:
        return tuple(name for name in CHECK_NAMES if self.as_written or name in (self.allow or ()))

    @property
    def model_names(self) -> list[str]:
        return [name for name in (self.champion, *(self.challenger or ())) if name is not None]

    def get_history_options(self) -> dict[str, Any]:
        """Return the options without `SELECTION_KEYS`."""
        return {
            key: value
            for key, value in self.get_explicit_values().items()
            if key not in SELECTION_KEYS
        }

    @property
    def column_names(self) -> list[str]:
        """Every name that may be a column's, by which a header is found."""
        single = self.label, self.model, self.outcome, self.prediction, self.order, self.cluster
        several = (
            *(() if self.model else (*self.model_names, *(self.models or ()))),  # else values
            *(self.id or ()),
            *(self.slices or ()),
            *(self.where or ()),
        )
        return [name for name in (*single, self.run, *several, *self.auxiliary_names) if name]

    @property
    def auxiliary_names(self) -> list[str]:
        """The columns of weights, and the guardrails' own labels."""
        names = (name for item in self.guardrails or () for name in (item.label, item.weight))
        return [name for name in dict.fromkeys((self.weight, *names)) if name]


def _takes_parameter(metric: Metric, key: str) -> bool:
    if key == "threshold":
        return metric.reads in ("classes", "positive class", "values")
    return metric.parameter == key

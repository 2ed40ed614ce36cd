"""`GateConfig`: the one validated form of a gate, from YAML, Python or the command line."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr

from gatesim.core.errors import GatesimError, KeyPath, OptionError
from gatesim.core.messages import Message, format_option
from gatesim.core.options import Integer, RowCount, drop_none
from gatesim.core.sample import Sample
from gatesim.gates.designs import DESIGNS, select_design
from gatesim.gates.input_options import InputKeys, InputOptions
from gatesim.gates.rules.kinds import Anytime, Calibrated, Sequential
from gatesim.gates.rules.parsing import apply_rule_options, bind_functions, parse_rule
from gatesim.gates.rules.rule import Rule
from gatesim.gates.rules.slice_check import SliceCheck

GATE_VERSION: Literal[2] = 2
_SLICE_KEYS = SliceCheck.model_fields.keys() - {"alpha"}  # the keyword `alpha` is the rule's


class GateConfig(InputKeys):
    """A gate. Its keywords are the keys of a gate file, and `gate=` takes it in place of one.

    Parameters
    ----------
    rule : str, mapping, Rule or function, optional
        The default is the sampling design's test.
    rows : int, optional
        The planned size of the window.
    tries : int, optional
        How many challengers one hold-out will get.
    champion, challenger, label, metric, slices : optional
        These and the other input options are as for `decide_files`.

    Examples
    --------
    >>> import gatesim
    >>> gate = gatesim.GateConfig(rule={"kind": "paired", "alpha": 0.01}, rows=200)
    >>> gatesim.decide([1, 0, 1, 0, 1] * 40, [1, 1, 1, 0, 1] * 40, gate=gate).alpha
    0.01
    """

    version: Literal[1, 2] = GATE_VERSION
    rule: Annotated[Any, BeforeValidator(lambda spec: spec and parse_rule(spec))] = None
    rows: RowCount | None = None
    tries: Annotated[Integer, Field(ge=1, le=100_000)] | None = None
    _path: str | None = PrivateAttr(None)
    _default_rule_options: dict[str, Any] | None = PrivateAttr(None)  # if no kind was stated

    @property
    def path(self) -> str | None:
        """Its file, if it has one."""
        return self._path

    @property
    def name(self) -> str:
        """How a message refers to it."""
        return self._path or "the gate"

    @property
    def input_keys(self) -> dict[str, Any]:
        """The input options that it states."""
        values = self.__dict__
        return {key: values[key] for key in _INPUT_KEYS if values[key] is not None}

    @property
    def input_options(self) -> InputOptions:
        """The same, validated together."""
        return InputOptions.parse(self.input_keys)

    @property
    def window_row_count(self) -> int | None:
        """The window that it fixes, if any."""
        parts = self.rule.parts if self.rule else ()
        calibrated = (part.rows for part in parts if isinstance(part, Calibrated))
        return self.rows or self.last_row_count or next(calibrated, None)

    def with_path(self, path: str) -> Self:
        config = self.model_copy()
        config._path = path
        return config

    def with_keywords(
        self, keywords: Mapping[str, Any], functions: Mapping[str, Any] | None = None
    ) -> Self:
        """Return the gate with the flat options of a call or a command.

        They may fill in what the gate leaves open, but never change it.
        """
        rule_options = drop_none(**keywords)
        spec = rule_options.pop("rule", None)
        keys = {
            key: rule_options.pop(key) for key in keywords if key in rule_options.keys() & _KEYS
        }
        if slice_options := {key: rule_options.pop(key) for key in _SLICE_KEYS & set(rule_options)}:
            rule_options["slices"] = slice_options
        if self.rule:
            rule = self._check_rule(spec, rule_options, functions)
        else:
            default_test = self._get_default_test(keys.get("design"))
            rule = apply_rule_options(
                default_test if spec is None else spec, rule_options, functions
            )
        values = self.get_explicit_values()
        config = self.parse(values | keys | {"rule": rule})
        for key in values.keys() & keys.keys():
            if (fixed := self.to_dict()[key]) != config.to_dict()[key]:
                raise GatesimError(
                    f"{self.name} fixes {key} as {fixed!r}. Omit that option, or change the gate."
                )
        config._path, config._default_rule_options = self._path, self._default_rule_options
        if not (self.rule or spec or "terms" in rule_options):
            config._default_rule_options = rule_options
        return config

    def _get_default_test(self, design_name: Any = None) -> str:
        """An invalid name is left for validation."""
        name = design_name or self.design
        return DESIGNS[name if isinstance(name, str) and name in DESIGNS else "time"].default_test

    def _check_rule(
        self, spec: Any, options: dict[str, Any], functions: Mapping[str, Any] | None
    ) -> Rule:
        """Return the gate's own rule with its code. Raise if the arguments would change it."""
        rule = bind_functions(self.rule, functions)
        function_names = (part.title for part in rule.parts if part.kind == "function")
        is_same_kind = spec in (None, rule.kind, *function_names)
        if not is_same_kind or apply_rule_options(rule, options).to_dict() != rule.to_dict():
            raise GatesimError(
                f"{self.name} fixes the rule as {rule.format_description()}. Omit the rule's "
                "options, or change the gate."
            )
        return rule

    def resolve_rule(self, sample: Sample | None) -> Rule:
        """Return the rule for this sample's design and clusters, or for a simulated stream.

        The gate comes from `with_keywords`, so it has a rule.
        """
        rule = self.rule
        default_test = select_design(sample).default_test if sample else self._get_default_test()
        if self._default_rule_options is not None and not rule.has_part(default_test):
            rule = apply_rule_options(default_test, self._default_rule_options)
        if any(isinstance(part, Anytime) and part.test is None for part in rule.parts):
            test = "paired" if rule.is_autocorrelation_robust else default_test
            rule = rule.map_parts(
                lambda part: (
                    part.with_tests(test=part.test or test) if isinstance(part, Anytime) else part
                )
            )
        if sample is None:
            return rule
        _validate_rule(rule, sample)
        return rule if sample.clusters is None else rule.model_copy(update={"cluster": True})


_INPUT_KEYS = InputKeys.model_fields.keys()
_KEYS = GateConfig.model_fields.keys()


def require_stated_test(rule: Rule, key_path: KeyPath = ()) -> None:
    """A study's default test would be unsafe in a real sequential decision."""
    sequential_parts = (part for part in rule.parts if isinstance(part, Sequential))
    if any("test" not in part.model_fields_set for part in sequential_parts):
        raise OptionError(
            t"a real sequential decision must state its test: 'robust' "
            t"({format_option('test', 'robust')}), or 'paired' if the rows are independent.",
            key_path,
        )


def require_one_look(rule: Rule, design_option: Message) -> None:
    """The variance of folds or of runs does not shrink as rows arrive, as these rules assume."""
    if rule.has_looks or rule.has_part("anytime", "calibrated"):
        raise GatesimError(
            t"{rule.format_description()} cannot be used with {design_option}. Use "
            t"{format_option('rule', 'paired')}, with one look."
        )


def require_windows(sample: Sample) -> None:
    """Raise unless a part of the rows is a sample like the whole, as a replay assumes."""
    if not select_design(sample).supports_windows:
        raise GatesimError(
            t"cannot replay or resample windows of a sample with {_format_design_option(sample)}: "
            t"it is one experiment. Use `gatesim size` for its power."
        )


def _format_design_option(sample: Sample) -> Message:
    return format_option("run") if sample.runs else format_option("design", sample.design)


def _validate_rule(rule: Rule, sample: Sample) -> None:
    if not select_design(sample).supports_windows:
        require_one_look(rule, _format_design_option(sample))
    if rule.cluster and sample.clusters is None:
        raise GatesimError(
            t"this rule tests clusters: give them with {format_option('cluster', 'COL')}."
        )
    if rule.slices and not sample.slices:
        raise GatesimError(
            t"the slice check has options but no slices: give them with "
            t"{format_option('slices', 'COL')}."
        )
    for part in rule.parts:
        if isinstance(part, Calibrated) and (part.metric or "accuracy") != sample.metric.name:
            raise GatesimError(
                f"this rule is calibrated for {part.metric or 'accuracy'}, and not for "
                f"{sample.metric.name}. Calibrate again."
            )

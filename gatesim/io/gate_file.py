"""A gate file fixes the rule, the window and the columns before anyone sees a score."""

from collections.abc import Mapping
from typing import Any

from gatesim.core.errors import OptionError, prefix_error_path
from gatesim.core.options import drop_none
from gatesim.gates.config import GATE_VERSION, GateConfig, require_stated_test
from gatesim.gates.input_options import InputKeys, InputOptions
from gatesim.gates.rules.parsing import bind_functions, list_labelled_rules, parse_rule
from gatesim.gates.rules.rule import Rule
from gatesim.io.documents import open_document, pop_format_version, to_yaml
from gatesim.io.files import PathLike, write_atomically
from gatesim.io.migrations import migrate_declaration
from gatesim.metrics import bind_metrics


def read_gate_file(path: PathLike, functions: Mapping[str, Any] | None) -> GateConfig:
    """`functions` holds the code of the user's rules and metrics."""
    document = open_document(path)
    with document.add_error_locations():
        values = document.values
        version = values.get("version", 1)
        pop_format_version(values, GATE_VERSION)
        spec, specs = values.pop("rule", None), values.pop("rules", None)  # a study has `rules`
        config = GateConfig.parse(
            bind_metrics(drop_none(**values), functions) | {"version": int(version)}
        )
        if bool(spec) == bool(specs):
            raise OptionError("a gate needs exactly one rule, as in 'rule: robust'.", ("rule",))
        entries = list_labelled_rules(specs, ("rules",)) if specs else [(None, spec, ("rule",))]
        if len(entries) > 1:
            message = "a gate runs one rule. Keep one, or join them with 'all'."
            raise OptionError(message, ("rules",))
        label, spec, key_path = entries[0]
        rule = parse_rule(spec, key_path, label)
        require_stated_test(rule, key_path)
        with prefix_error_path(key_path):
            rule = bind_functions(rule, functions)
    return config.model_copy(update={"rule": rule}).with_path(str(path))


def migrate_input_options(config: GateConfig, options: Mapping[str, Any]) -> InputOptions:
    """Return the input options of a run, with the default that the gate's version had."""
    return InputOptions(**(migrate_declaration(options) if config.version == 1 else options))


def write_gate_file(
    path: PathLike, rule: Rule | Mapping[str, Any], input_keys: Mapping[str, Any], comment: str
) -> None:
    """`input_keys` state the design, so that the gate is never questioned about it.

    They may include the gate's `rows` and `tries`.
    """
    plan_keys = {key: input_keys[key] for key in ("rows", "tries") if key in input_keys}
    other_keys = {key: value for key, value in input_keys.items() if key not in plan_keys}
    values = InputKeys.parse(other_keys).to_dict() | plan_keys
    values |= {key: values[key][0] for key in ("challenger", "id") if len(values.get(key, ())) == 1}
    rule_values = rule.to_dict() if isinstance(rule, Rule) else dict(rule)
    document = {"version": GATE_VERSION, "rule": rule_values, **values}
    write_atomically(path, to_yaml(document, comment))

"""Guardrails: checks that block a challenger which the rule passes."""

from gatesim.gates.checks import Checks
from gatesim.gates.guardrails.drops import DropGuardrail
from gatesim.gates.guardrails.guardrail import Guardrail
from gatesim.gates.guardrails.reversal import ReversalGuardrail
from gatesim.gates.rules.rule import Rule
from gatesim.gates.scale import Scale


def build_guardrails(checks: Checks, rule: Rule, scale: Scale) -> list[Guardrail]:
    return [
        guardrail_type(rule, scale, checks & guardrail_type.handled_checks)
        for guardrail_type in (DropGuardrail, ReversalGuardrail)
        if checks & guardrail_type.handled_checks
    ]

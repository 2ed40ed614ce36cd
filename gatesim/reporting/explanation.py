"""A verdict in one or two sentences, which never invite testing the same rows again."""

from gatesim.core.messages import Message, Text, format_option, format_value_list
from gatesim.core.results import GuardrailResult, SliceResult
from gatesim.gates.checks import Check
from gatesim.gates.decision import GateDecision
from gatesim.gates.rules.plan import MIN_SUPPORT
from gatesim.reporting.notices.decisions import format_slice_name
from gatesim.reporting.result import format_metric_name


def explain_decision(decision: GateDecision) -> Message:
    rule, subject = decision.tested_rule, _format_subject(decision)
    match decision.verdict:
        case "promote" if rule.level is None:
            return Message(
                f"{subject} meets {rule.format_description()}, a rule that claims no protection "
                "against chance."
            )
        case "promote":
            return Message(f"{subject} is shown to be {_format_claim(decision)}.")
        case "worse":
            subject = "the challenger" if len(decision.challengers) == 1 else "every challenger"
            has_test = rule.level or rule.has_part("function")
            predicate = "is shown to be worse" if has_test else "is behind"
            return Message(f"The champion stays: {subject} {predicate}.")
        case "blocked":
            return Message(_explain_block(subject, decision))
        case "continue":
            cause = f"{_explain_sensitivity(subject, decision)} " * bool(
                decision.failed_sensitivity
            )
            return Message(
                f"{cause}No look has passed so far; run this same gate again when more rows have "
                "arrived."
            )
    if decision.failed_sensitivity:
        return Message(_explain_sensitivity(subject, decision))
    return Message(_explain_inconclusive(subject, decision))


def _format_subject(decision: GateDecision) -> str:
    if (challenger_count := len(decision.challengers)) == 1:
        return "The challenger"
    rank = "one" if decision.blocked_challengers else "the best"
    return f"{decision.pair.names[1]!r}, {rank} of {challenger_count:,},"


def _format_claim(decision: GateDecision) -> str:
    min_gain, metric = decision.tested_rule.null_gain, decision.pair.metric.name
    claim = "better than the champion"
    if min_gain > 0:
        claim = f"better by more than {min_gain:.4g}"
    elif min_gain < 0:
        claim = f"less than {-min_gain:.4g} worse"
    return claim if metric == "accuracy" else f"{claim} in {format_metric_name(metric)}"


def _explain_sensitivity(subject: str, decision: GateDecision) -> str:
    if decision.failed_sensitivity == Check.WORST_CASE:
        return (
            f"{subject} passes on the items that it has results for, but not when its errored "
            "items count as incorrect. Rerun those items."
        )
    return (
        f"The gap of {decision.test.gap:+.4g} is within what rounding explains: one model's values "
        "have fewer digits, and at equal precision the rule no longer shows it. Store both "
        "models' results at full precision."
    )


def _explain_block(subject: str, decision: GateDecision) -> Text:
    if (gap := decision.reversed_gap) is not None:
        return (
            f"{subject} passes on the first {decision.test.row_count:,} rows, but is shown to be "
            f"worse on all {len(decision.window):,}, where the gap is {gap:+.4g}."
        )
    overall = "passes" if decision.test.passed else "is inconclusive"
    slice_names = [format_slice_name(result) for result in decision.slices if result.blocks]
    default = decision.default_guardrail
    guardrails = [
        result for result in decision.guardrails if result.blocks and result is not default
    ]
    if default and default.blocks and not (slice_names or guardrails):
        loss = default if default.dropped else default.blocking_slices[0]
        location = f" on {format_slice_name(loss)!r}" if isinstance(loss, SliceResult) else ""
        return (
            t"{subject} {overall} on accuracy, but is shown to lose balanced accuracy{location}, "
            t"from {loss.champion_value:.3f} to {loss.challenger_value:.3f}: it does worse on a "
            t"rarer class. If accuracy is what matters, state "
            t"{format_option('metric', 'accuracy')}."
        )
    causes = [f"its results on {format_value_list(slice_names)}"] * bool(slice_names)
    causes += map(_describe_guardrail, guardrails[:3])
    causes += [f"{len(guardrails) - 3:,} more guardrails"] * (len(guardrails) > 3)
    return f"{subject} {overall} overall, and is blocked by {', and by '.join(causes)}."


def _describe_guardrail(result: GuardrailResult) -> str:
    text = f"the guardrail {result.name!r}"
    if result.blocking_slices and not result.dropped:
        return f"{text} on {format_value_list(map(format_slice_name, result.blocking_slices))}"
    change = f"from {result.champion_value:.4g} to {result.challenger_value:.4g}"
    if result.require == "non_inferior":
        limit = f"a drop of under {result.max_drop:.3g}"
        return f"{text}, whose change {change} is not shown to be {limit}"
    return f"{text}, which goes {change}"


def _explain_insufficient_support(support: int, metric: str, is_weighted: bool) -> str:
    if not support:
        cause = "only one class" + ", or a model that predicts no positives" * (
            metric == "precision"
        )
        return f"The window has {cause}, so {metric} cannot be tested on it."
    units = "rows of its rarer class"
    if metric == "precision":
        units = "positive rows, negative rows or positive predictions"
    if is_weighted:
        units = "effective rows, given its weights and its classes,"
    return (
        f"The window has too few {units} to test {metric}: about {support:,}, where a test needs "
        f"{MIN_SUPPORT}."
    )


def _explain_inconclusive(subject: str, decision: GateDecision) -> Text:
    rule, test, pair = decision.tested_rule, decision.test, decision.pair
    if test.insufficient_support is not None:
        return _explain_insufficient_support(
            test.insufficient_support, pair.metric.name, pair.weights is not None
        )
    gain, sensitivity = test.detectable_gain, "this window shows too little to detect any gain"
    if gain is not None and gain > rule.null_gain and (test.row_count >= 5 or pair.runs):
        sensitivity = f"this window could have detected a gain of about {gain:.2g} or more"
    if test.fails_only_hac_test and pair.sorted_by:
        return (
            t"The rows are sorted by {pair.sorted_by}, so they have no time order, and that is why "
            t"{rule.title} rejects a gap that the paired test would pass: {pair.order_fix} or, if "
            t"they are independent, state {format_option('design', 'independent')}."
        )
    if test.fails_only_hac_test:
        alternative = Message(
            t" If the rows have no time order, as a benchmark's items have none, state "
            t"{format_option('design', 'independent')}."
        )
        return (
            t"{'McNemar' if pair.is_binary else 'The paired test'} alone would pass, but the gap "
            t"drifts or comes in runs along the window, so it could be due to chance; "
            t"{sensitivity}. For later decisions, use a longer window, spread it over a longer "
            t"period, or calibrate the gate on a history with `gatesim audit`."
            t"{'' if pair.design or decision.window.times is not None else alternative}"
        )
    if test.is_futile:
        return "The gate stops for futility: the rows still planned are unlikely to show a gain."
    if rule.kind == "function":
        return f"{subject} does not meet {rule.format_description()}."
    if rule.level is None or test.p_value < test.alpha:
        return f"{subject} does not meet {rule.format_description()}; {sensitivity}."
    return f"{subject} is not shown to be {_format_claim(decision)}; {sensitivity}."

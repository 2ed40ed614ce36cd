"""The introduction of a sweep's report: the question, the answer and a recommendation."""

import xarray as xr

from gatesim.reporting.findings import (
    RuleResults,
    find_maximum,
    format_location,
    is_level_exceeded,
    split_by_rule,
)
from gatesim.reporting.labels import format_label
from gatesim.reporting.text import format_percent


def build_introduction(flat: xr.Dataset) -> list[str]:
    """Return the introduction's sentences, written for a reader with no statistical training."""
    row_counts, rule_results = flat["rows"].values, split_by_rule(flat)
    row_range = (
        format_label(row_counts[0])
        if len(row_counts) == 1
        else f"{format_label(row_counts[0])} to {format_label(row_counts[-1])}"
    )
    scope = f"when each decision sees {row_range} rows" + (
        f" (at {flat.attrs['at']})" if flat.attrs.get("at") else ""
    )
    if "live_gain" in flat:
        return [
            "Over many retrains, which rule for replacing the live model leaves the best one "
            f"live, {scope}?",
            *_summarize_retrains(flat),
        ]
    if "blocked_falsely" in flat:
        question = (
            "How often does a check on slices, which are parts of the rows such as regions, stop "
            f"a promotion for no good reason, {scope}?"
        )
        return [question, *_summarize_slices(rule_results)]
    question = (
        "How often does each rule replace the live model with one that is no better (a false "
        f"promotion), and how often does it catch a real gain (its power), {scope}?"
    )
    return [question, *_summarize_levels(rule_results)]


def _join_names(names: list[str]) -> str:
    names = names if len(names) <= 5 else [*names[:4], f"{len(names) - 4} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _summarize_levels(rule_results: RuleResults) -> list[str]:
    max_rates = {
        name: float(rule["false_promotion"].max())
        for name, rule in rule_results
        if rule["false_promotion"].notnull().any()
    }
    powers = {name: rule["power"] for name, rule in rule_results if rule["power"].notnull().any()}
    if not max_rates:
        best_rule = max(powers, key=lambda name: float(powers[name].mean()), default=None)
        answer = (
            f"{best_rule} has the most power: {_format_power_range(powers[best_rule])}."
            if best_rule
            else "No case here has a known gain."
        )
        return [
            answer,
            "Power alone cannot choose a rule, so add a gain of 0 to the study, to see how often "
            "each promotes falsely.",
        ]
    # A rule with no nominal level, such as a user-defined function, is compared with 0.05.
    levels = {name: float(rule["level"].fillna(0.05)) for name, rule in rule_results}
    valid_rules = [
        name
        for name, rule in rule_results
        if name in max_rates and not is_level_exceeded(rule, levels[name])
    ]
    invalid_rules = [name for name in max_rates if name not in valid_rules]
    parts = []
    if valid_rules:
        parts.append(
            "false promotions stay at "
            f"{format_percent(max(max_rates[name] for name in valid_rules))} or "
            "less in "
            f"every case under {_join_names(valid_rules)}"
        )
    if invalid_rules:
        worst_rule = max(invalid_rules, key=max_rates.__getitem__)
        others_clause = (
            ", and they are also too common under "
            f"{_join_names([name for name in invalid_rules if name != worst_rule])}"
            if invalid_rules[1:]
            else ""
        )
        subject = "they" if valid_rules else "false promotions"
        max_rate = format_percent(max_rates[worst_rule])
        parts.append(f"{subject} reach {max_rate} under {worst_rule}{others_clause}")
    answer = f"Here {'; '.join(parts)}."
    if not valid_rules:
        closest_rule = min(max_rates, key=max_rates.__getitem__)
        return [
            answer,
            f"No rule here is safe in every case, and {closest_rule} comes nearest, at "
            f"{format_percent(max_rates[closest_rule])}.",
            "For rows in time, spread the window over a longer period, or calibrate a gate on your "
            "own history with `gatesim audit`. For folds or runs, declare that design.",
        ]
    best_rule = max(
        valid_rules,
        key=lambda name: float(powers[name].mean()) if name in powers else max_rates[name],
    )
    power_sentences = (
        [f"The power of {best_rule} is {_format_power_range(powers[best_rule])}."]
        if best_rule in powers
        else []
    )
    return [
        answer,
        *power_sentences,
        f"Use {best_rule}, and find the rows that it needs for the gain that you care about with "
        "`gatesim size`.",
    ]


def _format_power_range(power: xr.DataArray) -> str:
    (max_power, _), (negated_min_power, min_coordinates) = find_maximum(power), find_maximum(-power)
    if format_percent(max_power) == format_percent(-negated_min_power):
        return format_percent(max_power)
    return (
        f"{format_percent(max_power)} at best, and {format_percent(-negated_min_power + 0.0)} in "
        "the hardest "
        f"case{format_location(min_coordinates)}"
    )


def _summarize_slices(rule_results: RuleResults) -> list[str]:
    max_rates = {name: float(rule["blocked_falsely"].max()) for name, rule in rule_results}
    best_rule, worst_rule = (
        min(max_rates, key=max_rates.__getitem__),
        max(max_rates, key=max_rates.__getitem__),
    )
    valid_rules = [(name, rule) for name, rule in rule_results if max_rates[name] <= 0.055]
    if valid_rules and valid_rules[0][1]["harm_caught"].notnull().any():
        best_rule = max(
            valid_rules, key=lambda rule_result: float(rule_result[1]["harm_caught"].mean())
        )[0]
    contrast = f", against {format_percent(max_rates[worst_rule])} under {worst_rule}" * (
        worst_rule != best_rule
    )
    detection_rates = dict(rule_results)[best_rule]["harm_caught"]
    return [
        f"A harmless slice blocks up to {format_percent(max_rates[best_rule])} of the time under "
        f"{best_rule}{contrast}.",
        *(
            [
                "Its chance of catching a slice that is truly harmed is "
                f"{_format_power_range(detection_rates)}."
            ]
            if detection_rates.notnull().any()
            else []
        ),
        f"Use {best_rule}."
        if valid_rules
        else "Let a test confirm each drop, as the default check does, or use fewer slices.",
    ]


def _summarize_retrains(flat: xr.Dataset) -> list[str]:
    gains = flat["live_gain"]
    regret = (gains.max("rule") - gains).max([name for name in gains.dims if name != "rule"])
    minimax_rule = str(regret.idxmin("rule").item())
    decays = (
        flat["decay"].values[[0, -1]]
        if "decay" in flat.dims and flat.sizes["decay"] > 1
        else [None]
    )
    answers = []
    for decay in decays:
        decay_gains = gains if decay is None else gains.sel(decay=decay)
        means = decay_gains.mean([name for name in decay_gains.dims if name != "rule"])
        condition = (
            "Here"
            if decay is None
            else f"When a live model loses {format_label(decay)} between retrains"
            if decay
            else "When models do not go stale"
        )
        answers.append(
            f"{condition}, {means.idxmax('rule').item()} does best on average, with a live model "
            f"{float(means.max()):+.2g} better than if every retrain were promoted."
        )
    return [
        *answers,
        f"Use {minimax_rule}, which is never more than {float(regret.min()):.2g} behind the best "
        "rule, "
        "unless promotions are costly; `gatesim backtest` weighs that on your own history.",
    ]

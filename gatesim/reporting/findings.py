"""The findings of a sweep's report: sentences computed from its dataset."""

import numpy as np
import xarray as xr

from gatesim.gates.rules.rule import is_within_level
from gatesim.reporting.flattening import SIGNIFICANCE_Z_SCORE, select_mixed_group_rates
from gatesim.reporting.labels import format_coordinates
from gatesim.reporting.views import MAX_LINES

RuleResults = list[tuple[str, xr.Dataset]]


def split_by_rule(flat: xr.Dataset) -> RuleResults:
    return [
        (str(rule), flat.sel(rule=rule, drop=True)) for rule in flat["rule"].values[: 2 * MAX_LINES]
    ]


def build_findings(flat: xr.Dataset) -> list[str]:
    """Return a sentence for each rule. `flat` is a dataset from `flatten_variants`."""
    if "live_gain" in flat:
        return [
            f"{name} has a live gain of {_format_range(rule['live_gain'], '+.2g')}, with "
            f"{_format_range(rule['promotions'], '.1f')} promotions, of which "
            f"{_format_range(rule['harmful_promotions'], '.1f')} are harmful."
            for name, rule in split_by_rule(flat)
        ]
    has_null_cells = flat["false_promotion"].notnull().any()
    rule_results = split_by_rule(flat)
    sentences = _describe_autocorrelation(rule_results) if has_null_cells else []
    if "blocked_falsely" in flat:
        return [
            _describe_slice_blocking(name, rule)
            for name, rule in rule_results
            if rule["blocked_falsely"].notnull().any()
        ]
    for name, rule in rule_results:
        level_and_power = "; ".join(
            part for part in (_describe_level(rule), _describe_power(rule)) if part
        )
        parts = [part for part in (_describe_mixed_groups(rule), level_and_power) if part]
        sentences.append(f"{name} {'. On the others it '.join(parts) or 'has no possible cell'}.")
    return sentences


def find_maximum(values: xr.DataArray) -> tuple[float, dict[str, object]]:
    """Return the maximum, and its coordinates along the dimensions with more than one value."""
    index = np.unravel_index(np.nanargmax(values.values), values.shape)
    coordinates = {
        str(name): values[name].values[i]
        for name, i in zip(values.dims, index, strict=True)
        if values.sizes[name] > 1
    }
    return float(values.values[index]), coordinates


def format_location(coordinates: dict[str, object]) -> str:
    return f" (at {format_coordinates(coordinates)})" if coordinates else ""


def is_level_exceeded(rule: xr.Dataset, level: float, is_approximate: bool = True) -> bool:
    """Return whether any cell's false-promotion rate significantly exceeds `level`."""
    rates = rule["false_promotion"]
    return bool(
        (
            rates.notnull()
            & ~is_within_level(
                rates, rule["standard_error"], level, is_approximate, SIGNIFICANCE_Z_SCORE
            )
        ).any()
    )


def _describe_autocorrelation(rule_results: RuleResults) -> list[str]:
    """Describe the first rule that holds its level on random but not on contiguous windows."""
    if not {"contiguous", "random"} <= set(rule_results[0][1]["window"].values):
        return []
    inflated_rules: list[tuple[str, xr.Dataset, xr.Dataset]] = []
    valid_rules = inflated_rules.copy()
    for name, rule in rule_results:
        contiguous, random = (
            rule.sel(window="contiguous", drop=True),
            rule.sel(window="random", drop=True),
        )
        level = float(rule["level"])
        if not is_level_exceeded(random, level) and contiguous["false_promotion"].notnull().any():
            if is_level_exceeded(contiguous, level):
                inflated_rules.append((name, contiguous, random))
            elif "holds its level of" in (_describe_level(contiguous) or ""):
                valid_rules.append((name, contiguous, random))
    if not inflated_rules:
        valid_names = ", ".join(name for name, _, _ in valid_rules)
        return (
            [f"Neighbouring rows do not fool {valid_names} in this study."] if valid_names else []
        )
    name, contiguous, random = inflated_rules[0]
    max_rate, coordinates = find_maximum(contiguous["false_promotion"])
    sentence = (
        f"Neighbouring rows fool the gate: at a nominal {float(contiguous['level']):g}, {name} "
        "promotes "
        f"a challenger that is no better in up to {max_rate:.3f} of contiguous "
        f"windows{format_location(coordinates)}, against at most "
        f"{float(random['false_promotion'].max()):.3f} of "
        "random ones."
    )
    return [sentence + "".join(f" {name} is not fooled." for name, _, _ in valid_rules[:2])]


def _describe_level(rule: xr.Dataset) -> str | None:
    if rule["false_promotion"].isnull().all():
        return None
    (max_rate, coordinates), level = find_maximum(rule["false_promotion"]), float(rule["level"])
    if level != level:
        return f"promotes falsely up to {max_rate:.3f} of the time"
    location = format_location(coordinates)
    is_within_tolerance = is_within_level(max_rate, 0, level)
    if 0 < (window_count := float(rule["window_count"].max())) < 5 / level and is_within_tolerance:
        return (
            f"is measured on too few windows ({window_count:,.0f}) to show that it holds its level"
        )
    if is_level_exceeded(rule, level):
        return f"breaks its level of {level:g}, with up to {max_rate:.3f}{location}"
    if not is_within_tolerance and is_level_exceeded(rule, level, is_approximate=False):
        return f"is over its level of {level:g}, with up to {max_rate:.3f}{location}"
    if not is_within_tolerance:
        return f"reaches {max_rate:.3f}, which is too uncertain to tell from its level of {level:g}"
    return (
        f"{'holds' if max_rate <= level else 'about holds'} its level of {level:g}, with at most "
        f"{max_rate:.3f}"
    )


def _describe_power(rule: xr.Dataset) -> str | None:
    power = rule["power"]
    if power.isnull().all():
        return None
    return f"has power {_format_range(power)}"


def _describe_mixed_groups(rule: xr.Dataset) -> str | None:
    rates = select_mixed_group_rates(rule)
    if rates.isnull().all():
        return None
    return f"promotes {_format_range(rates)} of windows of pairs that differ either way"


def _format_range(rates: xr.DataArray, format_spec: str = ".2f") -> str:
    low, high = format(float(rates.min()), format_spec), format(float(rates.max()), format_spec)
    return low if low == high else f"{low} to {high}"


def _describe_slice_blocking(name: str, rule: xr.Dataset) -> str:
    max_rate, coordinates = find_maximum(rule["blocked_falsely"])
    sentence = (
        f"{name} is blocked by a harmless slice up to {max_rate:.3f} of the time"
        f"{format_location(coordinates)}"
    )
    detection_rates = rule["harm_caught"]
    if detection_rates.notnull().any():
        sentence += f"; it catches a harmed slice {_format_range(detection_rates)} of the time"
    return sentence + "."

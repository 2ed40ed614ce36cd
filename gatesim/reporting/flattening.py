"""Flatten a sweep's dataset to one `rule` per variant, and find violations of the level."""

import xarray as xr

from gatesim.gates.rules.rule import is_within_level
from gatesim.reporting.labels import format_label

SIGNIFICANCE_Z_SCORE = 4  # standard errors above the level; high, since a result has many cells


def flatten_variants(result: xr.Dataset) -> xr.Dataset:
    """Return `result` with one `rule` per rule variant, and one `pair` per group of pairs."""
    if "pair" in result.dims:
        result = _average_pair_groups(result)
    result = result.reset_coords(drop=True)
    for option in result.attrs["rule_options"].split():
        variants = []
        for rule in result["rule"].values:
            rule_result = result.sel(rule=[rule])
            main_variable = "live_gain" if "live_gain" in rule_result else "promotion_rate"
            rates = rule_result[main_variable]
            is_constant = rule_result.sizes[option] > 1 and all(
                rule_result[name]
                .isel({option: 0}, drop=True)
                .equals(rule_result[name].isel({option: index}, drop=True))
                for name in (main_variable, "level")
                for index in range(1, rule_result.sizes[option])
            )
            for index, value in enumerate(rule_result[option].values[: 1 if is_constant else None]):
                if rates.isel({option: index}).notnull().any():
                    name = rule if is_constant else f"{rule}, {option} {format_label(value)}"
                    variants.append(
                        rule_result.isel({option: index}, drop=True).assign_coords(rule=[name])
                    )
        result = (
            xr.concat(variants, "rule", data_vars="minimal")
            if variants
            else result.isel({option: 0}, drop=True)
        )
    numeric_dims = [name for name in result.dims if result[name].dtype.kind in "if"]
    return result.sortby(numeric_dims)


def _average_pair_groups(result: xr.Dataset) -> xr.Dataset:
    """A group has a power, or a false-promotion rate, only if all of its pairs do.

    Pairs that share a model are not independent, so the error of a mean counts only as many
    pairs as the group's models could form without sharing.
    """
    groups = list(dict.fromkeys(result["group"].values))
    pair_values = result.drop_vars(["level"]).reset_coords(drop=True)
    means = []
    for group in groups:
        is_member = result["group"].values == group
        models = {*result["champion"].values[is_member], *result["challenger"].values[is_member]}
        mean = pair_values.isel(pair=is_member).mean("pair", skipna=False)
        means.append(mean.assign(standard_error=mean["standard_error"] / (len(models) // 2) ** 0.5))
    return (
        xr.concat(means, "pair")
        .assign_coords(pair=groups)
        .assign(level=result["level"])
        .assign_attrs(result.attrs)
    )


def select_mixed_group_rates(flat: xr.Dataset) -> xr.DataArray:
    """Return the promotion rates of groups in which only some challengers are better."""
    return flat["promotion_rate"].where(flat["power"].isnull() & flat["false_promotion"].isnull())


def find_level_violations(flat: xr.Dataset, template: xr.DataArray) -> xr.DataArray:
    """Return, for each cell of `template`, whether the rule exceeds its level at zero gain."""
    level = flat["level"].fillna(0.05)  # the default for rules with no nominal level
    is_exceeded = flat["false_promotion"].notnull() & ~is_within_level(
        flat["false_promotion"], flat["standard_error"], level, errors=SIGNIFICANCE_Z_SCORE
    )
    # A replay's null is its swapped or equal pairs.
    null_dims = [
        name
        for name in map(str, is_exceeded.dims)
        if name.endswith("gain") or name in ("pair", "swap")
    ]
    return (
        is_exceeded.any(null_dims)
        .broadcast_like(flat["power"])
        .reindex_like(template)
        .transpose(*template.dims)
        & template.notnull()
    )

"""Convert tallies to an xarray dataset, and store it as netCDF."""

import io
import json
from contextlib import closing
from typing import Any

import numpy as np
import xarray as xr

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.io.files import PathLike, translate_os_errors, write_atomically
from gatesim.io.provenance import get_engine_identity, get_versions
from gatesim.simulation.engines import engine as tally
from gatesim.simulation.engines.retrains import MEASURES
from gatesim.simulation.processes.slices import SlicedStream
from gatesim.sweeps.grid import Grid

FORMAT, FORMAT_VERSION = "gatesim result", 1
_DESCRIPTIONS = {
    "promotion_rate": "the share of windows promoted",
    "standard_error": "the error of promotion_rate; 0 where the method is exact",
    "power": "promotion_rate where the challenger is truly better",
    "false_promotion": "promotion_rate where the challenger is not better",
    "rows_used": "the mean number of rows read before the rule stopped",
    "window_count": "the number of windows that the rate rests on; 0 where the method is exact",
    "true_gain": "how much better the challenger truly is, in the metric's unit",
    "level": "the false-promotion rate that the rule claims; NaN if it claims none",
    "blocked_falsely": "the share of windows in which a slice that is not harmed blocks",
    "blocked_falsely_error": "the Monte Carlo error of blocked_falsely",
    "harm_caught": "the share of windows in which a slice that drops by more than max_drop blocks",
    "harm_caught_error": "the Monte Carlo error of harm_caught",
    "live_gain": "the mean true value of the model that is live after each decision",
    "promotions": "the mean number of promotions in all the retrains",
    "harmful_promotions": "the mean number of promotions whose true gain is below 0",
    **{f"{name}_error": f"the Monte Carlo error of {name}" for name in MEASURES},
}
_LIBRARIES = ("numpy", "numba", "scipy", "xarray", "dask")


def build_dataset(grid: Grid, sums: Array) -> xr.Dataset:
    """Build the dataset from `sums`, the tallies as [cell, rule variant, column]."""
    sources, rules = grid.sources, grid.rules
    source_dim = "pair" if grid.pairs else "process"
    source_dims, rule_dims = (source_dim, *sources.axes), ("rule", *rules.axes)
    dims = (*rule_dims, *source_dims, "window", "rows")
    cell_values = (
        _get_retrain_measures(sums) if grid.settings.retrains else _compute_rates(grid, sums)
    )
    variables = {
        name: xr.Variable(
            dims,
            rules.expand_to_axes(
                np.moveaxis(sources.expand_to_axes(values.reshape(*grid.shape, -1)), -1, 0)
            ),
        )
        for name, values in cell_values.items()
    }
    if not grid.settings.retrains:
        variables["true_gain"] = xr.Variable(source_dims, sources.expand_to_axes(grid.gains))
    variables["level"] = xr.Variable(
        rule_dims, rules.expand_to_axes(np.array([rule.level for rule in rules.items], float))
    )
    for name, variable in variables.items():
        variable.attrs = {"long_name": name.replace("_", " "), "description": _DESCRIPTIONS[name]}
    dataset = xr.Dataset(variables, _build_coordinates(grid, source_dim), _build_attributes(grid))
    if grid.settings.process is not None:
        dataset = dataset.isel(process=0, drop=True)
    return dataset.transpose("rule", "window", "rows", ...)


def _get_retrain_measures(sums: Array) -> dict[str, Array]:
    names = [f"{name}{suffix}" for name in MEASURES for suffix in ("", "_error")]
    measures = np.where(sums[..., :1] > 0, sums[..., 1:], np.nan)
    return dict(zip(names, np.moveaxis(measures, -1, 0), strict=True))


def _compute_rates(grid: Grid, sums: Array) -> dict[str, Array]:
    """Return each rate and its error, as [cell, rule variant]."""
    method, cells_per_source, rules = (
        grid.job.method,
        grid.shape[1] * grid.shape[2],
        grid.rules.items,
    )
    window_counts = np.where(sums[..., tally.WINDOWS] > 0, sums[..., tally.WINDOWS], np.nan)
    rates = sums[..., tally.PROMOTED] / window_counts
    errors = sums[..., tally.SQUARED_ERROR] ** 0.5 + 0 * rates
    null_gains = {
        scale: [rule.resolve_amounts(scale).null_gain if scale else np.nan for rule in rules]
        for scale in set(grid.scales)
    }
    excess_gains = grid.gains[:, None] - np.array([null_gains[scale] for scale in grid.scales])
    is_better = np.repeat(excess_gains > 1e-9 * abs(grid.gains[:, None]), cells_per_source, axis=0)
    variables = {
        "promotion_rate": rates,
        "standard_error": tally.compute_binomial_error(rates, window_counts)
        if method == "simulate"
        else errors,
        "power": np.where(is_better, rates, np.nan),
        "false_promotion": np.where(is_better, np.nan, rates),
        "rows_used": sums[..., tally.ROWS_USED] / window_counts,
        "window_count": sums[..., tally.WINDOWS] * (method != "exact"),
    }
    sliced_streams = [
        stream if isinstance(stream, SlicedStream) else None for stream in grid.streams
    ]
    if any(sliced_streams):
        worst_drops = np.repeat(
            [
                -min(chain.gain for chain in stream.chains) if stream else np.nan
                for stream in sliced_streams
            ],
            cells_per_source,
        )[:, None]
        max_drops = np.array(
            [rule.slice_check.resolve_max_drop(SlicedStream.scale) for rule in rules]
        )
        for name, column, is_applicable in (
            ("blocked_falsely", tally.BLOCKED_FALSELY, worst_drops == worst_drops),
            ("harm_caught", tally.HARM_CAUGHT, worst_drops > max_drops + 1e-12),
        ):
            variables[name] = np.where(is_applicable, sums[..., column] / window_counts, np.nan)
            variables[f"{name}_error"] = tally.compute_binomial_error(
                variables[name], window_counts
            )
    return variables


def _build_coordinates(grid: Grid, source_dim: str) -> dict[str, Any]:
    coordinates = {
        "rule": grid.rules.labels,
        "window": [window.label for window in grid.windows],
        "rows": list(grid.settings.rows),
        source_dim: grid.sources.labels,
        **grid.rules.axes,
        **grid.sources.axes,
    }
    if grid.pairs:
        roles = ("champion", "challenger", "group")
        return coordinates | {
            role: ("pair", [getattr(pair, role) for pair in grid.pairs]) for role in roles
        }
    process, retrains = grid.sources.items[0]
    fixed_parameters = process.to_dict() if grid.settings.process is not None else {}
    if retrains:
        fixed_parameters = {
            key: fixed_parameters[key] for key in fixed_parameters if key != "gain"
        } | retrains.to_dict()
    return {
        name: value for name, value in fixed_parameters.items() if isinstance(value, int | float)
    } | coordinates


def _build_attributes(grid: Grid) -> dict[str, Any]:
    return {
        "title": grid.settings.title or grid.name,
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "method": grid.job.method.replace("retrains", "simulate"),
        "seed": grid.settings.seed,
        "study": grid.study_json,
        "rule_options": " ".join(grid.rules.axes),
        "versions": json.dumps(get_versions(*_LIBRARIES)),
        "engine": get_engine_identity(),
    }


def save_dataset(dataset: xr.Dataset, path: PathLike) -> None:
    # Serialize in memory, because HDF5 cannot recover from a full disk.
    content = io.BytesIO()
    # `to_netcdf` would import Dask's distributed scheduler to choose a lock.
    with closing(xr.backends.H5NetCDFStore.open(content, mode="w", lock=False)) as store:
        dataset.dump_to_store(store)
    write_atomically(path, content.getvalue())


def open_result(path: PathLike) -> xr.Dataset:
    with translate_os_errors("read", path), open(path, "rb") as file:
        try:
            dataset = xr.load_dataset(file, engine="h5netcdf")
        except OSError, ValueError:
            dataset = xr.Dataset()
    if dataset.attrs.get("format") != FORMAT:
        raise GatesimError(
            f"{path} is truncated or is not a gatesim result. `gatesim sweep` writes one."
        )
    if dataset.attrs["format_version"] > FORMAT_VERSION:
        raise GatesimError(
            f"{path} has format_version {dataset.attrs['format_version']}, but this gatesim reads "
            f"up to {FORMAT_VERSION}. Upgrade gatesim."
        )
    return dataset

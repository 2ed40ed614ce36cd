"""Reduce a result of any dimensions to a few charts, the data of both figures and tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_value_list, suggest_name
from gatesim.reporting.drawing import MAX_PANELS
from gatesim.reporting.flattening import (
    find_level_violations,
    flatten_variants,
    select_mixed_group_rates,
)
from gatesim.reporting.labels import (
    CATEGORICAL_DIMENSIONS,
    TITLES,
    format_coordinates,
    format_label,
    get_axis_title,
)
from gatesim.reporting.text import Table, format_share

_PREFERRED_X_DIMENSIONS = [
    "decay",
    "variation",
    "rho",
    "drift",
    "horizon",
    "correlation",
    "champion_run",
    "challenger_run",
    "regime_rows",
    "cluster_rows",
    "swing",
    "count",
    "block_rows",
]
_FORMATS = {
    "rows_used": ",.0f",
    "live_gain": "+.3g",
    "promotions": ".1f",
    "harmful_promotions": ".1f",
}
MAX_LINES = 10
_MAX_PAGE_VALUES = 300_000  # per chart; menus are dropped until it fits


@dataclass(frozen=True)
class View:
    """A flattened result, and the coordinates that the user selected with `at`."""

    flat: xr.Dataset
    selection: dict[str, Any]

    @classmethod
    def from_result(cls, result: xr.Dataset, selection: Mapping[str, Any]) -> View:
        options = {
            key: [_match_coordinate(result, key, selection[key])]
            for key in selection
            if key in ("rule", *result.attrs["rule_options"].split())
        }
        flat = flatten_variants(result.sel(options))
        return cls(
            flat,
            {
                key: _match_coordinate(flat, key, selection[key])
                for key in selection
                if key not in options
            },
        )

    @cached_property
    def selected(self) -> xr.Dataset:
        """The data that the sentences describe. Selecting a gain keeps false promotion."""
        selected = self.flat.sel(
            {key: [value] for key, value in self.selection.items() if key != "gain"}
        )
        if "gain" in self.selection and "power" in selected:
            selected = selected.assign(
                power=selected["power"].where(selected["gain"] == self.selection["gain"])
            )
        return selected.assign_attrs(at=format_coordinates(self.selection))

    @cached_property
    def charts(self) -> list[Chart]:
        flat = self.flat
        if "live_gain" in flat:
            variables = ["live_gain", "promotions", "harmful_promotions"]
        else:
            variables = (
                ["promotion_rate"]
                if select_mixed_group_rates(flat).notnull().any()
                else ["false_promotion", "power"]
            )
            variables += [name for name in ("blocked_falsely", "harm_caught") if name in flat]
            variables += ["rows_used"] * bool((flat["rows_used"] < flat["rows"] * 0.999).any())
        return [
            _build_chart(flat, name, self.selection)
            for name in variables
            if flat[name].notnull().any()
        ]


def _match_coordinate(result: xr.Dataset, name: str, requested: Any) -> Any:
    """Return the coordinate of dimension `name` that equals `requested` as text or as a number."""
    if name not in result.dims:
        raise GatesimError(
            f"the result has no dimension {name!r}. {suggest_name(name, map(str, result.dims))}"
        )
    values = result[name].values
    for value in values:
        try:
            if str(value) == str(requested) or np.isclose(
                float(str(requested).replace(",", "")), value, 1e-9, 0
            ):
                return value
        except TypeError, ValueError:
            continue
    raise GatesimError(
        f"the result has no {name} of {requested}. It has {format_value_list(values, 20)}."
    )


@dataclass(frozen=True)
class Chart:
    """One variable against `x`, with a line for each rule and a panel for each kind of window."""

    variable: str
    x: str
    data: xr.Dataset  # `values`, and the mask `violations` of cells where a rule exceeds its level
    facets: list[str]
    fixed_coordinates: dict[str, Any]  # of all other dimensions
    levels: list[float]

    @property
    def title(self) -> str:
        return TITLES[self.variable] + (
            f" ({format_coordinates(self.fixed_coordinates)})" if self.fixed_coordinates else ""
        )

    @property
    def is_logarithmic(self) -> bool:
        x = self.data[self.x].values
        return bool(x.dtype.kind in "if" and x.min() > 0 and x.max() >= 8 * x.min())

    @cached_property
    def panel_coordinates(self) -> dict[str, dict[str, Any]]:
        """Each panel's facet coordinates, by panel name."""
        varying_facets = [name for name in self.facets if self.data.sizes[name] > 1] or self.facets[
            -1:
        ]
        coordinates_by_panel: dict[str, dict[str, Any]] = {}
        for combination in product(*(self.data[name].values for name in self.facets)):
            facet_values = dict(zip(self.facets, combination, strict=True))
            if (
                len(coordinates_by_panel) < MAX_PANELS
                and self.data["values"].sel(facet_values).notnull().any()
            ):
                coordinates_by_panel[
                    ", ".join(
                        f"swap {facet_values[facet]}"
                        if facet == "swap"
                        else str(facet_values[facet])
                        for facet in varying_facets
                    )
                ] = facet_values
        return coordinates_by_panel

    @cached_property
    def panels(self) -> dict[str, xr.Dataset]:
        """Each panel's data as [rule, x], by panel name."""
        return {
            name: self.data.sel(self.fixed_coordinates | facet_values, drop=True).transpose(
                "rule", self.x
            )
            for name, facet_values in self.panel_coordinates.items()
        }

    def build_table(self, max_columns: int) -> Table:
        x = self.data[self.x].values
        column_indices = np.unique(np.linspace(0, len(x) - 1, max_columns).round().astype(int))
        prefix = "" if self.x in CATEGORICAL_DIMENSIONS else f"{self.x} "
        table = [["", "rule", *(prefix + format_label(value) for value in x[column_indices])]]
        format_spec = _FORMATS.get(self.variable)
        for name, panel in self.panels.items():
            lines = zip(
                panel["rule"].values,
                *(panel[key].values[:, column_indices] for key in ("values", "violations")),
                strict=True,
            )
            for index, (rule, values, violations) in enumerate(lines):
                cells = [
                    (
                        format(value, format_spec)
                        if format_spec and value == value
                        else format_share(value)
                    )
                    + " †" * bool(is_violation)
                    for value, is_violation in zip(values, violations, strict=True)
                ]
                table.append(["" if index else name, str(rule), *cells])
        return table

    def to_page_data(self) -> dict[str, Any]:
        """Return the chart as JSON-compatible data for `page.js`."""
        data, menus = (
            self.data,
            [name for name in self.fixed_coordinates if self.data.sizes[name] > 1],
        )
        while menus and data["values"].size > _MAX_PAGE_VALUES:
            name = menus.pop(0)
            data = data.sel({name: [self.fixed_coordinates[name]]})
        fixed_coordinates = {
            name: value for name, value in self.fixed_coordinates.items() if name not in menus
        }
        panels = [
            data.sel(fixed_coordinates | facet_values, drop=True).transpose(*menus, "rule", self.x)
            for facet_values in self.panel_coordinates.values()
        ]
        values, violations = (
            np.stack([panel[key].values for panel in panels], axis=-3)
            for key in ("values", "violations")
        )
        rounded = values.round(
            3 - int(np.floor(np.log10(np.nanmax(abs(values), initial=1e-30))))
        ).astype(object)
        rounded[values != values] = None
        x = data[self.x].values
        return {
            "values": rounded.tolist(),
            "violations": violations.astype(int).tolist(),
            "menus": [
                {
                    "name": name,
                    "values": [format_label(value) for value in data[name].values],
                    "selected_index": data[name]
                    .values.tolist()
                    .index(self.fixed_coordinates[name]),
                }
                for name in menus
            ],
            "fixed_label": format_coordinates(fixed_coordinates),
            "panels": list(self.panel_coordinates),
            "rules": data["rule"].values.tolist(),
            "x": x.tolist(),
            "axis": "log"
            if self.is_logarithmic
            else "linear"
            if x.dtype.kind in "if"
            else "category",
            "x_name": self.x,
            "x_title": get_axis_title(self.x),
            "y_title": TITLES[self.variable].lower(),
            "levels": self.levels,
        }


def _build_chart(flat: xr.Dataset, variable: str, selection: Mapping[str, Any]) -> Chart:
    values = drop_empty_coordinates(flat[variable]).isel(rule=slice(MAX_LINES))
    preferred_dims = (
        ["rows", "gain", *_PREFERRED_X_DIMENSIONS]
        if variable in ("power", "rows_used")
        else [*_PREFERRED_X_DIMENSIONS, "rows", "gain"]
    )
    if values.sizes["window"] > 3:
        preferred_dims = ["window"]
    candidate_dims = [
        *preferred_dims,
        *(str(name) for name in values.dims if name not in (*CATEGORICAL_DIMENSIONS, "rule")),
        *CATEGORICAL_DIMENSIONS,
    ]
    x = next(
        (
            name
            for name in candidate_dims
            if values.sizes.get(name, 0) > 1 and name not in selection
        ),
        "rows",
    )
    facets = [
        name
        for name in CATEGORICAL_DIMENSIONS
        if name in values.dims and name not in (x, *selection)
    ]
    violations = (
        find_level_violations(flat, values) if variable == "power" else xr.zeros_like(values, bool)
    )
    levels: Any = (
        flat["level"].values
        if variable in ("false_promotion", "promotion_rate", "blocked_falsely")
        else []
    )
    return Chart(
        variable,
        x,
        xr.Dataset({"values": values, "violations": violations}),
        facets,
        choose_fixed_coordinates(values, [x, "rule", *facets], variable, selection),
        sorted({float(level) for level in levels if level == level}),
    )


def drop_empty_coordinates(values: xr.DataArray) -> xr.DataArray:
    for name in values.dims:
        values = values.dropna(name, how="all")
    return values


def choose_fixed_coordinates(
    values: xr.DataArray, free_dims: list[str], variable: str, selection: Mapping[str, Any]
) -> dict[str, Any]:
    """Choose a coordinate for each dimension that is not in `free_dims`.

    It is the one in `selection`, or else the middle one that has data. For false promotion, `gain`
    defaults to its highest value.
    """
    fixed_coordinates = {}
    for name in sorted(
        (str(name) for name in values.dims if name not in free_dims),
        key=lambda name: name not in selection,
    ):
        available = values.dropna(name, how="all")[name].values
        is_null_boundary = name == "gain" and variable == "false_promotion"
        default = available[
            -1
            if is_null_boundary
            else 0
            if name in CATEGORICAL_DIMENSIONS
            else (len(available) - 1) // 2
        ]
        fixed_coordinates[name] = (
            selection[name] if name in selection and selection[name] in available else default
        )
        values = values.sel({name: fixed_coordinates[name]}, drop=True)
    return fixed_coordinates

"""Display titles and descriptions of a sweep's variables and dimensions."""

from typing import Any

import numpy as np

TITLES = {
    "false_promotion": "False promotion",
    "power": "Power",
    "promotion_rate": "Share of windows promoted",
    "rows_used": "Rows used",
    "blocked_falsely": "Blocked by a harmless slice",
    "harm_caught": "Harmed slice caught",
    "live_gain": "Live gain",
    "promotions": "Promotions",
    "harmful_promotions": "Harmful promotions",
}
DESCRIPTIONS = {
    "false_promotion": (
        "How often a rule promotes a new model that is no better than the live one. A test "
        "claims to stay under its nominal level. A window is the rows that one decision sees: "
        "contiguous ones follow each other in time, and random ones are drawn from anywhere."
    ),
    "power": (
        "How often a rule promotes a new model that is truly better, by the gain. Where a rule "
        "breaks its level (0.05, if it states none), its power is bought with false promotions."
    ),
    "promotion_rate": "How often a rule promotes, when the new model may be better or worse.",
    "rows_used": "How many rows a rule reads on average. With several looks it can stop early.",
    "blocked_falsely": "How often a part of the rows that is not truly harmed stops a promotion.",
    "harm_caught": "How often a part of the rows that is truly harmed stops a promotion.",
    "live_gain": (
        "How much better the live model is on average than if every retrain were promoted. "
        "Variation is how much retrained models differ, and decay is what a live model loses "
        "between retrains."
    ),
    "promotions": "How many of the retrained models a rule promotes.",
    "harmful_promotions": "How many of those are truly worse than the model that they replace.",
}
GLOSSARY = {
    "gain": "how much better the new model truly is; 0.01 is one point of accuracy",
    "discordance": "the share of rows on which just one of the two models is right",
    "rho": "how alike neighbouring rows are, from 0 (independent) to 1",
    "alpha": "the share of false promotions that a test promises to stay under",
    "sd": "the standard deviation of one row's difference in score",
}
CATEGORICAL_DIMENSIONS = ("process", "pair", "swap", "window")  # each value gets a panel
_AXIS_TITLES = {
    "rho": "rho (correlation of neighbouring rows)",
    "count": "slices",
    "rows": "rows in the window",
}


def get_axis_title(dimension: str) -> str:
    return _AXIS_TITLES.get(dimension, dimension)


def format_label(value: Any) -> str:
    if isinstance(value, np.integer):
        return f"{value:,}"
    return f"{value:g}" if isinstance(value, np.floating) else str(value)


def format_coordinates(coordinates: dict[str, Any]) -> str:
    return ", ".join(
        format_label(value) if name in CATEGORICAL_DIMENSIONS else f"{name} {format_label(value)}"
        for name, value in coordinates.items()
    )

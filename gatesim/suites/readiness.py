"""The ML Test Score (Breck, Cai, Nielsen, Salib and Sculley, 2017)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gatesim.core.errors import KeyPath, OptionError
from gatesim.core.messages import suggest_name
from gatesim.io.documents import open_document, pop_format_version
from gatesim.io.files import PathLike

CHECKLIST_VERSION = 1
TESTS = {
    "data": {
        "schema": "features are checked against a schema",
        "feature_value": "each feature is shown to help",
        "feature_cost": "no feature costs more than it is worth",
        "policy": "features comply with policy",
        "privacy": "the pipeline has privacy controls",
        "new_features": "a feature can be added quickly",
        "feature_code": "feature code is tested",
    },
    "model": {
        "review": "model code is reviewed and under version control",
        "proxy_metrics": "offline metrics are shown to follow online ones",
        "tuning": "hyperparameters are tuned",
        "staleness": "the cost of a stale model is known",
        "baseline": "the model beats a simple baseline",
        "slices": "quality is good enough on the slices that matter",
        "inclusion": "the model is tested for inclusion",
    },
    "infrastructure": {
        "reproducible": "training can be reproduced",
        "unit_tests": "model code has unit tests",
        "integration": "the whole pipeline has an integration test",
        "validation": "quality is checked before a model is served",
        "debugging": "one example can be followed through the model",
        "canary": "a model goes through a canary first",
        "rollback": "a served model can be rolled back",
    },
    "monitoring": {
        "upstream": "changes upstream raise an alert",
        "invariants": "serving inputs are checked for invariants",
        "skew": "training and serving compute the same features",
        "age": "the model's age is watched",
        "numerics": "numerical stability is watched",
        "performance": "speed and memory are watched",
        "quality": "the quality of live predictions is watched",
    },
}
_POINTS = {"none": 0.0, "manual": 0.5, "automated": 1.0}
_POINTS_BY_SPELLING = _POINTS | {
    "no": 0.0,
    "false": 0.0,
    "0": 0.0,
    "0.0": 0.0,
    "0.5": 0.5,
    "1": 1.0,
    "1.0": 1.0,
}
_BANDS = (
    (0, "research, not production"),
    (1, "reliability may have serious holes"),
    (2, "a first pass at production"),
    (3, "fairly well tested; more could be automated"),
    (5, "strong; fit for critical systems"),
    (7, "exceptional"),
)


@dataclass(frozen=True)
class Readiness:
    """The ML Test Score of a checklist (Breck and others, 2017), and what would raise it."""

    score: float
    sections: dict[str, float]
    weakest: list[str]
    band: str
    automate_next: list[str]  # in the weakest sections; manual tests come first


def score(checklist: PathLike | Mapping[str, Any]) -> Readiness:
    """Return the minimum of the section totals. An omitted test counts as not run.

    Parameters
    ----------
    checklist : path or mapping
        For each section, each test's state: none, manual or automated.

    Returns
    -------
    Readiness

    Examples
    --------
    >>> import gatesim
    >>> gatesim.score({}).score
    0.0
    """
    document = open_document(checklist)
    with document.add_error_locations():
        pop_format_version(document.values, CHECKLIST_VERSION)
        sections = _validate_keys(document.values, TESTS, ())
        points = {section: _parse_section(sections.get(section), section) for section in TESTS}
    section_totals = {section: sum(test_points.values()) for section, test_points in points.items()}
    min_total = min(section_totals.values())
    weakest = [section for section in TESTS if section_totals[section] == min_total]
    unautomated_tests = [
        (section, test)
        for section in weakest
        for test in TESTS[section]
        if points[section][test] < 1
    ]
    unautomated_tests.sort(key=lambda test_key: -points[test_key[0]][test_key[1]])
    band = next(text for max_score, text in _BANDS if min_total <= max_score)
    return Readiness(
        min_total,
        section_totals,
        weakest,
        band,
        [f"{section}.{test}: {TESTS[section][test]}" for section, test in unautomated_tests],
    )


def format_blank_checklist() -> str:
    lines = [
        "# The ML Test Score. Mark each test: none, manual (0.5) or automated (1).",
        f"version: {CHECKLIST_VERSION}",
    ]
    for section, tests in TESTS.items():
        lines += [
            f"{section}:",
            *(f"{f'  {test}: none':<28}# {text}" for test, text in tests.items()),
        ]
    return "\n".join(lines) + "\n"


def _validate_keys(values: Any, valid_keys: Mapping[str, Any], key_path: KeyPath) -> dict[str, Any]:
    """Return `values`, after checking that it is a mapping whose keys are all in `valid_keys`."""
    if not isinstance(values, dict):
        raise OptionError(
            "expected 'test: mark' lines. `gatesim score --blank FILE` writes them.", key_path
        )
    for key in values:
        if key not in valid_keys:
            raise OptionError(
                f"unknown key {key!r}. {suggest_name(key, valid_keys)}", (*key_path, key)
            )
    return values


def _parse_section(values: Any, section: str) -> dict[str, float]:
    points = dict.fromkeys(TESTS[section], 0.0)
    for test, mark in _validate_keys(values or {}, points, (section,)).items():
        normalized_mark = str(mark).strip().lower()
        if normalized_mark not in _POINTS_BY_SPELLING:
            raise OptionError(
                f"{test} is marked {mark!r}. {suggest_name(normalized_mark, _POINTS)}",
                (section, test),
            )
        points[test] = _POINTS_BY_SPELLING[normalized_mark]
    return points

"""Behavioural suites, checks that a comparison is valid, failure bounds, and the ML Test Score."""

from gatesim.suites.behaviour import directional, invariance, minimum_functionality
from gatesim.suites.results import Counterexample, SuiteResult
from gatesim.suites.validity import (
    fits_tiny_batch,
    no_future_features,
    no_overlap,
    online_matches_offline,
)

__all__ = [
    "Counterexample",
    "SuiteResult",
    "directional",
    "fits_tiny_batch",
    "invariance",
    "minimum_functionality",
    "no_future_features",
    "no_overlap",
    "online_matches_offline",
]

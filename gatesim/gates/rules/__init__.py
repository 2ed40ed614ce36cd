"""Promotion rules. Each is defined once, as a `RulePlan` that maps windows to verdicts."""

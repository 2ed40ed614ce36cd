"""A gate's configuration, its rules and guardrails, and their evaluation. It loads no Numba."""

"""Processes that generate rows: Markov chains, normal scores and slices."""

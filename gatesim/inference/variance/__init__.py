"""Estimators of the variance of a difference sum whose rows may be autocorrelated."""

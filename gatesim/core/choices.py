"""The values of options that have a fixed set. The command line imports these without NumPy."""

from typing import Literal

ScoreDirection = Literal["higher", "lower"]
Spending = Literal["obrien-fleming", "pocock"]
TestName = Literal["mcnemar", "paired", "robust"]
DesignName = Literal["time", "independent", "folds"]

"""The metric of results that are already a score for each row."""

from gatesim.core.arrays import Array
from gatesim.core.metric import Metric


class Score(Metric):
    """The mean of results that the user has already computed for each row."""

    name = "score"

    def __init__(self, higher_is_better: bool = True) -> None:
        self.higher_is_better = higher_is_better

    def row_values(self, label: Array, prediction: Array) -> Array:
        return prediction

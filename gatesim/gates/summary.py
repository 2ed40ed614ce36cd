"""Both models' values, and the four counts, on real windows."""

from typing import Any

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.results import COUNT_NAMES
from gatesim.gates.batches import RowBatch


def summarize_windows(batch: RowBatch, gaps: Array) -> list[dict[str, Any]]:
    """Return the fields of a `PairSummary` for each window."""
    pair, row_count = batch.sample, batch.row_count
    assert pair is not None
    metric, champion_values = pair.metric, batch.compute_values(0)
    if (metric.reads == "ranks" or metric.max_degrees_of_freedom) and not np.isnan(
        gaps
    ).any():  # computing it again is slow
        challenger_values = champion_values + (gaps if metric.higher_is_better else -gaps)
    else:
        challenger_values = batch.compute_values(1)
    both_counts: list[Any] = [None] * batch.window_count
    if pair.is_binary:
        is_both_correct = np.atleast_2d(pair.results[0] & pair.results[1])
        both_counts = [int(np.count_nonzero(window)) for window in is_both_correct]
    has_accuracy, summaries = metric.name in ("accuracy", "score"), []
    for champion, challenger, gap, both in zip(
        champion_values.tolist(),
        challenger_values.tolist(),
        gaps.tolist(),
        both_counts,
        strict=True,
    ):
        counts: tuple[int | None, ...] = (None,) * 4
        if both is not None:
            wins, losses = (round(value * row_count) - both for value in (challenger, champion))
            counts = both, wins, losses, row_count - both - wins - losses
        summaries.append(
            {
                "rows": row_count,
                **dict(zip(COUNT_NAMES, counts, strict=True)),
                "champion_value": champion,
                "challenger_value": challenger,
                "champion_accuracy": champion if has_accuracy else None,
                "challenger_accuracy": challenger if has_accuracy else None,
                "gap": gap,
            }
        )
    return summaries

"""python -m benchmarks.coverage: how often a size's range covers the true size."""

from contextlib import suppress

import numpy as np

import gatesim
from benchmarks.streams import PROCESSES, draw_sample


def estimate_coverage(
    process: dict, history_row_count: int, repeat_count: int
) -> tuple[float, float, int]:
    """Return the coverage rate of the ranges, their median ratio high / low, and their count."""
    gain = process["gain"] / 2
    true_row_count, ranges = gatesim.size(gain=gain, process=process).rows, []
    for seed in range(repeat_count):
        with suppress(gatesim.GatesimError):  # a history that is too short gets no size
            ranges.append(
                gatesim.size(
                    gain=gain, history=draw_sample(process, history_row_count, seed)
                ).rows_range
            )
    low, high = np.transpose(ranges)
    return (
        float(np.mean((low <= true_row_count) & (true_row_count <= high))),
        float(np.median(high / low)),
        len(ranges),
    )


if __name__ == "__main__":
    for name, process in PROCESSES.items():
        for row_count in (3000, 30_000):
            coverage_rate, width_ratio, range_count = estimate_coverage(process, row_count, 40)
            print(
                f"{name}, {row_count:,} rows: {coverage_rate:.2f} of {range_count} ranges, "
                f"which span a factor of "
                f"{width_ratio:.1f}",
                flush=True,
            )

"""Draw the counts of a chain's windows at their cuts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gatesim.core.arrays import Array
from gatesim.simulation.engines.blocks.distribution import compute_discordant_axis
from gatesim.simulation.engines.blocks.kernels.blocks import COUNT_BITS, Blocks, draw_blocks
from gatesim.simulation.engines.blocks.kernels.tables import LANES_PER_WORD, Lanes
from gatesim.simulation.engines.blocks.packing import DiscordantRange
from gatesim.simulation.engines.blocks.steps import plan_draws
from gatesim.simulation.processes.chain import Chain

_MAX_CACHED_COUNTS = 2**18  # so that the paths fit in the CPU cache


@dataclass(frozen=True, eq=False)
class Sampler:
    """Draws paths: the cumulative counts [cut, (discordant, difference sum), window]."""

    blocks: Blocks
    cuts: Array
    discordant_range: DiscordantRange

    @classmethod
    def from_chain(cls, chain: Chain, cuts: Array, window_count: int) -> Sampler:
        """Build a sampler whose tables are optimized for drawing `window_count` windows."""
        row_count = int(cuts[-1])
        axis, mean = compute_discordant_axis(chain, row_count), chain.discordance * row_count
        discordant_range = DiscordantRange.from_rounded(
            mean, max(axis.last - mean, mean - axis.first)
        )
        return cls(plan_draws(chain, cuts, window_count), cuts, discordant_range)

    @property
    def is_single_draw(self) -> bool:
        return len(self.blocks.steps) == self.blocks.steps[0]["repeats"] == 1

    def draw_paths(self, window_count: int, generator: np.random.BitGenerator) -> Array:
        """Return the paths of `window_count` windows."""
        paths = self.allocate_paths(window_count)
        draw_blocks(self.blocks, Lanes.from_sizes(paths.shape[2], generator), paths)
        return paths[..., :window_count]

    def allocate_paths(self, window_count: int) -> Array:
        """Return zeroed paths, padded to a multiple of `LANES_PER_WORD` lanes."""
        return np.zeros(
            (len(self.cuts), 2, -(-window_count // LANES_PER_WORD) * LANES_PER_WORD), np.int32
        )

    def choose_lane_count(self, max_lane_count: int) -> int:
        """Return a lane count that fits in the cache and amortizes each step's overhead."""
        cut_count = len(self.cuts)
        # Not a power of two, which would map every cut to the same cache sets.
        return min(
            max(_MAX_CACHED_COUNTS // cut_count, min(256, 2**22 // cut_count)) + 16, max_lane_count
        )

    @cached_property
    def path_distribution(self) -> tuple[Array, Array]:
        """If `is_single_draw`: every path in the table, and the paths' probabilities."""
        step, columns = self.blocks.steps[0], self.blocks.entries.alias.reshape(-1, 3)
        primary_probabilities = columns[:, 0] / 2**32  # of each column's first outcome
        outcomes, inverse_indices = np.unique(
            columns[:, 1:].T.astype(np.int32), return_inverse=True
        )
        probabilities = np.bincount(
            inverse_indices.ravel(), np.append(primary_probabilities, 1 - primary_probabilities)
        ) / len(columns)
        order = np.argsort(-probabilities, kind="stable")  # a multinomial draw then ends earliest
        paths = np.zeros((2, 2, len(outcomes)), np.int32)
        paths[1, 0] = step["min_discordant"] + (outcomes[order] >> COUNT_BITS)
        paths[1, 1] = step["min_difference_sum"] + outcomes[order] % 2**COUNT_BITS
        return paths, probabilities[order]

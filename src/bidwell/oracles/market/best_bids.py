"""A table of the best first-price bid for each worth, under one win curve. Money is in the grid's unit."""

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import hot_step, step
from bidwell.oracles.bid_counts import BIDS
from bidwell.oracles.log_grid import from_octaves, octaves
from bidwell.oracles.market.win_curve import GRID, MIDDLE, PER_OCTAVE

WORTH_PER_OCTAVE = 16
WORTHS = 24 * WORTH_PER_OCTAVE  # Worths start at the lowest bid and reach far above the highest.
LOWEST_WORTH = -MIDDLE / PER_OCTAVE


@step
def tabulate_best_bids(G: NDArray[np.float32], lowest: int, top: int, best_bid: NDArray[np.int16]) -> None:
    """argmax over b of (u − b)·G(b) for every worth u, from the upper envelope of those lines."""
    bids, takes_over_at = np.zeros(BIDS, np.int64), np.zeros(BIDS)
    size = 1
    for k in range(lowest, top):
        while G[k] > G[bids[size - 1]]:
            last = bids[size - 1]
            u = (GRID[k] * G[k] - GRID[last] * G[last]) / (G[k] - G[last])
            if size == 1 or u > takes_over_at[size - 1]:
                bids[size], takes_over_at[size] = k, u
                size += 1
            else:
                size -= 1
    i = 0
    for w in range(WORTHS):
        while i + 1 < size and takes_over_at[i + 1] <= from_octaves(LOWEST_WORTH + w / WORTH_PER_OCTAVE):
            i += 1
        best_bid[w] = bids[i]


@hot_step
def worth_position(worth: float) -> float:
    """Where a worth lies in the table."""
    position = (octaves(worth) - LOWEST_WORTH) * WORTH_PER_OCTAVE
    return min(max(position, 0.0), WORTHS - 1.001)

"""The yardstick at first price: the best fixed bid for each of 20 equally filled bands of value.

No bidder can pay exactly the price each time, so the clairvoyant optimum says little here. This is
the linear programme that mixes fixed bids within each band. A bidder that adapts can beat it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bidwell.evaluation.yardsticks.optimum import Optimum, Supply, best_purchase
from bidwell.jit.kernels import Floats, Index, kernel
from bidwell.logs.disk import frozen, pieces, sample
from bidwell.oracles.log_grid import log_bin
from bidwell.problem.errors import LARGEST_AMOUNT
from bidwell.problem.terms import Terms

BANDS = 20
# A log up to this long tries every price as a bid. A longer one tries the highest price in each
# step of 0.3%, and takes its bands from an even sample of this size.
EXACT_UP_TO = 50_000
BITS = 8
LEVELS = 32 << BITS


def banded_optimum(
    value: Floats, price: Floats, terms: Terms, calibration: float = 1.0, shares: Sequence[float] = (1.0,)
) -> Optimum:
    """The yardstick at values × `calibration`. The columns may be on disk.

    With several `shares`, `price` has a column for each slot. Meeting its price then adds the share by
    which it exceeds the next, at the same bid: a fraction of an auction with one slot.
    """
    values = np.sort(sample(value, EXACT_UP_TO))
    edges = values[-(-np.arange(1, BANDS) * len(values) // BANDS) - 1]
    highest = min(max(_highest(p) for (p,) in pieces(price)), terms.highest_cost)
    exact = np.unique(np.asarray(price)) if len(value) * len(shares) <= EXACT_UP_TO else None
    totals = np.zeros((BANDS, LEVELS if exact is None else len(exact), 3))
    for v, prices in pieces(value, price):
        for weight, p in zip(
            -np.diff(shares, append=0), map(frozen, prices.reshape(len(v), -1).T), strict=True
        ):
            level = _price_levels(p, highest) if exact is None else exact.searchsorted(p).astype(np.uint16)
            _total_cells(v, p, weight, highest, edges, level, totals)

    lots = np.zeros((min(len(value) * len(shares), BANDS * totals.shape[1]), 2))
    return best_purchase(Supply.of(lots[: _efficient_steps(totals, lots)] * (calibration, 1.0)), terms)


def _highest(price: Floats) -> float:
    """Leaving out those that stand for an auction that cannot be won."""
    highest = price.max()
    return float(highest if highest < LARGEST_AMOUNT else price.max(where=price < highest, initial=0.0))


@kernel
def _price_levels(price: Floats, highest: float) -> NDArray[np.uint16]:
    level = np.empty(len(price), np.uint16)
    shift = LEVELS - 1 - log_bin(highest, BITS)
    for i in range(len(price)):
        level[i] = min(max(log_bin(price[i], BITS) + shift, 0), LEVELS - 1)
    return level


@kernel
def _total_cells(
    value: Floats,
    price: Floats,
    weight: float,
    max_bid: float,
    edges: Floats,
    level: NDArray[np.uint16],
    totals: Floats,
) -> None:
    """The auctions, value and highest price of each band at each level of price."""
    bands = np.zeros(1024, np.uint64)
    for start in range(0, len(value), len(bands)):
        v, p, k = value[start : start + len(bands)], price[start:], level[start:]
        bands[:] = 0
        for edge in edges:
            for i in range(len(v)):
                bands[i] += Index(v[i] > edge)
        for i in range(len(v)):
            if p[i] <= max_bid:
                totals[bands[i], k[i], 0] += weight
                totals[bands[i], k[i], 1] += weight * v[i]
                totals[bands[i], k[i], 2] = max(totals[bands[i], k[i], 2], p[i])


@kernel
def _efficient_steps(totals: Floats, lots: Floats) -> int:
    """Fill `lots` with the steps (value, spend) along each band's concave frontier, and count them."""
    size = 0
    for band in range(BANDS):
        first, wins, spend, value_step, spend_step = size, 0.0, 0.0, 0.0, 0.0
        for level in range(totals.shape[1]):
            if totals[band, level, 0] == 0:
                continue
            wins += totals[band, level, 0]
            value_step += totals[band, level, 1]
            spend_step += wins * totals[band, level, 2] - spend
            spend = wins * totals[band, level, 2]
            if value_step == 0:
                continue
            while size > first and spend_step / value_step <= lots[size - 1, 1] / lots[size - 1, 0]:
                size -= 1
                value_step += lots[size, 0]
                spend_step += lots[size, 1]
            lots[size, 0], lots[size, 1] = value_step, spend_step
            size, value_step, spend_step = size + 1, 0.0, 0.0
    return size

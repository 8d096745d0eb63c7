"""The hindsight optimum where each auction has several slots, and a bidder takes at most one.

Each move up to a better slot is a lot, with its extra value and extra cost. Along the lower convex hull
of an auction's slots those lots come in rising order of cost / value, so buying the cheapest first never
takes a move without the one below it. That is the optimum of one slot, over more lots.
"""

import dataclasses

import numpy as np

from bidwell.evaluation.yardsticks.optimum import Optimum, hindsight_optimum
from bidwell.jit.kernels import Floats, kernel
from bidwell.logs.disk import DiskColumn, pieces
from bidwell.logs.log import Log, join
from bidwell.problem.terms import Terms


def slot_optimum(
    value: Floats, prices: Floats, shares: Floats, terms: Terms, calibration: float = 1.0
) -> Optimum:
    """Slot j of auction i earns shares[j] × value[i], and costs shares[j] × prices[i, j]. Shares fall."""
    parts = (Log(*_moves(v, p, shares, terms.highest_cost)) for v, p in pieces(value, prices))
    moves = join(parts, spill=isinstance(value, DiskColumn))
    return hindsight_optimum(moves.value, moves.price, dataclasses.replace(terms, max_bid=None), calibration)


@kernel
def _moves(value: Floats, prices: Floats, shares: Floats, max_bid: float) -> tuple[Floats, Floats]:
    extra_value, extra_cost, count = np.empty(prices.size), np.empty(prices.size), 0
    # The corners of the hull, after that of buying nothing.
    share, cost = np.zeros(len(shares) + 1), np.zeros(len(shares) + 1)
    for i in range(len(value)):
        k = 0
        for slot in range(len(shares) - 1, -1, -1):
            s, c = shares[slot], shares[slot] * prices[i, slot]
            if prices[i, slot] > max_bid or s == share[k]:
                continue
            while k and (cost[k] - cost[k - 1]) * (s - share[k]) >= (c - cost[k]) * (share[k] - share[k - 1]):
                k -= 1
            k += 1
            share[k], cost[k] = s, c
        for corner in range(k):
            extra_value[count] = (share[corner + 1] - share[corner]) * value[i]
            extra_cost[count] = cost[corner + 1] - cost[corner]
            count += 1
    return extra_value[:count], extra_cost[:count]

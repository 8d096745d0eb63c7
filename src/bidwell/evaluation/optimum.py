"""The hindsight optimum at second price: the best that knowing every price would have earned.

It is the linear programme max Σ xᵢ rewardᵢ over 0 <= xᵢ <= 1 under both limits, which is solved by
taking auctions in order of price / value until a limit binds. Sorting a long log is slow, so a
first pass totals it in buckets of that ratio, and only the bucket where the limit binds is sorted.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.oracles.log_grid import log_bin
from bidwell.problem.kernels import Floats, hot_step, kernel
from bidwell.problem.terms import Terms

BITS = 5
BUCKETS = 128 << BITS


class Purchase(NamedTuple):
    value: float
    spend: float
    limit: str  # What stopped it: "budget", "roi", or "supply" if nothing worth buying was left.
    lots: int  # How many lots were bought whole.


@dataclass(frozen=True)
class Supply:
    """Lots on offer, in rising order of spend / value. Any fraction of a lot can be bought."""

    value: Floats
    spend: Floats

    def buy(self, budget: float, min_roi: float, surplus: bool) -> Purchase:
        value, spend = np.cumsum(np.append(0.0, self.value)), np.cumsum(np.append(0.0, self.spend))
        slack = value - (min_roi + surplus) * spend
        stops = (spend[1:] > budget) | (slack[1:] < 0) | (surplus & (self.spend > self.value))
        if not stops.any():
            return Purchase(float(value[-1]), float(spend[-1]), "supply", len(stops))
        k = int(stops.argmax())
        fraction, limit = min(
            ((budget - spend[k]) / self.spend[k], "budget"),
            (slack[k] / (slack[k] - slack[k + 1]) if slack[k + 1] < 0 else math.inf, "roi"),
            (0.0 if surplus and self.spend[k] > self.value[k] else math.inf, "supply"),
        )
        return Purchase(
            float(value[k] + fraction * self.value[k]), float(spend[k] + fraction * self.spend[k]), limit, k
        )


@dataclass(frozen=True)
class Optimum:
    """The yardstick for a log, and through `supply` what other limits would have allowed."""

    reward: float
    spend: float
    limit: str
    supply: Supply = field(repr=False, compare=False)

    @property
    def roi(self) -> float | None:
        return self.reward / self.spend if self.spend else None


def best_purchase(supply: Supply, terms: Terms) -> Optimum:
    bought = supply.buy(terms.budget, terms.min_roi, terms.surplus)
    return Optimum(bought.value - terms.surplus * bought.spend, bought.spend, bought.limit, supply)


def hindsight_optimum(value: Floats, price: Floats, terms: Terms) -> Optimum:
    totals = np.zeros((BUCKETS + 1, 2))
    buckets = np.empty(len(value), np.uint16)
    _total_buckets(value, price, terms.highest_bid, totals, buckets)
    filled = np.flatnonzero(totals[:BUCKETS, 0])
    coarse = Supply(totals[filled, 0], totals[filled, 1])
    k = coarse.buy(terms.budget, terms.min_roi, terms.surplus).lots
    if k == len(filled):
        return best_purchase(coarse, terms)

    rows = np.flatnonzero(buckets == filled[k])
    edge_value, edge_price = value[rows], price[rows]
    order = np.argsort(edge_price / edge_value)
    edge = Supply(edge_value[order], edge_price[order])
    bought = _spliced(coarse, k, edge).buy(terms.budget, terms.min_roi, terms.surplus).lots - k
    # Keep the lot where the limit binds as it is, and the rest of its bucket as two lots around it.
    cuts = np.unique(np.clip([0, bought, bought + 1], 0, len(rows) - 1))
    exact = _spliced(coarse, k, Supply(np.add.reduceat(edge.value, cuts), np.add.reduceat(edge.spend, cuts)))
    return best_purchase(exact, terms)


def _spliced(supply: Supply, k: int, parts: Supply) -> Supply:
    """The supply with its lot k in parts."""
    return Supply(
        np.concatenate([supply.value[:k], parts.value, supply.value[k + 1 :]]),
        np.concatenate([supply.spend[:k], parts.spend, supply.spend[k + 1 :]]),
    )


@hot_step
def _bucket(value: float, price: float, max_bid: float) -> int:
    k = min(max(log_bin(price / value, BITS) + BUCKETS // 2, 0), BUCKETS - 1)
    return k if (value > 0) & (price <= max_bid) else BUCKETS


@kernel
def _total_buckets(
    value: Floats, price: Floats, max_bid: float, totals: Floats, buckets: NDArray[np.uint16]
) -> None:
    # Two loops over blocks that fit the cache: the first, with the division, runs in vector registers.
    for start in range(0, len(value), 2048):
        v, p, block = value[start : start + 2048], price[start : start + 2048], buckets[start : start + 2048]
        for i in range(len(v)):
            block[i] = _bucket(v[i], p[i], max_bid)
        for i in range(len(v)):
            totals[block[i], 0] += v[i]
            totals[block[i], 1] += p[i]

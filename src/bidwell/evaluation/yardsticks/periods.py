"""A yardstick over budget periods: each keeps its own budget, and all together keep the floor."""

import bisect
import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from bidwell.evaluation.yardsticks.optimum import Optimum, Supply, best_purchase
from bidwell.jit.kernels import Floats
from bidwell.logs.log import Log
from bidwell.problem.periods import day_bounds
from bidwell.problem.terms import Terms

Solver: TypeAlias = Callable[[Floats, Floats, Terms, float], Optimum]
KEPT_PERIODS = 100


def period_edges(log: Log, terms: Terms) -> list[int]:
    """The rows at which the log's budget periods begin, and its length."""
    if not terms.daily:
        return [*range(0, len(log), int(terms.period or len(log))), len(log)]
    edges = [0]
    while edges[-1] < len(log):
        edges.append(bisect.bisect_left(log.time, day_bounds(log.time[edges[-1]], terms.timezone)[1]))
    return edges


def yardstick(solve: Solver, log: Log, terms: Terms, calibration: float = 1.0) -> Optimum:
    """The optimum under each period's budget and the flight's floor, at values × `calibration`."""
    if terms.period is None:
        return solve(log.value, log.price, terms, calibration)
    unfloored = dataclasses.replace(terms, min_roi=0.0)
    periods = [slice(*edges) for edges in itertools.pairwise(period_edges(log, terms))]
    supplies = [solve(log.value[rows], log.price[rows], unfloored, calibration).supply for rows in periods]
    kept = tuple(supplies[:: -(-len(supplies) // KEPT_PERIODS)])
    return dataclasses.replace(_best_over(supplies, terms), periods=kept)


def reward_under(optimum: Optimum, terms: Terms, budget: float, min_roi: float) -> float:
    """Roughly what an optimum found under `terms` would have been under other limits."""
    other = dataclasses.replace(terms, budget=budget, min_roi=min_roi)
    if not optimum.periods:
        return best_purchase(optimum.supply, other).reward
    sampled = _best_over(optimum.periods, terms).reward
    return _best_over(optimum.periods, other).reward * (optimum.reward / sampled if sampled > 0 else 1.0)


def _best_over(periods: Sequence[Supply], terms: Terms) -> Optimum:
    # What each period's budget affords is on offer; the floor then takes the best of all that.
    unfloored = dataclasses.replace(terms, min_roi=0.0)
    best = [best_purchase(supply, unfloored) for supply in periods]
    supply = Supply.of(np.vstack([_affordable(each) for each in best]))
    optimum = best_purchase(supply, dataclasses.replace(terms, budget=2 * terms.budget * len(periods)))
    if optimum.limit == "supply" and any(each.limit == "budget" for each in best):
        return dataclasses.replace(optimum, limit="budget")
    return optimum


def _affordable(best: Optimum) -> Floats:
    """The value and spend of the lots, or parts of lots, that an optimum buys."""
    value, spend = best.supply.value, best.supply.spend
    room = best.spend - np.cumsum(np.append(0.0, spend[:-1]))[: len(spend)]
    share = np.divide(np.clip(room, 0, spend), spend, out=np.ones(len(spend)), where=spend > 0)
    return np.column_stack([value * share, spend * share]).compress(share > 1e-12, axis=0)

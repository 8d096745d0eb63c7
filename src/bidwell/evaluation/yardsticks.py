"""Which optimum a campaign is measured against, given its auction, budget periods and outcomes."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from bidwell.evaluation.optimum import Optimum, Supply, best_purchase
from bidwell.logs.log import Log
from bidwell.problem.kernels import Floats
from bidwell.problem.periods import day_bounds
from bidwell.problem.terms import Terms

Solver: TypeAlias = Callable[[Floats, Floats, Terms], Optimum]


def period_edges(log: Log, terms: Terms) -> list[int]:
    """The rows at which the log's budget periods begin, and its length."""
    if not terms.daily:
        return [*range(0, len(log), int(terms.period or len(log))), len(log)]
    edges = [0]
    while edges[-1] < len(log):
        edges.append(int(np.searchsorted(log.time, day_bounds(log.time[edges[-1]], terms.timezone)[1])))
    return edges


def yardstick(solve: Solver, log: Log, terms: Terms, calibration: float = 1.0) -> Optimum:
    """The optimum under each period's budget and the flight's floor, at values × `calibration`."""
    value = log.value if calibration == 1 else calibration * log.value
    if terms.period is None:
        return solve(value, log.price, terms)
    # What each period's budget affords is on offer; the floor then takes the best of all that.
    unfloored = dataclasses.replace(terms, min_roi=0.0)
    periods = [slice(*edges) for edges in itertools.pairwise(period_edges(log, terms))]
    best = [solve(value[rows], log.price[rows], unfloored) for rows in periods]
    lots = np.hstack([_affordable(each) for each in best])
    lots = lots[:, np.argsort(lots[1] / lots[0], kind="stable")]
    optimum = best_purchase(Supply(*lots), dataclasses.replace(terms, budget=2 * terms.budget * len(periods)))
    if optimum.limit == "supply" and any(each.limit == "budget" for each in best):
        return dataclasses.replace(optimum, limit="budget")
    return optimum


def _affordable(best: Optimum) -> Floats:
    """The value and spend of the lots, or parts of lots, that an optimum buys."""
    value, spend = best.supply.value, best.supply.spend
    room = best.spend - (np.cumsum(spend) - spend)
    share = np.divide(np.clip(room, 0, spend), spend, out=np.ones(len(spend)), where=spend > 0)
    return np.array([value * share, spend * share])[:, share > 1e-12]

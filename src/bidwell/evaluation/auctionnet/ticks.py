"""AuctionNet's offline protocol: an agent bids on a whole tick at once, and then hears how it went."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bidwell.flights.pacer import Pacer
from bidwell.jit.kernels import Floats
from bidwell.problem.errors import InputError

LEAST_BUDGET = 0.1  # With less left, the agent is no longer asked.


class Agent(Protocol):
    """The interface of AuctionNet's own bidding strategies."""

    remaining_budget: float

    def bidding(self, tick: int, values: Floats, sigmas: Floats, /, *histories: list[Floats]) -> Any:
        """A bid for each value. `Histories` lists what it is told of the earlier ticks."""


class Histories(NamedTuple):
    """An array for each earlier tick, with a row for each auction."""

    values: list[Floats]  # Value, sigma.
    bids: list[Floats]
    auctions: list[Floats]  # Won, won, paid.
    impressions: list[Floats]  # Converted, converted.
    prices: list[Floats]


def play_ticks(
    agent: Agent, budget: float, ticks: list[list[Any]], rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Which auctions the agent won. Each tick has its values, sigmas and prices, and which would convert."""
    told, wins, left = Histories([], [], [], [], []), [], budget
    for tick, (values, sigmas, prices, converts) in enumerate(ticks):
        agent.remaining_budget, bids = left, np.zeros(len(values))
        if left >= LEAST_BUDGET:
            bids = _checked(agent.bidding(tick, values.copy(), sigmas.copy(), *told), len(values), agent)
        won = _cut_to_budget(bids, prices, left, rng)
        left -= (prices * won).sum()
        wins.append(won)
        told.values.append(np.column_stack([values, sigmas]))
        told.bids.append(bids)
        told.auctions.append(np.column_stack([won, won, prices * won]))
        told.impressions.append(np.column_stack([won & converts] * 2).astype(float))
        told.prices.append(prices.copy())
    return np.concatenate(wins)


def _checked(answer: Any, size: int, agent: Agent) -> Floats:
    try:
        bids = np.array(answer, float).reshape(size)
    except (TypeError, ValueError):
        bids = np.array([math.nan])
    if np.isnan(bids).any():
        raise InputError(
            f"{type(agent).__name__}.bidding must return a number for each of its {size:,} values"
        )
    return bids


def _cut_to_budget(bids: Floats, prices: Floats, left: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """While a tick costs more than is left, that share of its winning bids is set to 0 at random."""
    while (cost := (prices * (won := bids >= prices)).sum()) > left:
        winners = np.flatnonzero(won)
        bids[rng.choice(winners, math.ceil(len(winners) * (cost - left) / cost), replace=False)] = 0.0
    return won


class PacerAgent:
    """A `Pacer` that is asked once a tick. No agent can stop within a tick, so its allowance does not act."""

    def __init__(self, pacer: Pacer) -> None:
        self.pacer, self.remaining_budget = pacer, 0.0

    def bidding(self, tick: int, values: Floats, sigmas: Floats, /, *histories: list[Floats]) -> Floats:
        told, results = Histories(*histories), None
        if tick:
            bids, (won, _, paid) = told.bids[-1], told.auctions[-1].T
            results = {"value": told.values[-1][:, 0], "bid": bids, "paid": paid}
            results |= {"won": won * (bids > 0), "min_to_win": told.prices[-1]}
        return self.pacer.step(results).bids(values)

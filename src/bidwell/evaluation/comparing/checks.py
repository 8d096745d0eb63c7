"""Checks that any strategy should pass, a user's own as much as a built-in one."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from bidwell.evaluation.backtesting.backtest import backtest
from bidwell.evaluation.backtesting.results import StrategyResult
from bidwell.evaluation.comparing.random_markets import RandomMarkets
from bidwell.flights.bidder import Bidder
from bidwell.logs.log import Log
from bidwell.markets.simulated import display_market
from bidwell.problem.errors import check_count
from bidwell.strategies.registry import StrategyLike

AUCTIONS = 5000
LIMITS: dict[str, Any] = {"budget": 3.0, "min_roi": 2.0}
OTHER_CURRENCY = 2.0**20  # A power of two, so that rounding is the same.
STALLED = 0.25  # Of the informed bidder's reward.


class Check(NamedTuple):
    name: str
    passed: bool
    found: str


def check_strategy(strategy: StrategyLike, markets: int = 20) -> list[Check]:
    """Try a strategy on a display market, and on this many small random ones.

    >>> [check.name for check in check_strategy("frontier", markets=2) if not check.passed]
    []
    """
    log = display_market(AUCTIONS)
    first, again = _replay(strategy, log), _replay(strategy, log)
    scaled = dataclasses.replace(log, value=OTHER_CURRENCY * log.value, price=OTHER_CURRENCY * log.price)
    abroad = _replay(strategy, scaled, budget=OTHER_CURRENCY * LIMITS["budget"]).reward / OTHER_CURRENCY
    runs = [
        RandomMarkets(auctions=AUCTIONS).play(strategy, seed)
        for seed in range(check_count("markets", markets))
    ]
    broken = [seed for seed, run in enumerate(runs) if not run.metrics["limits_kept"]]
    stalled = [
        seed
        for seed, run in enumerate(runs)
        if run.metrics["informed_wins"] >= 100 and run.reward < STALLED * (run.optimum or 0.0)
    ]
    live = _through_bidder(strategy, log)
    return [
        Check("repeats itself", first.reward == again.reward, f"{first.reward:.6g}, then {again.reward:.6g}"),
        Check("bids alike live", first.reward == live, f"{first.reward:.6g} replayed, {live:.6g} live"),
        Check(
            "works in any currency",
            bool(np.isclose(abroad, first.reward, 0.05)),
            f"{first.reward:.6g}, or {abroad:.6g}",
        ),
        Check("keeps both limits", not broken, f"broken on the seeds {broken}"),
        Check("does not stall", not stalled, f"stalled on the seeds {stalled}"),
    ]


def _replay(strategy: StrategyLike, log: Log, **changes: Any) -> StrategyResult:
    (result,) = backtest(log, strategies=[strategy], **LIMITS | changes).strategies.values()
    return result


def _through_bidder(strategy: StrategyLike, log: Log) -> float:
    bidder = Bidder(horizon=len(log), strategy=strategy, **LIMITS)
    for value, price in zip(log.value.tolist(), log.price.tolist(), strict=True):
        bid = bidder.bid(value)
        if bid.price >= price:
            bidder.won(bid, paid=price)
        else:
            bidder.lost(bid)
    return bidder.reward

"""Experiment D.1 as a market for `compare`, with the metrics that its known distributions allow."""

from functools import cache, partial
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from bidwell.evaluation.backtesting.backtest import backtest
from bidwell.evaluation.comparing.market import D1, Auctions, Run
from bidwell.evaluation.papers.metrics import Rounds, Yardsticks, measure, yardsticks
from bidwell.jit.kernels import Floats
from bidwell.markets.simulated import paper_market
from bidwell.strategies.l2fob.learner import Task
from bidwell.strategies.registry import choose

MEAN_VALUE, MEAN_PRICE, SD = 0.6, 0.4, 0.1
BANDS = 200  # Of value, equally likely. The best policy bids alike within each.


class FirstPrice(Auctions):
    """L2FOB's experiment D.1 as a market: "paper", with that paper's regret and violation as metrics.

    It plays whatever `backtest` does. A strategy set to `one_sided` ignores the prices of its wins.
    """

    def __init__(
        self, name: str = "D.1", *, horizon: int = 10_000, budget: float = 100.0, min_roi: float = 1.8
    ) -> None:
        self.task = Task(horizon=horizon, budget=budget, min_roi=min_roi)
        settings = D1 | {"budget": budget, "min_roi": min_roi, "feedback": "full"}
        super().__init__(name, partial(paper_market, horizon), **settings)

    def play(self, strategy: Any, seed: int) -> Run:
        log, choice = self.draw(seed), choose(strategy)
        (result,) = backtest(log, strategies=[choice], keep_bids=True, **self.settings).strategies.values()
        v, b, gamma = log.value, np.asarray(result.bids), self.task.min_roi
        won, G = (b >= log.price) & (b > 0), _win_chance(b)
        rounds = Rounds((v - b) * won, b * won, (v - b) * G, b * G, (gamma * b - (MEAN_VALUE - b)) * G)
        one_sided = choice.settings.get("one_sided", getattr(choice.source, "one_sided", False))
        best = first_price_yardsticks(self.task.rho, gamma)
        return measure(rounds, self.task, best, result.guard, "one-sided" if one_sided else "full")


def _win_chance(bids: Floats) -> Floats:
    return np.where(bids > 0, ndtr((bids - MEAN_PRICE) / SD), 0.0)


@cache
def first_price_yardsticks(rho: float, min_roi: float) -> Yardsticks:
    def best(values: Floats, bids: Floats) -> Yardsticks:
        reward = (values[:, None] - bids) * _win_chance(bids)
        cost = np.broadcast_to(bids * _win_chance(bids), reward.shape)
        return yardsticks(reward, cost, Task(horizon=1, budget=rho, min_roi=min_roi))

    density = np.exp(-(ndtri(np.linspace(0, 1, BANDS + 1)) ** 2) / 2) / np.sqrt(2 * np.pi)
    band_means = MEAN_VALUE - SD * BANDS * np.diff(density)
    fixed = best(np.array([MEAN_VALUE]), np.linspace(0, 0.6, 3001)).fixed
    return Yardsticks(fixed, best(band_means, np.linspace(0, 0.6, 121)).policy)

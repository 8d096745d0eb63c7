"""Experiment D.1 as a market for `compare`, with the metrics that its known distributions allow."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from bidwell.evaluation.backtest import backtest
from bidwell.evaluation.market import Run
from bidwell.evaluation.safety import Rounds, Yardsticks, measure, yardsticks
from bidwell.markets.simulated import paper_market
from bidwell.problem.kernels import Floats
from bidwell.strategies.learner import Task

MEAN_VALUE, MEAN_PRICE, SD = 0.6, 0.4, 0.1


@dataclass(frozen=True)
class FirstPrice:
    """It plays whatever `backtest` does. A strategy set to `one_sided` ignores the prices of its wins."""

    name: str = "D.1"
    task: Task = Task(horizon=10_000, budget=100.0, min_roi=1.8)

    def play(self, strategy: Any, seed: int) -> Run:
        task, log = self.task, paper_market(self.task.horizon, seed)
        rules: dict[str, Any] = {"auction": "first", "objective": "surplus", "feedback": "full"}
        whole = backtest(log, budget=task.budget, min_roi=task.min_roi, strategies=[strategy], keep_bids=True, **rules)
        (result,) = whole.strategies.values()
        b = np.asarray(result.bids)
        won, G = (b >= log.price) & (b > 0), win_chance(b)
        field_violation = (task.min_roi * b - (MEAN_VALUE - b)) * G
        rounds = Rounds((log.value - b) * won, b * won, (log.value - b) * G, b * G, field_violation)
        one_sided = getattr(getattr(strategy, "source", strategy), "one_sided", False)
        return measure(rounds, task, first_price_yardsticks(task), result.guard, "one-sided" if one_sided else "full")


def win_chance(bids: Floats) -> Floats:
    return np.where(bids > 0, ndtr((bids - MEAN_PRICE) / SD), 0.0)


@cache
def first_price_yardsticks(task: Task) -> Yardsticks:
    # The mean value within each of 64 equally likely bands.
    density = np.exp(-(ndtri(np.linspace(0, 1, 65)) ** 2) / 2) / np.sqrt(2 * np.pi)
    values, bids = MEAN_VALUE - SD * 64 * np.diff(density)[:, None], np.linspace(0, 0.5, 251)
    reward = (values - bids) * win_chance(bids)
    return yardsticks(reward, np.broadcast_to(bids * win_chance(bids), reward.shape), task)

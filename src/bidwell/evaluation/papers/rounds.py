"""Markets for `compare` that are not auction logs: contextual bandits, and subcampaigns."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bidwell.evaluation.comparing.market import Run
from bidwell.evaluation.papers.methods import check_method
from bidwell.evaluation.papers.metrics import Rounds, Yardsticks, measure, yardsticks
from bidwell.jit.kernels import Floats
from bidwell.markets.bandits import Arms, simulated_ranking
from bidwell.markets.subcampaigns import Curves, five_subcampaigns
from bidwell.strategies.l2fob.joint_bid import best_joint_bid
from bidwell.strategies.l2fob.learner import Method, Task
from bidwell.strategies.l2fob.subcampaigns import JointTask

EXACT_CELLS = 1 << 18
D2 = Task(horizon=5000, budget=1000.0, min_roi=1.3)


def play_rounds(
    method: Method,
    task: Task,
    contexts: Any,
    outcome: Callable[[int, Any], tuple[Any, ...]],
    best: Yardsticks,
) -> Run:
    """`outcome(t, action)` gives the observed reward and cost, their means, and the violation's mean over v.

    The means are what is earned and paid. The hard stop cuts short the round that exhausts the budget.
    """
    learner, played, left = method.start(task), np.zeros((task.horizon, 3)), task.budget
    for t, context in enumerate(contexts):
        action = learner.choose(context)
        seen_reward, seen_cost, reward, cost, violation = outcome(t, action)
        played[t] = reward, cost, violation
        if cost >= left:
            played[t] *= left / cost
            break
        left -= cost
        learner.learn(context, action, seen_reward, seen_cost)
    reward, cost, violation = played.T
    return measure(Rounds(reward, cost, reward, cost, violation), task, best, "budget", "bandit")


@dataclass(frozen=True)
class Bandit:
    """A contextual bandit as a market (L2FOB's section 5.3), by default that of experiment D.2.

    That has 20 arms of 136 features. `arms(seed)` gives the contexts and their means, and `task` the number
    of rounds and the limits: `Bandit(task=Task(horizon=500, budget=100, min_roi=1.3))` is a tenth as long.
    """

    name: str = "simulated ranking"
    arms: Callable[[int], Arms] = simulated_ranking
    task: Task = D2
    noise: float = 0.05

    def play(self, strategy: Method, seed: int) -> Run:
        check_method(strategy, "Bandit")
        features, reward, cost = self.arms(seed)
        features = features.view()
        features.flags.writeable = False
        task = dataclasses.replace(self.task, contexts=features, actions=reward.shape[1], seed=seed)
        rng = np.random.default_rng([seed, 1])
        shown = rng.integers(len(features), size=task.horizon)
        noise = rng.normal(0, self.noise, (task.horizon, 2))
        violation = (task.min_roi * cost - reward).mean(axis=0)

        def outcome(t: int, action: int) -> tuple[float, ...]:
            r, c = reward[shown[t], action], cost[shown[t], action]
            return r + noise[t, 0], c + noise[t, 1], r, c, violation[action]

        return play_rounds(
            strategy, task, (features[i] for i in shown), outcome, yardsticks(reward, cost, task)
        )


@dataclass(frozen=True)
class Subcampaigns:
    """A market with a daily bid for each subcampaign (L2FOB's section 5.2), for `JointL2fob` and `Gcb`.

    By default it has the five subcampaigns of Castiglioni et al.
    """

    name: str = "five subcampaigns"
    curves: Curves = field(default_factory=five_subcampaigns, repr=False)
    days: int = 60
    daily_budget: float = 100.0
    min_roi: float = 10.0

    @cached_property
    def optimum(self) -> float:
        """The revenue of the best joint bid, for one day."""
        revenue, cost = self.curves.revenue, self.curves.cost
        best = best_joint_bid(revenue, cost, self.daily_budget, self.min_roi, cells=EXACT_CELLS // len(cost))
        return 0.0 if best is None else float(revenue[np.arange(len(best)), best].sum())

    def task(self) -> JointTask:
        bids, revenue, cost, noise = self.curves
        return JointTask(
            horizon=self.days,
            budget=self.days * self.daily_budget,
            min_roi=self.min_roi,
            bids=bids,
            highest=(revenue.max(), cost.max()),
            noise=noise,
        )

    def play(self, strategy: Method, seed: int) -> Run:
        check_method(strategy, "Subcampaigns")
        _, revenue, cost, sd = self.curves
        noise, rows = np.random.default_rng(seed).normal(0, sd, (self.days, *sd.shape)), np.arange(len(cost))

        def outcome(t: int, action: Any) -> tuple[Floats | float, ...]:
            r, c = revenue[rows, action], cost[rows, action]
            return r + noise[t, 0], (c + noise[t, 1]).clip(0), r.sum(), c.sum(), (self.min_roi * c - r).sum()

        best = Yardsticks(self.optimum, self.optimum)
        return play_rounds(strategy, self.task(), [None] * self.days, outcome, best)

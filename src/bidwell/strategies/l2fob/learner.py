"""The L2FOB paper's general problem (section 2): see a context, take an action, observe reward and cost."""

import copy
from dataclasses import dataclass, field
from typing import Any, Protocol

from bidwell.oracles.protocol import Oracle
from bidwell.problem.errors import check_count, check_number


@dataclass(frozen=True, kw_only=True)
class Task:
    """What a learner is told before the first round."""

    horizon: int
    budget: float
    min_roi: float = 0.0
    min_spend: float = 0.0
    contexts: Any = field(default=None, repr=False)  # If known: a stack of equally likely contexts.
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("horizon", self.horizon, high=1e8)
        check_number("budget", self.budget, above=True)
        check_number("min_roi", self.min_roi)
        check_number("min_spend", self.min_spend, high=self.budget)

    @property
    def rho(self) -> float:
        return self.budget / self.horizon


class Learner(Protocol):
    def choose(self, context: Any) -> Any:
        """The action for this round."""

    def learn(self, context: Any, action: Any, reward: Any, cost: Any) -> None:
        """Hear the round's noisy reward and cost."""


class Method(Protocol):
    """A learner's settings, from which any number of runs can start."""

    def start(self, task: Task) -> Learner: ...


class OracleLearner:
    """A learner with its own copies of a reward oracle and a cost oracle."""

    def __init__(self, task: Task, reward: Oracle, cost: Oracle) -> None:
        self.task, self.reward, self.cost = task, copy.deepcopy(reward), copy.deepcopy(cost)

    def learn(self, context: Any, action: int, reward: float, cost: float) -> None:
        self.reward.update(context, action, reward)
        self.cost.update(context, action, cost)

"""The L2FOB paper's general problem (section 2): see a context, take an action, observe reward and cost."""

import copy
import inspect
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.oracles.protocol import Oracle, checked_bound
from bidwell.problem.errors import InputError, check_count, check_number


@dataclass(frozen=True, kw_only=True)
class Task:
    """What a learner is told before the first round: how many rounds there are, and the limits over all.

    `Bandit(task=Task(horizon=500, budget=100))` is a short bandit. A market fills in the last three fields.
    """

    horizon: int
    budget: float
    min_roi: float = 0.0
    min_spend: float = 0.0
    contexts: Any = field(default=None, repr=False)  # If known: a stack of equally likely contexts.
    actions: int | None = None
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
    """A learner with its own copies of a reward oracle and a cost oracle, whose answers it checks."""

    def __init__(self, task: Task, reward: Oracle, cost: Oracle) -> None:
        for oracle in (reward, cost):
            if inspect.isclass(oracle) or not (hasattr(oracle, "estimate") and hasattr(oracle, "update")):
                raise InputError(
                    f"an oracle is an object with methods estimate and update, not {oracle!r:.60}"
                )
        self.task, self.reward, self.cost = task, copy.deepcopy(reward), copy.deepcopy(cost)
        self.actions = task.actions  # If the market does not say, the first answer does.

    def bound(self, oracle: Oracle, context: Any, side: float, stacked: bool = False) -> Floats:
        """The oracle's mean + `side` × width for each action, in one context or a stack of them."""
        try:
            bound = checked_bound(oracle.estimate(context), side)
            self.actions = A = self.actions or np.atleast_1d(bound).shape[-1]
            if bound.shape != (A,) and not (stacked and bound.shape in ((1, A), (len(context), A))):
                raise InputError(f"there are {A} actions, but its estimate has the shape {bound.shape}")
        except InputError as error:
            role = "reward" if oracle is self.reward else "cost"
            raise InputError(f"{role} oracle {type(oracle).__name__}: {error}") from None
        return bound

    def learn(self, context: Any, action: int, reward: float, cost: float) -> None:
        self.reward.update(context, action, reward)
        self.cost.update(context, action, cost)

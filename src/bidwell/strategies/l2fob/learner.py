"""The L2FOB paper's general problem (section 2): see a context, take an action, observe reward and cost."""

import copy
import inspect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.oracles.protocol import Oracle, checked_bound
from bidwell.problem.errors import LARGEST_AMOUNT, InputError, check_count, check_number

MEASURED = ("reward", "cost")  # Every market reports these. It may have other quantities, such as clicks.


@dataclass(frozen=True)
class Constraint:
    """A further limit: over a whole run, Σ weight × quantity is `at_most` this.

    The quantities are "reward", "cost", and any others that the market reports. For a cost per click of
    at most 0.5, write `Constraint("cpc", {"cost": 1, "clicks": -0.5})`; for at least 100 clicks,
    `Constraint("reach", {"clicks": -1}, at_most=-100)`.
    """

    name: str
    weights: Mapping[str, float]
    at_most: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping) or not self.weights:
            raise InputError(f'constraint {self.name!r} needs weights, such as {{"cost": 1, "clicks": -0.5}}')
        for what, number in (*self.weights.items(), ("at_most", self.at_most)):
            check_number(f"constraint {self.name!r}: {what}", number, low=-LARGEST_AMOUNT)

    def total(self, quantities: Mapping[str, Any]) -> Any:
        return sum(weight * quantities[name] for name, weight in self.weights.items())

    def violation(self, quantities: Mapping[str, Any], horizon: int) -> Any:
        """By how much one round passes its even share of the limit."""
        return self.total(quantities) - self.at_most / horizon


@dataclass(frozen=True, kw_only=True)
class Task:
    """What a learner is told before the first round: how many rounds there are, and the limits over all.

    `Bandit(task=Task(horizon=500, budget=100))` is a short bandit. A market fills in the last three fields.
    """

    horizon: int
    budget: float
    min_roi: float = 0.0
    min_spend: float = 0.0
    constraints: Sequence[Constraint] = ()  # Beside the budget and the floor.
    contexts: Any = field(default=None, repr=False)  # If known: a stack of equally likely contexts.
    actions: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("horizon", self.horizon, high=1e8)
        check_number("budget", self.budget, above=True)
        check_number("min_roi", self.min_roi)
        check_number("min_spend", self.min_spend, high=self.budget)
        if not isinstance(self.constraints, Sequence) or not all(
            isinstance(each, Constraint) for each in self.constraints
        ):
            raise InputError("constraints must be a list of Constraint objects")
        if len({each.name for each in self.constraints}) < len(self.constraints):
            raise InputError("two constraints have one name: give each its own")

    @property
    def others(self) -> list[str]:
        """The quantities that the constraints name, beside reward and cost."""
        named = (name for each in self.constraints for name in each.weights if name not in MEASURED)
        return list(dict.fromkeys(named))

    def check_others(self, given: Collection[str], lack: str) -> None:
        if missing := [name for name in self.others if name not in given]:
            raise InputError(
                f"a constraint names {missing[0]!r}, but {lack}: add it to others=, or use reward or cost"
            )

    @property
    def rho(self) -> float:
        return self.budget / self.horizon


class Learner(Protocol):
    def choose(self, context: Any) -> Any:
        """The action for this round."""

    def learn(self, context: Any, action: Any, reward: Any, cost: Any, **others: Any) -> None:
        """Hear the round's noisy reward and cost; and by name, any others that the constraints need."""


class Method(Protocol):
    """A learner's settings, from which any number of runs can start."""

    def start(self, task: Task) -> Learner: ...


@dataclass(frozen=True, kw_only=True)
class Oracles:
    """What a method learns with: an oracle for reward, one for cost, and one for each other quantity."""

    reward: Oracle
    cost: Oracle
    others: Mapping[str, Oracle] = field(default_factory=dict)


class OracleLearner:
    """A learner with its own copies of the oracles, whose answers it checks."""

    def __init__(self, task: Task, given: Oracles) -> None:
        task.check_others(given.others, "the method has no oracle for that")
        oracles = {"reward": given.reward, "cost": given.cost} | {
            name: given.others[name] for name in task.others
        }
        for oracle in oracles.values():
            if inspect.isclass(oracle) or not (hasattr(oracle, "estimate") and hasattr(oracle, "update")):
                raise InputError(
                    f"an oracle is an object with methods estimate and update, not {oracle!r:.60}"
                )
        self.task, self.oracles = task, {name: copy.deepcopy(oracle) for name, oracle in oracles.items()}
        self.actions = task.actions  # If the market does not say, the first answer does.

    def bound(self, quantity: str, context: Any, side: float, stacked: bool = False) -> Floats:
        """The oracle's mean + `side` × width for each action, in one context or a stack of them."""
        oracle = self.oracles[quantity]
        try:
            bound = checked_bound(oracle.estimate(context), side)
            self.actions = A = self.actions or np.atleast_1d(bound).shape[-1]
            if bound.shape != (A,) and not (stacked and bound.shape in ((1, A), (len(context), A))):
                raise InputError(f"there are {A} actions, but its estimate has the shape {bound.shape}")
        except InputError as error:
            raise InputError(f"{quantity} oracle {type(oracle).__name__}: {error}") from None
        return bound

    def further_violations(self, context: Any, z: float, stacked: bool = False) -> list[Floats]:
        """For each of the task's constraints, each action's least violation within `z` widths."""
        violations = []
        for constraint in self.task.constraints:
            sides = {name: -z if weight > 0 else z for name, weight in constraint.weights.items()}
            hopes = {name: self.bound(name, context, side, stacked) for name, side in sides.items()}
            if "cost" in hopes:
                hopes["cost"] = np.maximum(hopes["cost"], 0.0)
            violations.append(constraint.violation(hopes, self.task.horizon))
        return violations

    def learn(self, context: Any, action: int, reward: float, cost: float, **others: float) -> None:
        self.oracles["reward"].update(context, action, reward)
        self.oracles["cost"].update(context, action, cost)
        for name, observed in others.items():
            self.oracles[name].update(context, action, observed)

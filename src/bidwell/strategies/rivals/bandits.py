"""L2FOB's rivals on constrained contextual bandits (section 5.3).

Each was published for one constraint, E[g] ≤ 0. Here each has a queue for g = c − ρ, one for g = γc − r,
and one for each further constraint of the task.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bidwell.jit.kernels import Floats, kernel
from bidwell.problem.errors import InputError, check_number
from bidwell.strategies.l2fob.learner import OracleLearner, Oracles, Task


@dataclass(frozen=True, kw_only=True)
class Loe2d(Oracles):
    """Guo and Liu (2024): inverse-gap weighting of a Lagrangian, on point estimates.

    V = √(TU ln T)    κ = A √(T/U)    β = V / (V + Q)    L = r̄ − (Q/V) ḡ
    π(a) = 1 / (z + 2κβ (max L − L(a)))                  Q ← (Q + g observed)⁺
    """

    U: float = 1.0  # A bound on the oracle's total squared error.

    def start(self, task: Task) -> "Loe2dLearner":
        return Loe2dLearner(task, self)


class Loe2dLearner(OracleLearner):
    def __init__(self, task: Task, settings: Loe2d) -> None:
        super().__init__(task, settings)
        T, U = max(task.horizon, 2), check_number("U", settings.U, above=True)
        self.V, self.kappa_per_arm = math.sqrt(T * U * math.log(T)), math.sqrt(T / U)
        self.Q = [0.0] * (2 + len(task.constraints))
        self.rng = np.random.default_rng(task.seed)

    def choose(self, context: Floats) -> int:
        r, c, V = self.bound("reward", context, 0), self.bound("cost", context, 0), self.V
        g = [c - self.task.rho, self.task.min_roi * c - r, *self.further_violations(context, 0)]
        L = _lagrangian(r, [Q / V for Q in self.Q], g)
        kappa, beta = len(L) * self.kappa_per_arm, V / sum(self.Q, V)
        return _sample(_inverse_gap(2 * kappa * beta * (L.max() - L)), self.rng)

    def learn(self, context: Floats, action: int, reward: float, cost: float, **others: float) -> None:
        super().learn(context, action, reward, cost, **others)
        task, seen = self.task, {"reward": reward, "cost": cost} | others
        further = (each.violation(seen, task.horizon) for each in task.constraints)
        g = [cost - task.rho, task.min_roi * cost - reward, *further]
        self.Q = [max(Q + g_i, 0.0) for Q, g_i in zip(self.Q, g, strict=True)]


def _lagrangian(reward: Floats, prices: Iterable[float], g: Iterable[Floats]) -> Floats:
    for price, g_i in zip(prices, g, strict=True):
        reward = reward - price * g_i
    return reward


@kernel
def _inverse_gap(gaps: Floats) -> Floats:
    """1 / (z + gaps), for the z in [1, A] that makes them sum to 1."""
    low, high = 1.0, float(len(gaps))
    for _ in range(40):
        z = (low + high) / 2
        low, high = (z, high) if (1 / (z + gaps)).sum() > 1 else (low, z)
    return 1 / (z + gaps)


@dataclass(frozen=True, kw_only=True)
class Optimistic3(Oracles):
    """Optimistic³ (Guo, Zu and Liu, 2025), from a second-hand description.

    L = r̂ − Q ǧ    π_t ∝ π_{t−1} exp(L / α)    m_t = E_x ⟨π_t, ǧ⟩    Q ← (Q + 2 m_t − m_{t−1})⁺

    It keeps a policy for each of the task's known contexts.
    """

    alpha: float = 2.0
    optimism: float = 1.0  # Times the oracles' widths.

    def start(self, task: Task) -> "Optimistic3Learner":
        if task.contexts is None:
            raise InputError("Optimistic³ needs a market that gives its contexts")
        return Optimistic3Learner(task, self)


class Optimistic3Learner(OracleLearner):
    def __init__(self, task: Task, settings: Optimistic3) -> None:
        super().__init__(task, settings)
        self.alpha = check_number("alpha", settings.alpha, above=True)
        self.optimism = check_number("optimism", settings.optimism)
        self.place = {context.tobytes(): i for i, context in enumerate(task.contexts)}
        self.logits = np.zeros(task.contexts.shape[:2])
        self.Q, self.m = np.zeros((2, 2 + len(task.constraints)))
        self.rng = np.random.default_rng(task.seed)

    def choose(self, context: Floats) -> int:
        task = self.task
        r_hat = self.bound("reward", task.contexts, self.optimism, stacked=True)
        c_check = np.maximum(self.bound("cost", task.contexts, -self.optimism, stacked=True), 0.0)
        further = self.further_violations(task.contexts, self.optimism, stacked=True)
        g = [c_check - task.rho, task.min_roi * c_check - r_hat, *further]
        self.logits += _lagrangian(r_hat, self.Q, g) / self.alpha
        self.logits -= self.logits.max(axis=1, keepdims=True)
        pi = np.exp(np.maximum(self.logits, -100))  # Smaller chances would only slow the arithmetic.
        pi /= pi.sum(axis=1, keepdims=True)
        m = np.array([(pi * g_i).sum() for g_i in g]) / len(pi)
        self.Q, self.m = np.maximum(self.Q + 2 * m - self.m, 0.0), m
        return _sample(pi[self.place[context.tobytes()]], self.rng)


def _sample(chances: Floats, rng: np.random.Generator) -> int:
    cumulative = chances.cumsum()
    return int(cumulative.searchsorted(rng.random() * cumulative[-1]))

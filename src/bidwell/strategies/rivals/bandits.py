"""L2FOB's rivals on constrained contextual bandits (section 5.3).

Each was published for one constraint, E[g] ≤ 0. Here each has two queues: g = c − ρ and g = γc − r.
"""

import math
from dataclasses import dataclass

import numpy as np

from bidwell.jit.kernels import Floats, kernel
from bidwell.oracles.protocol import Oracle
from bidwell.problem.errors import InputError, check_number
from bidwell.strategies.l2fob.learner import OracleLearner, Task


@dataclass(frozen=True, kw_only=True)
class Loe2d:
    """Guo and Liu (2024): inverse-gap weighting of a Lagrangian, on point estimates.

    V = √(TU ln T)    κ = A √(T/U)    β = V / (V + Q)    L = r̄ − (Q/V) ḡ
    π(a) = 1 / (z + 2κβ (max L − L(a)))                  Q ← (Q + g observed)⁺
    """

    reward: Oracle
    cost: Oracle
    U: float = 1.0  # A bound on the oracle's total squared error.

    def start(self, task: Task) -> "Loe2dLearner":
        return Loe2dLearner(task, self)


class Loe2dLearner(OracleLearner):
    def __init__(self, task: Task, settings: Loe2d) -> None:
        super().__init__(task, settings.reward, settings.cost)
        T, U = max(task.horizon, 2), check_number("U", settings.U, above=True)
        self.V, self.kappa_per_arm = math.sqrt(T * U * math.log(T)), math.sqrt(T / U)
        self.Q_rho = self.Q_gamma = 0.0
        self.rng = np.random.default_rng(task.seed)

    def choose(self, context: Floats) -> int:
        r, c, V = self.bound(self.reward, context, 0), self.bound(self.cost, context, 0), self.V
        L = r - self.Q_rho / V * (c - self.task.rho) - self.Q_gamma / V * (self.task.min_roi * c - r)
        kappa, beta = len(L) * self.kappa_per_arm, V / (V + self.Q_rho + self.Q_gamma)
        return _sample(_inverse_gap(2 * kappa * beta * (L.max() - L)), self.rng)

    def learn(self, context: Floats, action: int, reward: float, cost: float) -> None:
        super().learn(context, action, reward, cost)
        self.Q_rho = max(self.Q_rho + cost - self.task.rho, 0.0)
        self.Q_gamma = max(self.Q_gamma + self.task.min_roi * cost - reward, 0.0)


@kernel
def _inverse_gap(gaps: Floats) -> Floats:
    """1 / (z + gaps), for the z in [1, A] that makes them sum to 1."""
    low, high = 1.0, float(len(gaps))
    for _ in range(40):
        z = (low + high) / 2
        low, high = (z, high) if (1 / (z + gaps)).sum() > 1 else (low, z)
    return 1 / (z + gaps)


@dataclass(frozen=True, kw_only=True)
class Optimistic3:
    """Optimistic³ (Guo, Zu and Liu, 2025), from a second-hand description.

    L = r̂ − Q ǧ    π_t ∝ π_{t−1} exp(L / α)    m_t = E_x ⟨π_t, ǧ⟩    Q ← (Q + 2 m_t − m_{t−1})⁺

    It keeps a policy for each of the task's known contexts.
    """

    reward: Oracle
    cost: Oracle
    alpha: float = 2.0
    optimism: float = 1.0  # Times the oracles' widths.

    def start(self, task: Task) -> "Optimistic3Learner":
        if task.contexts is None:
            raise InputError("Optimistic³ needs a market that gives its contexts")
        return Optimistic3Learner(task, self)


class Optimistic3Learner(OracleLearner):
    def __init__(self, task: Task, settings: Optimistic3) -> None:
        super().__init__(task, settings.reward, settings.cost)
        self.alpha = check_number("alpha", settings.alpha, above=True)
        self.optimism = check_number("optimism", settings.optimism)
        self.place = {context.tobytes(): i for i, context in enumerate(task.contexts)}
        self.logits = np.zeros(task.contexts.shape[:2])
        self.Q, self.m = np.zeros((2, 2))
        self.rng = np.random.default_rng(task.seed)

    def choose(self, context: Floats) -> int:
        task = self.task
        r_hat = self.bound(self.reward, task.contexts, self.optimism, stacked=True)
        c_check = np.maximum(self.bound(self.cost, task.contexts, -self.optimism, stacked=True), 0.0)
        g_rho, g_gamma = c_check - task.rho, task.min_roi * c_check - r_hat
        self.logits += (r_hat - self.Q[0] * g_rho - self.Q[1] * g_gamma) / self.alpha
        self.logits -= self.logits.max(axis=1, keepdims=True)
        pi = np.exp(np.maximum(self.logits, -100))  # Smaller chances would only slow the arithmetic.
        pi /= pi.sum(axis=1, keepdims=True)
        m = np.array([(pi * g_rho).sum(), (pi * g_gamma).sum()]) / len(pi)
        self.Q, self.m = np.maximum(self.Q + 2 * m - self.m, 0.0), m
        return _sample(pi[self.place[context.tobytes()]], self.rng)


def _sample(chances: Floats, rng: np.random.Generator) -> int:
    cumulative = chances.cumsum()
    return int(cumulative.searchsorted(rng.random() * cumulative[-1]))

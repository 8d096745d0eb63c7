"""The earlier methods in COLD's table, built from second-hand descriptions of their papers.

G bounds every gradient's norm, R is the domain's radius, and there are m constraints.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.problem.errors import check_number
from bidwell.strategies.cold.algorithm import Cold
from bidwell.strategies.cold.domains import Domain, radius
from bidwell.strategies.cold.problems import Problem, every_round, first_point


@dataclass(frozen=True, kw_only=True)
class NeelyYu(Cold):
    """Neely and Yu 2017, for adversarial constraints: COLD's iteration with V = √T and α = T."""

    exponent: float = 0.5


class YuNeelyWei(NeelyYu):
    """Yu, Neely and Wei 2017: the same iteration and parameters, analysed for i.i.d. constraints."""


@dataclass(frozen=True, kw_only=True)
class _Lipschitz:
    G: float | None = None  # By default, the largest at the first point: exact for an affine problem.
    step: float = 1.0  # Multiplies the paper's step size.

    def __post_init__(self) -> None:
        check_number("step", self.step, above=True)
        if self.G is not None:
            check_number("G", self.G, above=True)

    def constants(self, problem: Problem) -> tuple[float, float, int]:
        """G, R and m."""
        _, df, _, dg = every_round(problem, first_point(problem))
        largest = max(np.linalg.norm(df, axis=-1).max(), np.linalg.norm(dg, axis=-1).max())
        return float(self.G or largest or 1.0), radius(problem.domain) or 1.0, dg.shape[1]


class YuanLamperskiStep(NamedTuple):
    eta: float
    sigma: float

    def update(
        self, X: Domain, x: Floats, Q: Floats, df: Floats, g: Floats, dg: Floats
    ) -> tuple[Floats, Floats]:
        # The paper sets λ from g at the new point, which is this g when the constraints are fixed.
        lam = np.maximum(g, 0.0) / (self.sigma * self.eta)
        return X.project(x - self.eta * (df + lam @ dg)), lam


class YuanLamperski(_Lipschitz):
    """Yuan and Lamperski 2018, for fixed constraints.

    λ = [g(x)]⁺ / ση        x ← Π[x − η (f' + λ g')]        σ = (m + 1) G²,  η = R / (G √((m + 1) T))

    That is the paper's η = 1 / (G √((m + 1) R T)) once x is measured in radii, so that R is 1.
    """

    def start(self, problem: Problem) -> YuanLamperskiStep:
        G, R, m = self.constants(problem)
        return YuanLamperskiStep(self.step * R / (G * math.sqrt((m + 1) * problem.rounds)), (m + 1) * G**2)


class SunStep(NamedTuple):
    mu: float
    delta: float

    def update(
        self, X: Domain, x: Floats, Q: Floats, df: Floats, g: Floats, dg: Floats
    ) -> tuple[Floats, Floats]:
        x_next = X.project(x - self.mu * (df + Q @ dg))
        return x_next, np.maximum(Q + self.mu * (g - self.delta * self.mu * Q), 0.0)


class Sun(_Lipschitz):
    """Sun, Dey and Kapoor 2017, in the Euclidean case.

    x ← Π[x − μ (f' + λ g')]        λ ← [λ + μ (g − δμλ)]⁺        δ = 2G²,  μ = R / (G √T)
    """

    def start(self, problem: Problem) -> SunStep:
        G, R, _ = self.constants(problem)
        return SunStep(self.step * R / (G * math.sqrt(problem.rounds)), 2 * G**2)

"""COLD's K-benchmark: the best fixed point that meets the constraints over every K rounds in a row.

x*_K = argmin Σ_t f_t(x)   over   X_K = {x in X : Σ_{τ=t}^{t+K−1} g_τ(x) ≤ 0 for every t}
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import optimize

from bidwell.jit.kernels import Floats
from bidwell.problem.errors import InputError, check_count
from bidwell.strategies.cold.domains import Box, Simplex, radius
from bidwell.strategies.cold.problems import Affine, Problem, checked, every_round, first_point

TOLERANCE = 1e-7
EMPTY = "no point meets the constraints over every {} rounds (assumption A3): try a larger K"


class KBenchmark(NamedTuple):
    x: Floats
    loss: float  # Over all rounds.


def k_benchmark(problem: Problem, K: int) -> KBenchmark:
    """The best fixed point `x` that meets the constraints over every K rounds in a row, and its `loss`.

    It is found by a linear programme for an affine problem on a box or simplex, and otherwise by SLSQP.
    """
    problem = checked(problem)
    K = check_count("K", K, high=problem.rounds)
    if isinstance(problem, Affine) and isinstance(problem.domain, Box | Simplex):
        x = _solve_linear(problem, K)
    else:
        x = _solve_convex(problem, K)
    return KBenchmark(x, float(every_round(problem, x)[0].sum()))


def _window_means(rounds: Floats, K: int) -> Floats:
    """A row for each window of K rounds and each constraint."""
    totals = np.cumsum(np.insert(rounds, 0, 0.0, axis=0), axis=0)
    return (totals[K:] - totals[:-K]).reshape(-1, *rounds.shape[2:]) / K


def _unit(numbers: Floats) -> float:
    """Solvers' tolerances are absolute, so they are given numbers near 1."""
    return float(np.abs(numbers).max()) or 1.0


def _solve_linear(problem: Affine, K: int) -> Floats:
    """Few windows bind, so solve with the most violated ones and add more until all are met."""
    X, size = problem.domain, radius(problem.domain) or 1.0
    c, A, b = problem.c.sum(axis=0), _window_means(problem.A, K), _window_means(problem.b, K)
    c, A, b = c / _unit(c), A / _unit(A), b / (_unit(A) * size)
    bounds = optimize.Bounds(X.low / size, X.high / size)
    total = (
        [optimize.LinearConstraint(np.full(len(c), size / X.total), 1, 1)] if isinstance(X, Simplex) else []
    )
    x, used = X.project(np.where(c < 0, X.high, X.low)) / size, np.zeros(len(b), bool)
    while True:
        used[np.argsort(np.where(used, np.inf, b - A @ x))[: 4 * len(c)]] = True
        solved = optimize.milp(
            c, constraints=[optimize.LinearConstraint(A[used], ub=b[used]), *total], bounds=bounds
        )
        if solved.x is None:
            raise InputError(EMPTY.format(K))
        x = solved.x
        if (used | (A @ x - b <= TOLERANCE**2)).all():
            return x * size


def _solve_convex(problem: Problem, K: int) -> Floats:
    """SLSQP keeps the windows. X is known only by its projection, so the method of multipliers keeps it."""
    X, size, start = problem.domain, radius(problem.domain) or 1.0, first_point(problem)

    @lru_cache(maxsize=2)
    def at(*y: float) -> tuple[float, Floats, Floats, Floats]:
        f, df, g, dg = every_round(problem, size * np.array(y))
        return f.mean(), size * df.mean(axis=0), _window_means(g, K), size * _window_means(dg, K)

    def outside(y: Floats) -> Floats:
        return y - X.project(size * y) / size

    def lagrangian(y: Floats) -> tuple[float, Floats]:
        (f, df, _, _), gap = at(*y), outside(y + shift)
        return f / f_unit + penalty / 2 * float(gap @ gap), df / f_unit + penalty * gap

    y, shift, penalty = (start + X.project((X.low + X.high) / 2)) / (2 * size), 0 * start, 10.0
    f_unit, g_unit = _unit(at(*y)[1]), _unit(np.append(at(*y)[2], at(*y)[3]))
    windows = optimize.NonlinearConstraint(
        lambda y: at(*y)[2] / g_unit, -np.inf, 0.0, jac=lambda y: at(*y)[3] / g_unit
    )
    bounds = optimize.Bounds(X.low / size, X.high / size)
    for _ in range(30):
        y = optimize.minimize(
            lagrangian, y, method="SLSQP", jac=True, bounds=bounds, constraints=windows, tol=TOLERANCE**2
        ).x
        moved = outside(y + shift) - shift
        if np.abs(moved).max() <= TOLERANCE and at(*y)[2].max() <= TOLERANCE * g_unit:
            return X.project(size * y)
        shift, penalty = (shift + moved) / 2, 2 * penalty
    raise InputError(EMPTY.format(K))

from math import sqrt

import numpy as np
import pytest
from scipy.optimize import linprog

from bidwell import InputError
from bidwell.evaluation.papers.descent import descend
from bidwell.evaluation.papers.k_benchmark import k_benchmark
from bidwell.markets.convex import ad_placement, mannor
from bidwell.strategies.cold.algorithm import Cold
from bidwell.strategies.cold.domains import Ball, Box, Projection, Simplex
from bidwell.strategies.cold.problems import Convex
from bidwell.strategies.cold.rivals import NeelyYu, Sun, YuanLamperski, YuNeelyWei

T = 600
ADS = ad_placement(T, seed=1, sites=3, prices="adversarial", budget_per_round=30.0)
W, P = -ADS.c, ADS.A[:, 0]
G, R = max(np.linalg.norm(W, axis=1).max(), np.linalg.norm(P, axis=1).max()), 50 * sqrt(3)
METHODS = [Cold(), NeelyYu(), YuNeelyWei(), YuanLamperski(), Sun()]


def interpreted(problem):
    return Convex(problem.rounds, problem.domain, problem.loss, problem.constraints)


@pytest.mark.parametrize("form", [lambda problem: problem, interpreted])
@pytest.mark.parametrize(
    ("method", "V", "alpha"),
    [(Cold(), T**0.99, T**1.49), (NeelyYu(), sqrt(T), T), (YuNeelyWei(), sqrt(T), T), (Cold(V=3), 3, T)],
)
def test_cold_is_its_equations(form, method, V, alpha):
    x, Q = [np.zeros(3)], 0.0
    for t in range(1, T):
        x.append(np.clip(x[t - 1] - (V * -W[t - 1] + Q * P[t - 1]) / (2 * alpha), 0, 100))
        Q = max(Q + P[t - 1] @ x[t - 1] - 30 + P[t - 1] @ (x[t] - x[t - 1]), 0)
    played = descend(form(ADS), method)
    assert played.x == pytest.approx(np.array(x), abs=1e-7)
    assert played.residual == pytest.approx([(P * x).sum() - 30 * T])


def test_yuan_lamperski_is_its_equations():
    fixed = ad_placement(T, sites=3, prices="fixed", budget_per_round=30.0)
    eta, sigma = R / (50 * sqrt(2 * T)), 2 * 50**2 / (2 * (1 - 0.5))
    x, lam = [np.zeros(3)], 0.0
    for t in range(T - 1):
        x.append(np.clip(x[t] - eta * (fixed.c[t] + lam * 10), 0, 100))
        lam = max(10 * x[-1].sum() - 30, 0) / (sigma * eta)
    assert 10 * np.sum(x, axis=1).max() > 30
    assert descend(fixed, YuanLamperski(G=50)).x == pytest.approx(np.array(x))


def test_sun_is_its_equations():
    x, lam, mu = [np.zeros(3)], 0.0, R / (G * sqrt(T))
    for t in range(T - 1):
        x.append(np.clip(x[t] - mu * (-W[t] + lam * P[t]), 0, 100))
        lam = max(lam + mu * (P[t] @ x[t] - 30 - 2 * G**2 * mu * lam), 0)
    assert descend(ADS, Sun()).x == pytest.approx(np.array(x), abs=1e-6)


@pytest.mark.parametrize(
    ("domain", "point", "nearest"),
    [
        (Box(np.zeros(2), np.ones(2)), [2, -1], [1, 0]),
        (Ball(np.ones(2), 5.0), [7, 9], [4, 5]),
        (Ball(np.ones(2), 5.0), [2, 2], [2, 2]),
        (Simplex(3), [1, 0.6, -2], [0.7, 0.3, 0]),
        (Simplex(2, 4.0), [0, 1], [1.5, 2.5]),
    ],
)
def test_projections_by_hand(domain, point, nearest):
    assert domain.project(np.array(point, float)) == pytest.approx(nearest)


@pytest.mark.parametrize("domain", [Ball([1, 1, 1], 2), Simplex(3, 2)])
def test_compiled_and_interpreted_runs_agree(domain):
    problem = ADS._replace(domain=domain)
    assert descend(problem).x == pytest.approx(descend(interpreted(problem)).x)


@pytest.mark.parametrize("K", [1, 7, 100, T])
def test_k_benchmark_at_one_site_is_the_budget_over_the_dearest_window(K):
    problem = ad_placement(T, seed=2)
    dearest = np.convolve(problem.A.ravel(), np.ones(K), "valid").max()
    assert k_benchmark(problem, K).x == pytest.approx([300 * K / dearest])


@pytest.mark.parametrize("K", [1, 40, T])
@pytest.mark.parametrize("domain", [ADS.domain, Simplex(3, 0.2)])
def test_both_solvers_agree_with_the_whole_linear_programme(K, domain):
    windows = np.array([P[t : t + K].sum(axis=0) for t in range(T - K + 1)])
    total = ([[1, 1, 1]], [0.2]) if isinstance(domain, Simplex) else ()
    best = linprog(-W.sum(axis=0), windows, np.full(len(windows), 30 * K), *total, bounds=(0, 100)).fun
    problem = ADS._replace(domain=domain)
    assert k_benchmark(problem, K).loss == pytest.approx(best)
    assert k_benchmark(interpreted(problem), K).loss == pytest.approx(best, rel=1e-5)


def nearest_to(target, domain, limit):
    """The loss is the squared distance from `target`, and x₀ may be at most `limit` on average."""
    return Convex(
        2000,
        domain,
        lambda t, x: (((x - target) ** 2).sum(), 2 * (x - target)),
        lambda t, x: (np.array([x[0] - limit + 0.2 * (-1) ** t]), np.array([[1.0, 0.0]])),
    )


def test_a_curved_loss_on_a_projection_of_ones_own():
    disc = Projection(lambda x: x / max(np.linalg.norm(x), 1), [-1, -1], [1, 1])
    problem = nearest_to(np.array([3.0, 3.0]), disc, 0.6)
    assert k_benchmark(problem, 2).x == pytest.approx([0.6, 0.8], abs=1e-5)
    assert k_benchmark(problem, 1).x == pytest.approx([0.4, sqrt(0.84)], abs=1e-5)
    played = descend(problem, Cold(exponent=0.4))
    assert played.x[-1] == pytest.approx([0.6, 0.8], abs=0.03)
    assert abs(played.regret(2)) < 0.01 * played.f.sum()


def test_an_empty_benchmark_says_so():
    for problem in (ADS._replace(b=-ADS.b), nearest_to(np.zeros(2), Ball([0, 0], 1), -2)._replace(rounds=4)):
        with pytest.raises(InputError, match="no point meets the constraints"):
            k_benchmark(problem, 2)


@pytest.mark.parametrize("method", [*METHODS, Cold(exponent=0.2), Sun(step=30)])
@pytest.mark.parametrize("n", [5, 500])
def test_mannors_inequality(method, n):
    played = descend(mannor(2 * n), method)
    assert played.regret(2 * n) + played.g[:n].sum() >= n - 1e-6


def test_mannors_benchmarks():
    assert k_benchmark(mannor(1000), 1000) == (pytest.approx([1]), pytest.approx(-1000))
    assert k_benchmark(mannor(1000), 500) == (pytest.approx([0.5]), pytest.approx(-250))


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (ADS._replace(c=ADS.c[:, :2]), "c must be T × 3"),
        (ADS._replace(domain=Box([1, 1, 1], [0, 0, 0])), "low ≤ high"),
        (ADS._replace(c0=np.full(T, np.nan)), "finite"),
        (interpreted(ADS)._replace(constraints=lambda t, x: (0.0, x)), r"\(m, 3\).* not \(\) and \(3,\)"),
        (interpreted(ADS)._replace(constraints=lambda t, x: 0.0), "constraints must return"),
        (interpreted(ADS)._replace(loss=lambda t, x: 0.0), "a number and its gradient"),
        (ADS._replace(domain=([0, 0, 0], [1, 1, 1])), r"must be a Box\(low, high\)"),
        (mannor, "a Convex or an Affine"),
        (interpreted(ADS)._replace(loss=lambda t, x: (np.nan if t > 4 else 0, x)), "by round 5"),
    ],
)
def test_bad_problems_are_named(problem, message):
    with pytest.raises(InputError, match=message):
        descend(problem)

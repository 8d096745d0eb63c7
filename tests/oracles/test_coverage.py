"""Assumption 1 for each oracle: the truth lies within the width, and the width shrinks with data."""

import math

import numpy as np
import pytest
from scipy.stats import norm

from bidwell.oracles.empirical_curve import WinCurve, hoeffding_width
from bidwell.oracles.gaussian_process import GaussianProcess, squared_exponential
from bidwell.oracles.linear import RandomFeatures, Ridge
from bidwell.oracles.means import EmpiricalMeans
from bidwell.oracles.trees import BoostedTrees

NOISE, ARMS = 0.1, 20
GRID = np.linspace(0, 1, ARMS)
# For each oracle: how to make it, a truth that it can learn, and the mean width to get below.
REGRESSIONS = {
    "means": (lambda: EmpiricalMeans(ARMS, noise=NOISE), lambda x: GRID, 0.05),
    "process": (
        lambda: GaussianProcess(GRID, squared_exponential(1, 0.3), NOISE),
        lambda x: np.sin(4 * GRID),
        0.03,
    ),
    "ridge": (lambda: Ridge(3, noise=NOISE), lambda x: x @ [0.5, -1, 0.2], 0.02),
    "random features": (
        lambda: RandomFeatures(3, noise=NOISE),
        lambda x: np.tanh(x[..., 0] * x[..., 1]),
        0.06,
    ),
    "trees": (BoostedTrees, lambda x: 0.25 + 0.5 * (x[..., 0] > 0) * (x[..., 1] > 0), 0.3),
}


@pytest.mark.parametrize("name", REGRESSIONS)
def test_regression_oracles_cover_the_truth(name):
    (make, truth, narrow), covered = REGRESSIONS[name], []
    for seed in range(12):
        oracle, rng = make(), np.random.default_rng(seed)
        for t, x in enumerate(rng.uniform(-1, 1, (600, ARMS, 3))):
            if t % 20 == 0:
                mean, width = oracle.estimate(x)
                covered.append(np.abs(mean - truth(x)) <= width)
            action = rng.integers(ARMS)
            oracle.update(x, action, truth(x)[action] + rng.normal(0, NOISE))
        assert width.mean() < narrow
    assert np.mean(covered) > 0.92  # 95% is promised for each point.

    stack = rng.uniform(-1, 1, (5, ARMS, 3))
    together = np.broadcast_to(oracle.estimate(stack).bound(1), (5, ARMS))
    assert together == pytest.approx(np.array([oracle.estimate(x).bound(1) for x in stack]))


def test_ridge_matches_the_normal_equations():
    rng, oracle = np.random.default_rng(0), Ridge(5, noise=0.5, prior=2, z=3)
    x, y, at = rng.normal(size=(40, 5)), rng.normal(size=40), rng.normal(size=(7, 5))
    for row, observed in zip(x, y, strict=True):
        oracle.update(row[None], 0, observed)
    inverse = np.linalg.inv(x.T @ x + (0.5 / 2) ** 2 * np.eye(5))
    assert oracle.estimate(at).mean == pytest.approx(at @ inverse @ x.T @ y)
    assert oracle.estimate(at).width == pytest.approx(3 * 0.5 * np.sqrt(np.diag(at @ inverse @ at.T)))


def test_trees_forget_what_they_remembered_when_they_refit():
    oracle, context = BoostedTrees(), np.zeros((1, 2))
    context.flags.writeable = False
    for _ in range(20):
        assert oracle.estimate(context).mean == 0.5
        oracle.update(context, 0, 0.9)
    assert oracle.estimate(context).mean == pytest.approx(0.9)


@pytest.mark.parametrize("auction", ["first", "second"])
@pytest.mark.parametrize("feedback", ["full", "losses", "wins", "none"])
@pytest.mark.parametrize("quantity", ["reward", "cost"])
def test_the_win_curve_covers_every_bid_in_every_round(auction, feedback, quantity):
    T, rng = 3000, np.random.default_rng(0)
    oracle = WinCurve(quantity, bids=25, width=hoeffding_width(T), auction=auction)
    b, prices = oracle.bids, norm(0.4, 0.1)
    G = prices.cdf(b) * (b > 0)
    cost = b * G if auction == "first" else (0.4 * G - 0.1**2 * prices.pdf(b)) * (b > 0)
    truth = cost if quantity == "cost" else 0.6 * G - cost
    for d, k in zip(rng.normal(0.4, 0.1, T), rng.integers(6, 15, T), strict=True):
        mean, width = oracle.estimate(0.6)
        assert (np.abs(mean - truth) <= width + 1e-4).all()
        won = b[k] >= d
        revealed = feedback in ("full", "wins" if won else "losses")
        oracle.update(0.6, k, d if revealed else -math.inf if won else math.inf)
    assert width[10] < (0.07 if feedback == "full" else 0.35)

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag

from benchmarks import accounts
from benchmarks.accounts import hard_history
from bidwell import plan
from bidwell.markets.accounts import noise, random_account
from bidwell.planning.learning.regression import regress


def test_eliminating_campaigns_matches_one_large_regression():
    rng = np.random.default_rng(0)
    own, daily, y = rng.normal(size=(3, 9, 4)), rng.normal(size=(9, 5)), rng.normal(size=(3, 9))
    precision, own_prior, shared_prior = rng.random((3, 9)), rng.random(4), rng.random(7)
    weights = regress(own, daily, y, precision, own_prior, shared_prior)

    X = np.hstack([own[..., :2].reshape(27, 2), np.tile(daily, (3, 1)), block_diag(*own)])
    cov = np.linalg.inv(
        X.T * precision.ravel() @ X + np.diag(1 / np.append(shared_prior, np.tile(own_prior, 3)))
    )
    assert np.append(weights.shared, weights.own) == pytest.approx(cov @ X.T @ (precision * y).ravel())
    assert weights.own_variance.ravel() == pytest.approx(np.diag(cov)[7:])
    shared, drawn = weights.draw(rng, 100_000)
    assert np.cov(np.hstack([shared, drawn.reshape(-1, 12)]).T) == pytest.approx(cov, abs=0.01)


@pytest.mark.parametrize("effect", ["none", "weekends", "trend", "busy days", "late sales", "outage"])
def test_the_calendar_is_not_taken_for_the_curve(effect):
    rng, day = np.random.default_rng(1), np.arange(91)[:, None]
    account = random_account(rng, seasons=0)
    demand = {
        "weekends": np.where(day % 7 > 4, 1.5, 0.8),
        "trend": np.exp(0.008 * (day - 91)),
        "busy days": noise(rng, 0.25, (91, 1)),
    }.get(effect, 1)
    reported = {"late sales": 1 - 0.7 * np.exp((day - 90) / 2.5), "outage": day % 40 != 9}.get(effect, 1)
    spend = account.usual * demand * noise(rng, 0.3, (91, 6))
    revenue = demand * account.revenue(spend) * noise(rng, 0.1, (91, 6)) * reported
    curves = plan(account.report(spend, revenue), budget=1000).splitter.curves

    true_marginal = account.roi * account.elasticity
    assert curves.marginals(account.usual).mean(0).sum() == pytest.approx(true_marginal.sum(), rel=0.15)
    assert curves.draws(account.usual).mean(0) == pytest.approx(account.revenue(account.usual), rel=0.12)


def test_tomorrows_forecast_is_for_its_weekday():
    account = replace(
        random_account(np.random.default_rng(2), seasons=0), weekdays=np.array([1.6] + [0.9] * 6)
    )
    for days, factor in ((56, 1.6), (57, 0.9)):
        spend = np.tile(account.usual, (days, 1))
        report = account.report(spend, account.demand(days) * account.revenue(spend))
        total = plan(report, budget=account.usual.sum(), max_step=0.01).total
        assert total.expected_revenue == pytest.approx(
            factor * account.revenue(account.usual).sum(), rel=0.03
        )


def test_curves_rise_with_diminishing_returns_whatever_the_data():
    rng = np.random.default_rng(3)
    account, spend = random_account(rng, 3), rng.uniform(50, 300, (40, 3))
    curves = plan(account.report(spend, spend ** np.array([2, -1, 1])), budget=500).splitter.curves
    slopes = np.diff(curves.draws(np.tile(np.linspace(0, 600, 50), (3, 1))))
    assert (slopes > 0).all()
    assert (np.diff(slopes) <= 1e-9 * slopes[..., 1:]).all()


def test_a_thin_campaign_borrows_from_the_account():
    rng = np.random.default_rng(4)
    account = replace(random_account(rng), usual=np.array([1.0, *[200] * 5]), roi=np.full(6, 3.0))
    report = hard_history(rng, account, 14)
    (thin,) = (each for each in plan(report, budget=1001).campaigns if each.name == "Campaign 001")
    assert (thin.history_revenue, thin.action) == (0, "too little data")
    assert thin.roi_low < 3 < thin.roi_high


def test_simulated_accounts():
    ours, _, best = np.sum([accounts.varied_trial(seed) for seed in range(500, 510)], axis=0)
    assert ours >= 0.8 * best
    held, revenue = np.mean([accounts.floor_trial(seed) for seed in range(500, 510)], axis=0)
    assert (held >= 0.9, revenue >= 0.88) == (True, True)
    gain, *held = np.mean([accounts.hard_trial(seed, 29) for seed in range(500, 520)], axis=0)
    assert gain >= 0.008
    assert min(held) >= 0.85


def test_following_the_advice_from_a_flat_history_pays():
    ours, best = accounts.closed_loop_trial(500, days=40)
    assert ours >= 0.6 * best

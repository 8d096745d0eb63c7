import itertools

import numpy as np
import pytest

from bidwell.strategies.l2fob.joint_bid import best_joint_bid


def brute_force(objective, cost, budget, min_roi, revenue):
    rows = np.arange(len(cost))
    bids = np.array(list(itertools.product(range(cost.shape[1]), repeat=len(cost))))
    spend = cost[rows, bids].sum(axis=1)
    feasible = (spend <= budget) & (revenue[rows, bids].sum(axis=1) >= min_roi * spend)
    return objective[rows, bids].sum(axis=1)[feasible].max(initial=-np.inf)


def total(table, bids):
    return -np.inf if bids is None else table[np.arange(len(table)), bids].sum()


def test_small_cases_match_brute_force():
    rng, infeasible = np.random.default_rng(0), 0
    for _ in range(200):
        revenue, cost = rng.random((2, rng.integers(1, 5), 6))
        revenue[rng.random(cost.shape) < 0.2] = -np.inf
        limits = rng.uniform(0.1, 0.7) * len(cost), rng.uniform(0, 4)
        best = brute_force(revenue, cost, *limits, revenue)
        assert total(revenue, best_joint_bid(revenue, cost, *limits)) == pytest.approx(best)
        infeasible += best == -np.inf
    assert 10 < infeasible < 150


def test_a_separate_roi_revenue_is_always_feasible_and_nearly_always_best():
    rng, shares = np.random.default_rng(1), []
    for _ in range(200):
        revenue, doubt, cost = rng.random((3, 4, 6))
        objective, limits = revenue + doubt, (rng.uniform(0.5, 3), rng.uniform(1, 3))
        best = brute_force(objective, cost, *limits, revenue)
        bids = best_joint_bid(objective, cost, *limits, revenue)
        assert (bids is None) == (best == -np.inf)
        if bids is not None:
            assert total(cost, bids) <= min(limits[0], total(revenue, bids) / limits[1])
            shares.append(total(objective, bids) / best)
    assert np.mean(np.isclose(shares, 1)) > 0.9
    assert np.mean(shares) > 0.998


@pytest.mark.parametrize("subcampaigns", [100, 500])
def test_large_cases_reach_the_bound_of_the_continuous_problem(subcampaigns):
    # Revenue a√cost: by Cauchy-Schwarz, no split of the budget earns more than √(budget Σa²).
    a = np.random.default_rng(2).uniform(1, 2, (subcampaigns, 1))
    cost = np.tile(np.linspace(0, 4, 100), (subcampaigns, 1))
    bids = best_joint_bid(a * np.sqrt(cost), cost, budget=subcampaigns)
    assert total(cost, bids) <= subcampaigns * (1 + 1e-12)
    assert total(a * np.sqrt(cost), bids) > 0.999 * np.sqrt(subcampaigns * (a**2).sum())


def test_without_a_floor_the_objective_may_be_negative():
    objective, cost = np.array([[-3.0, -1.0], [-2.0, -0.5]]), np.array([[0.0, 1.0], [0.0, 1.0]])
    assert best_joint_bid(objective, cost, budget=1.0).tolist() == [1, 0]

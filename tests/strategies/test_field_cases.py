"""Markets that are ordinary in the field: the named cases, and a few random ones."""

import numpy as np
import pytest

from benchmarks.field_cases import CASES
from bidwell import backtest, compare
from bidwell.research import RandomMarkets
from tests.helpers import only


@pytest.mark.parametrize("case", CASES)
def test_the_default_bidder_in_a_field_case(case):
    figures = list(case(seed=100))
    assert figures
    assert [str(figure) for figure in figures if not figure.met] == []


@pytest.mark.parametrize(("shifting", "least"), [(False, 0.85), (True, 0.5)])
def test_the_default_bidder_in_random_markets(shifting, least):
    result = compare(["frontier", "dual"], RandomMarkets(shifting, auctions=50_000), seeds=range(100, 125))
    ours, rival = (result.values(name, "share_of_optimum") for name in result.strategies)
    judged = result.values("frontier", "informed_wins") >= 500
    assert result.values("frontier", "limits_kept").all()
    assert ours[judged].min() > least
    assert np.mean((ours - rival)[judged]) > 0


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(11350, id="a tenth of the auctions are free, at first price"),
        pytest.param(11976, id="the same, charged its bid"),
        pytest.param(12575, id="some are free, at second price under a floor"),
        pytest.param(12395, id="shaded bids no longer meet the soft floor"),
        pytest.param(10140, id="the lowest price is just under the value"),
    ],
)
def test_random_markets_that_mislead_a_learner(seed):
    run = RandomMarkets().play("frontier", seed)
    assert run.reward > 0.85 * run.optimum


def test_prices_are_followed_up_to_auctions_worth_a_hundred_usual_ones():
    """In this market only those earn the slack that pays for the rest."""
    run = RandomMarkets().play("frontier", 10907)
    assert run.reward > 0.6 * run.optimum


@pytest.mark.parametrize(("free", "budget_share"), [(0.3, 0.03), (0.5, 0.15)])
def test_many_free_auctions_do_not_hide_the_rest_of_a_first_price_market(free, budget_share):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        value, price = (
            rng.gamma(2, 0.003, 40_000),
            rng.lognormal(-6, 0.7, 40_000) * (rng.random(40_000) > free),
        )
        result = backtest(
            {"value": value, "price": price}, budget=budget_share * price.sum(), auction="first"
        )
        assert only(result).share_of_optimum > 0.85


@pytest.mark.parametrize(
    "rule", [{"auction": "first"}, {"soft_floor": 1}, {"soft_floor": 0.9}, {"soft_floor": 0.5}]
)
def test_a_budget_too_large_to_spend_is_not_spent_on_its_own_bids(rule):
    rng = np.random.default_rng(0)
    value, price = rng.gamma(2, 0.003, 50_000), rng.uniform(0.001, 0.002, 50_000)
    run = only(backtest({"value": value, "price": price}, budget=100 * price.sum(), **rule))
    assert run.reward > 0.99 * value.sum()
    assert run.spend < 1.5 * price.sum()  # The highest price for all would be 1.33 times.


@pytest.mark.parametrize("cheap_share", [0.3, 0.8])
def test_cheap_auctions_do_not_hide_dear_ones_that_a_cost_per_action_allows(cheap_share):
    rng = np.random.default_rng(0)
    price = rng.lognormal(0, 0.3, 40_000) / np.where(rng.random(40_000) < cheap_share, 300, 1)
    log = {"value": rng.gamma(2, 0.0005, 40_000), "price": price}
    assert only(backtest(log, budget=0.6 * price.sum(), max_cpa=5000.0)).share_of_optimum > 0.95


@pytest.mark.parametrize(("auction", "free"), [("first", 0.1), ("second", 0.5)])
def test_free_auctions_do_not_hide_prices_far_above_the_values(auction, free):
    rng = np.random.default_rng(0)
    price = rng.lognormal(0, 0.3, 40_000) * (rng.random(40_000) > free)
    result = backtest(
        {"value": np.full(40_000, 1e-4), "price": price}, budget=price.sum() / 2, auction=auction
    )
    assert only(result).share_of_optimum > 0.88

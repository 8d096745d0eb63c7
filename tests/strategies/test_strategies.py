import numpy as np
import pytest

from bidwell import backtest
from bidwell.logs.log import Log
from bidwell.markets.simulated import display_market, paper_market
from bidwell.strategies.l2fob.lookahead import look_ahead, update_queue
from bidwell.strategies.l2fob.settings import L2fobSettings
from tests.helpers import only

D1 = {"budget": 100, "min_roi": 1.8, "auction": "first", "objective": "surplus", "feedback": "full"}


def test_look_ahead_by_hand():
    queues = L2fobSettings(eta_rho=1.0, eta_gamma=2.0).new_queues(100)
    reward, over_budget, under_floor = np.array([[1.0, 2.0, 3.0], [-1.0, 0.5, 0.5], [-1.0, 0.0, 0.5]])
    # Scores: 1; 2 − 2(0.5)(0.5) = 1.5; 3 − 0.5 − 2(1)(1) = 0.5.
    assert look_ahead(queues, reward, (over_budget, under_floor)) == 1
    update_queue(queues[0], 0.75)
    update_queue(queues[1], -1.0)
    assert (queues[0].Q, queues[1].Q) == (0.75, 0.0)
    # Now the second scores 2 − 2(1.25)(0.5) = 0.75.
    assert look_ahead(queues, reward, (over_budget, under_floor)) == 0


@pytest.mark.parametrize(
    ("strategy", "low", "high"), [("l2fob:scale=1,guard=off", 0.0132, 0.0146), ("frontier", 0.0165, 0.0178)]
)
def test_reward_in_the_papers_experiment(strategy, low, high):
    runs = [only(backtest(paper_market(seed=seed), **D1, strategies=[strategy])) for seed in range(30)]
    assert low < np.mean([run.reward for run in runs]) / 10_000 < high


@pytest.mark.parametrize(
    ("strategy", "least"),
    [("frontier", 0.98), ("dual", 0.9), ("pid", 0.9), ("linear", 0.75), ("l2fob", 0.25)],
)
@pytest.mark.parametrize("min_roi", [0, 6])
def test_defaults_work_in_any_currency(strategy, least, min_roi):
    log = display_market(50_000, seed=3)
    shares = [
        only(
            backtest(
                Log(log.value * unit, log.price * unit),
                budget=20 * unit,
                min_roi=min_roi,
                strategies=[strategy],
            )
        ).share_of_optimum
        for unit in (1, 1e-4, 3e6)
    ]
    assert shares[0] > least
    assert shares[1:] == pytest.approx([shares[0]] * 2, abs=0.02)


@pytest.mark.parametrize("strategy", ["frontier", "l2fob"])
@pytest.mark.parametrize("auction", ["first", "second"])
@pytest.mark.parametrize("feedback", ["full", "censored"])
def test_thin_traffic_ends_in_underspend_not_wild_bids(strategy, auction, feedback):
    log = paper_market(3000)
    result = only(
        backtest(log, budget=1e9, auction=auction, feedback=feedback, strategies=[strategy], keep_bids=True)
    )
    assert result.bids.max() < 4 * log.price.max()
    assert result.share_of_optimum > 0.9
    assert result.limit == "supply"


@pytest.mark.parametrize("auction", ["first", "second"])
def test_bids_climb_in_steps_to_prices_far_above_values(auction):
    log = paper_market(3000)
    dear = Log(log.value * 1e-6, log.price * 100)
    result = only(backtest(dear, budget=30_000, auction=auction, keep_bids=True))
    first_win = int(np.argmax(result.bids >= dear.price))
    assert (
        result.bids[1 : first_win + 1] <= 2.25 * np.maximum.accumulate(result.bids)[:first_win] + 1e-12
    ).all()
    assert result.share_of_optimum > 0.9


def test_max_bid_is_a_hard_cap():
    result = only(backtest(paper_market(), budget=1e4, max_bid=0.3, keep_bids=True))
    assert (result.bids.max(), result.limit) == (0.3, "max_bid")
    assert result.share_of_optimum > 0.99


@pytest.mark.parametrize("auction", ["first", "second"])
@pytest.mark.parametrize("feedback", ["full", "censored"])
@pytest.mark.parametrize("market", ["flat", "opens with outliers", "gap in prices"])
def test_awkward_markets(auction, feedback, market):
    log = paper_market(20_000)
    value, price = log.value.copy(), log.price.copy()
    if market == "flat":
        value[:], price[:] = 1.0, 0.5
    elif market == "opens with outliers":
        value[0], price[:2] = 1e-9, (1e6, 1e-9)
    else:
        price[::10] = 0.02
    result = only(backtest(Log(value, price), budget=2000, auction=auction, feedback=feedback))
    assert result.share_of_optimum > 0.93


@pytest.mark.parametrize(("auction", "most"), [("first", 5), ("second", 30)])
def test_auctions_that_no_bid_wins_do_not_drive_bids_up(auction, most):
    log = paper_market(20_000)
    price = np.where(np.random.default_rng(0).random(len(log)) < 0.5, 1e12, log.price)
    result = only(backtest(Log(log.value, price), budget=1e7, auction=auction, keep_bids=True))
    assert result.bids[5000:].max() < most * log.price.max()


@pytest.mark.parametrize("auction", ["first", "second"])
def test_a_small_budget_climbs_to_a_floor_above_its_first_bid(auction):
    log = Log(np.full(20_000, 0.006), np.full(20_000, 0.0005), floor=np.full(20_000, 0.0005))
    assert only(backtest(log, budget=0.05, min_roi=1.5, auction=auction)).wins >= 90

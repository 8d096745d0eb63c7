"""Spend never exceeds the budget, and reward never falls below the floor, whatever the market does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidwell import Bidder, backtest
from bidwell.logs.log import Log
from bidwell.markets.simulated import display_market
from bidwell.strategies.registry import BUILT_IN
from tests.helpers import only


class AllIn:
    def bid(self, account, auction):
        return float("inf")


def hostile_log(seed, scale, auctions=400):
    """Stretches of bargains and of rip-offs, with zeros, ties and heavy tails."""
    rng = np.random.default_rng(seed)
    value = np.exp(rng.normal(0, rng.choice([0, 1, 6]), auctions))
    level = np.repeat(rng.normal(0, 3, 8), auctions // 8)
    price = np.exp(level + rng.normal(0, rng.choice([0, 1, 6]), auctions))
    value[rng.random(auctions) < 0.05] = price[rng.random(auctions) < 0.05] = 0
    return Log(value * scale, price * scale)


cases = given(
    seed=st.integers(0, 10**6),
    scale=st.sampled_from([1e-30, 1e-9, 1e-3, 1.0, 1e7, 1e30]),
    budget=st.floats(1e-3, 1e4),
    min_roi=st.sampled_from([0, 0.3, 1, 1.8, 1000]),
    auction=st.sampled_from(["first", "second"]),
    objective=st.sampled_from(["value", "surplus"]),
)


@pytest.mark.parametrize("strategy", ["frontier", AllIn])
@cases
def test_with_bids_open_and_settled_in_any_order(strategy, seed, scale, budget, min_roi, auction, objective):
    log, rng, budget = hostile_log(seed, scale), np.random.default_rng(seed), budget * scale
    # The log runs to twice the horizon.
    bidder = Bidder(
        budget=budget, horizon=200, min_roi=min_roi, auction=auction, objective=objective, strategy=strategy
    )
    waiting = []
    for i, (value, price) in enumerate(zip(log.value, log.price, strict=True)):
        waiting.append((bidder.bid(value), price))
        while waiting and (rng.random() < 0.45 or i == len(log) - 1):
            bid, price = waiting.pop(rng.integers(len(waiting)))
            if bid.price > 0 and (bid.price >= price or rng.random() < 0.2):
                bidder.won(bid, paid=bid.price if auction == "first" else min(price, bid.price))
            else:
                bidder.lost(bid, min_to_win=price if rng.random() < 0.5 else None)
            assert bidder.spend <= budget
            assert bidder.reward >= min_roi * bidder.spend
    assert bidder.held == 0


@pytest.mark.parametrize("strategy", BUILT_IN)
@cases
def test_in_a_backtest_by_the_bids_alone(strategy, seed, scale, budget, min_roi, auction, objective):
    log, budget = hostile_log(seed, scale), budget * scale
    limits = {"budget": budget, "min_roi": min_roi, "auction": auction, "objective": objective}
    feedback = ("full", "censored")[seed % 2]
    result = only(backtest(log, **limits, feedback=feedback, strategies=[strategy], keep_bids=True))
    won = (result.bids >= log.price) & (result.bids > 0)
    paid = (result.bids if auction == "first" else log.price) * won
    spend, reward = np.cumsum(paid), np.cumsum(log.value * won - paid * (objective == "surplus"))
    assert (spend <= budget).all()
    assert (reward >= min_roi * spend).all()
    assert (result.spend, result.reward) == (spend[-1], reward[-1])


@pytest.mark.parametrize("strategy", BUILT_IN)
@pytest.mark.parametrize("auction", ["first", "second"])
def test_no_bid_depends_on_its_own_price_or_a_later_auction(strategy, auction):
    log = display_market(3000)
    changed = Log(
        np.append(log.value[:1501], log.value[1501:] * 3), np.append(log.price[:1500], log.price[1500:] / 4)
    )
    settings = {"budget": 2.0, "min_roi": 2, "auction": auction, "feedback": "full", "keep_bids": True}
    before, after = (only(backtest(each, **settings, strategies=[strategy])).bids for each in (log, changed))
    assert (before[:1501] == after[:1501]).all()
    assert (before[1501:] != after[1501:]).any()


def test_censored_feedback_hides_the_price_of_a_loss():
    log = display_market(3000)
    bids = only(backtest(log, budget=1.0, keep_bids=True)).bids
    dearer = Log(log.value, np.where(bids < log.price, 9 * log.price, log.price))
    assert (only(backtest(dearer, budget=1.0, keep_bids=True)).bids == bids).all()


def test_open_bids_hold_their_money_until_they_are_lost():
    bidder = Bidder(budget=1.0, horizon=1000, strategy="linear:multiplier=1")
    bids = [bidder.bid(0.005) for _ in range(1000)]
    assert sum(bid.price > 0.00499 for bid in bids) == 200
    assert sum(bid.price for bid in bids) <= 1.0
    bidder.lost(bids[0])
    assert bidder.bid(0.005).price == pytest.approx(0.005)


def test_roi_cap_by_hand():
    bidder = Bidder(budget=100, horizon=10, min_roi=2, strategy=AllIn)
    bidder.won(bidder.bid(10), paid=1)  # Slack: 10 − 2 × 1 = 8.
    assert bidder.bid(4).price == pytest.approx((8 + 4) / 2)
    assert bidder.bid(4).price == pytest.approx(4 / 2)  # The open bid has taken the slack.


def test_a_backtest_refuses_in_arrival_order_or_reports_the_overspend():
    log = {"value": [5.0] * 5, "price": [5.0] * 5}
    guarded, unguarded = backtest(
        log, budget=10, strategies=["linear:multiplier=1", "linear:multiplier=1,guard=off"]
    ).strategies.values()
    assert (guarded.spend, guarded.overspend, guarded.bids_cut) == (10, 0, 3)
    assert (unguarded.spend, unguarded.overspend) == (25, 15)

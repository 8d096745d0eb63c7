"""Campaigns under one budget and floor."""

import numpy as np
import pytest
from scipy.optimize import linprog

from bidwell import Bidder, InputError, SharedBudget, backtest
from bidwell.problem.schedule import DAY, HOUR
from tests.helpers import only


def three_campaigns(auctions, seed=0):
    """In turn. The first is worth four times the last."""
    rng = np.random.default_rng(seed)
    campaign = np.arange(auctions) % 3
    value = rng.lognormal(0, 0.5, auctions) * np.array([4.0, 2.0, 1.0])[campaign]
    return {"campaign": campaign, "value": value, "price": rng.lognormal(0, 0.7, auctions)}


def joined(group, **settings):
    bidder = Bidder(**settings)
    bidder.join(group)
    return bidder


@pytest.mark.parametrize(("budget", "floor"), [(60, 0), (500, 4.5), (1e4, 0)])
def test_the_joint_optimum_is_that_of_a_linear_programme(budget, floor):
    log = three_campaigns(600)
    own = {"campaign": [0, 1, 2], "budget": [35, 200, 200], "min_roi": [0, 4.2, 0]}
    result = backtest(log, budgets=own, shared_budget=budget, shared_min_roi=floor, strategies=[])
    value, price = log["value"], log["price"]
    masks = [log["campaign"] == each for each in range(3)] + [True]
    rows = [price * mask for mask in masks]
    rows += [(k * price - value) * mask for k, mask in zip([*own["min_roi"], floor], masks, strict=True)]
    best = linprog(-value, np.array(rows), [*own["budget"], budget, 0, 0, 0, 0], bounds=(0, 1))
    assert result.optimum.reward == pytest.approx(-best.fun, rel=1e-3)


def test_the_money_goes_where_it_earns_most():
    log = three_campaigns(30_000)
    shared, split = backtest(log, shared_budget=1500), backtest(log, budget=500)
    assert only(shared).spend <= 1500
    assert only(shared).share_of_optimum > 0.97
    assert only(shared).reward > 1.15 * only(split).reward
    assert only(shared.campaigns["0"]).limit == "shared budget"


def test_what_a_members_own_limit_leaves_is_spent_by_the_others_all_along():
    own = {"campaign": [0], "budget": [200]}
    result = only(backtest(three_campaigns(30_000), shared_budget=1500, budgets=own))
    assert result.share_of_optimum > 0.985
    assert 1490 < result.spend <= 1500


def test_a_shared_limit_that_is_broken_shows_in_the_totals():
    log = {"campaign": [0, 1], "value": [3.0, 3.0], "price": [2.0, 2.0]}
    result = backtest(log, shared_budget=3, shared_min_roi=2, strategies=["linear:multiplier=1,guard=off"])
    assert (result.terms.budget, only(result).overspend, only(result).worst_roi_shortfall) == (3, 1, 2)


def test_each_campaign_may_have_its_own_daily_cap():
    log = three_campaigns(6000) | {"time": np.linspace(0, 2 * DAY, 6000, endpoint=False)}
    own = {"campaign": [0, 1, 2], "budget": [100] * 3, "daily_budget": [10, None, 30]}
    spends = [only(each).spend for each in backtest(log, budgets=own).campaigns.values()]
    assert spends == pytest.approx([20, 100, 60], rel=0.05)


def test_bidders_bid_as_their_backtest_does():
    log = three_campaigns(3000) | {"time": np.linspace(0, 2 * DAY, 3000, endpoint=False)}
    flight = {"start": 0, "end": 2 * DAY, "schedule": "4-22"}
    own = {"budget": 100, "daily_budget": 60, "min_roi": 3}
    replayed = only(backtest(log, shared_budget=150, shared_min_roi=5, keep_bids=True, **own, **flight))
    group = SharedBudget(budget=150, min_roi=5, **flight)
    bidders, bids = [joined(group, **own, **flight) for _ in range(3)], []
    for campaign, value, price, time in zip(*log.values(), strict=True):
        bidder = bidders[campaign]
        bids.append((bid := bidder.bid(value, time=time)).price)
        bidder.won(bid, price) if bid.price >= price else bidder.lost(bid)
    np.testing.assert_allclose(bids, replayed.bids, rtol=1e-9)
    assert group.spend == pytest.approx(replayed.spend)


@pytest.mark.parametrize("seed", range(4))
def test_both_promises_hold_for_each_and_for_all_with_bids_open(seed):
    rng = np.random.default_rng(seed)
    greedy = {"strategy": "linear:multiplier=5", "auction": "first", "horizon": 1000}
    group = SharedBudget(budget=100, min_roi=2, **greedy)
    limits = [(30, 0), (80, 3), (100, 1)]
    bidders = [joined(group, budget=b, min_roi=k, fee_rate=0.1 * (k == 1), **greedy) for b, k in limits]
    waiting = []
    for _ in range(2000):
        bidder = bidders[rng.integers(3)]
        waiting.append((bidder, bidder.bid(rng.lognormal())))
        while rng.random() < len(waiting) / 20:
            bidder, bid = waiting.pop(rng.integers(len(waiting)))
            share = rng.choice([0, 0, 0.5, 1]) * (bid.price > 0)
            bidder.won(bid, share * bid.price, share=share) if share else bidder.lost(bid)
            for each in (group, *bidders):
                assert each.terms.min_roi * each.spend <= each.credited
                assert each.spend <= each.terms.budget
    assert group.spend == pytest.approx(sum(each.spend for each in bidders)) == pytest.approx(100, rel=0.01)


def test_a_saved_member_bids_only_once_it_has_joined_again():
    greedy = {"strategy": "linear:multiplier=1", "horizon": 10}
    group = SharedBudget(budget=10, **greedy)
    member = joined(group, budget=100, **greedy)
    member.won(member.bid(3.0), 3.0)
    member.bid(5.0)
    member, group = Bidder.from_bytes(member.to_bytes()), SharedBudget.from_bytes(group.to_bytes())
    with pytest.raises(InputError, match="call join"):
        member.bid(9.0)
    member.join(group)
    bid = member.bid(9.0)
    assert (bid.price, bid.reason) == (pytest.approx(2), "shared budget")
    member.withdraw(bid)
    member.lost(member.open_bids[0])
    assert member.bid(9.0).price == pytest.approx(7)
    member.join(None)
    assert member.bid(9.0).price == 9


def test_a_member_keeps_to_the_groups_hours_and_days():
    greedy = {"strategy": "linear:multiplier=1", "start": 0, "end": 3 * DAY}
    group = SharedBudget(daily_budget=4, schedule="9-17", **greedy | {"end": 2 * DAY})
    member, bids = joined(group, budget=100, **greedy), []
    for hour in (8, 9, 10, 33, 57):
        bids.append(bid := member.bid(5.0, time=hour * HOUR))
        member.won(bid) if bid.price else member.lost(bid)
    assert [bid.price for bid in bids] == pytest.approx([0, 4, 0, 4, 0], abs=1e-8)
    assert (bids[0].reason, bids[-1].reason) == ("outside schedule", "outside flight")
    with pytest.raises(InputError, match="both have"):
        joined(group, budget=1, horizon=10)


def test_a_shared_floor_is_kept_on_realised_value():
    log = three_campaigns(60_000)
    log["outcome"] = np.random.default_rng(1).poisson(0.5 * log["value"] / 4) * 4.0
    result = only(backtest(log, shared_budget=1e5, shared_min_roi=2.5))
    assert 2.5 < result.realised / result.spend < 2.7


def test_values_can_be_learned_under_a_shared_budget():
    log = three_campaigns(30_000)
    log["outcome"] = np.random.default_rng(1).poisson(log.pop("value") / 10) * 1.0
    result = backtest(log, shared_budget=1500)
    best, middle, worst = (only(each).spend for each in result.campaigns.values())
    assert best > 1.5 * middle > 2 * worst
    assert 1400 < only(result).spend <= 1500


def test_a_shared_floor_stakes_no_more_on_learned_values_than_a_campaigns_own():
    log = {"price": np.random.default_rng(0).lognormal(0, 0.7, 3000), "outcome": np.zeros(3000)}
    alone = only(backtest(log, budget=1000, min_roi=2)).spend
    assert 0 < only(backtest(log, shared_budget=1000, shared_min_roi=2)).spend <= 1.05 * alone < 300
    member = joined(SharedBudget(budget=1000, min_roi=2, horizon=3000), budget=1000, horizon=3000)
    for price in log["price"]:
        bid = member.bid(features={"site": "news"})
        member.won(bid, price) if bid.price >= price else member.lost(bid)
    assert 0 < member.spend <= 1.05 * alone


def test_a_shared_floor_that_is_easy_does_not_stall_learned_values():
    rng = np.random.default_rng(0)
    log = {"campaign": np.arange(40_000) % 2, "price": rng.lognormal(-7, 0.5, 40_000)}
    log["outcome"] = rng.binomial(1, 0.02, 40_000) * 1.0
    free, floored = (only(backtest(log, shared_budget=10, shared_min_roi=floor)) for floor in (0, 15))
    assert floored.reward > 0.9 * free.reward

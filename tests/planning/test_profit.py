"""Advice that does no harm: what pays, margins and leads, forced cuts, and campaigns that demand limits."""

import numpy as np
import polars as pl
import pytest

from benchmarks.accounts import brand_trial, messy_trial
from bidwell import InputError, plan
from bidwell.markets.accounts import noise
from bidwell.planning.plan import replan
from tests.planning.advice_accounts import account, by_name, campaign, said


def root(name, roi, **columns):
    """Revenue grows as √spend, so the next unit returns half the ROI. Today's spend is 100."""
    spend = np.append(100 * noise(np.random.default_rng(list(name.encode())), 0.4, (76,)), [100] * 14)
    return campaign(name, roi, days=90, spend=spend, factor=(spend / 100) ** -0.5, swing=0.02, **columns)


def test_spend_stops_where_the_next_unit_returns_its_cost():
    # roi / 2 × √(100 / spend) is 1 at a spend of 144 and 64.
    result = plan(account(root("Good", 2.4), root("Weak", 1.6)), budget=1000)
    assert [by_name(result)[name].target_spend for name in ("Good", "Weak")] == pytest.approx(
        [144, 64], rel=0.15
    )
    assert "less than it costs" in by_name(result)["Weak"].reason
    assert "not likely to pay" in said(result)
    assert all(each.spend > 100 for each in replan(result, min_marginal_roi=0).campaigns)


def test_the_target_of_a_sure_loser_shows_its_whole_cut():
    # Its next unit returns 0.2 × √(100 / spend), which is 1 at a spend of 4.
    loser = by_name(plan(account(root("Good", 6), root("Loser", 0.4)), budget=200))["Loser"]
    assert (loser.spend, loser.target_spend) == (pytest.approx(80), pytest.approx(4, abs=5))


@pytest.mark.parametrize("share", [0.99, 1, 1.01])
@pytest.mark.parametrize("own_budget", [100.0, 500.0])
def test_no_change_is_too_small_to_be_worth_making(share, own_budget):
    report = account(*(root(str(i), 4 + i / 40, budget=own_budget) for i in range(20)))
    result = plan(report, budget=2000 * share)
    sizes = [abs(each.bid_change or each.new_budget / 100 - 1) for each in result.changes]
    # A budget under today's spend is met exactly, which may leave one small cut.
    assert sum(size < 0.028 for size in sizes) <= (share < 1 and own_budget == 100)
    assert 0.97 * 2000 < result.total.spend <= 2000 * share


@pytest.mark.parametrize("max_step", [0.02, 0.2])
@pytest.mark.parametrize("own_budget", [108.0, 900.0])
def test_a_whole_step_is_never_too_small(max_step, own_budget):
    spend = 100 * noise(np.random.default_rng(0), 0.01 if own_budget < 900 else 0.3, (42,))
    report = campaign("A", 6, spend=spend, factor=(spend / 100) ** -0.25, swing=0.02, budget=own_budget)
    advice = plan(report, budget=300, max_step=max_step).campaigns[0]
    assert advice.spend > advice.today_spend


def test_only_a_minimum_raises_what_loses_money():
    report = account(campaign("A", 0.9), campaign("B", 0.6))
    assert all(each.spend < 90 for each in plan(report, budget=400).campaigns)
    forced = by_name(plan(report, budget=400, min_spend={"B": 130}))["B"]
    assert (forced.spend, "minimum" in forced.reason) == (130, True)


@pytest.mark.parametrize("days", [3, 6, 42])
def test_a_forced_cut_spares_the_best(days):
    report = account(*(campaign(f"ROI {roi}", roi, days=days) for roi in (13, 3, 0)))
    plans = by_name(plan(report, budget=255))
    assert plans["ROI 13"].spend > 99.99
    assert plans["ROI 0"].spend < plans["ROI 3"].spend


@pytest.mark.parametrize("given", ["column", "option"])
def test_margins_turn_the_plan_round(given):
    margins = {"Electronics": 0.1, "Own label": 0.8}
    columns = {name: {"margin": margin} if given == "column" else {} for name, margin in margins.items()}
    report = account(
        root("Electronics", 6, **columns["Electronics"]), root("Own label", 3, **columns["Own label"])
    )
    result = plan(report, budget=200, margin=margins if given == "option" else None)
    assert [by_name(result)[name].spend for name in margins] == pytest.approx([80, 120])
    true_gain = 60 * (0.8**0.5 - 1) + 240 * (1.2**0.5 - 1)
    assert result.gain.profit_low < true_gain < result.gain.profit_high
    assert result.gain.revenue < 0
    assert by_name(replan(result, min_marginal_roi=0))["Electronics"].spend == pytest.approx(120)


def test_a_campaign_without_a_margin_gets_the_lowest():
    report = account(root("A", 6), root("B", 6), root("C", 6))
    result = plan(report, budget=400, margin={"A": 0.9, "B": 0.2})
    assert by_name(result)["C"].spend < 100
    assert "No margin is given for C" in result.checks[0]
    assert by_name(replan(result, margin={"B": 0.2, "*": 0.9}))["C"].spend > 100


def test_values_of_one_each_are_a_count_and_lead_values_price_it():
    report = account(root("Demo", 0.02), root("Ebook", 0.1)).with_columns(conversions="revenue")
    result = plan(report, budget=200)
    assert (result.export.goal, "not money" in result.checks[0]) == ("conversions", True)
    assert result.total.spend == pytest.approx(200)
    valued = by_name(plan(report, budget=200, lead_value={"Demo": 300, "Ebook": 10}))
    assert (valued["Demo"].spend, valued["Ebook"].spend) == pytest.approx((120, 80))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"margin": 40}, "for 40%, give 0.4"),
        ({"margin": {"Nobody": 0.4}}, "not one of"),
        ({"lead_value": 5, "goal": "revenue"}, "put all revenue aside with --goal conversions"),
        ({"margin": 0.4, "goal": "conversions"}, "give --lead-value"),
        ({"exclude": "last week"}, "must be a date"),
        ({"exclude": "2026-03-09..2026-03-02"}, "the earlier first"),
        ({"exclude": "2026-03-02 to 2026-03-09"}, "or a run such as"),
        ({"sale_lift": 2}, "with --sale"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        plan(campaign("A", 3, conversions=4.0), budget=100, **settings)


def brand(level, seed=0, **columns):
    """Demand moves spend and revenue alike, and higher bids bring next to nothing."""
    demand = noise(np.random.default_rng(seed), 0.15, (100,))[: len(level)]
    spend, factor = level * demand, (level / 100) ** -0.95
    return campaign(
        "Brand", 12, days=len(level), spend=spend, factor=factor, seed=seed, budget=500.0, **columns
    )


@pytest.mark.parametrize("seed", [0, 1])
def test_a_saturated_brand_is_not_raised_far(seed):
    level = np.full(42, 100.0)
    for _ in range(30):
        others = campaign("Generic", 3, days=len(level), spend=500.0, budget=500.0)
        advice = by_name(plan(account(brand(level, seed), others), budget=900))["Brand"]
        level = np.append(level, level[-1] * advice.spend / advice.today_spend)
    assert level[-1] < 150


def test_a_steady_brand_without_a_budget_column_is_not_raised_far():
    spend = np.full(56, 100.0)
    for _ in range(8):
        steady = campaign("Brand", 1000 / spend, days=len(spend), spend=spend, swing=0.2)
        others = campaign("Generic", 3, days=len(spend), spend=500.0)
        spend = np.append(spend, by_name(plan(account(steady, others), budget=900))["Brand"].spend)
    assert 100 < spend.max() < 135


@pytest.mark.parametrize("swing", [0.03, 0.15])
def test_a_lone_brand_without_a_budget_column_is_raised_only_for_a_trial(swing):
    levels = np.array([brand_trial(seed, 0.05, swing=swing, days=20) for seed in range(3)])
    assert levels.mean() < 1.35


def test_a_lone_campaign_whose_trial_pays_gets_the_budget():
    ends = [brand_trial(seed, 0.6, orders=200, days=12)[-1] for seed in range(5)]
    assert np.median(ends) == pytest.approx(2)


def test_a_raise_that_brought_nothing_is_believed_and_taken_back():
    spend = np.repeat([100.0, 200.0], [56, 10])
    only = plan(campaign("Only", 1200 / spend, days=66, spend=spend, swing=0.2), budget=200).campaigns[0]
    assert (only.spend, only.marginal_roi < 1) == (pytest.approx(160), True)


def test_a_raise_that_brought_nothing_is_taken_back():
    level = np.repeat([100.0, 170.0], [40, 30])
    advice = by_name(plan(account(brand(level), campaign("Generic", 4, days=70)), budget=270))["Brand"]
    assert (advice.action, advice.marginal_roi < 1.2) == ("lower bids", True)


def test_impression_share_tells_whether_there_is_more_to_buy():
    def marginal_roi(share):
        report = account(brand(np.full(42, 100.0), impression_share=share), campaign("Generic", 3))
        return by_name(plan(report, budget=300, max_spend={"Brand": 100}))["Brand"].marginal_roi

    assert marginal_roi(0.98) < 1 < 2 < marginal_roi(0.3)


def test_clicks_show_saturation_where_orders_are_too_few():
    spend = np.repeat([100.0, 160.0], 21)

    def marginal_roi(clicks):
        rows = campaign(
            "A", 4, spend=spend, factor=(spend / 100) ** -0.5, swing=0.9, budget=spend, clicks=clicks
        )
        return plan(rows, budget=160).campaigns[0].marginal_roi

    assert marginal_roi(200 * (spend / 100) ** 0.05) < 0.5 * marginal_roi(2 * spend)


def test_messy_accounts_that_follow_the_advice_are_better_off():
    gain, certified, held = np.array([messy_trial(seed, days=10) for seed in range(900, 905)]).T
    assert gain.mean() > 0
    assert gain.min() > -0.05
    assert held.sum() >= 0.9 * certified.sum() > 0


def test_no_revenue_is_a_revenue_of_exactly_nothing():
    result = plan(campaign("A", 0).with_columns(pl.col("revenue").abs()), budget=100)
    assert (result.total.expected_revenue, result.total.target_revenue) == (0, 0)
    assert "empty or 0 throughout" in result.checks[0]

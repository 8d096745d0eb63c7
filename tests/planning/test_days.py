"""Late sales, unusual days, days off, and rows that are weeks."""

import numpy as np
import polars as pl
import pytest

from bidwell import InputError, plan
from tests.planning.advice_accounts import account, by_name, campaign, day, last, said

OTHERS = [campaign("Fast A", 3), campaign("Fast B", 3)]


def arrived(days, wait):
    return 1 - np.exp(-(np.arange(days)[::-1] + 0.5) / wait)


@pytest.mark.parametrize("wait", [2, 5])
def test_lag_is_learned_from_the_last_days(wait):
    result = plan(account(campaign("Slow", 5, factor=arrived(42, wait)), *OTHERS), budget=300)
    slow = by_name(result)["Slow"]
    assert (slow.lag_days, slow.roi) == (pytest.approx(wait, rel=0.3), pytest.approx(5, rel=0.07))
    assert slow.spend > 100
    assert slow.expected_revenue > 480
    assert by_name(result)["Fast A"].lag_days is None


@pytest.mark.parametrize("fall", [[0.4] * 5, [0.0] * 3])
def test_a_fall_that_may_be_lag_or_decline_waits(fall):
    result = plan(account(campaign("Odd", 5, factor=last(fall)), *OTHERS), budget=330)
    odd = by_name(result)["Odd"]
    assert (odd.action, odd.spend) == ("keep", 100)
    assert f"From about {day(42 - len(fall))}, revenue fell in Odd" in said(result)


def test_a_fall_that_has_lasted_is_believed():
    result = plan(account(campaign("Odd", 5, factor=last([0.2] * 12)), *OTHERS), budget=300)
    assert by_name(result)["Odd"].roi == pytest.approx(1, rel=0.15)
    assert by_name(result)["Odd"].spend < 90


def test_overlapping_exports_tell_lag_from_decline():
    def exports(factor_at):
        return [
            account(campaign("Odd", 5, factor=factor_at(days)), *OTHERS).filter(pl.col("date") < day(days))
            for days in (39, 42)
        ]

    late = plan(exports(lambda days: np.append(arrived(days, 4), np.ones(42 - days))), budget=300)
    assert by_name(late)["Odd"].lag_days == pytest.approx(4, rel=0.15)
    assert "overlapping exports" in said(late)
    # The same last days, but they did not grow.
    declining = by_name(plan(exports(lambda days: arrived(42, 4)), budget=300))["Odd"]
    assert declining.lag_days is None
    assert declining.roi < 2.5
    assert declining.spend < 100


def shop(factor, spend=100.0):
    grown = (spend / 100) ** -0.4
    return account(*(campaign(name, 3, spend=spend, factor=factor * grown) for name in "ABC"))


@pytest.mark.parametrize("after", [0, 2, 10])
@pytest.mark.parametrize("budgets", [1, 2.5])
def test_a_sale_is_named_and_sets_no_level(after, budgets):
    on_sale = last([2] * 5 + [1] * after) > 1
    result = plan(shop(1 + on_sale, np.where(on_sale, 100 * budgets, 100)), budget=300 * budgets, min_roi=4)
    (sale,) = result.unusual_days
    assert (sale.kind, sale.first, sale.last) == ("sale", day(37 - after), day(41 - after))
    assert sale.lift == pytest.approx(2, rel=0.12)
    assert f"{sale.first} to {sale.last}" in said(result)
    assert [each.roi for each in result.campaigns] == pytest.approx([3] * 3, rel=0.07)
    assert result.total.expected_revenue < 3.6 * result.total.spend
    assert not result.floor_met


def test_a_sale_in_one_campaign_is_named():
    small = campaign("Small", 3, spend=10.0, factor=last([3] * 4 + [1] * 3))
    result = plan(account(small, *OTHERS), budget=210)
    assert [(each.kind, each.campaign) for each in result.unusual_days] == [("sale", "Small")]
    assert by_name(result)["Small"].roi == pytest.approx(3, rel=0.07)


def test_an_outage_is_named_and_sets_no_level():
    result = plan(shop(last([0] * 6 + [1] * 4)), budget=300, min_roi=2.7)
    assert [(each.kind, each.first, each.last) for each in result.unusual_days] == [
        ("outage", day(32), day(37))
    ]
    assert result.total.expected_revenue == pytest.approx(900, rel=0.07)
    assert result.floor == "free"


def test_nothing_is_raised_or_certified_while_an_outage_lasts():
    result = plan(shop(last([0] * 3)), budget=400)
    assert [each.spend for each in result.campaigns] == [100] * 3
    floored = plan(shop(last([0] * 3)), budget=400, min_roi=2)
    assert (floored.floor_met, floored.total.spend) == (False, 300)


def test_a_rise_that_lasts_becomes_the_level():
    result = plan(shop(last([1.6] * 28)), budget=300)
    assert result.total.today_revenue == pytest.approx(1.6 * 900, rel=0.05)


def test_excluded_days_teach_nothing():
    result = plan(shop(last([1.15] * 14)), budget=300, exclude=f"{day(28)}..{day(41)}")
    assert result.total.today_revenue == pytest.approx(900, rel=0.05)
    assert [each.kind for each in result.unusual_days] == ["excluded"]


def test_a_coming_sale_is_planned_at_its_lift():
    report = account(campaign("A", 1.3, factor=last([2.5] * 4 + [1] * 20)))
    assert plan(report, budget=200).total.spend <= 100
    for given, lift in ((None, 2.5), (3, 3)):
        result = plan(report, budget=200, sale=[day(42), day(43)], sale_lift=given)
        assert result.total.spend == pytest.approx(120)
        assert result.total.today_revenue == pytest.approx(130 * lift, rel=0.1)
    assert plan(report, budget=200, sale=day(43)).total.spend <= 100
    assert "Give --sale-lift" in said(plan(OTHERS[0], budget=200, sale=day(42)))


@pytest.mark.parametrize(("days", "runs"), [(26, False), (27, False), (28, True), (29, True)])
def test_days_off(days, runs):
    office = campaign("Office", 6, days=days, spend=100.0 * (np.arange(days) % 7 < 5), budget=100.0)
    plans = by_name(plan(account(office, campaign("Hats", 3, days=days, budget=100.0)), budget=200))
    if runs:
        assert (plans["Office"].today_spend, plans["Office"].action) == (100, "set budget")
    else:
        assert (plans["Office"].spend, plans["Office"].new_budget, plans["Hats"].spend) == (
            0,
            None,
            pytest.approx(100),
        )
        assert plans["Hats"].expected_revenue == pytest.approx(300, rel=0.1)


def test_what_has_just_stopped_gets_nothing_and_what_resumed_is_back():
    stopped = campaign("Stopped", 5, spend=100 * last([0, 0]))
    resumed = campaign("Resumed", 3, spend=100 * last([0] * 5 + [1]))
    result = plan(account(stopped, resumed, *OTHERS), budget=300)
    assert (by_name(result)["Stopped"].spend, by_name(result)["Resumed"].today_spend) == (0, 100)
    assert "Taken as stopped" in result.checks[0]


def test_a_platform_that_ends_a_day_early_has_not_stopped():
    early = campaign("Early", 3, days=41)
    result = plan([account(*OTHERS), early], period_budget=300 * 50, start=day(0), end=day(49))
    assert by_name(result)["Early"].today_spend == 100
    assert result.aims.budget == pytest.approx(300)


def test_weekly_rows_get_a_plan_for_the_week():
    daily = account(campaign("Good", 6, days=210), campaign("Bad", 0.5, days=210))
    weekly = daily.group_by(pl.col("date").dt.truncate("1w"), "campaign").agg(pl.sum("spend", "revenue"))
    result = plan(weekly, budget=200)
    assert (result.per, result.day) == ("week", day(210))
    assert [each.today_spend for each in result.campaigns] == pytest.approx([100, 100])
    assert by_name(result)["Bad"].spend < 100 < by_name(result)["Good"].spend
    assert by_name(result)["Good"].roi == pytest.approx(6, rel=0.05)
    with pytest.raises(InputError, match="export by day"):
        plan(weekly, period_budget=9000, start=day(203), end=day(230))


@pytest.mark.parametrize("start", ["2026-05-01", None])
def test_next_months_budget(start):
    result = plan(campaign("A", 3, days=57), period_budget=3100, start=start, end="2026-05-31")
    assert result.aims.budget == 100
    assert "It starts on 2026-05-01" in said(result)


def test_the_days_before_a_first_order_are_no_outage():
    old = np.array([4.8, 9.4, 42.6, 42.1, 41.6, 40.4, 25.3, 10.2, 7.2, 0, 0, 0])
    new = np.array([0, 0, 0, 0, 0, 0, 2.3, 20.6, 20.8, 41.1, 12.6, 0])
    one_order = campaign("Old", 120, days=12, spend=old, factor=np.arange(12) == 8)
    result = plan(account(one_order, campaign("New", 0, days=12, spend=new)), budget=30)
    assert "outage" not in said(result)

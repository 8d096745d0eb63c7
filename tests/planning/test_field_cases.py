"""The advice for exports on which the first release went wrong."""

from datetime import date

import pytest

from benchmarks.accounts import until
from bidwell import plan
from bidwell.logs.exports.export import read_export
from tests.planning.advice_accounts import by_name, said


@pytest.fixture
def case(shared_data):
    return lambda name, **settings: plan(shared_data.parent / f"cases/exports/{name}.csv", **settings)


def test_the_best_campaign_is_not_cut_for_its_late_sales(case):
    best = by_name(case("slow_sales", budget=3000))["Best (slow sales)"]
    assert best.spend > best.today_spend
    assert (best.lag_days, best.roi) == (pytest.approx(5, abs=1.5), pytest.approx(5, rel=0.1))


def test_no_floor_is_claimed_on_the_strength_of_a_sale_or_peak(case):
    sale, peak = case("after_sale", budget=7000, min_roi=4), case("after_peak", budget=30, min_roi=80)
    assert (sale.floor_met, peak.floor_met) == (False, False)
    assert "2026-11-26 to 2026-11-30" in said(sale)
    assert sale.total.expected_revenue < 3.2 * sale.total.spend
    assert "2026-02-18 to 2026-03-04 (an outage" in said(peak)
    assert peak.total.revenue_high < peak.export.revenue.max()


def test_the_end_of_a_real_peak(shared_data):
    export = read_export(shared_data / "ad-reports/bing_api_742_days.csv")
    export = until(export, (date(2024, 12, 23) - export.first_day).days)
    result = plan(export, budget=30, min_roi=50)
    assert not result.floor_met
    assert result.total.expected_revenue < export.revenue[:, -7:].sum(0).mean()


def test_nothing_that_loses_money_is_raised(case, shared_data):
    assert all(each.spend < each.today_spend for each in case("losing", budget=2000).campaigns)
    amazon = plan(shared_data / "ad-reports/amazon_daily_by_campaign_inr.csv", budget=3000)
    assert all(each.marginal_roi >= 1 for each in amazon.campaigns if each.spend > each.today_spend)


def test_margins(case):
    plans = by_name(case("margins", budget=2000))
    assert plans["Electronics"].spend < 850 < 1100 < plans["Own label"].spend


def test_numbers_to_type(case):
    shoes = by_name(case("lifetime", budget=200))["Shoes"]
    assert (shoes.new_budget, shoes.budget, "lifetime" in shoes.change) == (None, 3000, True)
    shared = by_name(case("google_shared", budget=500))
    assert shared["Shopping"].change == shared["Search"].change
    assert shared["Search"].new_budget == pytest.approx(shared["Shopping"].spend + shared["Search"].spend)
    for budget in (300, 450, 600):
        assert all((each.new_budget or 50) >= 50 for each in case("tiktok_minimum", budget=budget).campaigns)


@pytest.mark.parametrize(
    ("name", "idle", "running"),
    [
        ("replaced", "Shoes", "Summer"),
        ("google_ended", "Shopping", "Brand"),
        ("weekdays_only_friday", "Office", "Hats"),
        ("old_sale_day", "Gifts", "Shoes"),
        ("resumed_after_pause", "Hats", "Shoes"),
    ],
)
def test_what_will_not_run_gets_nothing(case, name, idle, running):
    plans = by_name(case(name, budget="today"))
    assert (plans[idle].spend, plans[idle].new_budget) == (0, None)
    assert plans[running].spend >= 0.99 * plans[running].today_spend > 0


def test_leads_are_not_money(case):
    result = case("leads", budget=1000)
    assert "less than it costs" not in said(result) + "".join(each.reason for each in result.campaigns)
    assert result.total.spend > 980

"""Conversions without revenue beside sales, and what a plan may claim of campaigns that it does not judge."""

import numpy as np
import polars as pl
import pytest

from bidwell import InputError, plan
from bidwell.report.plan_decision import decision_html
from bidwell.report.plan_table import headline
from tests.planning.advice_accounts import account, by_name, campaign, day, last, said

SHOP, OUTLET = campaign("Shop", 4, conversions=5.0), campaign("Outlet", 3, conversions=5.0)
QUOTES = campaign("Quotes", 0, conversions=20.0)
MIXED = account(SHOP, OUTLET, QUOTES)


def on_meta(name, kind, roi, results, purchases=0.0):
    columns = {"Results": results, "Purchases": purchases}
    return campaign(name, roi, **columns).with_columns(pl.lit(kind).alias("Result indicator"))


FORM, FAME = on_meta("Form", "actions:lead", 0, 14.0), on_meta("Fame", "reach", 0, 9000.0)


def earned(result):
    return {each.name: each.history_revenue for each in result.campaigns}


@pytest.mark.parametrize(
    "revenue",
    [np.zeros(42), np.full(42, 20.0), np.isin(np.arange(42), [9, 39]) * 70.0],
    ids=["0", "1", "stray"],
)
def test_leads_beside_sales_are_held_until_they_have_a_value(revenue):
    report = account(SHOP, OUTLET, QUOTES.with_columns(revenue=revenue))
    result = plan(report, budget=300)
    quotes = by_name(result)["Quotes"]
    assert (quotes.action, quotes.spend, quotes.target_spend) == ("keep", 100, 100)
    assert "Quotes (conversions with no revenue)" in result.checks[0]
    assert result.judged_revenue == pytest.approx(account(SHOP, OUTLET)["revenue"].sum())
    assert result.record.error == pytest.approx(plan(account(SHOP, OUTLET), budget=200).record.error)
    dear, cheap = (by_name(plan(report, budget=300, lead_value=value))["Quotes"] for value in (50, 0.5))
    assert dear.history_revenue == 42 * 20 * 50
    assert dear.spend > 100 > cheap.spend


@pytest.mark.parametrize("given", [15, {"quotes": 15}, {"*": 15}, "column"])
@pytest.mark.parametrize("limits", [{}, {"min_roi": 2}, {"goal": "revenue"}])
def test_sales_keep_their_revenue_beside_valued_leads(given, limits):
    report = MIXED.with_columns(pl.lit(15).alias("Lead value")) if given == "column" else MIXED
    result = plan(report, budget=300, lead_value=None if given == "column" else given, **limits)
    right = {"Shop": SHOP["revenue"].sum(), "Outlet": OUTLET["revenue"].sum(), "Quotes": 42 * 20 * 15}
    assert earned(result) == pytest.approx(right)
    assert result.export.totals["revenue"] == pytest.approx(sum(right.values()))


def test_leads_of_two_platforms():
    reports = [MIXED, account(FORM, FAME)]
    both = plan(reports, budget=500, lead_value={"Form": 30, "*": 15})
    assert [earned(both)[name] for name in ("Quotes", "Form", "Fame")] == [42 * 20 * 15, 42 * 14 * 30, 0]
    assert earned(both)["Shop"] == pytest.approx(SHOP["revenue"].sum())
    one = plan(reports, budget=500, lead_value={"Quotes": 15})
    assert [by_name(one)[name].target_spend for name in ("Form", "Fame")] == [100, 100]


def test_leads_that_stopped_long_ago_go_unmentioned():
    assert "not judged" not in said(plan(account(SHOP, QUOTES.head(10)), budget=100))


def test_only_leads_count_where_a_campaign_also_sought_reach():
    form = account(FAME.head(10).with_columns(campaign=pl.lit("Form")), FORM.tail(32))
    assert earned(plan([SHOP, form], budget=200, lead_value=10))["Form"] == 32 * 14 * 10


def test_earlier_readings_of_leads_are_valued_too():
    older = MIXED.filter(pl.col("date") < day(30))
    read = plan([older, MIXED], budget=300, lead_value=15).export.readings
    assert set(read.revenue[read.campaign == 1]) == {20 * 15}


@pytest.mark.parametrize("conversions", [0, 2])
def test_a_campaign_that_sells_nothing_is_cut(conversions):
    dud = campaign("Dud", 0, conversions=conversions * (np.arange(42) == 9))
    advice = by_name(plan(account(SHOP, OUTLET, dud), budget=300))["Dud"]
    assert (advice.action, advice.spend) == ("review", pytest.approx(80))
    assert f"brought {'no revenue' if conversions else 'nothing'} for 4,200.00" in advice.reason


@pytest.mark.parametrize("days", [7, 20, 35])
def test_sales_that_lost_their_values_are_held_and_not_taken_for_leads(days):
    broken = campaign("Broken", 5, factor=last([0] * days), conversions=6.0)
    result = plan(account(MIXED, broken), budget=400, lead_value=15)
    assert by_name(result)["Broken"].target_spend == 100
    assert earned(result)["Broken"] == pytest.approx(broken["revenue"].sum())
    assert f"Broken (conversions with no revenue since {day(42 - days)})" in said(result)
    # Where the conversions stopped too, nothing says that it still sells.
    stopped = broken.with_columns(conversions=6.0 * last([0] * days))
    assert plan(account(SHOP, stopped), budget=200).export.judged.all()


def test_an_account_whose_values_all_stopped_is_held_and_promised_nothing():
    report = account(*(campaign(name, 5, factor=last([0] * 10), conversions=5.0) for name in "AB"))
    result = plan(report, budget=200, min_roi=3)
    assert [each.target_spend for each in result.campaigns] == pytest.approx([100, 100])
    assert not result.floor_met
    assert ("check its tracking" in said(result), "throughout" in said(result)) == (True, False)
    assert headline(plan(report, budget=150)).startswith("Campaigns that are not judged spend 50.00 less")


def test_purchases_without_values_are_not_leads():
    unvalued = on_meta("Unvalued", "actions:purchase", 0, 6.0, 6.0)
    result = plan([SHOP, account(FORM, unvalued)], budget=300, lead_value=15)
    assert (by_name(result)["Unvalued"].target_spend, earned(result)["Unvalued"]) == (100, 0)


@pytest.mark.parametrize("revenue", [None, [0, 0], [1, 1], [1, 0]])
def test_an_account_without_sales_is_planned_for_conversions(revenue):
    parts = [QUOTES, campaign("Calls", 0, conversions=4.0)]
    report = account(*parts).drop("revenue")
    if revenue:
        report = report.with_columns(revenue=pl.col("conversions") * np.repeat(revenue, 42))
    result = plan(report, budget=200, lead_value={"Quotes": 2, "Calls": 200})
    assert (result.export.goal, earned(result)) == ("conversions", {"Quotes": 840, "Calls": 168})
    assert by_name(result)["Calls"].spend > 100 > by_name(result)["Quotes"].spend
    if revenue and any(revenue):
        assert earned(plan(report, budget=200)) == earned(result)


def test_meta_leads_beside_empty_purchases():
    result = plan(account(FORM, FAME), budget=200, lead_value=30)
    assert (earned(result)["Form"], by_name(result)["Fame"].target_spend) == (42 * 14 * 30, 100)


@pytest.mark.parametrize(
    ("report", "settings", "message"),
    [
        ([SHOP, FAME], {"lead_value": {"Fame": 10}}, "the results of 'Fame' are reach"),
        ([SHOP, FORM.drop("Results")], {"lead_value": 10}, "nothing counts those of 'Form'"),
        (MIXED.drop("conversions"), {"lead_value": {"Quotes": 10}}, "nothing counts those of 'Quotes'"),
        (MIXED, {"lead_value": {"Quotes": 10}, "max_cpa": 30}, "puts their revenue aside"),
        ([SHOP, QUOTES.drop("revenue")], {"lead_value": 10}, "even if it is empty"),
    ],
)
def test_lead_values_that_cannot_apply(report, settings, message):
    with pytest.raises(InputError, match=message):
        plan(report, budget=300, **settings)


def test_a_cut_to_what_is_not_judged_is_no_gain():
    result = plan(MIXED, budget=240, margin=0.4)
    assert (result.gain.spend, result.gain.unjudged_spend) == pytest.approx((-40, -20))
    assert result.gain.profit == pytest.approx(0.4 * result.gain.revenue + 40)
    assert result.to_dict()["target_gain"]["unjudged_spend"] == pytest.approx(-20)
    assert "for 40.00 less spend" in headline(result)
    assert "not judged spend 20.00 less" in headline(result)
    assert "for the 20 less spent on campaigns that are not judged" in decision_html(result)
    quotes = by_name(result)["Quotes"]
    assert quotes.reason.endswith("not judged: it takes its share of the lower budget.")
    assert quotes.marginal_roi is None


@pytest.mark.parametrize("limit", [{"max_spend": {"Quotes": 85}}, {"min_spend": {"Quotes": 115}}])
def test_the_users_limits_are_the_reason_where_they_move_what_is_not_judged(limit):
    result = plan(MIXED, budget=400, margin=0.9, **limit)
    assert by_name(result)["Quotes"].reason.endswith("only your limits move it.")
    assert "less than it costs" not in said(result)


def test_a_follow_up_takes_no_credit_for_a_cut_to_what_is_not_judged():
    before = MIXED.filter(pl.col("date") < day(35))
    earlier = plan(
        before, budget=300, max_spend={"Quotes": 50}, min_spend={"Shop": 100, "Outlet": 100}, max_step=0.01
    )
    is_cut = (pl.col("campaign") == "Quotes") & (pl.col("date") >= day(35))
    after = MIXED.with_columns(spend=pl.when(is_cut).then(50.0).otherwise("spend"))
    past = plan(after, budget=250, earlier=earlier).follow_up
    assert (past.spend, past.verdict) == (0, None)


def test_a_periods_floor_leaves_out_what_was_spent_on_leads():
    period = {"period_budget": 300 * 50, "start": day(0), "end": day(49)}
    assert plan(MIXED, min_roi=3, **period).floor_met  # The sales return 3.5, and all spend 2.3.

"""The number to type in, and checking a plan afterwards."""

import json

import numpy as np
import polars as pl
import pytest

from bidwell import InputError, plan
from bidwell.planning.plan import replan
from bidwell.report.plan_file import write_plan_file
from tests.planning.advice_accounts import account, by_name, campaign, day, last, said

WEAK = campaign("Weak", 0.5, budget=100.0)


def test_a_lifetime_budget_gets_its_new_total():
    def advice(**columns):
        rows = campaign("Shoes", 6, budget=7000.0, budget_type="Lifetime", **columns)
        return by_name(plan(account(rows, WEAK), budget=200))["Shoes"]

    # 20 days are left, so 5,000 is spent, though the report shows only 4,200.
    known = advice(end_date=day(61))
    assert (known.budget_kind, known.new_budget) == ("lifetime", pytest.approx(5000 + 20 * known.spend))
    assert known.spend > 110
    whole = advice(start_date=day(0))
    assert whole.new_budget == pytest.approx(4200 + 28 * whole.spend)
    unknown = advice()
    assert unknown.new_budget is None
    assert unknown.change == f"raise lifetime budget by {unknown.spend - 100:.2f} for each day it has left"


def test_a_shared_budget_is_set_once_and_bids_steer_within_it():
    shared = {"budget": 200.0, "budget_name": "Pool"}
    plans = by_name(
        plan(account(campaign("Good", 6, **shared), campaign("Bad", 0.5, **shared), WEAK), budget=300)
    )
    good, bad = plans["Good"], plans["Bad"]
    assert good.new_budget == bad.new_budget == pytest.approx(good.spend + bad.spend)
    assert (good.action, good.budget_kind, good.bid_change) == ("set budget", "shared", None)
    assert bad.bid_change < 0


def test_a_shared_budget_that_goes_unspent_is_left_alone():
    shared = {"budget": 500.0, "budget_name": "Pool"}
    result = plan(account(campaign("Good", 6, **shared), campaign("Bad", 0.5, **shared)), budget=200)
    assert [each.new_budget for each in result.campaigns] == [None, None]


@pytest.mark.parametrize("budget", [100, 200, 250, 400])
def test_no_budget_is_under_the_platforms_least(budget):
    rows = [("Big", 5, 100.0), ("Near", 0.5, 55.0), ("At", 0.5, 50.0), ("Under", 6, 30.0)]
    report = account(*(campaign(n, roi, spend=x, budget=x, minimum_budget=50.0) for n, roi, x in rows))
    result = plan(report, budget=budget)
    assert all(each.new_budget is None or each.new_budget >= 50 for each in result.campaigns)
    if budget >= 250:
        assert (by_name(result)["Near"].new_budget, by_name(result)["At"].bid_change < 0) == (50, True)


def test_bids_and_targets_move_as_the_curve_says():
    columns = {"budget": 900.0, "target_roas": 4.0}
    advice = plan(campaign("A", 4, **columns), budget=80).campaigns[0]
    # With an elasticity near 0.6, a fifth less spend takes bids lower by 1 − 0.8^0.4.
    assert advice.bid_change == pytest.approx(0.8**0.4 - 1, abs=0.02)
    assert (1 + advice.bid_change) * (1 + advice.target_change) == pytest.approx(1)
    assert advice.change == f"lower bids: set ROAS target to {4 * (1 + advice.target_change):.0%}"


def test_results_of_another_kind_are_held_and_left_out_of_the_floor():
    def rows(name, each_day, kind):
        return (
            campaign(name, each_day / 100)
            .rename({"revenue": "Results"})
            .with_columns(pl.lit(kind).alias("Result type"))
        )

    result = plan(
        account(rows("Sales", 10, "Website purchases"), rows("Fame", 9000, "Reach")), budget=200, max_cpa=12
    )
    assert (by_name(result)["Fame"].spend, by_name(result)["Fame"].action) == (100, "keep")
    assert (result.floor, by_name(result)["Sales"].spend) == ("free", pytest.approx(100))


def seeking(name, kind, roi, **columns):
    return campaign(name, roi, **columns).with_columns(pl.lit(kind).alias("Result indicator"))


@pytest.mark.parametrize("stray_revenue", [0, 0.05])
def test_a_campaign_for_leads_is_not_judged_by_revenue(stray_revenue):
    report = account(
        seeking("Shop", "actions:purchase", 4, Results=5.0),
        seeking("Form", "actions:onsite_conversion.lead_grouped", stray_revenue, Results=14.0),
        seeking("Traffic", "actions:link_click", 0.3, Results=90.0),
        seeking("Fame", "reach", 0, Results=9000.0),
        seeking("Unsold", "actions:purchase", 0, Results=0.0),
    )
    plans = by_name(plan(report, budget=500))
    for name in ("Form", "Fame"):
        assert (plans[name].action, plans[name].target_spend) == ("keep", 100)
    assert plans["Traffic"].spend < 100 > plans["Unsold"].spend


@pytest.mark.parametrize("purchases", [{}, {"Purchases": 0.0}])
def test_leads_at_their_value_are_weighed_against_sales(purchases):
    report = account(
        seeking("Shop", "actions:purchase", 4, Results=5.0, **dict.fromkeys(purchases, 5.0)),
        seeking("Form", "actions:onsite_conversion.lead_grouped", 0, Results=14.0, **purchases),
    )
    dear, cheap = (plan(report, budget=200, lead_value=value) for value in (60, 2))
    assert by_name(dear)["Form"].history_revenue == 42 * 14 * 60
    assert by_name(dear)["Shop"].history_revenue == pytest.approx(report["revenue"].sum())
    assert by_name(dear)["Form"].spend > 100 > by_name(cheap)["Form"].spend
    assert "Form at 60.00 each" in said(dear)
    in_a_column = plan(report.with_columns(pl.lit(60).alias("Lead value")), budget=200)
    assert in_a_column.total == dear.total
    for without, options in (("revenue", {}), ([], {"max_cpa": 20})):
        with pytest.raises(InputError, match="mixes campaigns for sales and for leads"):
            plan(report.drop(without), budget=200, lead_value=60, **options)


def test_leads_of_every_kind_count_and_returns_are_over_the_judged_spend():
    report = account(
        seeking("Site", "actions:offsite_conversion.fb_pixel_lead", 0.1),
        seeking("Form", "actions:onsite_conversion.lead_grouped", 0.1),
        seeking("Carts", "actions:offsite_conversion.fb_pixel_add_to_cart", 0.9, spend=300.0),
    )
    result = plan(report.rename({"revenue": "Results"}), budget=500, max_cpa=20)
    assert result.export.judged.tolist() == [False, True, True]
    assert result.judged_spend.today / result.total.today_revenue == pytest.approx(10, rel=0.05)
    assert result.record.error < 0.1
    assert result.to_dict()["judged_spend"]["today"] == pytest.approx(200, rel=0.05)
    assert "It leaves out the 300.00 spent on results of another kind" in said(result)


def test_replanning_is_planning():
    report = account(campaign("A", 6), campaign("B", 3), WEAK)
    again = replan(plan(report, budget=900, max_step=0.1), budget=250, min_roi=4)
    assert again.to_dict() == plan(report, budget=250, min_roi=4, max_step=0.1).to_dict()


def test_the_record_is_what_earlier_plans_would_have_forecast():
    report = account(campaign("A", 6, days=60), campaign("B", 2, days=60, spend=np.linspace(50, 80, 60)))
    record = plan(report, budget=180).record
    earlier, that_day = report.filter(pl.col("date") < day(50)), report.filter(pl.col("date") == day(50))
    spends = dict(that_day.select("campaign", "spend").iter_rows())
    total = plan(earlier, budget=999, min_spend=spends, max_spend=spends).total
    i = record.days.index(day(50))
    assert (record.forecast[i], record.low[i]) == pytest.approx((total.expected_revenue, total.revenue_low))
    assert record.actual[i] == pytest.approx(that_day["revenue"].sum())
    month = (
        earlier.filter(pl.col("date") >= day(22))
        .group_by("campaign")
        .agg(pl.sum("revenue") / pl.sum("spend"))
    )
    assert record.simple[i] == pytest.approx(sum(roi * spends[name] for name, roi in month.iter_rows()))


@pytest.mark.parametrize("form", ["plan", ".json", ".csv", ".xlsx"])
def test_what_came_of_an_earlier_plan(form, tmp_path):
    def report(days, name, good, bad):
        spends = (100 * last([each] * (days - 42), days) for each in (good, bad))
        rois = {name: (6, "007"), "Bad": (0.5, "8")}
        return account(
            *(
                campaign(n, roi, days=days, spend=x, factor=(x / 100) ** -0.4, swing=0.01, campaign_id=number)
                for (n, (roi, number)), x in zip(rois.items(), spends, strict=True)
            )
        )

    earlier = first = plan(report(42, "=Good", 1, 1), budget=300)
    if form != "plan":
        earlier = tmp_path / f"plan{form}"
        earlier.write_text(json.dumps(first.to_dict())) if form == ".json" else write_plan_file(
            first, earlier
        )
    raised = by_name(first)["=Good"].spend / 100
    past = plan(report(47, "Renamed", raised, 1), budget=300, earlier=earlier).follow_up
    assert (past.day, past.days) == (day(42), 5)
    assert {each.name: each.applied for each in past.campaigns} == {"Renamed": "yes", "Bad": "no"}
    assert past.low < 600 * (raised**0.6 - 1) < past.high
    assert past.spend == pytest.approx(100 * (raised - 1), abs=0.01)


@pytest.mark.parametrize(
    ("elasticity", "swing", "verdict"),
    [(0, 0.005, "did not pay"), (0.9, 0.005, "paid"), (0, 0.4, "too early to tell")],
)
def test_the_days_themselves_say_whether_a_raise_paid(elasticity, swing, verdict):
    def report(spend):
        factor = (spend / 100) ** (elasticity - 1)
        return campaign("A", 3, days=len(spend), spend=spend, factor=factor, swing=swing, budget=spend)

    row = {"name": "A", "today_spend": 100, "spend": 120, "expected_revenue": 340}
    earlier = {"day": str(day(70)), "campaigns": [row]}
    past = plan(report(np.repeat([100.0, 120], [70, 7])), budget=200, earlier=earlier).follow_up
    assert (past.verdict, past.spend) == (verdict, pytest.approx(20))
    assert past.low < 300 * (1.2**elasticity - 1) < past.high


@pytest.mark.parametrize("with_plan", [True, False])
def test_budgets_that_were_changed_after_the_last_day_wait_for_a_day(with_plan):
    def report(good, bad):
        return account(campaign("Good", 6, budget=good), campaign("Bad", 0.5, budget=bad))

    first = plan(report(100.0, 100.0), budget=200)
    again = plan(
        report(*(by_name(first)[name].new_budget for name in ("Good", "Bad"))),
        budget=200,
        earlier=first if with_plan else None,
    )
    assert [each.spend for each in again.campaigns] == pytest.approx([115, 80])
    assert not any(each.new_budget or each.bid_change for each in again.campaigns)
    assert "seem to have changed" in again.checks[0]
    assert again.follow_up is None


@pytest.mark.parametrize("budget", [112.0, 120.0, 127.0])
def test_steady_spend_a_little_under_its_budget_is_planned_as_it_is(budget):
    report = account(campaign("Good", 6, budget=budget), campaign("Bad", 0.5, budget=100.0))
    good = by_name(plan(report, budget=200))["Good"]
    assert (good.today_spend, good.action) == (100, "raise bids")
    assert 100 < good.spend <= budget
    assert "if you have just raised that" in good.reason


def test_a_raise_that_did_not_pay_is_not_raised_again():
    spend = np.repeat([100.0, 120], [56, 7])
    row = {"name": "A", "today_spend": 100, "spend": 120, "expected_revenue": 340}
    report = account(
        campaign("A", 3, days=63, spend=spend, factor=100 / spend, swing=0.2, seed=15, budget=spend),
        campaign("B", 3, days=63, swing=0.2, seed=15, budget=100.0),
    )
    result = plan(report, budget=300, earlier={"day": str(day(56)), "campaigns": [row]})
    assert result.follow_up.verdict == "did not pay"
    assert by_name(result)["A"].spend <= 120 < by_name(plan(report, budget=300))["A"].spend


def test_an_older_exports_last_days_are_not_taken_as_complete():
    old = campaign("A", 4, factor=last([0.9, 0.8, 0.7, 0.5, 0.3, 0.1]))
    result = plan([old, campaign("A", 4, days=49).tail(7)], budget=100)
    assert np.flatnonzero(~result.history.seen[0]).tolist() == list(range(35, 42))
    assert result.campaigns[0].roi == pytest.approx(4, rel=0.04)
    assert "reach two weeks back" in result.checks[0]


def test_an_earlier_plan_that_cannot_be_followed_up(tmp_path):
    first = plan(WEAK, budget=100)
    (tmp_path / "other.json").write_text("[1]")
    WEAK.write_csv(tmp_path / "report.csv")
    for report, earlier, message in (
        (WEAK.head(40), first, "includes its day"),
        (campaign("Other", 3, days=45), first, "this account's plan"),
        (WEAK, tmp_path / "other.json", "must be one that --json"),
        (WEAK, tmp_path / "report.csv", "must be one that --json"),
        (WEAK, tmp_path / "missing.json", "cannot read"),
    ):
        with pytest.raises(InputError, match=message):
            plan(report, budget=100, earlier=earlier)


def test_a_quiet_last_day_under_a_full_budget_is_not_todays_spend():
    spend = np.append(np.resize([1150.0, 1230.0, 1190.0], 41), 1083)
    advice = plan(campaign("A", 4, spend=spend, budget=1200.0), budget=1200).campaigns[0]
    assert advice.today_spend == pytest.approx(spend[-7:].mean())

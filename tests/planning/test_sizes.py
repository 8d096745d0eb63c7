"""The number to type in, and checking a plan afterwards."""

import json

import numpy as np
import polars as pl
import pytest

from bidwell import InputError, plan
from bidwell.planning.plan import replan
from bidwell.report.plan_file import write_plan_file
from tests.planning.advice_accounts import account, by_name, campaign, day, last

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


def test_an_earlier_plan_that_cannot_be_followed_up(tmp_path):
    first = plan(WEAK, budget=100)
    (tmp_path / "other.json").write_text("[1]")
    WEAK.write_csv(tmp_path / "report.csv")
    for report, earlier, message in (
        (WEAK, first, "includes its day"),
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

"""A plan in words and tables."""

from bidwell.planning.learning.curves import RANGE
from bidwell.planning.results import CampaignPlan, Plan, Total
from bidwell.report.text import Grid, amount, print_parts

MOST_ROWS, MOST_REASONS = 40, 12


def print_plan(plan: Plan, source: str) -> None:
    more = [f"Only the first {MOST_ROWS} are listed; --out has them all."] * (len(plan.campaigns) > MOST_ROWS)
    print_parts(what_was_read(plan, source), "", summary(plan), plan_grid(plan, MOST_ROWS), *more)
    if plan.export.settable:
        acted_on = [each for each in plan.campaigns if each.action not in ("keep", "too little data")]
        reasons = [f"{each.name}: {each.reason}" for each in acted_on[:MOST_REASONS]]
        print_parts(*reasons, *[""] * bool(reasons))
    print_parts(*plan.notes)


def what_was_read(plan: Plan, source: str) -> str:
    export = plan.export
    totals = ", ".join(f"{role} {total:,.2f}" for role, total in export.totals.items())
    return (
        f"Read {export.rows:,} rows from {source}: {len(export.names):,} {export.level}s over "
        f"{export.days:,} days, {export.first_day} to {export.last_day}. Total {totals}"
        f"{f' ({export.currency})' * bool(export.currency)}. {export.goal.capitalize()} column: "
        f"{export.headers[export.goal]}."
    )


def summary(plan: Plan) -> str:
    total, days, goal = plan.total, plan.history.today_days, plan.export.goal
    if not plan.export.settable:
        return f"Ads, best first by the low end of the {RANGE:.0%} range of their {return_name(plan)}."
    today = "the last day's spend" if days == 1 else f"the mean spend of the last {days} days"
    today += ", or a budget that is spent" * bool(
        days > 1 and (plan.history.capped & (plan.export.budget > 0)).any()
    )
    return (
        f"Plan for {plan.day}, within {plan.aims.budget:,.2f} a day. Today is {today}; ranges hold "
        f"{RANGE:.0%} of days. An average day should bring {goal} of {amount(total.target_revenue)} at the "
        f"target, against {amount(total.today_revenue)} today."
    )


def return_name(plan: Plan) -> str:
    return "ROI" if plan.export.goal == "revenue" else "CPA"


def plan_grid(plan: Plan, most: int) -> Grid:
    if not plan.export.settable:
        return _ranking(plan, most)
    rows = [
        [each.name, _action(each), *_amounts(each), _return(plan, each.marginal_roi)]
        for each in plan.campaigns[:most]
    ]
    headers = [plan.export.level.capitalize(), "Action", "Today", "Tomorrow", "Target"]
    headers += [plan.export.goal.capitalize(), "Range", f"Marginal {return_name(plan)}"]
    return Grid(headers, [*rows, ["Total", "", *_amounts(plan.total), ""]], (0, 1))


def _ranking(plan: Plan, most: int) -> Grid:
    rows = []
    for rank, each in enumerate(plan.campaigns[:most], 1):
        ends = [_return(plan, each.roi_low), _return(plan, each.roi_high)]
        interval = " to ".join(ends if plan.export.goal == "revenue" else ends[::-1])
        history = [amount(each.history_spend), amount(each.history_revenue)]
        rows.append([str(rank), each.name, each.action, *history, _return(plan, each.roi), interval])
    headers = ["Rank", "Ad", "Action", "Spent", plan.export.goal.capitalize(), return_name(plan), "Range"]
    return Grid(headers, rows, (1, 2))


def _action(campaign: CampaignPlan) -> str:
    return (
        f"set budget to {amount(campaign.new_budget)}" if campaign.action == "set budget" else campaign.action
    )


def _amounts(row: CampaignPlan | Total) -> list[str]:
    single = (row.today_spend, row.spend, row.target_spend, row.expected_revenue)
    return [*map(amount, single), f"{amount(row.revenue_low)} to {amount(row.revenue_high)}"]


def _return(plan: Plan, roi: float | None) -> str:
    if not roi:
        return amount(None)
    return f"{roi:.2f}" if plan.export.goal == "revenue" else amount(1 / roi)

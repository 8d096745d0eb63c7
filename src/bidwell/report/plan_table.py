"""A plan in words and tables."""

from bidwell.planning.advice import SMALL_MOVE
from bidwell.planning.learning.curves import RANGE
from bidwell.planning.results import CampaignPlan, Plan, Total
from bidwell.report.text import Grid, amount, print_parts

MOST_ROWS, MOST_REASONS = 40, 12


def print_plan(plan: Plan, source: str) -> None:
    print_parts(what_was_read(plan, source), *plan.checks, "", *summary(plan), plan_grid(plan, MOST_ROWS))
    if len(plan.campaigns) > MOST_ROWS:
        print_parts(f"Only the first {MOST_ROWS} are listed; --out has them all.")
    if plan.export.settable:
        acted_on = [each for each in plan.campaigns if _action(each) not in ("keep", "too little data")]
        reasons = [f"{each.name}: {each.reason}" for each in acted_on[:MOST_REASONS]]
        print_parts(*reasons, *[""] * bool(reasons), outlook(plan), outlook_grid(plan, MOST_ROWS))
    print_parts(*other_notes(plan))


def other_notes(plan: Plan) -> list[str]:
    return [note for note in plan.notes if note not in plan.checks]


def what_was_read(plan: Plan, source: str) -> str:
    export = plan.export
    totals = ", ".join(f"{role} {total:,.2f}" for role, total in export.totals.items())
    return (
        f"Read {export.rows:,} rows from {source}: {len(export.names):,} {export.level}s over "
        f"{export.days:,} days, {export.first_day} to {export.last_day}. Total {totals}"
        f"{f' ({export.currency})' * bool(export.currency)}. {export.goal.capitalize()} column: "
        f"{export.headers[export.goal]}."
    )


def headline(plan: Plan) -> str:
    gain, side = plan.gain, "more" if plan.gain.revenue >= 0 else "less"
    return (
        f"These changes should bring {amount(abs(gain.revenue))} {side} {plan.export.goal} a {plan.per} "
        f"(likely {gain.low:+,.2f} to {gain.high:+,.2f}), for {amount(abs(gain.spend))} "
        f"{'more' if gain.spend >= 0 else 'less'} spend."
    )


def summary(plan: Plan) -> list[str]:
    total = plan.total
    if not plan.export.settable:
        return [f"Ads, best first by the low end of the {RANGE:.0%} range of their {return_name(plan)}."]
    lines = [
        f"Plan for {plan.day}, within {plan.aims.budget:,.2f} a day. On an average day:",
        _average_day(plan, "Today", total.today_spend, total.today_revenue),
        _average_day(plan, "At the target", total.target_spend, total.target_revenue),
    ]
    cost, gain = total.target_spend - total.today_spend, total.target_revenue - total.today_revenue
    if plan.export.goal == "revenue" and cost > max(gain, SMALL_MOVE * total.today_spend):
        lines.append(
            f"The extra {amount(cost)} of spend returns {amount(gain)}, less than it costs. To stop where "
            "spend no longer pays, give --min-marginal-roi 1 (for profit, 1 / your margin)."
        )
    if (days := plan.history.today_days) > 1:
        lines.append(f"Today's spend is the mean of {days} days, or the last day's where it filled a budget.")
    return lines


def _average_day(plan: Plan, when: str, spend: float, revenue: float) -> str:
    return (
        f"{when}: spend {amount(spend)}, {plan.export.goal} {amount(revenue)}, "
        f"{return_name(plan)} {_return(plan, revenue, spend)}."
    )


def outlook(plan: Plan) -> str:
    average = plan.total.average_revenue
    text = f"Tomorrow's {plan.export.goal} should be within the range on {RANGE:.0%} of days."
    if average and abs(effect := plan.total.expected_revenue / average - 1) >= 0.005:
        side = "more" if effect > 0 else "less"
        text += f" A {plan.day:%A} brings about {abs(effect):.0%} {side} than an average day."
    return text


def return_name(plan: Plan) -> str:
    return "ROI" if plan.export.goal == "revenue" else "CPA"


def plan_grid(plan: Plan, most: int) -> Grid:
    if not plan.export.settable:
        return _ranking(plan, most)
    rows = [[each.name, _action(each), amount(each.budget), *_spends(each)] for each in plan.campaigns[:most]]
    headers = [plan.export.level.capitalize(), "Action", "Budget", "Today", "Tomorrow", "Target"]
    return Grid(headers, [*rows, ["Total", "", "", *_spends(plan.total)]], (0, 1))


def outlook_grid(plan: Plan, most: int) -> Grid:
    export, name = plan.export, return_name(plan)
    rows = [
        [
            each.name,
            _return(plan, each.history_revenue, each.history_spend),
            *_forecast(each),
            _return(plan, each.marginal_roi),
        ]
        for each in plan.campaigns[:most]
    ]
    total = [
        "Total",
        _return(plan, export.totals[export.goal], export.totals["spend"]),
        *_forecast(plan.total),
        "",
    ]
    headers = [
        export.level.capitalize(),
        f"{name} so far",
        export.goal.capitalize(),
        "Range",
        f"Marginal {name}",
    ]
    return Grid(headers, [*rows, total])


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
    """The action, with whatever change the plan counts on."""
    action, change = campaign.action, campaign.change
    return change if change.startswith(action) else f"{action}; {change}"


def _spends(row: CampaignPlan | Total) -> list[str]:
    return [amount(spend) for spend in (row.today_spend, row.spend, row.target_spend)]


def _forecast(row: CampaignPlan | Total) -> list[str]:
    return [amount(row.expected_revenue), f"{amount(row.revenue_low)} to {amount(row.revenue_high)}"]


def _return(plan: Plan, revenue: float | None, spend: float = 1) -> str:
    """ROI, or the cost of a conversion."""
    if revenue is None or not spend:
        return amount(None)
    if plan.export.goal == "revenue":
        return f"{revenue / spend:.2f}"
    return amount(spend / revenue if revenue else None)

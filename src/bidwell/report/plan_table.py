"""A plan in words and tables."""

from collections import Counter
from math import isclose

from bidwell.planning.deciding.bounds import SMALL_MOVE
from bidwell.planning.learning.noise import RANGE
from bidwell.planning.results import CampaignPlan, Plan, Total
from bidwell.report.text import Grid, amount, counted, print_parts

MOST_ROWS, MOST_REASONS = 40, 12
VERDICTS = {
    "paid": "They paid. ",
    "did not pay": "They did not pay. ",
    "too early to tell": "It is too early to tell whether they paid. ",
    None: "",
}
UNCHANGED = ("keep", "too little data", "review")


def print_plan(plan: Plan, source: str) -> None:
    opening = [headline(plan)] if plan.export.settable else []
    print_parts(what_was_read(plan, source), *plan.checks, "", *opening, *summary(plan))
    lately = dict(zip(plan.export.names, plan.export.spent_lately, strict=True))
    listed = [each for each in plan.campaigns if lately[each.name] or each.spend or not plan.export.settable]
    listed = listed[:MOST_ROWS]
    print_parts(plan_grid(plan, listed))
    if len(listed) < len(plan.campaigns):
        print_parts(
            f"Only the first {len(listed)} of {len(plan.campaigns):,} are listed; --out has them all."
        )
    if plan.export.settable:
        reasons = [f"{each.name}: {each.reason}" for each in plan.changes[:MOST_REASONS]]
        print_parts(*reasons, *[""] * bool(reasons), outlook(plan), outlook_grid(plan, listed))
    if plan.follow_up:
        print_parts(*follow_up_lines(plan), follow_up_grid(plan))
    print_parts(*record_lines(plan), *other_notes(plan))


def other_notes(plan: Plan) -> list[str]:
    return [note for note in plan.notes if note not in plan.checks]


def what_was_read(plan: Plan, source: str) -> str:
    export = plan.export
    totals = ", ".join(f"{role} {total:,.2f}" for role, total in export.totals.items())
    return (
        f"Read {export.rows:,} rows from {source}: {len(export.names):,} {export.level}s over "
        f"{export.days:,} {plan.per}s, {export.first_day} to {export.last_day}. Total {totals}"
        f"{f' ({export.currency})' * bool(export.currency)}. {export.goal.capitalize()} column: "
        f"{export.headers[export.goal].rstrip('.')}."
    )


def headline(plan: Plan) -> str:
    """What tomorrow's changes gain over today's split, on the same kind of day."""
    gain = plan.gain
    if all(each.change in UNCHANGED for each in plan.campaigns):
        return "No change is likely to do better within your limits."
    other = gain.unjudged_spend
    unjudged = (
        f"campaigns that are not judged spend {abs(other):,.2f} {'more' if other > 0 else 'less'}, "
        "to an effect that is not known."
    )
    if other and not (gain.spend or gain.revenue):
        return unjudged.capitalize()
    effect = _gain(gain.revenue, gain.low, gain.high, gain.spend, plan.export.goal)
    text = f"The changes should {'bring' if gain.revenue >= 0 else 'come to'} {effect}."
    if gain.profit is not None:
        text += (
            f" That is {gain.profit:+,.2f} in profit ({gain.profit_low:+,.2f} to {gain.profit_high:+,.2f})."
        )
    return text + f" Apart from that, {unjudged}" * (abs(other) >= 0.005)


def _gain(revenue: float, low: float, high: float, spend: float, goal: str) -> str:
    cost = f"{abs(spend):,.2f} {'more' if spend > 0 else 'less'}" if abs(spend) >= 0.005 else "the same"
    return (
        f"{revenue:+,.2f} in {goal} a day ({RANGE:.0%} range {low:+,.2f} to {high:+,.2f}), for {cost} spend"
    )


def summary(plan: Plan) -> list[str]:
    total = plan.total
    if not plan.export.settable:
        return [f"Ads, best first by the low end of the {RANGE:.0%} range of their {return_name(plan)}."]
    when = f"the week from {plan.day}" if plan.per == "week" else plan.day
    lines = [
        f"Plan for {when}, within {plan.aims.budget:,.2f} a day. On {plan.kind_of_day}:",
        _average_day(plan, "Today", total.today_spend, total.today_revenue, plan.judged_spend.today),
        _average_day(
            plan, "At the target", total.target_spend, total.target_revenue, plan.judged_spend.target
        ),
    ]
    cost, gain = plan.target_gain.spend, plan.target_gain.revenue
    if plan.export.goal == "revenue" and cost > max(gain, SMALL_MOVE * total.today_spend):
        lines.append(
            f"The extra {amount(cost)} of spend returns {amount(gain)}, less than it costs. To stop where "
            "spend no longer pays, lower your minimums or give --min-marginal-roi 1."
        )
    if plan.splitter.standing.averaged.any():
        lines.append("Where spend swings from day to day, today's is the mean of the last week.")
    if any(each.bid_change for each in plan.campaigns):
        lines.append(
            "With automatic bidding, move a CPA target by the same share, or a ROAS target the other way."
        )
    return lines


def _average_day(plan: Plan, when: str, spend: float, revenue: float, judged_spend: float) -> str:
    among = f" on the {amount(judged_spend)} that is judged" * (not isclose(spend, judged_spend))
    return (
        f"{when}: spend {amount(spend)}, {plan.export.goal} {amount(revenue)}, "
        f"{return_name(plan)} {_return(plan, revenue, judged_spend)}{among}."
    )


def outlook(plan: Plan) -> str:
    average = plan.total.average_revenue
    when = "The week's daily" if plan.per == "week" else "Tomorrow's"
    text = f"{when} {plan.export.goal} should be within the range on {RANGE:.0%} of {plan.per}s."
    if average and abs(effect := plan.total.expected_revenue / average - 1) >= 0.02:
        cause = "the last weeks" if plan.per == "week" else f"the last days and earlier {plan.day:%A}s"
        side = "more" if effect > 0 else "less"
        text += f" Going by {cause}, it is about {abs(effect):.0%} {side} than on {plan.kind_of_day}."
    return text


def record_lines(plan: Plan) -> list[str]:
    if not (record := plan.record):
        return []
    return [
        f"On {len(record.days)} of this account's last {plan.per}s, each forecast from those before it, the "
        f"total was off by {record.error:.0%}; the simple rule, 28-day {return_name(plan)} at that spend, "
        f"was off by {record.simple_error:.0%}. The range held on {record.held:.0%} of them."
    ]


def follow_up_lines(plan: Plan) -> list[str]:
    if not (past := plan.follow_up):
        return []
    counts = Counter(each.applied for each in past.campaigns)
    planned = counts["yes"] + counts["partly"] + counts["no"]
    return [
        f"Of the {counted(planned, 'change')} in the plan for {past.day}, the spend of the next "
        f"{counted(past.days, 'day')} shows {counts['yes']} applied, and {counts['partly']} in part.",
        f"{VERDICTS[past.verdict]}Against the two weeks before, those campaigns brought "
        f"{_gain(past.gain, past.low, past.high, past.spend, plan.export.goal)}.",
    ]


def follow_up_grid(plan: Plan, most: int = MOST_ROWS) -> Grid:
    outcomes = plan.follow_up.campaigns if plan.follow_up else []
    rows: list[list[str | float]] = [
        [
            each.name,
            each.applied,
            *(f"{change:+,.2f}" for change in (each.planned_change, each.actual_change)),
            each.unchanged_revenue,
            each.revenue,
        ]
        for each in sorted(outcomes, key=lambda each: -abs(each.planned_change))[:most]
    ]
    headers = ["Applied", "Spend planned", "Spend moved", "If unchanged", plan.export.goal.capitalize()]
    return Grid([plan.export.level.capitalize(), *headers], rows, (0, 1))


def return_name(plan: Plan) -> str:
    return "ROI" if plan.export.goal == "revenue" else "CPA"


def plan_grid(plan: Plan, listed: list[CampaignPlan]) -> Grid:
    if not plan.export.settable:
        return _ranking(plan, listed)
    rows = [[each.name, _action(each), each.budget, *_spends(each)] for each in listed]
    headers = [plan.export.level.capitalize(), "Action", "Budget", "Today", "Tomorrow", "Target"]
    return Grid(headers, [*rows, ["Total", "", "", *_spends(plan.total)]], (0, 1))


def outlook_grid(plan: Plan, listed: list[CampaignPlan]) -> Grid:
    export, name = plan.export, return_name(plan)
    rows = [
        [
            each.name,
            _return(plan, each.history_revenue, each.history_spend),
            *_forecast(each),
            _return(plan, each.marginal_roi),
        ]
        for each in listed
    ]
    total = [
        "Total",
        _return(plan, plan.judged_revenue, plan.judged_spend.so_far),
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


def _ranking(plan: Plan, listed: list[CampaignPlan]) -> Grid:
    rows: list[list[str | float]] = []
    for rank, each in enumerate(listed, 1):
        ends = [_return(plan, each.roi_low), _return(plan, each.roi_high)]
        interval = " to ".join(ends if plan.export.goal == "revenue" else ends[::-1])
        history = [each.history_spend, each.history_revenue]
        rows.append([str(rank), each.name, each.action, *history, _return(plan, each.roi), interval])
    headers = ["Rank", "Ad", "Action", "Spent", plan.export.goal.capitalize(), return_name(plan), "Range"]
    return Grid(headers, rows, (1, 2))


def _action(campaign: CampaignPlan) -> str:
    """The action, with whatever change the plan counts on."""
    action, change = campaign.action, campaign.change
    is_plain = action == "set budget" or action in change
    return change if is_plain else f"{action}; {change}"


def _spends(row: CampaignPlan | Total) -> list[float]:
    # A trace of spend would give its whole column more decimals.
    return [each * (each > 0.01 * row.today_spend) for each in (row.today_spend, row.spend, row.target_spend)]


def _forecast(row: CampaignPlan | Total) -> list[str | float]:
    return [row.expected_revenue, f"{amount(row.revenue_low)} to {amount(row.revenue_high)}"]


def _return(plan: Plan, revenue: float | None, spend: float = 1) -> str:
    """ROI, or the cost of a conversion."""
    if revenue is None or not spend:
        return amount(None)
    if plan.export.goal == "revenue":
        return f"{revenue / spend:.2f}"
    return amount(spend / revenue if revenue else None)

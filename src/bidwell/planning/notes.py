"""What a plan has to say about itself."""

from collections.abc import Iterator

import numpy as np

from bidwell.planning.advice import Adviser
from bidwell.planning.checks import named
from bidwell.planning.deciding.bounds import SMALL_MOVE
from bidwell.planning.deciding.split import Floor, Splitter
from bidwell.planning.evidence import notes_on_evidence
from bidwell.planning.results import Total


def notes_on(adviser: Adviser, total: Total, floor: Floor) -> Iterator[str]:
    export = adviser.model.export
    if not export.settable:
        yield (
            "This report names only ads, which have no budgets, so the ranking is not settable. "
            "For budgets, export it by day with Campaign name (or Ad set name) and its budget."
        )
    else:
        yield from _on_limits(export.goal, adviser, total, floor)
        yield from _on_budgets(adviser)
    yield from notes_on_evidence(adviser.model, adviser.standing.running > 0, adviser.splitter.bounds.thin)
    yield (
        f"The figures for {export.goal} are as the platform attributes them: some would have come "
        "without the ads. Platforms may overshoot a daily budget; Google may spend twice as much on a day."
    )


def _on_limits(goal: str, adviser: Adviser, total: Total, floor: Floor) -> Iterator[str]:
    splitter, spend, today = adviser.splitter, adviser.spend, adviser.standing.today
    aims = splitter.aims
    if (period := aims.period) and (period.start - adviser.model.export.last_day).days > 1:
        yield (
            f"The period's {period.budget:,.2f} gives {period.daily_budget:,.2f} for each of its "
            f"{period.days_left} days. It starts on {period.start}: make these changes then, not before."
        )
    elif period:
        yield (
            f"From {period.start}, {period.spend:,.2f} of the period's {period.budget:,.2f} is spent. That "
            f"leaves {period.daily_budget:,.2f} for each of the {period.days_left} days to {period.end}."
        )
    if aims.min_roi:
        yield _on_floor(goal, splitter, total, floor)
        if floor in ("free", "binding") and not splitter.holds(spend, aims.slack):
            yield "Tomorrow's step does not yet meet the floor that surely; a larger --max-step would."
    bounds = splitter.bounds
    if floor == "free" and total.target_spend < 0.98 * bounds.budget:
        causes = {
            "more spend is not likely to pay": (bounds.unpaid | bounds.losing).any() or aims.for_profit,
            "the history does not support more yet": (~bounds.unpaid & ~bounds.losing & (today > 0)).any(),
            "your maximums forbid it": np.isfinite(aims.maximum).any(),
        }
        why = ", or ".join(cause for cause, holds in causes.items() if holds) or "nothing is running"
        yield f"The best split leaves {bounds.budget - total.target_spend:,.2f} of the budget unspent: {why}."
    if raised := (adviser.unprofitable & (spend > (1 + SMALL_MOVE) * today)).sum():
        yield (
            f"In {raised} of the raised campaigns, the next unit of spend returns less than it costs. "
            "Only your minimums or your --min-marginal-roi allow that."
        )
    if (np.abs(spend - today) > (aims.max_step + 1e-6) * today).any():
        yield f"The budget, or a minimum or maximum, forces a step of more than {aims.max_step:.0%}."


def _on_budgets(adviser: Adviser) -> Iterator[str]:
    export, standing, budget = adviser.model.export, adviser.standing, adviser.splitter.aims.budget
    if not any(each.budget_kind for each in export.campaigns) and not export.ad_set_budgets:
        yield "The report gives no daily budgets. Export the Budget column too, to show which go unspent."
    loose = standing.unspent & (adviser.spend > 0)
    budgets = np.where(loose, standing.budget, adviser.spend).sum()
    if loose.any() and budgets > budget:
        yield (
            f"After these actions the budgets add up to {budgets:,.2f}, more than yours. Only bids hold "
            f"spend to the plan where a budget goes unspent: {named(export, loose)}."
        )
    if standing.resting.any():
        kept = budget - adviser.splitter.bounds.budget
        yield (
            f"Not running on this day of the week: {named(export, standing.resting)}."
            + f" The others do not get the {kept:,.2f} that this frees, as it is needed again."
            * bool(kept > 0)
        )


def _on_floor(goal: str, splitter: Splitter, total: Total, floor: Floor) -> str:
    aims = splitter.aims
    name = f"ROI floor of {aims.min_roi:g}" if goal == "revenue" else f"CPA limit of {1 / aims.min_roi:g}"
    sure = f"with {aims.confidence * 100:g}% confidence"
    how = "over the period" if aims.period else "on average"
    holds = f"Once the steps are done, the {name} holds {how} {sure}."
    if aims.unjudged:
        holds += f" It leaves out the {aims.unjudged:,.2f} spent on results of another kind."
    unspent = splitter.bounds.budget - total.target_spend
    cost = (
        f"spending less: {unspent:,.2f} of the budget stays unspent" if unspent > 0.02 * aims.budget else ""
    )
    roi = total.target_revenue / (total.target_spend - aims.unjudged or 1)
    expected = f"an ROI of {roi:.2f}" if goal == "revenue" else f"a CPA of {1 / (roi or np.inf):,.2f}"
    price = f"To be that sure, the target aims at {expected}. A lower --confidence would earn more."
    return {
        "free": holds,
        "binding": f"{holds} That means {cost or 'giving up some ' + goal}. {price}",
        "behind": f"No plan can meet the {name} over the whole period. "
        f"The best split meets it from now on, {sure}.",
        "inflated": f"The {name} is not assured. The last days were unusually good, and on an ordinary day "
        "tomorrow's spend falls short of it. The steps lead down to a spend that should meet it. A larger "
        "--max-step gets there sooner.",
        "waiting": f"The {name} is not assured: it holds only if the fall of the last days is not real.",
        "unjudged": f"The {name} is not assured, as no campaign that runs is judged.",
        "unproven": f"No plan can meet the {name} {sure}, though it may well hold. "
        "The steps lead to the least spend that the history supports.",
        "impossible": f"No plan can meet the {name} at any spend that the history supports, "
        "so the steps lead to as little as you allow. Relax it, or improve the campaigns.",
    }[floor]

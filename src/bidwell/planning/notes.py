"""What a plan has to say about itself."""

from collections.abc import Iterator

import numpy as np

from bidwell.logs.exports.export import Export
from bidwell.planning.advice import SMALL_MOVE, Adviser
from bidwell.planning.checks import named
from bidwell.planning.deciding.split import Floor, Splitter
from bidwell.planning.learning.history import LITTLE_VARIATION, History
from bidwell.planning.results import Total

SHORT_HISTORY = 14


def notes_on(export: Export, adviser: Adviser, total: Total, floor: Floor) -> Iterator[str]:
    if not export.settable:
        yield (
            "This report names only ads, which have no budgets, so the ranking is not settable. "
            "For budgets, export it by day with Campaign name (or Ad set name) and its budget."
        )
    else:
        yield from _on_limits(export.goal, adviser, total, floor)
        yield from _on_budgets(export, adviser)
    yield from _on_evidence(export, adviser.history, adviser.splitter)
    yield (
        f"The figures for {export.goal} are as the platform attributes them: some would have come "
        "without the ads. Platforms may overshoot a daily budget; Google may spend twice as much on a day."
    )


def _on_limits(goal: str, adviser: Adviser, total: Total, floor: Floor) -> Iterator[str]:
    splitter, spend, today = adviser.splitter, adviser.spend, adviser.history.today
    aims = splitter.aims
    if period := aims.period:
        yield (
            f"From {period.start}, {period.spend:,.2f} of the period's {period.budget:,.2f} is spent. That "
            f"leaves {period.daily_budget:,.2f} for each of the {period.days_left} days to {period.end}."
        )
    if aims.min_roi:
        yield _on_floor(goal, splitter, total, floor)
        if floor in ("free", "binding") and not splitter.holds(spend, aims.slack):
            yield "Tomorrow's step does not yet meet the floor that surely; a larger --max-step would."
    if floor == "free" and total.target_spend < 0.98 * aims.budget:
        pays = ", or it would earn less than the least marginal ROI" * bool(aims.min_marginal_roi)
        capped = ", or your maximums forbid it" * bool(np.isfinite(aims.maximum).any())
        yield (
            f"The target leaves {aims.budget - total.target_spend:,.2f} of the budget unspent: the history "
            f"does not support more yet{pays}{capped}."
        )
    if raised := (adviser.losing & (spend > (1 + SMALL_MOVE) * today)).sum():
        yield (
            f"In {raised} of the raised campaigns, the next unit of spend returns less than it costs. "
            "To stop where it no longer pays, give --min-marginal-roi 1 or more."
        )
    if (np.abs(spend - today) > (aims.max_step + 1e-6) * today).any():
        yield f"The budget, or a minimum or maximum, forces a step of more than {aims.max_step:.0%}."


def _on_budgets(export: Export, adviser: Adviser) -> Iterator[str]:
    history = adviser.history
    if np.isnan(history.budget).all() and not export.ad_set_budgets:
        yield "The report gives no daily budgets. Export the Budget column too, to show which go unspent."
    loose = history.unspent & (adviser.spend > 0)
    budgets = np.where(loose, history.budget, adviser.spend).sum()
    if loose.any() and budgets > adviser.splitter.aims.budget:
        yield (
            f"After these actions the budgets add up to {budgets:,.2f}, as {loose.sum()} of them go unspent. "
            "There, only bids hold spend to the plan."
        )


def _on_floor(goal: str, splitter: Splitter, total: Total, floor: Floor) -> str:
    aims = splitter.aims
    name = f"ROI floor of {aims.min_roi:g}" if goal == "revenue" else f"CPA limit of {1 / aims.min_roi:g}"
    sure = f"with {aims.confidence * 100:g}% confidence"
    holds = f"At the target, the {name} holds {'over the period' if aims.period else 'on average'} {sure}."
    unspent = aims.budget - total.target_spend
    cost = (
        f"spending less: {unspent:,.2f} of the budget stays unspent" if unspent > 0.02 * aims.budget else ""
    )
    return {
        "free": holds,
        "binding": f"{holds} That means {cost or 'giving up some ' + goal}.",
        "behind": f"No plan can meet the {name} over the whole period. "
        f"The target meets it from now on, {sure}.",
        "unproven": f"No plan can meet the {name} {sure}, though it may well hold. "
        "The target is the least spend that the history supports.",
        "impossible": f"No plan can meet the {name} at any spend that the history supports, "
        "so the target is to spend as little as you allow. Relax it, or improve the campaigns.",
    }[floor]


def _on_evidence(export: Export, history: History, splitter: Splitter) -> Iterator[str]:
    running = history.today > 0
    near = "near today's split"
    flat = running & ~splitter.room.thin & (history.variation < LITTLE_VARIATION / 2)
    if not running.any():
        yield "Nothing is running: every campaign is paused, or has stopped spending."
    if not history.earned.any():
        other = "conversions" if export.goal == "revenue" else "revenue"
        yield (
            f"{export.headers[export.goal]} is empty or 0 throughout, so there is too little data and the "
            f"plan stays {near}. Check the tracking, export more days, or give --goal {other}."
        )
    elif history.days.max() < SHORT_HISTORY:
        yield (
            f"With only {history.days.max()} days there is too little history to learn much, so the plan "
            f"stays {near}. Export four weeks or more."
        )
    if history.outages:
        yield f"Left out {history.outages} days with spend but no {export.goal} at all: check the tracking."
    if flat.any() and export.settable:
        yield (
            f"Spend has hardly varied in {named(export, flat)}, so little is known of what another spend "
            "would earn there. Following the small steps will reveal more."
        )

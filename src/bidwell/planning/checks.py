"""What to check before trusting a plan: the report or the options may not say what the user meant."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np

from bidwell.logs.exports.days import WEEK
from bidwell.logs.exports.export import Export
from bidwell.planning.deciding.aims import Aims
from bidwell.planning.learning.model import Model
from bidwell.planning.learning.series import Mask
from bidwell.planning.learning.standing import Standing

MOST_NAMED = 10
ODD_BUDGET = 5  # Times today's spend, or that much less.
ODD_ROI = 20  # Times the account's.


def things_to_check(model: Model, standing: Standing, aims: Aims) -> Iterator[str]:
    export = model.export
    yield from export.notes
    if (unjudged := ~export.judged & export.spent_lately).any():
        yield _on_unjudged(export, np.flatnonzero(unjudged))
    if export.spend[export.judged].any() and not model.history.earned.any():
        other = "conversions" if export.goal == "revenue" else "revenue"
        yield (
            f"{export.headers[export.goal]} is empty or 0 throughout, so there is too little data and the "
            f"plan stays near today's split. Check the tracking, or export more days; or give --goal {other}."
        )
    if not export.settable:
        return
    if (stopped := export.stopped & export.spend[:, -(WEEK // export.row_days) :].any(1)).any():
        yield (
            f"Taken as switched off, by the status column, despite spend in the last week: "
            f"{named(export, stopped)}. If that is wrong, correct the status."
        )
    lag, running = model.history.lag, standing.running > 0
    if (unclear := running & lag.unclear).any():
        first = export.last_day - timedelta(int(lag.unclear_columns[unclear].max()) * export.row_days - 1)
        yield (
            f"From about {first}, {export.goal} fell in {named(export, unclear)}. Lag, an outage of tracking "
            "and a real decline cannot yet be told apart, so the plan waits. Check the tracking; an export "
            "from a few days ago, given with this one, would settle it."
        )
    if standing.edited.any():
        yield (
            f"The budgets of {named(export, standing.edited)} seem to have changed since the last day. "
            "They are taken as they now are; plan again when the report has a day under them."
        )
    statuses = np.array([each.unknown_status for each in export.campaigns])
    if (unknown := (statuses != "") & running).any():
        words = ", ".join(map(repr, sorted(set(statuses[unknown].tolist()))[:MOST_NAMED]))
        yield (
            f"Planned as running, as Bidwell does not know the status {words}: {named(export, unknown)}. "
            'If that means switched off, replace it with "Paused" in the file.'
        )
    if standing.silent.any():
        yield f"Taken as stopped, having spent nothing in the last days: {named(export, standing.silent)}."
    if (guessed := aims.worth.guessed & running).any():
        what = "margin" if aims.worth.is_money else "lead value"
        yield f"No {what} is given for {named(export, guessed)}, so the lowest of the others is taken."
    on_ad_sets = running & [not each.budget_kind for each in export.campaigns]
    if export.ad_set_budgets and on_ad_sets.any():
        yield (
            f"Budgets are set on the ad sets of {named(export, on_ad_sets)}, so an amount there is for them "
            'together. For budgets that you can set, give --by "Ad set name", on a report with that column.'
        )
    yield from _on_options(model, standing.busiest, aims)


def _on_unjudged(export: Export, others: np.ndarray) -> str:
    listed = ", ".join(f"{export.names[i]} ({export.campaigns[i].other_result})" for i in others[:MOST_NAMED])
    listed += f" and {len(others) - MOST_NAMED:,} more" * (len(others) > MOST_NAMED)
    kinds = sorted({each.result_type for each in export.campaigns if not each.other_result} - {""})
    counted = "revenue" if export.goal == "revenue" else ", ".join(kinds) or "conversions"
    advice = "Export them apart to plan them."
    if any(export.campaigns[i].takes_lead_value for i in others):
        advice = (
            "To weigh leads against sales, give a value for each: --lead-value NAME=AMOUNT. "
            "If one of these should have revenue, check its tracking."
        )
    return (
        f"Results are of different kinds, and this plan counts only {counted}. These are not judged, and "
        f"keep their spend, or their share of a lower budget: {listed}. {advice}"
    )


def on_excluded(export: Export, excluded: set[date]) -> Iterator[str]:
    if outside := sorted(day for day in excluded if not export.first_day <= day <= export.last_day):
        more = f" and {len(outside) - 1:,} more" * (len(outside) > 1)
        yield (
            f"Check --exclude: the report covers {export.first_day} to {export.last_day}, so it has "
            f"nothing to leave out for {outside[0]}{more}."
        )


def _on_options(model: Model, today: float, aims: Aims) -> Iterator[str]:
    goal, history = model.export.goal, model.history
    if today and not aims.period and not today / ODD_BUDGET < aims.budget < today * ODD_BUDGET:
        check = f"Check --budget {aims.budget:,.2f}: it is for one day, and today's spend is {today:,.2f}."
        longer = " For a week's or a month's, give --period-budget, --start and --end."
        yield check + longer * bool(aims.budget > today)
    for option, roi in (("--min-roi", aims.min_roi), ("--min-marginal-roi", aims.min_marginal_roi or 0)):
        if goal == "revenue" and roi > ODD_ROI * max(history.account_roi, 1):
            yield (
                f"Check {option} {roi:g}: the account's ROI is {history.account_roi:.2f}. "
                f"If you meant {roi:g}%, give {roi / 100:g}."
            )


def named(export: Export, which: Mask) -> str:
    names = [export.names[i] for i in np.flatnonzero(which)]
    more = len(names) - MOST_NAMED
    separator = "; " if any("," in name for name in names) else ", "
    return separator.join(names[:MOST_NAMED]) + f" and {more:,} more" * (more > 0)

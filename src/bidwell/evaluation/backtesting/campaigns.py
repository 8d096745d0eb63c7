"""What each campaign of a backtest is given: its rows, limits and flight."""

import dataclasses
import math

from bidwell.logs.budgets import Limits
from bidwell.logs.censored import has_results
from bidwell.logs.disk import pieces
from bidwell.logs.log import Log
from bidwell.logs.reader import NO_RESULTS
from bidwell.problem.errors import InputError, check_count
from bidwell.problem.terms import Terms, roi_floor

MOST_CAMPAIGNS = 100_000
LEAST_BUDGET = 1e-12


def usable_campaigns(whole: Log) -> tuple[dict[str, Log], list[str]]:
    """The campaigns that can be replayed, and a note on any others. A log without any is named ""."""
    check_count("the number of campaigns", len(whole.campaign_names), low=0, high=MOST_CAMPAIGNS)
    campaigns = whole.by_campaign()
    usable = {name: part for name, part in campaigns.items() if has_results(part)}
    if not usable:
        raise InputError(f"the log {NO_RESULTS}")
    return usable, [
        f"Left out {name}: it has no price and no win." for name in campaigns if name not in usable
    ]


def match_budgets(table: dict[str, Limits], whole: Log, needed: list[str]) -> list[str]:
    """Check that the table lists the `needed` campaigns, and note any that it lists in vain."""
    if table and not whole.campaign_names:
        raise InputError("budgets needs a log with a campaign column")
    if unlisted := [name for name in needed if name not in table]:
        raise InputError(f"campaign {unlisted[0]!r} has no budget: list it, or give --budget for the rest")
    if absent := table.keys() - whole.campaign_names:
        return [f"{len(absent):,} campaigns of the budgets are not in the log, such as {min(absent)!r}."]
    return []


def own_limits(rules: Terms, own: Limits, value_per_click: float) -> Terms:
    floor = roi_floor(own.min_roi or 0.0, own.max_cpa, rules.objective, value_per_click)
    has_floor = own.min_roi is not None or own.max_cpa is not None
    return dataclasses.replace(rules, budget=own.budget, min_roi=floor if has_floor else rules.min_roi)


def flight_terms(
    limits: Terms, log: Log, start: float | None, end: float | None, period: int | str | None
) -> Terms:
    if (start, end) != (None, None) and not len(log.time):
        raise InputError("start and end need a log with a time column")
    if (start is not None and log.time[0] < start) or (end is not None and log.time[-1] > end):
        raise InputError("the log has auctions outside start and end: widen them, or remove those rows")
    counted = period is not None and period != "day"
    if len(log.time) and not counted:
        start = float(log.time[0]) if start is None else start
        end = float(log.time[-1]) if end is None else end
        if end > start or period or len(log.outcome_delay):
            end = end if end > start else start + 1
            return dataclasses.replace(limits, horizon=None, start=start, end=end, period=period)
    if len(log.outcome_delay):
        raise InputError('outcome_delay cannot go with a period in auctions: use period="day"')
    return dataclasses.replace(limits, horizon=len(log), period=period)


def with_logged_budget(terms: Terms, log: Log) -> Terms:
    """With what the log's own bidder spent as the budget."""
    spend = math.fsum(paid.sum() for (paid,) in pieces(log.paid))
    return dataclasses.replace(terms, budget=max(spend, LEAST_BUDGET))

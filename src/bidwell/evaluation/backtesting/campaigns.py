"""What each campaign of a backtest is given: its rows, limits and flight."""

import bisect
import dataclasses
import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bidwell.evaluation.yardsticks.periods import period_edges
from bidwell.logs import disk
from bidwell.logs.budgets import Limits
from bidwell.logs.censored import has_results
from bidwell.logs.disk import DiskColumn, pieces
from bidwell.logs.log import Log, join
from bidwell.logs.reader import NO_RESULTS
from bidwell.problem.errors import InputError, check_count
from bidwell.problem.periods import day_bounds
from bidwell.problem.schedule import HOUR, Schedule
from bidwell.problem.terms import LEAST_BUDGET, Terms, roi_floor

MOST_CAMPAIGNS = 100_000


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
    limits: Terms, log: Log, start: float | None, end: float | None, period: int | str | None, **timing: Any
) -> Terms:
    """`timing` may hold a daily budget, a schedule and even delivery."""
    if (start, end) != (None, None) and not len(log.time):
        raise InputError("start and end need a log with a time column")
    if period == "day" and not len(log.time):
        raise InputError("a daily budget needs times: give the log a time column")
    if (start is not None and log.time[0] < start) or (end is not None and log.time[-1] > end):
        raise InputError("the log has auctions outside start and end: widen them, or remove those rows")
    counted = period is not None and period != "day"
    if len(log.time) and not counted:
        first = float(log.time[0]) if start is None else start
        last = float(log.time[-1]) if end is None else end
        if last > first or period or len(log.outcome_delay) or any(timing.values()):
            last = last if last > first else first + 1
            terms = dataclasses.replace(limits, horizon=None, start=first, end=last, period=period, **timing)
            if terms.daily:
                morning, evening = _quiet_seconds(log, terms)
                ordered = (first - morning * (start is None), last + evening * (end is None))
                return dataclasses.replace(terms, ordered_span=ordered)
            return terms
    if len(log.outcome_delay):
        raise InputError('outcome_delay cannot go with a period in auctions: use period="day"')
    return dataclasses.replace(limits, horizon=len(log), period=period, **timing)


def _quiet_seconds(log: Log, terms: Terms) -> tuple[float, float]:
    """The whole hours after midnight, and before it, in which no day of the log has an auction."""
    if not terms.open_hours.always_open:  # The schedule says what a whole day is.
        return 0.0, 0.0
    days = [(log.time[first], log.time[last - 1]) for first, last in pairwise(period_edges(log, terms))]
    morning = min(float(first) - day_bounds(first, terms.timezone)[0] for first, _ in days)
    evening = min(day_bounds(last, terms.timezone)[1] - float(last) for _, last in days)
    return morning - morning % HOUR, evening - evening % HOUR


def within_hours(whole: Log, hours: Schedule) -> tuple[Log, NDArray[np.bool_] | None]:
    """The auctions that fall in the schedule, and which of all they are."""
    if hours.always_open or not len(whole.time):
        return whole, None
    is_open = np.concatenate([_open_rows(part, hours) for part in whole.by_campaign().values()])
    if not is_open.any():
        raise InputError("no auction of the log falls in the schedule: check its hours, and the timezone")
    masks = np.split(is_open, range(disk.PIECE, len(whole), disk.PIECE))
    parts = (piece.take(np.flatnonzero(mask)) for piece, mask in zip(whole.pieces(), masks, strict=True))
    return join(filter(len, parts), spill=isinstance(whole.value, DiskColumn)), is_open


def _open_rows(log: Log, hours: Schedule) -> NDArray[np.bool_]:
    is_open, row = np.zeros(len(log), bool), 0
    while row < len(log):
        opens, closes = hours.window(log.time[row])
        first, row = bisect.bisect_left(log.time, opens), bisect.bisect_left(log.time, closes)
        is_open[first:row] = True
    return is_open


def with_logged_budget(terms: Terms, log: Log) -> Terms:
    """With what the log's own bidder spent as the budget."""
    spend = math.fsum(paid.sum() for (paid,) in pieces(log.paid))
    return dataclasses.replace(terms, budget=max(spend, LEAST_BUDGET))

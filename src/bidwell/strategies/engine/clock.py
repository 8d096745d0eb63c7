"""What changes with time rather than with each auction: forecasts, calibration and budget periods.

An untimed flight counts time in auctions.
"""

import math

import numpy as np

from bidwell.oracles.market.conversions import CONVERSIONS, count_wins, estimate_conversions, unreported_error
from bidwell.oracles.market.traffic import HOUR, TRAFFIC, WEEK, count_traffic, forecast_traffic
from bidwell.problem.auction import ACCOUNT
from bidwell.problem.kernels import Record, Records, fields, hot_step, step
from bidwell.problem.periods import day_bounds
from bidwell.problem.subroutines import subroutine
from bidwell.problem.terms import Terms

TICKS = 500  # Estimates are refreshed at least this often in a period.
MOST_EXCLUDED = 64
# Realised ROI is steered this many standard deviations above the floor, counting the value still
# unreported and that of a last stretch which comes too late to make up for.
MARGIN_DEVIATIONS = 1.75
LAST_STRETCH = 0.1

FLIGHT = fields(
    account=ACCOUNT,
    start=float,
    end=float,
    period_start=float,
    period_end=float,
    period_base=float,  # Spend when the period began.
    earlier_overspend=float,
    time=float,  # Of the latest tick.
    next_tick_time=float,
    next_tick_auctions=float,
    ticked_auctions=np.int64,
    ticked_value=float,
    learns_outcomes=bool,
    excluded_count=np.int64,
    excluded=(float, (MOST_EXCLUDED, 2)),
    traffic=TRAFFIC,
    conversions=CONVERSIONS,
)


def begin_period(flights: Records, terms: Terms, time: float) -> None:
    """Start the budget period that `time` lies in. Money left from the last one does not carry over."""
    flight = flights[0]
    account = flight.account
    flight.earlier_overspend += max(account.spend - account.budget, 0.0)
    flight.period_base, account.period_start = account.spend, account.auctions
    flight.period_start = max(day_bounds(time, terms.timezone)[0], flight.start) if terms.daily else time
    fit_period(flights, terms)


def fit_period(flights: Records, terms: Terms) -> None:
    """Set the current period's budget and end from the terms."""
    flight = flights[0]
    account = flight.account
    account.budget = flight.period_base + terms.budget
    if account.budget - flight.period_base > terms.budget:
        account.budget = math.nextafter(account.budget, 0)
    flight.period_end = math.inf
    if terms.daily:
        flight.period_end = day_bounds(flight.period_start, terms.timezone)[1]
    elif terms.period:
        flight.period_end = flight.period_start + terms.period
    account.last_period = flight.period_end >= flight.end
    if not account.timed:
        # A period that begins past the horizon is expected to run in full.
        overrun = account.period_start >= flight.end
        account.horizon = flight.period_end if overrun else min(flight.period_end, flight.end)
    account.next_plan, flight.next_tick_time = 0, -math.inf


@hot_step
def tick_is_due(flight: Record, time: float, auctions: int) -> bool:
    return bool(time >= flight.next_tick_time or auctions >= flight.next_tick_auctions)


@hot_step
def value_won(account: Record) -> float:
    return float(account.reward + account.surplus * account.spend)


@subroutine(FLIGHT, float)
def tick(flight: Record, time: float) -> None:
    account, conversions = flight.account, flight.conversions
    time = max(time, flight.time)
    end = min(flight.period_end, flight.end) if account.timed else account.horizon
    spacing = (end - flight.period_start) / TICKS
    flight.next_tick_time, flight.next_tick_auctions = time + spacing, math.inf
    if account.timed:
        _forecast(flight, time, end, spacing)
    count_wins(conversions, flight.time, value_won(account) - flight.ticked_value)
    flight.time, flight.ticked_auctions, flight.ticked_value = time, account.auctions, value_won(account)
    cohort_end = time + conversions.width - (time - conversions.origin) % conversions.width
    flight.next_tick_time = min(flight.next_tick_time, cohort_end)
    if flight.learns_outcomes:
        _calibrate(flight, time)


@step
def _forecast(flight: Record, time: float, end: float, spacing: float) -> None:
    """Forecast the period's traffic again, which tells every strategy its horizon."""
    account, traffic = flight.account, flight.traffic
    if account.excluded:
        traffic.counted_to = time
    count_traffic(traffic, 0 if account.excluded else account.auctions - flight.ticked_auctions, time)
    left = forecast_traffic(traffic, end, min(spacing / 2, 60.0), account.ahead)
    account.horizon, account.hour = account.auctions + left + 1, int(time // HOUR) % WEEK
    # On thin traffic the clock ticks at every auction, which is too often to plan.
    account.next_plan = min(
        account.next_plan, account.auctions + int(min(account.auctions / 32, left / 32, 8))
    )
    account.hourly_auctions = traffic.rate[account.hour] * HOUR
    account.excluded = False
    for i in range(flight.excluded_count):
        account.excluded |= flight.excluded[i, 0] <= time < flight.excluded[i, 1]
    flight.next_tick_auctions = account.auctions + min(account.auctions / 4, max(left / 4, 16.0))
    flight.next_tick_time = min(flight.next_tick_time, (time // HOUR + 1) * HOUR)


@step
def _calibrate(flight: Record, time: float) -> None:
    account, conversions = flight.account, flight.conversions
    estimate_conversions(conversions, time, flight.excluded[: flight.excluded_count])
    projected = conversions.realised + conversions.expected
    margin = MARGIN_DEVIATIONS * unreported_error(
        conversions, conversions.expected + LAST_STRETCH * projected
    )
    account.calibration, account.next_plan = max(conversions.calibration, 1e-12), 0
    account.credit_in_doubt = account.credited + account.surplus * account.spend - (projected - margin)

"""From a flight's terms to the money and the time that its strategy is given just now."""

import math

from bidwell.engine.clock import FlightState, tick
from bidwell.engine.limits import limits_of
from bidwell.problem.periods import day_bounds
from bidwell.problem.schedule import HOUR, WEEK, WEEK_HOURS
from bidwell.problem.terms import Terms


def period_start_at(terms: Terms, time: float) -> float:
    if terms.daily:
        return max(day_bounds(time, terms.timezone)[0], terms.start or 0.0)
    return time - time % float(terms.period) if terms.period else terms.start or 0.0


def paced_start_at(terms: Terms, time: float) -> float:
    start = period_start_at(terms, time)
    return max(start, time - time % HOUR) if terms.even else start


def set_spans(state: FlightState, terms: Terms) -> None:
    """Set the ends of the flight, the period and the paced span, from their starts."""
    forecast, period, paced = state.account.forecast, state.period, state.paced
    state.end = terms.horizon or terms.end or 0.0
    if terms.daily:
        period.end = day_bounds(period.start, terms.timezone)[1]
    else:
        period.end = period.start + float(terms.period or math.inf)
    paced.end = min(period.end, (paced.start // HOUR + 1) * HOUR) if terms.even else period.end
    forecast.last_period = paced.end >= state.end
    if not terms.timed:
        # A period that begins past the horizon is expected to run in full.
        overrun = forecast.earlier_auctions >= state.end
        forecast.horizon = period.end if overrun else min(period.end, state.end)
    state.closed_share[:] = 0.0
    if not (hours := terms.open_hours).always_open:
        end = min(paced.end, state.end)
        last_week = hours.spans(max(paced.start, end - WEEK), end)
        if (closes := max((closes for _, closes in last_week), default=end)) < end:
            paced.end = closes
        forecast.last_period = hours.open_seconds(paced.end, state.end) == 0
        _set_closed_shares(state, terms)


def enter_window(state: FlightState, terms: Terms, opens: float) -> None:
    """Pass over the closed hours before `opens`, which say nothing of traffic."""
    if state.traffic.counted_to < opens:
        if (closed := terms.open_hours.window(state.traffic.counted_to)[1]) < opens:
            tick(state, closed)
        state.traffic.counted_to = opens
        state.clock.next_time = -math.inf
        _set_closed_shares(state, terms)


def _set_closed_shares(state: FlightState, terms: Terms) -> None:
    """For the week ahead. Hours are those of UTC, which some zones cut in two."""
    start = max(float(state.paced.start), float(state.traffic.counted_to))
    end = min(float(state.paced.end), (start // HOUR + WEEK_HOURS) * HOUR)
    spans = list(terms.open_hours.spans(start, end))
    for hour in range(int(start // HOUR), math.ceil(end / HOUR)) if spans else ():
        first, last = max(hour * HOUR, start), min((hour + 1) * HOUR, end)
        open_seconds = sum(max(min(closes, last) - max(opens, first), 0.0) for opens, closes in spans)
        state.closed_share[hour % WEEK_HOURS] = 1 - open_seconds / (last - first)


def set_money(state: FlightState, terms: Terms, guard: str) -> None:
    """Set the limits on spend in the period and the paced span, and have the strategy plan again."""
    period, paced = state.period, state.paced
    if not state.is_limit_given:
        budget = terms.day_budget(period.start, period.earlier_spend) if terms.daily else terms.budget
        limit = period.earlier_spend + budget
        limit = math.nextafter(limit, 0) if limit - period.earlier_spend > budget else limit
        state.period_limit = min(limit, terms.total_budget)
    limit = state.period_limit
    if terms.even:
        share = terms.open_hours.share(paced.start, paced.end, min(period.end, state.end))
        limit = min(limit, paced.earlier_spend + share * (limit - paced.earlier_spend))
    state.account.terms.budget = limit
    set_limits(state, terms, guard)
    state.account.forecast.replan_at = 0
    state.clock.next_time = -math.inf


def set_limits(state: FlightState, terms: Terms, guard: str) -> None:
    kept = state.account.terms
    kept.min_roi = terms.min_roi
    kept.hurdle = terms.hurdle
    kept.max_bid = terms.highest_cost
    kept.least_share = terms.least_share
    kept.surplus = terms.surplus
    kept.timed = terms.timed
    for row, given in enumerate(limits_of(terms, kept.budget, guard)):
        limit = state.account.limits[row]
        limit.enforced, limit.allowance, limit.spend_weight, limit.reward_weight = given
        limit.spend_weight *= 1 + state.margin
        limit.hurdle = limit.spend_weight + given.reward_weight * terms.surplus
        limit.value_weight = given.reward_weight * terms.least_share

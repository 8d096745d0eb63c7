"""One auction from start to finish. `Bidder`, `Pacer` and the replay loop all run these steps."""

import math

from bidwell.oracles.market.conversions import COHORTS, PRIOR_CONVERSIONS
from bidwell.oracles.market.traffic import HOUR
from bidwell.problem.auction import Auction, Result
from bidwell.problem.errors import InputError
from bidwell.problem.kernels import Record, Records, hot_step, new_state
from bidwell.problem.terms import Terms
from bidwell.strategies.engine.clock import FLIGHT, MOST_EXCLUDED, begin_period, fit_period, tick, tick_is_due
from bidwell.strategies.engine.guard import book, guard
from bidwell.strategies.engine.protocol import inform, propose

LONGEST_PATIENCE = 36 * HOUR


def new_flight(terms: Terms, guarded: str) -> Records:
    flights = new_state(FLIGHT)
    flight = flights[0]
    account, conversions = flight.account, flight.conversions
    account.guards_budget, account.guards_roi = guarded != "off", guarded == "on"
    account.timed, account.calibration, account.credit_in_doubt = terms.horizon is None, 1.0, -math.inf
    flight.start = flight.time = flight.period_start = flight.traffic.counted_to = terms.start or 0.0
    set_terms(flights, terms)
    begin_period(flights, terms, flight.start)

    length = flight.end - flight.start
    first_period = min(flight.period_end, flight.end) - flight.start
    conversions.origin = conversions.latest_report = flight.start
    conversions.width = conversions.delay_unit = min(length, 7 * first_period) / COHORTS
    conversions.patience = min(length / 5, LONGEST_PATIENCE if account.timed else 2 * first_period)
    conversions.calibration = conversions.prior_calibration = 1.0
    conversions.prior_conversions = PRIOR_CONVERSIONS
    # Until one arrives, take a conversion to be large: a fiftieth of what the budget must earn.
    conversions.prior_size = terms.budget * (terms.hurdle or 1.0) / 50
    return flights


def set_terms(flights: Records, terms: Terms) -> None:
    flight = flights[0]
    account = flight.account
    account.min_roi, account.hurdle = terms.min_roi, terms.hurdle
    account.max_bid, account.surplus = terms.highest_bid, terms.surplus
    flight.end = terms.horizon or terms.end
    fit_period(flights, terms)


def exclude(flights: Records, start: float, end: float) -> None:
    """Learn no lasting lesson from this range of time."""
    flight = flights[0]
    if not flight.account.timed:
        raise InputError("only a timed flight can exclude a range of time")
    if end <= start:
        raise InputError("an excluded range must end later than it starts")
    if flight.excluded_count == MOST_EXCLUDED:
        raise InputError(f"at most {MOST_EXCLUDED} ranges can be excluded: join neighbouring ones")
    flight.excluded[flight.excluded_count] = start, end
    flight.excluded_count += 1
    flight.next_tick_time, flight.conversions.longest_silence = -math.inf, 0.0


@hot_step
def keep_time(flight: Record, time: float) -> None:
    """Tell the flight when the next auction runs."""
    if tick_is_due(flight, time, flight.account.auctions):
        tick(flight, time)


@hot_step
def place(flight: Record, state: Record, auction: Auction, cap: float = math.inf) -> float:
    """The bid for one auction, behind the guard; 0 for none."""
    account = flight.account
    proposal = over_floor(propose(state, account, auction), auction)
    account.auctions += 1
    return over_floor(guard(account, auction.value, min(proposal, cap)), auction) if proposal > 0 else 0.0


@hot_step
def over_floor(bid: float, auction: Auction) -> float:
    return bid if bid >= auction.floor else 0.0


@hot_step
def settle(flight: Record, state: Record, auction: Auction, result: Result) -> None:
    book(flight.account, auction.value, auction.predicted, result.paid, result.won)
    inform(state, flight.account, auction, result)

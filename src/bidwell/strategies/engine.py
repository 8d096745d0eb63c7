"""One auction from start to finish. `Bidder` and the replay loop both run these steps."""

import math

import numpy as np

from bidwell.oracles.traffic import HOUR, TRAFFIC, count_traffic, forecast_traffic
from bidwell.problem.auction import ACCOUNT, Auction, Result
from bidwell.problem.kernels import Record, Records, fields, hot_step, kernel, new_state
from bidwell.problem.terms import Terms
from bidwell.strategies.guard import book, guard
from bidwell.strategies.protocol import inform, propose

TICKS = 500  # The traffic forecast is refreshed at least this often in a flight.

FLIGHT = fields(
    account=ACCOUNT,
    start=float,
    end=float,
    next_tick_time=float,
    next_tick_auctions=float,
    ticked_auctions=np.int64,
    traffic=TRAFFIC,
)


def new_flight(terms: Terms, guarded: str) -> Records:
    flights = new_state(FLIGHT)
    flights["account"]["guards_budget"] = guarded != "off"
    flights["account"]["guards_roi"] = guarded == "on"
    flights["traffic"]["counted_to"] = math.nan if terms.start is None else terms.start
    set_terms(flights, terms)
    return flights


def set_terms(flights: Records, terms: Terms) -> None:
    account = flights["account"]
    account["budget"], account["min_roi"], account["hurdle"] = terms.budget, terms.min_roi, terms.hurdle
    account["max_bid"], account["surplus"] = terms.highest_bid, terms.surplus
    if terms.horizon is None:
        flights["start"], flights["end"], flights["next_tick_time"] = terms.start, terms.end, -math.inf
    else:
        account["horizon"] = terms.horizon
        flights["start"], flights["end"] = -math.inf, math.inf
        flights["next_tick_time"] = flights["next_tick_auctions"] = math.inf


@hot_step
def keep_time(flight: Record, time: float) -> None:
    """Tell a timed flight when the next auction runs."""
    if time >= flight.next_tick_time or flight.account.auctions >= flight.next_tick_auctions:
        _tick(flight, time)


@hot_step
def place(flight: Record, state: Record, auction: Auction) -> float:
    """The bid for one auction, behind the guard; 0 for none."""
    account = flight.account
    proposal = propose(state, account, auction)
    account.auctions += 1
    if not proposal > 0:
        return 0.0
    bid = guard(account, auction.value, proposal)
    return bid if bid >= auction.floor else 0.0


@hot_step
def settle(flight: Record, state: Record, auction: Auction, result: Result) -> None:
    book(flight.account, auction.value, auction.predicted, result.paid, result.won)
    inform(state, flight.account, auction, result)


@kernel
def _tick(flight: Record, time: float) -> None:
    """Forecast the flight's traffic again, which tells every strategy its horizon."""
    account, spacing = flight.account, (flight.end - flight.start) / TICKS
    count_traffic(flight.traffic, account.auctions - flight.ticked_auctions, time)
    left = forecast_traffic(flight.traffic, flight.end, min(spacing / 2, 60.0))
    account.horizon = account.auctions + left + 1
    flight.ticked_auctions = account.auctions
    flight.next_tick_auctions = account.auctions + min(account.auctions / 4, max(left / 4, 16.0))
    flight.next_tick_time = min(time + spacing, (time // HOUR + 1) * HOUR)

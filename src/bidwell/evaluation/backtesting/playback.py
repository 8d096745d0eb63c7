"""A log as a market: the auction in each row, and what a bid on it would have met."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.engine.account import AccountState
from bidwell.engine.clock import FlightState
from bidwell.engine.requests import RequestColumns, request_at
from bidwell.jit.kernels import Floats, Index, hot_step, kernel
from bidwell.oracles.market.conversions import count_conversion
from bidwell.problem.auction import Mechanism, Request, Result, clear, pays_its_bid


class Exchange(NamedTuple):
    stated: Mechanism  # What the bidder is told.
    actual: Mechanism
    full_feedback: bool


class Pending(NamedTuple):
    """Conversions that are earned but not yet reported."""

    rows: Floats  # Time won, time reported, value.
    size: NDArray[np.int64]  # Of length one.


class Extras(NamedTuple):
    """What only some replays need. A column is empty if the log lacks it, as is `bids` unless kept."""

    time: Floats
    requests: RequestColumns
    outcome: Floats
    outcome_delay: Floats
    bids: Floats
    pending: Pending


@hot_step
def time_at(account: AccountState, extras: Extras, i: Index | int, earlier_auctions: int) -> float:
    return float(extras.time[i] if account.terms.timed else earlier_auctions)


@hot_step
def request_in(
    account: AccountState, value: Floats, extras: Extras | None, exchange: Exchange, i: Index | int
) -> Request:
    if extras is None:
        return request_at(account, value, None, exchange.stated, i)
    return request_at(account, value, extras.requests, exchange.stated, i)


@hot_step
def result_of(exchange: Exchange, bid: float, price: float) -> Result:
    """At what is said to be second price, a win's payment passes for its price."""
    share, paid = clear(exchange.actual, bid, price)
    won = share > 0
    told = paid if won & (not pays_its_bid(exchange.stated)) else math.nan
    return Result(bid, won, paid, price if exchange.full_feedback else told)


@hot_step
def earn_outcome(extras: Extras, i: Index | int, time: float) -> None:
    """Put the conversion of a win, if it has one, among those pending."""
    if len(extras.outcome) and extras.outcome[i] > 0:
        rows, row = extras.pending.rows, extras.pending.size[0]
        rows[row, 0] = time
        rows[row, 1] = time + (extras.outcome_delay[i] if len(extras.outcome_delay) else 0.0)
        rows[row, 2] = extras.outcome[i]
        extras.pending.size[0] += 1


@kernel
def report_conversions(flight: FlightState, rows: Floats, size: NDArray[np.int64], time: float) -> None:
    """Tell the flight of every conversion that has arrived by now."""
    kept = 0
    for row in range(size[0]):
        if rows[row, 1] <= time:
            count_conversion(flight.conversions, rows[row, 0], rows[row, 1], rows[row, 2])
        else:
            for column in range(rows.shape[1]):
                rows[kept, column] = rows[row, column]
            kept += 1
    size[0] = kept


@hot_step
def note_totals(flight: FlightState, totals: Floats) -> None:
    books = flight.account.books
    totals[0], totals[1], totals[2] = books.spend, books.reward, books.credited
    totals[3] = flight.conversions.realised

"""A bid that stays open until its result is known, and the kernels that open and close one."""

import dataclasses
import math

from bidwell.engine.account import AccountState
from bidwell.engine.clock import FlightState, tick, tick_is_due
from bidwell.engine.guard import book, hold, release
from bidwell.engine.protocol import revise
from bidwell.engine.reasons import BILLS_FOLLOW_BID, CAP, FLOOR, NO_VALUE, OUTSIDE_FLIGHT, STRATEGY
from bidwell.engine.slots import settle_slot, slot_draw
from bidwell.engine.steps import place
from bidwell.jit.kernels import brief_kernel, hot_step
from bidwell.jit.records import Record, Records
from bidwell.problem.auction import FIRST_PRICE, SECOND_PRICE, Request, Result, pays_its_bid

LAG_WINS = 32  # The lag of reports is averaged over about this many.


@dataclasses.dataclass(slots=True)
class Bid:
    """A bid, to hand back with its result. A `price` of 0.0 is no bid."""

    price: float
    reason: str  # The limit that set the price, or why there is no bid.
    id: int
    value: float  # As given, or else as learned.
    credited: float = dataclasses.field(repr=False)
    cost: float = dataclasses.field(repr=False)  # The price with fees.
    bidder_id: str = dataclasses.field(repr=False)
    time: float = dataclasses.field(repr=False)
    floor: float = dataclasses.field(repr=False)  # With fees.
    segment: int = dataclasses.field(repr=False)
    first_price: bool = dataclasses.field(repr=False)
    tokens: bytes = dataclasses.field(default=b"", repr=False)  # Its features, hashed.
    status: str = "open"
    price_known: bool = dataclasses.field(default=False, repr=False)
    # Where values are learned, as in `engine.valuing`:
    base: float = dataclasses.field(default=0.0, repr=False)
    score: float = dataclasses.field(default=0.0, repr=False)


@hot_step
def _request(credited: float, value: float, floor: float, segment: int, first_price: bool) -> Request:
    return Request(credited, value, floor, segment, FIRST_PRICE if first_price else SECOND_PRICE)


@brief_kernel
def open_bid(
    flights: Records[FlightState],
    states: Records[Record],
    value: float,
    floor: float,
    segment: int,
    first_price: bool,
    time: float,
    cap: float,
) -> tuple[float, int, float]:
    """The cost of the bid, the reason for it, and the value credited."""
    flight = flights[0]
    account = flight.account
    if account.terms.timed and not flight.start <= time <= flight.end:
        return 0.0, OUTSIDE_FLIGHT, value
    if tick_is_due(flight, time, account.books.auctions):
        tick(flight, time)
    credited = value * account.forecast.calibration
    request = _request(credited, value, floor, segment, first_price)
    cost, reason = place_and_hold(account, states[0], request, cap)
    return cost, reason, credited


@hot_step
def place_and_hold(account: AccountState, state: Record, request: Request, cap: float) -> tuple[float, int]:
    """The cost of the bid, and the reason for it."""
    cost, reason = place(account, state, request, cap)
    if cost > 0:
        hold(account, request.value, cost)
        if account.books.wins == 0 and not account.forecast.lag_is_known:
            account.forecast.blind_stake += cost
    if reason != STRATEGY:
        return cost, reason
    if cost == cap or cap < request.floor:
        return cost, CAP
    if cost == 0 and request.predicted == 0:
        return cost, NO_VALUE
    if cost <= request.floor > 0:
        return cost, FLOOR
    follows = account.diagnostics.bid_share[0] > 0 and not pays_its_bid(request.mechanism)
    return cost, BILLS_FOLLOW_BID if follows else account.diagnostics.paced_by


@brief_kernel
def close_bid(
    flights: Records[FlightState],
    states: Records[Record],
    value: float,
    floor: float,
    segment: int,
    first_price: bool,
    credited: float,
    cost: float,
    held: bool,
    share: float,
    paid: float,
    price: float,
    lag: int,
) -> None:
    """`share` is that of the value which was won: 0 for a loss."""
    account, won = flights[0].account, share > 0
    forecast, wins = account.forecast, account.books.wins
    if won or (wins == 0 and cost > 0):  # Losses stand in for wins until there is one.
        forecast.lag += (max(lag, 0) - forecast.lag) / min(wins + 1, LAG_WINS)
        forecast.lag_is_known = True
        forecast.blind_stake = 0.0
    if held:
        release(account, credited, cost)
    request = _request(credited, value, floor, segment, first_price)
    settle_slot(account, states[0], request, Result(cost, won, paid, price), share, slot_draw(account))


@brief_kernel
def revise_bid(
    flights: Records[FlightState],
    states: Records[Record],
    value: float,
    floor: float,
    segment: int,
    first_price: bool,
    credited: float,
    had_won: bool,
    result: Result,
) -> None:
    account = flights[0].account
    request = _request(credited, value, floor, segment, first_price)
    revise(states[0], account, request, Result(result.bid, had_won, result.bid * had_won, math.nan), result)


@brief_kernel
def free_hold(flights: Records[FlightState], credited: float, cost: float) -> None:
    release(flights[0].account, credited, cost)


@brief_kernel
def book_late_win(flights: Records[FlightState], credited: float, value: float, paid: float) -> None:
    book(flights[0].account, credited, value, paid, True)

"""A bid that stays open until its result is known, and the kernels that open and close one."""

import dataclasses
from typing import Any

from bidwell.problem.auction import Auction, Result
from bidwell.problem.kernels import Records, brief_kernel
from bidwell.strategies.engine.guard import book, hold, release
from bidwell.strategies.engine.steps import keep_time, place, settle

# The first four are a strategy's own choice, by the account's `paced_by`.
REASONS = (
    "strategy", "budget pace", "roi pace", "prices seen",
    "budget", "roi", "max_bid", "cap", "floor", "no value", "outside flight",
)  # fmt: skip
BUDGET, ROI, MAX_BID, CAP, FLOOR, NO_VALUE, OUTSIDE_FLIGHT = range(4, 11)


@dataclasses.dataclass(slots=True)
class Bid:
    """A bid, to hand back with its result. A `price` of 0.0 is no bid."""

    price: float
    reason: str  # The limit that set the price, or why there is no bid: one of `REASONS`.
    id: int
    value: float
    credited: float = dataclasses.field(repr=False)
    bidder_id: str = dataclasses.field(repr=False)
    time: float = dataclasses.field(repr=False)
    floor: float = dataclasses.field(repr=False)
    segment: int = dataclasses.field(repr=False)
    first_price: bool = dataclasses.field(repr=False)
    status: str = "open"
    price_known: bool = dataclasses.field(default=False, repr=False)


@brief_kernel
def open_bid(
    flights: Records,
    states: Any,
    value: float,
    floor: float,
    segment: int,
    first_price: bool,
    time: float,
    cap: float,
) -> tuple[float, int, float]:
    """The price, the reason for it, and the value credited."""
    flight = flights[0]
    account = flight.account
    if account.timed and not flight.start <= time <= flight.end:
        return 0.0, OUTSIDE_FLIGHT, value
    keep_time(flight, time)
    credited = value * account.calibration
    by_budget, by_roi, by_max_bid = account.cut_by_budget, account.cut_by_roi, account.cut_by_max_bid
    price = place(flight, states[0], Auction(credited, value, floor, segment, first_price), cap)
    if price > 0:
        hold(account, credited, price)

    reason = account.paced_by
    if account.cut_by_budget > by_budget:
        reason = BUDGET
    elif account.cut_by_roi > by_roi:
        reason = ROI
    elif account.cut_by_max_bid > by_max_bid:
        reason = MAX_BID
    elif price == cap or cap < floor:
        reason = CAP
    elif price == 0 and value == 0:
        reason = NO_VALUE
    elif price <= floor and floor > 0:
        reason = FLOOR
    return float(price), reason, float(credited)


@brief_kernel
def close_bid(
    flights: Records,
    states: Any,
    value: float,
    floor: float,
    segment: int,
    first_price: bool,
    credited: float,
    bid: float,
    held: bool,
    won: bool,
    paid: float,
    price: float,
) -> None:
    if held:
        release(flights[0].account, credited, bid)
    auction = Auction(credited, value, floor, segment, first_price)
    settle(flights[0], states[0], auction, Result(bid, won, paid, price))


@brief_kernel
def free_hold(flights: Records, credited: float, bid: float) -> None:
    release(flights[0].account, credited, bid)


@brief_kernel
def book_late_win(flights: Records, credited: float, value: float, paid: float) -> None:
    book(flights[0].account, credited, value, paid, True)

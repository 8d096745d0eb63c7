"""`Bidder`: one auction at a time, with any number of bids open."""

import dataclasses
import math
import threading
import time as clock
import uuid
from typing import Any

from bidwell.problem.auction import Auction, Result, segment_number
from bidwell.problem.errors import LARGEST_AMOUNT, InputError, check_choice, check_number
from bidwell.problem.kernels import Records, kernel
from bidwell.problem.terms import AUCTIONS, Terms, Time, to_seconds
from bidwell.strategies.engine import keep_time, new_flight, place, set_terms, settle
from bidwell.strategies.guard import hold, release
from bidwell.strategies.protocol import direct_call
from bidwell.strategies.registry import StrategyLike, choose


@dataclasses.dataclass(slots=True)
class Bid:
    """A bid, to hand back with its result. A `price` of 0.0 is no bid."""

    price: float
    id: int
    bidder_id: str = dataclasses.field(repr=False)
    value: float
    floor: float = dataclasses.field(repr=False)
    segment: int = dataclasses.field(repr=False)
    first_price: bool = dataclasses.field(repr=False)
    status: str = "open"


class Bidder:
    """Bids for the most reward within a budget and an ROI floor. Threads may share one.

    >>> bidder = Bidder(budget=100.0, horizon=10_000, min_roi=1.8)
    >>> bid = bidder.bid(value=0.61)
    >>> bid.price
    0.01
    >>> bidder.won(bid, paid=0.004)
    >>> bidder.spend, bidder.reward
    (0.004, 0.61)

    Args:
        budget: The most to spend. Values, prices and the budget are money per impression.
        horizon: The number of auctions expected. Or give `start` and `end`.
        start, end: When the flight runs: datetimes, ISO 8601 text or seconds since 1970.
        min_roi: The floor on reward / spend.
        auction: "second" or "first" price.
        objective: Reward is the "value" won, or the "surplus" of value over payment.
        max_bid: A hard cap on every bid.
        strategy: A name such as "pid:kp=0.1", or a class with the methods of `Strategy`.
    """

    def __init__(
        self,
        *,
        budget: float,
        horizon: int | None = None,
        start: Time | None = None,
        end: Time | None = None,
        min_roi: float = 0.0,
        auction: str = "second",
        objective: str = "value",
        max_bid: float | None = None,
        strategy: StrategyLike = "frontier",
    ) -> None:
        self.terms = Terms(
            budget=budget,
            min_roi=min_roi,
            auction=auction,
            objective=objective,
            max_bid=max_bid,
            horizon=horizon,
            start=None if start is None else to_seconds("start", start),
            end=None if end is None else to_seconds("end", end),
        )
        choice = choose(strategy)
        self._flights = new_flight(self.terms, choice.guard)
        self._states = choice.start(self.terms)
        like_auction = (self._flights, self._states, 0.0, 0.0, 0, False)
        self._place = direct_call(_place, *like_auction, 0.0)
        self._settle = direct_call(_settle, *like_auction, 0.0, False, False, 0.0, 0.0)
        self._id = uuid.uuid4().hex
        self._bids_made = 0
        self._open: dict[int, Bid] = {}
        self._lock = threading.Lock()

    def bid(
        self,
        value: float,
        *,
        time: Time | None = None,
        floor: float = 0.0,
        segment: str | int | None = None,
        auction: str | None = None,
    ) -> Bid:
        """Bid on one auction.

        Args:
            value: What a win is expected to be worth.
            time: When the auction runs, on a timed flight. By default, now.
            floor: The seller's lowest price.
            segment: A placement or exchange whose prices may differ from the rest.
            auction: "first" or "second", where this auction's rule is not the bidder's usual one.
        """
        value = _amount("value", value)
        floor = 0.0 if floor == 0 else _amount("floor", floor)
        if auction is not None:
            check_choice("auction", auction, AUCTIONS)
        first_price = (auction or self.terms.auction) == "first"
        seconds = clock.time() if time is None else to_seconds("time", time)
        number = 0 if segment is None else segment_number(str(segment))
        with self._lock:
            price = self._place(self._flights, self._states, value, floor, number, first_price, seconds)
            self._bids_made += 1
            bid = Bid(price, self._bids_made, self._id, value, floor, number, first_price)
            if price > 0:
                self._open[bid.id] = bid
        return bid

    def won(self, bid: Bid, paid: float | None = None, min_to_win: float | None = None) -> None:
        """Book a win, even for a bid reported lost. If `paid` is not known, it is booked at the bid."""
        self._check_own(bid)
        if bid.price == 0:
            raise InputError(f"bid {bid.id} was not placed (its price is 0), so it cannot win")
        payment = bid.price if paid is None else _amount("paid", paid)
        price = math.nan if min_to_win is None else _amount("min_to_win", min_to_win)
        if payment > bid.price or price > bid.price:
            name, amount = ("paid", payment) if payment > bid.price else ("min_to_win", price)
            raise InputError(f"{name} must be between 0 and the bid of {bid.price!r}, not {amount!r}")
        if paid is not None and not bid.first_price:
            price = payment
        self._close(bid, "won", payment, price)

    def lost(self, bid: Bid, min_to_win: float | None = None) -> None:
        """Free what a bid held. Call it for a "no bid" too, so that the bidder can learn the price."""
        self._check_own(bid)
        price = math.nan if min_to_win is None else _amount("min_to_win", min_to_win)
        # A bid that was high enough lost for another reason, which says nothing of the price.
        self._close(bid, "lost", 0.0, math.nan if price <= bid.price > 0 else price)

    def update(
        self,
        *,
        budget: float | None = None,
        min_roi: float | None = None,
        max_bid: float | None = None,
        horizon: int | None = None,
        end: Time | None = None,
    ) -> None:
        """Change the terms mid-flight. `budget` and `horizon` include what is already used."""
        changes: dict[str, Any] = {
            "budget": budget,
            "min_roi": min_roi,
            "max_bid": max_bid,
            "horizon": horizon,
        }
        changes["end"] = None if end is None else to_seconds("end", end)
        with self._lock:
            self.terms = dataclasses.replace(
                self.terms, **{k: v for k, v in changes.items() if v is not None}
            )
            set_terms(self._flights, self.terms)
            hurdle = self.terms.hurdle
            deficits = (max(hurdle * bid.price - bid.value, 0.0) for bid in self._open.values())
            self._flights["account"]["held_deficit"] = math.fsum(deficits)

    @property
    def spend(self) -> float:
        return self._total("spend")

    @property
    def reward(self) -> float:
        return self._total("reward")

    @property
    def held(self) -> float:
        """What the open bids would cost if all of them won."""
        return self._total("held")

    @property
    def roi(self) -> float | None:
        return self.reward / self.spend if self.spend else None

    @property
    def open_bids(self) -> list[Bid]:
        with self._lock:
            return list(self._open.values())

    def _total(self, name: str) -> float:
        return float(self._flights["account"][name][0])

    def _check_own(self, bid: Bid) -> None:
        if not isinstance(bid, Bid) or bid.bidder_id != self._id:
            raise InputError(f"bid must be one that this bidder's bid() returned, not {bid!r}")

    def _close(self, bid: Bid, status: str, paid: float, price: float) -> None:
        with self._lock:
            held = self._open.pop(bid.id, None) is not None
            if not held and bid.status in ("won", status):
                raise InputError(f"bid {bid.id} was already reported {bid.status}: report each result once")
            bid.status = status
            self._settle(
                self._flights, self._states, bid.value, bid.floor, bid.segment, bid.first_price,
                bid.price, held, status == "won", paid, price,
            )  # fmt: skip


def _amount(name: str, given: Any) -> float:
    usual = isinstance(given, float) and 0 < given <= LARGEST_AMOUNT
    return float(given) if usual else check_number(name, given) + 0.0


@kernel
def _place(
    flights: Records, states: Any, value: float, floor: float, segment: int, first_price: bool, time: float
) -> float:
    flight = flights[0]
    if not flight.start <= time <= flight.end:
        return 0.0
    keep_time(flight, time)
    price = place(flight, states[0], Auction(value, value, floor, segment, first_price))
    if price > 0:
        hold(flight.account, value, price)
    return float(price)


@kernel
def _settle(
    flights: Records,
    states: Any,
    value: float,
    floor: float,
    segment: int,
    first_price: bool,
    bid: float,
    held: bool,
    won: bool,
    paid: float,
    price: float,
) -> None:
    if held:
        release(flights[0].account, value, bid)
    auction = Auction(value, value, floor, segment, first_price)
    settle(flights[0], states[0], auction, Result(bid, won, paid, price))

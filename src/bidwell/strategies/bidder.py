"""`Bidder`: one auction at a time, with any number of bids open."""

import math
import time as clock
import uuid
from typing import Any

from bidwell.problem.auction import Auction, Result, segment_number
from bidwell.problem.errors import LARGEST_AMOUNT, InputError, check_choice, check_number
from bidwell.problem.subroutines import link
from bidwell.problem.terms import AUCTIONS, Time, to_seconds
from bidwell.strategies.bid import REASONS, book_late_win, close_bid, free_hold, open_bid
from bidwell.strategies.bid import Bid as Bid
from bidwell.strategies.campaign import Campaign
from bidwell.strategies.engine.clock import tick
from bidwell.strategies.engine.protocol import direct_call, revise


class Bidder(Campaign):
    """Bids for the most reward within a budget and an ROI floor. `Campaign` lists the settings.

    >>> bidder = Bidder(budget=100.0, horizon=10_000, min_roi=1.8)
    >>> bid = bidder.bid(value=0.61)
    >>> bid.price, bid.reason
    (0.01, 'prices seen')
    >>> bidder.won(bid, paid=0.004)
    >>> bidder.spend, bidder.reward
    (0.004, 0.61)
    """

    _kind = "bidder"

    def _prepare(self) -> None:
        self._id, self._bids_made = uuid.uuid4().hex, 0
        self._open: dict[int, Bid] = {}
        self._timed, self._first_price = self.terms.horizon is None, self.terms.auction == "first"
        link(tick)
        like_auction = (self._flights, self._states, 0.0, 0.0, 0, False)
        self._place = direct_call(open_bid, *like_auction, 0.0, 0.0)
        self._settle = direct_call(close_bid, *like_auction, 0.0, 0.0, False, False, 0.0, 0.0)

    def bid(
        self,
        value: float,
        *,
        time: Time | None = None,
        floor: float = 0.0,
        segment: str | int | None = None,
        auction: str | None = None,
        cap: float | None = None,
    ) -> Bid:
        """Bid on one auction.

        Args:
            value: What a win is expected to be worth.
            time: When the auction runs, on a timed flight. By default, now.
            floor: The seller's lowest price.
            segment: A placement or exchange whose prices may differ from the rest.
            auction: "first" or "second", where this auction's rule is not the bidder's usual one.
            cap: The most to bid on this auction.
        """
        if not (type(value) is float and 0.0 < value <= LARGEST_AMOUNT):
            value = _amount("value", value)
        floor = 0.0 if floor == 0.0 else _amount("floor", floor)
        cap = math.inf if cap is None else _amount("cap", cap)
        number = 0 if segment is None else segment_number(str(segment))
        first_price = self._first_price
        if auction is not None:
            check_choice("auction", auction, AUCTIONS)
            first_price = auction == "first"
        now = 0.0 if not self._timed else clock.time() if time is None else to_seconds("time", time)
        with self._lock:
            if not self._timed:
                now = float(self._bids_made)
            if now >= self._period_end:
                self._renew_budget(now)
            price, reason, credited = self._place(
                self._flights, self._states, value, floor, number, first_price, now, cap
            )
            self._bids_made = serial = self._bids_made + 1
            bid = Bid(
                price, REASONS[reason], serial, value, credited, self._id, now, floor, number, first_price
            )
            if price > 0.0:
                self._open[serial] = bid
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
        if type(bid) is not Bid or bid.bidder_id is not self._id:
            self._check_own(bid)
        price = math.nan if min_to_win is None else _amount("min_to_win", min_to_win)
        # A bid that was high enough lost for another reason, which says nothing of the price.
        self._close(bid, "lost", 0.0, math.nan if price <= bid.price > 0.0 else price)

    def revealed(self, bid: Bid, min_to_win: float) -> None:
        """Learn the price of an auction whose result was reported earlier, without it."""
        self._check_own(bid)
        price, won = _amount("min_to_win", min_to_win), bid.status == "won"
        if bid.status not in ("won", "lost"):
            raise InputError(f"bid {bid.id} is {bid.status}: pass min_to_win to won() or lost()")
        with self._lock:
            if not bid.price_known and (bid.price == 0 or won == (price <= bid.price)):
                self._revise(bid, won, Result(bid.price, won, 0.0, price))

    def withdraw(self, bid: Bid) -> None:
        """Free what a bid held if it was never sent. Nothing is learned from it."""
        self.release(bid, "withdrawn")

    def release(self, bid: Bid, status: str = "open") -> None:
        """Free what a bid holds, for a caller whose own ledger holds it. Its result may still be reported."""
        self._check_own(bid)
        with self._lock:
            opened = self._open.pop(bid.id, None)
            if opened is not None and self._close_twin(opened, bid, status):
                bid.status = status
                free_hold(self._flights, bid.credited, bid.price)

    def converted(
        self, bid: Bid | None, value: float, time: Time | None = None, *, won_at: Time | None = None
    ) -> None:
        """Report realised value for a bid that won, or for the auction at `won_at` if the bid is gone.

        On an untimed flight, `won_at` is the bid's `time`: the number of auctions before it.
        """
        if bid is None and won_at is not None:
            return self._count_conversion(value, to_seconds("won_at", won_at), time)
        self._check_own(bid)
        if bid is None or bid.price == 0:
            raise InputError("a bid that was not placed cannot convert")
        return self._count_conversion(value, bid.time, time)

    @property
    def held(self) -> float:
        """What the open bids would cost if all of them won."""
        return float(self._flight.account.held)

    @property
    def open_bids(self) -> list[Bid]:
        with self._lock:
            return list(self._open.values())

    def _check_own(self, bid: Any) -> None:
        if type(bid) is not Bid or bid.bidder_id != self._id:
            raise InputError(f"bid must be one that this bidder's bid() returned, not {bid!r}")

    def _close(self, bid: Bid, status: str, paid: float, price: float) -> None:
        with self._lock:
            opened = self._open.pop(bid.id, None)
            held = opened is bid or (opened is not None and self._close_twin(opened, bid, status))
            if not held and bid.status != "open":
                if bid.status in ("won", status):
                    raise InputError(
                        f"bid {bid.id} was already reported {bid.status}: report each result once"
                    )
                if status == "won":
                    book_late_win(self._flights, bid.credited, bid.value, paid)
                    if bid.status == "lost" and not bid.price_known:
                        self._revise(bid, False, Result(bid.price, True, paid, price))
            elif bid.reason != "outside flight":
                bid.status = status  # A strategy's own code may fail after the result is booked.
                self._settle(
                    self._flights, self._states, bid.value, bid.floor, bid.segment, bid.first_price,
                    bid.credited, bid.price, held, status == "won", paid, price,
                )  # fmt: skip
            bid.status, bid.price_known = status, price >= 0.0

    def _close_twin(self, opened: Bid, bid: Bid, status: str) -> bool:
        """Whether the open bid with this id is the same bid, as its copy in a loaded bidder is.

        It may be another: a bidder loaded from an older save gives out later ids again.
        """
        if (opened.price, opened.credited, opened.time) != (bid.price, bid.credited, bid.time):
            self._open[opened.id] = opened
            return False
        opened.status = status
        return True

    def _revise(self, bid: Bid, had_won: bool, result: Result) -> None:
        auction = Auction(bid.credited, bid.value, bid.floor, bid.segment, bid.first_price)
        revise(self._states, self._flight.account, auction, Result(bid.price, had_won, 0.0, math.nan), result)
        bid.price_known = result.price >= 0

    def _terms_changed(self) -> None:
        deficits = (max(self.terms.hurdle * bid.price - bid.credited, 0.0) for bid in self._open.values())
        self._flight.account.held_deficit = math.fsum(deficits)

    def _extra_state(self) -> dict[str, Any]:
        open_bids = [[getattr(bid, name) for name in Bid.__slots__] for bid in self._open.values()]
        return {"id": self._id, "bids_made": self._bids_made, "open_bids": open_bids}

    def _restore_extra_state(self, document: dict[str, Any]) -> None:
        self._id, self._bids_made = document["id"], document["bids_made"]
        self._open = {bid.id: bid for bid in (Bid(*saved) for saved in document["open_bids"])}


def _amount(name: str, given: Any) -> float:
    usual = isinstance(given, float) and 0.0 < given <= LARGEST_AMOUNT
    return float(given) if usual else check_number(name, given) + 0.0

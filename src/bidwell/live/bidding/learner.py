"""One campaign's `Bidder` in one worker. It paces the worker's share; the ledger keeps the promises."""

import msgspec
from msgspec import Struct

from bidwell.flights.bidder import Bid, Bidder
from bidwell.live.ledger.ledger import Lease
from bidwell.live.ledger.money import NANOS, from_nanos
from bidwell.live.ledger.notices import Notice
from bidwell.live.settings import CampaignSettings
from bidwell.logs.log import Log
from bidwell.problem.terms import LATEST_TIME

# Loss codes that say nothing of prices: a faulty bid, a blocked seat, a filtered creative.
NOT_PRICE = frozenset((*range(1, 100), *range(104, 500)))
BILLING_MEMORY = 1000.0  # Wins.
REPACE = 0.005  # Re-planning is worth its cost once the money left has moved by this share.


class Memory(Struct):
    """What a learner keeps beside its bidder."""

    auctions: int = 0
    billed_share: float = 1.0  # Of wins. The bidder counts them all, so its money is scaled to match.
    wins_closed: int = 0
    period: str = ""
    spend_before_period: float = 0.0


class Learner:
    def __init__(
        self,
        settings: CampaignSettings,
        now: float,
        saved: bytes | None = None,
        history: Log | None = None,
        auction: str = "second",
    ) -> None:
        if saved:
            self.memory, state = msgspec.msgpack.decode(saved, type=tuple[Memory, bytes])
            self.bidder = Bidder.from_bytes(state)
            for bid in self.bidder.open_bids:
                self.bidder.withdraw(bid)
        else:
            # It starts with its first auction, since time before that says nothing about traffic.
            self.memory = Memory()
            self.bidder = Bidder(
                budget=settings.amount or 1 / NANOS,
                start=now,
                end=min(settings.ends, LATEST_TIME),
                period="day" if settings.daily_budget is not None else None,
                timezone=settings.timezone,
                min_roi=settings.min_roi,
                objective=settings.objective,
                strategy=settings.strategy,
                history=history,
                auction=auction,  # Of the history. Each bid states its own.
            )
        self.calibration = self.bidder.calibration
        self.unsaved = False
        self.unbilled = 0.0  # Spend that the bidder has heard of, and the ledger has not.

    def to_bytes(self) -> bytes:
        self.unsaved = False
        return msgspec.msgpack.encode((self.memory, self.bidder.to_bytes()))

    def follow(self, settings: CampaignSettings, lease: Lease) -> None:
        """Aim at this worker's share of what the account has left."""
        bidder, memory, terms = self.bidder, self.memory, self.bidder.terms
        if memory.period != lease.period:
            memory.period, memory.spend_before_period = lease.period, bidder.spend
        left = lease.share * from_nanos(max(lease.unspent, 0)) / memory.billed_share
        budget = max(bidder.spend - memory.spend_before_period - self.unbilled + left, 1 / NANOS)
        end = max(min(settings.ends, LATEST_TIME), (terms.start or 0) + 1e-3)
        if abs(budget - terms.budget) > REPACE * left or (terms.min_roi, terms.end) != (
            settings.min_roi,
            end,
        ):
            bidder.update(budget=budget, min_roi=settings.min_roi, end=end)
        self.calibration = bidder.calibration

    def bid(self, value: float, floor: float, segment: str, auction: str, cap: float) -> Bid:
        self.memory.auctions += 1
        self.unsaved = True
        return self.bidder.bid(value, floor=floor, segment=segment or None, auction=auction, cap=cap)

    def won(self, bid: Bid, cost: int | None, quantity: float, min_to_win: int | None) -> float:
        """Learn from a win notice or a bill. Returns the spend that the bidder counted."""
        paid = None if cost is None else min(from_nanos(cost) / quantity, bid.price)
        price = None if min_to_win is None else from_nanos(min_to_win)
        self.bidder.won(bid, paid, price if price is not None and price <= bid.price else None)
        counted = bid.price if paid is None else paid
        self.unbilled += counted
        self.unsaved = True
        return counted

    def closed(self, counted: float, billed: bool) -> None:
        """A win got its bill, or never will."""
        memory = self.memory
        memory.wins_closed += 1
        change = (billed - memory.billed_share) / min(memory.wins_closed + 20, BILLING_MEMORY)
        memory.billed_share = max(memory.billed_share + change, 0.05)
        self.unbilled -= counted

    def lost(self, bid: Bid, notice: Notice | None = None) -> None:
        if notice is None or notice.loss_code not in NOT_PRICE:
            price = notice.min_to_win if notice else None
            self.bidder.lost(bid, None if price is None else from_nanos(price))
            self.unsaved = True

    def converted(self, revenue: int, won_at: float, now: float) -> None:
        self.bidder.converted(None, from_nanos(revenue) / self.memory.billed_share, now, won_at=won_at)
        self.unsaved = True


def rehearse(strategy: str) -> None:
    """Run every kernel of a strategy once, since compiling in an auction would miss it."""
    bidder = Bidder(budget=1.0, start=0, end=3600, strategy=strategy)
    for auction in ("first", "second"):
        bidder.withdraw(bidder.bid(1.0, time=0, auction=auction))
        bid = bidder.bid(1.0, time=0, auction=auction)
        bidder.lost(bid)
        if bid.price:
            bidder.won(bid, bid.price)
    bidder.converted(None, 1.0, 1, won_at=0)
    bidder.update(budget=2.0)

"""One campaign's `Bidder` in one worker. It paces the worker's share; the ledger keeps the promises."""

import msgspec
from msgspec import Struct

from bidwell.flights.bidder import Bid, Bidder
from bidwell.live.bidding.features import Context
from bidwell.live.ledger.leases import Lease
from bidwell.live.ledger.money import NANOS, from_nanos
from bidwell.live.settings import CampaignSettings
from bidwell.logs.log import Log
from bidwell.problem.errors import LARGEST_AMOUNT
from bidwell.problem.terms import LATEST_TIME

# Loss codes that say nothing of prices: a faulty bid, a blocked seat, a filtered creative.
NOT_PRICE = frozenset((*range(1, 100), *range(104, 500)))
REMEMBERED_WINS = 1000.0  # For the share that is billed.
PRIOR_BILLED_WINS = 20
LEAST_BILLED_SHARE = 0.05
REPLAN_SHARE = 0.005  # Planning again is worth its cost once the money left has moved by this share.


class Memory(Struct):
    """What a learner keeps beside its bidder. It is saved by field name."""

    auctions: int = 0
    billed_share: float = 1.0  # Of wins. The bidder counts them all, so its money is scaled to match.
    wins_closed: int = 0
    latest_time: float = 0.0
    largest_multiplier: float = 1.0  # Impressions in one imp.
    excluded: list[tuple[float, float]] = []
    constant_features: dict[str, str] | None = None  # Those that every auction so far has shared.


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
            self.memory = Memory(excluded=settings.excluded_ranges)
            if history is not None:  # It has learned weights for every feature.
                self.memory.constant_features = {}
            self.bidder = Bidder(
                budget=settings.amount or 1 / NANOS,
                start=now,
                end=min(settings.ends, LATEST_TIME),
                period="day" if settings.daily_budget is not None else None,
                timezone=settings.timezone,
                min_roi=settings.min_roi,
                objective=settings.objective,
                max_bid=self._max_bid(settings),
                strategy=settings.strategy,
                history=history,
                auction=auction,  # Of the history. Each bid states its own.
                delays=settings.shares_by_delay,
                exclude=settings.excluded_ranges,
            )
        self.calibration = self.bidder.calibration
        self.unsaved = False
        self._unbilled = 0.0  # Spend that the bidder has heard of, and the ledger has not.

    def to_bytes(self) -> bytes:
        self.unsaved = False
        return msgspec.msgpack.encode((self.memory, self.bidder.to_bytes()))

    def exclude(self, settings: CampaignSettings) -> None:
        """Apply the ranges that are new to it."""
        for start, end in settings.excluded_ranges:
            if (start, end) not in self.memory.excluded:
                self.bidder.exclude(start, end)
                self.memory.excluded.append((start, end))
                self.unsaved = True

    def follow(self, settings: CampaignSettings, lease: Lease) -> None:
        """Aim at this worker's share of what the account has left."""
        bidder = self.bidder
        memory = self.memory
        terms = bidder.terms
        end = max(min(settings.ends, LATEST_TIME), (terms.start or 0) + 1e-3)
        max_bid = self._max_bid(settings) or (terms.max_bid and LARGEST_AMOUNT)  # A cap cannot be removed.
        if (terms.min_roi, terms.end, terms.max_bid) != (settings.min_roi, end, max_bid):
            bidder.update(min_roi=settings.min_roi, end=end, max_bid=max_bid)
        unspent = lease.share * from_nanos(max(lease.unspent_nanos, 0)) / memory.billed_share
        left = max(unspent - self._unbilled, 0.0)
        if abs(left - bidder.left) > REPLAN_SHARE * unspent:
            bidder.pace_to(left)
        self.calibration = bidder.calibration

    def bid(self, value: float, now: float, floor: float, context: Context, auction: str, cap: float) -> Bid:
        self.memory.auctions += 1
        self.memory.latest_time = now
        self.unsaved = True
        segment = context.segment or None
        return self.bidder.bid(
            value,
            features=self._varied(context.known),
            time=now,
            floor=floor,
            segment=segment,
            auction=auction,
            cap=cap,
        )

    def won(self, bid: Bid, paid_nanos: int | None, share: float, min_to_win_nanos: int | None) -> float:
        """Learn from a win notice or a bill. Returns the spend that the bidder counted."""
        paid = None if paid_nanos is None else min(from_nanos(paid_nanos) / share, bid.price)
        price = None if min_to_win_nanos is None else from_nanos(min_to_win_nanos)
        self.bidder.won(bid, paid, price if price is not None and price <= bid.price else None)
        counted = bid.price if paid is None else paid
        self._unbilled += counted
        self.unsaved = True
        return counted

    def closed(self, counted: float, charged: bool) -> None:
        """A win has been charged to the budget, or never will be."""
        memory = self.memory
        memory.wins_closed += 1
        weight = 1 / min(memory.wins_closed + PRIOR_BILLED_WINS, REMEMBERED_WINS)
        memory.billed_share += weight * (charged - memory.billed_share)
        memory.billed_share = max(memory.billed_share, LEAST_BILLED_SHARE)
        self._unbilled -= counted

    def lost(self, bid: Bid, loss_code: int | None = None, min_to_win_nanos: int | None = None) -> None:
        if loss_code not in NOT_PRICE:
            self.bidder.lost(bid, None if min_to_win_nanos is None else from_nanos(min_to_win_nanos))
            self.unsaved = True

    def converted(self, value: float, won_at: float, now: float) -> None:
        """A bid from before this bidder began is none of its own."""
        if won_at >= (self.bidder.terms.start or 0):
            self.bidder.converted(None, value / self.memory.billed_share, now, won_at=won_at)
            self.unsaved = True

    def _varied(self, features: dict[str, str]) -> dict[str, str]:
        """A feature that has never varied says nothing of prices, and only adds to their uncertainty."""
        constant = self.memory.constant_features
        if constant is None or not constant.items() <= features.items():
            shared = features.items() if constant is None else features.items() & constant.items()
            constant = self.memory.constant_features = dict(shared)
        return (
            {name: text for name, text in features.items() if name not in constant} if constant else features
        )

    def _max_bid(self, settings: CampaignSettings) -> float | None:
        return settings.max_bid_cpm and settings.max_bid_cpm / 1000 * self.memory.largest_multiplier


def rehearse(strategy: str) -> None:
    """Run every kernel of a strategy once, since compiling in an auction would miss it."""
    bidder = Bidder(budget=1.0, start=0, end=3600, strategy=strategy)
    for auction in ("first", "second"):
        bidder.withdraw(bidder.bid(1.0, time=0, auction=auction))
        bid = bidder.bid(1.0, features={"size": "1x1"}, time=0, floor=1e-6, auction=auction)
        bidder.lost(bid)
        if bid.price:
            bidder.won(bid, bid.price)
    bidder.converted(None, 1.0, 1, won_at=0)
    bidder.update(budget=2.0)

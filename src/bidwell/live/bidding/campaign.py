"""A campaign as a worker runs it: its lease, its learner, and its offer for an imp."""

import logging
import math
from typing import Any

from msgspec import Struct

from bidwell.flights.bidder import Bid
from bidwell.live.bidding.learner import Learner
from bidwell.live.ledger.ledger import Lease, Ledger
from bidwell.live.ledger.money import LARGEST_CPM, NANOS, NANOS_PER_CPM, round_down, round_up
from bidwell.live.settings import CampaignSettings, Creative
from bidwell.problem.periods import day_bounds

LARGEST_VALUE = 1e8  # Of one auction, so that its nanos fit a ticket.
# The no-bid reason for each of a `Bid`'s reasons; the rest are "pacing".
NO_BID = {"floor": "floor", "budget": "budget", "roi": "roi", "no value": "no_value"}


class Rules(Struct, gc=False):
    """An imp's rules for one campaign, in the open auction or through a deal."""

    creative: Creative
    deal: str | None
    auction: str  # "first", "second", or "fixed" at the floor.
    floor: int  # Nanos for one impression, in the bid's currency.
    multiplier: float
    currency: str
    rate: float


class Offer(Struct, gc=False):
    """A campaign's answer to an imp, and later what came of it."""

    lease: Lease
    learner: Learner
    rules: Rules
    segment: str
    bid: Bid
    value: int  # As credited.
    price: int = 0
    cost: int = 0
    reason: str = ""  # Why there is no price.
    counted: float | None = None  # The spend that the learner has counted.
    min_to_win: int | None = None
    closed: bool = False


class Campaign:
    def __init__(self, settings: CampaignSettings) -> None:
        self.id = settings.id
        self.lease: Lease | None = None
        self.learner: Learner | None = None
        self.failed = False
        self.saved_at = 0.0
        self.configure(settings)

    def carries_over(self, settings: CampaignSettings) -> bool:
        """Whether its learner suits new settings. One that has not bid is cheap to make again for them."""
        has_bid = self.learner is not None and self.learner.memory.auctions > 0
        return has_bid and method_of(settings) == method_of(self.settings)

    def configure(self, settings: CampaignSettings) -> None:
        self.settings: CampaignSettings = settings
        self.value_function = settings.value_function()
        self.changes_at = -math.inf

    def keep_time(self, ledger: Ledger, now: float) -> None:
        """Take the lease for this moment, if any: a flight starts and ends, and a daily budget renews."""
        settings, state = self.settings, self.settings.state(now)
        if self.lease:
            ledger.give_up(self.lease)
        self.lease, self.changes_at = None, settings.starts if state == "waiting" else math.inf
        if state == "running":
            self.lease = ledger.lease(self.id, settings.period(now), settings.hurdle)
            midnight = day_bounds(now, settings.timezone)[1] if self.lease.period else math.inf
            self.changes_at = min(settings.ends, midnight)

    def value_cpm(self, request: dict[str, Any], place: int) -> float | None:
        """What the user's function says an imp is worth; None if it fails."""
        assert self.value_function
        try:
            value = self.value_function(request, request["imp"][place])
            if isinstance(value, str) or not 0 <= (value := float(value or 0)) <= LARGEST_CPM:
                raise ValueError(f"a value must be a CPM of at least 0, not {value!r}")
        except (Exception, SystemExit):
            if not self.failed:
                message = "The value function of %r failed. Further failures are only counted."
                logging.getLogger("bidwell").exception(message, self.id)
            self.failed = True
            return None
        return value

    def offer(self, lease: Lease, value_cpm: float, rules: Rules, segment: str, now: float) -> Offer:
        if (learner := self.learner) is None:
            learner = self.learner = Learner(self.settings, now)
            learner.follow(self.settings, lease)
        value = min(value_cpm / 1000 * rules.multiplier, LARGEST_VALUE)
        scale = rules.multiplier * rules.rate  # From a price to a cost.
        highest = round_down(
            min(self.settings.max_bid_cpm * rules.multiplier, LARGEST_CPM * scale) * NANOS_PER_CPM
        )
        expected = round_down(value * learner.calibration * NANOS)
        cap = min(lease.cap(expected), highest)
        auction = "first" if rules.auction == "first" else "second"
        bid = learner.bid(value, rules.floor * scale / NANOS, segment, auction, cap / NANOS)
        credited = round_down(min(bid.credited, LARGEST_VALUE) * NANOS)
        lease.traffic += 1
        if credited > lease.largest:
            lease.largest = credited
        if credited != expected:
            cap = min(lease.cap(credited), highest)

        price = min(round_down(bid.price * NANOS / scale), int(cap / scale))
        if rules.auction == "fixed" and price >= rules.floor:
            price = rules.floor
        cost = min(round_up(price * scale), cap)
        offer = Offer(lease, learner, rules, segment, bid, credited)
        if cost > 0 and price >= rules.floor:
            offer.price, offer.cost = price, cost
        elif lease.money - lease.held < max(rules.floor * scale, 1) <= credited:
            offer.reason = "budget"
        else:
            offer.reason = NO_BID.get(bid.reason, "floor" if rules.floor else "pacing")
        return offer

    def test_price(self, value_cpm: float, rules: Rules) -> int:
        """A bid for a test request, which must leave no trace: the value, as far as the limits allow."""
        cpm = min(value_cpm / max(self.settings.hurdle, 1.0), self.settings.max_bid_cpm)
        price = round_down(min(cpm / rules.rate, LARGEST_CPM) * NANOS_PER_CPM)
        return 0 if price < rules.floor else rules.floor if rules.auction == "fixed" else price


def method_of(settings: CampaignSettings) -> str:
    """What must stay the same for a campaign to keep what it has learned."""
    return f"{settings.strategy} for {settings.objective}"

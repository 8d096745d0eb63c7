"""A campaign as a worker runs it: its lease, its learner, and its offer for an imp."""

import logging
import math
from typing import Any

from msgspec import Struct

from bidwell.flights.bidder import Bid
from bidwell.live.bidding.features import Context
from bidwell.live.bidding.learner import Learner
from bidwell.live.bidding.rules import Rules
from bidwell.live.ledger.leases import Lease
from bidwell.live.ledger.ledger import Ledger
from bidwell.live.ledger.money import LARGEST_CPM, NANOS, NANOS_PER_CPM, round_down, round_up
from bidwell.live.settings import CampaignSettings
from bidwell.problem.periods import day_bounds

LARGEST_VALUE = 1e8  # Of one auction, so that its nanos fit a ticket.
LARGEST_PRICE_NANOS = LARGEST_CPM * NANOS_PER_CPM
WRONG_CLOCK_SECONDS = 600.0  # A learner this far in the future has lived by a wrong clock.
# The no-bid reason for each of a `Bid`'s reasons; the rest are "pacing".
NO_BID = {"floor": "floor", "budget": "budget", "roi": "roi", "no value": "no_value"}


class Offer(Struct, gc=False):
    """A campaign's answer to an imp, and later what came of it."""

    lease: Lease
    learner: Learner
    rules: Rules
    context: Context
    bid: Bid
    value_nanos: int  # As credited.
    price_nanos: int = 0
    cost_nanos: int = 0
    reason: str = ""  # Why there is no price.
    counted: float | None = None  # The spend that the learner has counted.
    min_to_win_nanos: int | None = None
    loss_code: int | None = None
    given_up_as: int = 0  # The bid's serial, once it is taken for lost.


class Campaign:
    def __init__(self, settings: CampaignSettings) -> None:
        self.id = settings.id
        self.lease: Lease | None = None
        self.learner: Learner | None = None
        self.saved_at_uptime = -math.inf
        self._value_failed = False
        self.configure(settings)

    def carries_over(self, settings: CampaignSettings) -> bool:
        """Whether its learner suits new settings. One that has not bid is cheap to make again for them."""
        has_bid = self.learner is not None and self.learner.memory.auctions > 0
        return has_bid and method_of(settings) == method_of(self.settings)

    def configure(self, settings: CampaignSettings) -> None:
        self.settings: CampaignSettings = settings
        self.value_function = settings.value_function()
        self.changes_at = -math.inf
        self._worth_per_value = settings.cost_per_action or 1.0
        self._max_bid_nanos = settings.max_bid_cpm and settings.max_bid_cpm * NANOS_PER_CPM

    def keep_time(self, ledger: Ledger, now: float) -> None:
        """Take the lease for this moment, if any: a flight starts and ends, and a daily budget renews."""
        settings = self.settings
        state = settings.state(now)
        if self.learner and self.learner.memory.latest_time > now + WRONG_CLOCK_SECONDS:
            self.learner = None
        if self.lease:
            ledger.give_up(self.lease)
        self.lease = None
        self.changes_at = settings.starts if state == "waiting" else math.inf
        if state == "running":
            self.lease = ledger.lease(self.id, settings.period(now), settings.hurdle)
            midnight = day_bounds(now, settings.timezone)[1] if self.lease.period else math.inf
            self.changes_at = min(settings.ends, midnight)

    def value_cpm(self, request: dict[str, Any], position: int) -> float | None:
        """What the user's function says an imp is worth; None if it fails."""
        assert self.value_function
        try:
            value = self.value_function(request, request["imp"][position])
            if isinstance(value, str) or not 0 <= (value := float(value or 0)) <= LARGEST_CPM:
                raise ValueError(f"a value must be a CPM of at least 0, not {value!r}")
        except (Exception, SystemExit):
            if not self._value_failed:
                message = "The value function of %r failed. Further failures are only counted."
                logging.getLogger("bidwell").exception(message, self.id)
            self._value_failed = True
            return None
        return value

    def offer(self, lease: Lease, value_cpm: float, rules: Rules, context: Context, now: float) -> Offer:
        if (learner := self.learner) is None:
            learner = self.learner = Learner(self.settings, now)
            learner.follow(self.settings, lease)
        if rules.multiplier > learner.memory.largest_multiplier:
            learner.memory.largest_multiplier = rules.multiplier
            learner.follow(self.settings, lease)
        value = min(value_cpm / 1000 * rules.multiplier, LARGEST_VALUE)
        scale = rules.multiplier * rules.rate  # From a price to a cost.
        expected = value * learner.calibration
        value_nanos, highest_nanos = self._limits(expected, rules.multiplier, scale)
        cap_nanos = lease.cap_nanos(value_nanos, highest_nanos)
        bid = learner.bid(
            value, now, rules.floor_nanos * scale / NANOS, context, rules.bid_as, cap_nanos / NANOS
        )
        if bid.credited != expected:
            value_nanos, highest_nanos = self._limits(bid.credited, rules.multiplier, scale)
            cap_nanos = lease.cap_nanos(value_nanos, highest_nanos)
        lease.traffic += 1
        if value_nanos * self._worth_per_value > lease.largest_bid_nanos:  # So that claims ask for enough.
            lease.largest_bid_nanos = int(value_nanos * self._worth_per_value)

        allowed_nanos = bid.price * NANOS if bid.price * NANOS < cap_nanos else cap_nanos
        if scale == rules.price_step_nanos == 1 and rules.auction != "fixed":
            price_nanos = cost_nanos = round_down(allowed_nanos)
        else:
            price_nanos = rules.price_within(allowed_nanos)
            cost_nanos = min(round_up(price_nanos * scale), cap_nanos)
        if cost_nanos > 0 and price_nanos >= rules.floor_nanos:
            return Offer(lease, learner, rules, context, bid, value_nanos, price_nanos, cost_nanos)

        reason = NO_BID.get(bid.reason, "floor" if rules.floor_nanos else "pacing")
        least_cost_nanos = max(rules.floor_nanos, rules.price_step_nanos) * scale
        if lease.money_nanos - lease.held_nanos < least_cost_nanos <= highest_nanos:
            reason = "budget"
        return Offer(lease, learner, rules, context, bid, value_nanos, reason=reason)

    def test_price_nanos(self, value_cpm: float, rules: Rules) -> int:
        """A bid for a test request, which must leave no trace: the value, as far as the limits allow."""
        settings = self.settings
        cpm = settings.max_bid_cpm or LARGEST_CPM
        if settings.goal == "revenue":
            cpm = min(cpm, value_cpm / max(settings.hurdle, 1.0))
        elif settings.cost_per_action:
            cpm = min(cpm, value_cpm * settings.cost_per_action)
        price_nanos = round_down(min(cpm / rules.rate, LARGEST_CPM) * NANOS_PER_CPM)
        if price_nanos < rules.floor_nanos:
            return 0
        return rules.floor_nanos if rules.auction == "fixed" else price_nanos

    def _limits(self, value: float, multiplier: float, scale: float) -> tuple[int, int]:
        """The value in nanos, and the most that a bid may cost: `max_bid_cpm`, or else its worth in money."""
        value_nanos = round_down((value if value < LARGEST_VALUE else LARGEST_VALUE) * NANOS)
        highest = (
            self._max_bid_nanos * multiplier if self._max_bid_nanos else value_nanos * self._worth_per_value
        )
        largest = LARGEST_PRICE_NANOS * scale
        return value_nanos, round_down(highest if highest < largest else largest)


def method_of(settings: CampaignSettings) -> str:
    """What must stay the same for a campaign to keep what it has learned."""
    delays = f" with delays {settings.shares_by_delay}" if settings.delays else ""
    return f"{settings.strategy} for {settings.objective}{delays}"

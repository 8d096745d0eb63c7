"""From a bid request to its response. Nothing here waits for the store."""

import time
from collections.abc import Mapping
from typing import Any

import msgspec

from bidwell.live.bidding import openrtb
from bidwell.live.bidding.campaign import Campaign, Offer, Rules
from bidwell.live.bidding.markup import Placed
from bidwell.live.bidding.matching import Index, host_of
from bidwell.live.bidding.openrtb import BidRequest, Deal, Imp
from bidwell.live.bidding.results import Results
from bidwell.live.ledger.ledger import MOST_OPEN, Ledger
from bidwell.live.ledger.money import NANOS_PER_CPM, deficit, round_up
from bidwell.live.ledger.tickets import Ticket
from bidwell.live.metrics import Metrics
from bidwell.live.settings import Creative, Settings

# However many campaigns want an imp, a few take turns to compete for it. The highest offer is sent.
CONTENDERS, MOST_ASKED = 3, 12
CROWD = 16  # Creatives.
LEAST_MULTIPLIER = 1e-6
AUCTIONS = {openrtb.FIRST_PRICE: "first", openrtb.SECOND_PRICE: "second"}


class Call(msgspec.Struct, gc=False):
    """A request on its way to an answer."""

    request: BidRequest
    body: bytes
    now: float
    deadline: float
    segment: str
    creatives: int = 0  # Those that suit the request.
    reason: str = ""  # Why there are none.
    currency: str | None = None  # Of the response, once it has a bid.
    whole: dict[str, Any] | None = None


class Bidding:
    def __init__(
        self,
        settings: Settings,
        campaigns: Mapping[str, Campaign],
        ledger: Ledger,
        results: Results,
        metrics: Metrics,
    ) -> None:
        self._settings, self._exchange, self._campaigns = settings, settings.exchange, campaigns
        self._ledger, self._results, self._metrics = ledger, results, metrics
        self._index = Index(settings.campaigns, settings.exchange.seat)
        self._rates = {(pair[4:], pair[:3]): 1 / rate for pair, rate in settings.rates.items()}
        self._rates |= {(pair[:3], pair[4:]): rate for pair, rate in settings.rates.items()}
        self._running = self._waiting_turn = 0
        self._changes_at = 0.0

    def keep_time(self, now: float) -> None:
        if now < self._changes_at:
            return
        self._running = 0
        for campaign in self._campaigns.values():
            if now >= campaign.changes_at:
                campaign.keep_time(self._ledger, now)
            if campaign.lease:
                self._running |= self._index.of_campaign[campaign.id]
        self._changes_at = min((each.changes_at for each in self._campaigns.values()), default=float("inf"))

    def match(self, request: BidRequest, body: bytes, now: float) -> Call:
        self.keep_time(now)
        site = host_of(request.site.domain or request.site.page or "") if request.site else ""
        app = (request.app.bundle or "")[:300] if request.app else ""
        deadline = now + (request.tmax - self._exchange.network_ms) / 1000 if request.tmax else float("inf")
        call = Call(request, body, now, deadline, f"app:{app}" if app else site and f"site:{site}")
        call.creatives, call.reason = self._candidates(call, site, app)
        return call

    def bid(self, call: Call, hurried: bool) -> list[Placed]:
        """Bid on a call that was matched just now. In a hurry, a crowd of campaigns only takes turns."""
        bids = []
        for place, imp in enumerate(call.request.imp):
            outcome = self._bid(call, place, imp, hurried) if call.creatives else call.reason
            if isinstance(outcome, str):
                self._metrics.count("no_bids", outcome)
            else:
                self._metrics.count("bids")
                bids.append(outcome)
        return bids

    def _candidates(self, call: Call, site: str, app: str) -> tuple[int, str]:
        """The creatives that suit a request, and the reason if there are none."""
        ledger = self._ledger
        if call.now >= ledger.bids_until:
            return 0, "store_down"
        if call.now >= call.deadline:
            return 0, "tmax"
        if len(ledger.open) + len(ledger.won) >= MOST_OPEN:
            return 0, "too_many_open"
        if not self._running:
            return 0, "no_campaign"
        if not (creatives := self._running & self._index.targeting(call.request, site, app)):
            return 0, "targeting"
        return creatives & self._index.unblocked(call.request), "blocked"

    def _bid(self, call: Call, place: int, imp: Imp, hurried: bool) -> Placed | str:
        """The bid for one imp, or the reason for none."""
        index = self._index
        if not (creatives := call.creatives & index.fitting(imp)):
            return "format"
        deals, in_any_deal = [], 0
        if imp.pmp:
            for deal in imp.pmp.deals or ():
                if in_deal := index.in_deal(deal) & ~in_any_deal:
                    deals.append((deal, in_deal))
                    in_any_deal |= in_deal
            if imp.pmp.private_auction and not (creatives := creatives & in_any_deal):
                return "deal"

        best, reason, offers = None, "", 0
        contenders = 1 if hurried and creatives.bit_count() > CROWD else CONTENDERS
        for _ in range(MOST_ASKED):
            bit = self._next_turn(creatives)
            name, creative = index.creatives[bit.bit_length() - 1]
            through = next(deal for deal, in_deal in deals if in_deal & bit) if in_any_deal & bit else None
            outcome = self._ask(call, place, self._campaigns[name], creative, through)
            if isinstance(outcome, Placed):
                return outcome
            if isinstance(outcome, str):
                reason = outcome
            else:
                offers += 1
                if best is None or outcome.cost > best.cost:
                    best, outcome = outcome, best
                if outcome:
                    self._results.unsent(outcome)
            creatives &= ~index.of_campaign[name]
            if not creatives or offers == contenders:
                break
        return self._place(call, imp, best) if best else reason

    def _next_turn(self, creatives: int) -> int:
        if not creatives & self._waiting_turn:
            self._waiting_turn |= creatives
        waiting = creatives & self._waiting_turn
        bit = waiting & -waiting
        self._waiting_turn ^= bit
        return bit

    def _ask(
        self, call: Call, place: int, campaign: Campaign, creative: Creative, deal: Deal | None
    ) -> Offer | Placed | str:
        """A campaign's offer, its finished bid on a test request, or its reason for neither."""
        imp, value_cpm = call.request.imp[place], campaign.settings.value_cpm
        if isinstance(rules := self._rules(call, imp, campaign.settings.currency, creative, deal), str):
            return rules
        if value_cpm is None:
            if time.time() >= call.deadline:
                return "tmax"
            try:
                call.whole = call.whole or openrtb.read_whole(call.body)
            except ValueError:
                return "value_error"
            if not (value_cpm := campaign.value_cpm(call.whole, place)):
                return "value_error" if value_cpm is None else "no_value"
        if call.request.test and not self._settings.shadow:
            if not (price := campaign.test_price(value_cpm, rules)):
                return "floor"
            call.currency = rules.currency
            ticket = Ticket(0, 0, campaign.id, "", 0, 0, 0, price, 1.0, 1.0, 0, 0, 0)
            return Placed(imp.id, rules, ticket)
        if call.request.test:
            return "shadow"
        if not campaign.lease or campaign.lease.unspent <= 0:  # Spent, or not yet granted.
            return "budget"
        offer = campaign.offer(campaign.lease, value_cpm, rules, call.segment, call.now)
        if offer.price:
            return offer
        self._results.unsent(offer)
        return offer.reason

    def _rules(self, call: Call, imp: Imp, own: str, creative: Creative, deal: Deal | None) -> Rules | str:
        request = call.request
        currency, rate = call.currency or own, 1.0
        if request.cur and not call.currency and own not in request.cur:
            allowed = [request.cur] if isinstance(request.cur, str) else request.cur[:32]
            currency = next((other for other in allowed if (other, own) in self._rates), "")
        if currency != own and not (rate := self._rates.get((currency, own), 0.0)):
            return "currency"

        priced = deal or imp
        floor, floor_currency = priced.bidfloor or 0.0, priced.bidfloorcur or "USD"
        if creative.type == "video" and creative.duration and (timed := deal or imp.video):
            floor = max(floor, timed.duration_floor(creative.duration))
        if floor > 0 and floor_currency != currency:
            if not (floor_rate := 1.0 if floor_currency == own else self._rates.get((floor_currency, own))):
                return "currency"
            floor *= floor_rate / rate

        if (multiplier := imp.qty.multiplier if imp.qty else 1.0) < LEAST_MULTIPLIER:
            return "no_value"
        at = (deal and deal.at) or request.at
        # Under an exchange's own rule a win may cost its whole bid, as at first price.
        auction = AUCTIONS.get(at, "first") if at else self._exchange.auction
        if deal and deal.at == openrtb.FIXED_PRICE:
            auction = "fixed"
        floor_nanos = round_up(floor * NANOS_PER_CPM) if floor > 0 else 0
        return Rules(creative, deal.id if deal else None, auction, floor_nanos, multiplier, currency, rate)

    def _place(self, call: Call, imp: Imp, offer: Offer) -> Placed | str:
        # The ledger holds it from here. Saving and re-pacing take longer with each bid that the bidder holds.
        offer.learner.bidder.release(offer.bid)
        if self._settings.shadow:
            self._results.unknown(offer)
            return "shadow"
        if time.time() >= call.deadline:
            return "tmax"
        ledger, lease, rules, now = self._ledger, offer.lease, offer.rules, call.now
        ticket = Ticket(
            ledger.worker, 0, lease.campaign, lease.period,
            now, now + self._exchange.win_seconds, now + self._exchange.bill_seconds,
            offer.price, rules.multiplier, rules.rate,
            offer.cost, offer.value, deficit(offer.cost, offer.value, lease.hurdle),
        )  # fmt: skip
        ledger.reserve(lease, ticket, offer)
        call.currency = rules.currency
        return Placed(imp.id, rules, ticket)

"""From one exchange's bid requests to their bids. Nothing here waits for the store."""

from functools import partial, reduce
from operator import or_

from bidwell.live.bidding import google
from bidwell.live.bidding.arms import Offer
from bidwell.live.bidding.call import Call
from bidwell.live.bidding.features import context_of, origin_of
from bidwell.live.bidding.internal_auction import InternalAuction
from bidwell.live.bidding.matching import OPEN_AUCTION, dsa_terms, seller_lists
from bidwell.live.bidding.memo import Memo
from bidwell.live.bidding.openrtb import Imp
from bidwell.live.bidding.placing import Placer
from bidwell.live.bidding.privacy import Privacy
from bidwell.live.bidding.rules import Rulebook
from bidwell.live.bidding.state import WorkerState
from bidwell.live.clock import uptime
from bidwell.live.settings import Exchange

MOST_HOLDS = 1_000_000
HURRY_FROM = 8  # Requests that are waiting together.


class Bidding:
    def __init__(self, exchange: Exchange, worker: WorkerState) -> None:
        settings = worker.settings
        self._exchange = exchange
        self._worker = worker
        self._roster = worker.roster
        self._index = worker.roster.index
        self._usable = self._index.usable_on(exchange)
        self._seat = exchange.seat_id
        self._targeting = Memo(self._index.targeting)
        self._blocking = Memo(self._index.blocking)
        self._unblocked = Memo(partial(self._index.unblocked, seat=self._seat))
        self._fitting = Memo(partial(self._index.fitting, exchange=exchange))
        self._is_google = exchange.is_google
        self._privacy = Privacy(worker.tokens.user_key(), exchange.name, settings.tcf_vendor_id)
        self._rulebook = Rulebook(exchange, settings.rates)
        self.placer = Placer(worker)
        self._auction = InternalAuction(exchange, self._rulebook, self.placer, worker)

    def bid(self, calls: list[Call]) -> None:
        """Fill in the `bids` of calls that arrived together."""
        worker, now = self._worker, uptime()
        ledger_time = now + worker.clock.ledger_offset
        calendar_time = now + worker.clock.calendar_offset
        self._roster.keep_time(calendar_time)
        running, reason = self._running(ledger_time)
        hurried = len(calls) >= HURRY_FROM
        for call in calls:
            call.ledger_time = ledger_time
            call.calendar_time = calendar_time
            try:
                if running and now < call.deadline_uptime:
                    self._bid_on_request(call, running, hurried)
                else:
                    self._pass(call, reason or "tmax")
            except Exception:  # A strategy may be a user's own code.
                worker.metrics.fault()
                worker.metrics.count("no_bids", "error")

    def _running(self, ledger_time: float) -> tuple[int, str]:
        """The creatives that may bid here now, and the reason if there are none."""
        ledger = self._worker.ledger
        if not ledger.bids_from <= ledger_time < ledger.bids_until:
            return 0, "store_down"
        if ledger.hold_count >= MOST_HOLDS:
            return 0, "too_many_open"
        running = self._roster.running & self._usable
        return running, "" if running else "no_campaign"

    def _pass(self, call: Call, reason: str, running: int = 0, targeted: int = 0) -> None:
        imps = len(call.request.imp)
        self._worker.funnel.matched[self._index, running, targeted, 0, 0, 0] += imps
        self._worker.metrics.count("no_bids", reason, imps)

    def _bid_on_request(self, call: Call, running: int, hurried: bool) -> None:
        index, request = self._index, call.request
        targeted = running & self._targeting[call.place]
        # A reseller may state its network's domain, so the page's own host is checked too.
        if index.blocks_sites and request.site and request.site.page:
            targeted &= ~self._blocking[origin_of(request.site.page)]
        if targeted & index.need_visitor:
            call.visitor = self._privacy.visitor(request, call.place.country)
        if targeted & index.target_visitors:
            targeted &= index.for_visitor(call.visitor, request, call.place)
        if not (allowed := targeted and targeted & self._unblocked[seller_lists(request)]):
            self._pass(call, "blocked" if targeted else "targeting", running, targeted)
            return
        for imp in request.imp:
            fitting = allowed & self._fitting[imp.banner, imp.video, imp.secure]
            matched, reason = self._bid_on_imp(call, imp, fitting, hurried) if fitting else (0, "format")
            self._worker.funnel.matched[index, running, targeted, allowed, fitting, matched] += 1
            if reason:
                self._worker.metrics.count("no_bids", reason)

    def _bid_on_imp(self, call: Call, imp: Imp, creatives: int, hurried: bool) -> tuple[int, str]:
        """Returns the creatives that met its terms, and the reason if it got no bid."""
        if (waits := self._rulebook.waits(imp)) is None:
            return 0, "expiry"
        if (billing_id := google.billing_id(imp, self._exchange) if self._is_google else 0) is None:
            return 0, "billing_id"
        ways = OPEN_AUCTION
        if imp.pmp:
            ways = self._index.ways_into(imp.pmp, self._seat)
            if not (creatives := creatives & reduce(or_, (listed for _, listed in ways), 0)):
                return 0, "deal"

        context = context_of(self._exchange.name, call.place, imp)
        outcome = self._auction.run(call, imp, context, creatives, ways, hurried)
        if isinstance(outcome, Offer):
            outcome = self.placer.place(call, imp, outcome, waits)
        if isinstance(outcome, str):
            return creatives, outcome
        outcome.billing_id = billing_id
        outcome.with_dsa = bool(call.request.regs and dsa_terms(call.request))
        call.bids.append(outcome)
        return creatives, ""

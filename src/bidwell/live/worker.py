"""One worker: it bids from memory, and takes turns at the store in the background."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from bidwell.live.bidding.answer import Bidding
from bidwell.live.bidding.campaign import Campaign
from bidwell.live.bidding.markup import Markup
from bidwell.live.bidding.results import Results
from bidwell.live.keeping import restore, save, save_stalest
from bidwell.live.ledger.ledger import Hold, Ledger
from bidwell.live.ledger.messages import Claim, Reply, Report
from bidwell.live.ledger.notices import Notice
from bidwell.live.ledger.tickets import Kind, Signer
from bidwell.live.metrics import Metrics
from bidwell.live.settings import Settings
from bidwell.live.store.database import StoreError
from bidwell.live.store.store import Store

ROUND_SECONDS = 0.25  # Between turns when nothing is pressing; less if wins are due sooner.
POLL_SECONDS = 0.02
PATIENCE_SECONDS = 4.0  # For the store, before notices are refused.
RECORD_SECONDS = 0.5
MOST_WAITING = 50_000
CHUNK = 64  # Results to take in before letting bid requests through.

log = logging.getLogger("bidwell")
Item = TypeVar("Item")
Batch = list[tuple[Notice, Callable[[bool], None]]]


class Worker:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.store, self.metrics = Store(settings.store), metrics
        self.signer = Signer(self.store.secret)
        self.ledger = Ledger(secrets.randbits(62) + 1, settings.exchange)
        self.results = Results(self.ledger.worker)
        self.campaigns: dict[str, Campaign] = {}
        self._waiting: Batch = []
        self._wake, self._store_thread = asyncio.Event(), ThreadPoolExecutor(1)
        self._stuck = self._down = self._stopping = False

    async def configure(self, settings: Settings) -> None:
        """Put settings in force, all or nothing. Open bids and what was learned are kept."""
        old = self.campaigns
        new = [
            each for each in settings.campaigns if not (each.id in old and old[each.id].carries_over(each))
        ]
        restored = await asyncio.to_thread(restore, self.store, settings, new)
        campaigns = {
            each.id: restored.get(each.id) or self.campaigns.pop(each.id) for each in settings.campaigns
        }
        for each in settings.campaigns:
            campaigns[each.id].configure(each)
        for dropped in self.campaigns.values():
            if dropped.lease:
                self.ledger.give_up(dropped.lease)
        self.settings, self.exposed, self.campaigns = settings, settings.exposed, campaigns
        self.token = settings.token or self.store.token
        self.results.folder = settings.auction_log
        self.bidding = Bidding(settings, campaigns, self.ledger, self.results, self.metrics)
        self.markup = Markup(settings, self.signer)
        self.bidding.keep_time(time.time())

    @property
    def store_up(self) -> bool:
        return not (self._down or self._stuck)

    def record(self, notice: Notice, reply: Callable[[bool], None]) -> None:
        """Store a notice, then `reply` with whether it is durable."""
        if self._stuck or len(self._waiting) >= MOST_WAITING:
            self._answer([(notice, reply)], stored=False)
        else:
            self._waiting.append((notice, reply))
            self._wake.set()

    async def run(self) -> None:
        """Take turns until `stop`; then hand back the leases, and save what was learned."""
        records, loop = asyncio.create_task(self._keep_records()), asyncio.get_running_loop()
        next_round = 0.0
        while not self._stopping:
            if not self._waiting:
                self._wake.clear()
                alarm = loop.call_later(min(POLL_SECONDS, max(next_round - loop.time(), 0)), self._wake.set)
                await self._wake.wait()
                alarm.cancel()
            if full_round := loop.time() >= next_round:
                next_round = loop.time() + min(ROUND_SECONDS, self.ledger.exchange.win_seconds / 8)
            if full_round or self._waiting or (self.ledger.hungry and not self._down):
                await self.turn(full_round)
        await self.turn(full_round=False)
        for lease in self.ledger.leases.values():
            self.ledger.give_up(lease)
        await self.turn(full_round=False, last=True)
        await records
        for hold in (*self.ledger.open.values(), *self.ledger.won.values()):
            self.results.unknown(hold.auction)
        self.results.write(self.results.take_rows())
        for campaign in () if self._down or self.settings.shadow else self.campaigns.values():
            save(self.store, campaign)
        self.store.close()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    async def turn(self, full_round: bool, last: bool = False) -> None:
        now, batch, self._waiting = time.time(), self._waiting, []
        if not self._stopping:
            self.bidding.keep_time(now)
        report = self.ledger.report(now, [notice for notice, _ in batch], full_round=full_round, last=last)
        job = asyncio.get_running_loop().run_in_executor(self._store_thread, self.store.turn, report)
        if not (await asyncio.wait([job], timeout=PATIENCE_SECONDS))[0]:
            self._answer(batch + self._waiting, stored=False)
            self._stuck, batch, self._waiting = True, [], []
        try:
            reply = await job
        except StoreError as error:
            self._note_store(error)
            self.ledger.failed()
            self._answer(batch, stored=False)
            return
        finally:
            self._stuck = False
        self._note_store(None)
        self._answer(batch, stored=True)
        await self._take_in(report, reply)

    async def _take_in(self, report: Report, reply: Reply) -> None:
        self.ledger.accept(report, reply)
        await _in_chunks(self._hear, reply.inbox)
        await _in_chunks(self._expire, self.ledger.expire(reply.horizon))
        await _in_chunks(self._repace, report.claims)

    def _hear(self, notice: Notice) -> None:
        if notice.kind != Kind.CONVERSION:
            hold = self.ledger.hear(notice)
            self._teach(self.results.heard, notice, hold and hold.auction)
        elif notice.revenue and (campaign := self.campaigns.get(notice.ticket.campaign)) and campaign.learner:
            self._teach(campaign.learner.converted, notice.revenue, notice.ticket.time, time.time())

    def _expire(self, hold: Hold) -> None:
        self.metrics.count("holds_expired")
        if hold.auction:
            self._teach(self.results.expired, hold.ticket.serial, hold.auction)

    def _repace(self, claim: Claim) -> None:
        campaign = self.campaigns.get(claim.campaign)
        if campaign and campaign.learner and campaign.lease and campaign.lease.period == claim.period:
            self._teach(campaign.learner.follow, campaign.settings, campaign.lease)

    def _teach(self, lesson: Callable[..., None], *arguments: Any) -> None:
        """A strategy may be a user's own code, whose faults must not stop the ledger."""
        try:
            lesson(*arguments)
        except Exception:
            self.metrics.fault()

    def _answer(self, batch: Batch, stored: bool) -> None:
        for _, reply in batch:
            reply(stored)
        if batch and not stored:
            self.ledger.refused_at = time.time()

    def _note_store(self, error: StoreError | None) -> None:
        if error and not self._down:
            log.error("Refusing notices, and bidding only until the leases end: %s", error)
        elif self._down and not error:
            log.warning("The store is back.")
        self._down = error is not None

    async def _keep_records(self) -> None:
        while not self._stopping:
            await asyncio.sleep(RECORD_SECONDS)
            await asyncio.to_thread(self.results.write, self.results.take_rows())
            if self.store_up and not self.settings.shadow:
                await asyncio.to_thread(save_stalest, self.store, list(self.campaigns.values()))


async def _in_chunks(work: Callable[[Item], None], items: Iterable[Item]) -> None:
    for count, item in enumerate(items, 1):
        work(item)
        if not count % CHUNK:
            await asyncio.sleep(0)

"""What a worker does beside bidding: it checks its clock, writes the auction log, shares and saves."""

import asyncio
import math
import socket
import time
from contextlib import suppress

from bidwell.live import learners, sharing
from bidwell.live.bidding.auction_log import Outcome
from bidwell.live.clock import LARGEST_SKEW_SECONDS, uptime
from bidwell.live.store.database import StoreError
from bidwell.live.store.events import outcomes_since
from bidwell.live.worker import Worker

CHORE_SECONDS = 0.5
LARGEST_CLOCK_ERROR_SECONDS = 0.1  # A slower reading of the store's clock is not used.
OUTCOME_SECONDS = 5.0
# How long an outcome waits for its win's row, and how far a server that starts looks back for outcomes.
OUTCOME_PATIENCE_SECONDS = 3600.0
MACHINE = socket.gethostname()


class Chores:
    def __init__(self, worker: Worker, writes_outcomes: bool) -> None:
        self._worker = worker
        self._alerts = worker.ledger.alerts
        self._writes_outcomes = writes_outcomes  # One worker does it for the whole folder.
        self._outcomes_through_turn = 0
        self._outcomes_read_at = -math.inf
        self._unwritten: dict[str, tuple[Outcome, float]] = {}

    async def run(self) -> None:
        worker = self._worker
        saved_at = shared_at = uptime()
        while not worker.stopping:
            await asyncio.sleep(CHORE_SECONDS)
            await self._write_log()
            if not worker.store_up:
                continue
            with suppress(StoreError):  # The next turn reports it.
                await self._check_clock()
                if uptime() > self._outcomes_read_at + OUTCOME_SECONDS:
                    await asyncio.to_thread(self._write_outcomes)
                if uptime() > shared_at + sharing.ROUND_SECONDS and not worker.settings.shadow:
                    shared_at = uptime()
                    await sharing.share_values(worker)
            if not worker.settings.shadow:
                due = learners.due_for_saving(
                    learners.spenders_of(worker.campaigns.values()), uptime() - saved_at
                )
                saved_at = uptime()
                await asyncio.to_thread(learners.save, worker.store, due)

    async def finish(self) -> None:
        """After the worker's last turn."""
        worker = self._worker
        await self._write_log()
        if worker.store_up and not worker.settings.shadow:
            with suppress(StoreError):
                self._write_outcomes()
            learners.save(worker.store, learners.spenders_of(worker.campaigns.values()))

    async def _write_log(self) -> None:
        log = self._worker.auction_log
        if entries := log.take_entries():
            lost, cause = await asyncio.to_thread(log.write, entries, self._worker.clock.calendar_time())
            if lost:
                self._worker.metrics.count("log_rows_lost", number=lost)
                self._alerts.add("auction_log", MACHINE, cause, count=lost)

    async def _check_clock(self) -> None:
        worker = self._worker
        clock = worker.clock
        self._alert_if_skewed(MACHINE, time.time() - clock.calendar_time())
        stores_offset, error_seconds = await asyncio.to_thread(worker.store.read_clock)
        if error_seconds > LARGEST_CLOCK_ERROR_SECONDS:
            return
        before = clock.calendar_offset
        stores_skew_seconds = clock.check_calendar(stores_offset, uptime())
        if abs(clock.calendar_offset - before) > LARGEST_SKEW_SECONDS:
            worker.roster.start_over(clock.calendar_time())
        if not worker.store.file:
            self._alert_if_skewed("the database", stores_skew_seconds)

    def _alert_if_skewed(self, subject: str, seconds: float) -> None:
        if abs(seconds) > LARGEST_SKEW_SECONDS:
            self._alerts.add(
                "clock", subject, f"{abs(seconds):,.0f} s {'ahead' if seconds > 0 else 'behind'}"
            )

    def _write_outcomes(self) -> None:
        """From the event record, since any machine may have booked them."""
        worker = self._worker
        now = self._outcomes_read_at = uptime()
        if not (self._writes_outcomes and worker.auction_log.folder):
            return
        since = worker.clock.ledger_time() - OUTCOME_PATIENCE_SECONDS
        latest_turn = worker.store.last_turn().turn
        with worker.store.reading() as db:
            totals = outcomes_since(db, self._outcomes_through_turn, since)
        self._outcomes_through_turn = latest_turn
        for row in totals:
            campaign = worker.campaigns.get(row.campaign)
            if campaign and (
                value := campaign.settings.outcome_value(row.kind, row.number, float(row.revenue))
            ):
                outcome = Outcome(row.bid, row.auction_time, value, row.time - row.auction_time)
                self._unwritten[row.bid] = outcome, now + OUTCOME_PATIENCE_SECONDS
        waiting = [outcome for outcome, deadline in self._unwritten.values() if now < deadline]
        missing = worker.auction_log.write_outcomes(waiting)
        self._unwritten = {outcome.bid_id: self._unwritten[outcome.bid_id] for outcome in missing}

"""A worker's part of the ledger: its leases, and the holds of its open bids.

It reads no clock and touches no store. Every turn it writes a `Report` and takes in a `Reply`, and a
lost turn is harmless: a lease grows only after the store has agreed, and shrinks before it is told.
"""

import math
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from bidwell.live.ledger.messages import Claim, Reply, Report
from bidwell.live.ledger.money import deficit
from bidwell.live.ledger.notices import Notice
from bidwell.live.ledger.tickets import Kind, Ticket
from bidwell.live.settings import Exchange

LEASE_SECONDS = 5.0  # How long a worker may bid without reaching the store.
TRAFFIC_SECONDS = 30.0
CLAIMS_PER_ROUND = 64
MOST_OPEN = 1_000_000


@dataclass(slots=True, eq=False)
class Lease:
    """A slice of one account's budget and ROI slack. What is free is `money − held` and `slack − deficit`."""

    campaign: str
    period: str
    hurdle: float
    wanted: bool = True
    money: int = 0
    held: int = 0
    slack: int = 0
    deficit: int = 0
    low: int = 0  # With less than this free, ask for more at once.
    used: int = 0  # Reserved since the last claim.
    largest: int = 0
    traffic: float = 0.0
    claimed_at: float = 0.0
    unspent: int = 0  # Of the account, at the last grant.
    share: float = 1.0

    def cap(self, value: int) -> int:
        """The most that a bid worth `value` may cost: the guard's two caps, within this lease."""
        free = self.money - self.held
        if self.hurdle:
            spare = self.slack - self.deficit
            by_roi = int((value + spare if spare > 0 else value) / self.hurdle)
            if by_roi < free:
                return by_roi
        return free if free > 0 else 0


class Hold(Struct, gc=False):
    ticket: Ticket
    lease: Lease
    auction: Any  # The caller's own record of the bid.


class Ledger:
    def __init__(self, worker: int, exchange: Exchange) -> None:
        self.worker, self.exchange = worker, exchange
        self.leases: OrderedDict[tuple[str, str], Lease] = OrderedDict()
        self.hungry: set[Lease] = set()
        # Holds by serial number, oldest first.
        self.open: OrderedDict[int, Hold] = OrderedDict()
        self.won: OrderedDict[int, Hold] = OrderedDict()
        self.bids_until = self.refused_at = 0.0
        self.serial = self.read_through = 0

    def lease(self, campaign: str, period: str, hurdle: float) -> Lease:
        """The lease on an account, to be claimed in the next turn."""
        lease = self.leases.setdefault((campaign, period), Lease(campaign, period, hurdle))
        lease.hurdle, lease.wanted = hurdle, True
        self.hungry.add(lease)
        return lease

    def give_up(self, lease: Lease) -> None:
        lease.wanted = False
        self.hungry.add(lease)

    def reserve(self, lease: Lease, ticket: Ticket, auction: Any = None) -> None:
        """Number a bid and hold its money. Its cost must be within the lease's cap."""
        cost = ticket.cost
        assert cost <= lease.money - lease.held
        self.serial = ticket.serial = self.serial + 1
        self.open[self.serial] = Hold(ticket, lease, auction)
        lease.held += cost
        lease.deficit += ticket.deficit
        lease.used += cost
        if cost > lease.largest:
            lease.largest = cost
        if lease.money - lease.held < lease.low:
            self.hungry.add(lease)

    def hear(self, notice: Notice) -> Hold | None:
        """Apply a notice from the inbox. Returns the bid's hold, if it still had one."""
        ticket = notice.ticket
        hold = self.open.pop(ticket.serial, None)
        if notice.kind == Kind.LOSS:  # A win overrides a loss, whichever comes first.
            return hold and _release(hold)
        lease = self.leases.get((ticket.campaign, ticket.period))
        if lease is None:
            lease = self.lease(ticket.campaign, ticket.period, 0.0)
            lease.wanted = False
        if notice.kind == Kind.WIN:
            self.won[ticket.serial] = hold or Hold(ticket, lease, None)
            if hold is None:
                lease.held += ticket.cost
                lease.deficit += ticket.deficit
                self.hungry.add(lease)
            return hold
        lease.money -= notice.cost
        lease.slack -= deficit(notice.cost, notice.value, lease.hurdle)
        hold = hold or self.won.pop(ticket.serial, None)
        return hold and _release(hold)

    def expire(self, horizon: float) -> Iterator[Hold]:
        """Release the holds whose notices were due before `horizon`. Hear the whole inbox first."""
        for holds, deadline in ((self.open, "win_by"), (self.won, "bill_by")):
            while holds and getattr(next(iter(holds.values())).ticket, deadline) < horizon:
                yield _release(holds.popitem(last=False)[1])

    def report(self, now: float, notices: list[Notice], *, full_round: bool, last: bool = False) -> Report:
        """Claim the leases that are running low and, in a full round, those that have waited longest."""
        leases, self.hungry = self.hungry, set()
        for _ in range(min(CLAIMS_PER_ROUND, len(self.leases)) if full_round else 0):
            key, lease = next(iter(self.leases.items()))
            self.leases.move_to_end(key)
            leases.add(lease)
        bids_until = now if last else now + LEASE_SECONDS
        return Report(
            worker=self.worker,
            now=now,
            bids_until=bids_until,
            holds_until=bids_until + self.exchange.win_seconds,
            retry_seconds=self.exchange.retry_seconds,
            refused_at=self.refused_at,
            read_through=self.read_through,
            claims=[_claim(lease, now) for lease in leases],
            notices=notices,
            tidy=full_round,
        )

    def failed(self) -> None:
        """The turn may be in the store, and its lost reply may have said `lapsed`: claim every lease."""
        self.hungry.update(self.leases.values())

    def accept(self, report: Report, reply: Reply) -> None:
        """Take in a reply's grants. Hear its inbox before the next report."""
        claimed = set()
        for claim, grant in zip(report.claims, reply.grants, strict=True):
            lease = self.leases[claim.campaign, claim.period]
            claimed.add(lease)
            lease.money += grant.money
            lease.slack += grant.slack
            lease.low, lease.unspent, lease.share = grant.free // 2, grant.unspent, grant.share
            if claim.need is None and not (lease.wanted or claim.held or lease.held):
                del self.leases[claim.campaign, claim.period]
                self.hungry.discard(lease)
        if reply.lapsed:
            for lease in set(self.leases.values()) - claimed:
                lease.money = lease.slack = 0
                self.hungry.add(lease)
        self.bids_until, self.read_through = report.bids_until, reply.turn


def _release(hold: Hold) -> Hold:
    hold.lease.held -= hold.ticket.cost
    hold.lease.deficit -= hold.ticket.deficit
    return hold


def _claim(lease: Lease, now: float) -> Claim:
    need = 4 * max(lease.used, lease.largest) if lease.wanted else None
    if not lease.wanted:
        lease.money, lease.slack = min(lease.money, lease.held), min(lease.slack, lease.deficit)
    lease.traffic *= math.exp(min(lease.claimed_at - now, 0.0) / TRAFFIC_SECONDS)
    lease.used, lease.claimed_at = 0, now
    return Claim(
        lease.campaign, lease.period, lease.money, lease.held, lease.slack, lease.deficit,
        lease.hurdle, lease.traffic, need,
    )  # fmt: skip

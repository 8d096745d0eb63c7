"""A worker's part of the ledger: its leases, and the holds of its open bids.

It reads no clock and touches no store. Every turn it writes a `Report` and takes in a `Reply`, and a
lost turn is harmless: a lease grows only after the store has agreed, and shrinks before it is told.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from bidwell.live.alerts import Alerts
from bidwell.live.ledger.leases import Hold, Lease
from bidwell.live.ledger.messages import LEASE_SECONDS, Feedback, Forgotten, Overdue, Reply, Report
from bidwell.live.ledger.money import deficit
from bidwell.live.ledger.notices import WON, Notice, for_whole_imp
from bidwell.live.ledger.scopes import Scope
from bidwell.live.ledger.tickets import Kind, Ticket
from bidwell.live.ledger.timeouts import Timeouts
from bidwell.live.settings import Exchange

CLAIMS_PER_ROUND = 64


class Ledger:
    def __init__(self, worker: int, exchanges: Sequence[Exchange]) -> None:
        self.worker = worker
        self.exchanges = {exchange.name: exchange for exchange in exchanges}
        self.keep_events_seconds = float("inf")
        self.alerts = Alerts()
        self.timeouts = {each.name: Timeouts(each.name, each.bill_seconds, self.alerts) for each in exchanges}
        self.leases: OrderedDict[Scope, Lease] = OrderedDict()
        self.to_claim: set[Lease] = set()
        self.feedback_to_forward: list[Feedback] = []
        # Holds by serial number. Open ones queue by exchange and `win_seconds`, so each queue ends in order.
        self._open: dict[tuple[str, float], OrderedDict[int, Hold]] = defaultdict(OrderedDict)
        self._won: dict[int, Hold] = {}
        self.hold_count = 0
        self.bids_from = self.bids_until = 0.0
        self.longest_win_seconds = 0.0  # That the store allows for, should this worker die.
        self.refusals = 0
        self._serial = 0
        self._read_through = 0

    def lease(self, scope: Scope) -> Lease:
        """The lease on a scope, to be claimed in the next turn."""
        lease = self.leases.setdefault(scope, Lease(scope))
        lease.wanted = True
        self.to_claim.add(lease)
        return lease

    def succeed(self, old: Lease | None, scope: Scope | None) -> Lease | None:
        """Give up one lease, if any, for another that expects the same traffic."""
        if old:
            self.give_up(old)
        new = self.lease(scope) if scope else None
        if old and new and new is not old:
            new.traffic, new.claimed_at = old.traffic, old.claimed_at
            new.largest_bid_nanos = old.largest_bid_nanos
        return new

    def give_up(self, lease: Lease) -> None:
        lease.wanted = False
        self.to_claim.add(lease)

    def holds(self) -> Iterator[Hold]:
        for queue in (*self._open.values(), self._won):
            yield from queue.values()

    def reserve(self, lease: Lease, ticket: Ticket, offer: object = None) -> None:
        """Number a bid and hold its money. Its cost must be within the lease's cap."""
        cost = ticket.cost_nanos
        assert cost <= lease.money_nanos - lease.held_nanos
        self._serial = ticket.serial = self._serial + 1
        self._open[ticket.features.exchange, ticket.win_seconds][ticket.serial] = Hold(ticket, lease, offer)
        self.hold_count += 1
        lease.held_nanos += cost
        lease.deficit_nanos += ticket.deficit_nanos
        lease.reserved_nanos += cost
        if cost > lease.largest_bid_nanos:
            lease.largest_bid_nanos = cost
        running_low = lease.money_nanos - lease.held_nanos < lease.refill_below_nanos
        if running_low or ticket.win_seconds > self.longest_win_seconds:
            self.to_claim.add(lease)

    def withdraw(self, ticket: Ticket) -> Hold | None:
        """Release the hold of a bid that cannot win."""
        if hold := self._take_open(ticket):
            hold.release()
        return hold

    def hear(self, notice: Notice) -> Hold | None:
        """Apply a win, bill or loss from the inbox. Returns the bid's hold, if it still had one."""
        ticket = notice.ticket
        if notice.kind == Kind.LOSS:
            return self._hear_loss(ticket)
        lease = self.leases.get(ticket.scope)
        if lease is None:
            lease = self.lease(ticket.scope)
            lease.wanted = False
        if hold := self._take_open(ticket):
            self.timeouts[ticket.features.exchange].own_wins += 1
        if notice.kind == Kind.WIN:
            self._won[ticket.serial] = hold or Hold(ticket, lease)
            self.hold_count += 1
            if hold is None:  # A win overrides a loss or a timeout.
                lease.held_nanos += ticket.cost_nanos
                lease.deficit_nanos += ticket.deficit_nanos
                self.to_claim.add(lease)
            return hold
        cost = notice.cost_nanos + notice.doubt_nanos
        lease.money_nanos -= cost
        lease.slack_nanos -= deficit(cost, notice.value_nanos, lease.hurdle)
        if hold := hold or self._take_won(ticket.serial):
            hold.release()
        return hold

    def hear_overdue(self, overdue: Overdue) -> Hold | None:
        if hold := self._take_won(overdue.serial):
            hold.release()
            if overdue.kept:
                hold.lease.money_nanos -= hold.ticket.cost_nanos
                hold.lease.slack_nanos -= hold.ticket.deficit_nanos
        return hold

    def notice_of(self, feedback: Feedback) -> Notice | None:
        """None if the bid is no longer open."""
        for queue in self._open.values():
            if hold := queue.get(feedback.serial):
                return Notice(
                    Kind.WIN if feedback.loss_code == WON else Kind.LOSS,
                    hold.ticket,
                    min_to_win_nanos=for_whole_imp(feedback.min_to_win_cpm, hold.ticket),
                    loss_code=feedback.loss_code,
                )
        return None

    def expire(self, horizon: float, most: int) -> list[Hold]:
        """End up to `most` open holds whose notices were due before `horizon`. Hear the inbox first."""
        ended: list[Hold] = []
        for (exchange, win_seconds), queue in self._open.items():
            timeouts = self.timeouts[exchange]
            placed_before = horizon - win_seconds * timeouts.observed.win_time_factor
            oldest = islice(queue.values(), most - len(ended))
            due = list(takewhile(lambda hold: hold.ticket.placed_at < placed_before, oldest))  # noqa: B023
            for hold in due:
                del queue[hold.ticket.serial]
            timeouts.timed_out(due, horizon)
            ended += due
        self.hold_count -= len(ended)
        return ended

    def report(
        self, now: float, calendar_time: float, notices: list[Notice], *, full_round: bool, last: bool = False
    ) -> Report:
        """Claim the leases that are running low and, in a full round, those that have waited longest."""
        leases, self.to_claim = self.to_claim, set()
        feedback, self.feedback_to_forward = self.feedback_to_forward, []
        for _ in range(min(CLAIMS_PER_ROUND, len(self.leases)) if full_round else 0):
            key, lease = next(iter(self.leases.items()))
            self.leases.move_to_end(key)
            leases.add(lease)
        stated = [exchange.win_seconds for exchange in self.exchanges.values()]
        in_use = [win_seconds for (_, win_seconds), queue in self._open.items() if queue]
        return Report(
            worker=self.worker,
            now=now,
            calendar_time=calendar_time,
            last=last,
            longest_win_seconds=max(stated + in_use),
            silent_exchanges=self._silent_exchanges(),
            refusals=self.refusals,
            read_through=self._read_through,
            exchanges=self.exchanges,
            keep_events_seconds=self.keep_events_seconds,
            claims=[lease.claim(now) for lease in self.leases.values() if lease in leases],
            notices=notices,
            feedback=feedback,
            alerts=self.alerts.take(),
            full_round=full_round,
        )

    def failed(self) -> None:
        """The turn may be in the store, and its lost reply may have said `lapsed`: claim every lease."""
        self.to_claim.update(self.leases.values())

    def accept(self, report: Report, reply: Reply) -> None:
        """Take in a reply's grants. Hear its inbox before the next report."""
        claimed = set()
        for claim, grant in zip(report.claims, reply.grants, strict=True):
            lease = self.leases[claim.scope]
            claimed.add(lease)
            lease.accept(grant)
            if claim.need_nanos is None and not (lease.wanted or claim.held_nanos or lease.held_nanos):
                del self.leases[claim.scope]
                self.to_claim.discard(lease)
        if reply.lapsed:
            for lease in set(self.leases.values()) - claimed:
                lease.money_nanos = lease.slack_nanos = 0
                self.to_claim.add(lease)
        if reply.inbox and isinstance(reply.inbox[0], Forgotten):
            self._forget_holds()
        for name, timeouts in self.timeouts.items():
            timeouts.follow(reply.observed[name], reply.horizon)
        self.refusals -= report.refusals
        self.bids_from = reply.reported_at
        self.bids_until = reply.reported_at + (0.0 if report.last else LEASE_SECONDS)
        self.longest_win_seconds = report.longest_win_seconds
        self._read_through = reply.turn

    def _silent_exchanges(self) -> set[str]:
        return {name for name, each in self.timeouts.items() if each.run.kept} | {
            name
            for (name, _), queue in self._open.items()
            if queue and self.timeouts[name].would_keep(queue.values())
        }

    def _hear_loss(self, ticket: Ticket) -> Hold | None:
        """A win overrides a loss, whichever comes first, so only an open hold is touched."""
        name = ticket.features.exchange
        if name not in self.timeouts or self.timeouts[name].observed.final_losses:
            return self.withdraw(ticket)
        if hold := self._open[name, ticket.win_seconds].get(ticket.serial):
            hold.reported_lost = True
        return hold

    def _forget_holds(self) -> None:
        """The store has settled them. The money of those that won is no longer this worker's to reuse."""
        for hold in self.holds():
            hold.release()
            hold.lease.money_nanos -= hold.ticket.cost_nanos
            hold.lease.slack_nanos -= hold.ticket.deficit_nanos
            self.to_claim.add(hold.lease)
        self._open.clear()
        self._won.clear()
        self.hold_count = 0

    def _take_open(self, ticket: Ticket) -> Hold | None:
        queue = self._open.get((ticket.features.exchange, ticket.win_seconds))
        hold = queue.pop(ticket.serial, None) if queue else None
        self.hold_count -= hold is not None
        return hold

    def _take_won(self, serial: int) -> Hold | None:
        hold = self._won.pop(serial, None)
        self.hold_count -= hold is not None
        return hold

"""Bids that time out with no notice at all.

Most have simply lost. But if the exchange cannot reach us, calls no URL that we gave it, or is slower
than the settings say, they may all have won. So once a run of them is too long to be chance, their
money stays held until the exchange reports a win, and their own notices have had time to follow.
"""

from collections import Counter
from collections.abc import Reversible
from dataclasses import dataclass, field
from itertools import islice, takewhile

from bidwell.live.alerts import Alerts
from bidwell.live.ledger.leases import Hold, Lease
from bidwell.live.ledger.messages import Observed

# A run of this many times the usual bids per win happens by chance once in e²⁰.
LONGEST_RUN_IN_WINS = 20
# Bids may just be too low, and need money to find that out. Each probe frees half as much as the one
# before, and a worker's death frees one more, so all of them together stay under three times this share.
FIRST_PROBE_SHARE = 0.005
ALERT_FROM_BIDS = 20


@dataclass
class Run:
    """The timeouts of bids placed after the last one known to have won, and what they still hold."""

    timeouts: int = 0
    kept: int = 0
    kept_since: float = 0.0
    reported: int = 0
    probes: int = 0
    latest_placed_at: float = 0.0
    longest_win_seconds: float = 0.0
    money_nanos: Counter[Lease] = field(default_factory=Counter)
    deficit_nanos: Counter[Lease] = field(default_factory=Counter)

    def keep(self, holds: list[Hold], horizon: float) -> None:
        """They are from one queue, oldest first."""
        if not self.kept:
            self.kept_since = horizon
        self.kept += len(holds)
        self.latest_placed_at = max(self.latest_placed_at, holds[-1].ticket.placed_at)
        self.longest_win_seconds = max(self.longest_win_seconds, holds[-1].ticket.win_seconds)
        for hold in holds:
            self.money_nanos[hold.lease] += hold.ticket.cost_nanos
            hold.lease.silent_nanos += hold.ticket.cost_nanos
            if hold.ticket.deficit_nanos:
                self.deficit_nanos[hold.lease] += hold.ticket.deficit_nanos

    def free(self, share: float = 1) -> None:
        for lease in self.money_nanos:
            money = int(share * self.money_nanos[lease])
            deficit = int(share * self.deficit_nanos[lease])
            self.money_nanos[lease] -= money
            self.deficit_nanos[lease] -= deficit
            lease.held_nanos -= money
            lease.silent_nanos -= money
            lease.deficit_nanos -= deficit


class Timeouts:
    """One exchange's, at one worker."""

    def __init__(self, exchange: str, probe_seconds: float, alerts: Alerts) -> None:
        self._exchange = exchange
        self._probe_seconds = probe_seconds
        self._alerts = alerts
        self.observed = Observed()
        self.own_wins = 0
        self._usual_timeouts = 0
        self.run = Run()
        self._ended: list[Run] = []

    def follow(self, observed: Observed, horizon: float) -> None:
        run = self.run
        if observed.wins > self.observed.wins:
            if run.kept >= ALERT_FROM_BIDS or not self.observed.wins:
                self._alerts.end("silent", self._exchange)
            if run.kept:
                self._ended.append(run)
            self._usual_timeouts += run.timeouts
            self.run = Run()
        elif run.kept and horizon > run.kept_since + self._probe_seconds * 2**run.probes:
            run.free(FIRST_PROBE_SHARE / 2**run.probes)
            run.probes += 1
        self.observed = observed
        for ended in list(self._ended):
            if ended.latest_placed_at + ended.longest_win_seconds * observed.win_time_factor < horizon:
                ended.free()
                self._ended.remove(ended)

    def timed_out(self, holds: list[Hold], horizon: float) -> None:
        """Release each hold, or keep its money."""
        run, longest_run = self.run, self._longest_run()
        kept = []
        for hold in holds:
            if hold.reported_lost:
                hold.release()
            elif hold.ticket.placed_at <= self.observed.latest_win_placed_at:
                self._usual_timeouts += 1
                hold.release()
            else:
                run.timeouts += 1
                if run.timeouts > longest_run:
                    kept.append(hold)
                else:
                    hold.release()
        if kept:
            run.keep(kept, horizon)
        if run.kept >= ALERT_FROM_BIDS and run.timeouts > run.reported:
            self._alerts.add("silent", self._exchange, count=run.timeouts - run.reported)
            run.reported = run.timeouts

    def would_keep(self, open_holds: Reversible[Hold]) -> bool:
        """Whether any money would be kept, were these holds, oldest first, to time out as well."""
        latest_win = self.observed.latest_win_placed_at
        since_win = takewhile(lambda hold: hold.ticket.placed_at > latest_win, reversed(open_holds))
        return any(islice(since_win, max(self._longest_run() - self.run.timeouts, 0), None))

    def _longest_run(self) -> int:
        """Of timeouts that chance can explain."""
        if self.observed.is_silent or not self.observed.wins:
            return 0
        bids_per_win = 1 + self._usual_timeouts / (self.own_wins + 1)
        return int(LONGEST_RUN_IN_WINS * bids_per_win)

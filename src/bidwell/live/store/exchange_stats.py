"""What each exchange has shown of itself: whether it bills, and how late its notices come.

Where that contradicts the settings, the ledger believes the exchange.
"""

import math

import msgspec
from msgspec import Struct, field
from sqlalchemy import Connection

from bidwell.live.ledger.messages import Observed, Report
from bidwell.live.settings import Exchange
from bidwell.live.store.database import put
from bidwell.live.store.schema import exchanges

UNCOVERED_SHARE = 0.005  # Of wins, that may come after their holds end, so that one outlier changes nothing.
MARGIN = 1.5  # Holds outlast the delays seen by this factor.
LONGEST_DELAY_IN_BILL_TIMES = 16
REMEMBERED_NOTICES = 4000
STEPS_PER_DOUBLING = 4
FEWEST_OVERRIDDEN_LOSSES = 5
FEWEST_RECENT_BILLS = 32


class Delays(Struct):
    """A histogram of notices' delays, each as a multiple of the time that its bid allowed."""

    count: float = 0.0
    by_step: dict[int, float] = {}  # Only the delays that could lengthen a hold.

    def add(self, multiple: float) -> None:
        self.count += 1
        if multiple * MARGIN > 1:
            step = math.ceil(STEPS_PER_DOUBLING * math.log2(multiple))
            self.by_step[step] = self.by_step.get(step, 0.0) + 1
        if self.count > REMEMBERED_NOTICES:
            self.count /= 2
            self.by_step = {step: count / 2 for step, count in self.by_step.items() if count > 0.1}

    def hold_factor(self) -> float:
        later = 0.0
        for step in sorted(self.by_step, reverse=True):
            later += self.by_step[step]
            if later > UNCOVERED_SHARE * self.count:
                return MARGIN * math.exp2(step / STEPS_PER_DOUBLING)
        return 1.0


class RecentBills(Struct):
    """Recent bills show that an exchange does bill, and so that its unbilled wins are not owed.

    They are counted in two windows, each at least as long as a bill may take.
    """

    window_ends: float = 0.0
    in_window: int = 0
    unused: float = 0.0
    unused_before: float = 0.0

    def add(self, now: float, window_seconds: float) -> None:
        if not self.window_ends or (now > self.window_ends and self.in_window >= FEWEST_RECENT_BILLS):
            self.unused_before = self.unused
            self.unused = 0.0
            self.in_window = 0
            self.window_ends = now + window_seconds
        self.in_window += 1
        self.unused += 1

    def cover_unbilled_win(self, least_billed_share: float) -> bool:
        """Use up the bills that show one unbilled win not to be owed, if there are enough."""
        needed = least_billed_share / (1 - least_billed_share) if least_billed_share < 1 else math.inf
        if self.unused_before + self.unused < needed:
            return False
        older = min(self.unused_before, needed)
        self.unused_before -= older
        self.unused -= needed - older
        return True


class ExchangeStats(Struct):
    stated_seconds: tuple[float, float] = (0.0, 0.0)  # The settings under which the delays were measured.
    wins: int = 0  # By either notice.
    first_win_at: float = 0.0
    wins_in_alert: int = 0  # That it has sent no bill.
    bills: int = 0
    latest_win_placed_at: float | None = None
    overridden_losses: int = 0
    silent_workers: set[int] = set()  # Who have placed a long run of bids since its latest win.
    win_delays: Delays = field(default_factory=Delays)
    bill_delays: Delays = field(default_factory=Delays)
    recent_bills: RecentBills = field(default_factory=RecentBills)

    def observed(self, exchange: Exchange) -> Observed:
        often_overridden = self.overridden_losses >= max(
            FEWEST_OVERRIDDEN_LOSSES, UNCOVERED_SHARE * self.wins
        )
        latest = self.latest_win_placed_at
        return Observed(
            wins=self.wins,
            latest_win_placed_at=-math.inf if latest is None else latest,
            win_time_factor=self.win_delays.hold_factor(),
            final_losses=exchange.final_losses and not often_overridden,
            is_silent=bool(self.silent_workers),
        )


class StatsTable:
    """Those of every exchange, for the length of one turn."""

    def __init__(self, db: Connection, report: Report) -> None:
        self._db = db
        self._stored = {row.name: row.evidence for row in db.execute(exchanges.select())}
        self.by_exchange = {name: _decode(text) for name, text in self._stored.items()}
        for name, exchange in report.exchanges.items():
            stats = self.on(name)
            if name in report.silent_exchanges:
                stats.silent_workers.add(report.worker)
            else:
                stats.silent_workers.discard(report.worker)
            if stats.stated_seconds != (stated := (exchange.win_seconds, exchange.bill_seconds)):
                stats.stated_seconds = stated
                stats.win_delays = Delays()
                stats.bill_delays = Delays()

    def on(self, exchange: str) -> ExchangeStats:
        if exchange not in self.by_exchange:
            self.by_exchange[exchange] = ExchangeStats()
        return self.by_exchange[exchange]

    def save(self) -> None:
        texts = {name: msgspec.json.encode(stats).decode() for name, stats in self.by_exchange.items()}
        changed = [
            {"name": name, "evidence": text} for name, text in texts.items() if text != self._stored.get(name)
        ]
        put(self._db, exchanges, changed)


_decode = msgspec.json.Decoder(ExchangeStats).decode

"""What the steps of one turn share."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from sqlalchemy import Connection

from bidwell.live.alerts import Alerts
from bidwell.live.ledger.messages import Mail, Report
from bidwell.live.store.evidence import Dossier


@dataclass(kw_only=True)
class Turn:
    db: Connection
    report: Report
    number: int
    now: float  # In ledger time.
    horizon: float
    troubled_at: float  # When notices last may have failed.
    known_workers: set[int]
    live_workers: set[int]
    dossier: Dossier
    alerts: Alerts = field(default_factory=Alerts)
    booked: Counter[tuple[str, str]] = field(default_factory=Counter)
    mail: dict[int, list[Mail]] = field(default_factory=lambda: defaultdict(list))

    def send(self, worker: int, letter: Mail) -> None:
        if worker in self.known_workers:
            self.mail[worker].append(letter)

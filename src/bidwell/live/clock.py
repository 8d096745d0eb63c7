"""A worker's time. The machine's clock can be set wrongly at any moment, so it is only checked against.

*Ledger time* counts the seconds for which the store has been in use. Holds, deadlines and the memory
of notices go by it. *Calendar time* is seconds since 1970, for flights, days and the event record.
Both are read from the store, and then counted on a clock that nobody sets.
"""

import time
from functools import partial

LARGEST_SKEW_SECONDS = 2.0  # A smaller difference is drift, and is followed.
CORRECTION_SECONDS = 900.0  # A larger one that lasts this long is taken for a correction.

# Seconds since the machine started, including any for which it slept.
uptime = partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Clock:
    """Add an offset to `uptime()` to get each kind of time."""

    def __init__(self, calendar_offset: float) -> None:
        self.calendar_offset = calendar_offset
        self.ledger_offset = 0.0
        self._skewed_since: float | None = None

    def calendar_time(self) -> float:
        return uptime() + self.calendar_offset

    def ledger_time(self) -> float:
        return uptime() + self.ledger_offset

    def follow_ledger(self, reported: float, accepted: float, latest: float) -> None:
        """The store took the time `reported` to be `accepted`, and has itself reached `latest`."""
        self.ledger_offset += accepted - reported
        self.ledger_offset += max(latest - self.ledger_time(), 0.0)

    def check_calendar(self, stores_offset: float, at_uptime: float) -> float:
        """Compare with the store's clock. Returns how far ahead that is, or 0 if this now follows it."""
        skew_seconds = stores_offset - self.calendar_offset
        if self._skewed_since is None:
            self._skewed_since = at_uptime
        if abs(skew_seconds) > LARGEST_SKEW_SECONDS and at_uptime < self._skewed_since + CORRECTION_SECONDS:
            return skew_seconds
        self.calendar_offset = stores_offset
        self._skewed_since = None
        return 0.0

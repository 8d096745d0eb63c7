"""What `Bidder` and `Pacer` share: the terms, the totals, conversions, and saving."""

import dataclasses
import os
import threading
import time as clock
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from bidwell.logs.reader import Layout, read_log
from bidwell.oracles.market.conversions import count_conversion
from bidwell.problem.errors import InputError, check_choice, check_number
from bidwell.problem.files import write_atomically
from bidwell.problem.terms import ENDLESS_HORIZON, LATEST_TIME, Terms, Time, roi_floor, to_seconds
from bidwell.strategies.engine.clock import begin_period
from bidwell.strategies.engine.history import learn_from_history, state_delays
from bidwell.strategies.engine.outcomes import Outcomes, outcomes_at
from bidwell.strategies.engine.steps import exclude, new_flight, set_terms
from bidwell.strategies.registry import StrategyLike, choose
from bidwell.strategies.saving import pack, restore, unpack

ROI_ON = ("auto", "predicted", "realised")


class Campaign:
    """A flight in progress. Threads may share one.

    Args:
        budget: The most to spend, in all or in each `period`. Money is per impression throughout.
        horizon: The number of auctions expected. Or give `start` and `end`.
        start, end: When the flight runs: datetimes, ISO 8601 text or seconds since 1970.
        period: "day", or a number of auctions, for a budget that renews. The flight then needs no end.
        timezone: Where the days begin, such as "Europe/Paris".
        min_roi: The floor on reward / spend, over the whole flight.
        max_cpa: The floor as a cost per action, where values are probabilities of that action.
        auction: "second" or "first" price.
        objective: Reward is the "value" won, or the "surplus" of value over payment.
        max_bid: A hard cap on every bid.
        strategy: A name such as "pid:kp=0.1", or a class with the methods of `Strategy`.
        history: A log of earlier traffic to learn from. For other names or units, pass it through `read_log`.
        roi_on: Steer "predicted" or "realised" ROI; "auto" turns to realised at the first conversion.
        delays: If known, the share of value reported after each delay in seconds: {0: 0.5, 86400: 0.5}.
        exclude: Ranges of time, as (start, end), to learn nothing lasting from.
    """

    _kind = ""

    def __init__(
        self,
        *,
        budget: float,
        horizon: int | None = None,
        start: Time | None = None,
        end: Time | None = None,
        period: int | str | None = None,
        timezone: str = "UTC",
        min_roi: float = 0.0,
        max_cpa: float | None = None,
        auction: str = "second",
        objective: str = "value",
        max_bid: float | None = None,
        strategy: StrategyLike = "frontier",
        history: Any = None,
        roi_on: str = "auto",
        delays: Mapping[float, float] | None = None,
        exclude: Iterable[tuple[Time, Time]] = (),
    ) -> None:
        check_choice("roi_on", roi_on, ROI_ON)
        if period == "day":
            start, end = clock.time() if start is None else start, LATEST_TIME if end is None else end
        elif period is not None and horizon is None and start is None and end is None:
            horizon = ENDLESS_HORIZON
        self.terms = Terms(
            budget=budget,
            min_roi=roi_floor(min_roi, max_cpa, objective),
            auction=auction,
            objective=objective,
            max_bid=max_bid,
            horizon=horizon,
            start=None if start is None else to_seconds("start", start),
            end=None if end is None else to_seconds("end", end),
            period=period,
            timezone=timezone,
        )
        self._choice, self._roi_on, self._lock = choose(strategy), roi_on, threading.Lock()
        self._flights, self._states = (
            new_flight(self.terms, self._choice.guard),
            self._choice.start(self.terms),
        )
        self._flight = self._flights[0]
        self._flight.learns_outcomes = roi_on == "realised"
        self._period_end = float(self._flight.period_end)
        for first, last in _pairs(exclude):
            self.exclude(first, last)
        if history is not None:
            learn_from_history(
                self._flights, self._states, self.terms, read_log(history, Layout(auction=auction), "history")
            )
        if delays is not None:
            state_delays(self._flights, delays)
        self._prepare()

    def update(
        self,
        *,
        budget: float | None = None,
        min_roi: float | None = None,
        max_bid: float | None = None,
        horizon: int | None = None,
        end: Time | None = None,
    ) -> None:
        """Change the terms mid-flight. `budget` and `horizon` include what is already used."""
        changes: dict[str, Any] = {
            "budget": budget,
            "min_roi": min_roi,
            "max_bid": max_bid,
            "horizon": horizon,
        }
        changes["end"] = None if end is None else to_seconds("end", end)
        with self._lock:
            given = {name: value for name, value in changes.items() if value is not None}
            self.terms = dataclasses.replace(self.terms, **given)
            set_terms(self._flights, self.terms)
            self._terms_changed()

    def exclude(self, start: Time, end: Time) -> None:
        """Mark a range of time, past or future, such as a tracking outage. Its spend still counts."""
        with self._lock:
            exclude(self._flights, to_seconds("start", start), to_seconds("end", end))

    @property
    def spend(self) -> float:
        return float(self._flight.account.spend)

    @property
    def reward(self) -> float:
        """The reward won, at the values given."""
        return float(self._flight.account.reward)

    @property
    def credited(self) -> float:
        """The reward won, at the values as calibrated when it bid. The ROI promise is about this."""
        return float(self._flight.account.credited)

    @property
    def realised(self) -> float:
        """The conversion value reported so far, less spend under the surplus objective."""
        return float(self._flight.conversions.realised) - self.terms.surplus * self.spend

    @property
    def roi(self) -> float | None:
        return self.reward / self.spend if self.spend else None

    @property
    def calibration(self) -> float:
        """What a given value is multiplied by to credit it."""
        return float(self._flight.account.calibration)

    @property
    def outcomes(self) -> Outcomes:
        with self._lock:
            return outcomes_at(self._flights, self._flight.conversions.latest_report)

    def to_bytes(self) -> bytes:
        strategy = self._choice.as_text()
        with self._lock:
            settings = dataclasses.asdict(self.terms) | {"strategy": strategy, "roi_on": self._roi_on}
            states = {"flight": self._flights, "strategy": self._states}
            return pack(self._kind, {"settings": settings} | self._extra_state(), states)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        document, parts = unpack(cls._kind, data)
        campaign = cls(**document["settings"])
        restore(campaign._flights, "flight", document, parts)
        restore(campaign._states, "strategy", document, parts)
        campaign._period_end = float(campaign._flight.period_end)
        campaign._restore_extra_state(document)
        return campaign

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything learned to a file, atomically. The loaded copy acts exactly as this one would."""
        write_atomically(path, self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except (OSError, InputError) as error:
            raise InputError(f"cannot load {path}: {getattr(error, 'strerror', error)}") from error

    def _now(self, time: Time | None) -> float:
        """The time in the flight's own unit: seconds, or auctions."""
        if self.terms.horizon is not None:
            return float(self._flight.account.auctions)
        return clock.time() if time is None else to_seconds("time", time)

    def _renew_budget(self, now: float) -> None:
        while self._period_end <= now <= (self._flight.end if self.terms.daily else now):
            begin_period(self._flights, self.terms, now if self.terms.daily else self._period_end)
            self._period_end = float(self._flight.period_end)

    def _count_conversion(self, value: float, won_at: float, time: Time | None) -> None:
        """Without a time, a report is dated by the flight's own clock, which may not be the wall's."""
        value = check_number("value", value)
        now = (
            max(float(self._flight.time), won_at)
            if time is None and self.terms.horizon is None
            else self._now(time)
        )
        if not self._flight.start <= won_at <= self._flight.end and self.terms.horizon is None:
            raise InputError("won_at must lie between the flight's start and end")
        if value > 0:
            with self._lock:
                count_conversion(self._flight.conversions, min(won_at, now), now, value)
                self._flight.learns_outcomes = self._roi_on != "predicted"

    def _prepare(self) -> None:
        """Set up what the subclass adds."""

    def _terms_changed(self) -> None:
        """Follow a change of terms."""

    def _extra_state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore_extra_state(self, document: dict[str, Any]) -> None:
        raise NotImplementedError


def _pairs(ranges: Iterable[tuple[Time, Time]]) -> list[tuple[Time, Time]]:
    try:
        return [(start, end) for start, end in ranges]
    except (TypeError, ValueError):
        raise InputError(f"exclude must be a list of (start, end) pairs, not {ranges!r:.60}") from None

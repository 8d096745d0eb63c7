"""`Pacer`: `frontier` for a bidder that runs elsewhere, and reports its results in batches."""

import math
import time as clock
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from bidwell.engine.account import AccountState, auctions_left, roi_slack
from bidwell.engine.clock import tick
from bidwell.engine.guard import DRIFT, cap
from bidwell.engine.limits import BUDGET
from bidwell.engine.steps import settle
from bidwell.flights.campaign import Campaign
from bidwell.flights.saving import Document
from bidwell.jit.kernels import Floats, kernel
from bidwell.jit.records import Records
from bidwell.oracles.market.shading import shade, usual_values
from bidwell.problem.auction import FIRST_PRICE, SECOND_PRICE, Request, Result
from bidwell.problem.errors import LARGEST_AMOUNT, InputError, check_number
from bidwell.problem.terms import Time, to_seconds
from bidwell.strategies.frontier import Frontier
from bidwell.strategies.frontier.market import is_known, recent_frontier
from bidwell.strategies.frontier.planning import FrontierState, plan

HEADROOM = 2.0  # The allowance, over the spend expected before the next call.
LEAST_SHARE = 0.01  # The allowance is at least this share of what is left.
CLIMB = 4.0  # How much higher to go after a batch in which nothing was won.


@dataclass(frozen=True)
class Pace:
    """How to bid until the next call. Stop once spend, with open bids, reaches the `allowance`."""

    multiplier: float  # At second price, bid multiplier × value.
    max_bid: float
    allowance: float
    # At first price, (value, bid) pairs: interpolate between them, and keep the last bid above them.
    shading: list[tuple[float, float]] = field(default_factory=list)

    def bids(self, values: Any) -> Floats:
        """The bids for these values."""
        values = np.asarray(values, float)
        bids = np.interp(values, *np.transpose(self.shading)) if self.shading else self.multiplier * values
        return np.asarray(np.minimum(bids, self.max_bid))


class _Results(NamedTuple):
    value: Floats
    bid: Floats
    won: Floats
    paid: Floats
    min_to_win: Floats


class Pacer(Campaign):
    """Paces a bidder of your own. `Campaign` lists the settings.

    Both promises hold if that bidder keeps to each `Pace`, and reports every win at the next call.

    >>> pacer = Pacer(budget=100.0, horizon=10_000, min_roi=2)
    >>> pacer.step()
    Pace(multiplier=0.4999999995, max_bid=0.1, allowance=1.0, shading=[])
    """

    _kind = "pacer"

    def _prepare(self) -> None:
        if self._flight.strategy.kind is not Frontier or self._flight.strategy.guard != "on":
            raise InputError("a Pacer's strategy must be frontier, with its guard on")
        if self.terms.has_fees:
            raise InputError("a Pacer takes no fees: include them in the bids and payments that you report")
        self._states = cast(Records[FrontierState], self._flight.states)
        self._batch_size = 0.0

    def step(self, results: Mapping[str, Any] | None = None, time: Time | None = None) -> Pace:
        """Take the results since the last call, and say how to bid until the next.

        `results` has an entry for every auction, bid on or not, in each of `value`, `bid`, `won` and
        `paid`; and optionally in `min_to_win`, with None or NaN where that is unknown.
        """
        batch = _checked(results)
        flight, timed = self._flight, self.terms.timed
        seconds = clock.time() if time is None or not timed else to_seconds("time", time)
        first_price = self.terms.auction == "first"
        with self._lock:
            _settle_all(flight.account, self._states, batch, first_price)
            now = seconds if timed else float(flight.account.books.auctions)
            if now >= flight.period_end:
                flight.renew(now, self._spent_in_new_period(batch, now))
            if timed and not flight.state.start <= now < flight.state.end:
                return Pace(0.0, 0.0, 0.0)
            tick(flight.state, now)
            self._batch_size = len(batch.value) or self._batch_size
            return self._pace(flight.account, self._states[0], batch, first_price)

    def converted(self, value: float, won_at: Time, time: Time | None = None) -> None:
        """Report realised value for the auction at `won_at`; on an untimed flight, that auction's number."""
        self._count_conversion(value, to_seconds("won_at", won_at), time)

    def _spent_in_new_period(self, batch: _Results, now: float) -> float:
        """The most that the batch may have spent since the period of `now` began."""
        elapsed = now - self._flight.period_start_at(now)
        paid = batch.paid if self.terms.daily else batch.paid[-int(elapsed) :]
        return float(paid.sum()) if elapsed > 0 else 0.0

    def _pace(self, account: AccountState, state: FrontierState, batch: _Results, first_price: bool) -> Pace:
        left = cap(account.limits[BUDGET], account.books, 0.0) * (1 - DRIFT)
        allowance = LEAST_SHARE * account.terms.budget if account.books.spend == 0 else LEAST_SHARE * left
        multiplier, shading = account.forecast.calibration / max(account.terms.hurdle, 1.0), []
        if state.ceiling.level == 0:
            state.ceiling.level = allowance / 10
        if batch.value.any() or is_known(state.market):
            plan(state, account, float(batch.value.mean()) if batch.value.any() else 1.0)
            multiplier = state.theta
        if is_known(state.market):
            expected = _expected_spend(self._states) * min(self._batch_size, auctions_left(account))
            fair_share = left * self._batch_size / auctions_left(account)
            allowance = max(allowance, HEADROOM * max(expected, fair_share / 2))
        if batch.bid.any() and not batch.won.any() and not np.isfinite(batch.min_to_win).any():
            multiplier = max(
                multiplier, CLIMB * batch.bid.sum() / max(batch.value[batch.bid > 0].sum(), 1e-300)
            )
            state.ceiling.level = max(state.ceiling.level, min(CLIMB * batch.bid.max(), left))
        allowance = min(allowance, left)

        # A win at bid b lowers the slack by at most b (k − v / b), so this much b / v is always safe.
        room = account.terms.hurdle - max(roi_slack(account), 0.0) / allowance if allowance else math.inf
        safe = account.forecast.calibration / room * (1 - DRIFT) if room > 0 else math.inf
        if first_price and state.market.shading.fitted:
            values = usual_values(state.market.shading)
            bids = np.minimum(_shade_all(self._states, values), min(safe, multiplier) * values)
            shading = [(0.0, 0.0), *zip(values.tolist(), bids.tolist(), strict=True)]
        max_bid = min(state.ceiling.level, account.terms.max_bid, allowance)
        return Pace(float(min(multiplier, safe)), float(max_bid), float(allowance), shading)

    def _to_document(self) -> Document:
        return {"batch_size": self._batch_size}

    def _from_document(self, document: Document) -> None:
        self._batch_size = check_number("batch_size", document["batch_size"])


def _checked(results: Mapping[str, Any] | None) -> _Results:
    columns: dict[str, Floats] = {}
    for name in _Results._fields:
        if results is None:
            given: Any = []
        elif name in results:
            given = results[name]
        elif name == "min_to_win":
            given = np.full(len(columns["value"]), np.nan)
        else:
            raise InputError(f"results has no {name!r}: give value, bid, won and paid for every auction")
        try:
            column = columns[name] = np.array(given, float) + 0.0
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"results[{name!r}] must be a list of numbers") from None
        if column.ndim != 1 or len(column) != len(columns["value"]):
            raise InputError(f"results[{name!r}] must be a list with an entry for every auction")
        if name == "paid":
            column[np.isnan(column) & (columns["won"] == 0)] = 0.0
        valid = (column >= 0) & (column <= LARGEST_AMOUNT) | (np.isnan(column) & (name == "min_to_win"))
        _require(valid, f"{name} must be a finite number of at least 0")
    batch = _Results(**columns)
    _require(np.isin(batch.won, (0, 1)), "won must be true or false")
    _require(batch.paid <= batch.bid * batch.won, "paid must be at most the bid, and 0 for a loss")
    return batch


def _require(valid: Any, message: str) -> None:
    if not valid.all():
        raise InputError(f"results, entry {int(valid.argmin()) + 1}: {message}")


@kernel
def _settle_all(
    account: AccountState, states: Records[FrontierState], batch: _Results, first_price: bool
) -> None:
    for i in range(len(batch.value)):
        won, price = batch.won[i] == 1, batch.min_to_win[i]
        if won and not first_price:
            price = batch.paid[i]
        elif batch.bid[i] > 0 and won != (price <= batch.bid[i]):
            price = math.nan  # It contradicts the result.
        request = Request(
            batch.value[i] * account.forecast.calibration,
            batch.value[i],
            0.0,
            0,
            FIRST_PRICE if first_price else SECOND_PRICE,
        )
        account.books.auctions += 1
        settle(account, states[0], request, Result(batch.bid[i], won, batch.paid[i], price))


@kernel
def _expected_spend(states: Records[FrontierState]) -> float:
    return recent_frontier(states[0].market, states[0].log_theta)[1]


@kernel
def _shade_all(states: Records[FrontierState], values: Floats) -> Floats:
    bids = np.zeros(len(values))
    for i, value in enumerate(values):
        bids[i] = shade(
            states[0].market.shading,
            Request(value, value, 0.0, 0, FIRST_PRICE),
            states[0].theta * value,
            0.5,
            0,
        )
    return bids

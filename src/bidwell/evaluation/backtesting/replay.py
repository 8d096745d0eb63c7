"""The replay loop: a strategy meets a log's auctions in order, and hears only what it would have."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.oracles.market.conversions import count_conversion
from bidwell.problem.auction import Auction, Result
from bidwell.problem.kernels import Floats, Record, Records, hot_step, kernel
from bidwell.strategies.engine.clock import tick, tick_is_due
from bidwell.strategies.engine.steps import place, settle

# Added to a price. A branch here would be mispredicted at every other win.
HIDE_UNLESS = np.array([math.nan, 0.0])


class Pending(NamedTuple):
    """Conversions that are earned but not yet reported."""

    rows: Floats  # Time won, time reported, value.
    size: NDArray[np.int64]  # Of length one.


class Extras(NamedTuple):
    """What only some replays need. A column is empty if the log lacks it, as is `bids` unless kept."""

    time: Floats
    floor: Floats
    segment: NDArray[np.int64]
    outcome: Floats
    outcome_delay: Floats
    bids: Floats
    pending: Pending


@kernel
def replay(
    flights: Records,
    states: Any,
    value: Floats,
    price: Floats,
    extras: Extras | None,
    first_price: bool | None,
    full_feedback: bool,
    marks: NDArray[np.int64],
    trace: Floats,
) -> None:
    """Play auctions up to each of `marks` in turn, noting the totals there in `trace`.

    Numba compiles away whatever depends on an argument that is None, which keeps the usual loop short.
    So `first_price` is True or None.
    """
    flight, state, first = flights[0], states[0], first_price is not None
    account = flight.account
    for mark in range(1, len(marks)):
        for i in range(np.uint64(marks[mark - 1]), np.uint64(marks[mark])):
            auction, to_beat, time = Auction(value[i], value[i], 0.0, 0, first), price[i], 0.0
            if extras is not None:
                time = extras.time[i] if account.timed else float(account.auctions)
                if tick_is_due(flight, time):
                    report_conversions(flight, extras.pending.rows, extras.pending.size, time)
                    tick(flight, time)
                floor = extras.floor[i] if len(extras.floor) else 0.0
                segment = extras.segment[i] if len(extras.segment) else 0
                auction = Auction(value[i] * account.calibration, value[i], floor, segment, first)

            bid = place(flight, state, auction)
            won = (bid >= to_beat) & (bid > 0)
            paid = (bid if first else to_beat) * won
            revealed = full_feedback | (won & (not first))
            settle(flight, state, auction, Result(bid, won, paid, to_beat + HIDE_UNLESS[np.uint8(revealed)]))

            if extras is not None:
                if len(extras.bids):
                    extras.bids[i] = bid
                if len(extras.outcome) and extras.outcome[i] > 0 and won:
                    delay = extras.outcome_delay[i] if len(extras.outcome_delay) else 0.0
                    _await(extras.pending, time, time + delay, extras.outcome[i])
        trace[mark, 0], trace[mark, 1], trace[mark, 2] = account.spend, account.reward, account.credited
        trace[mark, 3] = flight.conversions.realised


@hot_step
def _await(pending: Pending, won_at: float, reported_at: float, value: float) -> None:
    row = pending.size[0]
    pending.rows[row, 0], pending.rows[row, 1], pending.rows[row, 2] = won_at, reported_at, value
    pending.size[0] += 1


@kernel
def report_conversions(flight: Record, rows: Floats, size: NDArray[np.int64], time: float) -> None:
    """Tell the flight of every conversion that has arrived by now."""
    kept = 0
    for row in range(size[0]):
        if rows[row, 1] <= time:
            count_conversion(flight.conversions, rows[row, 0], rows[row, 1], rows[row, 2])
        else:
            for column in range(3):
                rows[kept, column] = rows[row, column]
            kept += 1
    size[0] = kept

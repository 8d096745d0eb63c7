"""A log as a market: the auction in each row, and what a bid on it would have met."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.oracles.market.conversions import count_conversion
from bidwell.problem.auction import Auction, Result
from bidwell.problem.kernels import Floats, Index, Record, hot_step, kernel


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


@hot_step
def time_at(account: Record, extras: Extras, i: Index | int, turn: int) -> float:
    """The time of row i, which comes after `turn` other auctions."""
    return float(extras.time[i] if account.timed else turn)


@hot_step
def auction_at(
    account: Record, value: Floats, extras: Extras | None, first_price: bool, i: Index | int
) -> Auction:
    if extras is None:
        return Auction(value[i], value[i], 0.0, 0, first_price)
    floor = extras.floor[i] if len(extras.floor) else 0.0
    segment = extras.segment[i] if len(extras.segment) else 0
    return Auction(value[i] * account.calibration, value[i], floor, segment, first_price)


@hot_step
def result_of(auction: Auction, bid: float, price: float, full_feedback: bool) -> Result:
    won = (bid >= price) & (bid > 0)
    revealed = full_feedback | (won & (not auction.first_price))
    paid = (bid if auction.first_price else price) * won
    return Result(bid, won, paid, price if revealed else math.nan)


@hot_step
def earn_outcome(extras: Extras, i: Index | int, time: float) -> None:
    """Put the conversion of a win, if it has one, among those pending."""
    if len(extras.outcome) and extras.outcome[i] > 0:
        rows, row = extras.pending.rows, extras.pending.size[0]
        delay = extras.outcome_delay[i] if len(extras.outcome_delay) else 0.0
        rows[row, 0], rows[row, 1], rows[row, 2] = time, time + delay, extras.outcome[i]
        extras.pending.size[0] += 1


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

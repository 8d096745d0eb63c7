"""The replay loop: a strategy meets a log's auctions in order, and hears only what it would have."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.problem.auction import Auction, Result
from bidwell.problem.kernels import Floats, Records, kernel
from bidwell.strategies.engine import keep_time, place, settle

# Added to a price. A branch here would be mispredicted at every other win.
HIDE_UNLESS = np.array([math.nan, 0.0])


class Extras(NamedTuple):
    """What only some replays need. A column is empty if the log lacks it, as is `bids` unless kept."""

    time: Floats
    floor: Floats
    segment: NDArray[np.int64]
    bids: Floats


@kernel
def replay(
    flights: Records,
    states: Any,
    value: Floats,
    price: Floats,
    extras: Extras | None,
    first_price: Literal[True] | None,
    full_feedback: bool,
    marks: NDArray[np.int64],
    trace: Floats,
) -> None:
    """Play auctions up to each of `marks` in turn, noting spend and reward there in `trace`.

    Numba compiles away whatever depends on an argument that is None, which keeps the usual loop short.
    """
    flight, state, first = flights[0], states[0], first_price is not None
    for mark in range(1, len(marks)):
        for i in range(np.uint64(marks[mark - 1]), np.uint64(marks[mark])):
            floor, segment = 0.0, 0
            if extras is not None:
                if len(extras.time):
                    keep_time(flight, extras.time[i])
                floor = extras.floor[i] if len(extras.floor) else 0.0
                segment = extras.segment[i] if len(extras.segment) else 0
            auction, to_beat = Auction(value[i], value[i], floor, segment, first), price[i]
            bid = place(flight, state, auction)
            won = (bid >= to_beat) & (bid > 0)
            paid = (bid if first else to_beat) * won
            revealed = full_feedback | (won & (not first))
            settle(flight, state, auction, Result(bid, won, paid, to_beat + HIDE_UNLESS[np.uint8(revealed)]))
            if extras is not None and len(extras.bids):
                extras.bids[i] = bid
        account = flight.account
        trace[mark, 0], trace[mark, 1], trace[mark, 2] = account.spend, account.reward, account.credited

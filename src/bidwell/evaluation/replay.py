"""The replay loop: a strategy meets a log's auctions in order, and hears only what it would have."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bidwell.problem.auction import Auction, Result
from bidwell.problem.kernels import Floats, Records, kernel
from bidwell.strategies.engine import place, settle


@kernel
def replay(
    flights: Records,
    states: Any,
    first_price: bool,
    full_feedback: bool,
    value: Floats,
    price: Floats,
    time: Floats,
    floor: Floats,
    segment: NDArray[np.int64],
    bids: Floats,
    marks: NDArray[np.int64],
    trace: Floats,
) -> None:
    """Play auctions up to each of `marks` in turn, noting spend and reward there in `trace`.

    An optional column is empty if the log lacks it, and so is `bids` unless they are to be kept.
    """
    flight, state = flights[0], states[0]
    for mark in range(1, len(marks)):
        for i in range(np.uint64(marks[mark - 1]), np.uint64(marks[mark])):
            auction = Auction(
                value[i],
                value[i],
                floor[i] if len(floor) else 0.0,
                segment[i] if len(segment) else 0,
                first_price,
            )
            bid = place(flight, state, auction, time[i] if len(time) else 0.0)
            won = (bid >= price[i]) & (bid > 0)
            paid = (bid if first_price else price[i]) * won
            revealed = full_feedback | (won & (not first_price))
            settle(flight, state, auction, Result(bid, won, paid, price[i] if revealed else math.nan))
            if len(bids):
                bids[i] = bid
        account = flight.account
        trace[mark, 0], trace[mark, 1], trace[mark, 2] = account.spend, account.reward, account.credited

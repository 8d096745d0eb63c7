"""Replaying `frontier` a stretch of auctions at a time.

Between two plans no result changes its bids, and the guard seldom lowers one. So a stretch takes the steps
of one auction in another order: all the bids, in vector registers; one test of them all by the guard;
then the wins. The totals are the same to the last bit.
"""

import numpy as np
from numpy.typing import NDArray

from bidwell.evaluation.backtesting.playback import Extras, auction_at, earn_outcome, result_of, time_at
from bidwell.oracles.market.batch import write_result
from bidwell.problem.kernels import Floats, Index, Record, hot_step
from bidwell.strategies.engine.clock import tick_is_due
from bidwell.strategies.engine.guard import book, passes_all
from bidwell.strategies.engine.steps import over_floor
from bidwell.strategies.frontier.bidding import bids_ahead, planned_bid


@hot_step
def stretch_size(
    flight: Record, state: Record, extras: Extras | None, first_price: bool, start: int, most: int
) -> int:
    """How many rows from `start` make a stretch. The clock must not tick among them."""
    account = flight.account
    size = max(min(bids_ahead(state, account, first_price), most), 0)
    while extras is not None and size:
        turn = account.auctions + size - 1
        if not tick_is_due(flight, time_at(account, extras, Index(start + size - 1), turn), turn):
            break
        size //= 2
    return size


@hot_step
def play_stretch(
    account: Record,
    state: Record,
    value: Floats,
    price: Floats,
    extras: Extras | None,
    first_price: bool,
    full_feedback: bool,
    start: int,
    size: int,
    wins: NDArray[np.int64],
) -> bool:
    """Play the rows, unless the guard might lower a bid; and say which. `wins` is room to work in."""
    batch, turn = state.market.batch, account.auctions
    filled = batch.size
    for j in range(size):
        i = Index(start + j)
        auction = auction_at(account, value, extras, first_price, i)
        bid = over_floor(planned_bid(state, turn + j, auction), auction)
        write_result(batch, Index(filled + j), auction, result_of(auction, bid, price[i], full_feedback))
    bids = batch.bid[filled : filled + size]
    if not passes_all(account, value[start : start + size], bids):
        return False

    count = Index(0)
    for j in range(size):  # No processor can predict a branch on a win.
        wins[count] = j
        count += Index(batch.won[Index(filled + j)])
    for j in wins[:count]:
        i = Index(start + j)
        auction = auction_at(account, value, extras, first_price, i)
        book(account, auction.value, auction.predicted, bids[Index(j)] if first_price else price[i], True)
        if extras is not None:
            earn_outcome(extras, i, time_at(account, extras, i, turn + j))
    if extras is not None:
        for j in range(size if len(extras.bids) else 0):
            extras.bids[start + j] = bids[j]
    account.auctions, batch.size = turn + size, filled + size
    return True

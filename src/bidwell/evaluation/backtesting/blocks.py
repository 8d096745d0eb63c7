"""Replaying `frontier` a block of auctions at a time.

Between two plans no result changes its bids, and the guard seldom lowers one. So a block takes the steps
of one auction in another order: all the bids, in vector registers; one test of them all by the guard;
then the wins. The totals are the same to the last bit.
"""

import numpy as np
from numpy.typing import NDArray

from bidwell.engine.account import AccountState
from bidwell.engine.clock import FlightState, tick_is_due
from bidwell.engine.guard import book, passes_all
from bidwell.engine.steps import over_floor
from bidwell.evaluation.backtesting.playback import (
    Exchange,
    Extras,
    earn_outcome,
    request_at,
    result_of,
    time_at,
)
from bidwell.jit.kernels import Floats, Index, hot_step
from bidwell.oracles.market.batch import write_result
from bidwell.problem.auction import clear, pays_its_bid
from bidwell.strategies.frontier.bidding import bids_ahead, planned_bid
from bidwell.strategies.frontier.planning import FrontierState


@hot_step
def block_size(
    flight: FlightState,
    state: FrontierState,
    extras: Extras | None,
    exchange: Exchange,
    start: int,
    most: int,
) -> int:
    """How many rows from `start` make a block. The clock must not tick among them."""
    account = flight.account
    size = max(min(bids_ahead(state, account, pays_its_bid(exchange.stated)), most), 0)
    while extras is not None and size:
        earlier = account.books.auctions + size - 1
        if not tick_is_due(flight, time_at(account, extras, Index(start + size - 1), earlier), earlier):
            break
        size //= 2
    return size


@hot_step
def play_block(
    account: AccountState,
    state: FrontierState,
    value: Floats,
    price: Floats,
    extras: Extras | None,
    exchange: Exchange,
    start: int,
    size: int,
    wins: NDArray[np.int64],
) -> bool:
    """Play the rows, unless the guard might lower a bid; and say which. `wins` is scratch space."""
    batch, earlier = state.market.batch, account.books.auctions
    filled = batch.size
    for j in range(size):
        i = Index(start + j)
        request = request_at(account, value, extras, exchange, i)
        bid = over_floor(planned_bid(state, earlier + j, request), request)
        write_result(batch, Index(filled + j), request, result_of(exchange, bid, price[i]))
    bids = batch.bid[filled : filled + size]
    if not passes_all(account, value[start : start + size], bids):
        return False

    count = Index(0)
    for j in range(size):  # No processor can predict a branch on a win.
        wins[count] = j
        count += Index(batch.won[Index(filled + j)])
    for j in wins[:count]:
        i = Index(start + j)
        request = request_at(account, value, extras, exchange, i)
        book(
            account,
            request.value,
            request.predicted,
            clear(exchange.actual, bids[Index(j)], price[i])[1],
            True,
        )
        if extras is not None:
            earn_outcome(extras, i, time_at(account, extras, i, earlier + j))
    if extras is not None:
        for j in range(size if len(extras.bids) else 0):
            extras.bids[start + j] = bids[j]
    account.books.auctions = earlier + size
    batch.size = filled + size
    return True

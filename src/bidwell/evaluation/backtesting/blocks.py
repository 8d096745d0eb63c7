"""Replaying `frontier` a block of auctions at a time.

Between two plans no result changes its unshaded bids, and the guard seldom lowers one. So a block takes
the steps of one auction in another order: all the bids, in vector registers; one test of them all by the
guard; then the wins. The totals are the same to the last bit.
"""

import numpy as np

from bidwell.engine.account import AccountState
from bidwell.engine.clock import FlightState, tick_is_due
from bidwell.engine.guard import passes_all, read_sums, with_result, write_sums
from bidwell.engine.steps import over_floor
from bidwell.evaluation.backtesting.playback import (
    Exchange,
    Extras,
    earn_outcome,
    request_in,
    result_of,
    time_at,
)
from bidwell.jit.kernels import Floats, Index, hot_step
from bidwell.strategies.frontier.batch import write_result
from bidwell.strategies.frontier.bidding import is_shaded, plan_is_due, room_in_batch, truthful_bid
from bidwell.strategies.frontier.state import FrontierState


@hot_step
def block_size(
    flight: FlightState,
    state: FrontierState,
    value: Floats,
    extras: Extras | None,
    exchange: Exchange,
    start: int,
    most: int,
) -> int:
    """How many rows from `start` make a block. No plan or tick may be due among them."""
    account = flight.account
    request = request_in(account, value, extras, exchange, start)
    if is_shaded(state, request) or plan_is_due(state, account):
        return 0
    size = min(account.forecast.replan_at - account.books.auctions, room_in_batch(state, request), most)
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
) -> int:
    """Return how many rows were played: none if the guard might lower a bid, fewer if a plan falls due."""
    batch, earlier = state.batch, account.books.auctions
    filled = batch.size
    for j in range(size):
        i = Index(start + j)
        request = request_in(account, value, extras, exchange, i)
        bid = over_floor(truthful_bid(state, earlier + j, request), request)
        write_result(batch, Index(filled + j), request, result_of(exchange, bid, price[i]))
    bids = batch.bid[filled : filled + size]
    if not passes_all(account, value[start : start + size], bids):
        return 0

    wins, count = batch.places, Index(0)
    for j in range(size):  # No processor can predict a branch on a win.
        wins[count] = j
        count += Index(batch.won[Index(filled + j)])
    sums = read_sums(account)
    for place in wins[:count]:
        i = Index(start) + place
        request = request_in(account, value, extras, exchange, i)
        sums = with_result(
            sums, account, request.value, request.predicted, batch.price[Index(filled) + place], True
        )
        if extras is not None:
            time = time_at(account, extras, i, earlier + int(np.int64(place)))
            earn_outcome(extras.pending, extras, i, time, 1.0)
        if sums.spend > state.plan.replan_spend:
            size = int(np.int64(place)) + 1
            break
    write_sums(account, sums)
    if extras is not None:
        for j in range(size if len(extras.bids) else 0):
            extras.bids[start + j] = bids[j]
    account.books.auctions = earlier + size
    batch.size = filled + size
    return size

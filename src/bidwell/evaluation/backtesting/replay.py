"""The replay loop: a strategy meets a log's auctions in order, and hears only what it would have."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bidwell.evaluation.backtesting.playback import (
    Extras,
    auction_at,
    earn_outcome,
    report_conversions,
    result_of,
    time_at,
)
from bidwell.evaluation.backtesting.stretch import play_stretch, stretch_size
from bidwell.oracles.market.batch import BATCH_SIZE
from bidwell.problem.kernels import Floats, Index, Records, kernel
from bidwell.strategies.engine.clock import tick, tick_is_due
from bidwell.strategies.engine.steps import place, settle


@kernel
def replay(
    flights: Records,
    states: Any,
    value: Floats,
    price: Floats,
    extras: Extras | None,
    first_price: bool | None,
    in_stretches: bool | None,
    full: bool,
    marks: NDArray[np.int64],
    trace: Floats,
) -> None:
    """Play auctions up to each of `marks` in turn, with `full` feedback or not, noting the totals in `trace`.

    Numba compiles away whatever depends on an argument that is None, which keeps the usual loop short.
    So `first_price` and `in_stretches` are True or None.
    """
    flight, state, first = flights[0], states[0], first_price is not None
    account, wins = flight.account, np.empty(BATCH_SIZE, np.int64)
    for mark in range(1, len(marks)):
        end = marks[mark - 1]
        while end < marks[mark]:
            start, end = end, marks[mark]
            if in_stretches is not None:
                size = stretch_size(flight, state, extras, first, start, end - start)
                end = start + max(size, 1)
                if size and play_stretch(
                    account, state, value, price, extras, first, full, start, size, wins
                ):
                    continue
            for i in range(Index(start), Index(end)):
                if extras is not None:
                    time = time_at(account, extras, i, account.auctions)
                    if tick_is_due(flight, time, account.auctions):
                        report_conversions(flight, extras.pending.rows, extras.pending.size, time)
                        tick(flight, time)
                auction = auction_at(account, value, extras, first, i)
                result = result_of(auction, place(flight, state, auction), price[i], full)
                settle(flight, state, auction, result)
                if extras is not None:
                    if len(extras.bids):
                        extras.bids[i] = result.bid
                    if len(extras.outcome) and result.won:
                        earn_outcome(extras, i, time)
        trace[mark, 0], trace[mark, 1], trace[mark, 2] = account.spend, account.reward, account.credited
        trace[mark, 3] = flight.conversions.realised

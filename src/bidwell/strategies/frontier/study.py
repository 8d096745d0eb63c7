"""What `frontier` learns from a history: the frontier of each slot of the day, week or period."""

import numpy as np
from numpy.typing import NDArray

from bidwell.engine.account import AccountState
from bidwell.jit.kernels import Floats, kernel
from bidwell.jit.records import Records
from bidwell.logs.log import Log
from bidwell.oracles.market.traffic import HOUR, WEEK
from bidwell.problem.auction import FIRST_PRICE, SECOND_PRICE, Request, Result
from bidwell.problem.terms import Terms
from bidwell.strategies.frontier.bidding import learn
from bidwell.strategies.frontier.choice import choose_theta
from bidwell.strategies.frontier.market import is_known, remember_slot
from bidwell.strategies.frontier.planning import LEAST_MEMORY, FrontierState, refresh_oracles
from bidwell.strategies.frontier.season import PARTS

NO_SLOT = -1
NEWTON_STEPS = 4  # For win curves to catch up with a slot.


def study(states: Records[FrontierState], account: AccountState, terms: Terms, history: Log) -> None:
    slots = (
        history.time // HOUR % WEEK
        if account.terms.timed
        else np.arange(len(history)) * PARTS // len(history)
    )
    starts = np.flatnonzero(np.diff(slots, prepend=-1)).tolist()
    spans = [
        (first, last, int(slots[first]))
        for first, last in zip(starts, [*starts[1:], len(slots)], strict=True)
    ]
    # End with the slot that the flight starts in, so that the recent oracles open as it left them.
    opening = (
        [span for span in spans if span[2] % 24 == account.forecast.hour % 24][-1:]
        if account.terms.timed
        else spans[:1]
    )
    segments = history.segment.copy() if len(history.segment) else np.zeros(len(history), np.int64)
    for first, last, slot in spans + [(first, last, NO_SLOT) for first, last, _ in opening]:
        rows = slice(first, last)
        _study_slot(
            states,
            account,
            terms.auction == "first",
            history.value[rows],
            history.price[rows],
            segments[rows],
            slot,
        )


@kernel
def _study_slot(
    states: Records[FrontierState],
    account: AccountState,
    first_price: bool,
    value: Floats,
    price: Floats,
    segment: NDArray[np.int64],
    slot: int,
) -> None:
    state, market = states[0], states[0].market
    # A thin slot leans on the ones before it.
    refresh_oracles(state, account, 1 / (1 + (len(value) / LEAST_MEMORY) ** 2))
    for i in range(len(value)):
        learn(
            state,
            account,
            Request(value[i], value[i], 0.0, segment[i], FIRST_PRICE if first_price else SECOND_PRICE),
            Result(0.0, False, 0.0, price[i]),
        )
    market.season.recent_weight = 1.0
    for _ in range(NEWTON_STEPS if first_price else 1):
        refresh_oracles(state, account, 1.0)
        if is_known(market):
            state.log_theta = choose_theta(market, state.queues, account, state.log_theta)
    if slot != NO_SLOT and is_known(market):
        remember_slot(market, slot, state.log_theta, account.terms.timed, True)

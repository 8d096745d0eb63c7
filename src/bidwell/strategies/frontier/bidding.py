"""What `frontier` does for each auction: bid by the plan, and note the result."""

import numpy as np

from bidwell.oracles.log_grid import dither
from bidwell.oracles.market.batch import add_result, has_room
from bidwell.oracles.market.shading import shade
from bidwell.problem.auction import Auction, Result
from bidwell.problem.kernels import Record, Records, hot_step, kernel
from bidwell.strategies.frontier.planning import count_batch, plan
from bidwell.strategies.parts.exploration import stray


def bid(state: Record, account: Record, auction: Auction) -> float:
    if auction.predicted == 0:
        return 0.0
    if account.auctions >= account.next_plan:
        plan(state, account, auction.predicted)
    draw = dither(account.auctions)
    if not auction.first_price:
        price: float = state.edges[np.uint64(draw < state.upper_share)] * auction.predicted
    elif state.market.shading.fitted:
        worth = state.theta * auction.predicted
        turn = account.auctions * 7 + (account.auctions * account.auctions >> 3)
        nudge = stray(dither(turn), state.explore_share, state.explore_down, state.explore_up)
        price = shade(state.market.shading, auction, worth, draw, nudge)
        price = min(max(price, auction.floor), worth)
    else:
        price = state.theta * auction.predicted
    return min(price, float(state.ceiling.level))


@hot_step
def learn(state: Record, account: Record, auction: Auction, result: Result) -> None:
    if not has_room(state.market.batch, auction):
        count_batch(state, account, 1.0)
        state.market.batch.first_price = auction.first_price
    add_result(state.market.batch, auction, result)


@kernel
def revise(states: Records, account: Record, auction: Auction, earlier: Result, result: Result) -> None:
    count_batch(states[0], account, 1.0)
    learn(states[0], account, auction, earlier)
    count_batch(states[0], account, -1.0)
    learn(states[0], account, auction, result)

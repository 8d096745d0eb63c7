"""What `frontier` does for each auction: bid by the plan, and note the result."""

from bidwell.oracles.log_grid import dither
from bidwell.oracles.market.batch import add_result, room
from bidwell.oracles.market.shading import shade
from bidwell.problem.auction import Auction, Result
from bidwell.problem.kernels import Record, Records, hot_step, kernel
from bidwell.strategies.frontier.planning import count_batch, plan
from bidwell.strategies.parts.exploration import stray


def bid(state: Record, account: Record, auction: Auction) -> float:
    if account.auctions >= account.next_plan and auction.predicted > 0:
        plan(state, account, auction.predicted)
    return planned_bid(state, account.auctions, auction)


@hot_step
def planned_bid(state: Record, turn: int, auction: Auction) -> float:
    """The bid under the current plan, for the auction that comes after `turn` others."""
    draw, value = dither(turn), auction.predicted
    if not auction.first_price:
        lower, upper = state.edges[0], state.edges[1]
        price: float = (upper if draw < state.upper_share else lower) * value
    elif state.market.shading.fitted and value > 0:
        worth, other_draw = state.theta * value, dither(turn * 7 + (turn * turn >> 3))
        nudge = stray(other_draw, state.explore_share, state.explore_down, state.explore_up)
        price = min(max(shade(state.market.shading, auction, worth, draw, nudge), auction.floor), worth)
    else:
        price = state.theta * value
    return min(price, float(state.ceiling.level))


@hot_step
def bids_ahead(state: Record, account: Record, first_price: bool) -> int:
    """For how many auctions no result can change the bids: until the next plan, or a full batch."""
    return int(min(account.next_plan - account.auctions, room(state.market.batch, first_price)))


@hot_step
def learn(state: Record, account: Record, auction: Auction, result: Result) -> None:
    if not room(state.market.batch, auction.first_price):
        count_batch(state, account, 1.0)
        state.market.batch.first_price = auction.first_price
    add_result(state.market.batch, auction, result)


@kernel
def revise(states: Records, account: Record, auction: Auction, earlier: Result, result: Result) -> None:
    count_batch(states[0], account, 1.0)
    learn(states[0], account, auction, earlier)
    count_batch(states[0], account, -1.0)
    learn(states[0], account, auction, result)

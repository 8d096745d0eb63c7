"""What `frontier` does for each auction: bid by the plan, and note the result."""

from bidwell.engine.account import AccountState
from bidwell.jit.kernels import hot_step, kernel
from bidwell.jit.records import Records
from bidwell.oracles.log_grid import dither
from bidwell.oracles.market.batch import add_result, room
from bidwell.oracles.market.shading import shade
from bidwell.problem.auction import Request, Result, pays_its_bid
from bidwell.strategies.frontier.planning import FrontierState, count_batch, plan
from bidwell.strategies.parts.exploration import stray


def bid(state: FrontierState, account: AccountState, request: Request) -> float:
    if account.books.auctions >= account.forecast.replan_at and request.predicted > 0:
        plan(state, account, request.predicted)
    return planned_bid(state, account.books.auctions, request)


@hot_step
def planned_bid(state: FrontierState, turn: int, request: Request) -> float:
    """The bid under the current plan, for the auction that comes after `turn` others."""
    draw, value = dither(turn), request.predicted
    if not pays_its_bid(request.mechanism):
        lower, upper = state.edges[0], state.edges[1]
        price: float = (upper if draw < state.upper_share else lower) * value
    elif state.market.shading.fitted and value > 0:
        worth, other_draw = state.theta * value, dither(turn * 7 + (turn * turn >> 3))
        nudge = stray(other_draw, state.explore_share, state.explore_down, state.explore_up)
        price = min(max(shade(state.market.shading, request, worth, draw, nudge), request.floor), worth)
    else:
        price = state.theta * value
    return min(price, float(state.ceiling.level))


@hot_step
def bids_ahead(state: FrontierState, account: AccountState, first_price: bool) -> int:
    """For how many auctions no result can change the bids: until the next plan, or a full batch."""
    return int(
        min(account.forecast.replan_at - account.books.auctions, room(state.market.batch, first_price))
    )


@hot_step
def learn(state: FrontierState, account: AccountState, request: Request, result: Result) -> None:
    if not room(state.market.batch, pays_its_bid(request.mechanism)):
        count_batch(state, account, 1.0)
        state.market.batch.first_price = pays_its_bid(request.mechanism)
    add_result(state.market.batch, request, result)


@kernel
def revise(
    states: Records[FrontierState], account: AccountState, request: Request, earlier: Result, result: Result
) -> None:
    count_batch(states[0], account, 1.0)
    learn(states[0], account, request, earlier)
    count_batch(states[0], account, -1.0)
    learn(states[0], account, request, result)

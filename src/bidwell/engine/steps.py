"""One auction from start to finish. `Bidder`, `Pacer` and the replay loop all run these steps."""

import math

from bidwell.engine.account import AccountState
from bidwell.engine.guard import book, guard
from bidwell.engine.protocol import inform, propose
from bidwell.engine.reasons import STRATEGY
from bidwell.jit.kernels import hot_step
from bidwell.jit.records import Record
from bidwell.problem.auction import Request, Result


@hot_step
def place(account: AccountState, state: Record, request: Request, cap: float = math.inf) -> tuple[float, int]:
    """The bid for one auction, or 0 for none; and the limit that bound, as `guard` gives it."""
    proposal = over_floor(propose(state, account, request), request)
    account.books.auctions += 1
    if not proposal > 0:
        return 0.0, STRATEGY
    bid, bound = guard(account, request.value, min(proposal, cap))
    bid = over_floor(bid, request)
    if bid < proposal:
        account.books.withheld += 1 - bid / proposal
    return bid, bound


@hot_step
def over_floor(bid: float, request: Request) -> float:
    return bid if bid >= request.floor else 0.0


@hot_step
def settle(account: AccountState, state: Record, request: Request, result: Result) -> None:
    book(account, request.value, request.predicted, result.paid, result.won)
    inform(state, account, request, result)

"""A win in one of several slots, which earns a share s of the value.

Where it costs s·p, at a price p no higher than the bid, it is the fraction s of a win that the guard
allowed. The limits are linear, so they hold. Strategies know only wins and losses: they hear of a slot as
a whole win at p with chance s, and else as a loss, which is right on average.
"""

import math

from bidwell.engine.account import AccountState
from bidwell.engine.guard import DRIFT, book, guard
from bidwell.engine.protocol import inform
from bidwell.jit.kernels import Floats, hot_step
from bidwell.jit.records import Record
from bidwell.problem.auction import Request, Result

STRIDE = math.sqrt(2) - 1  # Spreads draws evenly, and out of step with the golden ratio of `dither`.


@hot_step
def slot_draw(account: AccountState) -> float:
    """A number in [0, 1). The next win is heard as one if its share is above this."""
    draw = account.books.wins * STRIDE
    return draw - math.floor(draw)


@hot_step
def lowest_slot_heard(shares: Floats, draw: float) -> int:
    heard = 0
    for slot in range(1, len(shares)):
        heard += shares[slot] > draw
    return heard


@hot_step
def settle_slot(
    account: AccountState, state: Record, request: Request, result: Result, share: float, draw: float
) -> None:
    """As `settle`, for a result that won this `share`, which is 0 for a loss."""
    bid, won, paid, price = result
    is_lower_slot = 0 < share < 1
    if is_lower_slot:  # Rounding could take the fraction of a win just past a limit.
        allowed = guard(account, share * request.value / account.terms.least_share, paid)[0]
        paid = allowed if paid - allowed <= DRIFT * (account.books.spend + paid) else paid
    if won:
        book(account, share * request.value, share * request.predicted, paid, True)
    if is_lower_slot:
        won = share > draw
        paid = result.paid / share if won else 0.0
        if price == result.paid:  # A payment passes for the price.
            price = paid if won else math.nan
        elif price < bid and not won:
            price = math.nan
    inform(state, account, request, Result(bid, won, paid, price))

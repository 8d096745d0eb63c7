"""The guard: it lowers a bid to the most that a win could cost without breaking a limit.

Take a limit s·C ≤ A + w·R on spend C and credited reward R, with hurdle k, and open bids at their worst:

    slack S = A + w·R − s·C − Σ_open max(k·b − w·v, 0)
    cap     = (max(S, 0) + w·v) / k

The limits hold in floating point too. A lone bid is checked with the very sums that its win would
produce. Open bids settle in any order, so each one adds a margin for rounding.
"""

import math
from typing import NamedTuple

from bidwell.engine.account import AccountState, Books, reward_of
from bidwell.engine.limits import LIMIT_COUNT, Limit
from bidwell.engine.reasons import FIRST_LIMIT, MAX_BID, STRATEGY
from bidwell.jit.kernels import Floats, Index, hot_step, step, sum_step

FLOAT_ERROR = 1e-15  # Relative, of one sum.
DRIFT = 1e-9  # Of the running totals of open bids, which are added to and taken from without end.


@hot_step
def guard(account: AccountState, value: float, bid: float) -> tuple[float, int]:
    """The bid as allowed, and the limit that bound; `STRATEGY` if none did."""
    books, bound = account.books, STRATEGY
    if bid > account.terms.max_bid:
        account.diagnostics.cuts[MAX_BID] += 1
        bid, bound = account.terms.max_bid, MAX_BID
    spend = books.spend + bid
    credited = books.credited + reward_of(account, account.terms.least_share * value, bid)
    fits = books.open_bids == 0
    for row in range(LIMIT_COUNT):
        limit = account.limits[row]
        fits &= limit.spend_weight * spend <= limit.allowance + limit.reward_weight * credited
    return (bid, bound) if fits else _cut(account, value, bid, bound)


@step
def _cut(account: AccountState, value: float, bid: float, bound: int) -> tuple[float, int]:
    for row in range(LIMIT_COUNT):
        most = cap(account.limits[row], account.books, value)
        if most < bid:
            bid, bound = most, FIRST_LIMIT + row
    if bound >= FIRST_LIMIT:
        account.diagnostics.cuts[bound] += 1
    return bid, bound


@hot_step
def slack(limit: Limit, books: Books) -> float:
    earned = limit.allowance + limit.reward_weight * books.credited
    return earned - limit.spend_weight * books.spend - limit.held


@hot_step
def cap(limit: Limit, books: Books, value: float) -> float:
    """The highest bid that keeps this limit, for an auction of this value."""
    if not limit.enforced or limit.hurdle == 0:
        return math.inf
    most = max(slack(limit, books), 0.0) + limit.value_weight * value
    if books.open_bids == 0 and limit.reward_weight == 0 and books.spend + most <= limit.allowance:
        return most / limit.hurdle  # A lone bid may take all that is left of a budget.
    amounts = abs(books.credited) + limit.hurdle * (books.spend + books.held) + value
    size = limit.allowance + limit.reward_weight * amounts
    margin = FLOAT_ERROR * (books.open_bids + 1) * size + DRIFT * limit.held
    return max((most - margin) / limit.hurdle, 0.0)


@sum_step
def passes_all(account: AccountState, predicted: Floats, bids: Floats) -> bool:
    """Whether the guard will lower none of these bids, whichever win: it would not if all were open."""
    books, total, excess = account.books, 0.0, 0.0
    for i in range(Index(len(bids))):
        total += bids[i]
        excess += max(bids[i] - account.terms.max_bid, 0.0)
    passes = excess == 0
    for row in range(LIMIT_COUNT):
        limit = account.limits[row]
        size = limit.allowance + limit.reward_weight * abs(books.credited) + limit.hurdle * total
        spare = slack(limit, books) - DRIFT * size
        if not limit.enforced or limit.hurdle * total <= spare:  # It holds even if nothing is earned.
            continue
        weight = limit.value_weight * account.forecast.calibration
        for i in range(Index(len(bids))):
            spare -= max(limit.hurdle * bids[i] - weight * predicted[i], 0.0)
        passes &= spare >= 0
    return passes


@hot_step
def at_risk(limit: Limit, value: float, bid: float) -> float:
    """The most slack that an open bid could take."""
    return max(limit.hurdle * bid - limit.value_weight * value, 0.0)


@hot_step
def hold(account: AccountState, value: float, bid: float) -> None:
    """Count a bid as open."""
    account.books.open_bids += 1
    account.books.held += bid
    for row in range(LIMIT_COUNT):
        account.limits[row].held += at_risk(account.limits[row], value, bid)


@hot_step
def release(account: AccountState, value: float, bid: float) -> None:
    """Undo `hold`. The last open bid takes any rounding with it."""
    books = account.books
    books.open_bids -= 1
    books.held = books.held - bid if books.open_bids else 0.0
    for row in range(LIMIT_COUNT):
        limit = account.limits[row]
        limit.held = limit.held - at_risk(limit, value, bid) if books.open_bids else 0.0


class Sums(NamedTuple):
    """The totals that a win adds to. In a loop they stay in registers, which a record's fields do not."""

    wins: int
    spend: float
    squared_payments: float
    reward: float
    credited: float
    worst_roi_shortfall: float


@hot_step
def book(account: AccountState, value: float, predicted: float, paid: float, won: bool) -> None:
    write_sums(account, with_result(read_sums(account), account, value, predicted, paid, won))


@hot_step
def with_result(
    sums: Sums, account: AccountState, value: float, predicted: float, paid: float, won: bool
) -> Sums:
    """It multiplies by `won`, since no processor can predict a branch on it."""
    spend = sums.spend + paid
    credited = sums.credited + reward_of(account, value * won, paid)
    return Sums(
        sums.wins + won,
        spend,
        sums.squared_payments + paid * paid,
        sums.reward + reward_of(account, predicted * won, paid),
        credited,
        max(sums.worst_roi_shortfall, account.terms.min_roi * spend - credited),
    )


@hot_step
def read_sums(account: AccountState) -> Sums:
    books, shortfall = account.books, account.diagnostics.worst_roi_shortfall
    return Sums(books.wins, books.spend, books.squared_payments, books.reward, books.credited, shortfall)


@hot_step
def write_sums(account: AccountState, sums: Sums) -> None:
    books = account.books
    books.wins, books.spend, books.squared_payments, books.reward, books.credited, shortfall = sums
    account.diagnostics.worst_roi_shortfall = shortfall

"""The ceiling that keeps bids near the prices seen, and the tests of higher bids that let it rise.

Only a bid that the plan would put above the ceiling can become a test, so tests need money to spare.
Each lost test doubles the next, as far as the share of losses and the unspent money allow.
"""

import math

from bidwell.engine.account import AccountState, auctions_left, period_auctions
from bidwell.jit.kernels import Index, hot_step
from bidwell.jit.records import Record
from bidwell.oracles.prices.exploration import is_test, reach_of_tests, share_of_tests
from bidwell.strategies.frontier.batch import Batch

MOST_STAKED = 0.004  # Of the budget left, on one test, until much of the period has gone by unspent.
HEADROOM = 3.0  # Times the highest price seen.


class Ceiling(Record):
    highest_price: float
    level: float
    test_bid: float
    test_share: float
    # Of the bids at the level or above it, apart from free wins.
    wins: float
    losses: float
    highest_loss: float


@hot_step
def open_ceiling(ceiling: Ceiling, account: AccountState, value: float) -> None:
    """Knowing no price, risk no more than the auction's value or its share of the budget."""
    ceiling.test_bid = min(
        value / max(account.terms.hurdle, 1.0), account.terms.budget / auctions_left(account)
    )


@hot_step
def limit_of(ceiling: Ceiling, number: int) -> float:
    """The most to bid on the auction of this number."""
    level, test_bid = ceiling.level, ceiling.test_bid  # Read first, so that a block runs in vector registers.
    return test_bid if is_test(number, ceiling.test_share) else level


@hot_step
def watch_result(ceiling: Ceiling, bid: float, won: bool, price: float, budget: float) -> None:
    """`price` is one paid or revealed, or else a floor that ruled the bid out."""
    if price <= budget:
        ceiling.highest_price = max(ceiling.highest_price, price)
    if bid >= ceiling.level and bid > 0:
        ceiling.wins += won and price > 0
        ceiling.losses += not won
        ceiling.highest_loss = max(ceiling.highest_loss, bid * (not won))


@hot_step
def watch_batch(ceiling: Ceiling, batch: Batch, theta: float, budget: float) -> None:
    """Few results tell it anything, and a loop in vector registers finds whether any does."""
    level, highest, telling = ceiling.level, ceiling.highest_price, False
    for i in range(Index(batch.size)):
        telling |= (batch.bid[i] >= level) | (batch.price[i] > highest) | (batch.floor[i] > highest)
    for i in range(Index(batch.size if telling else 0)):
        wanted_floor = batch.floor[i] if batch.floor[i] <= theta * batch.value[i] else 0.0
        price = wanted_floor if math.isnan(batch.price[i]) else batch.price[i]
        watch_result(ceiling, batch.bid[i], batch.won[i] != 0, price, budget)


@hot_step
def move_ceiling(
    ceiling: Ceiling, account: AccountState, value: float, bills_are_prices: bool, keep: float
) -> None:
    """`value` is that of a usual auction."""
    left = account.terms.budget - account.books.spend
    elapsed = max(1 - auctions_left(account) / period_auctions(account), 0.0)
    hurdle = account.terms.hurdle  # A floor says what value is worth in money.
    worth = account.forecast.calibration * value / hurdle if hurdle else value
    most_at_stake = max(min(worth, value), left * min(elapsed**1.5, MOST_STAKED + elapsed**3))
    # Bills that follow bids would lift it without end, so then it rises only once it is too low.
    may_rise = bills_are_prices or ceiling.highest_loss > 0 or ceiling.highest_price > ceiling.level
    level = HEADROOM * ceiling.highest_price if may_rise else ceiling.level
    if level > 2 * ceiling.level:
        ceiling.wins = ceiling.losses = 0.0
    ceiling.level = level
    win_share = ceiling.wins / (ceiling.wins + ceiling.losses + 1)
    if ceiling.highest_loss >= ceiling.test_bid:
        reach = max(level * reach_of_tests(win_share), worth) if level else math.inf
        ceiling.test_bid = min(2 * ceiling.test_bid, reach, most_at_stake)
    ceiling.test_bid = max(ceiling.test_bid, level)
    # Where bills are prices, a test pays no more for the cheap auctions, so there can be many more.
    share = (1 - win_share) ** 2 if bills_are_prices else share_of_tests(win_share)
    ceiling.test_share = share if level else 1.0
    ceiling.highest_loss = 0.0
    ceiling.wins *= keep
    ceiling.losses *= keep

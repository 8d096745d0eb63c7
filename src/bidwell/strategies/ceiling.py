"""The ceiling that keeps bids near the prices seen, so that thin traffic ends in underspend."""

from bidwell.problem.auction import Result, auctions_left
from bidwell.problem.kernels import Record, fields, hot_step, step

HEADROOM = 3.0  # Times the highest price seen.
CLIMB = 2.0  # The step up after a stretch in which nothing was won.

CEILING = fields(level=float, highest_price=float, highest_loss=float, wins=float)


@step
def open_ceiling(ceiling: Record, account: Record, value: float) -> None:
    """Knowing no price, risk no more than the auction's value or its share of the budget."""
    ceiling.level = min(value / max(account.hurdle, 1.0), account.budget / auctions_left(account))


@hot_step
def watch_prices(ceiling: Record, result: Result) -> None:
    if result.price > ceiling.highest_price:
        ceiling.highest_price = result.price
    if result.bid * (not result.won) > ceiling.highest_loss:
        ceiling.highest_loss = result.bid


@step
def move_ceiling(ceiling: Record, account: Record, inferred_price: float) -> None:
    """Follow the highest price, seen or inferred; or climb a step if bids at the ceiling only lose."""
    by_prices = HEADROOM * max(ceiling.highest_price, inferred_price)
    if account.wins == ceiling.wins:
        climbed = CLIMB * ceiling.level if ceiling.highest_loss >= ceiling.level else ceiling.level
        ceiling.level = max(by_prices, climbed)
    elif by_prices > 0:
        ceiling.level = by_prices
    ceiling.wins, ceiling.highest_loss = account.wins, 0.0

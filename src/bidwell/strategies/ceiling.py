"""The ceiling that keeps bids near the prices seen, so that thin traffic ends in underspend."""

import numpy as np

from bidwell.problem.auction import auctions_left
from bidwell.problem.kernels import Record, fields, step

HEADROOM = 3.0  # Times the highest price seen.
CLIMB = 2.0  # The step up after a stretch in which nothing was won.

CEILING = fields(level=float, highest_price=float, highest_loss=float, wins=float)


@step
def open_ceiling(ceiling: Record, account: Record, value: float) -> None:
    """Knowing no price, risk no more than the auction's value or its share of the budget."""
    ceiling.level = min(value / max(account.hurdle, 1.0), account.budget / auctions_left(account))


@step
def watch_prices(ceiling: Record, batch: Record) -> None:
    # Floats of one sign order as their bits do, and a maximum of integers runs in vector registers.
    price = loss = np.int64(0)
    for i in range(np.uint64(batch.size)):
        price = max(price, np.float64(batch.price[i] if batch.price[i] > 0 else 0.0).view(np.int64))
        loss = max(loss, np.float64(0.0 if batch.won[i] else batch.bid[i]).view(np.int64))
    ceiling.highest_price = max(ceiling.highest_price, np.int64(price).view(np.float64))
    ceiling.highest_loss = max(ceiling.highest_loss, np.int64(loss).view(np.float64))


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

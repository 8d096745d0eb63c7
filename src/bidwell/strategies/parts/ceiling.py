"""The ceiling that keeps bids near the prices seen, so that thin traffic ends in underspend."""

import numpy as np

from bidwell.problem.auction import auctions_left
from bidwell.problem.kernels import Index, Record, fields, step

HEADROOM = 3.0  # Times the highest price seen.
CLIMB = 2.0  # The step up after a stretch in which nothing was won.
WIDEST_GAP = 8.0
LEAST_PATIENCE = 3.0  # Auctions without a win for each step above the first auction's value.

CEILING = fields(
    level=float,
    first_value=float,
    highest_price=float,
    highest_loss=float,
    wins=float,
    moved_at=float,
    patience=float,
)


@step
def open_ceiling(ceiling: Record, account: Record, value: float) -> None:
    """Knowing no price, risk no more than the auction's value or its share of the budget."""
    ceiling.first_value = value
    ceiling.level = min(value / max(account.hurdle, 1.0), account.budget / auctions_left(account))


@step
def watch_prices(ceiling: Record, batch: Record) -> None:
    # Floats of one sign order as their bits do, and a maximum of integers runs in vector registers.
    price = loss = np.int64(0)
    for i in range(Index(batch.size)):
        price = max(price, np.float64(batch.price[i] if batch.price[i] > 0 else 0.0).view(np.int64))
        # A floor that ruled a bid out shows, as a loss does, that prices are higher.
        too_low = max(batch.bid[i], batch.floor[i])
        loss = max(loss, np.float64(0.0 if batch.won[i] else too_low).view(np.int64))
    ceiling.highest_price = max(ceiling.highest_price, np.int64(price).view(np.float64))
    ceiling.highest_loss = max(ceiling.highest_loss, np.int64(loss).view(np.float64))


@step
def move_ceiling(ceiling: Record, account: Record, inferred_price: float) -> None:
    """Follow the highest price, seen or inferred; or climb a step if bids at the ceiling only lose."""
    by_prices = HEADROOM * max(ceiling.highest_price, inferred_price)
    if account.wins > ceiling.wins:
        # Some auctions cannot be won at any price, so a run of losses must be long for this market.
        ceiling.patience = LEAST_PATIENCE * account.auctions / account.wins
        mostly_lost = 2 * (account.wins - ceiling.wins) < account.auctions - ceiling.moved_at
        if mostly_lost and ceiling.highest_loss >= ceiling.level and inferred_price == 0:
            # A trickle of cheap wins must not hide a dearer market beyond a gap in prices.
            by_prices = max(by_prices, min(CLIMB * ceiling.level, WIDEST_GAP * by_prices))
        ceiling.level = by_prices or ceiling.level
        ceiling.wins, ceiling.moved_at, ceiling.highest_loss = account.wins, account.auctions, 0.0
        return
    patience = max(ceiling.patience, LEAST_PATIENCE * (ceiling.level >= ceiling.first_value))
    # Bids from a win curve may stop at half the ceiling.
    lost_at_top = ceiling.highest_loss >= (0.4 if inferred_price else 0.9) * ceiling.level
    if lost_at_top and account.auctions - ceiling.moved_at >= patience:
        ceiling.level *= CLIMB
        ceiling.moved_at, ceiling.highest_loss = account.auctions, 0.0
    ceiling.level = max(ceiling.level, HEADROOM * ceiling.highest_price)

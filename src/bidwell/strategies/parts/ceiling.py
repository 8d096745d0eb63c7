"""The ceiling that keeps bids near the prices seen, so that thin traffic ends in underspend."""

import numpy as np

from bidwell.engine.account import AccountState, auctions_left
from bidwell.jit.kernels import Index, step
from bidwell.jit.records import Record
from bidwell.oracles.market.batch import Batch

HEADROOM = 3.0  # Times the highest price seen.
CLIMB = 2.0  # The step up after a stretch in which nothing was won.
WIDEST_GAP = 8.0
LEAST_PATIENCE = 3.0  # Auctions without a win for each step above the first auction's value.


class Ceiling(Record):
    level: float
    first_value: float
    highest_price: float
    highest_loss: float
    wins: float
    moved_at: float
    patience: float


@step
def open_ceiling(ceiling: Ceiling, account: AccountState, value: float) -> None:
    """Knowing no price, risk no more than the auction's value or its share of the budget."""
    ceiling.first_value = value
    ceiling.level = min(value / max(account.terms.hurdle, 1.0), account.terms.budget / auctions_left(account))


@step
def watch_prices(ceiling: Ceiling, batch: Batch) -> None:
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
def move_ceiling(ceiling: Ceiling, account: AccountState, inferred_price: float) -> None:
    """Follow the highest price, seen or inferred; or climb a step if bids at the ceiling only lose."""
    by_prices = HEADROOM * max(ceiling.highest_price, inferred_price)
    if account.books.wins > ceiling.wins:
        # Some auctions cannot be won at any price, so a run of losses must be long for this market.
        ceiling.patience = LEAST_PATIENCE * account.books.auctions / account.books.wins
        mostly_lost = 2 * (account.books.wins - ceiling.wins) < account.books.auctions - ceiling.moved_at
        if mostly_lost and ceiling.highest_loss >= ceiling.level and inferred_price == 0:
            # A trickle of cheap wins must not hide a dearer market beyond a gap in prices.
            by_prices = max(by_prices, min(CLIMB * ceiling.level, WIDEST_GAP * by_prices))
        ceiling.level = by_prices or ceiling.level
        ceiling.wins, ceiling.moved_at, ceiling.highest_loss = account.books.wins, account.books.auctions, 0.0
        return
    patience = max(ceiling.patience, LEAST_PATIENCE * (ceiling.level >= ceiling.first_value))
    # Bids from a win curve may stop at half the ceiling.
    lost_at_top = ceiling.highest_loss >= (0.4 if inferred_price else 0.9) * ceiling.level
    if lost_at_top and account.books.auctions - ceiling.moved_at >= patience:
        ceiling.level *= CLIMB
        ceiling.moved_at, ceiling.highest_loss = account.books.auctions, 0.0
    ceiling.level = max(ceiling.level, HEADROOM * ceiling.highest_price)

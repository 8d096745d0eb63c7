"""What a win is guessed to be worth, where no values are given and outcomes cannot tell yet.

The guess follows the prices paid, since the budget may be far more than the market can take.
"""

from bidwell.engine.account import AccountState, highest_hurdle, period_auctions
from bidwell.jit.kernels import hot_step

OPENING_RETURN = 2.0  # Wins are taken to return this many times what the floor asks of their cost.
PATIENCE = 0.03  # The share of a period without an outcome after which the guess is doubled.


@hot_step
def guessed_value(account: AccountState, has_converted: bool) -> float:
    """Wins count by their cost, or a flood of cheap ones would set the price."""
    books, hurdle = account.books, highest_hurdle(account)
    price = books.squared_payments / (books.spend or 1.0)
    wins = books.spend / (price or 1.0)
    most = min(account.terms.budget / 100, account.terms.max_bid)  # Until a first win, any such may be tried.
    price += most / (1 + wins) ** 3
    if hurdle:  # A dear win teaches no more than a cheap one, so the guess must not come to buy them all.
        price *= 1 - wins / (books.auctions + 1)
    if hurdle and not has_converted:  # But the longer none converts, the likelier that the cheap never will.
        price *= 1 + (books.auctions / (PATIENCE * period_auctions(account))) ** 3
    return OPENING_RETURN * (hurdle or 1.0) * min(price, most)


@hot_step
def trim_guess(account: AccountState, value: float, earlier: float) -> float:
    """The credit that a win keeps once it is paid for, after `earlier` guesses. More would be false slack."""
    books = account.books
    most = OPENING_RETURN * (highest_hurdle(account) or 1.0) * (books.spend + books.held)
    kept = min(max(most - earlier, 0.0), value)
    books.credited += kept - value
    books.reward += kept - value
    return kept

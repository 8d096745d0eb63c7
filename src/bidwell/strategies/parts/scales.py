"""The scales that free the rival pacers from the currency.

Their papers take values and prices in [0, 1]. Here spend is measured in ρ, the budget per auction,
and a dual, which is value per unit of spend, in the value that a unit of spend has won so far.
"""

from bidwell.problem.auction import auctions_left
from bidwell.problem.kernels import Record, hot_step

OPENING = 10.0  # Knowing no price, a pacer first bids this many times the budget per auction.
SHORTEST_INTERVAL = 10


@hot_step
def pace(account: Record) -> float:
    """ρ. It follows what is left, which paces better than the papers' fixed B / T."""
    rho: float = max(account.budget - account.spend, 1e-3 * account.budget) / auctions_left(account)
    return rho


@hot_step
def opening_bid(account: Record) -> float:
    price: float = OPENING * account.budget / account.horizon
    return price


@hot_step
def dual_unit(account: Record, first_value: float) -> float:
    """Value won per unit of spend, counting the opening bid as one win."""
    value_won = account.credited + account.surplus * account.spend
    unit: float = (value_won + first_value) / (account.spend + opening_bid(account))
    return unit


@hot_step
def interval_length(account: Record, intervals: float) -> float:
    """The auctions between updates, for a pacer that makes `intervals` of them in a budget period."""
    return float(max(SHORTEST_INTERVAL, (account.horizon - account.period_start) / intervals))

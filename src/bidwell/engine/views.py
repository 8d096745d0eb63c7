"""What a user's own strategy is shown: copies, so that it cannot change what the guard goes by."""

from typing import NamedTuple

from bidwell.engine.account import AccountState
from bidwell.jit.kernels import hot_step
from bidwell.problem.auction import Request, pays_its_bid


class Account(NamedTuple):
    """Where a flight stands."""

    budget: float  # With periods, this and the horizon include the earlier ones.
    min_roi: float
    surplus: bool  # Whether reward is value less payment.
    spend: float
    reward: float
    credited: float
    held: float
    wins: int
    auctions: int
    horizon: float  # A forecast, on a timed flight.


class Auction(NamedTuple):
    """What is on offer."""

    value: float  # What a win is credited with: `predicted`, corrected by conversions.
    predicted: float  # The value as given.
    floor: float  # The seller's lowest price.
    segment: int  # A number for the placement or exchange; 0 for none.
    first_price: bool


@hot_step
def account_view(account: AccountState) -> Account:
    terms, books = account.terms, account.books
    return Account(
        budget=terms.budget,
        min_roi=terms.min_roi,
        surplus=terms.surplus,
        spend=books.spend,
        reward=books.reward,
        credited=books.credited,
        held=books.held,
        wins=books.wins,
        auctions=books.auctions,
        horizon=account.forecast.horizon,
    )


@hot_step
def auction_view(request: Request) -> Auction:
    first_price = pays_its_bid(request.mechanism)
    return Auction(request.value, request.predicted, request.floor, request.segment, first_price)

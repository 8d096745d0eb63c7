"""Where a flight stands. Strategies read this, and the guard keeps it."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.engine.limits import LIMIT_COUNT, Limit
from bidwell.engine.reasons import REASON_COUNT
from bidwell.jit.kernels import Floats, hot_step
from bidwell.jit.records import SCRATCH, Record, Records
from bidwell.problem.features import Features
from bidwell.problem.schedule import WEEK_HOURS


class TermsState(Record):
    """`Terms`, as kernels read them."""

    budget: float  # With periods, it includes what the earlier ones spent.
    min_roi: float
    hurdle: float
    group_hurdle: float  # That of a floor which it shares, if any.
    max_bid: float
    least_share: float
    surplus: bool
    timed: bool


class Books(Record):
    """What has happened: the counts, and the money."""

    auctions: int
    wins: int
    spend: float
    squared_payments: float
    reward: float  # At the values given.
    credited: float  # At the values as calibrated.
    withheld: float  # The sum over auctions of the share of its bid that a limit or cap held back.
    open_bids: int
    held: float  # What the open bids would cost if all of them won.


class Forecast(Record):
    """What is expected. The clock revises it."""

    horizon: float  # Auctions from the flight's start to this period's end.
    earlier_auctions: int  # Those of the periods before this one.
    last_period: bool
    replan_at: int  # The count of auctions at which a plan is out of date. The engine may bring it forward.
    lag: float  # How many auctions pass before a win is reported.
    lag_is_known: bool
    blind_stake: float  # The sum of the bids placed, until the first of them is reported.
    calibration: float  # Credited over given value.
    credit_in_doubt: float  # How much of the credited reward conversions do not bear out.
    # On a timed flight:
    hour: int  # Of the week.
    excluded: bool  # Whether nothing lasting is to be learned just now.
    hourly_auctions: float
    ahead: Annotated[Floats, WEEK_HOURS]  # The auctions still expected in each hour of the week.


class Diagnostics(Record):
    """What explains a flight afterwards. No bid depends on it."""

    worst_roi_shortfall: float
    earlier_overspend: float  # Of the periods that have ended.
    cuts: Annotated[NDArray[np.int64], REASON_COUNT]  # How many bids were lowered for each reason.
    paced_by: int  # The reason that the strategy gives for its own bids.
    # The share by which it finds payments to follow bids, at a stated second price and at first.
    bid_share: Annotated[Floats, 2]


class AccountState(Record):
    terms: TermsState
    books: Books
    limits: Annotated[Records[Limit], LIMIT_COUNT]
    diagnostics: Diagnostics
    features: Annotated[Features, SCRATCH]  # Those of the request in hand.
    forecast: Forecast


@hot_step
def auctions_left(account: AccountState) -> float:
    """Auctions still to come, this one included. Past the horizon, expect as many again."""
    return max(abs(account.forecast.horizon - account.books.auctions), 1.0)


@hot_step
def period_auctions(account: AccountState) -> float:
    """Those expected in the whole of this period."""
    return account.forecast.horizon - account.forecast.earlier_auctions


@hot_step
def spare_money(account: AccountState) -> float:
    """For each auction left, what the pace so far would leave unspent."""
    left = (account.terms.budget - account.books.spend) / auctions_left(account)
    return max(left - account.books.spend / (account.books.auctions + 1), 0.0)


@hot_step
def highest_hurdle(account: AccountState) -> float:
    """Of its own floor, and one that it shares."""
    return max(account.terms.hurdle, account.terms.group_hurdle)


@hot_step
def reward_of(account: AccountState, value: float, paid: float) -> float:
    return value - paid if account.terms.surplus else value


@hot_step
def roi_slack(account: AccountState) -> float:
    """The reward in hand above the floor, by the bids that are settled."""
    return account.books.credited - account.terms.min_roi * account.books.spend


@hot_step
def value_won(account: AccountState) -> float:
    """At the values given."""
    return account.books.reward + account.terms.surplus * account.books.spend


@hot_step
def value_credited(account: AccountState) -> float:
    return account.books.credited + account.terms.surplus * account.books.spend

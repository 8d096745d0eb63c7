"""What a strategy is told: the auction, its result, and the account so far."""

import zlib
from typing import NamedTuple

import numpy as np

from bidwell.problem.kernels import Record, fields, hot_step


class Auction(NamedTuple):
    """What is on offer."""

    value: float  # What a win is credited with: `predicted`, corrected by conversions.
    predicted: float  # The value as given.
    floor: float  # The seller's lowest price.
    segment: int  # A number for the placement or exchange; 0 for none.
    first_price: bool


class Result(NamedTuple):
    """How an auction ended."""

    bid: float  # As placed, after the guard; 0 for no bid.
    won: bool
    paid: float
    price: float  # The bid to beat; NaN where it was not revealed.


class Account(NamedTuple):
    """Where a flight stands, as a user's own strategy sees it. `ACCOUNT` is the engine's whole record."""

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


BY_BUDGET, BY_ROI, BY_PRICES = 1, 2, 3  # What a strategy may say that it is paced by.

ACCOUNT = fields(
    # The terms.
    budget=float,
    min_roi=float,
    hurdle=float,
    max_bid=float,
    surplus=bool,
    guards_budget=bool,
    guards_roi=bool,
    # Progress. On a timed flight the horizon is a forecast.
    auctions=np.int64,
    horizon=float,
    period_start=np.int64,  # Auctions before this budget period. Budget and horizon include those before.
    last_period=bool,
    # For a strategy that plans now and then: the engine zeroes the first when the outlook changes.
    next_plan=np.int64,
    paced_by=np.int64,
    # What conversions show: credited over given value, and how much credit they do not bear out.
    calibration=float,
    credit_in_doubt=float,
    # Settled bids.
    wins=np.int64,
    spend=float,
    reward=float,
    credited=float,
    worst_roi_shortfall=float,
    # Open bids, each at its worst.
    open_bids=np.int64,
    held=float,
    held_deficit=float,
    # How many bids each limit has lowered.
    cut_by_budget=np.int64,
    cut_by_roi=np.int64,
    cut_by_max_bid=np.int64,
    # On a timed flight: the hour of the week, and the auctions still expected in each such hour.
    timed=bool,
    excluded=bool,
    hour=np.int64,
    hourly_auctions=float,
    ahead=(float, 168),
)


@hot_step
def auctions_left(account: Record) -> float:
    """Auctions still to come, this one included. Past the horizon, expect as many again."""
    left: float = account.horizon - account.auctions
    return max(abs(left), 1.0)


@hot_step
def reward_of(account: Record, value: float, paid: float) -> float:
    return value - paid if account.surplus else value


def segment_number(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace")) or 1

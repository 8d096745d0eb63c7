"""The frontier at each time of day and week, remembered from earlier days.

A slot holds the value won and the spend per auction at a range of θ. On a timed flight the slots are
the hours of the week, then the hours of the day. Otherwise they are equal parts of a period.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.engine.account import AccountState, auctions_left, period_auctions
from bidwell.jit.kernels import Floats, hot_step, step
from bidwell.jit.records import Record
from bidwell.oracles.market.traffic import WEEK

PARTS = 48
USUAL = WEEK + 24  # The last slot: this flight at any time.
SLOTS = USUAL + 1
POINTS, SPACING = 65, 1 / 8  # Octaves of θ.
MOST_DAYS = 3.0  # A slot's older visits together count for no more than this many new ones.
USUAL_SLOTS = 48.0
MISMATCH_SLOTS = 12.0
MOST_TRUST = 0.9
TOLERANCE = 0.1  # The mismatch, about a quarter in price, at which trust in earlier days is halved.


class Season(Record):
    slots_seen: int
    visits: Annotated[Floats, SLOTS]
    centre: Annotated[Floats, SLOTS]
    weight: Annotated[Floats, SLOTS]  # Each slot's share in the forecast; the rest is the recent frontier's.
    recent_weight: float
    compared: float
    mismatch: float  # How unlike earlier days today is: a mean square, in octaves of θ.
    frontier: Annotated[NDArray[np.float32], SLOTS, POINTS, 2]
    unit: Annotated[Floats, 2]  # Of value and of spend, to keep both within single precision.


@hot_step
def sample_point(centre: float, i: int) -> float:
    return centre + (i - POINTS // 2) * SPACING


@step
def remember(season: Season, slot: int, centre: float, sample: Floats, most_visits: float) -> None:
    """Blend in a frontier, sampled at the points around `centre`."""
    if not sample[POINTS - 1, 1] > 0:
        return
    if season.slots_seen == 0:
        season.unit[0], season.unit[1] = sample[POINTS - 1, 0], sample[POINTS - 1, 1]
    old = season.visits[slot] / (season.visits[slot] + 1)
    blend = np.zeros((POINTS, 2))
    for i in range(POINTS):
        value_won, spend = slot_frontier(season, slot, sample_point(centre, i))
        blend[i, 0], blend[i, 1] = (
            old * value_won + (1 - old) * sample[i, 0],
            old * spend + (1 - old) * sample[i, 1],
        )
    for i in range(POINTS):
        for measure in range(2):
            season.frontier[slot, i, measure] = blend[i, measure] / season.unit[measure]
    season.slots_seen += season.visits[slot] == 0
    season.centre[slot], season.visits[slot] = centre, min(season.visits[slot] + 1, most_visits)


@hot_step
def slot_frontier(season: Season, slot: int, log_theta: float) -> tuple[float, float]:
    position = min(max((log_theta - season.centre[slot]) / SPACING + POINTS // 2, 0.0), POINTS - 1.001)
    i, above, points = int(position), position % 1, season.frontier
    return (
        season.unit[0] * ((1 - above) * points[slot, i, 0] + above * points[slot, i + 1, 0]),
        season.unit[1] * ((1 - above) * points[slot, i, 1] + above * points[slot, i + 1, 1]),
    )


@step
def current_slot(account: AccountState) -> int:
    if account.terms.timed:
        return int(WEEK + account.forecast.hour % 24)
    elapsed = (account.books.auctions - account.forecast.earlier_auctions) / (period_auctions(account))
    return min(int(elapsed * PARTS), PARTS - 1)


@step
def weigh_slots(season: Season, account: AccountState, persistence: float) -> None:
    """Share the auctions ahead among the slots. The next `persistence` or so will be like the latest."""
    season.recent_weight = 1.0
    if season.slots_seen == 0:
        return
    for slot in range(SLOTS):
        season.weight[slot] = 0.0
    left, before = auctions_left(account), 0.0
    # The less today resembles earlier days, the more their weight goes to what is usual in this flight.
    doubt = 1 - MOST_TRUST * TOLERANCE / (season.mismatch + TOLERANCE) if season.visits[USUAL] else 0.0
    part = (period_auctions(account)) / PARTS
    for later in range(WEEK if account.terms.timed else PARTS):
        if account.terms.timed:
            slot = (account.forecast.hour + later) % WEEK
            ahead = account.forecast.ahead[slot]
        else:
            slot = later
            ahead = min(
                max(account.forecast.earlier_auctions + (slot + 1) * part - account.books.auctions, 0.0), part
            )
        share = ahead / left * (1 - np.exp(-(before + ahead / 2) / persistence))
        before += ahead
        doubted = share * doubt
        share -= doubted
        season.weight[USUAL] += doubted
        season.recent_weight -= doubted
        daily = WEEK + slot % 24
        own = share / (1 + (season.visits[daily] > 0)) if season.visits[slot] else 0.0
        pooled = share - own if season.visits[daily] else 0.0
        season.weight[slot] += own
        season.weight[daily] += pooled
        season.recent_weight -= own + pooled


@step
def season_frontier(season: Season, log_theta: float) -> tuple[float, float]:
    """The slots' part of the forecast."""
    value_won = spend = 0.0
    for slot in range(SLOTS):
        if season.weight[slot] > 0:
            slot_value, slot_spend = slot_frontier(season, slot, log_theta)
            value_won += season.weight[slot] * slot_value
            spend += season.weight[slot] * slot_spend
    return value_won, spend


@step
def track_mismatch(season: Season, slot: int, log_theta: float, spend: float, slots_elapsed: float) -> None:
    """Compare today with this slot: how far would θ have had to move there, to spend as much?"""
    if season.visits[slot] == 0 or spend == 0:
        return
    low, high = -2.0, 2.0
    for _ in range(8):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if slot_frontier(season, slot, log_theta + middle)[1] < spend else (low, middle)
        )
    season.compared = min(season.compared + slots_elapsed, MISMATCH_SLOTS)
    season.mismatch += min(slots_elapsed / (season.compared + 0.1), 1.0) * (low**2 - season.mismatch)

"""How far each campaign's spend may be moved: by what its history supports, and by the user's limits."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats
from bidwell.planning.deciding.aims import Aims
from bidwell.planning.learning.curves import Curves
from bidwell.planning.learning.history import History

FEWEST_DAYS, FEWEST_ORDERS = 5, 3
BEYOND = 0.15  # How far past the spends of the history a curve is trusted; further, if they varied.
DAYS_TO_DOUBLE = 28  # A history this long supports doubling or halving today's spend.
THIN_MOVE = 0.1
POOR, STRONG = 0.5, 2  # Times the account's ROI.

Mask: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class Room:
    low: Floats
    high: Floats
    trusted: Floats  # The least spend at which the history vouches for the curve.
    usual_split: Floats  # Today's split of the budget, within the room.
    caution: Floats  # A move must gain this many standard deviations of its own effect.
    thin: Mask  # Too little data to move it.
    poor: Mask  # Surely far worse than the account, and never raised.
    strong: Mask  # Surely far better than the account, and the last to be cut.


def room_for(history: History, curves: Curves, aims: Aims, in_money: bool) -> Room:
    today = history.today
    orders = np.maximum(history.earned, history.account_roi * history.spent) / curves.noise.order_size[:, 0]
    thin = (history.days < FEWEST_DAYS) | (orders < FEWEST_ORDERS) | (not history.earned.any())
    _, worst_roi, best_roi = np.array(curves.expected_range(history.usual)) / history.usual
    poor = ~thin & (best_roi < min(POOR * history.account_roi, 1 if in_money else np.inf))
    strong = ~thin & (worst_roi > STRONG * history.account_roi)

    # Below the history a concave curve can hide no bad surprise, so it is trusted further down than up.
    least = np.where(history.seen, history.spend, history.usual[:, None]).min(1)
    trusted = least * (1 - BEYOND - np.minimum(history.variation, 0.35))
    reach = 1 + history.days / DAYS_TO_DOUBLE
    split = _todays_split(today, thin, poor, strong, aims.budget)
    low = np.minimum(np.maximum(trusted, ~poor * today / reach), (1 - BEYOND) * today)
    low *= np.divide(split, today, out=np.ones_like(today), where=split < today)
    high = np.clip(
        (1 + BEYOND + np.minimum(history.variation / 2, BEYOND)) * history.spend.max(1), today, today * reach
    )
    low = np.where(thin, np.minimum(today, split), low)
    high = np.where(thin, np.minimum(split, (1 + THIN_MOVE) * today), np.where(poor, today, high))
    # All that a poor campaign with no sales is expected to earn is borrowed from the others.
    high = np.where(poor & (history.earned == 0), low, high)
    high = np.where(history.unspent, np.minimum(high, history.budget), high)
    if aims.min_marginal_roi:
        high = _last_that_pays(curves, low, high, aims.min_marginal_roi)

    low, high = (np.clip(edge, aims.minimum, aims.maximum) for edge in (low, high))
    low = cut_to(aims.budget, low, aims.minimum)
    # What a change of bids would do is harder to tell from the data than what a change of budget would.
    marginals = curves.marginals(history.usual)
    caution = np.clip(4 * marginals.std(0) / marginals.mean(0), 0.25, np.where(history.capped, 0.4, 0.7))
    if aims.budget < (1 - aims.max_step) * today.sum():
        caution[strong] = 0  # After so deep a cut, standing still is no safer for them than growing.
    return Room(
        low=low,
        high=high,
        trusted=trusted,
        caution=caution,
        usual_split=np.clip(split, low, high),
        thin=thin,
        poor=poor,
        strong=strong,
    )


def _todays_split(today: Floats, thin: Mask, poor: Mask, strong: Mask, budget: float) -> Floats:
    """The budget in today's proportions, but a cut falls on poor campaigns first and on strong ones last.

    Thin campaigns stay as they are while they are a small part.
    """
    held = thin & (today[thin].sum() < budget / 4) & today[~thin].any()
    if today.sum() > budget:
        for spared in (~poor, strong | held, held):
            today = cut_to(budget, today, today * spared)
        return today
    scale = (budget - today[held].sum()) / (today[~held].sum() or 1)
    return np.where(held, today, today * scale)


def _last_that_pays(curves: Curves, low: Floats, high: Floats, min_marginal_roi: float) -> Floats:
    spends = np.linspace(low, high, 100, axis=1)
    pays = curves.marginals(spends).mean(0) >= min_marginal_roi
    return np.asarray(np.where(pays, spends, low[:, None]).max(1))


def cut_to(budget: float, spend: Floats, least: Floats) -> Floats:
    """`spend`, moved evenly towards `least` until its total is within the budget, in any order of adding."""
    excess = spend.sum() - budget * (1 - 1e-12)
    room = (spend - least).sum()
    return spend if excess <= 0 or room <= 0 else least + (spend - least) * max(1 - excess / room, 0)

"""All that `frontier` knows of its market: both kinds of auction lately, and earlier days."""

import math

import numpy as np

from bidwell.jit.kernels import hot_step, step
from bidwell.jit.records import Record
from bidwell.oracles.log_grid import from_octaves
from bidwell.oracles.market.batch import Batch
from bidwell.oracles.market.ratio_histogram import RatioHistogram, ratio_frontier, ratio_reach
from bidwell.oracles.market.shading import Shading, shading_frontier
from bidwell.oracles.market.traffic import WEEK
from bidwell.strategies.frontier.season import (
    MOST_DAYS,
    POINTS,
    USUAL,
    USUAL_SLOTS,
    Season,
    remember,
    sample_point,
    season_frontier,
)


class MarketState(Record):
    batch: Batch
    ratios: RatioHistogram
    shading: Shading
    season: Season


@hot_step
def is_known(market: MarketState) -> bool:
    return bool(market.ratios.auctions > 0 or market.shading.fitted)


@hot_step
def reach(market: MarketState, log_theta: float) -> float:
    """The highest log2 θ worth asking about, for a bidder now at `log_theta`."""
    top = ratio_reach(market.ratios)
    return max(top, log_theta + 1) if market.shading.fitted or top == -math.inf else top


@step
def recent_frontier(market: MarketState, log_theta: float) -> tuple[float, float]:
    """Value won and spend per auction at θ, in the market as it has lately been."""
    value_won = spend = 0.0
    first = market.shading.auctions if market.shading.fitted else 0.0
    first_share = first / (first + market.ratios.auctions)
    if first_share < 1:
        value_won, spend = ratio_frontier(market.ratios, log_theta)
    if first_share > 0:
        first_value, first_spend = shading_frontier(market.shading, from_octaves(log_theta))
        value_won += first_share * (first_value - value_won)
        spend += first_share * (first_spend - spend)
    return value_won, spend


@step
def future_frontier(market: MarketState, log_theta: float) -> tuple[float, float]:
    """The same over the auctions still to come: the next like the latest, the rest like earlier days."""
    value_won, spend = recent_frontier(market, log_theta)
    weight = market.season.recent_weight
    if weight == 1:
        return value_won, spend
    later_value, later_spend = season_frontier(market.season, log_theta)
    return weight * value_won + later_value, weight * spend + later_spend


@step
def remember_slot(market: MarketState, slot: int, log_theta: float, timed: bool, earlier: bool) -> None:
    """File the recent frontier around θ: that of a slot of this flight, or of an `earlier` one."""
    sample = np.zeros((POINTS, 2))
    for i in range(POINTS):
        sample[i, 0], sample[i, 1] = recent_frontier(market, sample_point(log_theta, i))
    if not earlier:
        remember(market.season, USUAL, log_theta, sample, USUAL_SLOTS)
    if timed or earlier:
        remember(market.season, slot, log_theta, sample, MOST_DAYS)
    if timed:
        remember(market.season, WEEK + slot % 24, log_theta, sample, MOST_DAYS)

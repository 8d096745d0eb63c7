"""`frontier`, the default: L2FOB with a policy as its action.

Under any duals the best bid depends on θ·v for one number θ: it is θ·v at second price, and the b
that maximises (θ·v − b)·G(b | v) at first price. So the oracles estimate reward and spend for every
θ, and the look-ahead step picks θ in its mean-field form, aiming at what is left of both limits.
"""

import math
from dataclasses import dataclass

import numpy as np

from bidwell.oracles.batch import BATCH, add_result, has_room
from bidwell.oracles.log_grid import dither, from_octaves, octaves
from bidwell.oracles.ratio_histogram import (
    OCTAVES,
    PER_OCTAVE,
    RATIO_HISTOGRAM,
    count_ratios,
    estimate_ratios,
    ratio_frontier,
    ratio_reach,
)
from bidwell.oracles.shading import (
    SHADING,
    count_bids,
    estimate_shading,
    plateau_bid,
    shade,
    shading_frontier,
)
from bidwell.problem.auction import Auction, Result, auctions_left, reward_of
from bidwell.problem.kernels import Record, Records, fields, hot_step, kernel, new_state, step
from bidwell.problem.terms import Terms
from bidwell.strategies.ceiling import CEILING, move_ceiling, open_ceiling, watch_prices
from bidwell.strategies.lookahead import QUEUES, look_ahead, update_queues
from bidwell.strategies.protocol import BuiltIn, implement

ETA = 100.0  # Large, so that equation 8 all but rules out a θ predicted to break a limit.
MEMORY = 0.25  # Of the auctions left.
LEAST_MEMORY, MOST_MEMORY = 2000.0, 2e6
CUSHION = 0.03  # ROI slack to keep in hand, as a share of reward: at zero the guard turns greedy.
CANDIDATES = 9
FINEST_STEP = 1 / 300  # Octaves.
EXPLORE = 2.0
NUDGE = 8

FRONTIER = fields(
    next_plan=np.int64,
    planned_at=np.int64,
    turn=np.int64,  # Auctions met, over all periods.
    log_theta=float,
    theta=float,
    # Second-price bids alternate between the histogram's edges around θ, as its frontier assumes.
    edges=(float, 2),
    upper_share=float,
    explore_share=float,
    ceiling=CEILING,
    queues=QUEUES,
    batch=BATCH,
    ratios=RATIO_HISTOGRAM,
    shading=SHADING,
)


@dataclass(frozen=True)
class Frontier(BuiltIn):
    """The default strategy. It has nothing to set."""

    def start(self, terms: Terms) -> Records:
        state = new_state(FRONTIER)
        state["queues"]["eta_rho"] = state["queues"]["eta_gamma"] = ETA
        return state


def bid(state: Record, account: Record, auction: Auction) -> float:
    state.turn += 1
    if auction.predicted == 0:
        return 0.0
    if state.turn >= state.next_plan:
        plan(state, account, auction.predicted)
    draw = dither(state.turn)
    if not auction.first_price:
        price: float = state.edges[np.uint64(draw < state.upper_share)] * auction.predicted
    elif state.shading.fitted:
        worth = state.theta * auction.predicted
        price = shade(state.shading, auction, worth, draw, _nudge(state))
        price = min(max(price, auction.floor), worth)
    else:
        price = min(state.ceiling.level, state.theta * auction.predicted)
    return min(price, float(state.ceiling.level))


@hot_step
def _nudge(state: Record) -> int:
    """While prices are hidden, some bids stray from the best one, to learn the curve around it."""
    draw = dither(state.turn * 7 + (state.turn * state.turn >> 3))
    if draw >= state.explore_share:
        return 0
    return int(draw / state.explore_share * (2 * NUDGE + 1)) - NUDGE


def learn(state: Record, account: Record, auction: Auction, result: Result) -> None:
    if not has_room(state.batch, auction):
        _count_batch(state, account)
        state.batch.first_price = auction.first_price
    add_result(state.batch, auction, result)


@kernel
def _count_batch(state: Record, account: Record) -> None:
    batch = state.batch
    watch_prices(state.ceiling, batch)
    if batch.first_price:
        count_bids(state.shading, batch)
    else:
        count_ratios(state.ratios, batch, state.edges[0], account.max_bid)
    batch.size = 0


@kernel
def plan(state: Record, account: Record, value: float) -> None:
    """Refresh the oracles, choose θ, and decide when to do so again."""
    left = auctions_left(account)
    if state.ceiling.level == 0:
        open_ceiling(state.ceiling, account, value)
        state.log_theta = octaves(state.ceiling.level / value)
    memory = min(max(MEMORY * left, LEAST_MEMORY), MOST_MEMORY)
    _refresh_oracles(state, account, math.exp((state.planned_at - state.turn) / memory))

    if state.ratios.auctions > 0 or state.shading.fitted:
        state.log_theta = _choose(state, account, left)
    else:
        state.log_theta = octaves(state.ceiling.level / value)
    state.log_theta = min(max(state.log_theta, 1.0 - OCTAVES), 0.0 if account.surplus else OCTAVES - 1.0)
    edge = math.floor(state.log_theta * PER_OCTAVE)
    state.theta, state.upper_share = from_octaves(state.log_theta), state.log_theta * PER_OCTAVE - edge
    state.edges[0], state.edges[1] = from_octaves(edge / PER_OCTAVE), from_octaves((edge + 1) / PER_OCTAVE)

    state.planned_at = state.turn
    state.next_plan = state.turn + int(min(state.turn / 16, max(left / 64, min(left / 8, 32.0)), memory / 8))


@step
def _refresh_oracles(state: Record, account: Record, keep: float) -> None:
    shading = state.shading
    _count_batch(state, account)
    move_ceiling(state.ceiling, account, plateau_bid(shading) if shading.fitted else 0.0)
    estimate_ratios(state.ratios, keep)
    if shading.unit == 0:
        return
    estimate_shading(shading, min(state.ceiling.level, account.max_bid), keep)
    hidden = 0.0
    for c in shading.used[: shading.used_count]:
        counts = shading.curves[c].counts
        hidden += counts.won + counts.lost - counts.won_revealed - counts.lost_revealed
    state.explore_share = min(EXPLORE / (account.wins + 1) ** (1 / 3), 1.0) * min(
        hidden / shading.auctions, 1
    )


@step
def _choose(state: Record, account: Record, left: float) -> float:
    """log2 θ by the look-ahead step, on a grid that zooms in on its choice."""
    rho = max(account.budget - account.spend, 1e-12 * account.budget) / left
    slack = account.credited - account.min_roi * account.spend
    cushion = CUSHION * account.credited * min(left / (account.auctions + 1), 1.0)
    # Spare slack is spread over the rest of the flight; missing slack is earned back sooner.
    allowance = (slack - cushion) / (left if slack > cushion else min(left, account.auctions / 4 + 1))
    top = ratio_reach(state.ratios)
    if state.shading.fitted or top == -math.inf:
        top = max(top, state.log_theta + 1)
    top = min(top, 0.0 if account.surplus else OCTAVES - 1.0)

    work = np.zeros((4, CANDIDATES))
    log_theta, reward, over_budget, under_floor = work[0], work[1], work[2], work[3]
    centre, spacing, best = min(state.log_theta, top), 0.25, 0
    # Equation 8 depends on the unit of money, so reward and spend are scaled to about 1.
    reward_unit = max(_predict(state, top)[0], 1e-300)
    for _ in range(16):
        for i in range(CANDIDATES):
            log_theta[i] = min(max(centre + (CANDIDATES // 2 - i) * spacing, -OCTAVES), top)
            value_won, spend = _predict(state, log_theta[i])
            earned = reward_of(account, value_won, spend)
            reward[i] = earned / reward_unit
            over_budget[i] = spend / rho - 1
            under_floor[i] = (account.min_roi * spend - earned - allowance) / reward_unit
        best = look_ahead(state.queues, reward, over_budget, under_floor)
        centre = log_theta[best]
        if spacing >= 0.25 and -OCTAVES < centre < top and best in (0, CANDIDATES - 1):
            spacing *= 2
        elif spacing > FINEST_STEP * 4:
            spacing = spacing / 4
        else:
            break
    update_queues(state.queues, min(over_budget[best], 1.0), min(under_floor[best], 1.0))
    return float(centre)


@step
def _predict(state: Record, log_theta: float) -> tuple[float, float]:
    """Value won and spend per auction at θ, over both kinds of auction."""
    value_won = spend = 0.0
    first = state.shading.auctions if state.shading.fitted else 0.0
    first_share = first / (first + state.ratios.auctions)
    if first_share < 1:
        value_won, spend = ratio_frontier(state.ratios, log_theta)
    if first_share > 0:
        first_value, first_spend = shading_frontier(state.shading, from_octaves(log_theta))
        value_won += first_share * (first_value - value_won)
        spend += first_share * (first_spend - spend)
    return value_won, spend


implement(FRONTIER, bid, learn)

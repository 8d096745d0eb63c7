"""`frontier`, the default: L2FOB with a policy as its action.

Under any duals the best bid depends on θ·v for one number θ: it is θ·v at second price, and the b
that maximises (θ·v − b)·G(b | v) at first price. So the oracles estimate reward and spend for every
θ, and the look-ahead step picks θ in its mean-field form, aiming at what is left of both limits.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bidwell.logs.log import Log
from bidwell.oracles.batch import add_result, has_room
from bidwell.oracles.log_grid import dither, from_octaves, octaves
from bidwell.oracles.market import MARKET, is_known, recent_frontier, remember_slot
from bidwell.oracles.ratio_histogram import PER_OCTAVE, count_ratios, estimate_ratios
from bidwell.oracles.season import PARTS, current_slot, track_shift, weigh_slots
from bidwell.oracles.shading import count_bids, estimate_shading, hidden_share, plateau_bid, shade
from bidwell.oracles.traffic import HOUR, WEEK
from bidwell.problem.auction import BY_PRICES, Auction, Result, auctions_left
from bidwell.problem.kernels import Floats, Record, Records, fields, hot_step, kernel, new_state, step
from bidwell.problem.terms import Terms
from bidwell.strategies.ceiling import CEILING, move_ceiling, open_ceiling, watch_prices
from bidwell.strategies.lookahead import QUEUES
from bidwell.strategies.policy_choice import ETA, choose_theta, within_range
from bidwell.strategies.protocol import BuiltIn, implement

MEMORY = 0.25  # Of the auctions left.
LEAST_MEMORY, MOST_MEMORY = 2000.0, 2e6
SLOT_WINS = 200.0  # With earlier days to go by, memory is one slot, or as long as this many wins take.
PERSISTENCE = 4.0  # Slots for which the market is expected to stay as it has lately been.
SHIFT_SLOTS = 48.0  # Slots over which a lasting difference from earlier days is accepted.
EXPLORE = 2.0
NUDGE = 8

FRONTIER = fields(
    planned_at=np.int64,
    planned_hour=np.int64,
    was_excluded=bool,
    log_theta=float,
    theta=float,
    # Second-price bids alternate between the histogram's edges around θ, as its frontier assumes.
    edges=(float, 2),
    upper_share=float,
    explore_share=float,
    ceiling=CEILING,
    queues=QUEUES,
    market=MARKET,
)


@dataclass(frozen=True)
class Frontier(BuiltIn):
    """The default strategy. It has nothing to set."""

    def start(self, terms: Terms) -> Records:
        state = new_state(FRONTIER, planned_hour=-1)
        state["queues"]["eta_rho"] = state["queues"]["eta_gamma"] = ETA
        return state


def bid(state: Record, account: Record, auction: Auction) -> float:
    if auction.predicted == 0:
        return 0.0
    if account.auctions >= account.next_plan:
        plan(state, account, auction.predicted)
    draw = dither(account.auctions)
    if not auction.first_price:
        price: float = state.edges[np.uint64(draw < state.upper_share)] * auction.predicted
    elif state.market.shading.fitted:
        worth = state.theta * auction.predicted
        price = shade(state.market.shading, auction, worth, draw, _nudge(state, account.auctions))
        price = min(max(price, auction.floor), worth)
    else:
        price = state.theta * auction.predicted
    return min(price, float(state.ceiling.level))


@hot_step
def _nudge(state: Record, turn: int) -> int:
    """While prices are hidden, some bids stray from the best one, to learn the curve around it."""
    draw = dither(turn * 7 + (turn * turn >> 3))
    if draw >= state.explore_share:
        return 0
    return int(draw / state.explore_share * (2 * NUDGE + 1)) - NUDGE


def learn(state: Record, account: Record, auction: Auction, result: Result) -> None:
    if not has_room(state.market.batch, auction):
        _count_batch(state, account, 1.0)
        state.market.batch.first_price = auction.first_price
    add_result(state.market.batch, auction, result)


@kernel
def _count_batch(state: Record, account: Record, weight: float) -> None:
    """Count the waiting results; or with a weight of −1, take them back."""
    market = state.market
    watch_prices(state.ceiling, market.batch)
    if market.batch.first_price:
        count_bids(market.shading, market.batch, weight)
    else:
        count_ratios(market.ratios, market.batch, state.edges[0], account.max_bid, weight)
    market.batch.size = 0


@kernel
def plan(state: Record, account: Record, value: float) -> None:
    """Refresh the oracles, choose θ, and decide when to do so again."""
    market, left, elapsed = state.market, auctions_left(account), account.auctions - state.planned_at
    if state.ceiling.level == 0:
        open_ceiling(state.ceiling, account, value)
        state.log_theta = octaves(state.ceiling.level / value)
    slot_auctions = (
        account.hourly_auctions if account.timed else (account.horizon - account.period_start) / PARTS
    )
    memory = _memory(state, account, slot_auctions)
    resumed, state.was_excluded = state.was_excluded and not account.excluded, account.excluded
    _refresh_oracles(state, account, 0.05 if resumed else math.exp(-elapsed / memory))

    if is_known(market):
        _follow_season(
            state, account, elapsed / (slot_auctions + 1), max(PERSISTENCE * slot_auctions, memory)
        )
        state.log_theta = choose_theta(market, state.queues, account, state.log_theta)
    else:
        state.log_theta, account.paced_by = (
            within_range(account, octaves(state.ceiling.level / value)),
            BY_PRICES,
        )
    edge = math.floor(state.log_theta * PER_OCTAVE)
    state.theta, state.upper_share = from_octaves(state.log_theta), state.log_theta * PER_OCTAVE - edge
    state.edges[0], state.edges[1] = from_octaves(edge / PER_OCTAVE), from_octaves((edge + 1) / PER_OCTAVE)

    state.planned_at = account.auctions
    wait = min(account.auctions / 16, max(left / 64, min(left / 8, 32.0)), memory / 8)
    account.next_plan = account.auctions + int(wait)


@step
def _memory(state: Record, account: Record, slot_auctions: float) -> float:
    """How many auctions back the recent oracles look."""
    memory = MEMORY * auctions_left(account)
    if not account.last_period:
        memory = max(memory, min(MEMORY * account.auctions, 4.0 * (account.horizon - account.period_start)))
    if state.market.season.slots_seen >= PARTS:
        enough_wins = SLOT_WINS * (account.auctions + 1) / (account.wins + 1)
        memory = min(memory, max(slot_auctions, enough_wins))
    return min(max(memory, LEAST_MEMORY), MOST_MEMORY)


@step
def _refresh_oracles(state: Record, account: Record, keep: float) -> None:
    shading = state.market.shading
    _count_batch(state, account, 1.0)
    move_ceiling(state.ceiling, account, plateau_bid(shading) if shading.fitted else 0.0)
    estimate_ratios(state.market.ratios, keep)
    if shading.unit > 0:
        estimate_shading(shading, min(state.ceiling.level, account.max_bid), keep)
        state.explore_share = min(EXPLORE / (account.wins + 1) ** (1 / 3), 1.0) * hidden_share(shading)


@step
def _follow_season(state: Record, account: Record, slots_elapsed: float, persistence: float) -> None:
    market = state.market
    if account.timed and account.hour != state.planned_hour:
        if state.planned_hour >= 0 and not account.excluded and account.wins >= SLOT_WINS / 4:
            remember_slot(market, state.planned_hour, True, state.log_theta)
        state.planned_hour = account.hour
    if market.season.slots_seen and not account.excluded:
        spend = recent_frontier(market, state.log_theta)[1]
        pull = min(slots_elapsed / SHIFT_SLOTS, 1.0)
        track_shift(market.season, current_slot(account), state.log_theta, spend, pull)
    weigh_slots(market.season, account, persistence)


def study(states: Records, account: Record, terms: Terms, history: Log) -> None:
    """Learn each slot's frontier from a history, and end with the oracles as its first slot left them."""
    timed, state = bool(account.timed), states[0]
    slots = history.time // HOUR % WEEK if timed else np.arange(len(history)) * PARTS // len(history)
    starts = np.flatnonzero(np.diff(slots, prepend=-1))
    spans = list(zip(starts, [*starts[1:], len(history)], strict=True))
    opening = [span for span in spans if slots[span[0]] % 24 == account.hour % 24] if timed else spans[:1]
    segments = history.segment if len(history.segment) else np.zeros(len(history), np.int64)
    for i, (first, last) in enumerate(spans + opening[-1:]):
        value, price, segment = history.value[first:last], history.price[first:last], segments[first:last]
        slot = int(slots[first]) if i < len(spans) else -1
        _study_slot(states, account, terms.auction == "first", value, price, segment.copy(), slot)
    state.market.season.shift = 0.0


@kernel
def _study_slot(
    states: Records,
    account: Record,
    first_price: bool,
    value: Floats,
    price: Floats,
    segment: NDArray[np.int64],
    slot: int,
) -> None:
    state, market = states[0], states[0].market
    # Thin slots lean on the ones before them.
    _refresh_oracles(state, account, LEAST_MEMORY / (LEAST_MEMORY + len(value) ** 2 / LEAST_MEMORY))
    _count_batch(state, account, 1.0)
    market.batch.first_price = first_price
    for i in range(len(value)):
        auction = Auction(value[i], value[i], 0.0, segment[i], first_price)
        add_result(market.batch, auction, Result(0.0, False, 0.0, price[i]))
        if not has_room(market.batch, auction):
            _count_batch(state, account, 1.0)
    for _ in range(4 if first_price else 1):
        _refresh_oracles(state, account, 1.0)
        if is_known(market):
            market.season.recent_weight = 1.0
            state.log_theta = choose_theta(market, state.queues, account, state.log_theta)
    if slot >= 0 and is_known(market):
        remember_slot(market, slot, account.timed, state.log_theta)


@kernel
def revise(states: Records, account: Record, auction: Auction, earlier: Result, result: Result) -> None:
    state = states[0]
    _count_batch(state, account, 1.0)
    state.market.batch.first_price = auction.first_price
    add_result(state.market.batch, auction, earlier)
    _count_batch(state, account, -1.0)
    add_result(state.market.batch, auction, result)


implement(FRONTIER, bid, learn, study=study, revise=revise)

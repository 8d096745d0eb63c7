"""What `frontier` does now and then: refresh its oracles, and choose θ."""

import math
from typing import Annotated

from bidwell.engine.account import AccountState, auctions_left, period_auctions
from bidwell.engine.reasons import PRICES_SEEN
from bidwell.jit.kernels import Floats, step
from bidwell.jit.records import Record, Records
from bidwell.jit.subroutines import subroutine
from bidwell.oracles.log_grid import from_octaves, octaves
from bidwell.oracles.market import win_curve
from bidwell.oracles.market.ratio_histogram import PER_OCTAVE, count_ratios, estimate_ratios
from bidwell.oracles.market.shading import count_bids, estimate_shading, hidden_share, plateau_bid
from bidwell.strategies.frontier.choice import choose_theta, within_range
from bidwell.strategies.frontier.market import MarketState, is_known, recent_frontier, remember_slot
from bidwell.strategies.frontier.season import PARTS, current_slot, track_mismatch, weigh_slots
from bidwell.strategies.l2fob.lookahead import Queue
from bidwell.strategies.parts.ceiling import Ceiling, move_ceiling, open_ceiling, watch_prices
from bidwell.strategies.parts.exploration import straying_share

MEMORY = 0.2  # Of the auctions left.
LEAST_MEMORY, MOST_MEMORY = 2000.0, 2e6
SLOT_WINS = 50.0  # With earlier days to go by, memory is half a slot, or as long as this many wins take.
PERSISTENCE = 8.0  # Slots for which the market is expected to stay as it has lately been.
SPARE_SHARE = 0.08
EXPLORE_LOGITS = 0.4  # How far along the win curve an exploring bid strays.


class FrontierState(Record):
    planned_at: int
    slot: int
    was_excluded: bool
    log_theta: float
    theta: float
    # Second-price bids alternate between the histogram's edges around θ, as its frontier assumes.
    edges: Annotated[Floats, 2]
    upper_share: float
    explore_share: float
    explore_up: int
    explore_down: int
    ceiling: Ceiling
    queues: Annotated[Records[Queue], 2]
    market: MarketState


@subroutine
def plan(state: FrontierState, account: AccountState, value: float) -> None:
    """Plan at an auction of this value, and decide when to do so again."""
    left, elapsed = auctions_left(account), account.books.auctions - state.planned_at
    if state.ceiling.level == 0:
        open_ceiling(state.ceiling, account, value)
        state.log_theta = octaves(state.ceiling.level / value)
    per_slot = account.forecast.hourly_auctions if account.terms.timed else (period_auctions(account)) / PARTS
    memory = _memory(state, account, per_slot)
    resumed, state.was_excluded = (
        state.was_excluded and not account.forecast.excluded,
        account.forecast.excluded,
    )
    refresh_oracles(state, account, 0.05 if resumed else math.exp(-min(elapsed / memory, 10.0)))

    if is_known(state.market):
        _follow_season(state, account, elapsed / (per_slot + 1), PERSISTENCE * per_slot + 1)
        _adopt(state, choose_theta(state.market, state.queues, account, state.log_theta))
    else:
        _adopt(state, within_range(account, octaves(state.ceiling.level / value)))
        account.diagnostics.paced_by = PRICES_SEEN

    # Plans come thick at the start and the end, but the last moments of a long flight matter little.
    closing = min(left / 8, max((account.books.auctions - account.forecast.earlier_auctions) / 1000, 32.0))
    wait = min(account.books.auctions / 16, max(left / 100, closing), memory / 8)
    state.planned_at, account.forecast.replan_at = account.books.auctions, account.books.auctions + int(wait)


@step
def _adopt(state: FrontierState, log_theta: float) -> None:
    edge = math.floor(log_theta * PER_OCTAVE)
    state.log_theta, state.theta, state.upper_share = (
        log_theta,
        from_octaves(log_theta),
        log_theta * PER_OCTAVE - edge,
    )
    state.edges[0], state.edges[1] = from_octaves(edge / PER_OCTAVE), from_octaves((edge + 1) / PER_OCTAVE)


@step
def _memory(state: FrontierState, account: AccountState, per_slot: float) -> float:
    """How many auctions back the recent oracles look."""
    memory = MEMORY * auctions_left(account)
    if not account.forecast.last_period:
        memory = max(memory, min(MEMORY * account.books.auctions, 4.0 * (period_auctions(account))))
    if state.market.season.slots_seen >= PARTS:
        memory = min(
            memory, max(per_slot / 2, SLOT_WINS * (account.books.auctions + 1) / (account.books.wins + 1))
        )
    return min(max(memory, LEAST_MEMORY), MOST_MEMORY)


@subroutine
def count_batch(state: FrontierState, account: AccountState, weight: float) -> None:
    """Count the waiting results; or with a weight of −1, take them back."""
    market = state.market
    watch_prices(state.ceiling, market.batch)
    if market.batch.first_price:
        count_bids(market.shading, market.batch, weight)
    else:
        count_ratios(market.ratios, market.batch, state.edges[0], account.terms.max_bid, weight)
    market.batch.size = 0


@subroutine
def refresh_oracles(state: FrontierState, account: AccountState, keep: float) -> None:
    """Bring the estimates up to date, then keep the share `keep` of the evidence."""
    shading = state.market.shading
    count_batch(state, account, 1.0)
    move_ceiling(state.ceiling, account, plateau_bid(shading) if shading.fitted else 0.0)
    estimate_ratios(state.market.ratios, keep)
    if shading.unit > 0:
        # With money to spare nothing else holds a bid down, and all its headroom is paid: so take half.
        highest_bid = state.ceiling.level / (2 if account.diagnostics.paced_by == PRICES_SEEN else 1)
        estimate_shading(shading, min(highest_bid, account.terms.max_bid), keep)
        _set_exploration(state, account)


@step
def _set_exploration(state: FrontierState, account: AccountState) -> None:
    shading = state.market.shading
    share, width = straying_share(account.books.wins), min(EXPLORE_LOGITS / shading.shared.slope, 0.5)
    state.explore_up = state.explore_down = int(max(width * win_curve.PER_OCTAVE, 2))
    if account.diagnostics.paced_by == PRICES_SEEN:
        # With money to spare, bids gather at the ceiling. Only much lower ones show if that is needed.
        share, state.explore_up, state.explore_down = max(share, SPARE_SHARE), 0, 2 * win_curve.PER_OCTAVE
    state.explore_share = share * hidden_share(shading)


@step
def _follow_season(
    state: FrontierState, account: AccountState, slots_elapsed: float, persistence: float
) -> None:
    market = state.market
    slot = account.forecast.hour if account.terms.timed else current_slot(account)
    if slot != state.slot and (account.terms.timed or market.season.slots_seen):
        if state.slot >= 0 and not account.forecast.excluded:
            remember_slot(market, state.slot, state.log_theta, account.terms.timed, False)
        state.slot = slot
    if market.season.slots_seen and not account.forecast.excluded:
        spend = recent_frontier(market, state.log_theta)[1]
        track_mismatch(market.season, current_slot(account), state.log_theta, spend, slots_elapsed)
    weigh_slots(market.season, account, persistence)

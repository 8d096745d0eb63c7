"""The best bid under the price model, for an auction that is worth u to its bidder:

    argmax over b of  u·G(b | x) − cost(b),      cost(b) = s·b·G(b | x) + (1 − s)·∫ p dG(p | x)

where s is the share of its bid by which a payment rises: 1 at first price, and 0 at second.
"""

import math

import numpy as np

from bidwell.jit.kernels import Index, hot_step
from bidwell.jit.subroutines import subroutine
from bidwell.oracles.log_grid import dither, from_octaves, log_bin, octaves
from bidwell.oracles.prices.curve import MIDDLE, PER_OCTAVE, WINDOW
from bidwell.oracles.prices.model import (
    KNOT_CELLS,
    KNOTS,
    MEMO_SIZE,
    PriceModelState,
    cell_of,
    curve_cell,
    describe,
    predict,
)
from bidwell.oracles.prices.optimism import OPTIMISM
from bidwell.problem.auction import Request, pays_its_bid
from bidwell.problem.features import Features

EXACT_RATIOS = 2 ** (np.arange(WINDOW) / PER_OCTAVE)
RATIOS = EXACT_RATIOS.astype(np.float32)
MIXER = 6364136223846793005  # Odd, with well-spread bits (Knuth's).
BETWEEN_KNOTS = (np.arange(KNOT_CELLS) / KNOT_CELLS).astype(np.float32)
HEADROOM_CELLS = 18  # A bid stays within about 1.5 times the top of its market, unless it is a test.
SPARE_REACH = 32.0  # Bids range this far above and below the spare money for each auction.


@hot_step
def share_of_tests(win_share: float) -> float:
    """How many bids at a ceiling go on to test a higher one, where this share of them win."""
    return (1 - win_share) ** 5


@hot_step
def reach_of_tests(win_share: float) -> float:
    """How many times the ceiling a test may be. The more that is lost, the likelier a dearer market."""
    return 1 + ((1 - win_share) / max(win_share, 1e-50)) ** 3


@hot_step
def shade(
    model: PriceModelState,
    request: Request,
    features: Features,
    worth: float,
    most: float,
    bid_share: float,
    turn: int,
) -> float:
    """The bid, up to `most`; 0 for none. `turn` decides which bids explore."""
    highest = min(worth, most)
    if request.floor > highest or not highest > 0:
        return 0.0
    # An auction that is worth many usual ones is tested as often as they would be.
    importance = max(request.predicted * from_octaves(-model.usual_log_value - 1), 1.0)
    is_test = dither(turn * 11 + 5) < model.test_share * importance
    draw = dither(turn * 7 + (turn * turn >> 3))
    stray = draw / model.stray_share if draw < model.stray_share else 0.0
    # A model that has more results than it needs changes slowly, so its bids can be reused.
    is_steady = model.skipped_share > 0 and not stray
    key = _memo_key(model, request, features, worth, highest) + is_test if is_steady else 0
    place = Index(key * MIXER >> 40 & MEMO_SIZE - 1)
    if is_steady and model.memo.key[place] == key:
        return min(float(model.memo.bid[place]), highest)
    describe(model, request, features)
    bid = _best_bid(model, worth, highest, bid_share, is_test, stray)
    bid = min(max(bid, _bid_with_spare_money(model, request.value, stray)), most if stray else highest)
    if is_steady:
        model.memo.key[place] = key
        model.memo.bid[place] = bid
    return bid


@hot_step
def _bid_with_spare_money(model: PriceModelState, value: float, stray: float) -> float:
    """What looks like the top of the market may only be its free auctions, far below the rest.

    So while money is spare and auctions are lost, strays go up to about the value, and no bid is tiny
    beside one that would break even.
    """
    win_share = model.curve.top_chance
    spare = model.spare * (1 - win_share) ** 3
    if stray:
        return stray * min((model.break_even or reach_of_tests(win_share)) * value, SPARE_REACH * spare)
    return min(model.break_even * value, spare) / SPARE_REACH


@hot_step
def _memo_key(model: PriceModelState, request: Request, features: Features, worth: float, most: float) -> int:
    key = (model.fitted_at * MIXER + log_bin(worth, 5)) * MIXER + log_bin(most, 5)
    key = (key * MIXER + log_bin(request.predicted, 2)) * MIXER + log_bin(request.floor, 52)
    key = (key * MIXER + request.segment) * MIXER + pays_its_bid(request.mechanism)
    for i in range(Index(features.count)):
        key = key * MIXER + features.tokens[i]
    return key * MIXER


@subroutine
def _best_bid(
    model: PriceModelState, worth: float, most: float, bid_share: float, is_test: bool, stray: float
) -> float:
    """For the request in hand. It is moved from the best to the highest by the share `stray`."""
    predict(model)
    top = top_cell(model, most, is_test)
    best = best_cell(model, worth, top, bid_share)
    best += round(stray * (top - best))  # The best bid known may only be the best nearby.
    bid = from_octaves(best // PER_OCTAVE) * float(EXACT_RATIOS[best % PER_OCTAVE])
    return min(max(bid, model.context.floor), most)


@hot_step
def top_cell(model: PriceModelState, most: float, is_test: bool) -> int:
    """The highest cell to consider."""
    curve = model.curve
    top = curve.plateau + HEADROOM_CELLS
    if is_test:
        top = min(top + int(PER_OCTAVE * octaves(reach_of_tests(curve.top_chance))), curve.fitted_to - 1)
    top += round(PER_OCTAVE * model.context.log_price) - MIDDLE
    return min(top, math.floor(PER_OCTAVE * octaves(most)) + 4)  # `octaves` is up to 3 cells low.


@hot_step
def best_cell(model: PriceModelState, worth: float, top: int, bid_share: float) -> int:
    """While the best bid in a window is its lowest, a lower window may hold a better one."""
    window = model.window
    while True:
        first, last = open_window(model, top, bid_share, OPTIMISM)
        u, best = np.float32(min(worth / window.unit, 1e30)), np.int32(0)
        # Positive floats order as their bits do. With the place in the last bits, one maximum finds it.
        for j in range(np.int32(WINDOW)):
            gain = np.float32(u * window.chance[j] - window.cost[j]).view(np.int32)
            best = max(
                best,
                np.int32(gain & -WINDOW | j)
                if (np.int32(j) >= first) & (np.int32(j) <= last)
                else np.int32(0),
            )
        place = max(int(best) & (WINDOW - 1), int(first))
        if place > 0 or best == 0 or curve_cell(model.context, window.first_cell) < model.curve.fitted_from:
            return window.first_cell + place
        top = window.first_cell + KNOT_CELLS - 1


@hot_step
def open_window(
    model: PriceModelState, top: int, bid_share: float, optimism: float
) -> tuple[np.int32, np.int32]:
    """Fill the window that ends at `top`, or at the floor if higher. Return its first and last place."""
    context, window, curve = model.context, model.window, model.curve
    floor = cell_of(context.floor) if context.floor > 0 else top - 2 * WINDOW
    top = max(top, floor)
    first_knot = top // KNOT_CELLS + 1 - WINDOW // KNOT_CELLS
    window.first_cell = first_knot * KNOT_CELLS
    window.unit = from_octaves(first_knot >> 1) * EXACT_RATIOS[KNOT_CELLS * (first_knot & 1)]
    start = min(
        max(curve_cell(context, window.first_cell), curve.fitted_from - WINDOW),
        curve.fitted_to + PER_OCTAVE - WINDOW,
    )
    odds = (curve.hopeful_odds if optimism else curve.odds_against)[start : start + WINDOW]
    one = np.float32(1)
    for k in range(Index(model.lanes)):
        hopeful = context.knots.mean[k] + np.float32(optimism) * np.sqrt(context.knots.variance[k])
        window.knot_odds[k] = _rough_exp(-hopeful)
    for i in range(WINDOW // KNOT_CELLS):
        knot = Index((first_knot + i) & (KNOTS - 1))
        below, above = window.knot_odds[knot], window.knot_odds[(knot + Index(1)) & Index(KNOTS - 1)]
        spike, bends = knot * Index(KNOT_CELLS), window.cost[i * KNOT_CELLS :]
        for t in range(Index(model.lanes)):
            hope = one - np.float32(optimism) * model.spikes.deviation[spike + t]
            bends[t] = (
                hope * model.spikes.odds_against[spike + t] * (below + (above - below) * BETWEEN_KNOTS[t])
            )
    for j in range(WINDOW):
        window.chance[j] = one / (one + odds[j] * window.cost[j])
    lowest_bid = np.float32(context.floor / window.unit)
    for j in range(WINDOW):
        window.cost[j] = max(RATIOS[j], lowest_bid) * window.chance[j]
    first = max(floor - window.first_cell, 0)
    if bid_share < 1:
        _mix_in_second_price(model, first, bid_share)
    return np.int32(first), np.int32(top - window.first_cell)


@hot_step
def _mix_in_second_price(model: PriceModelState, first: int, bid_share: float) -> None:
    window = model.window
    prices = float(window.cost[first])
    for j in range(first + 1, WINDOW):
        prices += RATIOS[j] * (window.chance[j] - window.chance[j - 1])
        window.cost[j] = bid_share * window.cost[j] + (1 - bid_share) * prices


@hot_step
def _rough_exp(x: np.float32) -> np.float32:
    """eˣ to within 0.4%, in a form that runs in vector registers."""
    power = min(max(x, np.float32(-15)), np.float32(15)) * np.float32(1 / math.log(2))
    whole = np.floor(power)
    part = power - whole
    doublings = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return np.float32(doublings * (np.float32(1) + part * (np.float32(0.656) + np.float32(0.344) * part)))

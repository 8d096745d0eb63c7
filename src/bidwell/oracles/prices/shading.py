"""The best bid under the price model, for an auction that is worth u to its bidder:

    argmax over b of  u·G(b | x) − cost(b),      cost(b) = s·b·G(b | x) + (1 − s)·∫ p dG(p | x)

where s is the share of its bid by which a payment rises: 1 at first price, and 0 at second.
"""

import math

from bidwell.jit.kernels import Index, hot_step
from bidwell.jit.subroutines import subroutine
from bidwell.oracles.log_grid import from_octaves, log_bin, octaves
from bidwell.oracles.prices.curve import MIDDLE, PER_OCTAVE
from bidwell.oracles.prices.exploration import exploring_rise, is_test, least_bid, reach_of_tests
from bidwell.oracles.prices.model import (
    MEMO_SIZE,
    PriceModelState,
    describe,
    predict,
)
from bidwell.oracles.prices.window import best_cell, bid_at
from bidwell.problem.auction import Request, pays_its_bid
from bidwell.problem.features import Features

MIXER = 6364136223846793005  # Odd, with well-spread bits (Knuth's).
# Times the highest bid. With money to spare θ has no bound, and would pay much more for hardly more wins.
MOST_WORTH = 50.0
HEADROOM_CELLS = 18  # A bid stays within about 1.5 times the top of its market, unless it is a test.


@hot_step
def shade(
    model: PriceModelState,
    request: Request,
    features: Features,
    worth: float,
    most: float,
    bid_share: float,
    number: int,
) -> float:
    """The bid, up to `most`; 0 for none. The auction's `number` decides whether it explores."""
    highest = min(worth, most)
    if request.floor > highest or not highest > 0:
        return 0.0
    # An auction that is worth many usual ones is tested as often as they would be.
    importance = max(request.predicted * from_octaves(-model.usual_log_value - 1), 1.0)
    tests = is_test(number, model.test_share * importance)
    rise = exploring_rise(model, number)
    # A model that has more results than it needs changes slowly, so its bids can be reused.
    is_steady = model.skipped_share > 0 and not rise
    key = _memo_key(model, request, features, worth, highest) + tests if is_steady else 0
    place = Index(key * MIXER >> 40 & MEMO_SIZE - 1)
    if is_steady and model.memo.key[place] == key:
        return min(float(model.memo.bid[place]), highest)
    describe(model, request, features)
    bid = _best_bid(model, worth, highest, bid_share, tests, rise)
    bid = min(max(bid, least_bid(model, request.value, rise)), most if rise else highest)
    if is_steady:
        model.memo.key[place] = key
        model.memo.bid[place] = bid
    return bid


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
    model: PriceModelState, worth: float, most: float, bid_share: float, tests: bool, rise: float
) -> float:
    """For the request in hand. It is moved from the best to the highest by the share `rise`."""
    predict(model)
    top = top_cell(model, most, tests)
    best = best_cell(model, min(worth, MOST_WORTH * bid_at(top)), top, bid_share)
    best += round(rise * (top - best))
    return min(max(bid_at(best), model.context.floor), most)


@hot_step
def top_cell(model: PriceModelState, most: float, tests: bool) -> int:
    """The highest cell to consider."""
    curve = model.curve
    top = curve.plateau + HEADROOM_CELLS
    if tests:
        top = min(top + int(PER_OCTAVE * octaves(reach_of_tests(curve.top_chance))), curve.fitted_to - 1)
    top += round(PER_OCTAVE * model.context.log_price) - MIDDLE
    return min(top, math.floor(PER_OCTAVE * octaves(most)) + 4)  # `octaves` is up to 3 cells low.

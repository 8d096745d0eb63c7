"""G(b | x): the chance that bid b wins a request with features x.

    logit G(b | x) = curve(log b − Σ_f weight_f) + Σ_f knots_f(log b) + spike(b)

The weights add up to the request's typical log price, and the shared curve gives the spread around it.
Each feature's knots then bend the curve at fixed prices, as a placement's own floors and rivals do, and
the spikes mark the round prices at which all rivals gather. The segment is a feature too, and prices
may rise as a power of the value and of the floor. Bids lie on a grid of `PER_OCTAVE` cells to the octave.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats, Index, hot_step
from bidwell.jit.records import SCRATCH, Record, Records
from bidwell.oracles.log_grid import log_bin, octaves
from bidwell.oracles.prices.curve import MIDDLE, PER_OCTAVE, WINDOW, WinCurveState
from bidwell.oracles.prices.spikes import Spikes
from bidwell.oracles.weights import ROWS, Priors, Weights, find_row, prior_of
from bidwell.problem.auction import Request
from bidwell.problem.features import MOST_TOKENS, VALUE_BITS, VALUE_MASK, Features, field_of

KNOTS = 16  # They repeat every eight octaves, so that they need no unit of money.
KNOT_CELLS = PER_OCTAVE // 2
# The first priors: of a weight in octaves squared, and of a knot in logits squared.
WEIGHT_VARIANCE, KNOT_VARIANCE = 0.12, 0.05
SLOPE_SIZE = 0.4  # Bids rise with values and floors too, so a free slope would soak up the curve's errors.
SLOPE_REACH = 8.0  # Octaves. When all values jump a thousandfold, prices have not followed.

VALUE_SLOPE, FLOOR_SLOPE, FLOOR_BAND = (field << VALUE_BITS for field in range(1, 4))
SEGMENT = field_of("segment")
MEMO_SIZE = 2048
MOST_TERMS = MOST_TOKENS + 4


class Knots(Record):
    mean: Annotated[NDArray[np.float32], KNOTS]
    variance: Annotated[NDArray[np.float32], KNOTS]


class Context(Record):
    """The request in hand, as the model sees it."""

    floor: float
    log_value: float  # In octaves, from the usual value.
    terms: int
    slopes: int  # The first terms. The rest are feature values, and have knots.
    tokens: Annotated[NDArray[np.uint32], MOST_TERMS]
    size: Annotated[NDArray[np.float32], MOST_TERMS]  # What each weight is multiplied by.
    rows: Annotated[NDArray[np.uint16], MOST_TERMS]
    rarity: Annotated[NDArray[np.float32], MOST_TERMS]  # The share of requests without each term.
    # Sums over the terms.
    log_price: float
    variance: float
    knots: Knots


class Window(Record):
    """`WINDOW` consecutive bids on the request in hand. Money is in units of the first cell's bid."""

    first_cell: int
    unit: float
    chance: Annotated[NDArray[np.float32], WINDOW]
    cost: Annotated[NDArray[np.float32], WINDOW]
    knot_odds: Annotated[NDArray[np.float32], KNOTS]


class Memo(Record):
    """Bids worked out since the last fit, by a hash of what decides them."""

    key: Annotated[NDArray[np.int64], MEMO_SIZE]
    bid: Annotated[Floats, MEMO_SIZE]


class Reveals(Record):
    """How many wins and losses have lately revealed their price."""

    wins: float
    revealing_wins: float
    losses: float
    revealing_losses: float


class PriceModelState(Record):
    known: bool  # False until a win or a price gives the market's scale.
    # Always `KNOTS`. Numba runs a short loop in vector registers only if it cannot see its length.
    lanes: int
    offered: int
    results: int  # Those that it has learned from.
    wins: int
    age: float  # The results that it remembers.
    fitted_at: int
    next_fit: int
    weighed_at: int
    weighed_results: float
    usual_log_value: float
    log_value_sum: float  # Since the last fit.
    floors: int  # The results that had one.
    usual_log_floor: float
    level: float  # The log price of a request without features,
    level_variance: float
    surprise: float  # and a running sum of the errors that would move it.
    reveals: Reveals
    skipped_share: float  # Of the results, once it has far more than it needs.
    exploring_share: float
    test_share: float
    # As its bidder says:
    spare: float  # The money for each auction that its pace so far would leave unspent.
    is_idle: bool  # Whether nearly all its money and ROI slack go unused.
    break_even: float  # The multiplier at which a win pays for itself; 0 if there is none.
    memo: Memo
    context: Annotated[Context, SCRATCH]
    window: Annotated[Window, SCRATCH]
    curve: WinCurveState
    spikes: Spikes
    knot_priors: Priors
    weights: Weights
    knots: Annotated[Records[Knots], ROWS]


@hot_step
def cell_of(bid: float) -> int:
    """The highest cell whose bid is at most this one."""
    return math.floor(PER_OCTAVE * math.log2(bid) + 1e-6)


@hot_step
def curve_cell(context: Context, cell: int) -> int:
    """Where a bid's cell lies on the shared curve, for the request in hand."""
    return cell - round(PER_OCTAVE * context.log_price) + MIDDLE


@hot_step
def describe(model: PriceModelState, request: Request, features: Features) -> None:
    """Take a request in hand. Its value must be above 0."""
    context = model.context
    context.floor = request.floor
    context.log_value = math.log2(request.predicted) - model.usual_log_value
    context.terms = 0
    _add_term(context, VALUE_SLOPE, _slope_term(context.log_value))
    if request.floor > 0:
        log_floor = octaves(request.floor) - model.usual_log_floor if model.floors else 0.0
        _add_term(context, FLOOR_SLOPE, _slope_term(log_floor))
    context.slopes = context.terms
    if request.floor > 0:
        _add_term(context, FLOOR_BAND | log_bin(request.floor, 3) & VALUE_MASK, 1.0)
    if request.segment:
        _add_term(context, SEGMENT | request.segment & VALUE_MASK, 1.0)
    for i in range(Index(features.count)):
        _add_term(context, features.tokens[i], 1.0)


@hot_step
def _slope_term(octaves_from_usual: float) -> float:
    return SLOPE_SIZE * min(max(octaves_from_usual, -SLOPE_REACH), SLOPE_REACH)


@hot_step
def _add_term(context: Context, token: int, size: float) -> None:
    context.tokens[Index(context.terms)] = token
    context.size[Index(context.terms)] = size
    context.terms += 1


@hot_step
def predict(model: PriceModelState) -> None:
    """Add up the weights and knots of the request in hand.

    What all requests have in common is left to the curve. So a term is in doubt, and learns, only as far
    as it is rare, and only from its second result. Then neither a constant nor an id does any harm.
    """
    context = model.context
    log_price, variance = model.level, model.level_variance
    per_result = 1 / max(model.weighed_results, 1.0)
    for i in range(Index(context.terms)):
        row, is_new = find_row(model.weights, context.tokens[i])
        if is_new:
            _open_knots(model.knots[row], prior_of(model.knot_priors, context.tokens[i]))
        context.rows[i] = row
        weight = model.weights.rows[row]
        context.rarity[i] = max(1 - weight.results * per_result, 0.0) * (
            weight.results > 0 or i < context.slopes
        )
        log_price += context.size[i] * weight.mean
        variance += context.size[i] ** 2 * weight.variance * context.rarity[i]
    context.log_price = log_price
    context.variance = variance
    _open_knots(context.knots, 0.0)
    for i in range(Index(context.slopes), Index(context.terms)):
        knots, rarity = model.knots[context.rows[i]], context.rarity[i]
        for k in range(Index(model.lanes)):
            context.knots.mean[k] += knots.mean[k]
            context.knots.variance[k] += knots.variance[k] * rarity


@hot_step
def _open_knots(knots: Knots, variance: float) -> None:
    for k in range(KNOTS):
        knots.mean[k] = 0.0
        knots.variance[k] = variance


@hot_step
def knot_logit(context: Context, cell: int) -> tuple[float, float]:
    """What the knots add at a cell, and its variance."""
    below, above = cell // KNOT_CELLS % KNOTS, (cell // KNOT_CELLS + 1) % KNOTS
    t, knots = cell % KNOT_CELLS / KNOT_CELLS, context.knots
    return (
        (1 - t) * knots.mean[below] + t * knots.mean[above],
        (1 - t) ** 2 * knots.variance[below] + t**2 * knots.variance[above],
    )

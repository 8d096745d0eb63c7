"""How the knots and spikes learn what the weights and the shared curve leave unexplained."""

import math

from bidwell.jit.kernels import Index, hot_step, step
from bidwell.oracles.prices.curve import chance_at
from bidwell.oracles.prices.model import KNOT_CELLS, KNOTS, PriceModelState, curve_cell, knot_logit
from bidwell.oracles.prices.spikes import SPIKES, learn_spike
from bidwell.oracles.weights import begin_priors, count_weight, estimate_priors, reweighed
from bidwell.problem.features import VALUE_BITS


@hot_step
def learn_at_bid(model: PriceModelState, floor: int, placed: int, winner: int, weight: float) -> None:
    """The bid's own spike learns from its result, and so do the two knots beside it, by this `weight`."""
    error, information = _error_at(model, placed, winner)
    if placed > floor:
        learn_spike(model.spikes, placed, error, information)
    t = placed % KNOT_CELLS / KNOT_CELLS
    _learn_knot(model, placed // KNOT_CELLS, weight * (1 - t) * error, weight * (1 - t) ** 2 * information)
    _learn_knot(model, placed // KNOT_CELLS + 1, weight * t * error, weight * t**2 * information)


@hot_step
def learn_at_knots(
    model: PriceModelState, floor: int, placed: int, winner: int, below: float, above: float
) -> None:
    """Each knot learns what a bid there would have met, with one weight below the bid and another above."""
    if model.context.terms == model.context.slopes:
        return
    first = round(2 * model.context.log_price) - KNOTS // 2
    for knot in range(max(first, floor // KNOT_CELLS), first + KNOTS):
        cell = max(knot * KNOT_CELLS, floor)
        weight = below if cell <= placed else above
        error, information = _error_at(model, cell, winner)
        _learn_knot(model, knot, weight * error, weight * information)


@hot_step
def _error_at(model: PriceModelState, cell: int, winner: int) -> tuple[float, float]:
    """The error of the whole prediction at a cell, and its information, both damped by the knots' doubt."""
    shared = chance_at(model.curve, curve_cell(model.context, cell))
    logit, variance = knot_logit(model.context, cell)
    chance = shared / (shared + (1 - shared) * math.exp(-logit) * model.spikes.odds_against[cell % SPIKES])
    damping = 1 / (1 + variance * chance * (1 - chance))
    return ((cell >= winner) - chance) * damping, chance * (1 - chance) * damping


@hot_step
def _learn_knot(model: PriceModelState, knot: int, score: float, precision: float) -> None:
    context, k = model.context, Index(knot & (KNOTS - 1))
    for i in range(Index(context.slopes), Index(context.terms)):
        knots = model.knots[context.rows[i]]
        gain = knots.variance[k] * context.rarity[i]
        knots.mean[k] += gain * score
        knots.variance[k] *= max(1 - gain * precision, 0.5)


@step
def refresh_knots(model: PriceModelState, keep: float) -> None:
    """As `refresh_weights` does for the weights."""
    priors, rows = model.knot_priors, model.weights.rows
    begin_priors(priors)
    for row in range(1, model.weights.used + 1):
        knots, field = model.knots[row], rows[row].token >> VALUE_BITS
        for k in range(KNOTS):
            count_weight(priors, field, knots.mean[k], knots.variance[k])
    estimate_priors(priors)
    for row in range(1, model.weights.used + 1):
        knots, field = model.knots[row], rows[row].token >> VALUE_BITS
        for k in range(KNOTS):
            knots.mean[k], knots.variance[k] = reweighed(
                priors, field, knots.mean[k], knots.variance[k], keep
            )

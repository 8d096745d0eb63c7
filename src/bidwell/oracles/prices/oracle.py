"""The price model as an oracle in L2FOB's sense: a chance for each bid, and a width for its error."""

import math

from bidwell.jit.kernels import hot_step
from bidwell.jit.subroutines import subroutine
from bidwell.oracles.empirical_curve import EmpiricalCurve
from bidwell.oracles.prices.curve import PER_OCTAVE, chance_at
from bidwell.oracles.prices.model import PriceModelState, cell_of, curve_cell, knot_logit, predict
from bidwell.oracles.prices.shading import top_cell
from bidwell.oracles.prices.spikes import SPIKES
from bidwell.problem.errors import LARGEST_AMOUNT


@hot_step
def chance_and_error(model: PriceModelState, bid: float) -> tuple[float, float]:
    """G(bid | x) for the request in hand, once predicted, and its standard error."""
    cell, curve = cell_of(bid), model.curve
    on_curve = curve_cell(model.context, cell)
    shared, (logit, knot_variance) = chance_at(curve, on_curve), knot_logit(model.context, cell)
    chance = shared / (shared + (1 - shared) * math.exp(-logit) * model.spikes.odds_against[cell % SPIKES])
    logit_variance = curve.steepness**2 * model.context.variance + knot_variance
    nearby = 0.0  # The shared curve's trials within an eighth of an octave.
    for k in range(
        max(on_curve - PER_OCTAVE // 8, curve.fitted_from), min(on_curve + PER_OCTAVE // 8, curve.fitted_to)
    ):
        nearby += max(curve.trials[k], 0.0)
    variance = chance * (1 - chance)
    return chance, math.sqrt(variance**2 * logit_variance + (variance + 0.25 / (nearby + 1)) / (nearby + 1))


@subroutine
def fill_grid(model: PriceModelState, grid: EmpiricalCurve, first_price: bool) -> None:
    """Fit a grid to the request in hand, and fill in its curve, with trials that give the same error."""
    predict(model)
    grid.spacing = 2 ** (top_cell(model, LARGEST_AMOUNT, False) / PER_OCTAVE) / grid.bids
    paid = 0.0
    for k in range(1, grid.bids):
        bid = k * grid.spacing
        chance, error = chance_and_error(model, bid)
        chance = max(chance if bid >= model.context.floor else 0.0, grid.chance[k - 1])
        paid = bid * chance if first_price else paid + bid * (chance - grid.chance[k - 1])
        grid.chance[k] = chance
        grid.cost[k] = paid
        grid.trials[k] = 1 / error**2

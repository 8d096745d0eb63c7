"""Optimism (L2FOB, assumption 1): bids are chosen on the win curve at its hopeful end.

A bid that has seldom been tried looks better than its estimate, so it is tried until the doubt is gone.
The doubt is that of a random walk far rougher than the fit's own, since spikes hide between the bids tried.
"""

import math

from bidwell.jit.kernels import hot_step, step
from bidwell.oracles.prices.curve import PER_OCTAVE, WINDOW, WinCurveState, chance_at

OPTIMISM = 0.6  # Standard deviations by which a chance is taken to be better than its estimate.
ROUGHNESS = 2.0 / PER_OCTAVE  # The variance of that walk's steps, in logits squared.
MOST_HOPE = 1.0  # Logits. With more, every cheap bid would look worth a long trial.


@step
def tabulate_hope(curve: WinCurveState) -> None:
    """One sweep up the grid and one down give each cell's precision, as in a Kalman smoother."""
    hopeful = from_below = curve.hopeful_odds  # The second sweep overwrites the first.
    precision = 0.0
    for k in range(curve.fitted_from, curve.fitted_to):
        precision = from_below[k] = precision / (1 + ROUGHNESS * precision) + _information(curve, k)
    precision = odds = 0.0
    for k in range(curve.fitted_to + PER_OCTAVE - 1, curve.fitted_from - WINDOW - 1, -1):
        hope = MOST_HOPE
        if curve.fitted_from <= k < curve.fitted_to:
            precision /= 1 + ROUGHNESS * precision
            hope = min(OPTIMISM / math.sqrt(precision + from_below[k] + 1e-9), MOST_HOPE)
            precision += _information(curve, k)
        # No bid can hope to win more often than a higher one.
        odds = hopeful[k] = max(curve.odds_against[k] * math.exp(-hope), odds)


@hot_step
def _information(curve: WinCurveState, cell: int) -> float:
    chance = chance_at(curve, cell)
    return float(max(curve.trials[cell], 0.0) * chance * (1 - chance))

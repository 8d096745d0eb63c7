"""Subcampaigns whose revenue and cost level off as the bid rises (Castiglioni et al.)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bidwell.jit.kernels import Floats

SIGNAL_TO_NOISE_DB = 30.0


class Curves(NamedTuple):
    bids: Floats
    revenue: Floats  # A day's mean: a row for each subcampaign, a column for each bid.
    cost: Floats
    noise: Floats  # Standard deviations: a row for revenue and one for cost.


def saturating(parameters: ArrayLike, bids: Floats) -> Curves:
    """Each row of `parameters` is a, s, A, S: cost is a(1 − e^(−b/s)), and revenue A(1 − e^(−b/S))."""
    a, s, A, S = np.asarray(parameters, float).T[..., None]
    revenue, cost = A * -np.expm1(-bids / S), a * -np.expm1(-bids / s)
    noise = np.sqrt(np.square([revenue, cost]).mean(axis=2)) * 10 ** (-SIGNAL_TO_NOISE_DB / 20)
    return Curves(bids, revenue, cost, noise)


def five_subcampaigns() -> Curves:
    """The instance in the authors' code."""
    parameters = [
        (60, 0.65, 497, 0.41),
        (77, 0.62, 565, 0.48),
        (75, 0.67, 573, 0.43),
        (65, 0.68, 503, 0.47),
        (70, 0.69, 536, 0.40),
    ]
    return saturating(parameters, np.linspace(0, 2, 201))

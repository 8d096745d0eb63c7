"""Telling a busy day from a good budget.

When demand moves both spend and revenue, the two rise in step, and the data shows an elasticity near 1
whatever a change of budget or bid would do. No concave curve is that steep for long, so such a slope is
taken only as an upper bound; and so is any slope of a campaign that leaves its budget unspent.
"""

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.planning.learning.curves import CENTRE, KNOTS
from bidwell.planning.learning.history import History

SUSPECT = 0.96
# The elasticity to believe in its place: lower, by this power, where ROI is above the account's.
MIDDLE, SPREAD, LEAST, SATURATION = 0.6, 0.2, 0.25, 0.3


def without_demand(logs: Floats, level: Floats, history: History, rng: np.random.Generator) -> Floats:
    """Draws of curves, turned about the usual spend. `level` is log revenue there at the account's ROI."""
    slope = (logs[..., CENTRE + 1] - logs[..., CENTRE - 1]) / (KNOTS[CENTRE + 1] - KNOTS[CENTRE - 1])
    account = np.average(slope, axis=1, weights=history.spent)
    all_in_step = account.mean() + 2 * account.std() > SUSPECT
    suspect = (slope > SUSPECT) | history.unspent | (all_in_step & ~history.capped)

    middle = MIDDLE * np.exp(-SATURATION * (logs[..., CENTRE].mean(0) - level).clip(-1, 1))
    normal = rng.standard_normal(slope[::2].shape)
    believed = np.clip(slope, LEAST, middle + SPREAD * np.vstack([normal, -normal]))
    return np.asarray(logs + (suspect * (believed - slope))[..., None] * KNOTS)

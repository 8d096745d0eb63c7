"""How much of a win's outcome would have arrived by its age.

Each win draws a quantile of the delay, and is learned from when that share of outcomes would have arrived.
So wins and outcomes reach the model in step, and a young win is not taken for a failure.
"""

import numpy as np

from bidwell.jit.kernels import Floats, hot_step, step
from bidwell.oracles.market.conversions import COHORTS, DELAY_EDGES, DELAYS, Conversions


@step
def arrived_shares(conversions: Conversions, now: float) -> Floats:
    """The share of outcomes that has arrived by each of `DELAY_EDGES`.

    Unless delays were stated, this is Lynden-Bell's estimate for truncated data: of the outcomes that come
    by a bin's end, the share that come within it, among the wins old enough to have reached it.
    """
    shares = np.zeros(DELAYS + 1)
    for d in range(DELAYS):
        shares[d + 1] = shares[d] + conversions.known_delays[d]
    if shares[DELAYS] > 0:
        return shares
    within, by_end = np.zeros(DELAYS), np.zeros(DELAYS)
    for j in range(COHORTS):
        age, total = (now - conversions.origin - j * conversions.width) / conversions.delay_unit, 0.0
        for d in range(DELAYS):
            if age < DELAY_EDGES[d]:
                break
            total += conversions.reported[j, d]
            within[d] += conversions.reported[j, d]
            by_end[d] += total
    shares[DELAYS] = conversions.count > 0
    for d in range(DELAYS - 1, -1, -1):
        shares[d] = shares[d + 1] * (1 - within[d] / by_end[d] if by_end[d] else 1.0)
    return shares


@hot_step
def share_at(shares: Floats, age: float) -> float:
    """`age` is in the unit of `DELAY_EDGES`. What arrives within the first bin may arrive at once."""
    age = max(age, DELAY_EDGES[1])
    d = 0
    while d < DELAYS - 1 and age >= DELAY_EDGES[d + 1]:
        d += 1
    part = min((age - DELAY_EDGES[d]) / (DELAY_EDGES[d + 1] - DELAY_EDGES[d]), 1.0)
    return float(shares[d] + part * (shares[d + 1] - shares[d]))

"""G(b | context): the chance that bid b wins, smooth where data is thin and sharp where it is not.

    logit G(b_k | c) = shared[k] + own[c, k]

Both terms are random walks along a logarithmic grid of bids. The shared one drifts upwards, so with
little data the curve is a logistic in log b; its steps have heavy tails, so that with more it
follows spikes. A context's own term starts near 0 and wanders less. Each call takes one Newton
step on each term, from where the last call left off.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats, Index, hot_step, step
from bidwell.jit.records import Record, Records
from bidwell.oracles.bid_counts import BIDS, BidCounts, tally
from bidwell.oracles.log_grid import from_octaves

BITS = 5
PER_OCTAVE = 1 << BITS
MIDDLE = BIDS // 2
GRID = np.array([0.0, *(from_octaves((k - MIDDLE) / PER_OCTAVE) for k in range(1, BIDS))])
X = np.log2(np.maximum(GRID, GRID[1] / 2))

# Priors, in logits and octaves. A slope of 2 is a market whose middle half spans a factor of 2.
USUAL_SLOPE, SLOPE_VARIANCE = 2.0, 1.5**2
SHARED_VARIANCE = 0.03 / PER_OCTAVE
OWN_VARIANCE = 0.01 / PER_OCTAVE
OWN_LEVEL_VARIANCE = 0.2
SLOPE_SPAN = 24  # The drift at a bid follows the curve's slope over about this many bids.
# One price implies a result for every bid, but those results are far from independent.
IMPLIED_WEIGHT = 0.1
LARGEST_STEP = 1.5


class Curve(Record):
    counts: BidCounts
    own: Annotated[NDArray[np.float32], BIDS]
    chance: Annotated[NDArray[np.float32], BIDS]


class SharedCurve(Record):
    logit: Annotated[Floats, BIDS]
    slope: float
    lowest: int
    highest: int


@step
def widen_curve(shared: SharedCurve, lowest: int, highest: int) -> None:
    """Cover the bids from `lowest` up to `highest`, carrying the curve on at its slope."""
    if shared.highest == 0:
        shared.lowest, shared.highest = MIDDLE, MIDDLE + 1
        shared.logit[MIDDLE], shared.slope = 0.0, USUAL_SLOPE
    for k in range(shared.lowest - 1, lowest - 1, -1):
        shared.logit[k] = shared.logit[k + 1] - shared.slope * (X[k + 1] - X[k])
    for k in range(shared.highest, highest):
        shared.logit[k] = shared.logit[k - 1] + shared.slope * (X[k] - X[k - 1])
    shared.lowest, shared.highest = min(shared.lowest, lowest), max(shared.highest, highest)


@step
def fit_curves(shared: SharedCurve, curves: Records[Curve], used: NDArray[np.int64]) -> None:
    """Move the curves of the `used` contexts towards their counts, and refresh their `chance`."""
    lowest, highest = shared.lowest, shared.highest
    work = np.zeros((8, BIDS))
    gradient, weight, stiffness, drift = work[0], work[1], work[2], work[3]
    trials, wins, logit, before = work[4], work[5], work[6], work[7]

    for c in used:
        tally(curves[c].counts, highest, IMPLIED_WEIGHT, trials, wins)
        for k in range(lowest, highest):
            if trials[k] > 0:
                chance = _sigmoid(shared.logit[k] + curves[c].own[k])
                gradient[k] += wins[k] - trials[k] * chance
                weight[k] += trials[k] * _variance(chance)
    _tilt(shared, gradient, weight)
    for k in range(lowest, highest):
        logit[k] = shared.logit[k]
        weight[k] += 1e-3
    _shared_prior(logit, shared.slope, lowest, highest, drift, stiffness)
    _newton_step(logit, lowest, highest, gradient, weight, drift, stiffness, before)
    for k in range(lowest, highest):
        shared.logit[k] = min(max(logit[k], -30.0), 30.0)
        drift[k], stiffness[k] = 0.0, 1 / OWN_VARIANCE

    level_precision = 1 / (OWN_LEVEL_VARIANCE * (highest - lowest))
    for c in used:
        curve = curves[c]
        tally(curve.counts, highest, IMPLIED_WEIGHT, trials, wins)
        for k in range(lowest, highest):
            logit[k] = curve.own[k]
            gradient[k], weight[k] = -level_precision * logit[k], level_precision
            if trials[k] > 0:
                chance = _sigmoid(shared.logit[k] + logit[k])
                gradient[k] += wins[k] - trials[k] * chance
                weight[k] += trials[k] * _variance(chance)
        _newton_step(logit, lowest, highest, gradient, weight, drift, stiffness, before)
        for k in range(lowest, highest):
            curve.own[k], curve.chance[k] = logit[k], _sigmoid(shared.logit[k] + logit[k])


@step
def _tilt(shared: SharedCurve, gradient: Floats, weight: Floats) -> None:
    """A Newton step on the overall slope, which turns the curve about the middle of its data."""
    total = moment = 1e-9
    for k in range(shared.lowest, shared.highest):
        total, moment = total + weight[k], moment + weight[k] * X[k]
    pivot, pull, inertia = moment / total, (USUAL_SLOPE - shared.slope) / SLOPE_VARIANCE, 1 / SLOPE_VARIANCE
    for k in range(shared.lowest, shared.highest):
        pull, inertia = pull + gradient[k] * (X[k] - pivot), inertia + weight[k] * (X[k] - pivot) ** 2
    turn = min(max(pull / inertia, -shared.slope / 4), shared.slope / 4)
    shared.slope += turn
    for k in range(shared.lowest, shared.highest):
        shared.logit[k] += turn * (X[k] - pivot)
        gradient[k] -= weight[k] * turn * (X[k] - pivot)


@step
def _shared_prior(
    logit: Floats, overall: float, lowest: int, highest: int, drift: Floats, stiffness: Floats
) -> None:
    """The mean and precision of the step up to each bid, given the curve as it stands."""
    for k in range(lowest + 1, highest):
        left, right = max(k - SLOPE_SPAN, lowest), min(k + SLOPE_SPAN, highest - 1)
        slope = (logit[right] - logit[left]) / (X[right] - X[left])
        drift[k] = (0.9 * max(slope, 0.0) + 0.1 * overall) * (X[k] - X[k - 1])
        rise = logit[k] - logit[k - 1]
        # A step that already looks like a spike may grow more freely. A curve never falls.
        jump = max(rise - drift[k], 0.0)
        stiffness[k] = (1.0 if rise >= 0 else 4.0) / (SHARED_VARIANCE + jump * jump)


@step
def _newton_step(
    x: Floats,
    lowest: int,
    highest: int,
    gradient: Floats,
    weight: Floats,
    drift: Floats,
    stiffness: Floats,
    carried: Floats,
) -> None:
    """Add to x the d that maximises Σ gradient·d − ½ weight·d² − ½ stiffness·(Δ(x + d) − drift)².

    The system is tridiagonal: one sweep up the grid and one down (the Thomas algorithm).
    """
    one = Index(1)
    g, w = gradient[lowest], weight[lowest]  # Those of the bid below, with all lower ones folded in.
    for k in range(Index(lowest + 1), Index(highest)):
        pull = stiffness[k] * (x[k] - x[k - one] - drift[k])
        gradient[k - one] = g = g + pull
        carried[k] = inverse = 1 / (w + stiffness[k])
        g, w = gradient[k] - pull + stiffness[k] * g * inverse, weight[k] + stiffness[k] * w * inverse
    d = g / w
    for k in range(highest - 1, lowest, -1):
        x[k] += min(max(d, -LARGEST_STEP), LARGEST_STEP)
        d = gradient[k - 1] * carried[k] + stiffness[k] * carried[k] * d
    x[lowest] += min(max(d, -LARGEST_STEP), LARGEST_STEP)


@hot_step
def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


@hot_step
def _variance(chance: float) -> float:
    return chance * (1 - chance) + 1e-4

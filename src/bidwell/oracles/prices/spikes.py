"""Round prices at which rivals gather, whatever the request: a weight in logits for each cell of the grid."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import hot_step, step
from bidwell.jit.records import Record
from bidwell.oracles.weights import PRIOR_EVIDENCE

SPIKES = 256  # They repeat every eight octaves, so that they need no unit of money.
FIRST_VARIANCE, WIDEST_VARIANCE = 0.003, 0.1  # The prior is learned: most markets are smooth.


class Spikes(Record):
    prior: float
    information: Annotated[NDArray[np.float32], SPIKES]
    pull: Annotated[NDArray[np.float32], SPIKES]  # The mean, times its precision.
    # What bidding reads.
    odds_against: Annotated[NDArray[np.float32], SPIKES]
    deviation: Annotated[NDArray[np.float32], SPIKES]


@hot_step
def learn_spike(spikes: Spikes, cell: int, error: float, information: float) -> None:
    cell %= SPIKES
    mean = spikes.pull[cell] * spikes.deviation[cell] ** 2
    spikes.pull[cell] += error + information * mean
    spikes.information[cell] = max(spikes.information[cell] + information, 0.0)
    _tabulate(spikes, cell)


@step
def refresh_spikes(spikes: Spikes, keep: float) -> None:
    """Learn the prior again, as for a field's weights, and keep the share `keep` of the evidence."""
    squares, evidence = PRIOR_EVIDENCE * FIRST_VARIANCE, PRIOR_EVIDENCE
    for cell in range(SPIKES):
        variance = spikes.deviation[cell] ** 2
        squares += (spikes.pull[cell] * variance) ** 2
        evidence += spikes.information[cell] * variance
    spikes.prior = min(squares / evidence, WIDEST_VARIANCE)
    for cell in range(SPIKES):
        spikes.pull[cell] *= keep
        spikes.information[cell] *= keep
        _tabulate(spikes, cell)


@hot_step
def _tabulate(spikes: Spikes, cell: int) -> None:
    variance = 1 / (1 / spikes.prior + spikes.information[cell])
    spikes.odds_against[cell] = math.exp(-spikes.pull[cell] * variance)
    spikes.deviation[cell] = math.sqrt(variance)

"""Keeping predicted chances true to outcomes, both in all and in each band of the log-odds.

A sum of weights overshoots where many telling features meet. So each band keeps the ratio of its outcomes to
its predictions, and one more factor adds up the errors that are left.
"""

import math
from typing import Annotated

from bidwell.jit.kernels import Floats, hot_step
from bidwell.jit.records import Record
from bidwell.oracles.values.model import logistic

BANDS, BAND_WIDTH, LOWEST_LOG_ODDS = 8, 2.0, -12.0
PRIOR_OUTCOMES, MEMORY = 50.0, 1000.0  # Of a band, in outcomes.
GAIN = 0.005  # The common factor moves by this share for each outcome that predictions miss.


class Calibration(Record):
    log_factor: float
    outcomes: Annotated[Floats, BANDS]
    predicted: Annotated[Floats, BANDS]


@hot_step
def factor_at(calibration: Calibration, log_odds: float) -> float:
    factor = 0.0
    for band, share in _bands_at(log_odds):
        outcomes, predicted = calibration.outcomes[band], calibration.predicted[band]
        factor += share * (outcomes + PRIOR_OUTCOMES) / (predicted + PRIOR_OUTCOMES)
    return factor * math.exp(calibration.log_factor)


@hot_step
def scaled(chance: float, factor: float) -> float:
    """A factor above 1 multiplies the odds, so that a chance stays under 1."""
    return factor * chance / (1 + max(factor - 1, 0.0) * chance)


@hot_step
def learn_calibration(calibration: Calibration, log_odds: float, y: float, weight: float) -> None:
    chance = logistic(log_odds)
    error = weight * (y - scaled(chance, factor_at(calibration, log_odds)))
    calibration.log_factor += min(max(GAIN * error, -1.0), 1.0)
    for band, share in _bands_at(log_odds):
        keep = 1 / (1 + share * weight * y / MEMORY)
        calibration.outcomes[band] = keep * calibration.outcomes[band] + share * weight * y
        calibration.predicted[band] = keep * calibration.predicted[band] + share * weight * chance


@hot_step
def _bands_at(log_odds: float) -> tuple[tuple[int, float], tuple[int, float]]:
    """The two nearest bands, each with its share."""
    place = min(max((log_odds - LOWEST_LOG_ODDS) / BAND_WIDTH, 0.0), BANDS - 1.001)
    below = int(place)
    return (below, below + 1 - place), (below + 1, place - below)

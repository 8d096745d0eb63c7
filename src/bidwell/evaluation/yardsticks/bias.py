"""How far a log's values are from its outcomes, which a fair yardstick must allow for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidwell.logs.log import Log


@dataclass(frozen=True)
class Bias:
    """A whole log's outcomes beside its values, outside any excluded times."""

    value: float
    outcome: float
    squares: float

    @property
    def calibration(self) -> float:
        return self.outcome / self.value

    @property
    def error(self) -> float:
        return math.sqrt(self.squares) / self.value

    @property
    def shown(self) -> bool:
        """Whether the values are off by more than chance explains, and by enough to matter."""
        return abs(self.calibration - 1) > max(2 * self.error, 0.02)


def measure_bias(log: Log, excluded: Sequence[tuple[float, float]]) -> Bias | None:
    totals = np.zeros(3)
    for piece in log.pieces() if len(log.outcome) else ():
        counted = np.ones(len(piece), bool)
        for start, end in excluded if len(piece.time) else ():
            counted[slice(*piece.time.searchsorted([start, end]))] = False
        outcome = piece.outcome[counted]
        totals += piece.value[counted].sum(), outcome.sum(), (outcome**2).sum()
    return Bias(*totals.tolist()) if totals.all() else None

"""Empirical means: one for each action, whatever the context."""

from typing import Any

import numpy as np

from bidwell.oracles.protocol import Estimate
from bidwell.problem.errors import check_count, check_number


class EmpiricalMeans:
    """An oracle that averages what each action has given, whatever the context.

    Its width is z × noise / √n. An action never tried is known only to lie in [0, `highest`].
    """

    def __init__(self, actions: int, *, noise: float, highest: float = 1.0, z: float = 2.0) -> None:
        self.counts = np.zeros(check_count("actions", actions, high=1e7))
        self.spread = check_number("z", z) * check_number("noise", noise)
        self.mean, self.width = np.full((2, len(self.counts)), check_number("highest", highest) / 2)

    def estimate(self, context: Any = None) -> Estimate:
        return Estimate(self.mean, self.width)

    def update(self, context: Any, action: int, observed: float) -> None:
        self.counts[action] = n = self.counts[action] + 1
        self.mean[action] += (observed - self.mean[action]) / n
        self.width[action] = self.spread / n**0.5

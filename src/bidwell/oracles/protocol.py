"""What an oracle is: Assumption 1 of the L2FOB paper, |estimate − truth| ≤ ε with high probability."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from bidwell.jit.kernels import Floats, kernel
from bidwell.problem.errors import LARGEST_AMOUNT, InputError


class Estimate(NamedTuple):
    """An oracle's answer: for each action, a `mean`, and a `width` within which the truth lies."""

    mean: Floats  # r̄ or c̄
    width: Floats  # ε

    def bound(self, side: float) -> Floats:
        """The upper bound for a `side` of 1, the lower for −1, and the mean for 0."""
        return self.mean + side * self.width


class Oracle(Protocol):
    """Learns one quantity, such as reward or cost, as a function of context and action."""

    def estimate(self, context: Any) -> Estimate:
        """One entry for each action. Given a stack of contexts, a row for each, or one row for all."""

    def update(self, context: Any, action: int, observed: float) -> None:
        """Learn from one round."""


def checked_bound(answer: Any, side: float) -> Floats:
    """`Estimate.bound`, for a user's oracle. A pair of lists will do, and so will one width for all."""
    try:
        mean, width = answer
        mean, width = np.asarray(mean, float), np.asarray(width, float)
        if width.shape != mean.shape:
            width = np.full(mean.shape, width)
    except (TypeError, ValueError):
        raise InputError("estimate must return a mean and a width, as two arrays of one shape") from None
    bound = np.empty(mean.shape)
    if not _fill_bound(mean, width, float(side), bound):
        raise InputError("every mean must be finite, and every width at least 0")
    return bound


@kernel
def _fill_bound(mean: Floats, width: Floats, side: float, bound: Floats) -> bool:
    means, widths, bounds = mean.ravel(), width.ravel(), bound.ravel()
    sound = True
    for i in range(len(bounds)):
        sound &= math.isfinite(means[i]) & (widths[i] >= 0)
        bounds[i] = means[i] + side * min(widths[i], LARGEST_AMOUNT)  # An action never tried may have ∞.
    return sound

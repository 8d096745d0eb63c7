"""What an oracle is: Assumption 1 of the L2FOB paper, |estimate − truth| ≤ ε with high probability."""

from typing import Any, NamedTuple, Protocol

from bidwell.problem.kernels import Floats


class Estimate(NamedTuple):
    mean: Floats  # r̄ or c̄ for each action.
    width: Floats  # ε: the truth is within this of the mean.

    def bound(self, side: float) -> Floats:
        """The upper bound for a `side` of 1, the lower for −1, and the mean for 0."""
        return self.mean + side * self.width


class Oracle(Protocol):
    """Learns one quantity, such as reward or cost, as a function of context and action."""

    def estimate(self, context: Any) -> Estimate:
        """One entry for each action. Given a stack of contexts, a row for each, or one row for all."""

    def update(self, context: Any, action: int, observed: float) -> None:
        """Learn from one round."""

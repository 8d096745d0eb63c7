"""The settings that every form of L2FOB shares, and the step that applies them."""

import math
from dataclasses import dataclass

from bidwell.jit.kernels import Floats, kernel, step
from bidwell.jit.records import Records, new
from bidwell.problem.errors import check_choice, check_number
from bidwell.strategies.l2fob.lookahead import Queues, Slope, look_ahead, update_queues

POTENTIALS = ("square", "exp")


@dataclass(frozen=True, kw_only=True)
class L2fobSettings:
    eta: float | None = 0.6  # As in appendix D. None gives Algorithm 1's √T.
    eta_rho: float | None = None  # For the budget alone.
    eta_gamma: float | None = None  # For the ROI floor alone.
    potential: str | Slope = "square"  # "square", "exp", or the derivative of your own.
    margin: float = 0.0  # Remark 1's δ: aim at an ROI of γ + δ.

    def __post_init__(self) -> None:
        for name in ("eta", "eta_rho", "eta_gamma"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), above=True)
        if not callable(self.potential):
            check_choice("potential", self.potential, POTENTIALS)
        check_number("margin", self.margin)

    def new_queues(self, horizon: float) -> Records[Queues]:
        eta = self.eta or math.sqrt(horizon)
        return new(
            Queues,
            eta_rho=self.eta_rho or eta,
            eta_gamma=self.eta_gamma or eta,
            exponential=self.potential == "exp",
        )

    def decide(
        self, queues: Records[Queues], reward: Floats, over_budget: Floats, under_floor: Floats
    ) -> int:
        """Lines 4 to 7 of Algorithm 1, from Python. A potential of the user's own runs uncompiled."""
        if callable(self.potential):
            return choose_and_update(queues[0], reward, over_budget, under_floor, self.potential)
        return _decide(queues, reward, over_budget, under_floor)


@step
def choose_and_update(
    queues: Queues, reward: Floats, over_budget: Floats, under_floor: Floats, slope: Slope | None
) -> int:
    b = look_ahead(queues, reward, over_budget, under_floor, slope)
    update_queues(queues, over_budget[b], under_floor[b])
    return b


@kernel
def _decide(queues: Records[Queues], reward: Floats, over_budget: Floats, under_floor: Floats) -> int:
    return choose_and_update(queues[0], reward, over_budget, under_floor, None)

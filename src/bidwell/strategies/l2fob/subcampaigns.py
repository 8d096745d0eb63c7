"""L2FOB and GCB on N subcampaigns (section 5.2), each with Gaussian processes for revenue and cost.

An action gives each subcampaign a place on the grid of bids. Bounds are mean ± k_t × sd, with the
k_t = √ln(N t² / 0.2π²) of GCB's code. As there, day t of the first five bids the grid's t-th bid everywhere.
"""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats
from bidwell.oracles.gaussian_process import GaussianProcess, squared_exponential
from bidwell.oracles.protocol import Estimate
from bidwell.problem.errors import check_number
from bidwell.strategies.l2fob.joint_bid import best_joint_bid, undominated
from bidwell.strategies.l2fob.learner import Task
from bidwell.strategies.l2fob.settings import L2fobSettings

WARM_UP = 5
LENGTH = 0.5  # The kernel's length, as a share of the range of bids.

Places: TypeAlias = NDArray[np.int32]


@dataclass(frozen=True, kw_only=True)
class JointTask(Task):
    bids: Floats  # Rising from 0, which earns and costs nothing.
    highest: tuple[float, float]  # R_max and C_max, for any one subcampaign.
    noise: Floats  # Standard deviations: a row for revenue and one for cost, a column for each subcampaign.


class JointLearner:
    """What both methods share: the oracles, and the opening days."""

    def __init__(self, task: JointTask) -> None:
        self.task, self.days, self.spend = task, 0, 0.0
        self.oracles = [
            [self._new_oracle(highest, sd) for sd in noise]
            for highest, noise in zip(task.highest, task.noise, strict=True)
        ]
        self.last = np.zeros(task.noise.shape[1], np.int32)

    def _new_oracle(self, highest: float, noise: float) -> GaussianProcess:
        bids = self.task.bids
        oracle = GaussianProcess(bids, squared_exponential(highest, LENGTH * bids[-1]), noise, z=1)
        oracle.update(None, 0, 0.0, noise=1e-3 * noise)
        return oracle

    def choose(self, context: None) -> Places:
        t, N = self.days + 1, len(self.last)
        if t <= WARM_UP:
            self.last = np.full(N, min(t, len(self.task.bids) - 1), np.int32)
        else:
            k_t = math.sqrt(math.log(N * t**2 / (0.2 * math.pi**2)))
            curves = np.array([[oracle.estimate() for oracle in row] for row in self.oracles])
            revenue, cost = (Estimate(each[:, 0], k_t * each[:, 1]) for each in curves)
            self.last = self.decide(revenue, cost)
        return self.last

    def decide(self, revenue: Estimate, cost: Estimate) -> Places:
        raise NotImplementedError

    def learn(self, context: None, action: Places, reward: Floats, cost: Floats, **others: Floats) -> None:
        self.days, self.spend = self.days + 1, self.spend + cost.sum()
        for row, observed in zip(self.oracles, (reward, cost), strict=True):
            for oracle, place, amount in zip(row, action, observed, strict=True):
                oracle.update(None, place, amount)


@dataclass(frozen=True, kw_only=True)
class JointL2fob(L2fobSettings):
    """L2FOB for `Subcampaigns`: one bid for each, chosen together from Gaussian-process estimates.

    `optimism` multiplies their widths. Beyond the paper, `paced` takes ρ as the budget left over the days
    left, and `reach` keeps each bid within that multiple of its subcampaign's highest so far.
    """

    eta: float | None = None
    optimism: float = 1.0
    paced: bool = False
    reach: float | None = None

    def start(self, task: JointTask) -> "JointL2fobLearner":
        return JointL2fobLearner(task, self)


class JointL2fobLearner(JointLearner):
    def __init__(self, task: JointTask, settings: JointL2fob) -> None:
        super().__init__(task)
        self.settings, self.queues = settings, settings.new_queues(task.horizon)
        self.optimism = check_number("optimism", settings.optimism)
        self.reach = None if settings.reach is None else check_number("reach", settings.reach, low=1)

    def decide(self, revenue: Estimate, cost: Estimate) -> Places:
        task, settings = self.task, self.settings
        rho = (task.budget - self.spend) / (task.horizon - self.days) if settings.paced else task.rho
        upper_revenue = revenue.bound(self.optimism)
        if self.reach:
            tried = np.array([task.bids[oracle.precision > 0].max() for oracle in self.oracles[0]])
            upper_revenue[task.bids > self.reach * tried[:, None]] = -np.inf
        # Equation 8 rises with r̂ and falls with č, so its maximiser is among the undominated joint bids.
        joint = undominated(upper_revenue, cost.bound(-self.optimism).clip(0), math.inf)
        r_hat, c_check, gamma = joint.objective, joint.cost, task.min_roi + settings.margin
        return joint.bids(settings.decide(self.queues, r_hat, (c_check - rho, gamma * c_check - r_hat)))


@dataclass(frozen=True, kw_only=True)
class Gcb:
    """Castiglioni et al.: each day, the most optimistic revenue that keeps that day's two limits.

    GCB tests the limits optimistically, and GCB_safe pessimistically.
    """

    safe: bool = False
    roi_tolerance: float = 0.0  # ψ, as a share of the floor.
    budget_tolerance: float = 0.0  # φ, as a share of the daily budget.

    def start(self, task: JointTask) -> "GcbLearner":
        return GcbLearner(task, self)


class GcbLearner(JointLearner):
    def __init__(self, task: JointTask, settings: Gcb) -> None:
        super().__init__(task)
        self.safe = settings.safe
        self.min_roi = task.min_roi * (1 - check_number("roi_tolerance", settings.roi_tolerance, high=1))
        self.budget = task.rho * (1 + check_number("budget_tolerance", settings.budget_tolerance))

    def decide(self, revenue: Estimate, cost: Estimate) -> Places:
        spend, tested = (cost.bound(1), revenue.bound(-1)) if self.safe else (cost.bound(-1), None)
        best = best_joint_bid(revenue.bound(1), spend.clip(0), self.budget, self.min_roi, tested)
        if best is not None and best.any():
            return best
        return self.last  # As in the authors' code, when nothing is feasible.

"""Algorithm 1 of L2FOB on any two oracles, for any finite set of actions (sections 3 and 5.3)."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from bidwell.oracles.protocol import Oracle
from bidwell.problem.errors import InputError, check_choice, check_number
from bidwell.problem.kernels import Floats
from bidwell.strategies.l2fob.learner import OracleLearner, Task
from bidwell.strategies.l2fob.settings import L2fobSettings

CONTEXTS = ("current", "known", "seen")
REMEMBERED = 256  # The latest contexts, which stand for their distribution under "seen".


@dataclass(frozen=True, kw_only=True)
class OracleL2fob(L2fobSettings):
    reward: Oracle
    cost: Oracle
    contexts: str = "current"  # What E_v averages: this context (appendix D), the task's, or those seen.
    optimism: float = 1.0  # Times the oracles' widths.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("contexts", self.contexts, CONTEXTS)
        check_number("optimism", self.optimism)

    def start(self, task: Task) -> "L2fobLearner":
        if self.contexts == "known" and task.contexts is None:
            raise InputError('this market does not give its contexts: use contexts="seen"')
        return L2fobLearner(task, self)


class L2fobLearner(OracleLearner):
    def __init__(self, task: Task, settings: OracleL2fob) -> None:
        super().__init__(task, settings.reward, settings.cost)
        self.settings, self.queues = settings, settings.new_queues(task.horizon)
        self.seen: deque[Any] = deque(maxlen=REMEMBERED)

    def choose(self, context: Any) -> int:
        task, settings = self.task, self.settings
        r_hat = self.reward.estimate(context).bound(settings.optimism)
        if settings.contexts == "current":
            mean_r_hat, mean_cost = r_hat, self.cost.estimate(context)
        else:
            self.seen.append(context)
            field = task.contexts if settings.contexts == "known" else np.array(self.seen)
            mean_r_hat = _mean(self.reward.estimate(field).bound(settings.optimism))
            mean_cost = self.cost.estimate(field)

        c_check = _mean(np.maximum(mean_cost.bound(-settings.optimism), 0.0))
        if r_hat.shape != c_check.shape:
            raise InputError(f"the oracles disagree on the actions: {r_hat.shape} and {c_check.shape}")
        over_budget = c_check - task.rho
        if task.min_spend:  # The budget's constraint becomes two-sided.
            c_hat = _mean(mean_cost.bound(settings.optimism))
            over_budget = np.maximum(over_budget, task.min_spend / task.horizon - c_hat)
        under_floor = (task.min_roi + settings.margin) * c_check - mean_r_hat
        return settings.decide(self.queues, r_hat, over_budget, under_floor)


def _mean(estimates: Floats) -> Floats:
    """E_v, for a row of estimates for each context or one row for all."""
    return estimates if estimates.ndim == 1 else estimates.mean(axis=0)

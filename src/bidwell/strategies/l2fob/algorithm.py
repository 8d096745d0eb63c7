"""Algorithm 1 of L2FOB on any oracles, finite set of actions and number of constraints (sections 3, 5.3)."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.problem.errors import InputError, check_choice, check_number
from bidwell.strategies.l2fob.learner import OracleLearner, Oracles, Task
from bidwell.strategies.l2fob.settings import L2fobSettings

CONTEXTS = ("current", "known", "seen")
REMEMBERED = 256  # The latest contexts, which stand for their distribution under "seen".


@dataclass(frozen=True, kw_only=True)
class OracleL2fob(L2fobSettings, Oracles):
    """L2FOB on any `reward` and `cost` oracles. It plays a `Bandit`, or auctions inside `GridBidder`.

    Each round it takes the action whose optimistic reward, less a look-ahead penalty for each limit, is
    highest. `eta` weighs the penalties, and `optimism` multiplies the oracles' widths. The limits are taken
    in the "current" context (appendix D), or on average over the `contexts` "known" to the task, or "seen".

    Each further `Constraint` of the task gets a queue of its own. `others` has an oracle for each quantity
    that they name, and `etas` may give any of them its own η.
    """

    contexts: str = "current"  # What E_v averages.
    optimism: float = 1.0
    etas: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("contexts", self.contexts, CONTEXTS)
        check_number("optimism", self.optimism)
        for name, eta in self.etas.items():
            check_number(f"etas[{name!r}]", eta, above=True)

    def start(self, task: Task) -> "L2fobLearner":
        if self.contexts == "known" and task.contexts is None:
            raise InputError('this market does not give its contexts: use contexts="seen"')
        if unknown := self.etas.keys() - {each.name for each in task.constraints}:
            raise InputError(f"etas names {min(unknown)!r}, which is none of the task's constraints")
        return L2fobLearner(task, self)


class L2fobLearner(OracleLearner):
    def __init__(self, task: Task, settings: OracleL2fob) -> None:
        super().__init__(task, settings)
        self.settings = settings
        self.queues = settings.new_queues(task.horizon, [settings.etas.get(c.name) for c in task.constraints])
        self.seen: deque[Any] = deque(maxlen=REMEMBERED)

    def choose(self, context: Any) -> int:
        task, settings, z = self.task, self.settings, self.settings.optimism
        r_hat = self.bound("reward", context, z)
        over, mean_field = context, settings.contexts != "current"
        if mean_field:
            self.seen.append(context)
            over = task.contexts if settings.contexts == "known" else np.array(self.seen)
        mean_r_hat = _mean(self.bound("reward", over, z, mean_field)) if mean_field else r_hat
        c_check = _mean(np.maximum(self.bound("cost", over, -z, mean_field), 0.0))

        over_budget = c_check - task.rho
        if task.min_spend:  # The budget's constraint becomes two-sided.
            c_hat = _mean(self.bound("cost", over, z, mean_field))
            over_budget = np.maximum(over_budget, task.min_spend / task.horizon - c_hat)
        under_floor = (task.min_roi + settings.margin) * c_check - mean_r_hat
        further = map(_mean, self.further_violations(over, z, mean_field))
        return settings.decide(self.queues, r_hat, (over_budget, under_floor, *further))


def _mean(estimates: Floats) -> Floats:
    """E_v, for a row of estimates for each context or one row for all."""
    return estimates if estimates.ndim == 1 else estimates.mean(axis=0)

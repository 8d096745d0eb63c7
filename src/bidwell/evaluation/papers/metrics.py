"""The L2FOB paper's yardsticks and metrics, for markets whose mean reward and cost are known."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from bidwell.evaluation.backtesting.runs import TRACE_POINTS, trace_rows
from bidwell.evaluation.comparing.market import Run
from bidwell.jit.kernels import Floats
from bidwell.problem.errors import InputError
from bidwell.strategies.l2fob.learner import Task


class Yardsticks(NamedTuple):
    """Reward per round."""

    fixed: float  # ν* of equation 2: one action in every context. NaN if none keeps the limits.
    policy: float  # The best map from contexts to actions.


def yardsticks(reward: Floats, cost: Floats, task: Task, /, **others: Floats) -> Yardsticks:
    """Each quantity has a row for each equally likely context, and a column for each action."""
    r, c, least = reward.mean(axis=0), cost.mean(axis=0), task.min_spend / task.horizon
    quantities = {"reward": reward, "cost": cost} | others
    further = [each.violation(quantities, task.horizon) for each in task.constraints]
    kept = [least <= c, c <= task.rho, r >= task.min_roi * c, *(g.mean(axis=0) <= 0 for g in further)]
    fixed = max(r[np.all(kept, axis=0)], default=np.nan)

    # The unknowns: each action's chance in each context, then the share of the rounds played before stopping.
    contexts, actions = reward.shape
    per_chance = {name: np.append(each, 0) / contexts for name, each in quantities.items()}
    r, c = per_chance["reward"], per_chance["cost"]
    chances = sparse.kron(sparse.eye(contexts), np.ones((1, actions)), format="coo")
    one_action: Any = sparse.hstack([chances, sparse.coo_matrix(-np.ones((contexts, 1)))])
    limits = np.array([c, -c, task.min_roi * c - r, *(each.total(per_chance) for each in task.constraints)])
    most = np.array([task.rho, -least, 0, *(each.at_most / task.horizon for each in task.constraints)])
    best = linprog(-r / task.rho, limits / task.rho, most / task.rho, one_action, np.zeros(contexts), (0, 1))
    if best.fun is None:
        raise InputError("no policy keeps all the limits at once: loosen min_spend or a constraint")
    return Yardsticks(float(fixed), -best.fun * task.rho)


class Rounds(NamedTuple):
    """One entry for each round of a run; 0 after it stopped."""

    reward: Floats  # As earned and paid.
    cost: Floats
    mean_reward: Floats  # r(v_t, b_t)
    mean_cost: Floats  # c(v_t, b_t)
    field_violation: Floats  # E_v[γ c(v, b_t) − r(v, b_t)]
    others: Mapping[str, Floats] = {}  # The means of the quantities that further constraints name.


def measure(rounds: Rounds, task: Task, best: Yardsticks, guard: str, feedback: str) -> Run:
    """One run's metrics. The paper's are their means over seeds."""
    T, earned = task.horizon, rounds.mean_reward.sum()
    shortfall = task.min_roi * rounds.mean_cost - rounds.mean_reward
    violation, reward, spend = shortfall.cumsum(), rounds.reward.cumsum(), rounds.cost.cumsum()
    metrics = {
        "regret_fixed": T * best.fixed - earned,  # Equation 4.
        "regret_policy": T * best.policy - earned,
        "final_violation": violation[-1],  # Equation 5, at T.
        "worst_violation": max(violation.max(), 0.0),  # Equation 5, at its worst t.
        "clipped_violation": rounds.field_violation.clip(0).sum(),  # Remark 1.
        "violating_rounds": ((shortfall > 0) | (rounds.mean_cost > task.rho)).sum(),  # Remark 3.
        "last_active_round": np.flatnonzero(rounds.mean_cost > 0).max(initial=-1) + 1,
        "underspend": max(task.min_spend - spend[-1], 0.0),
    }
    metrics |= {f"total_{name}": each.sum() for name, each in rounds.others.items()}
    means = {"reward": rounds.mean_reward, "cost": rounds.mean_cost, **rounds.others}
    further = {f"{each.name}_violation": each.violation(means, T).cumsum() for each in task.constraints}
    for name, running in further.items():
        metrics |= {f"final_{name}": running[-1], f"worst_{name}": max(running.max(), 0.0)}
    return Run(
        rounds=T,
        reward=float(reward[-1]),
        spend=float(spend[-1]),
        optimum=T * best.policy,
        guard=guard,
        feedback=feedback,
        metrics={name: float(number) for name, number in metrics.items()},
        traces=traces_of(reward=reward, spend=spend, violation=violation, **further),
    )


def traces_of(reward: Floats, **others: Floats) -> dict[str, Floats]:
    """Running totals, at the rounds where a backtest notes its own."""
    marks = trace_rows(len(reward), TRACE_POINTS)[1:]
    totals = {"reward": reward} | others
    return {"round": marks.astype(float)} | {name: each[marks - 1] for name, each in totals.items()}

"""One bid for each of N subcampaigns, found without listing every combination.

Subcampaigns are merged one at a time, keeping only the combinations that no other beats on both cost
and objective. That is exact. To bound the work, cost is also cut into `cells`, and each cell keeps one
combination. Totals are never rounded, so a limit that seems kept is kept.

Every array has a row for each subcampaign and a column for each bid. An objective of −inf rules a bid out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats, Index, kernel, step

CELLS = 4096
# Shares of the ROI test's revenue in the objective, where the two differ and the floor binds.
BLENDS = (0.0, 0.25, 0.5, 0.75, 1.0)


class JointBids(NamedTuple):
    """Combinations in order of rising cost and objective, with their totals."""

    objective: Floats
    cost: Floats
    steps: NDArray[np.int32]  # For each subcampaign and combination: the one it extends, and by which bid.

    def bids(self, which: NDArray[np.intp] | int) -> NDArray[np.int32]:
        """The column that each subcampaign takes in the given combinations."""
        columns = []
        for extended, column in self.steps[::-1]:
            columns.append(column[which])
            which = extended[which]
        return np.stack(columns[::-1], axis=-1)


def undominated(objective: Floats, cost: Floats, budget: float, cells: int = CELLS) -> JointBids:
    """The efficient combinations that cost at most `budget`. There may be none."""
    objective, cost = np.ascontiguousarray(objective, float), np.ascontiguousarray(cost, float)
    return JointBids(*_merge(objective, np.where(objective > -np.inf, cost, np.inf), float(budget), cells))


def best_joint_bid(
    objective: Floats,
    cost: Floats,
    budget: float,
    min_roi: float = 0.0,
    revenue: Floats | None = None,
    cells: int = CELLS,
) -> NDArray[np.int32] | None:
    """The columns with the most objective, such that Σ cost ≤ budget and Σ revenue ≥ min_roi × Σ cost.

    None if there are none. A `min_roi` of 0 is no floor. `revenue` is the objective unless given. If it is
    given and the floor binds, the floor is priced into the objective: the result keeps both limits, but
    may fall short of the best.
    """
    rows, allowed = np.arange(len(cost)), objective > -np.inf
    gain = np.where(allowed, objective, 0.0)
    tested = gain if revenue is None else np.where(allowed, revenue, 0.0)
    best, best_total = None, -np.inf
    for blend in BLENDS:
        joint = undominated(objective + blend * (tested - gain), cost, budget, cells)
        bids = joint.bids(np.arange(len(joint.cost)))
        feasible = (tested[rows, bids].sum(axis=1) >= min_roi * joint.cost) | (min_roi == 0)
        totals = np.where(feasible, gain[rows, bids].sum(axis=1), -np.inf)
        if totals.max(initial=-np.inf) > best_total:
            best, best_total = bids[totals.argmax()], totals.max()
        if revenue is None or (blend == 0 and feasible[-1:].all()):
            break
    return best


@kernel
def _merge(
    objective: Floats, cost: Floats, budget: float, cells: int
) -> tuple[Floats, Floats, NDArray[np.int32]]:
    cheapest, spare, span = np.empty(len(cost)), budget, 0.0
    for j in range(len(cost)):
        cheapest[j] = cost[j].min()
        spare -= cheapest[j]
        span += cost[j, objective[j].argmax()] - cheapest[j]
    steps = np.zeros((len(cost), 2, cells + 1), np.int32)
    if not spare >= 0:
        return np.empty(0), np.empty(0), steps
    per_cell, price = cells / max(min(spare, span), 1e-300), _price_of_budget(objective, cost, budget)

    earned, spent, least = np.zeros(1), np.zeros(1), 0.0
    for j in range(len(cost)):
        least += cheapest[j]
        limit = budget - cheapest[j + 1 :].sum()
        score, source = np.full(cells + 1, -np.inf), np.empty((cells + 1, 2), np.int32)
        record = -np.inf
        for k in np.argsort(cost[j]):
            if objective[j, k] <= record:
                continue
            record = objective[j, k]
            for i in range(len(spent)):
                total = spent[i] + cost[j, k]
                if total > limit:
                    break
                # The cheapest combination has cell 0 to itself, so that one always stays affordable.
                c = Index(min(int((total - least) * per_cell) + (total > least), cells))
                surplus = earned[i] + record - price * total
                if surplus > score[c]:
                    score[c], source[c, 0], source[c, 1] = surplus, i, k

        now_earned, now_spent, size = np.empty(cells + 1), np.empty(cells + 1), 0
        for cell in range(cells + 1):
            i, k = source[cell, 0], source[cell, 1]
            if score[cell] > -np.inf and (size == 0 or earned[i] + objective[j, k] > now_earned[size - 1]):
                now_earned[size], now_spent[size] = earned[i] + objective[j, k], spent[i] + cost[j, k]
                steps[j, 0, size], steps[j, 1, size] = i, k
                size += 1
        earned, spent = now_earned[:size], now_spent[:size]
    return earned, spent, steps


@step
def _price_of_budget(objective: Floats, cost: Floats, budget: float) -> float:
    """The budget's dual price. A cell that ignored it would favour its dearest combination at every merge."""
    low, high = -100.0, 100.0
    for _ in range(16):
        price, spend = 2 ** ((low + high) / 2), 0.0
        for j in range(len(cost)):
            best = 0
            for k in range(cost.shape[1]):
                if objective[j, k] - price * cost[j, k] > objective[j, best] - price * cost[j, best]:
                    best = k
            spend += cost[j, best]
        low, high = ((low + high) / 2, high) if spend > budget else (low, (low + high) / 2)
    return 2**high

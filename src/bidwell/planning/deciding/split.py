"""The best daily split of the budget, under a floor that holds with a stated confidence."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import ndtri

from bidwell.jit.kernels import Floats
from bidwell.planning.deciding.aims import Aims
from bidwell.planning.deciding.bounds import Bounds, cut_to
from bidwell.planning.learning.curves import Curves
from bidwell.planning.learning.model import Model
from bidwell.planning.learning.standing import Standing
from bidwell.strategies.l2fob.joint_bid import best_joint_bid, undominated

CANDIDATES = 61
HIDDEN_ERROR = 16  # Noisy days also hide sales and lag. Noise of 10% widens an error by 16 × 0.1², up to 30%.
WORTH_LEAVING_BOUNDS = 0.02
# free: met by the best split. binding: met by giving up revenue. behind: met from now on, but not over the
# period. unproven: likely met, but not with confidence. impossible: not met by any spend that is supported.
# inflated: met at the target, but today's spend is that of a sale, and tomorrow's does not meet it.
# waiting: met, unless a fall of the last days is real. unjudged: it covers none of the spend.
Floor: TypeAlias = Literal[
    "free", "binding", "behind", "unproven", "impossible", "inflated", "waiting", "unjudged"
]


@dataclass(frozen=True)
class Splitter:
    model: Model
    standing: Standing
    bounds: Bounds
    aims: Aims

    @property
    def curves(self) -> Curves:
        return self.model.curves

    def target(self) -> tuple[Floats, Floor]:
        bounds, aims = self.bounds, self.aims
        spends, objective = self._candidates(bounds.low)
        best = _best(spends, objective, bounds.budget, 0, np.zeros_like(spends))
        if best is None:  # The minimums take the whole budget.
            best = bounds.low
        if not aims.min_roi or self.holds(best, aims.slack):
            return best, "free"
        if (target := self._under_floor(best, aims.slack)) is not None:
            return target, "binding"
        if (
            aims.slack < 0
            and (target := best if self.holds(best, 0) else self._under_floor(best, 0)) is not None
        ):
            return target, "behind"
        if (
            bounds.low.any()
            and self._supported_draws(bounds.low).mean(0).sum() >= aims.min_roi * bounds.low.sum()
        ):
            return bounds.low, "unproven"
        return aims.minimum, "impossible"

    def verdict(self, floor: Floor, target: Floats, tomorrow: Floats) -> Floor:
        """What is left of a floor that the target meets, where the last days cast doubt on it."""
        aims, revenue = self.aims, self.curves.typical(target)
        if aims.min_roi and aims.unjudged and not self.standing.today[self.model.export.judged].any():
            return "unjudged"
        if not aims.min_roi or floor not in ("free", "binding"):
            return floor
        if self.model.unannounced_lift > 1 and not self.holds(tomorrow, aims.slack):
            return "inflated"
        at_stake = float(revenue @ (1 - self.model.history.lag.fallen_to))
        return floor if self.holds(target, aims.slack - at_stake) else "waiting"

    def holds(self, spend: Floats, slack: float) -> bool:
        return bool(self.assured(spend) + slack >= self.aims.min_roi * spend.sum())

    def assured(self, spend: Floats) -> float:
        """The revenue that an average day reaches, with the stated confidence and as recent days bear out."""
        totals = self._supported_draws(spend).sum(1)
        if not totals.all():
            return 0.0
        logs = np.log(totals)
        error = logs.std() * min(1 + HIDDEN_ERROR * self.curves.day_variance, 1.3)
        bound = np.exp(logs.mean() - ndtri(self.aims.confidence) * error)
        return float(min(bound, self.model.borne_out * totals.mean()))

    def _supported_draws(self, spend: Floats) -> Floats:
        """Draws of revenue. Below the history, ROI is known only to be no worse than at its edge.

        Where demand leads, only half of a raise is credited.
        """
        points = spend.T
        counted = np.where(
            self.model.demand.led, (points + np.minimum(points, self.bounds.today)) / 2, points
        )
        edge = np.maximum(counted, self.bounds.trusted)
        return self.curves.draws(edge.T) * (counted / edge).T

    def _under_floor(self, start: Floats, slack: float) -> Floats | None:
        """Within the bounds if that costs little; otherwise weak campaigns may go down to their minimum."""
        found = [
            (self._sought(spend) - bar * self.aims.weights @ self.curves.typical(spend), spend)
            for low, bar in ((self.bounds.low, 0), (self.aims.minimum, WORTH_LEAVING_BOUNDS))
            if (spend := self._refined(low, start, slack)) is not None
        ]
        return max(found, key=lambda each: each[0])[1] if found else None

    def _sought(self, spend: Floats) -> float:
        return float(self.aims.weights @ self.curves.typical(spend) - self.aims.for_profit * spend.sum())

    def _refined(self, low: Floats, start: Floats, slack: float) -> Floats | None:
        """Campaigns' errors partly cancel, by how much depends on the split; so solve, check and repeat."""
        spends, objective = self._candidates(low)
        draws = self._supported_draws(spends)
        mean, sd, spend = draws.mean(0) + slack / len(low), draws.std(0), start
        best, budget = None, self.bounds.budget
        for attempt in range(8):
            draws = self._supported_draws(spend)
            deviations = (draws.mean(0).sum() - self.assured(spend)) / (draws.std(0).sum() or 1)
            safe = mean - deviations * (1.01 + 0.01 * attempt**2) * sd
            found = _best(spends, objective, budget, self.aims.min_roi, safe)
            if found is None or not found.any():
                break
            spend = found
            if self.holds(spend, slack):
                best = spend
            if attempt and best is spend and (spend.sum() < 0.98 * budget or budget == self.bounds.budget):
                break
            # The solver is sharpest near its budget, and the floor may stop spend far short of that.
            budget = min(1.25 * spend.sum(), self.bounds.budget)
        return best

    def _candidates(self, low: Floats) -> tuple[Floats, Floats]:
        """Spends to choose from, and what each gains over the usual split, less a charge for doubt."""
        bounds = self.bounds
        spends = np.column_stack([np.linspace(low, bounds.high, CANDIDATES, axis=1), bounds.usual_split])
        gains = self.curves.draws(spends)
        gains -= gains[..., -1:]
        objective = self.aims.weights[:, None] * (
            gains.mean(0) - bounds.risk_aversion[:, None] * gains.std(0)
        )
        # Where nothing is gained either way, spend stays where it is.
        return spends, objective - self.aims.for_profit * spends - 1e-12 * np.abs(spends - spends[:, -1:])

    def by_budget(self, count: int, target: Floats) -> Floats:
        """The best split of each of about `count` budgets, in columns, whatever the floor."""
        spends = np.linspace(np.minimum(self.bounds.low, target), self.bounds.high, CANDIDATES, axis=1)
        joint = undominated(self.curves.draws(spends).mean(0), spends, np.inf, _cells(len(spends)))
        which = np.unique(np.linspace(0, len(joint.cost) - 1, count).astype(np.intp))
        return np.take_along_axis(spends, joint.bids(which).T, axis=1)


def _best(spends: Floats, objective: Floats, budget: float, min_roi: float, revenue: Floats) -> Floats | None:
    bids = best_joint_bid(objective, spends, budget, min_roi, revenue, _cells(len(spends)))
    return None if bids is None else cut_to(budget, spends[np.arange(len(spends)), bids], spends[:, 0])


def _cells(campaigns: int) -> int:
    """Many campaigns make the total smooth, so a coarser search loses little."""
    return int(np.clip(200_000 // campaigns, 256, 2048))

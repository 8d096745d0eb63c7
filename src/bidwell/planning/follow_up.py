"""What was applied of an earlier plan, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
from scipy.special import stdtrit

from bidwell.jit.kernels import Floats
from bidwell.logs.exports.days import WEEK
from bidwell.planning.deciding.bounds import SMALL_MOVE
from bidwell.planning.deciding.worth import Worth
from bidwell.planning.earlier import EarlierPlan
from bidwell.planning.learning.model import Model
from bidwell.planning.learning.noise import RANGE_ENDS
from bidwell.planning.learning.series import PRIOR_SWING, Mask, ratio, weekday_factors
from bidwell.problem.errors import InputError

MOSTLY, PARTLY = 0.7, 0.3  # Of the planned change.
BASELINE_WEEKS, PLACEBO_WEEKS = 2, 8


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """Amounts are for one day."""

    name: str
    planned_change: float  # In spend.
    actual_change: float
    applied: str  # "yes", "partly", "no", or "no change planned".
    expected_revenue: float  # As the earlier plan had it, for its own day.
    unchanged_revenue: float  # What these days would have brought with no change, going by those before.
    revenue: float  # With the sales that are still to arrive.


@dataclass(frozen=True, kw_only=True)
class FollowUp:
    day: date  # That of the earlier plan.
    days: int  # So many are judged, from that day on.
    campaigns: list[Outcome]
    spend: float  # The change that came about in the judged campaigns for which one was planned, for one day.
    gain: float  # What those campaigns earned, over what they would have with no change.
    low: float
    high: float
    verdict: str | None  # "paid", "did not pay" or "too early to tell"; None if results are not money.


def follow_up(earlier: EarlierPlan, model: Model, worth: Worth) -> FollowUp:
    """The days since the plan, against the weeks before it."""
    export, history, week = model.export, model.history, WEEK // model.export.row_days
    columns = history.spend.shape[1]
    start = columns - ((export.last_day - earlier.day).days + export.row_days) // export.row_days
    if not 0 < start < columns:
        raise InputError(
            f"the earlier plan is for {earlier.day}, but this report ends on {export.last_day}; "
            "give a plan from the last 180 days, and a report that includes its day and the weeks before"
        )
    rows = {i: row for i, row in earlier.rows_of(export).items() if row["today_spend"] or row["spend"]}
    if not rows:
        raise InputError("the earlier plan has no running campaign of this report; give this account's plan")
    before, planned = np.zeros((2, len(export.names)))
    before[[*rows]], planned[[*rows]] = np.array(
        [(row["today_spend"], row["spend"]) for row in rows.values()]
    ).T
    changed = np.abs(planned - before) > 0.99 * SMALL_MOVE * before

    following = np.arange(start, min(start + week, columns))
    ordinary = history.levels.ordinary(columns)[following]
    after = following[ordinary] if ordinary.any() else following
    spend, arrived = history.spend[:, after], history.lag.arrived[:, after]
    due = ((spend > 0) | (planned == 0)[:, None]) & export.covered[:, -columns:][:, after]
    actual = ratio(spend.sum(1), due.sum(1))
    revenue = actual * ratio(history.revenue[:, after].sum(1), (spend * arrived).sum(1))
    baseline = _Baseline.of(model, start)
    unchanged = (
        baseline.level(start)
        * model.curves.typical(before)
        * ratio(due @ baseline.weekday[after], due.sum(1))
    )
    judged = changed & export.judged
    share = due.mean(1) * judged  # Of the days, so that a campaign with days off counts for less.
    cost = float(share @ (actual - before))

    def gain(weights: Floats) -> tuple[float, float, float]:
        mean = float(share * weights @ (revenue - unchanged))
        error = share * weights @ unchanged * baseline.error(start, spend.shape[1], judged * weights)
        error /= np.sqrt(ratio((spend * arrived).sum(), spend.sum(), 1))
        return mean, float(mean - error), float(mean + error)

    _, worst, best = gain(worth.per_unit)
    # A sale, an outage, or a fall that may be lag hides what the changes did.
    hidden = not ordinary.all() or (history.lag.unclear & judged).any()
    verdict = (
        "too early to tell" if hidden or worst <= cost <= best else "paid" if worst > cost else "did not pay"
    )
    typed_in = earlier.typed_in(export)
    outcomes = [
        Outcome(
            name=export.names[i],
            planned_change=float(planned[i] - before[i]),
            actual_change=float(actual[i] - before[i]),
            applied=_applied(row, actual[i], typed_in[i]) if changed[i] else "no change planned",
            expected_revenue=row["expected_revenue"],
            unchanged_revenue=float(unchanged[i]),
            revenue=float(revenue[i]),
        )
        for i, row in rows.items()
    ]
    mean, low, high = gain(np.ones(len(before)))
    return FollowUp(
        day=earlier.day,
        days=spend.shape[1] * export.row_days,
        campaigns=outcomes,
        spend=cost,
        gain=mean,
        low=low,
        high=high,
        verdict=verdict if judged.any() and (worth.is_money or worth.is_profit) else None,
    )


@dataclass(frozen=True, kw_only=True)
class _Baseline:
    """Revenue as the weeks before a day predict it. The curves only allow for those weeks' own spend."""

    revenue: Floats  # On ordinary days, as is the next.
    expected: Floats
    weekday: Floats
    week: int  # In columns.

    @classmethod
    def of(cls, model: Model, start: int) -> Self:
        history, week = model.history, WEEK // model.export.row_days
        revenue = np.maximum(history.revenue, 0) * history.seen
        expected = model.curves.typical(history.spend) * history.lag.arrived * history.seen
        factors = weekday_factors(revenue[:, :start].sum(0), expected[:, :start].sum(0), history.row_days)
        weekday = np.resize(factors[:week], revenue.shape[1])
        return cls(revenue=revenue, expected=expected * weekday, weekday=weekday, week=week)

    def level(self, start: int) -> Floats:
        days = slice(max(start - BASELINE_WEEKS * self.week, 0), start)
        return ratio(self.revenue[:, days].sum(1), self.expected[:, days].sum(1), 1)

    def error(self, start: int, length: int, weights: Floats) -> float:
        """Half the relative range of so many days' total, by a placebo test on each earlier start."""
        misses = [PRIOR_SWING / np.sqrt(length * WEEK / self.week)]
        for first in range(max(self.week, start - PLACEBO_WEEKS * self.week), start - length + 1):
            days = slice(first, first + length)
            if predicted := weights * self.level(first) @ self.expected[:, days].sum(1):
                misses.append(weights @ self.revenue[:, days].sum(1) / predicted - 1)
        return float(stdtrit(1 + len(misses) / length, RANGE_ENDS[1]) * np.sqrt(np.mean(np.square(misses))))


def failed_raises(past: FollowUp | None, names: Sequence[str], worth: Worth) -> Mask:
    """Where the changes did not pay, the campaigns whose raises brought less than they cost."""
    outcomes = {each.name: each for each in past.campaigns} if past and past.verdict == "did not pay" else {}

    def failed(outcome: Outcome | None, per_unit: float) -> bool:
        if not outcome or min(outcome.planned_change, outcome.actual_change) <= 0:
            return False
        return per_unit * (outcome.revenue - outcome.unchanged_revenue) < outcome.actual_change

    return np.array(list(map(failed, map(outcomes.get, names), worth.per_unit)))


def _applied(row: dict[str, Any], spend: float, typed_in: bool) -> str:
    share = (spend - row["today_spend"]) / (row["spend"] - row["today_spend"])
    return "yes" if typed_in or share >= MOSTLY else "partly" if share >= PARTLY else "no"

"""The days that a plan learns from, and where each campaign stands today."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats
from bidwell.logs.exports.export import Export
from bidwell.problem.errors import InputError

MEMORY_DAYS = 180
WEEK = 7
IDLE_DAYS = 4  # Without spend for this long, a campaign has stopped.
SPENT = 0.9  # A budget holds a campaign back if it spends this share of it.
STEADY = 0.15  # Steady spend changes by less than this share from day to day.
LITTLE_VARIATION = 0.15  # In the log of spend.


@dataclass(frozen=True, kw_only=True)
class History:
    """Arrays have a row for each campaign. Matrices have a column for each day, up to the last."""

    spend: Floats
    revenue: Floats
    seen: NDArray[np.bool_]  # The days that say something about the curve.
    usual: Floats  # The typical spend of a day, weighted by spend.
    today: Floats
    today_days: int  # Today's spend is the mean over this many last days.
    budget: Floats
    outages: int  # Days left out because tracking seems to have failed.

    @cached_property
    def account_roi(self) -> float:
        """Never quite 0, so that it has a log."""
        return float(self.earned.sum() / self.spent.sum()) or 1e-9

    @cached_property
    def spent(self) -> Floats:
        return np.asarray((self.spend * self.seen).sum(1))

    @cached_property
    def earned(self) -> Floats:
        return np.asarray((np.maximum(self.revenue, 0) * self.seen).sum(1))

    @cached_property
    def days(self) -> NDArray[np.int64]:
        return np.asarray(self.seen.sum(1))

    @cached_property
    def variation(self) -> Floats:
        """The spread of each campaign's log spend."""
        return self.recent_variation(MEMORY_DAYS)

    def recent_variation(self, days: int) -> Floats:
        seen = self.seen[:, -days:]
        logs = np.log(np.where(seen, self.spend[:, -days:] / self.usual[:, None], 1))
        count = np.maximum(seen.sum(1), 1)
        return np.asarray(np.sqrt(np.maximum((logs**2).sum(1) / count - (logs.sum(1) / count) ** 2, 0)))

    @cached_property
    def unsteadiness(self) -> Floats:
        """How far, relatively, a day's spend may stray where no budget holds it."""
        return np.where(self.capped, 0, np.minimum(self.recent_variation(2 * WEEK), 0.5))

    @cached_property
    def unspent(self) -> NDArray[np.bool_]:
        """Whether each is known to leave its budget unspent."""
        return self.today < SPENT * self.budget

    @cached_property
    def capped(self) -> NDArray[np.bool_]:
        """Whether a budget sets each one's spend. Where none is given, steady spend suggests so."""
        steady = self.spend[:, -max(self.today_days, 3) :].max(1) <= 1.3 * self.today
        return np.where(np.isnan(self.budget), steady | (self.today_days == 1), ~self.unspent)


def history_of(export: Export, lag_days: int, daily_budget: float) -> History:
    spend, revenue = export.spend[:, -MEMORY_DAYS:], export.revenue[:, -MEMORY_DAYS:]
    total = spend.sum(1)
    logs = np.log(np.where(spend > 0, spend, 1))
    usual = np.exp((spend * logs).sum(1) / np.where(total > 0, total, 1))
    # Sales on a day of next to no spend come from earlier days' ads.
    seen = spend > 0.01 * usual[:, None]
    outages = _outages(spend.sum(0), revenue.sum(0))
    seen[:, outages] = False
    seen[:, max(spend.shape[1] - lag_days, 0) :] = False
    if not seen.any():
        which = f"last {spend.shape[1]} days" + f", once {lag_days} are left out" * (lag_days > 0)
        raise InputError(f"nothing was spent in the report's {which}; export days on which campaigns ran")
    today, days = _today(spend, daily_budget)
    today = np.where(_fills_budget(spend, export), spend[:, -1], today)
    stopped = export.stopped | ~spend[:, -IDLE_DAYS:].any(1)
    today = np.where(stopped, 0, np.fmin(today, export.budget))
    return History(
        spend=spend,
        revenue=revenue,
        seen=seen,
        usual=usual,
        today=today,
        today_days=days,
        budget=export.budget,
        outages=int(outages.sum()),
    )


def _outages(spend: Floats, revenue: Floats) -> NDArray[np.bool_]:
    """Days on which an account that earns steadily spent as usual and reported nothing."""
    earning = (spend > 0) & (revenue > 0)
    if earning.sum() < WEEK:
        return np.zeros(len(spend), bool)
    least, middle = np.quantile(revenue[earning] / spend[earning], [0.05, 0.5])
    silent = (revenue <= 0) & (spend > np.median(spend[earning]) / 2)
    return np.asarray(silent & (least > middle / 2) & (silent.sum() <= earning.sum() / 4))


def _fills_budget(spend: Floats, export: Export) -> NDArray[np.bool_]:
    """Whether each spends its latest budget, whatever it spent before.

    Google shows that budget on every row, so after a raise only the last day fills it. One day is proof
    enough where spend is steady; where it swings, the day may only have been busy.
    """
    filled = spend[:, -3:] >= SPENT * export.budgets[:, -3:]
    before = spend[:, -WEEK - 1 : -1]
    steady = np.abs(np.diff(before)).sum(1) < STEADY * before[:, 1:].sum(1)
    return np.asarray(filled.all(1) | (filled[:, -1] & steady))


def _today(spend: Floats, daily_budget: float) -> tuple[Floats, int]:
    """The last day's spend if budgets hold it steady from day to day, and else the last week's mean."""
    totals = spend.sum(0)
    unfinished = len(totals) > 1 and totals[-1] < 0.7 * min(totals[-WEEK - 1 : -1].min(), daily_budget)
    if unfinished:
        spend = spend[:, :-1]
    recent = spend[:, -2 * WEEK :]
    steady = np.abs(np.diff(recent)).sum() <= STEADY * recent[:, 1:].sum()
    # Only budgets can hold the total still while its parts move.
    held = np.ptp(recent.sum(0)[-4:]) <= 0.02 * recent[:, -1].sum()
    if steady and (held or _last_day_tells_more(recent)):
        return spend[:, -1], 1
    # A campaign that began this week is averaged over the days since.
    running = np.cumsum(spend > 0, axis=1)[:, -WEEK:] > 0
    return spend[:, -WEEK:].sum(1) / np.maximum(running.sum(1), 1), running.shape[1]


def _last_day_tells_more(spend: Floats) -> bool:
    """Whether each day's spend was nearer to that of the day before than to the mean of the week before."""
    by_week = sum(
        np.abs(spend[:, day] - spend[:, max(day - WEEK, 0) : day].mean(1)).sum()
        for day in range(1, spend.shape[1])
    )
    return bool(np.abs(np.diff(spend)).sum() <= by_week + 1e-9 * spend.sum())

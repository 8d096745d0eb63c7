"""Where each campaign stands today: whether it runs, what it spends, and whether a budget sets that."""

from dataclasses import dataclass

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.logs.exports.days import WEEK
from bidwell.logs.exports.export import Export
from bidwell.planning.learning.series import Mask, ratio

RECENT = 4 * WEEK
IDLE_DAYS = 4  # Without spend for this long, any campaign has stopped.
RARE = 0.02  # So has one whose silence would be this rare.
REGULAR = 0.15  # One that falls silent on fewer of its days was paused then, not short of demand.
SPENT = 0.9  # A budget holds a campaign back if it spends this share of it.
STEADY = 0.15  # Steady spend changes by less than this share from day to day, on average.
CALM = 0.09  # And in one campaign, by less than this on most days.
LEAST_USED = 0.78  # Of a budget that was just raised by a step.


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Arrays have a row for each campaign. Amounts are for one day."""

    running: Floats  # Its spend on a day on which it runs; 0 if it has stopped.
    lately: Floats  # The same, over its last three such days.
    days_off: Mask  # A column for each day of the coming week.
    budget: Floats  # Its daily budget, or its part of a shared one; NaN if there is none.
    pool: np.ndarray  # Campaigns that share a budget have the same number; the others have -1.
    capped: Mask  # A budget sets its spend. Where none is given, steady spend suggests so.
    averaged: Mask  # Its spend swings, so `running` is the mean of a week.
    edited: Mask  # Its budget was changed after the last day, so `running` is that budget.
    silent: Mask  # It has just stopped spending, though no status says so.

    @property
    def today(self) -> Floats:
        """What it would spend tomorrow, if nothing were changed."""
        return np.where(self.days_off[:, 0], 0, self.running)

    @property
    def resting(self) -> Mask:
        return self.days_off[:, 0] & (self.running > 0)

    @property
    def unspent(self) -> Mask:
        """Whether each is known to leave its budget unspent."""
        return self.running < SPENT * self.budget

    @property
    def busiest(self) -> float:
        """The account's spend on the weekday on which most runs."""
        return float((self.running @ ~self.days_off).max())


def standing_of(
    export: Export,
    past_sales: Mask,
    daily_budget: float = np.inf,
    demand_led: Mask | np.bool_ = np.False_,
    edited: Mask | np.bool_ = np.False_,
) -> Standing:
    """`past_sales` marks, among the last columns, those of sales that are over.

    `edited` marks budgets that are known to have been changed since the last day.
    """
    spend = export.spend[:, -min(RECENT, len(past_sales)) :] / export.row_days
    columns = spend.shape[1]
    due = (export.spend > 0).cumsum(1)[:, -columns:].astype(bool) & export.covered[:, -columns:]
    days_off = _days_off(spend, due) & (export.row_days == 1)
    due &= ~days_off[:, np.arange(-columns, 0) % WEEK] & ~past_sales[-columns:]
    due[:, -1] &= not _unfinished(spend, due, daily_budget) or export.row_days > 1

    # From here on, each campaign's last columns are the last days on which it was due to run.
    order = np.argsort(due, axis=1, kind="stable")
    spend, budgets = (
        np.take_along_axis(each, order, 1) for each in (spend * due, export.budgets[:, -columns:])
    )
    due = np.sort(due, axis=1)
    silence, gap_rate = _silence(spend, due)
    silent = (silence * export.row_days >= IDLE_DAYS) | (gap_rate**silence < RARE) | ~spend.any(1)
    stopped = export.stopped | silent

    week = WEEK // export.row_days
    counted = (due & ((spend > 0) | (gap_rate > REGULAR)[:, None]))[:, -week:]
    mean = ratio(spend[:, -week:].sum(1), counted.sum(1))
    pool = _pools(export)
    fills = _fills_budget(spend, budgets, pool)
    last_tells = (_last_day_tells(spend * ~stopped[:, None]) & ~demand_led) | fills
    last_tells &= spend[:, -1] > 0
    # Under a budget that it fills, a last day above the week's mean shows a raise, and one below it chance.
    latest = np.maximum(spend[:, -1], mean * fills)
    running = np.where(stopped, 0, np.where(last_tells, latest, mean))
    budget = export.budget * ratio(running, _pooled(running, pool), 1)
    edited = np.asarray((edited | (_just_edited(spend, budgets) & (week > 1))) & ~stopped & (pool < 0))
    running = np.where(edited, budget, np.fmin(running, budget))
    steady = last_tells | ((_typical_change(spend) <= CALM) & ~demand_led)
    return Standing(
        running=running,
        lately=ratio(spend[:, -3:].sum(1), due[:, -3:].sum(1)),
        days_off=days_off,
        budget=budget,
        pool=pool,
        capped=np.where(np.isnan(budget), steady, running >= SPENT * budget),
        averaged=~last_tells & ~stopped & ~edited & (week > 1),
        edited=edited,
        silent=silent & ~export.stopped & spend[:, -2 * week :].any(1),
    )


def _days_off(spend: Floats, due: Mask) -> Mask:
    """Weekdays on which each was silent at least twice and never ran, though it runs on the others."""
    weekday = np.arange(-spend.shape[1], 0)[:, None] % WEEK == np.arange(WEEK)
    alive = due & (spend[:, ::-1].cumsum(1)[:, ::-1] > 0)
    recent = np.arange(-spend.shape[1], 0) >= -3 * WEEK
    ran, chances, while_alive = ((each * recent).astype(float) @ weekday for each in (spend > 0, due, alive))
    off = (ran == 0) & (chances >= 2) & (while_alive >= 1)
    # One that spends only now and then misses some weekdays by chance.
    reliable = ran.sum(1) >= 0.8 * (while_alive * ~off).sum(1)
    return np.asarray(off & (reliable & (ran.max(1) >= 2))[:, None])


def _unfinished(spend: Floats, due: Mask, daily_budget: float) -> bool:
    """Whether the export was taken in the course of its last day, so that all its campaigns fall short."""
    before, last = spend[due[:, -1], -WEEK - 1 : -1], spend[due[:, -1], -1]
    before, last = before[last > 0] if last.any() else before, last.sum()
    totals = before.sum(0)
    return bool(totals.any() and last < 0.7 * min(totals[totals > 0].min(), daily_budget))


def _silence(spend: Floats, due: Mask) -> tuple[Floats, Floats]:
    """For how many last days each has spent nothing, and how often it fell silent before."""
    alive = spend[:, ::-1].cumsum(1)[:, ::-1] > 0
    gaps = ((spend[:, 1:] == 0) & (spend[:, :-1] > 0) & alive[:, 1:]).sum(1)
    return (due & ~alive).sum(1), (gaps + 0.5) / ((spend > 0).sum(1) + 1)


def _last_day_tells(spend: Floats) -> Mask:
    """Whether the last day says more of tomorrow than the week's mean, as where budgets set the spend."""
    recent = spend[:, -2 * WEEK :]
    changes = np.abs(np.diff(recent)) * (recent[:, :-1] > 0)
    by_day, by_week = changes.sum(1), np.zeros(len(spend))
    for day in range(1, recent.shape[1]):
        week = recent[:, max(day - WEEK, 0) : day]
        by_week += np.abs(recent[:, day] - ratio(week.sum(1), (week > 0).sum(1))) * (week[:, -1] > 0)
    steady = by_day.sum() <= STEADY * recent[:, 1:].sum()
    # Only budgets can hold the total still while its parts move.
    held = np.ptp(recent.sum(0)[-4:]) <= 0.02 * recent[:, -1].sum()
    typical = _typical_change(spend)
    calm = typical <= CALM
    with_account = (
        steady & (by_day.sum() <= by_week.sum() + 1e-9 * recent.sum()) & (calm | (by_day <= by_week))
    )
    jumped = ratio(changes[:, -3:].max(1, initial=0), recent[:, -1]) > 4 * typical
    return np.asarray((steady and held) | with_account | (calm & (jumped | (by_day < 0.9 * by_week))))


def _typical_change(spend: Floats) -> Floats:
    """The median change from one day with spend to the next, as a share."""
    before, after = spend[:, :-1], spend[:, 1:]
    ran = before * after > 0
    changes = np.where(ran, ratio(2 * np.abs(after - before), after + before), np.inf)
    ranked = np.sort(np.column_stack([changes, np.zeros(len(spend))]), axis=1)
    return np.asarray(ranked[np.arange(len(spend)), (ran.sum(1) + 1) // 2])


def _fills_budget(spend: Floats, budgets: Floats, pool: np.ndarray) -> Mask:
    """Whether each spends its latest budget, whatever it spent before.

    Google shows that budget on every row, so after a raise only the last day fills it. One day is proof
    enough where spend is steady; where it swings, the day may only have been busy.
    """
    spend = _pooled(spend, pool)
    filled = spend[:, -3:] >= SPENT * budgets[:, -3:]
    before = spend[:, -WEEK - 1 : -1]
    steady = np.abs(np.diff(before)).sum(1) < STEADY * before[:, 1:].sum(1)
    return np.asarray(filled.all(1) | (filled[:, -1] & steady))


def _just_edited(spend: Floats, budgets: Floats) -> Mask:
    """Whether each spent as steadily as a budget makes it, but not the budget that every row shows.

    Platforms print today's budget on past days too. Spend well over it shows a cut. Spend a step under it
    may be a raise, but may as well stay so for ever, so it counts only beside such a cut.
    """
    used = ratio(spend[:, -WEEK:], budgets[:, -WEEK:])
    mean, last = used.mean(1), used[:, -1]
    steady = (budgets[:, -WEEK:] == budgets[:, -1:]).all(1) & (_typical_change(spend) <= CALM)
    cut = steady & (mean > 1 / SPENT)
    off = cut | (steady & (mean > LEAST_USED) & (mean < SPENT) & cut.any())
    # A last day near the new budget shows that it has run, or is chance. Budgets are edited together.
    unmoved = off & (np.abs(last - mean) < np.abs(last - 1))
    return np.asarray(off if 2 * unmoved.sum() > off.sum() else unmoved)


def _pools(export: Export) -> np.ndarray:
    numbers: dict[tuple[str, str, str], int] = {}
    keys = [(each.platform, each.account, each.shared_budget) for each in export.campaigns]
    return np.array([numbers.setdefault(key, len(numbers)) if key[-1] else -1 for key in keys])


def _pooled(amounts: Floats, pool: np.ndarray) -> Floats:
    """For each campaign, the total of all that share its budget."""
    totals = amounts.copy()
    for number in range(pool.max() + 1):
        totals[pool == number] = amounts[pool == number].sum(0)
    return totals

"""Trials of the planner on simulated accounts, scored against their true curves, and on real exports."""

from dataclasses import replace

import numpy as np

from bidwell import plan
from bidwell.logs.exports.export import read_export
from bidwell.markets.accounts import hard_history, noise, random_account, varied_history
from bidwell.planning.learning.fit import fit_curves
from bidwell.planning.learning.history import history_of


def best_split(account, budget):
    """The true optimum, at any spend: every campaign that runs has the same marginal return."""
    spends = budget * np.linspace(0, 1, 2001)[:, None] * np.ones(len(account.usual))
    slopes = np.diff(account.revenue(spends), axis=0)
    return budget / 2000 * (slopes >= np.sort(slopes, axis=None)[-2000]).sum(0)


def column(result, name):
    return np.array([getattr(each, name) for each in sorted(result.campaigns, key=lambda each: each.name)])


def gains(account, spend):
    """What `spend` and the optimum gain over the usual split, as shares of its revenue."""
    splits = (account.usual, spend, best_split(account, account.usual.sum()))
    usual, ours, best = (account.revenue(split).sum() for split in splits)
    return ours / usual - 1, best / usual - 1


def draw(seed):
    rng = np.random.default_rng(seed)
    return rng, random_account(rng, rng.integers(4, 13))


def varied_trial(seed):
    rng, account = draw(seed)
    result = plan(varied_history(rng, account), budget=account.usual.sum())
    return gains(account, column(result, "target_spend"))


def floor_trial(seed):
    """Whether the floor truly held, and the share of the best revenue. The optimum spends 60 to 90%."""
    rng, account = draw(seed)
    demand, budget = account.demand(91)[-1, 0] / account.weekdays[90 % 7], account.usual.sum()
    best = best_split(account, rng.uniform(0.6, 0.9) * budget)
    most = demand * account.revenue(best).sum()
    floor = most / best.sum()
    target = column(plan(varied_history(rng, account), budget=budget, min_roi=floor), "target_spend")
    revenue = demand * account.revenue(target).sum()
    return revenue >= floor * target.sum(), revenue / most


def closed_loop_trial(seed, flat_days=14, days=60):
    """The gains on the last of `days` days of following the advice, after a flat history."""
    rng, account = draw(seed)
    shape = (flat_days + days, len(account.usual))
    spend, luck = np.tile(account.usual, (shape[0], 1)), account.demand(shape[0]) * noise(rng, 0.1, shape)
    for day in range(flat_days, shape[0]):
        report = account.report(spend[:day], luck[:day] * account.revenue(spend[:day]))
        spend[day] = column(plan(report, budget=account.usual.sum()), "spend")
    return gains(account, spend[-1])


def hard_trial(seed, days, budgets=True, already_best=False):
    """The gain, and how often the ranges held tomorrow's revenue and the true ROI."""
    rng, account = draw(seed)
    if already_best:
        account = replace(account, roi=1.5 / account.elasticity)
    result = plan(hard_history(rng, account, days, budgets=budgets), budget=account.usual.sum())
    demand = account.demand(days + 1)[-1, 0]
    shape = (200, len(account.usual))
    luck = demand * noise(rng, 0.2, (200, 1)) * noise(rng, 0.25, shape)
    revenue = (
        rng.poisson(luck * account.revenue(column(result, "spend")) / 150) * 150 * noise(rng, 0.2, shape)
    )
    held = (column(result, "revenue_low") <= revenue) & (revenue <= column(result, "revenue_high"))
    # A busy day scales spend and revenue alike, so the ROI of the usual effort never changes.
    roi_held = (column(result, "roi_low") <= account.roi) & (account.roi <= column(result, "roi_high"))
    return gains(account, column(result, "target_spend"))[0], held.mean(), roi_held.mean()


def predictions(path, fewest_days=3):
    """Rows of actual revenue, our forecast with its range, and the forecast that ROI stays as it was.

    Each day is forecast from the days before it, at the spend that it really had.
    """
    export, rows = read_export(path), []
    for day in range(fewest_days, export.days):
        earlier = replace(
            export, **{name: getattr(export, name)[:, :day] for name in ("spend", "revenue", "budgets")}
        )
        spend, spent = export.spend[:, day], earlier.spend.sum(1)
        ours = np.array(fit_curves(history_of(earlier, 0, np.inf)).forecast(spend))[:, :-1]
        same_roi = spend * earlier.revenue.sum(1) / np.maximum(spent, 1e-9)
        rows.append(np.vstack([export.revenue[:, day], ours, same_roi])[:, (spend > 0) & (spent > 0)])
    return np.hstack(rows)

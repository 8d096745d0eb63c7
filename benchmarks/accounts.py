"""Trials of the planner on simulated accounts, scored against their true curves, and on real exports."""

from dataclasses import replace

import numpy as np

from benchmarks.messy_accounts import messy_account
from bidwell import plan
from bidwell.markets.accounts import noise, random_account, varied_history
from bidwell.planning.learning.series import ratio
from bidwell.planning.plan import replan

SEED = 70_000  # The planner's settings were chosen on seeds under 1,000.
ORDER_VALUE = 150.0  # In a hard account.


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


def trials(trial, count, *settings):
    """A row for each of the trial's results, and a column for each account."""
    return np.array([trial(seed, *settings) for seed in range(SEED, SEED + count)], float).T


def draw(seed):
    rng = np.random.default_rng(seed)
    return rng, random_account(rng, rng.integers(4, 13))


def varied_trial(seed):
    """What the plan gains by default, what it gains if it seeks revenue alone, and what the optimum gains."""
    rng, account = draw(seed)
    result = plan(varied_history(rng, account), budget=account.usual.sum())
    by_default, best = gains(account, column(result, "target_spend"))
    return by_default, gains(account, column(replan(result, min_marginal_roi=0), "target_spend"))[0], best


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


def hard_history(rng, account, days, budgets=True):
    """Few orders, budgets that are not spent, and unseen demand that drives both spend and revenue."""
    shape = (days, len(account.usual))
    demand = account.demand(days) * noise(rng, 0.2, (days, 1)) * noise(rng, 0.25, shape)
    effort = account.usual * noise(rng, 0.1, shape)
    orders = rng.poisson(demand * account.revenue(effort) / ORDER_VALUE)
    revenue = orders * ORDER_VALUE * noise(rng, 0.2, shape)
    return account.report(demand * effort, revenue, 4 * account.usual if budgets else None)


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
        rng.poisson(luck * account.revenue(column(result, "spend")) / ORDER_VALUE)
        * ORDER_VALUE
        * noise(rng, 0.2, shape)
    )
    held = (column(result, "revenue_low") <= revenue) & (revenue <= column(result, "revenue_high"))
    # A busy day scales spend and revenue alike, so the ROI of the usual effort never changes.
    roi_held = (column(result, "roi_low") <= account.roi) & (account.roi <= column(result, "roi_high"))
    return gains(account, column(result, "target_spend"))[0], held.mean(), roi_held.mean()


def brand_trial(seed, elasticity, others=0, swing=0.05, orders=20, days=30):
    """Each day's level, over the usual, of a campaign at ROI 12 in a report that gives no budgets.

    Demand moves its spend and revenue alike, by `swing`. The budget has room for twice its spend, or more.
    """
    rng, first = np.random.default_rng(seed), 56
    account = replace(
        random_account(rng, 1 + others, seasons=0),
        usual=np.array([100.0] + [200.0] * others),
        roi=np.array([12.0] + [3.0] * others),
        elasticity=np.array([elasticity] + [0.6] * others),
        family=np.zeros(1 + others),
    )
    shape, order_value = (first + days, 1 + others), 1200 / orders
    demand, luck = noise(rng, swing, shape), noise(rng, 0.08, shape)
    levels, revenue = np.tile(account.usual, (shape[0], 1)), np.zeros(shape)
    for day in range(shape[0]):
        if day >= first:
            result = plan(account.report((demand * levels)[:day], revenue[:day]), budget=200 + 250 * others)
            budgets, moves = (
                column(result, "new_budget"),
                column(result, "spend") / column(result, "today_spend"),
            )
            levels[day] = np.where(budgets.astype(bool), budgets, levels[day - 1] * moves)
        expected = demand[day] * luck[day] * account.revenue(levels[day])
        revenue[day] = order_value * rng.poisson(expected / order_value)
    return levels[first:, 0] / account.usual[0]


def messy_trial(seed, days=30):
    """Follow the advice as a marketer would: type in each budget, and move each bid by its per cent.

    Returns the gain in expected profit over changing nothing, as a share; how many floors were certified on
    the way; and how many of those truly held on an ordinary day.
    """
    rng = np.random.default_rng(seed)
    first = int(rng.integers(28, 91))
    account = messy_account(rng, first + days)
    usual = account.curves.usual
    budget = usual.sum() * rng.choice([1, 1, 1.25])
    # Some marketers have changed budgets each week, and some raise them for a sale.
    weekly = noise(rng, rng.choice([0, 0.15]), (first // 7 + 1, len(usual)))
    weekly[-2:] = 1
    for_sales = rng.choice([0, 1])
    past = [
        account.run_day(
            rng, day, usual * weekly[day // 7] * account.sale[day] ** (for_sales * (day < first - 1))
        )
        for day in range(first)
    ]
    dials, profits, floors = usual, np.zeros(2), []
    for day in range(first, first + days):
        result = plan(account.export(past), budget=budget)
        if day % 5 == 0:
            floors.append(_floor_check(rng, account, day, result))
        budgets, bids = (column(result, name).astype(float) for name in ("new_budget", "bid_change"))
        paused = column(result, "change") == "pause"
        # Where bids limit spend, a budget can only cut it.
        dials = np.where(
            account.by_bids, np.fmin(dials, budgets), np.where(np.isnan(budgets), dials, budgets)
        )
        moved = dials * (1 + np.nan_to_num(bids)) ** account.bid_response
        dials = np.where(account.by_bids, moved, np.minimum(moved, dials)) * ~paused
        past.append(account.run_day(rng, day, dials))
        profits += [(account.expected(day, each) - account.spend(day, each)).sum() for each in (dials, usual)]
    return (profits[0] - profits[1]) / abs(profits[1]), *np.sum([(0, 0), *floors], axis=0)


def _floor_check(rng, account, day, result):
    """For a floor near the account's true ROI: whether it is certified, and whether it then holds."""
    level = account.demand[day] / account.curves.weekdays[day % 7]
    today = column(result, "today_spend")
    floor = rng.uniform(0.85, 1.3) * level @ account.curves.revenue(today) / today.sum()
    floored = replan(result, min_roi=floor)
    target = column(floored, "target_spend")
    return floored.floor_met, floored.floor_met and level @ account.curves.revenue(
        target
    ) >= floor * target.sum()


def until(export, columns):
    """The first columns of one file's export. A campaign that spent later on had not stopped by then."""
    cut = {name: each[:, :columns] for name, each in vars(export).items() if getattr(each, "ndim", 0) == 2}
    return replace(export, **cut, stopped=export.stopped & ~export.spend[:, columns:].any(1))


def predictions(export):
    """Rows of each day's total revenue, our forecast with its range, and "28-day ROI × spend".

    Each day gets a plan from the days before it, which then forecasts the spend that it really had.
    """
    rows = []
    for day in range(1, export.days):
        model, spend = plan(until(export, day), budget="today").model, export.spend[:, day]
        earned, spent = (each[:, max(day - 28, 0) : day].sum(1) for each in (export.revenue, export.spend))
        simple = spend @ ratio(earned, spent, ratio(earned.sum(), spent.sum()))
        rows.append(
            [export.revenue[:, day].sum(), model.forecast(spend).sum(), *model.total_range(spend), simple]
        )
    return np.array(rows).T


def campaign_predictions(export):
    """The same rows for each campaign's days, from the fourth on."""
    rows = []
    for day in range(3, export.days):
        model, spend = plan(until(export, day), budget="today").model, export.spend[:, day]
        earned, spent = (each[:, max(day - 28, 0) : day].sum(1) for each in (export.revenue, export.spend))
        ours = model.forecast(spend)
        low, high = model.curves.day_range(spend, ours, np.zeros(len(spend)))
        cells = np.array([export.revenue[:, day], ours, low, high, spend * ratio(earned, spent)])
        rows.append(cells[:, (spend > 0) & (spent > 0)])
    return np.hstack(rows)

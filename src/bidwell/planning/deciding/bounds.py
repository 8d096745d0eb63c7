"""How far each campaign's spend may be moved: by its history, by what pays, and by the user's limits."""

from dataclasses import dataclass

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.logs.exports.days import WEEK
from bidwell.planning.deciding.aims import Aims
from bidwell.planning.learning.curves import Curves
from bidwell.planning.learning.model import Model
from bidwell.planning.learning.series import Mask, quantile_of, ratio
from bidwell.planning.learning.standing import Standing

FEWEST_DAYS, FEWEST_ROWS, FEWEST_ORDERS = 5, 3, 3
BEYOND = 0.15  # How far past the spends of the history a curve is trusted; further, if they varied.
DAYS_TO_DOUBLE = 28  # A history this long supports doubling or halving today's spend.
STAKE = 0.17  # The most that spend is raised past its base, at even odds of bringing nothing.
THIN_MOVE = 0.1
SMALL_MOVE = 0.03  # A budget or a bid is not worth changing by less.
SATURATED = 0.15  # An elasticity.
POOR, STRONG = 0.5, 2.5  # Times the account's ROI, and times that of the other campaigns.
SURELY = 1.645  # Standard deviations, for 95%.
MARGIN_OF_SAFETY = 0.3  # Standard deviations by which a raise must be expected to pay.
POINTS = 25


@dataclass(frozen=True, kw_only=True)
class Bounds:
    budget: float  # The user's, less what is kept for campaigns that have the day off.
    today: Floats
    low: Floats
    high: Floats
    trusted: Floats  # The least spend at which the history vouches for the curve.
    least_budget: Floats  # Under this, the platform takes no budget.
    cap: Floats  # The budget that holds its spend; or today's spend, if none does.
    least_move: Floats  # The share of its spend under which a change is not worth making.
    usual_split: Floats  # Today's split of the budget, within the bounds.
    risk_aversion: Floats  # A move must gain this many standard deviations of its own effect.
    thin: Mask  # Too little data to move it.
    slow: Mask  # Bids move it, and its spend is known only as a week's mean.
    reached: Floats  # Today's spend, or further where the last days show a move that the week's mean hides.
    waiting: Mask  # It is held until a fall shows as lag or decline, or a new budget has had a day.
    poor: Mask  # Surely far worse than the account, and never raised.
    losing: Mask  # Its last unit of spend surely returns less than it costs.
    overraised: Mask  # It was raised past its settled spend, and that is not likely to pay.
    unpaid: Mask  # Its next unit is not expected to return what it must.
    strong: Mask  # Surely far better than the others, and the last to be cut.


def bounds_for(model: Model, standing: Standing, aims: Aims, failed: Mask) -> Bounds:
    """`failed` marks the campaigns whose last raise is known not to have paid."""
    history, curves, today = model.history, model.curves, standing.today
    # A cut that only serves a later day's campaigns would be undone the day after.
    budget = max(aims.budget - (standing.busiest - today.sum()), min(aims.budget, today.sum()))
    orders = np.maximum(history.earned, history.account_roi * history.spent) / curves.noise.order_size[:, 0]
    thin = (history.days < FEWEST_DAYS) | (history.seen.sum(1) < FEWEST_ROWS) | (orders < FEWEST_ORDERS)
    thin |= not history.earned.any()
    poor, strong = (each & ~thin for each in _outliers(model, aims))
    marginals = curves.marginals(today)
    losing = ~thin & (today > 0) & (marginals.mean(0) + SURELY * marginals.std(0) < aims.least_marginal)
    losing &= ~(standing.edited & (standing.lately > today))  # It has just had its cut.
    waiting = ((history.lag.unclear & ~thin & ~poor) | standing.edited) & ~losing & (today > 0)
    # What a change of bids would do is harder to tell from the data than what a change of budget would.
    doubt = ratio(marginals.std(0), marginals.mean(0))
    risk_aversion = np.minimum(2 * doubt, np.where(standing.capped, 0.4, 0.6))

    elasticity = ratio(curves.marginals(history.usual) * history.usual, curves.draws(history.usual))
    trusted, low, high = _supported(model, standing, poor, elasticity)
    least_budget = np.array([each.minimum_budget for each in model.export.campaigns]) * standing.capped
    # At its platform's least budget, only one that loses money is worth lowering by its bids.
    lowest = np.where((poor | losing) & (today <= least_budget), 0, np.minimum(today, least_budget))
    low = np.where(thin | waiting, today, np.maximum(low, lowest))
    split = _todays_split(today, curves, aims, thin, poor, strong, budget)
    low *= np.minimum(ratio(split, today, 1), 1)
    if budget < today.sum():
        low = np.where(strong & ~losing, split, low)
    high = np.where(thin, np.minimum(split, (1 + THIN_MOVE) * today), high)
    high = np.where(poor | waiting | (today * (1 + aims.max_step) < least_budget), today, high)
    # All that a poor campaign with no sales is expected to earn is borrowed from the others.
    high = np.where(poor & (history.earned == 0), low, high)
    proven = _proven_spend(model, elasticity)
    # Spend that surely loses is cut as far as it does, however far under the history that is.
    furthest = np.where(losing, np.minimum(lowest, low), low)
    paying = _last_that_pays(curves, today, proven, furthest, high, aims)
    paying = np.where(failed & (aims.min_marginal_roi is None), np.minimum(paying, today), paying)
    low = np.minimum(low, paying)
    overraised = (proven < today) & (paying < np.minimum(today, high))
    unpaid = (paying <= today) & (high > today)

    low, high = (np.clip(edge, aims.minimum, aims.maximum) for edge in (low, paying))
    low = cut_to(budget, low, aims.minimum)
    if budget < (1 - aims.max_step) * today.sum():
        risk_aversion[strong] = 0  # After so deep a cut, standing still is no safer for them than growing.
    least_move = min(SMALL_MOVE, aims.max_step / 6)  # A user who asks for small steps still gets them.
    by_bids = (1 + least_move) ** bid_response(curves.elasticity(today)) - 1
    blur = np.exp(history.recent_variation(2 * WEEK) ** 2)  # Under wide swings, a few days show no move.
    return Bounds(
        budget=budget,
        today=today,
        low=low,
        high=high,
        trusted=trusted,
        slow=standing.averaged & ~standing.capped,
        reached=np.clip(today, standing.lately / blur, standing.lately * blur),
        least_budget=least_budget,
        cap=np.fmax(today, standing.budget * standing.capped * (today > 0)),
        least_move=np.where(standing.capped, least_move, np.minimum(by_bids, aims.max_step / 2)),
        usual_split=np.clip(split, low, high),
        risk_aversion=risk_aversion,
        thin=thin,
        waiting=waiting,
        poor=poor,
        losing=losing,
        overraised=overraised,
        unpaid=unpaid,
        strong=strong,
    )


def _outliers(model: Model, aims: Aims) -> tuple[Mask, Mask]:
    """The poor campaigns and the strong ones, by what a unit of spend is worth in each."""
    history, weights = model.history, aims.weights
    _, worst, best = np.array(model.curves.expected_range(history.usual)) / history.usual
    earned = model.lift * weights * history.earned
    others = history.others_roi(earned)
    far_behind = weights * best < POOR * ratio(earned.sum(), history.spent.sum())
    return far_behind & ((best < aims.break_even) | (aims.break_even == 0)), weights * worst > STRONG * others


def _supported(
    model: Model, standing: Standing, poor: Mask, elasticity: Floats
) -> tuple[Floats, Floats, Floats]:
    """The least spend that the history vouches for, and the least and most to which it supports a move."""
    history, today = model.history, standing.today
    # Below the history a concave curve can hide no bad surprise, so it is trusted further down than up.
    below = 1 - BEYOND - np.minimum(history.variation, 0.35)
    least = below * np.where(history.seen, history.spend, history.usual[:, None]).min(1)
    # Only recent days at today's level vouch for a floor, and a quiet day is no trial of lower bids.
    recent = history.latest(8 * WEEK) & ~history.before_shift
    recent[:, : max(history.levels.shifts, default=0)] = False
    efforts = np.exp(np.where(recent, model.demand.effort, np.inf).min(1))
    trusted = below * history.usual * np.where(recent.any(1), efforts, 1)
    reach = 1 + history.days / DAYS_TO_DOUBLE
    low = np.minimum(np.maximum(least, ~poor * today / reach), (1 - BEYOND) * today)
    high = (1 + BEYOND + np.minimum(history.variation / 2, BEYOND)) * (history.spend * history.seen).max(1)

    # A busy day is no trial of higher bids, so where demand leads, a raise stays near the month's mean.
    month = history.latest(4 * WEEK)
    tried = ratio((history.spend * month).sum(1), month.sum(1)) * (1 + elasticity.mean(0) / 2)
    high = np.where(model.demand.led, tried, high)
    # The likelier that a raise brings nothing, the less is staked on it.
    odds = (1 - model.curves.saturated) / np.maximum(model.curves.saturated, 1e-12)
    high = np.minimum(high, model.demand.base * (1 + STAKE * np.sqrt(odds))) * max(model.lift, 1)
    high = np.clip(high, today, today * reach)
    return trusted, low, np.where(standing.unspent, np.minimum(high, standing.budget), high)


def _todays_split(
    today: Floats, curves: Curves, aims: Aims, thin: Mask, poor: Mask, strong: Mask, budget: float
) -> Floats:
    """The budget in today's proportions, but a cut takes the units of spend that earn least.

    Strong campaigns are cut last. Thin campaigns stay as they are while they are a small part.
    """
    held = thin & (today[thin].sum() < (budget - aims.minimum.sum()) / 4) & today[~thin].any()
    if today.sum() <= budget:
        return np.where(held, today, today * (budget - today[held].sum()) / (today[~held].sum() or 1))
    spends = np.linspace(np.where(held, today, np.minimum(today, aims.minimum)), today, 4 * POINTS, axis=1)
    units = np.diff(spends)
    returns = ratio(np.diff(curves.typical(spends)), units) * aims.weights[:, None]
    # What a deep cut would lose is hardly known, so it counts as dearer, except in a poor campaign.
    returns *= np.where(poor[:, None], 1, np.sqrt(ratio(today[:, None], spends[:, 1:])))
    returns[strong] += returns.max()
    # Where nothing tells campaigns apart, the order of the units cuts them evenly.
    order = np.argsort(-returns.T.ravel(), kind="stable")
    kept = np.zeros(units.size)
    ordered = units.T.ravel()[order]
    kept[order] = np.clip(budget - spends[:, 0].sum() - (np.cumsum(ordered) - ordered), 0, ordered)
    return np.asarray(spends[:, 0] + kept.reshape(units.T.shape).sum(0))


def _proven_spend(model: Model, elasticity: Floats) -> Floats:
    """The most spend that has no more to prove: a little over the last quarter's median.

    There is no such limit where spend is known to bring revenue, or where demand may have raised it.
    Where more spend likely brings nothing, only the base is spared.
    """
    responsive = elasticity.mean(0) - SURELY * elasticity.std(0) > SATURATED
    median = quantile_of(model.history.spend, model.history.latest(12 * WEEK), 0.5)
    settled = np.where(responsive | model.demand.led, np.inf, (1 + BEYOND) * median)
    return np.where(model.curves.saturated > 0.5, model.demand.base, settled)


def _last_that_pays(
    curves: Curves, today: Floats, proven: Floats, low: Floats, high: Floats, aims: Aims
) -> Floats:
    """By default a raise must be likely to pay, even once made, and other spend must not surely lose."""
    if not aims.least_marginal.any():
        return high
    now = np.clip(today, low, high)
    spends = np.hstack([np.linspace(low, now, POINTS, axis=1), np.linspace(now, high, POINTS, axis=1)[:, 1:]])
    marginals = curves.marginals(spends)
    mean, spread, least = marginals.mean(0), marginals.std(0), aims.least_marginal[:, None]
    pays = mean >= least
    if aims.min_marginal_roi is None:
        likely = (mean - MARGIN_OF_SAFETY * spread >= least) & ((marginals >= least).mean(0) > 0.5)
        raised = spends > np.minimum(now, proven)[:, None]
        pays = np.where(raised, likely, mean + SURELY * spread >= least)
    pays = np.logical_and.accumulate(pays, axis=1)
    return np.asarray(np.where(pays, spends, low[:, None]).max(1))


def bid_response(elasticity: Floats) -> Floats:
    """The % more spend that 1% more on bids brings.

    A bid is the price of the last unit of revenue. On a curve spend^e, that grows as spend^(1 − e).
    """
    return np.asarray(1 / (1 - np.clip(elasticity, 0.3, 0.7)))


def cut_to(budget: float, spend: Floats, least: Floats) -> Floats:
    """`spend`, moved evenly towards `least` until its total is within the budget, in any order of adding."""
    excess = spend.sum() - budget * (1 - 1e-12)
    spare = (spend - least).sum()
    return spend if excess <= 0 or spare <= 0 else least + (spend - least) * max(1 - excess / spare, 0)

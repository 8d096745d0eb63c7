"""Tomorrow's spend: one step from today's towards the target."""

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.planning.deciding.aims import Aims
from bidwell.planning.deciding.room import Room, cut_to
from bidwell.planning.deciding.split import Splitter
from bidwell.planning.learning.series import Mask, ratio

SMALL_MOVE = 0.02
SLOW_DAYS = 3  # A week's mean is slow to show a change of bids, so whole steps on each day would pile up.
CRUMB = 0.05  # Of its spend and of the budget. A campaign that is left less is better paused.


def step_towards(target: Floats, splitter: Splitter) -> Floats:
    aims, room, today = splitter.aims, splitter.room, splitter.room.today
    marginal_roi = splitter.curves.marginals(today).mean(0)
    least, most = _one_step(target, room, aims)
    spend = np.clip(target, least, most)
    # A raise that ends under the platform's least budget cannot be typed in.
    spend = np.where((today < spend) & (spend < room.least_budget), np.clip(today, least, most), spend)
    unraised = np.clip(today, least, spend)
    if aims.min_roi and not splitter.holds(spend, aims.slack):
        spend = np.where(marginal_roi < aims.min_roi, unraised, spend)

    # To fit the budget, each of these in turn is a level down to which campaigns may go, the worst first.
    levels = [np.where(room.strong, spend, unraised)]
    if today.sum() > room.budget:
        furthest = np.minimum(unraised, target)
        weak = room.poor | room.losing | (marginal_roi < aims.least_marginal / 2)
        levels.append(np.where(weak, furthest, spend))
        if least.sum() <= room.budget:
            levels += [unraised, np.where(room.strong, spend, least)]
        levels += [np.where(room.strong, spend, furthest), furthest]
    budget = room.budget * (1 - 2e-12)  # Inside `cut_to`'s own allowance, so that it shaves nothing more.
    for level in (*levels, unraised, least):
        spend = _worst_first(budget, spend, np.minimum(level, spend), marginal_roi * aims.weights)
    spend = cut_to(room.budget, np.where(_crumbs(spend, room, aims), aims.minimum, spend), aims.minimum)
    return _without_small_moves(spend, splitter)


def without_paused(target: Floats, spend: Floats, splitter: Splitter) -> Floats:
    """The target, less the crumbs of the campaigns that tomorrow's `spend` pauses, if the floor allows."""
    aims = splitter.aims
    swept = np.where((spend == 0) & _crumbs(target, splitter.room, aims), 0, target)
    needed = aims.min_roi and splitter.holds(target, aims.slack) and not splitter.holds(swept, aims.slack)
    return target if needed else swept


def _crumbs(spend: Floats, room: Room, aims: Aims) -> Mask:
    return (spend < CRUMB * np.minimum(room.today, room.budget)) & (spend < 0.99 * aims.maximum)


def _one_step(target: Floats, room: Room, aims: Aims) -> tuple[Floats, Floats]:
    """The least and the most that each campaign may spend tomorrow, unless the budget forces less."""
    today = room.today
    slow_step = (ratio(target, room.reached, 1) - 1) / SLOW_DAYS
    cut = np.where(room.slow & room.unearned, np.clip(-slow_step, 0, aims.max_step), aims.max_step)
    rise = np.where(room.slow, np.clip(slow_step, 0, aims.max_step / 2), aims.max_step)
    # A step stops at the platform's least budget, which can be typed in.
    least = np.maximum(today * (1 - cut), np.where(today > room.least_budget, room.least_budget, 0))
    # The advice for a thin campaign is to leave it, so its raise waits for data.
    most = today * (1 + rise * ~room.thin)
    return np.clip(least, aims.minimum, aims.maximum), np.clip(most, aims.minimum, aims.maximum)


def _without_small_moves(spend: Floats, splitter: Splitter) -> Floats:
    """A move too small to be worth making is not counted on, unless a limit needs it."""
    aims, budget, today = splitter.aims, splitter.room.budget, splitter.room.today
    small = (np.abs(spend - today) < SMALL_MOVE * today) & (aims.minimum <= today) & (today <= aims.maximum)
    with_cuts, unmoved = np.where(small, np.minimum(spend, today), spend), np.where(small, today, spend)
    if unmoved.sum() > budget * (1 + 1e-12):
        return with_cuts
    if aims.min_roi and splitter.holds(with_cuts, aims.slack) and not splitter.holds(unmoved, aims.slack):
        return with_cuts
    return cut_to(budget, unmoved, aims.minimum)


def _worst_first(budget: float, spend: Floats, least: Floats, returns: Floats) -> Floats:
    """`spend`, with one campaign after another lowered to `least` until the total is within the budget."""
    order = np.argsort(returns)
    spare, cuts = (spend - least)[order], np.empty(len(spend))
    cuts[order] = np.clip(spend.sum() - budget - (np.cumsum(spare) - spare), 0, spare)
    return np.maximum(spend - cuts, least)

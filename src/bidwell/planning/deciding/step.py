"""Tomorrow's spend: one step from today's towards the target."""

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.planning.deciding.room import cut_to
from bidwell.planning.deciding.split import Splitter


def step_towards(target: Floats, today: Floats, splitter: Splitter) -> Floats:
    aims, room, marginal_roi = splitter.aims, splitter.room, splitter.curves.marginals(today).mean(0)
    least = np.clip(today * (1 - aims.max_step), aims.minimum, aims.maximum)
    # The advice for a thin campaign is to leave it, so its raise waits for data.
    most = np.clip(today * (1 + aims.max_step * ~room.thin), aims.minimum, aims.maximum)
    spend = np.clip(target, least, most)
    unraised = np.clip(today, least, spend)
    if aims.min_roi and not splitter.holds(spend, aims.slack):
        spend = np.where(marginal_roi < aims.min_roi, unraised, spend)
    if least.sum() > aims.budget:
        # No step is large enough, so the worst go further towards their targets.
        least = np.minimum(spend, target)
    elif today.sum() > aims.budget:
        # Poor campaigns go further, rather than hold back a strong one or cut one that should grow.
        needed = np.where(room.strong, spend, unraised)
        further = np.where(room.poor, np.minimum(needed, target), needed)
        spend = np.where(room.poor, _worst_first(aims.budget, needed, further, marginal_roi), spend)
        least, unraised = np.minimum(least, spend), np.minimum(unraised, spend)
    if unraised.sum() <= aims.budget * (1 + 1e-9):
        least = unraised  # Raises wait until cuts have freed the money.
    return cut_to(aims.budget, _worst_first(aims.budget, spend, least, marginal_roi), aims.minimum)


def _worst_first(budget: float, spend: Floats, least: Floats, marginal_roi: Floats) -> Floats:
    """`spend`, with one campaign after another lowered to `least` until the total is within the budget."""
    order = np.argsort(marginal_roi)
    spare, cuts = (spend - least)[order], np.empty(len(spend))
    cuts[order] = np.clip(spend.sum() - budget - (np.cumsum(spare) - spare), 0, spare)
    return np.maximum(spend - cuts, least)

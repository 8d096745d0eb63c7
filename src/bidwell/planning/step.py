"""Tomorrow's spend: one step from today's towards the target."""

import numpy as np

from bidwell.planning.room import cut_to
from bidwell.planning.split import Splitter
from bidwell.problem.kernels import Floats


def step_towards(target: Floats, today: Floats, splitter: Splitter) -> Floats:
    aims, marginal_roi = splitter.aims, splitter.curves.marginals(today).mean(0)
    least, most = (
        np.clip(today * (1 + side * aims.max_step), aims.minimum, aims.maximum) for side in (-1, 1)
    )
    spend = np.clip(target, least, most)
    unraised = np.clip(today, least, spend)
    if aims.min_roi and not splitter.holds(spend, aims.slack):
        spend = np.where(marginal_roi < aims.min_roi, unraised, spend)
    if least.sum() > aims.budget:
        # The budget forces larger cuts, and the campaigns that are furthest above their target take them.
        return cut_to(aims.budget, spend, np.minimum(spend, target))
    # Raises wait until cuts have freed the money, if that is enough. The lowest marginal ROI gives way first.
    order = np.argsort(marginal_roi)
    spare = (spend - (unraised if unraised.sum() <= aims.budget else least))[order]
    spend[order] -= np.clip(spend.sum() - aims.budget - (np.cumsum(spare) - spare), 0, spare)
    return cut_to(aims.budget, np.maximum(spend, least), least)

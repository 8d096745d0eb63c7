"""Tomorrow's spend: one step from today's towards the target."""

import numpy as np

from bidwell.planning.aims import Aims
from bidwell.planning.room import cut_to
from bidwell.problem.kernels import Floats


def step_towards(target: Floats, today: Floats, marginal_roi: Floats, aims: Aims) -> Floats:
    least, most = (
        np.clip(today * (1 + side * aims.max_step), aims.minimum, aims.maximum) for side in (-1, 1)
    )
    spend = np.clip(target, least, most)
    if least.sum() > aims.budget:
        # The budget forces larger cuts, and the campaigns that are furthest above their target take them.
        return cut_to(aims.budget, spend, np.minimum(spend, target))
    # Raises wait until cuts have freed the money. If that is not enough, all share in a cut.
    order = np.argsort(marginal_roi)
    for floor in (np.clip(today, least, spend), least):
        spare = (spend - floor)[order]
        spend[order] -= np.clip(spend.sum() - aims.budget - (np.cumsum(spare) - spare), 0, spare)
    return cut_to(aims.budget, spend, least)

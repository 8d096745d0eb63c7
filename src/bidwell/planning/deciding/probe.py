"""Small trials of more and less spend. A budget that never moves never shows what another would earn."""

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.planning.deciding.room import cut_to
from bidwell.planning.deciding.split import Splitter
from bidwell.planning.learning.history import LITTLE_VARIATION, WEEK, History

PROBE = 0.12
PROBE_DAYS = 3  # A trial keeps its direction this long.
KNOWN_WITHIN = 0.1  # A marginal ROI known this closely needs no trial.


def with_probes(target: Floats, history: History, splitter: Splitter, day_number: int) -> Floats:
    """The target with some campaigns nudged up and others down, if that keeps its total and its floor."""
    room, aims = splitter.room, splitter.aims
    marginals = splitter.curves.marginals(target)
    unknown = marginals.std(0) > KNOWN_WITHIN * marginals.mean(0)
    steady = history.capped & (history.recent_variation(2 * WEEK) < LITTLE_VARIATION)
    steady &= np.abs(target - history.today) < PROBE / 2 * history.today
    tried = np.flatnonzero(unknown & steady & ~room.thin & (history.days >= WEEK) & (target > 0))
    # Seeded by the date, so that the same report always gives the same plan.
    order = np.random.default_rng(day_number // PROBE_DAYS).permutation(tried)
    up, down = np.zeros((2, len(target)))
    up[order[::2]] = np.minimum(room.high - target, PROBE * target)[order[::2]]
    down[order[1::2]] = np.clip(target - room.low, 0, PROBE * target)[order[1::2]]
    if not (moved := min(up.sum(), down.sum())) > 0:
        return target
    probed = cut_to(aims.budget, target + moved * (up / up.sum() - down / down.sum()), aims.minimum)
    return probed if not aims.min_roi or splitter.holds(probed, aims.slack) else target

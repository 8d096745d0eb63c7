"""What is believed about each campaign's curve from daily spend to revenue: many plausible curves."""

from dataclasses import dataclass

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.planning.learning.noise import Noise, central_range

# Logs of spend over the usual spend, closest where the data lies. Between two, a curve is a power law.
KNOTS = 0.6 * np.sinh(0.1 * np.arange(-28, 23))
CENTRE = int(np.searchsorted(KNOTS, 0))
LEAST_ELASTICITY, MOST_ELASTICITY = 0.02, 0.98
RANGE = 0.9  # The share of outcomes that a stated range should hold.


def concave(logs: Floats) -> Floats:
    """Bend curves, outwards from the usual spend, until they rise with diminishing returns."""
    widths = np.diff(KNOTS)
    elasticity = np.clip(np.diff(logs) / widths, LEAST_ELASTICITY, MOST_ELASTICITY)
    elasticity[..., CENTRE:] = np.minimum.accumulate(elasticity[..., CENTRE:], axis=-1)
    elasticity[..., CENTRE::-1] = np.maximum.accumulate(elasticity[..., CENTRE::-1], axis=-1)
    rise = np.insert(np.cumsum(elasticity * widths, axis=-1), 0, 0, axis=-1)
    return np.asarray(rise + (logs - rise)[..., CENTRE, None])


@dataclass(frozen=True, kw_only=True)
class Curves:
    """Joint draws from the posterior, on the first axis. Spends have a row for each campaign."""

    usual: Floats
    logs: Floats  # Log revenue at each knot, on an average weekday at today's level of demand.
    tomorrow: Floats  # The factor for tomorrow's weekday.
    noise: Noise
    shock: float  # The relative variance that all campaigns share on one day.

    def draws(self, spend: Floats) -> Floats:
        """Revenue on an average day, in each draw. `spend` has one or many entries for each campaign."""
        points = spend.reshape(len(self.usual), -1)
        z = np.log(np.maximum(points / self.usual[:, None], 1e-300))
        left = np.clip(np.searchsorted(KNOTS, z) - 1, 0, len(KNOTS) - 2)
        share = (z - KNOTS[left]) / (KNOTS[left + 1] - KNOTS[left])
        rows = np.arange(len(points))[:, None]
        revenue = np.exp(self.logs[:, rows, left] * (1 - share) + self.logs[:, rows, left + 1] * share)
        return np.asarray(revenue * (points > 0)).reshape(-1, *spend.shape)

    def total(self, spend: Floats) -> float:
        """The account's expected revenue on an average day."""
        return float(self.draws(spend).mean(0).sum())

    def marginals(self, spend: Floats) -> Floats:
        """What the next unit of spend earns, in each draw. At no spend, it is taken at a very small one."""
        least = 0.01 * self.usual.reshape(-1, *[1] * (spend.ndim - 1))
        spend = np.maximum(spend, least)
        return (self.draws(1.03 * spend) - self.draws(0.97 * spend)) / (0.06 * spend)

    def expected_range(self, spend: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean revenue of an average day, and the range in which that mean lies."""
        draws = self.draws(spend)
        low, high = np.quantile(draws, [(1 - RANGE) / 2, (1 + RANGE) / 2], axis=0)
        return draws.mean(0), low, high

    def forecast(self, spend: Floats, unsteadiness: Floats | float = 0.0) -> tuple[Floats, Floats, Floats]:
        """Tomorrow's revenue, and its range with the day's luck. A last entry is for their total.

        `unsteadiness` is how far, relatively, spend itself may stray from the plan.
        """
        draws = self.draws(spend) * self.tomorrow
        order_size, swing = self.noise.order_size[:, 0], self.noise.scale[:, 0] + unsteadiness**2
        luck = order_size * draws.mean(0) + swing * (draws**2).mean(0)
        orders = draws.mean(0) / order_size
        draws = np.column_stack([draws, draws.sum(1)])
        variance = draws.var(0) + self.shock * (draws**2).mean(0) + np.append(luck, luck.sum())
        low, high = central_range(draws.mean(0), variance, RANGE)
        # A campaign that expects few orders may well have none.
        none_is_rare = np.exp(-np.append(orders, orders.sum())) < (1 - RANGE) / 4
        return draws.mean(0), low * none_is_rare, high

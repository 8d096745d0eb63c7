"""Learning every campaign's curve at once, so that thin campaigns borrow strength from the account."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats
from bidwell.planning.learning import features
from bidwell.planning.learning.curves import CENTRE, KNOTS, Curves, concave
from bidwell.planning.learning.demand import without_demand
from bidwell.planning.learning.history import WEEK, History
from bidwell.planning.learning.noise import OUTLIER, Noise, fit_noise
from bidwell.planning.learning.regression import Weights, first_prior, regress, revised_prior

ROUNDS, SETTLED = 12, 5e-4
SHARED = len(features.SHARED_SHAPE)


@dataclass(frozen=True)
class Design:
    """The features of each campaign's days, and those of each day that all campaigns share."""

    own: Floats
    daily: Floats
    own_groups: list[features.Group]
    shared_groups: list[features.Group]

    def predict(self, weights: Weights) -> Floats:
        own = (self.own @ weights.own[..., None])[..., 0]
        shared = self.own[..., :SHARED] @ weights.shared[:SHARED]
        return np.asarray(own + shared + self.daily @ weights.shared[SHARED:])


def fit_curves(history: History) -> Curves:
    seen, usual = history.seen, history.usual
    z = np.log(np.where(seen, history.spend / usual[:, None], 1))
    design = _design(z, history)
    level = np.log(history.account_roi * usual)
    prior_mean = level[:, None] + features.typical(z)
    weights, noise, shock = _learn(design, prior_mean, np.maximum(history.revenue, 0), seen)

    rng = np.random.default_rng(0)
    shared, own = weights.draw(rng, int(np.clip(100_000 // len(usual), 40, 600)))
    basis = features.shape(KNOTS)
    own[..., :SHARED] += shared[:, None, :SHARED]
    logs = level[:, None] + features.typical(KNOTS) + own[..., : basis.shape[1]] @ basis.T
    # The fit is to mean revenue, so doubt about a level must not raise the mean of its exponential.
    logs -= logs[..., CENTRE, None].var(0) / 2

    week = own[..., basis.shape[1] :][..., :WEEK] + shared[:, None, SHARED:][..., :WEEK]
    week -= week.mean(-1, keepdims=True)
    average_day = np.log(np.exp(week.mean(0)).mean(-1))
    logs += average_day[:, None]
    return Curves(
        usual=usual,
        logs=concave(without_demand(logs, level, history, rng)),
        tomorrow=np.exp(week[..., 0] - week[..., 0].var(0) / 2 - average_day),
        noise=noise,
        shock=shock,
    )


def _design(z: Floats, history: History) -> Design:
    effects = features.calendar(z.shape[1]) | {"busy": features.busyness(history.spend, history.usual)}
    own_days, own_groups = features.day_features(effects, features.OWN_DAYS)
    daily, shared_groups = features.day_features(effects, features.SHARED_DAYS)
    own = np.dstack([features.shape(z), np.broadcast_to(own_days, (*z.shape, own_days.shape[1]))])
    return Design(own, daily, features.OWN_SHAPE + own_groups, features.SHARED_SHAPE + shared_groups)


def _learn(
    design: Design, prior_mean: Floats, revenue: Floats, seen: NDArray[np.bool_]
) -> tuple[Weights, Noise, float]:
    """The weights, the noise, and the variance of the shocks that a day gives the whole account.

    Days without an order have no log, so each round fits the model linearised at its last answer.
    """
    own_prior, shared_prior = first_prior(design.own_groups), first_prior(design.shared_groups)
    ratio = (revenue * seen).sum(1) / np.maximum((np.exp(prior_mean) * seen).sum(1), 1e-300)
    log_mean = prior_mean + np.log(np.maximum(ratio, 0.1))[:, None]
    fitted = np.ones(len(revenue))
    for _ in range(ROUNDS):
        mean = np.exp(log_mean)
        errors = (revenue / mean - 1) * seen
        noise = fit_noise(revenue, mean, seen, fitted)
        variance = noise.relative_variance(mean)
        precision = seen / variance / np.maximum(np.abs(errors) / np.sqrt(variance) / OUTLIER, 1)
        y = log_mean + errors - prior_mean
        weights = regress(design.own, design.daily, y, precision, own_prior, shared_prior)
        change = np.clip(prior_mean + design.predict(weights) - log_mean, -1, 1)
        log_mean += change
        if np.sqrt(np.mean(change[seen] ** 2)) < SETTLED:
            break

        own_learned = 1 - weights.own_variance / own_prior
        shared_learned = 1 - np.diag(weights.shared_cov) / shared_prior
        fitted = own_learned.sum(1) + shared_learned.sum() * seen.sum(1) / seen.sum()
        own_prior = revised_prior(design.own_groups, weights.own, own_learned)
        shared_prior = revised_prior(design.shared_groups, weights.shared, shared_learned)
    return weights, noise, float(shared_prior[-1])

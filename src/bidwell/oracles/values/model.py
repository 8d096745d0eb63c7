"""The chance of an outcome and its size, each a sum of Gaussian weights, one for each feature value.

With s and V the summed means and variances, and g and h the slope and curvature of a result's log
likelihood in s, one step of assumed-density filtering is

    mean += variance × g / (1 + V·h),    variance −= variance² × h / (1 + V·h).

There is no learning rate, and √V is the error of s. Old evidence fades slowly, and quickly once results
stop bearing out the differences that the weights predict.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Index, hot_step
from bidwell.jit.records import SCRATCH, Record
from bidwell.oracles.weights import ManyWeights, Priors, Weights, find_row, refresh_weights, weight_of
from bidwell.problem.features import MOST_TOKENS, Features

CHANCE_PRIOR, SIZE_PRIOR = 0.1, 0.05  # The variance of a field's weights, until it is learned.
MEMORY = 50_000.0  # Outcomes.
SURPRISE_MEMORY = 300.0
DRIFT_DEVIATIONS = 3.5
TREND_VARIANCES, TREND_GAIN, LARGEST_VARIANCE = 3.0, 6.0, 4.0
LARGEST_SIZE_RATIO = 10.0  # One huge order must not make its features look huge.


class Surprise(Record):
    """Sums for a regression of recent errors on s. A slope of −1 means that s tells nothing any more."""

    g: float
    gs: float
    gg: float
    h: float
    hs: float
    hss: float


class ValueWeights(Record):
    outcomes: float  # How many it has learned from,
    refreshed_at: float  # and how many when the priors were last learned.
    first_prior: float
    surprise: Surprise
    size_weight: float
    mean_size: float
    size_dispersion: float  # The mean square of a size's relative error; 0 while all are alike.
    rows: Annotated[NDArray[np.uint64], MOST_TOKENS, SCRATCH]
    chance: ManyWeights
    sizes: Weights


def start_weights(model: ValueWeights, chance_prior: float = CHANCE_PRIOR) -> None:
    model.chance.priors.first = model.first_prior = chance_prior
    model.sizes.priors.first = SIZE_PRIOR


@hot_step
def summed(weights: Weights, features: Features) -> tuple[float, float]:
    """s and V."""
    s = v = 0.0
    for i in range(Index(features.count)):
        mean, variance = weight_of(weights, features.tokens[i])
        s, v = s + mean, v + variance
    return s, v


@hot_step
def relative_size(model: ValueWeights, features: Features) -> float:
    """An outcome's expected size, over the mean of all."""
    return math.exp(summed(model.sizes, features)[0]) if model.size_dispersion else 1.0


@hot_step
def logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(-log_odds, 700.0)))


@hot_step
def learn_chance(
    model: ValueWeights, features: Features, offset: float, offset_variance: float, y: bool, weight: float
) -> tuple[float, float, float]:
    """Learn whether an outcome came, at log-odds of `offset` + s.

    Return s, and the two factors by which `moved` brings the offset along.
    """
    s, v = _open(model.chance, features, model.rows)
    p = logistic(offset + s)
    surprise, g, h = model.surprise, weight * (y - p), weight * p * (1 - p)
    surprise.g += g
    surprise.gs += g * s
    surprise.gg += g * g
    surprise.h += h
    surprise.hs += h * s
    surprise.hss += h * s * s
    pull, shrink = _logistic_step(offset + s, v + offset_variance, p, y, weight)
    _move(model.chance, features, model.rows, pull, shrink)
    model.outcomes += y * min(weight, 1.0)
    return s, pull, shrink


@hot_step
def _logistic_step(s: float, v: float, p: float, y: bool, weight: float) -> tuple[float, float]:
    """g / (1 + V·h) and h / (1 + V·h). A long step is taken in parts, since h changes along the way."""
    shift = 0.0
    for _ in range(50):
        h = weight * p * (1 - p)
        rest = (v * weight * (y - p) - shift) / (1 + v * h)
        shift += min(max(rest, -1.0), 1.0)
        if abs(rest) <= 1:
            break
        p = logistic(s + shift)
    return shift / v if v else 0.0, h / (1 + v * h)


@hot_step
def moved(mean: float, variance: float, pull: float, shrink: float) -> tuple[float, float]:
    return mean + variance * pull, variance * max(1 - variance * shrink, 1e-3)


@hot_step
def learn_size(model: ValueWeights, features: Features, size: float, weight: float) -> None:
    """A gamma regression with a log link."""
    if model.size_dispersion or 0 < model.mean_size != size:
        s, v = _open(model.sizes, features, model.rows)
        error = min(size / (model.mean_size * math.exp(s)), LARGEST_SIZE_RATIO) - 1
        model.size_dispersion += (error**2 - model.size_dispersion) * weight / (model.size_weight + weight)
        h = weight / (model.size_dispersion + 1 / (1 + model.size_weight))
        _move(model.sizes, features, model.rows, h * error / (1 + v * h), h / (1 + v * h))
    model.size_weight += weight
    model.mean_size += (size - model.mean_size) * (weight / model.size_weight)


@hot_step
def refresh_is_due(model: ValueWeights) -> bool:
    return model.outcomes - model.refreshed_at >= min(5 + model.outcomes / 20, SURPRISE_MEMORY / 2)


@hot_step
def refresh(model: ValueWeights) -> float:
    """Learn the priors again, and forget. Return the share of the evidence that is kept."""
    fresh, surprise = model.outcomes - model.refreshed_at, model.surprise
    model.refreshed_at = model.outcomes
    keep, recent = math.exp(-fresh / MEMORY), math.exp(-fresh / SURPRISE_MEMORY)
    centre = surprise.hs / (surprise.h + 1e-300)
    slope, information = surprise.gs - centre * surprise.g, surprise.hss - centre * surprise.hs
    dispersion = max(surprise.gg / (surprise.h + 1e-300), 1.0)  # Heavy rows are noisier than h says.
    if information > 0 and slope < -DRIFT_DEVIATIONS * math.sqrt(dispersion * information):
        keep, recent = keep * max(1 + slope / information, 0.3) ** 3, 0.0
    surprise.g *= recent
    surprise.gs *= recent
    surprise.gg *= recent
    surprise.h *= recent
    surprise.hs *= recent
    surprise.hss *= recent
    refresh_weights(model.chance, keep)
    _pool_priors(model.chance.priors, model.first_prior)
    if model.size_dispersion:
        refresh_weights(model.sizes, keep)
    model.size_weight *= keep
    return keep


@hot_step
def _pool_priors(priors: Priors, first: float) -> None:
    """A field with few values says little of its own prior, so it leans on the mean of all fields."""
    total, count = first, 1
    for learned in priors.learned:
        total += learned
        count += learned > 0
    priors.first = total / count


@hot_step
def _open(weights: Weights, features: Features, rows: NDArray[np.uint64]) -> tuple[float, float]:
    s = v = 0.0
    for i in range(Index(features.count)):
        rows[i] = find_row(weights, features.tokens[i])[0]
        s, v = s + weights.rows[rows[i]].mean, v + weights.rows[rows[i]].variance
    return s, v


@hot_step
def _move(weights: Weights, features: Features, rows: NDArray[np.uint64], pull: float, shrink: float) -> None:
    """A weight that keeps moving one way, further than its variance allows, was too sure: it gets wider.

    Its `results` hold that trend.
    """
    for i in range(Index(features.count)):
        weight = weights.rows[rows[i]]
        variance = float(weight.variance)
        share = variance * shrink  # Of what is now known of this weight, how much is new.
        trend = weight.results = weight.results * (1 - share) + variance * pull
        weight.mean, variance = moved(weight.mean, variance, pull, shrink)
        doubt = TREND_GAIN * share * max(trend * trend - TREND_VARIANCES * variance, 0.0)
        weight.variance = min(variance + doubt, LARGEST_VARIANCE)

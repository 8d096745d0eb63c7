"""Gaussian-process regression on one input, and the oracle of section 5.2 that is built on it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import cholesky, lapack

from bidwell.oracles.protocol import Estimate
from bidwell.problem.errors import check_number
from bidwell.problem.kernels import Floats

# The prior covariance of f(x) and f(y), element by element.
Covariance: TypeAlias = Callable[[Floats, Floats], Floats]
JITTER = 1e-10  # Of the prior variance. It keeps exact observations from making a singular matrix.


def squared_exponential(amplitude: float, length: float) -> Covariance:
    return lambda x, y: amplitude**2 * np.exp(-0.5 * ((x - y) / length) ** 2)


def matern(amplitude: float, length: float) -> Covariance:
    """Matérn 5/2, which allows sharper bends than the squared exponential."""

    def covariance(x: Floats, y: Floats) -> Floats:
        distance = math.sqrt(5) * np.abs(x - y) / length
        return amplitude**2 * (1 + distance + distance**2 / 3) * np.exp(-distance)

    return covariance


class Posterior(NamedTuple):
    mean: Floats
    sd: Floats
    log_evidence: float  # The log marginal likelihood, by which priors can be compared.


def posterior(
    x: Floats,
    y: Floats,
    noise: Floats | float,
    at: Floats,
    covariance: Covariance,
    prior_mean: Callable[[Floats], Floats] = np.zeros_like,
) -> Posterior:
    """f at the points `at`, given y = f(x) + noise. `noise` is a standard deviation, or one for each y."""
    gram = covariance(x[:, None], x)
    gram[np.diag_indices(len(x))] += np.square(noise) + JITTER * gram.diagonal()
    root = cholesky(gram, lower=True, check_finite=False)
    known = np.column_stack([y - prior_mean(x), covariance(x[:, None], at)])
    # A triangular solve starts threads even for small matrices, and on a busy machine they cost tenfold.
    whitened = (lapack.dtrtri(root, lower=True)[0] if len(x) else root) @ known
    residual, cross = whitened[:, 0], whitened[:, 1:]
    variance = covariance(at, at) - np.einsum("ij,ij->j", cross, cross)
    surprise = residual @ residual + len(x) * math.log(2 * math.pi)
    log_evidence = -0.5 * surprise - np.log(root.diagonal()).sum()
    return Posterior(prior_mean(at) + residual @ cross, np.sqrt(variance.clip(0)), float(log_evidence))


class GaussianProcess:
    """An oracle for a curve over a grid of bids, which ignores the context. Its width is `z` × sd."""

    def __init__(self, bids: Floats, covariance: Covariance, noise: float, *, z: float = 2.0) -> None:
        self.bids, self.covariance = np.asarray(bids, float), covariance
        self.noise, self.z = check_number("noise", noise, above=True), check_number("z", z)
        # Repeats of a bid pool into one point, so the work is bounded by the grid, not by time.
        self.precision, self.weighted_sum = np.zeros((2, len(self.bids)))

    def estimate(self, context: Any = None) -> Estimate:
        seen = self.precision > 0
        y, noise = self.weighted_sum[seen] / self.precision[seen], self.precision[seen] ** -0.5
        curve = posterior(self.bids[seen], y, noise, self.bids, self.covariance)
        return Estimate(curve.mean, self.z * curve.sd)

    def update(self, context: Any, action: int, observed: float, noise: float | None = None) -> None:
        precision = (noise or self.noise) ** -2
        self.precision[action] += precision
        self.weighted_sum[action] += precision * observed

"""Gaussian-process regression on one input, and the oracle of section 5.2 that is built on it."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import cholesky, lapack

from bidwell.jit.kernels import Floats
from bidwell.oracles.protocol import Estimate
from bidwell.problem.errors import check_number

# The prior covariance of f(x) and f(y), element by element.
Covariance: TypeAlias = Callable[[Floats, Floats], Floats]
JITTER = 1e-10  # Of the prior variance. It keeps exact observations from making a singular matrix.


def squared_exponential(amplitude: float, length: float) -> Covariance:
    """The covariance of smooth curves that vary by about `amplitude` over a distance of `length`."""
    return lambda x, y: amplitude**2 * np.exp(-0.5 * ((x - y) / length) ** 2)


def posterior(x: Floats, y: Floats, noise: Floats, at: Floats, covariance: Covariance) -> Estimate:
    """The mean and standard deviation of f at `at`, given y = f(x) with `noise` as standard deviations."""
    gram = covariance(x[:, None], x)
    gram[np.diag_indices(len(x))] += noise**2 + JITTER * gram.diagonal()
    root = cholesky(gram, lower=True, check_finite=False)
    # A triangular solve starts threads even for small matrices, and on a busy machine they cost tenfold.
    whiten = lapack.dtrtri(root, lower=True)[0] if len(x) else root
    cross = whiten @ covariance(x[:, None], at)
    variance = covariance(at, at) - np.einsum("ij,ij->j", cross, cross)
    return Estimate(whiten @ y @ cross, np.sqrt(variance.clip(0)))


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
        mean, sd = posterior(self.bids[seen], y, noise, self.bids, self.covariance)
        return Estimate(mean, self.z * sd)

    def update(self, context: Any, action: int, observed: float, noise: float | None = None) -> None:
        precision = (noise or self.noise) ** -2
        self.precision[action] += precision
        self.weighted_sum[action] += precision * observed

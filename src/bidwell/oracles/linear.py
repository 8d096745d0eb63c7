"""Ridge regression, on the features as given or on neural random features of them.

A context has a row of features for each action. With A = λI + Σ xxᵀ, the estimate is xᵀA⁻¹ Σ xy, and its
width is z × noise × √(xᵀA⁻¹x), as in LinUCB.
"""

import math

import numpy as np

from bidwell.jit.kernels import Floats, kernel
from bidwell.oracles.protocol import Estimate
from bidwell.problem.errors import InputError, check_count, check_number

MOST_FEATURES = 10_000


class Ridge:
    """An oracle by ridge regression, for contexts with a row of `features` numbers for each action.

    `noise` is the standard deviation of what is observed, and `prior` that expected of each weight, so that
    λ = (noise / prior)². The width is `z` standard errors.
    """

    def __init__(self, features: int, *, noise: float, prior: float = 1.0, z: float = 2.0) -> None:
        features = check_count("features", features, high=MOST_FEATURES)
        self.noise, self.z = check_number("noise", noise, above=True), check_number("z", z)
        self.inputs, self.weights = features, np.zeros(features)
        self.covariance = np.eye(features) * check_number("prior", prior, above=True) ** 2  # noise² A⁻¹

    def estimate(self, context: Floats) -> Estimate:
        x = self._features(context)
        mean, width = _predict(self.weights, self.covariance, x.reshape(-1, x.shape[-1]), self.z)
        return Estimate(mean.reshape(x.shape[:-1]), width.reshape(x.shape[:-1]))

    def update(self, context: Floats, action: int, observed: float) -> None:
        _learn(self.weights, self.covariance, self._features(context[action]), float(observed), self.noise)

    def _features(self, context: Floats) -> Floats:
        x = np.ascontiguousarray(context, float)
        if x.shape[-1] != self.inputs:
            raise InputError(f"this oracle takes {self.inputs} features, not {x.shape[-1]}")
        return x


class RandomFeatures(Ridge):
    """Ridge on a layer of ReLU units with fixed random weights. Inputs should be of about unit size."""

    def __init__(
        self,
        features: int,
        *,
        noise: float,
        units: int = 128,
        prior: float = 1.0,
        z: float = 2.0,
        seed: int = 0,
    ) -> None:
        super().__init__(units, noise=noise, prior=prior, z=z)
        rng, self.inputs = np.random.default_rng(seed), check_count("features", features, high=MOST_FEATURES)
        self.layer = rng.normal(0, 1 / math.sqrt(features), (self.inputs, units))
        self.bias = rng.normal(0, 1, units)

    def _features(self, context: Floats) -> Floats:
        x = super()._features(context)
        hidden: Floats = np.maximum(x @ self.layer + self.bias, 0) * math.sqrt(2 / len(self.bias))
        return hidden


@kernel
def _predict(weights: Floats, covariance: Floats, x: Floats, z: float) -> tuple[Floats, Floats]:
    spread, width = x @ covariance, np.empty(len(x))
    for a in range(len(x)):
        width[a] = z * math.sqrt(max(spread[a] @ x[a], 0.0))
    return x @ weights, width


@kernel
def _learn(weights: Floats, covariance: Floats, x: Floats, y: float, noise: float) -> None:
    """One step of recursive least squares (the Sherman-Morrison formula)."""
    gain = covariance @ x
    scale = 1 / math.sqrt(noise**2 + gain @ x)
    surprise = (y - weights @ x) * scale
    gain *= scale
    for i in range(len(x)):
        row, factor = covariance[i], gain[i]
        weights[i] += factor * surprise
        for j in range(len(x)):
            row[j] -= factor * gain[j]

"""Bayesian regression on a few covariates and a log's features, by Laplace's approximation."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bidwell.jit.kernels import Floats

MOST_STEPS, MOST_HALVINGS = 20, 10
SETTLED = 0.1  # A step's squared length, in standard errors.
FIRM = 1e9  # The weight of a deviation that no data should move.
MOST_VARIANCE = 25.0  # So that a prior holds even where the likelihood rises without end.

# At given coefficients: the log likelihood, its gradient, and the information (minus its Hessian).
Likelihood = Callable[[Floats], tuple[float, Floats, Floats]]


class Prior(NamedTuple):
    """Of a group of coefficients. The data correct its deviation, so a feature that is noise fades out."""

    mean: float
    deviation: float
    size: int = 1
    weight: float = 2.0  # The deviation counts as much as this many well measured coefficients.
    upward: bool = False  # Whether only a coefficient above the mean may widen it.


class Posterior:
    def __init__(self, likelihood: Likelihood, priors: Sequence[Prior], mean: Floats | None = None) -> None:
        """`mean` takes the place of the priors' own."""
        means, deviations, sizes, weights, upward = map(np.array, zip(*priors, strict=True))
        group = np.repeat(np.arange(len(priors)), sizes)
        start: Floats = means[group] if mean is None else mean
        self.mode, self._variance = start, deviations[group] ** 2
        value, gradient, self._information = likelihood(start)

        def penalty(coefficients: Floats) -> Any:
            return ((coefficients - start) ** 2 / self._variance).sum() / 2

        for _ in range(MOST_STEPS):
            self._covariance = np.linalg.inv(self._information + np.diag(1 / self._variance))
            pull = gradient - (self.mode - start) / self._variance
            step = self._covariance @ pull
            if step @ pull < SETTLED:
                break
            for trial in (self.mode + step / 2**halvings for halvings in range(MOST_HALVINGS)):
                if (found := likelihood(trial))[0] - penalty(trial) > value - penalty(self.mode):
                    self.mode, (value, gradient, self._information) = trial, found
                    break
            # MacKay's update of each group's variance.
            counted = ~upward[group] | (self.mode > start)
            squares = np.bincount(group, counted * (self.mode - start) ** 2, len(priors))
            measured = np.bincount(group, 1 - self._covariance.diagonal() / self._variance, len(priors))
            variances = (weights * deviations**2 + squares) / (weights + measured)
            self._variance = variances.clip(max=MOST_VARIANCE)[group]

    def mode_and_draws(self, shared: Floats, rng: np.random.Generator) -> Floats:
        """The mode, and a draw for each column of `shared`: the noise in the first coefficients' priors.

        Campaigns share that noise, since they err alike where they lean on a prior.
        """
        of_data, of_prior = rng.normal(size=(2, len(self.mode), shared.shape[1]))
        of_prior[: len(shared)] = shared
        strengths, directions = np.linalg.eigh(self._information)
        pull = directions * np.sqrt(strengths.clip(0)) @ of_data + of_prior / np.sqrt(self._variance)[:, None]
        return np.vstack([self.mode, self.mode + (self._covariance @ pull).T])

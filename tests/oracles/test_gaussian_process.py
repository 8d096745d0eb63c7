import numpy as np
import pytest

from bidwell.oracles.gaussian_process import GaussianProcess, posterior, squared_exponential


def test_posterior_matches_the_textbook_formulas():
    (x, y, noise, at), covariance = (
        np.random.default_rng(0).uniform(0.1, 1, (4, 7)),
        squared_exponential(2, 0.5),
    )
    gram, cross = covariance(x[:, None], x) + np.diag(noise**2), covariance(at[:, None], x)
    mean, sd = posterior(x, y, noise, at, covariance)
    assert mean == pytest.approx(cross @ np.linalg.solve(gram, y))
    assert sd**2 == pytest.approx(4 - np.diag(cross @ np.linalg.solve(gram, cross.T)))


def test_the_oracle_starts_at_its_prior_and_pools_repeats():
    oracle = GaussianProcess(np.array([0.0, 100.0]), squared_exponential(1, 1), noise=1)
    assert np.array(oracle.estimate()).tolist() == [[0, 0], [2, 2]]
    for observed in (1, 2, 9):
        oracle.update(None, 0, observed)
    assert np.array(oracle.estimate()) == pytest.approx(np.array([[3, 0], [1, 2]]))

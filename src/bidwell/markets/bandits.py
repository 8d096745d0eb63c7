"""The bandit of experiment D.2: a query is a context, its documents are arms, relevance is reward."""

from typing import NamedTuple

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.logs.letor import Ranking
from bidwell.problem.errors import InputError

ARMS, FEATURES = 20, 136
CONTEXTS = 200  # Optimistic³ updates a policy for each of them, every round.
# The share of documents at or below each grade, roughly as in MSLR-WEB.
GRADES = (0.52, 0.84, 0.97, 0.99)


class Arms(NamedTuple):
    """A row for each of some equally likely contexts, and a column for each arm."""

    features: Floats  # With a third axis, of features.
    reward: Floats
    cost: Floats


def ranking_arms(ranking: Ranking, seed: int) -> Arms:
    """A context is 20 documents of one query. Labels are scaled to [0, 1], features to unit size."""
    rng = np.random.default_rng(seed)
    order = np.argsort(ranking.query, kind="stable")
    queries = np.split(order, np.flatnonzero(np.diff(ranking.query[order])) + 1)
    queries = [documents for documents in queries if len(documents) >= ARMS]
    if not queries:
        raise InputError(f"no query has the {ARMS} documents that the bandit needs")
    rows = np.array(
        [rng.choice(queries[q], ARMS, replace=False) for q in rng.integers(len(queries), size=CONTEXTS)]
    )
    features = np.arcsinh(ranking.features[rows], dtype=float)  # Raw counts span eight orders of magnitude.
    features = (features - features.mean(axis=(0, 1))) / np.maximum(features.std(axis=(0, 1)), 1e-9)
    return _with_costs(features, ranking.label[rows] / max(ranking.label.max(), 1), rng)


def simulated_ranking(seed: int) -> Arms:
    """A stand-in for MSLR: five grades of a hidden quality, of which the features are noisy readings."""
    rng = np.random.default_rng(seed)
    quality = rng.normal(size=(CONTEXTS, ARMS)) + rng.normal(0, 0.5, (CONTEXTS, 1))
    features = (
        rng.normal(size=(CONTEXTS, ARMS, FEATURES)) + rng.normal(0, 0.15, FEATURES) * quality[..., None]
    )
    return _with_costs(features, np.digitize(quality, np.quantile(quality, GRADES)) / 4, rng)


def _with_costs(features: Floats, reward: Floats, rng: np.random.Generator) -> Arms:
    """Each arm's mean cost is drawn once from N(0.2, 0.02), so no action is free."""
    return Arms(features, reward, np.tile(rng.normal(0.2, 0.02, ARMS), (len(reward), 1)))

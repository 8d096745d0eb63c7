"""COLD's markets: ad placement over d sites, and the instance on which no regret is impossible."""

import math

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.problem.errors import InputError, check_choice, check_count
from bidwell.strategies.cold.domains import Box
from bidwell.strategies.cold.problems import Affine

RETURN_ON_PRICE = 1.1
PRICES = ("stochastic", "adversarial", "fixed")


def ad_placement(
    rounds: int = 10_000,
    seed: int = 0,
    *,
    sites: int = 1,
    prices: str = "stochastic",
    mean_price: float = 10.0,
    budget_per_round: float = 300.0,
    cap: float = 100.0,
) -> Affine:
    """Buy x_t at each site, up to `cap`; then earn w_t·x_t and pay p_t·x_t.

    Returns and prices are exponential, by default with means 11 and 10. Each further site
    returns less, down to half as much. Fixed prices are always the mean. Adversarial ones keep that mean but
    are 7 times dearer in some spells than in others, and returns are highest in the dear spells.
    """
    check_choice("prices", prices, PRICES)
    rng, shape = np.random.default_rng(seed), (check_count("rounds", rounds), check_count("sites", sites))
    w = rng.exponential(RETURN_ON_PRICE * mean_price, shape) * np.linspace(1, 0.5, sites)
    p = np.full(shape, mean_price) if prices == "fixed" else rng.exponential(mean_price, shape)
    if prices == "adversarial":
        dear = np.column_stack([_spells(rng, rounds) for _ in range(sites)])
        w, p = w * (1 + 0.25 * dear), p * (1 + 0.75 * dear)
    domain = Box(np.zeros(sites), np.full(sites, cap))
    return Affine(domain, -w, np.zeros(rounds), p[:, None, :], np.full((rounds, 1), budget_per_round))


def _spells(rng: np.random.Generator, rounds: int) -> Floats:
    """−1 and 1 by turns, in spells of up to 2√T rounds."""
    ends = np.cumsum(rng.integers(1, 2 * math.isqrt(rounds) + 1, rounds))
    return np.where((np.searchsorted(ends, np.arange(rounds), "right") + rng.integers(2)) % 2, 1.0, -1.0)


def mannor(rounds: int = 10_000, seed: int = 0) -> Affine:
    """Mannor, Tsitsiklis and Yu 2009, for x in [0, 1] and T = 2n. Nothing in it is random.

    For n rounds, reward and g are both 2x − 1. Then reward is x, and g is −1. Playing 1 throughout is
    feasible and earns 2n, so for every method, regret at 2n + residual at n ≥ n.
    """
    if check_count("rounds", rounds) % 2:
        raise InputError(f"rounds must be even, not {rounds}")
    early = (np.arange(rounds) < rounds // 2).astype(float)
    domain = Box(np.zeros(1), np.ones(1))
    return Affine(domain, -(1 + early)[:, None], early, 2 * early[:, None, None], np.ones((rounds, 1)))

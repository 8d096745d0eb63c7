"""Both yardsticks against SciPy's LP solver."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from bidwell import backtest
from bidwell.evaluation.yardsticks import banded
from bidwell.markets.simulated import display_market

cases = given(
    seed=st.integers(0, 10**6),
    share=st.floats(0.01, 1.2),
    min_roi=st.sampled_from([0, 0.5, 1.5, 4]),
    objective=st.sampled_from(["value", "surplus"]),
)


def small_log(seed):
    rng = np.random.default_rng(seed)
    value, price = rng.lognormal(0, 1, (2, 100))
    return value, price.round(seed % 3)  # With ties and zeros.


def solve(value, spend, budget, min_roi, objective, groups):
    """At most one of the choices in each group, in all."""
    reward = value - spend * (objective == "surplus")
    limits = np.vstack([spend, min_roi * spend - reward, groups])
    return -linprog(-reward, A_ub=limits, b_ub=[budget, 0] + [1] * len(groups)).fun


@cases
def test_second_price(seed, share, min_roi, objective):
    value, price = small_log(seed)
    value[::9] = 0
    limits = {"budget": share * price.sum(), "min_roi": min_roi, "objective": objective}
    result = backtest({"value": value, "price": price}, **limits, strategies=[])
    assert result.optimum.reward == pytest.approx(solve(value, price, **limits, groups=np.eye(100)), abs=1e-6)


@cases
def test_first_price(seed, share, min_roi, objective):
    value, price = small_log(seed)
    limits = {"budget": share * price.sum(), "min_roi": min_roi, "objective": objective}
    result = backtest({"value": value, "price": price}, **limits, auction="first", strategies=[])
    band = value.argsort().argsort() // 5
    wins = (band[:, None] == band) & (price[:, None] >= price)  # Row i: bid auction i's price in its band.
    expected = solve(wins @ value, wins.sum(1) * price, **limits, groups=np.arange(20)[:, None] == band)
    assert result.optimum.reward == pytest.approx(expected, abs=1e-6)
    assert result.clairvoyant.reward == pytest.approx(
        solve(value, price, **limits, groups=np.eye(100)), abs=1e-6
    )


def test_the_grid_for_long_logs_is_close_to_exact(monkeypatch):
    log = display_market(50_000)
    exact = backtest(log, budget=20, auction="first", strategies=[]).optimum.reward
    monkeypatch.setattr(banded, "EXACT_UP_TO", 25_000)
    assert backtest(log, budget=20, auction="first", strategies=[]).optimum.reward == pytest.approx(
        exact, rel=0.005
    )


@pytest.mark.parametrize(
    ("limits", "reward", "limit"),
    [
        ({"budget": 2}, 5.5, "budget"),
        ({"budget": 9, "min_roi": 2.5}, 6.25, "roi"),
        ({"budget": 9}, 8, "supply"),
    ],
)
def test_by_hand(limits, reward, limit):
    optimum = backtest({"value": [4, 1, 3], "price": [1, 2, 2]}, **limits, strategies=[]).optimum
    assert (optimum.reward, optimum.limit) == (pytest.approx(reward), limit)

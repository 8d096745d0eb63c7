import numpy as np
import pytest

from bidwell import InputError
from bidwell.evaluation.papers.first_price import first_price_yardsticks
from bidwell.evaluation.papers.metrics import Rounds, Yardsticks, measure, yardsticks
from bidwell.strategies.l2fob.learner import Task


def test_the_yardsticks_of_d1_match_the_independent_values():
    assert first_price_yardsticks(0.01, 1.8) == pytest.approx((0.0122, 0.01736), rel=0.003)
    assert first_price_yardsticks(0.01, 0).policy == pytest.approx(0.01782, rel=0.003)


def test_yardsticks_by_hand():
    reward, cost = np.array([[1.0, 5.0], [1.0, 1.0]]), np.array([[1.0, 3.0], [1.0, 3.0]])
    # Only the first action is always affordable, but a policy can take the second where it pays.
    assert yardsticks(reward, cost, Task(horizon=1, budget=2)) == pytest.approx((1, 3))
    # No action is within this budget: the same policy plays a quarter of the rounds.
    assert yardsticks(reward, cost, Task(horizon=1, budget=0.5)) == pytest.approx((np.nan, 0.75), nan_ok=True)
    with pytest.raises(InputError, match="min_spend"):
        yardsticks(reward, cost, Task(horizon=1, budget=3, min_spend=3, min_roi=1.5))


def test_metrics_by_hand():
    reward, cost = np.array([1.0, 1, 6, 0]), np.array([1.0, 2, 1, 0])
    rounds = Rounds(reward, cost, reward, cost, np.array([0.5, -1, 2, 0]))
    run = measure(
        rounds, Task(horizon=4, budget=6, min_roi=2, min_spend=5), Yardsticks(1.5, 3), "off", "full"
    )
    assert run.traces["violation"].tolist() == [1, 4, 0, 0]
    assert run.metrics == {
        "regret_fixed": -2,
        "regret_policy": 4,
        "final_violation": 0,
        "worst_violation": 4,
        "clipped_violation": 2.5,
        "violating_rounds": 2,
        "last_active_round": 3,
        "underspend": 1,
    }

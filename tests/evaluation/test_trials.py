import json

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.signal import lfilter

from bidwell import InputError
from bidwell.evaluation.trials import MIXTURE_HOURS, Arm, judge_trial


def arms(hours, gain=0.0, noise=0.2, memory=0.0, seed=0, share=0.5):
    """Both follow the same daily swing. `memory` is the correlation of one hour's luck with the next."""
    rng = np.random.default_rng(seed)
    swing = 100 * (1 + 0.6 * np.sin(np.arange(hours) * np.pi / 12))
    luck = 1 + noise * lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.normal(size=(2, hours)))
    return (
        Arm(swing * luck[0] * (1 - share), swing * (1 - share) / 4, 1 - share),
        Arm(swing * luck[1] * share * (1 + gain), swing * share / 4, share),
    )


def until(hour, both):
    return judge_trial(*(Arm(arm.reward[:hour], arm.spend[:hour], arm.share) for arm in both))


def test_the_interval_ends_where_the_mixture_of_t_tests_has_odds_of_20():
    differences = np.tile([1.0, -1.0], 18) + 0.5
    result = judge_trial(Arm(np.full(36, 10.0), np.ones(36)), Arm(10 + differences, np.ones(36)))
    t = stats.ttest_1samp(differences, 10 * result.reward.low).statistic
    prior = stats.norm(0, MIXTURE_HOURS**-0.5)
    mixture = integrate.quad(lambda effect: stats.nct.pdf(t, 35, 6 * effect) * prior.pdf(effect), -1, 2)[0]
    assert mixture / stats.t.pdf(t, 35) == pytest.approx(20, rel=1e-4)


@pytest.mark.parametrize("memory", [0.0, 0.5])
def test_equal_arms_seldom_have_a_winner_however_often_one_looks(memory):
    trials = [arms(240, memory=memory, seed=seed) for seed in range(100)]
    assert sum(any(until(hour, both).winner for hour in range(24, 241, 4)) for both in trials) <= 8


def test_unequal_shares_are_compared_as_if_each_had_all_the_traffic():
    result = judge_trial(*arms(300, gain=0.2, share=0.1))
    assert result.winner == "challenger"
    for found in (result.reward, result.roi):
        assert 0.1 < found.low < 0.2 < found.high < 0.3
    assert result.hours_needed == 0
    assert json.loads(json.dumps(result.to_dict()))["summary"].startswith("The challenger wins.")


def test_spending_more_for_the_same_reward_shows_in_roi_alone():
    control, other = arms(300, noise=0.1)
    result = judge_trial(control, other._replace(spend=2 * other.spend))
    assert result.summary.startswith("Neither arm is 10% better.")
    assert -0.55 < result.roi.low < -0.5 < result.roi.high < -0.45


def test_a_floor_widens_the_interval_only_where_it_binds():
    free, loose, tight = (judge_trial(*arms(100), min_roi=floor).reward for floor in (0, 3, 4))
    assert loose == free
    assert tight.high - tight.low == pytest.approx(3 * (free.high - free.low))


def test_the_wait_is_forecast():
    trials = [arms(1000, gain=-0.1, noise=0.3, seed=seed) for seed in range(15)]
    took = [next(hour for hour in range(24, 1000, 8) if until(hour, both).winner) for both in trials]
    forecast = [48 + until(48, both).hours_needed for both in trials]
    assert np.median(forecast) == pytest.approx(np.median(took), rel=0.5)


def test_hours_without_spend_are_no_evidence():
    spend = (np.arange(48) % 24 < 8) * 1.0
    result = judge_trial(Arm(spend, spend), Arm(2 * spend, spend))
    assert (result.winner, result.reward, result.hours_needed) == (None, None, 24)
    assert judge_trial(Arm([], []), Arm([], [])).hours_needed == 24


@pytest.mark.parametrize(
    "arm", [Arm([1], [1]), Arm([1, 2], [1]), Arm([1, np.nan], [1, 1]), Arm([1, 1], [1, 1], 0)]
)
def test_bad_totals_are_refused(arm):
    with pytest.raises(InputError):
        judge_trial(Arm([1, 1], [1, 1]), arm)

"""Judging a result: what it earned against what, and whether it kept its limits. Every report reads this."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from bidwell.evaluation.backtesting.results import Backtest, StrategyResult
from bidwell.evaluation.yardsticks.optimum import Optimum
from bidwell.flights.outcomes import Z_90
from bidwell.jit.kernels import Floats
from bidwell.problem.terms import Terms

Amount = TypeVar("Amount", float, Floats)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    reward: float  # At calibrated values, where outcomes show that the given ones are biased.
    best_reward: float  # The yardstick's, at the same values.
    # By how much each limit was broken.
    overspend: float
    roi_shortfall: float  # Of credited reward, at its worst.
    realised_shortfall: float  # Once every conversion is in, if realised ROI was steered.

    @property
    def limits_kept(self) -> bool:
        return not (self.overspend or self.roi_shortfall or self.realised_shortfall)


def judge(backtest: Backtest, result: StrategyResult) -> Verdict:
    return Verdict(
        reward=(result.calibrated_reward or 0.0) if is_calibrated(backtest) else result.reward,
        best_reward=yardstick_of(backtest).reward,
        overspend=result.overspend,
        roi_shortfall=result.worst_roi_shortfall,
        realised_shortfall=_realised_shortfall(backtest, result),
    )


def margin(backtest: Backtest, result: StrategyResult, other: StrategyResult | None = None) -> float:
    """Half the 90% interval of a reward, or of its lead on another. What the models do to both cancels."""
    rows = [result, other] if other else [result]
    chance = sum((row.realised_error or 0.0) ** 2 for row in rows) if backtest.one_value else 0.0
    ours, theirs = (0.0 if row is None or row.shifts is None else row.shifts for row in (result, other))
    return Z_90 * float(np.sqrt(chance + np.mean(np.square(ours - theirs))))


def calibrated(reward: Amount, spend: Amount, calibration: float, terms: Terms) -> Amount:
    """The reward with every value scaled, and the cost as it was."""
    return calibration * reward + (calibration - 1) * terms.surplus * spend


def is_calibrated(backtest: Backtest) -> bool:
    """Whether to judge at calibrated values. The plain optimum would keep its floor on biased ones."""
    return bool(backtest.bias and backtest.bias.shown and backtest.roi_on == "realised")


def yardstick_of(backtest: Backtest) -> Optimum:
    return (is_calibrated(backtest) and backtest.calibrated_optimum) or backtest.optimum


def _realised_shortfall(backtest: Backtest, result: StrategyResult) -> float:
    if backtest.campaigns:  # One campaign's slack does not make up for another's shortfall.
        is_plain = result is backtest.one_value
        rows = (
            (part, part.strategies.get(result.name, part.one_value if is_plain else part.as_logged))
            for part in backtest.campaigns.values()
        )
        apart = sum(_realised_shortfall(part, row) for part, row in rows if row)
        return max(apart, _under_floor(backtest, result) if backtest.shared else 0.0)
    return _under_floor(backtest, result)


def _under_floor(backtest: Backtest, result: StrategyResult) -> float:
    if backtest.roi_on != "realised" or result.realised is None or not backtest.terms.min_roi:
        return 0.0
    return max(backtest.terms.min_roi * result.spend - result.realised, 0.0)

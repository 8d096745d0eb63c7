"""Judging a trial of two arms, as often as one likes.

The arms split users and budget in the same proportion, and each paces alone (Liu et al., arXiv:2012.08724).
An hour's totals of both make one observation, so whatever the hour does to both cancels. The interval is a
confidence sequence: it covers the truth at every look at once, with 95% chance. It is Lai's (1976) normal
mixture for Student's t, as given by Wang and Ramdas (arXiv:2310.03722), over n hours:

    radius = s √((n + c²) (1 − a) / ((n + c²) a − c²))          a = (α² c² / (n + c²))^(1/n)

with s the standard deviation of an hour. A pacer's errors last for hours, so s is raised to what the means of
several hours show.
"""

import bisect
import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.problem.errors import InputError, check_number

ALPHA = 0.05
WORTH_FINDING = 0.1  # A difference in reward.
LEAST_HOURS = 24  # Arms may spend at different times of day, so nothing less than a day compares them.
MIXTURE_HOURS = 10.0  # c². The interval is then at its tightest, for its age, at about four days.
BINDING_ROI = 1.15  # An ROI under this many times the floor is held by it.
# The reward that a unit of ROI slack buys: m / (floor − m), at a marginal ROI m of two thirds of the floor.
REWARD_PER_SLACK = 2.0
LONGEST_WAIT_HOURS = 24 * 366

Floats = NDArray[np.float64]


class Arm(NamedTuple):
    """Totals for each whole hour of the trial, and the arm's share of the users and the budget."""

    reward: Sequence[float] | Floats
    spend: Sequence[float] | Floats
    share: float = 0.5


@dataclass(frozen=True)
class Difference:
    """The challenger's figure over the control's, less 1."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.estimate:+.1%} ({self.low:+.1%} to {self.high:+.1%})"


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    hours: int
    reward: Difference | None = None
    roi: Difference | None = None
    winner: str | None = None  # "control" or "challenger", by reward.
    hours_needed: int | None = None  # Further ones; None if that is unknown, or over a year.

    @property
    def summary(self) -> str:
        if self.reward is None:
            return f"Too early to tell: a trial needs {LEAST_HOURS} hours in which the control earns."
        found = f"The challenger's reward differs by {self.reward}"
        found += f" and its ROI by {self.roi}." if self.roi else "."
        if self.winner:
            return f"The {self.winner} wins. {found}"
        if self.hours_needed == 0:
            return f"Neither arm is {WORTH_FINDING:.0%} better. {found}"
        wait = "over a year" if self.hours_needed is None else f"about {self.hours_needed:,} more hours"
        return f"No winner yet: it needs {wait}. {found}"

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"summary": self.summary}


def judge_trial(control: Arm, challenger: Arm, *, min_roi: float = 0.0) -> TrialResult:
    """Compare the arms as if each had had all the traffic. `min_roi` is the floor that they keep.

    >>> hours = np.arange(48)
    >>> control = Arm(reward=10 + np.sin(hours), spend=np.full(48, 5.0))
    >>> challenger = Arm(reward=12 + np.cos(hours), spend=np.full(48, 5.0))
    >>> judge_trial(control, challenger).winner
    'challenger'
    """
    min_roi = check_number("min_roi", min_roi)
    a, b = _scaled("control", control), _scaled("challenger", challenger)
    hours = a.shape[1]
    if b.shape[1] != hours:
        raise InputError(f"both arms need the same hours, not {hours} and {b.shape[1]}")
    # Hours outside a schedule, or after the money is spent, are no evidence.
    active = a.any(axis=0) | b.any(axis=0)
    a, b, n = a[:, active], b[:, active], int(active.sum())
    if n < LEAST_HOURS or a[0].sum() <= 0:
        needed = math.ceil((LEAST_HOURS - n) * (hours + 1) / (n + 1)) if n < LEAST_HOURS else None
        return TrialResult(hours=hours, hours_needed=needed)

    estimate, spread = _reward_difference(a, b, min_roi)
    reward = _interval(estimate, spread, n)
    roi = _interval(*_roi_difference(a, b), n) if a[1].any() and b[1].any() else None
    winner = "challenger" if reward.low > 0 else "control" if reward.high < 0 else None
    needed = 0
    if not (winner or -WORTH_FINDING < reward.low <= reward.high < WORTH_FINDING):
        more = _hours_to_reach(max(abs(estimate), WORTH_FINDING - abs(estimate)), spread, n)
        needed = None if more is None else math.ceil(more * hours / n)
    return TrialResult(hours=hours, reward=reward, roi=roi, winner=winner, hours_needed=needed)


def _reward_difference(a: Floats, b: Floats, min_roi: float) -> tuple[float, float]:
    """Its estimate, and the spread of one hour."""
    rewards, spends = (b - a) / a[0].mean()
    spread = _spread(rewards)
    if any(reward.sum() < BINDING_ROI * min_roi * spend.sum() for reward, spend in (a, b)):
        # Lucky ROI slack is spent over the days that follow, too thinly to show in neighbouring hours.
        spread = max(spread, _spread(rewards + REWARD_PER_SLACK * (rewards - min_roi * spends)))
    return float(rewards.mean()), spread


def _roi_difference(a: Floats, b: Floats) -> tuple[float, float]:
    """The same, by the delta method: from what each hour adds to the difference of the two ratios."""
    (reward_a, spend_a), (reward_b, spend_b) = a, b
    roi_a, roi_b = reward_a.sum() / spend_a.sum(), reward_b.sum() / spend_b.sum()
    parts = (reward_b - roi_b * spend_b) / spend_b.mean() - (reward_a - roi_a * spend_a) / spend_a.mean()
    return float(roi_b / roi_a - 1), _spread(parts / roi_a)


def _scaled(name: str, arm: Arm) -> Floats:
    """A row of hourly rewards and one of spends, as if the arm had had all the traffic."""
    share = check_number(f"the {name}'s share", arm.share, high=1, above=True)
    try:
        totals = np.array([arm.reward, arm.spend], float)
    except (TypeError, ValueError):
        totals = np.empty(0)
    if totals.ndim != 2 or not np.isfinite(totals).all() or (totals[1] < 0).any():
        raise InputError(f"the {name} needs a finite reward, and a spend of at least 0, for each hour")
    scaled: Floats = totals / share
    return scaled


def _spread(hourly: Floats) -> float:
    """The standard deviation that independent hours would need, for their mean to be as unsure as these."""
    n, width = len(hourly), math.isqrt(len(hourly))
    sums = np.cumsum(np.append(0.0, hourly - hourly.mean()))
    # Overlapping batch means (Meketon and Schmeiser, 1984).
    batched = np.mean((sums[width:] - sums[:-width]) ** 2) / width * n / (n - width)
    return math.sqrt(max(hourly.var(), batched))


def _interval(estimate: float, spread: float, n: int) -> Difference:
    return Difference(estimate, estimate - spread * _radius(n), estimate + spread * _radius(n))


def _radius(n: int) -> float:
    """In standard deviations of one hour."""
    a = (ALPHA**2 * MIXTURE_HOURS / (n + MIXTURE_HOURS)) ** (1 / n)
    return math.sqrt((n + MIXTURE_HOURS) * (1 - a) / ((n + MIXTURE_HOURS) * a - MIXTURE_HOURS))


def _hours_to_reach(radius: float, spread: float, n: int) -> int | None:
    """How many more, until the interval is this narrow."""
    waits = range(LONGEST_WAIT_HOURS)
    more = bisect.bisect_left(waits, True, lo=1, key=lambda wait: spread * _radius(n + wait) < radius)
    return more if more in waits else None

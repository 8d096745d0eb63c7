"""A claim, whose it is, and the verdict that the runs give on it."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.special import stdtrit

from bidwell.evaluation.comparing.comparison import Interval
from bidwell.jit.kernels import Floats

PAPER, OURS = "paper", "ours"
TAIL = 0.025  # On each side of a 95% interval.

# Why a claim may not count as the paper's.
FURTHER = "not claimed in the paper"
OTHER_DATA = "on other data than the paper's"
SECOND_HAND = "a rival built second-hand"


class Verdict(StrEnum):
    HELD = "held"
    INCONCLUSIVE = "inconclusive"
    FAILED = "did not hold"


@dataclass(frozen=True)
class Claim:
    text: str  # What is claimed, and where.
    verdict: Verdict
    evidence: str  # The numbers that decided it.
    why_ours: str = ""  # Empty only for what the paper states, tested under its own conditions.

    @property
    def whose(self) -> str:
        return OURS if self.why_ours else PAPER


def decide(margins: Floats, or_zero: bool = False) -> Verdict:
    """The verdict on "every column's mean is above 0", from a row for each seed.

    It held if each column's 95% interval lies above 0. Among many columns one would lie below 0 by chance,
    so to refute the claim the intervals are widened until they hold together (Bonferroni).
    """
    margins = margins.reshape(len(margins), -1)
    seeds, columns = margins.shape
    mean, error = margins.mean(axis=0), margins.std(axis=0, ddof=1) / seeds**0.5
    low = mean + stdtrit(seeds - 1, TAIL) * error
    high = mean - stdtrit(seeds - 1, TAIL / columns) * error
    if np.all(low >= 0 if or_zero else low > 0):
        return Verdict.HELD
    return Verdict.FAILED if np.any(high < 0 if or_zero else high <= 0) else Verdict.INCONCLUSIVE


def all_of(*verdicts: Verdict) -> Verdict:
    return max(verdicts, key=list(Verdict).index)


def any_of(*verdicts: Verdict) -> Verdict:
    return min(verdicts, key=list(Verdict).index)


def show(estimate: Interval) -> str:
    return f"{estimate.mean:.4g} (95%: {estimate.low:.4g} to {estimate.high:.4g})"

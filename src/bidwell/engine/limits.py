"""The limits that the guard keeps, one to a row. Each reads

spend_weight × spend ≤ allowance + reward_weight × credited reward
"""

from typing import NamedTuple

from bidwell.jit.records import Record
from bidwell.problem.terms import Terms

LIMIT_NAMES = ("budget", "roi")
LIMIT_COUNT = len(LIMIT_NAMES)
BUDGET, ROI = range(2)


class Limit(Record):
    enforced: bool
    allowance: float
    spend_weight: float
    reward_weight: float
    hurdle: float  # How much of the slack a unit of payment takes: under surplus, it lowers the reward too.
    value_weight: float  # What a unit of an auction's value is sure to add, even in the lowest slot.
    held: float  # The most slack that the open bids could take.


class LimitTerms(NamedTuple):
    enforced: bool
    allowance: float
    spend_weight: float
    reward_weight: float


def limits_of(terms: Terms, budget: float, guard: str) -> list[LimitTerms]:
    """The rows, in the order of `LIMIT_NAMES`. `budget` includes what earlier periods spent."""
    return [
        LimitTerms(guard != "off", allowance=budget, spend_weight=1.0, reward_weight=0.0),
        LimitTerms(guard == "on", allowance=0.0, spend_weight=terms.min_roi, reward_weight=1.0),
    ]

"""The ledger's money: whole nanos, billionths of a currency unit.

A CPM with six decimals is a whole number of nanos for one impression, so bills add up exactly.
"""

import math

NANOS = 10**9
NANOS_PER_CPM = 10**6
LARGEST_BUDGET = 4e9  # In nanos, twice this fits the store's 64-bit integers.
LARGEST_TOTAL = 2**63 - 1
LARGEST_CPM = 1e9
# Floats such as 2.09 × 10⁶ fall just beside the whole number that they mean.
TOLERANCE_NANOS = 1e-4


def to_nanos(amount: float) -> int:
    return round(amount * NANOS)


def from_nanos(nanos: int) -> float:
    return nanos / NANOS


def round_down(nanos: float) -> int:
    """For bids, which must stay under their caps."""
    return int(nanos + TOLERANCE_NANOS)


def round_up(nanos: float) -> int:
    """For floors, and for the value that spend must earn."""
    return math.ceil(nanos - TOLERANCE_NANOS)


def deficit(cost_nanos: int, value_nanos: int, hurdle: float) -> int:
    """The ROI slack that a win uses up: max(k·b − v, 0)."""
    shortfall = round_up(hurdle * cost_nanos) - value_nanos
    return shortfall if shortfall > 0 else 0

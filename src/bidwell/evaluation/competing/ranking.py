"""Who takes which slot, and the prices that this leaves for each bidder to beat."""

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats, Index, hot_step, kernel

NOBODY = -1


@hot_step
def lot(auction: int, seat: int) -> float:
    """A number in [0, 1) that looks random, and is the same in every run (SplitMix64)."""
    bits = (np.uint64(auction) << np.uint64(20) | np.uint64(seat)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(bits >> np.uint64(11)) / 2.0**53


@hot_step
def rank(auction: int, bids: Floats, top_bids: Floats, top_seats: NDArray[np.int32]) -> None:
    """Fill in the highest bids, in falling order, and their seats. Ties go by lot, and 0 is no bid."""
    last = len(top_bids) - 1
    for place in range(last + 1):
        top_bids[place], top_seats[place] = 0.0, NOBODY
    for seat in range(len(bids)):
        bid, place = bids[Index(seat)], last + 1
        if bid < top_bids[Index(last)] or bid == 0:
            continue
        while place > 0 and (
            bid > top_bids[place - 1]
            or (bid == top_bids[place - 1] and lot(auction, seat) > lot(auction, top_seats[place - 1]))
        ):
            place -= 1
            if place < last:
                top_bids[place + 1], top_seats[place + 1] = top_bids[place], top_seats[place]
        if place <= last:
            top_bids[place], top_seats[place] = bid, seat


@hot_step
def price_to_beat(
    top_bids: Floats, top_seats: NDArray[np.int32], seat: int, slot: int, reserve: float
) -> float:
    """The bid that the others alone would have put in this slot, or the reserve."""
    is_above = False
    for place in range(slot + 1):
        is_above |= top_seats[place] == seat
    return max(float(top_bids[slot + is_above]), reserve)


@kernel
def prices_faced(top_bids: Floats, top_seats: NDArray[np.int32], seat: int, reserve: float) -> Floats:
    """A row for each auction, and a column for each slot."""
    prices = np.empty((len(top_bids), top_bids.shape[1] - 1))
    for auction in range(len(prices)):
        for slot in range(prices.shape[1]):
            prices[auction, slot] = price_to_beat(top_bids[auction], top_seats[auction], seat, slot, reserve)
    return prices

"""The frontier at second price: what bidding θ × value earns and costs, for every θ.

That bid wins exactly the auctions with price / value <= θ, so one histogram over that ratio holds
the whole frontier. A loss with a hidden price says only that the ratio exceeds the bid placed; the
Kaplan-Meier estimator spreads such auctions over the bins above.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats, Index, hot_step, step
from bidwell.jit.records import SCRATCH, Record
from bidwell.oracles.log_grid import JUST_ABOVE, JUST_BELOW, log_bin
from bidwell.oracles.market.batch import BATCH_SIZE, Batch

BITS = 4
PER_OCTAVE = 1 << BITS
OCTAVES = 56  # On either side of a ratio of 1: room for values and prices in any two units.
BINS = 2 * OCTAVES * PER_OCTAVE
FREE, NEVER = 0, BINS - 1  # The bins for a price of 0, and for auctions that no θ wins.
LOWEST_RATIO, HIGHEST_RATIO = 2.0**-OCTAVES, JUST_BELOW * 2.0**OCTAVES  # In those two.
HIDDEN, SEEN, VALUE, PRICE = range(4)

# Above the usual bid little is observed. There, a bin leans on the bins just below it, which count
# for this share of the auctions that were hidden from it.
BORROWED = 0.05
NEIGHBOUR_DECAY = 0.85


class RatioHistogram(Record):
    lowest: int  # The bins in use, apart from FREE and NEVER; 0 while there are none.
    highest: int
    auctions: float
    bins: Annotated[Floats, BINS, 4]
    fresh: Annotated[NDArray[np.int64], 2 * BINS]  # Hidden and seen prices since the last estimate.
    # Per auction, for θ at each bin's upper edge.
    value_won: Annotated[Floats, BINS]
    spend: Annotated[Floats, BINS]
    # Room to work on a batch.
    rows: Annotated[NDArray[np.uint64], BATCH_SIZE, SCRATCH]
    seen_rows: Annotated[NDArray[np.uint64], BATCH_SIZE, SCRATCH]
    prices: Annotated[Floats, BATCH_SIZE, SCRATCH]


@step
def count_ratios(
    histogram: RatioHistogram, batch: Batch, theta: float, max_bid: float, weight: float
) -> None:
    """Count a batch of results from bidding about θ × value."""
    rows, prices = histogram.rows, histogram.prices
    lowest, highest = np.int32(histogram.lowest or NEVER), np.int32(histogram.highest)
    # This loop runs in vector registers, so it selects rather than branches.
    for i in range(Index(batch.size)):
        value, bid, price = batch.value[i], batch.bid[i], batch.price[i]
        # Only the bid actually placed, or a floor that ruled it out, says how high a hidden price is.
        # A win at a hidden price is booked at the bid, so that is its price here too.
        at_least, hidden = max(bid, min(batch.floor[i], theta * value)), math.isnan(price)
        seen = (not hidden) | (batch.won[i] != 0)
        prices[i] = price = at_least if hidden else price
        price *= JUST_BELOW if seen else JUST_ABOVE
        ratio = price / value
        ratio = ratio if (ratio < HIGHEST_RATIO) & (price <= max_bid) else HIGHEST_RATIO
        k = np.int32(log_bin(max(ratio, LOWEST_RATIO), BITS) + OCTAVES * PER_OCTAVE)
        lowest = min(lowest, k if k > FREE else np.int32(NEVER))
        highest = max(highest, np.int32(k + 1) if (k > FREE) & (k < NEVER) else np.int32(0))
        rows[i] = 2 * k + seen
    histogram.lowest = int(lowest) if highest else 0
    histogram.highest = int(highest)

    # Most prices are hidden, and fall in one or two bins, where whole numbers add up fastest.
    seen_rows, size = histogram.seen_rows, Index(0)
    for i in range(Index(batch.size)):
        histogram.fresh[rows[i]] += int(weight)
        seen_rows[size] = i
        size += rows[i] & Index(1)
    for i in seen_rows[:size]:
        histogram.bins[rows[i] >> Index(1), VALUE] += weight * batch.value[i]
        histogram.bins[rows[i] >> Index(1), PRICE] += weight * prices[i]


@hot_step
def _take_fresh(histogram: RatioHistogram, k: int) -> float:
    """Move a bin's new counts in with the fading ones, and return how many auctions it holds."""
    for column in (HIDDEN, SEEN):
        histogram.bins[k, column] = max(histogram.bins[k, column] + histogram.fresh[2 * k + column], 0.0)
        histogram.fresh[2 * k + column] = 0
    return float(histogram.bins[k, HIDDEN] + histogram.bins[k, SEEN])


@step
def estimate_ratios(histogram: RatioHistogram, keep: float) -> None:
    """Bring the frontier up to date, then keep the share `keep` of every count."""
    bins, lowest, top = histogram.bins, histogram.lowest, _top(histogram)
    # A hidden price in the FREE bin is a "no bid", which says nothing.
    total = _take_fresh(histogram, FREE) - bins[FREE, HIDDEN] + _take_fresh(histogram, NEVER)
    for k in range(lowest, histogram.highest):
        total += _take_fresh(histogram, k)
    histogram.auctions = total
    if total == 0:
        return

    at_risk = total - bins[FREE, SEEN]
    unwon, value_won, spend = at_risk / total, bins[FREE, VALUE] / total, 0.0
    histogram.value_won[max(lowest - 1, 0)], histogram.spend[max(lowest - 1, 0)] = value_won, spend
    near_risk, near_seen, near_value, near_price = 1e-300, 0.0, 0.0, 0.0
    for k in range(max(lowest, 1), top):
        at_risk = max(at_risk - bins[k, HIDDEN], 0.0)
        borrowed = BORROWED * max(unwon * total - at_risk, 0.0)
        weight, lean = unwon / (at_risk + borrowed + 1e-9), borrowed / near_risk
        value_won += weight * (bins[k, VALUE] + lean * near_value)
        spend += weight * (bins[k, PRICE] + lean * near_price)
        unwon = max(unwon - weight * (bins[k, SEEN] + lean * near_seen), 0.0)
        histogram.value_won[k], histogram.spend[k] = value_won, spend

        near_risk = NEIGHBOUR_DECAY * near_risk + at_risk + 1e-9
        near_seen = NEIGHBOUR_DECAY * near_seen + bins[k, SEEN]
        near_value = NEIGHBOUR_DECAY * near_value + bins[k, VALUE]
        near_price = (NEIGHBOUR_DECAY * near_price + bins[k, PRICE]) * 2 ** (1 / PER_OCTAVE)
        at_risk -= bins[k, SEEN]
        _fade(histogram, k, keep)
    _fade(histogram, FREE, keep)
    _fade(histogram, NEVER, keep)


@hot_step
def _fade(histogram: RatioHistogram, k: int, keep: float) -> None:
    for column in range(4):
        histogram.bins[k, column] *= keep


@hot_step
def _top(histogram: RatioHistogram) -> int:
    """The frontier is estimated up to one octave above the highest ratio met."""
    return int(min(histogram.highest + PER_OCTAVE - 1, NEVER))


@step
def ratio_reach(histogram: RatioHistogram) -> float:
    """The highest log2 θ that the histogram can speak for."""
    return _top(histogram) / PER_OCTAVE - OCTAVES if histogram.lowest else -math.inf


@hot_step
def ratio_frontier(histogram: RatioHistogram, log_theta: float) -> tuple[float, float]:
    """Value won and spend per auction at θ, between the bin edges on either side."""
    first, last = max(histogram.lowest - 1, 0), _top(histogram) - 1
    position = min(max((log_theta + OCTAVES) * PER_OCTAVE - 1, first), last)
    k = min(int(position), last - 1)
    above = position - k
    return (
        (1 - above) * histogram.value_won[k] + above * histogram.value_won[k + 1],
        (1 - above) * histogram.spend[k] + above * histogram.spend[k + 1],
    )

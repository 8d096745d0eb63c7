"""The frontier at second price: what bidding θ × value earns and costs, for every θ.

That bid wins exactly the auctions with price / value <= θ, so one histogram over that ratio holds
the whole frontier. A loss with a hidden price says only that the ratio exceeds the bid placed; the
Kaplan-Meier estimator spreads such auctions over the bins above.
"""

import math

import numpy as np

from bidwell.oracles.log_grid import JUST_ABOVE, JUST_BELOW, log_bin
from bidwell.problem.kernels import Record, fields, hot_step, step

BITS = 4
PER_OCTAVE = 1 << BITS
OCTAVES = 56  # On either side of a ratio of 1: room for values and prices in any two units.
BINS = 2 * OCTAVES * PER_OCTAVE
FREE, NEVER = 0, BINS - 1  # The bins for a price of 0, and for auctions that no θ wins.
SEEN, HIDDEN, VALUE, PRICE = range(4)

# Above the usual bid little is observed. There, a bin leans on the bins just below it, which count
# for this share of the auctions that were hidden from it.
BORROWED = 0.05
NEIGHBOUR_DECAY = 0.85

RATIO_HISTOGRAM = fields(
    lowest=np.int64,  # The bins in use, apart from FREE and NEVER; 0 while there are none.
    highest=np.int64,
    auctions=float,
    bins=(float, (BINS, 4)),
    # Per auction, for θ at each bin's upper edge.
    value_won=(float, BINS),
    spend=(float, BINS),
)


@hot_step
def observe_ratio(histogram: Record, value: float, price: float, seen: bool) -> None:
    """Count an auction whose price is `price` if `seen`, and otherwise known only to be higher."""
    ratio = price / value * (JUST_BELOW if seen else JUST_ABOVE)
    k = log_bin(ratio, BITS) + OCTAVES * PER_OCTAVE
    if not histogram.lowest <= k < histogram.highest:
        k = _make_room(histogram, k if value > 0 else NEVER)
    row = np.uint64(k)
    histogram.bins[row, HIDDEN - seen] += 1
    histogram.bins[row, VALUE] += value * seen
    histogram.bins[row, PRICE] += price * seen


@step
def _make_room(histogram: Record, k: int) -> int:
    k = min(max(k, FREE), NEVER)
    if FREE < k < NEVER:
        histogram.lowest = min(histogram.lowest, k) if histogram.lowest else k
        histogram.highest = max(histogram.highest, k + 1)
    return k


@step
def estimate_ratios(histogram: Record, keep: float) -> None:
    """Bring the frontier up to date, then keep the share `keep` of every count."""
    bins, lowest, top = histogram.bins, histogram.lowest, _top(histogram)
    total = bins[FREE, SEEN] + bins[NEVER, SEEN] + bins[NEVER, HIDDEN]
    for k in range(lowest, histogram.highest):
        total += bins[k, SEEN] + bins[k, HIDDEN]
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
def _fade(histogram: Record, k: int, keep: float) -> None:
    for column in range(4):
        histogram.bins[k, column] *= keep


@hot_step
def _top(histogram: Record) -> int:
    """The frontier is estimated up to one octave above the highest ratio met."""
    return int(min(histogram.highest + PER_OCTAVE - 1, NEVER))


@step
def ratio_reach(histogram: Record) -> float:
    """The highest log2 θ that the histogram can speak for."""
    return _top(histogram) / PER_OCTAVE - OCTAVES if histogram.lowest else -math.inf


@hot_step
def ratio_frontier(histogram: Record, log_theta: float) -> tuple[float, float]:
    """Value won and spend per auction at θ, between the bin edges on either side."""
    first, last = max(histogram.lowest - 1, 0), _top(histogram) - 1
    position = min(max((log_theta + OCTAVES) * PER_OCTAVE - 1, first), last)
    k = min(int(position), last - 1)
    above = position - k
    return (
        (1 - above) * histogram.value_won[k] + above * histogram.value_won[k + 1],
        (1 - above) * histogram.spend[k] + above * histogram.spend[k + 1],
    )

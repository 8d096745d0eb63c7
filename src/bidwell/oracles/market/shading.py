"""The frontier at first price: what the bids that maximise (θ·v − b)·G(b | v) earn and cost.

Each context (an octave of value, within a segment) keeps a win curve, a histogram of its values,
and a table of the best bid for each worth u = θ·v. Bids lie on a logarithmic grid around `unit`, a
typical price, so that nothing depends on the currency.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats, Index, hot_step, step
from bidwell.jit.records import Record, Records
from bidwell.oracles.bid_counts import BIDS, count_bid, fade_counts
from bidwell.oracles.log_grid import JUST_BELOW, log_bin
from bidwell.oracles.market.batch import Batch
from bidwell.oracles.market.best_bids import WORTHS, tabulate_best_bids, worth_position
from bidwell.oracles.market.win_curve import (
    BITS,
    GRID,
    MIDDLE,
    PER_OCTAVE,
    Curve,
    SharedCurve,
    fit_curves,
    widen_curve,
)
from bidwell.problem.auction import Request

VALUE_BITS = 4
BANDS = 32  # Octaves of value. The first contexts are these, for auctions without a segment.
SEGMENTS = 256
CONTEXTS = 96  # Once all are taken, further segments share the first ones.
SLOWEST_FADE, FASTEST_FADE = 0.1, 8.0  # A curve's rate of forgetting, over that of the values.


class Shading(Record):
    unit: float  # 0 until a win or a price gives the market's scale.
    per_unit: float
    per_value: float
    # Signs that the grid is in the wrong place.
    recent_wins: float
    recent_spend: float
    recent_results: float
    off_grid: float
    off_grid_price: float
    auctions: float
    lowest: int  # The bids and prices met.
    highest: int
    surprise: float  # Wins above those that the curves foretold.
    surprise_variance: float
    fitted: bool
    segment_contexts: int
    used_count: int
    used: Annotated[NDArray[np.int64], CONTEXTS]
    active: Annotated[NDArray[np.uint8], CONTEXTS]
    context_of: Annotated[NDArray[np.uint8], SEGMENTS, BANDS]
    shared: SharedCurve
    values: Annotated[Floats, CONTEXTS, 1 << VALUE_BITS, 2]  # Count and sum.
    best_bid: Annotated[NDArray[np.int16], CONTEXTS, WORTHS]
    curves: Annotated[Records[Curve], CONTEXTS]


@step
def anchor(shading: Shading, unit: float) -> None:
    """Start afresh, with the grid of bids centred on `unit`."""
    for i in range(shading.used_count):
        c = shading.used[i]
        fade_counts(shading.curves[c].counts, 0.0)
        for k in range(BIDS):
            shading.curves[c].own[k] = 0
    shading.off_grid = shading.recent_wins = shading.recent_spend = 0.0
    shading.unit, shading.per_unit, shading.fitted = unit, 1 / unit, False
    shading.lowest, shading.highest, shading.shared.highest = MIDDLE, MIDDLE, 0


@hot_step
def _context(shading: Shading, value: float, segment: int) -> Index:
    band = Index(log_bin(value * shading.per_value, 0) % BANDS)
    return Index(shading.context_of[segment % SEGMENTS, band] or band) if segment else band


@step
def _open_context(shading: Shading, value: float, segment: int) -> Index:
    c = np.int64(_context(shading, value, segment))
    if segment and c < BANDS and BANDS + shading.segment_contexts < CONTEXTS:
        shading.context_of[segment % SEGMENTS, c] = BANDS + shading.segment_contexts
        c = np.int64(BANDS + shading.segment_contexts)
        shading.segment_contexts += 1
    if not shading.active[c]:
        shading.active[c], shading.used[shading.used_count] = True, c
        shading.used_count += 1
    return Index(c)


@step
def count_bids(shading: Shading, batch: Batch, weight: float) -> None:
    """Count a batch of first-price results."""
    shading.auctions += weight * batch.size
    for i in range(Index(batch.size)):
        value, price, won = batch.value[i], batch.price[i], batch.won[i] != 0
        shading.recent_wins += won
        shading.recent_spend += won * batch.bid[i]
        if value == 0:
            continue
        c = _count_value(shading, value, batch.segment[i], weight)
        if shading.unit == 0:
            if not (price > 0 or won):
                continue
            anchor(shading, price if price > 0 else batch.bid[i])
        if batch.bid[i] > 0 or price >= 0:
            _count_result(shading, c, batch.bid[i], won, price, weight)


@hot_step
def _count_value(shading: Shading, value: float, segment: int, weight: float) -> Index:
    if shading.per_value == 0:
        # Off any round multiple of the first value, which a constant value would straddle.
        shading.per_value = 1.41 / value
    c = _context(shading, value, segment)
    if not shading.active[c] or (segment and c < BANDS):
        c = _open_context(shading, value, segment)
    cell = Index(log_bin(value * shading.per_value, VALUE_BITS) % (1 << VALUE_BITS))
    shading.values[c, cell, 0] += weight
    shading.values[c, cell, 1] += weight * value
    return c


@hot_step
def _count_result(shading: Shading, c: Index, bid: float, won: bool, price: float, weight: float) -> None:
    nearest, lowest_winner = 0, -1
    if price >= 0:
        lowest_winner = min(max(log_bin(price * shading.per_unit * JUST_BELOW, BITS) + MIDDLE + 1, 1), BIDS)
        _include(shading, lowest_winner)
    if bid > 0:
        nearest = min(max((log_bin(bid * shading.per_unit, BITS + 1) + 1 >> 1) + MIDDLE, 1), BIDS - 1)
        _include(shading, nearest)
        chance = shading.curves[c].chance[Index(nearest)]
        shading.surprise += weight * (won - chance)
        shading.surprise_variance += weight * chance * (1 - chance)
    shading.recent_results += 1
    too_cheap = lowest_winner == 1 and price > 0
    if too_cheap or ((nearest > BIDS - PER_OCTAVE or (bid == 0 and lowest_winner == BIDS)) and not won):
        shading.off_grid += 1
        shading.off_grid_price = price if price > 0 else bid
    count_bid(shading.curves[c].counts, nearest, won, lowest_winner, weight)


@hot_step
def _include(shading: Shading, k: int) -> None:
    if not shading.lowest <= k <= shading.highest:
        shading.lowest, shading.highest = min(shading.lowest, k), max(shading.highest, k)


@step
def estimate_shading(shading: Shading, highest_bid: float, keep: float) -> None:
    """Refit the curves and the best bids up to `highest_bid`, then keep `keep` of every count."""
    if shading.unit == 0:
        return
    _recentre(shading)
    shared, used = shading.shared, shading.used[: shading.used_count]
    widen_curve(shared, max(shading.lowest - PER_OCTAVE, 1), min(shading.highest + PER_OCTAVE, BIDS))
    fit_curves(shared, shading.curves, used)
    top = min(log_bin(highest_bid / shading.unit, BITS) + MIDDLE + 1, shared.highest)
    # Curves are costly to learn, so they fade slowly while they foretell wins well, and fast when not.
    z_squared = shading.surprise**2 / (shading.surprise_variance + 1)
    curve_keep = keep ** min(SLOWEST_FADE + (z_squared / 4) ** 2, FASTEST_FADE)
    shading.surprise *= min(keep, curve_keep) ** 2
    shading.surprise_variance *= min(keep, curve_keep) ** 4
    for c in used:
        tabulate_best_bids(shading.curves[c].chance, shared.lowest, top, shading.best_bid[c])
        fade_counts(shading.curves[c].counts, curve_keep)
        for cell in range(1 << VALUE_BITS):
            shading.values[c, cell, 0] *= keep
            shading.values[c, cell, 1] *= keep
    shading.auctions *= keep
    shading.fitted = True


@step
def _recentre(shading: Shading) -> None:
    """Move the grid if payments are far from its middle, or most prices lie beyond its ends."""
    if shading.recent_wins >= 8:
        usual_payment = shading.recent_spend / shading.recent_wins
        shading.recent_wins = shading.recent_spend = 0.0
        if not 1 / 16 < usual_payment / shading.unit < 16:
            anchor(shading, usual_payment)
    if shading.recent_results >= 8:
        if shading.off_grid > 0.75 * shading.recent_results:
            anchor(shading, shading.off_grid_price)
        shading.recent_results = shading.off_grid = 0.0


@hot_step
def shade(shading: Shading, request: Request, worth: float, draw: float, nudge: int) -> float:
    """The best bid for `worth`, moved `nudge` places along the grid.

    `draw` in [0, 1) picks between the table's two nearest entries, in proportion.
    """
    c = _context(shading, request.predicted, request.segment)
    if shading.curves[c].chance[MIDDLE] == 0:
        c = Index(shading.used[0])  # A context met since the last fit borrows another's table.
    k = shading.best_bid[c, np.uint32(worth_position(worth * shading.per_unit) + draw)]
    return float(shading.unit * GRID[min(max(k + nudge, 1), BIDS - 1)]) if k else 0.0


@step
def shading_frontier(shading: Shading, theta: float) -> tuple[float, float]:
    """Value won and spend per auction at θ."""
    value_won = spend = 0.0
    for i in range(shading.used_count):
        c = Index(shading.used[i])
        G, best_bid, cells = shading.curves[c].chance, shading.best_bid[c], shading.values[c]
        for cell in range(1 << VALUE_BITS):
            count, value = cells[cell, 0], cells[cell, 1]
            if count > 1e-9:
                position = worth_position(theta * shading.per_unit * value / count)
                w = np.uint32(position)
                low, high = np.uint16(best_bid[w]), np.uint16(best_bid[w + np.uint32(1)])
                above = position - w
                chance_low, chance_high = (1 - above) * G[low], above * G[high]
                value_won += value * (chance_low + chance_high)
                spend += count * (chance_low * GRID[low] + chance_high * GRID[high])
    return value_won / shading.auctions, spend * shading.unit / shading.auctions


@step
def plateau_bid(shading: Shading) -> float:
    """The lowest bid that wins nearly as often as the highest one tried: the top of the market."""
    logit, top = shading.shared.logit, min(shading.highest, shading.shared.highest - 1)
    enough = 0.95 / (1 + math.exp(-logit[top]))
    k = shading.shared.lowest
    while 1 / (1 + math.exp(-logit[k])) < enough:
        k += 1
    return float(shading.unit * GRID[k])


@step
def hidden_share(shading: Shading) -> float:
    """The share of recent bids whose price was not revealed."""
    hidden = 0.0
    for c in shading.used[: shading.used_count]:
        counts = shading.curves[c].counts
        hidden += counts.won + counts.lost - counts.won_revealed - counts.lost_revealed
    return min(hidden / max(float(shading.auctions), 1.0), 1.0)


def usual_values(shading: Shading) -> Floats:
    """The mean value in each cell of the histograms, in rising order."""
    counts, sums = shading.values.reshape(-1, 2).T
    return np.unique(sums[counts > 1e-9] / counts[counts > 1e-9])

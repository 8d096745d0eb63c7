"""An even grid of bids with its win curve. The papers' grid is [0, 1); by default this one follows prices."""

import numpy as np

from bidwell.oracles.bid_counts import BIDS, fade_counts
from bidwell.oracles.empirical_curve import EMPIRICAL_CURVE, count_auction
from bidwell.oracles.market.batch import BATCH, add_result
from bidwell.problem.auction import Auction, Result
from bidwell.problem.errors import check_count, check_number
from bidwell.problem.kernels import Record, Records, fields, new_state, step
from bidwell.strategies.parts.ceiling import CEILING, move_ceiling, open_ceiling, watch_prices

BID_GRID = fields(
    fixed_scale=bool,
    one_sided=bool,  # Take no notice of the price after a win.
    top_bid=float,
    top_value=float,
    ceiling=CEILING,
    batch=BATCH,
    curve=EMPIRICAL_CURVE,
)


def new_grid(bids: int, scale: float | None, one_sided: bool) -> Records:
    """`scale` is the highest value and bid, or None to learn them."""
    bids = check_count("bids", bids, low=2, high=BIDS - 1)
    top = 0.0 if scale is None else check_number("scale", scale, above=True)
    grid = new_state(BID_GRID, fixed_scale=top > 0, one_sided=one_sided, top_bid=top, top_value=top)
    grid["curve"]["bids"], grid["curve"]["spacing"] = bids, top / bids
    return grid


@step
def follow_scale(grid: Record, account: Record, value: float) -> bool:
    """When prices have outgrown the grid, stretch it up to the ceiling, count afresh, and say so."""
    if grid.fixed_scale:
        return False
    grid.top_value = max(grid.top_value, value)
    if grid.ceiling.level == 0:
        open_ceiling(grid.ceiling, account, value)
    if account.wins == 0:
        # The grid has nothing above its highest bid, so a loss is as good as one at the ceiling.
        grid.ceiling.highest_loss *= grid.curve.bids
    move_ceiling(grid.ceiling, account, 0.0)
    if grid.ceiling.level / 2 < grid.top_bid <= grid.ceiling.level:
        return False
    grid.top_bid, grid.curve.spacing = grid.ceiling.level, grid.ceiling.level / grid.curve.bids
    fade_counts(grid.curve.counts, 0.0)
    return True


@step
def count_result(grid: Record, auction: Auction, result: Result) -> None:
    price = np.nan if grid.one_sided and result.won else result.price
    if not grid.fixed_scale:
        add_result(grid.batch, auction, Result(result.bid, result.won, result.paid, price))
        watch_prices(grid.ceiling, grid.batch)
        grid.batch.size = 0
    if grid.top_bid > 0:
        count_auction(grid.curve, result.bid, result.won, price)

"""Results that wait for an oracle. Counting many in one tight loop is twice as quick as one by one."""

import numpy as np

from bidwell.problem.auction import Auction, Result
from bidwell.problem.kernels import Index, Record, fields, hot_step

BATCH_SIZE = 250

BATCH = fields(
    size=np.int64,
    first_price=bool,  # A batch holds one kind of auction.
    value=(float, BATCH_SIZE),
    floor=(float, BATCH_SIZE),
    segment=(np.int64, BATCH_SIZE),
    bid=(float, BATCH_SIZE),
    price=(float, BATCH_SIZE),
    won=(np.uint8, BATCH_SIZE),
)


@hot_step
def room(batch: Record, first_price: bool) -> int:
    """How many more results it can take of this kind of auction."""
    return int(BATCH_SIZE - batch.size if batch.first_price == first_price else 0)


@hot_step
def add_result(batch: Record, auction: Auction, result: Result) -> None:
    batch.size += 1
    write_result(batch, Index(batch.size - 1), auction, result)


@hot_step
def write_result(batch: Record, i: Index, auction: Auction, result: Result) -> None:
    """Fill place `i`, which counts once `size` covers it."""
    batch.value[i], batch.floor[i], batch.segment[i] = auction.predicted, auction.floor, auction.segment
    batch.bid[i], batch.price[i], batch.won[i] = result.bid, result.price, result.won

"""Results that wait for an oracle. Counting many in one tight loop is twice as quick as one by one."""

import numpy as np

from bidwell.problem.auction import Auction, Result
from bidwell.problem.kernels import Record, fields, hot_step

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
def has_room(batch: Record, auction: Auction) -> bool:
    return bool(batch.size < BATCH_SIZE and batch.first_price == auction.first_price)


@hot_step
def add_result(batch: Record, auction: Auction, result: Result) -> None:
    i = np.uint64(batch.size)
    batch.size += 1
    batch.value[i], batch.floor[i], batch.segment[i] = auction.predicted, auction.floor, auction.segment
    batch.bid[i], batch.price[i], batch.won[i] = result.bid, result.price, result.won

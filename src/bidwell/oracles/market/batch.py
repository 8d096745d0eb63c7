"""Results that wait for an oracle. Counting many in one tight loop is twice as quick as one by one."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats, Index, hot_step
from bidwell.jit.records import Record
from bidwell.problem.auction import Request, Result

BATCH_SIZE = 250


class Batch(Record):
    size: int
    first_price: bool  # A batch holds one kind of auction.
    value: Annotated[Floats, BATCH_SIZE]
    floor: Annotated[Floats, BATCH_SIZE]
    segment: Annotated[NDArray[np.int64], BATCH_SIZE]
    bid: Annotated[Floats, BATCH_SIZE]
    price: Annotated[Floats, BATCH_SIZE]
    won: Annotated[NDArray[np.uint8], BATCH_SIZE]


@hot_step
def room(batch: Batch, first_price: bool) -> int:
    """How many more results it can take of this kind of auction."""
    return int(BATCH_SIZE - batch.size if batch.first_price == first_price else 0)


@hot_step
def add_result(batch: Batch, request: Request, result: Result) -> None:
    batch.size += 1
    write_result(batch, Index(batch.size - 1), request, result)


@hot_step
def write_result(batch: Batch, i: Index, request: Request, result: Result) -> None:
    """Fill place `i`, which counts once `size` covers it."""
    batch.value[i], batch.floor[i], batch.segment[i] = request.predicted, request.floor, request.segment
    batch.bid[i], batch.price[i], batch.won[i] = result.bid, result.price, result.won

"""Results that wait to be counted. Counting many in one tight loop is twice as quick as one by one."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats, Index, hot_step
from bidwell.jit.records import SCRATCH, Record
from bidwell.problem.auction import Request, Result

BATCH_SIZE = 256


class Batch(Record):
    size: int
    value: Annotated[Floats, BATCH_SIZE]
    floor: Annotated[Floats, BATCH_SIZE]
    bid: Annotated[Floats, BATCH_SIZE]
    price: Annotated[Floats, BATCH_SIZE]  # Of a win, what was paid. Of a loss, NaN unless revealed.
    won: Annotated[NDArray[np.uint8], BATCH_SIZE]
    places: Annotated[NDArray[np.uint64], BATCH_SIZE, SCRATCH]


@hot_step
def write_result(batch: Batch, i: Index, request: Request, result: Result) -> None:
    """Fill place `i`, which counts once `size` covers it."""
    batch.value[i] = request.predicted
    batch.floor[i] = request.floor
    batch.bid[i] = result.bid
    batch.price[i] = result.paid if result.won else result.price
    batch.won[i] = result.won

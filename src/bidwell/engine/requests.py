"""A log's rows as requests, for kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.engine.account import AccountState
from bidwell.jit.kernels import Floats, Index, hot_step
from bidwell.logs.log import Log
from bidwell.problem.auction import Mechanism, Request


class RequestColumns(NamedTuple):
    """What a request may hold beside its value. A column that the log lacks is empty."""

    floor: Floats
    segment: NDArray[np.int64]
    features: NDArray[np.uint32]


def columns_of(log: Log) -> RequestColumns:
    return RequestColumns(log.floor, log.segment, log.features)


@hot_step
def request_at(
    account: AccountState, value: Floats, columns: RequestColumns | None, mechanism: Mechanism, i: Index | int
) -> Request:
    """The request in row i, without its features."""
    if columns is None:
        return Request(value[i], value[i], 0.0, 0, mechanism)
    floor = columns.floor[i] if len(columns.floor) else 0.0
    segment = columns.segment[i] if len(columns.segment) else 0
    return Request(value[i] * account.forecast.calibration, value[i], floor, segment, mechanism)


@hot_step
def load_features(account: AccountState, columns: RequestColumns, i: Index | int) -> None:
    """Make row i's features those of the request in hand."""
    count = Index(0)
    for j in range(Index(columns.features.shape[1])):
        account.features.tokens[count] = columns.features[i, j]
        count += Index(columns.features[i, j] != 0)
    account.features.count = int(count)

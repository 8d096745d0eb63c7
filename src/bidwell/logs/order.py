"""Putting a log of any length in order of campaign and time, with ties in the order of the input.

On disk this is a sample sort. Each piece is sorted alone, a sample of keys cuts them all into ranges
that fit in memory, and each range is gathered and sorted.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bidwell.logs import disk
from bidwell.logs.log import Log, join

SAMPLES_PER_PIECE = 256


def in_order(log: Log) -> Log:
    if not isinstance(log.value, disk.DiskColumn):
        return log.grouped()
    if _is_in_order(log):
        return log
    runs = join(_sorted_pieces(log), spill=True)
    return join(_merged(runs), spill=True)


def _keys(log: Log) -> NDArray[np.complex128]:
    """NumPy orders complex numbers by their real part, and then by the imaginary one."""
    keys = np.zeros(len(log), complex)
    keys.real, keys.imag = (column if len(column) else 0 for column in (log.campaign, log.time))
    return keys


def _is_in_order(log: Log) -> bool:
    if not len(log.campaign) and not len(log.time):
        return True
    overlapping = (_keys(log.span(i, i + disk.PIECE + 1)) for i in range(0, len(log), disk.PIECE))
    return all((keys[1:] >= keys[:-1]).all() for keys in overlapping)


def _sorted_pieces(log: Log) -> Iterator[Log]:
    for i, piece in enumerate(log.pieces()):
        yield dataclasses.replace(piece, row=i * disk.PIECE + np.arange(len(piece))).grouped()


def _merged(runs: Log) -> Iterator[Log]:
    starts = range(0, len(runs), disk.PIECE)
    stride = max(disk.PIECE // SAMPLES_PER_PIECE, 1)
    samples = np.concatenate([_keys(runs.span(i, i + disk.PIECE))[::stride].copy() for i in starts])
    pivots = np.unique(np.sort(samples)[::SAMPLES_PER_PIECE])
    cuts = np.array([i + _cuts(_keys(runs.span(i, i + disk.PIECE)), pivots) for i in starts])
    for k in range(cuts.shape[1] - 1):
        parts = [runs.span(first, last) for first, last in cuts[:, k : k + 2].tolist() if last > first]
        loaded = (part.in_memory() for part in parts)
        if k % 2:  # Rows equal to a pivot may be any number, but need no sorting.
            yield from loaded
        elif parts:
            yield join(loaded).grouped()


def _cuts(keys: NDArray[np.complex128], pivots: NDArray[np.complex128]) -> NDArray[np.int64]:
    """Where the keys below, at and above each pivot begin."""
    around = np.column_stack([keys.searchsorted(pivots, "left"), keys.searchsorted(pivots, "right")])
    return np.concatenate([[0], around.ravel(), [len(keys)]])

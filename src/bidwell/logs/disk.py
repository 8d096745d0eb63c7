"""Columns too long for memory, kept in temporary files that vanish with them."""

import math
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.problem.errors import InputError

PIECE = 1 << 19  # The rows that are worked on at a time, in memory and from disk alike.


class _Run(NamedTuple):
    """Consecutive rows of one shape."""

    first_row: int
    offset: int
    row_shape: tuple[int, ...]


class ColumnFile:
    """Numbers of one type, appended and then read. Or rows of numbers, which are padded to the widest."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype, self.rows = dtype, 0
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._runs: list[_Run] = []
        weakref.finalize(self, self._file.close)

    def append(self, numbers: NDArray[Any]) -> None:
        try:
            if not self._runs or self._runs[-1].row_shape != numbers.shape[1:]:
                self._runs.append(_Run(self.rows, self._file.tell(), numbers.shape[1:]))
            self._file.write(numbers.data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"cannot keep this long log in {tempfile.gettempdir()} ({error.strerror}); "
                "set TMPDIR to a folder with more room"
            ) from error
        self.rows += len(numbers)

    def read(self, first: int, last: int) -> NDArray[Any]:
        ends = [*(run.first_row for run in self._runs[1:]), self.rows]
        spans = [
            (run, max(first, run.first_row), min(last, end))
            for run, end in zip(self._runs, ends, strict=True)
        ]
        parts = [self._read(*span) for span in spans if span[1] < span[2]] or [
            self._read(self._runs[0], 0, 0)
        ]
        return parts[0] if len(parts) == 1 else end_to_end(parts)

    def _read(self, run: _Run, first: int, last: int) -> NDArray[Any]:
        shape, row_bytes = (last - first, *run.row_shape), self.dtype.itemsize * math.prod(run.row_shape)
        offset = run.offset + (first - run.first_row) * row_bytes
        with self._lock:
            # Mapping spares a copy. Mapped whole, the file would count as our memory.
            if last - first == PIECE:
                return np.asarray(np.memmap(self._file, self.dtype, "r", offset, shape))
            self._file.seek(offset)
            return np.frombuffer(self._file.read((last - first) * row_bytes), self.dtype).reshape(shape)


def end_to_end(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Rows of unequal width are padded with zeros."""
    if parts[0].ndim == 2:
        width = max(part.shape[1] for part in parts)
        parts = [
            part if part.shape[1] == width else np.pad(part, [(0, 0), (0, width - part.shape[1])])
            for part in parts
        ]
    return np.concatenate(parts)


@dataclass(frozen=True)
class DiskColumn:
    """Stands in for an array. A slice costs nothing, and `np.asarray` reads it."""

    file: ColumnFile
    rows: range

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return DiskColumn(self.file, self.rows[index])
        return self.file.read(self.rows[index], self.rows[index] + 1)[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.file.read(self.rows.start, self.rows.stop)


def frozen(column: Any) -> NDArray[Any]:
    """A read-only array. Numba compiles a kernel again for each mix of writable and read-only ones."""
    array = np.ascontiguousarray(column).view()
    array.flags.writeable = False
    return array


def pieces(*columns: Any) -> Iterator[list[NDArray[Any]]]:
    """Equally long columns, wherever they are kept, as consecutive arrays."""
    for first in range(0, len(columns[0]), PIECE):
        yield [frozen(column[first : first + PIECE]) for column in columns]


def sample(column: Any, most: int) -> NDArray[Any]:
    """Up to `most` entries, evenly spaced."""
    stride = -(-len(column) // most)
    starts = range(0, len(column), PIECE)
    return end_to_end([np.asarray(column[i : i + PIECE])[-i % stride :: stride].copy() for i in starts])

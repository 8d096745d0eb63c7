"""Columns too long for memory, kept in temporary files that vanish with them."""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bidwell.problem.errors import InputError

PIECE = 1 << 19  # The rows that are worked on at a time, in memory and from disk alike.


class ColumnFile:
    """Numbers of one type, appended and then read."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype, self.rows = dtype, 0
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, numbers: NDArray[Any]) -> None:
        try:
            self._file.write(numbers.data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"cannot keep this long log in {tempfile.gettempdir()} ({error.strerror}); "
                "set TMPDIR to a folder with more room"
            ) from error
        self.rows += len(numbers)

    def read(self, first: int, last: int) -> NDArray[Any]:
        offset, size = first * self.dtype.itemsize, last - first
        with self._lock:
            # Mapping spares a copy. Mapped whole, the file would count as our memory.
            if size == PIECE:
                return np.asarray(np.memmap(self._file, self.dtype, "r", offset, size))
            self._file.seek(offset)
            return np.frombuffer(self._file.read(size * self.dtype.itemsize), self.dtype)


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
    return np.concatenate([np.asarray(column[i : i + PIECE])[-i % stride :: stride].copy() for i in starts])

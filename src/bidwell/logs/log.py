"""An auction log in memory: checked columns, in the order of replay."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bidwell.problem.kernels import Floats


def _no_floats() -> Floats:
    return np.empty(0)


def _no_integers() -> NDArray[np.int64]:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Log:
    """One entry for each auction in every column. A column that the log lacks is empty."""

    value: Floats
    price: Floats  # The bid to beat, which is at least the floor.
    time: Floats = field(default_factory=_no_floats)  # Seconds.
    floor: Floats = field(default_factory=_no_floats)
    segment: NDArray[np.int64] = field(default_factory=_no_integers)
    outcome: Floats = field(default_factory=_no_floats)  # The realised value, if won.
    outcome_delay: Floats = field(default_factory=_no_floats)  # Seconds until it is reported.
    campaign: NDArray[np.int64] = field(default_factory=_no_integers)  # A place in `campaign_names`.
    row: NDArray[np.int64] = field(default_factory=_no_integers)  # Places in the input, if reordered.
    campaign_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Numba compiles a kernel again for each mix of writable and read-only arrays.
        for name, column in self.columns().items():
            frozen = np.ascontiguousarray(column).view()
            frozen.flags.writeable = False
            object.__setattr__(self, name, frozen)

    def __len__(self) -> int:
        return len(self.value)

    def columns(self) -> dict[str, Any]:
        return {name: column for name, column in vars(self).items() if isinstance(column, np.ndarray)}

    def take(self, rows: NDArray[np.int64] | slice) -> Self:
        taken = {name: column[rows] for name, column in self.columns().items() if len(column)}
        if not len(self.row):
            taken["row"] = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        return dataclasses.replace(self, **taken)

    def in_time_order(self) -> Self:
        if (self.time[1:] >= self.time[:-1]).all():
            return self
        return self.take(np.argsort(self.time, kind="stable"))

    def by_campaign(self) -> dict[str, Self]:
        if not self.campaign_names:
            return {}
        grouped = self.take(np.argsort(self.campaign, kind="stable"))
        edges = np.searchsorted(grouped.campaign, np.arange(len(self.campaign_names) + 1))
        spans = zip(self.campaign_names, edges[:-1], edges[1:], strict=True)
        return {name: grouped.take(slice(first, last)) for name, first, last in spans if last > first}

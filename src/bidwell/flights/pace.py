"""What a `Pacer` hands to a bidder that runs elsewhere, and the results that it takes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats
from bidwell.problem.auction import segment_number
from bidwell.problem.errors import LARGEST_AMOUNT, InputError

# Pairs of value and bid: interpolate between them, and keep the last bid above them.
Shading: TypeAlias = list[tuple[float, float]]


@dataclass(frozen=True)
class Pace:
    """How to bid until the next call. Stop once spend, with open bids, reaches the `allowance`."""

    multiplier: float  # An auction is worth multiplier × value, which is the bid unless it is shaded.
    max_bid: float
    allowance: float
    shading: Shading = field(default_factory=list)
    segments: dict[str, Shading] = field(default_factory=dict, repr=False)  # In place of `shading`.

    def bids(self, values: Any, floors: Any = 0.0, segments: Any = None) -> Floats:
        """The bids for these auctions. One under its floor is raised to it, or is 0 if not worth that."""
        values = np.asarray(values, float)
        most = np.minimum(self.multiplier * values, self.max_bid)
        bids = np.array(np.interp(values, *np.transpose(self.shading)) if self.shading else most)
        if segments is not None:
            names = np.asarray(segments).astype(str)
            for name in self.segments.keys() & set(np.unique(names)):
                bids[names == name] = np.interp(values[names == name], *np.transpose(self.segments[name]))
        return np.where(floors <= most, np.clip(bids, floors, most), 0.0)


class BatchResults(NamedTuple):
    value: Floats
    bid: Floats
    won: Floats
    paid: Floats
    min_to_win: Floats
    floor: Floats
    segment: NDArray[np.int64]


def checked_results(results: Mapping[str, Any] | None) -> tuple[BatchResults, dict[str, float]]:
    """The results as arrays, and the latest floor of each segment among them."""
    if results is None:
        results = dict.fromkeys(("value", "bid", "won", "paid"), ())
    size = len(_column(results, "value", None))
    results = {"min_to_win": np.full(size, np.nan), "floor": np.zeros(size)} | dict(results)
    value, bid, won, paid, min_to_win, floor = (
        _column(results, name, size) for name in BatchResults._fields[:-1]
    )
    paid[np.isnan(paid) & (won == 0)] = 0.0
    floor[np.isnan(floor)] = 0.0
    known = np.where(np.isnan(min_to_win), 0.0, min_to_win)
    for name, column in {
        "value": value,
        "bid": bid,
        "paid": paid,
        "min_to_win": known,
        "floor": floor,
    }.items():
        _require((column >= 0) & (column <= LARGEST_AMOUNT), f"{name} must be a finite number of at least 0")
    _require(np.isin(won, (0, 1)), "won must be true or false")
    _require(paid <= bid * won, "paid must be at most the bid, and 0 for a loss")

    segment, floors = np.zeros(size, np.int64), {}
    if "segment" in results:
        if isinstance(results["segment"], str) or len(results["segment"]) != size:
            raise InputError("results['segment'] must be a list with an entry for every auction")
        names = ["" if name is None else str(name) for name in results["segment"]]
        floors = {name: each for name, each in zip(names, floor.tolist(), strict=True) if name}
        numbers = {name: segment_number(name) for name in floors}
        segment[:] = [numbers.get(name, 0) for name in names]
    return BatchResults(value, bid, won, paid, min_to_win, floor, segment), floors


def _column(results: Mapping[str, Any], name: str, size: int | None) -> Floats:
    if name not in results:
        raise InputError(f"results has no {name!r}: give value, bid, won and paid for every auction")
    try:
        column: Floats = np.array(results[name], float) + 0.0
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"results[{name!r}] must be a list of numbers") from None
    if column.ndim != 1 or size not in (None, len(column)):
        raise InputError(f"results[{name!r}] must be a list with an entry for every auction")
    return column


def _require(valid: Any, message: str) -> None:
    if not valid.all():
        raise InputError(f"results, entry {int(valid.argmin()) + 1}: {message}")

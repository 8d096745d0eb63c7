"""A measured figure beside its target, and the timing that benchmarks share."""

import time
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


class MissingDataError(Exception):
    pass


def data(name):
    """A file or folder of the public data."""
    if not (DATA / name).exists():
        raise MissingDataError(f"../shared/data/{name} is not there")
    return DATA / name


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self):
        too_low = self.at_least is not None and not self.value >= self.at_least
        return not too_low and (self.at_most is None or self.value <= self.at_most)

    def __str__(self):
        bounds = {"≥": self.at_least, "≤": self.at_most}
        target = " and ".join(f"{sign} {bound:,g}" for sign, bound in bounds.items() if bound is not None)
        verdict = f"target {target}: {'met' if self.met else 'MISSED'}" if target else ""
        value = f"{self.value:,.0f}" if abs(self.value) >= 1e4 else f"{self.value:,.4g}"
        return f"  {self.name:<76} {value:>10} {self.unit:<5} {verdict}"


def best_seconds(work, repeats=3):
    """The quickest of a few runs, after one that warms the caches."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)

"""The set X of allowed decisions: its Euclidean projection Π, and a box from `low` to `high` around it."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from bidwell.jit.kernels import Floats


class Box(NamedTuple):
    """The points with `low` ≤ x ≤ `high` in every coordinate."""

    low: Floats
    high: Floats

    def project(self, x: Floats) -> Floats:
        return np.minimum(np.maximum(x, self.low), self.high)


class Ball(NamedTuple):
    """The points within `radius` of `centre`."""

    centre: Floats
    radius: float

    def project(self, x: Floats) -> Floats:
        offset = x - self.centre
        return self.centre + offset * (self.radius / max(math.sqrt((offset**2).sum()), self.radius))

    @property
    def low(self) -> Floats:
        return self.centre - self.radius

    @property
    def high(self) -> Floats:
        return self.centre + self.radius


class Simplex(NamedTuple):
    """The points with `size` coordinates, none negative, that sum to `total`."""

    size: int
    total: float = 1.0

    def project(self, x: Floats) -> Floats:
        # Lower every coordinate by one amount and clip at 0. The amount is the largest by which
        # the k greatest coordinates exceed the total on average (Held, Wolfe and Crowder 1974).
        excess = (np.cumsum(np.sort(x)[::-1]) - self.total) / np.arange(1, self.size + 1)
        nearest: Floats = np.maximum(x - excess.max(), 0.0)
        return nearest

    @property
    def low(self) -> Floats:
        return np.zeros(self.size)

    @property
    def high(self) -> Floats:
        return np.full(self.size, float(self.total))


class Projection(NamedTuple):
    """Any compact convex set, given by the function that finds its nearest point."""

    project: Callable[[Floats], Floats]
    low: Floats
    high: Floats


Domain: TypeAlias = Box | Ball | Simplex | Projection


def radius(domain: Domain) -> float:
    """Of a ball that holds the domain."""
    return domain.radius if isinstance(domain, Ball) else float(np.linalg.norm(domain.high - domain.low)) / 2

"""The problem (Opt): minimise Σ f_t(x_t) subject to Σ g_t(x_t) ≤ 0, with each x_t in X."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.problem.errors import InputError, check_count, check_number
from bidwell.strategies.cold.domains import Ball, Box, Domain, Simplex


class Convex(NamedTuple):
    """A problem for COLD, of your own functions: the least total loss whose constraints sum to at most 0.

    For round t (from 0) and a point x of d numbers, `loss(t, x)` gives f_t(x) and its gradient, and
    `constraints(t, x)` gives the m values of g_t(x) and their gradients, as an m × d array.
    """

    rounds: int
    domain: Domain
    loss: Callable[[int, Floats], tuple[float, Floats]]
    constraints: Callable[[int, Floats], tuple[Floats, Floats]]


class Affine(NamedTuple):
    """A problem for COLD, as arrays: f_t(x) = c[t]·x + c0[t] and g_t(x) = A[t] x − b[t]. It runs compiled."""

    domain: Domain
    c: Floats  # T × d.
    c0: Floats  # T.
    A: Floats  # T × m × d.
    b: Floats  # T × m.

    @property
    def rounds(self) -> int:
        return len(self.c)

    def loss(self, t: int, x: Floats) -> tuple[float, Floats]:
        return self.c[t] @ x + self.c0[t], self.c[t]

    def constraints(self, t: int, x: Floats) -> tuple[Floats, Floats]:
        return self.A[t] @ x - self.b[t], self.A[t]


Problem: TypeAlias = Convex | Affine


def first_point(problem: Problem) -> Floats:
    """The allowed point nearest to doing nothing."""
    return problem.domain.project(np.zeros(len(problem.domain.low)))


def every_round(problem: Problem, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """f, f', g and g' at one point, with the round as their first axis."""
    if isinstance(problem, Affine):
        return problem.c @ x + problem.c0, problem.c, problem.A @ x - problem.b, problem.A
    rounds = ((*problem.loss(t, x), *problem.constraints(t, x)) for t in range(problem.rounds))
    f, df, g, dg = (np.array(part, float) for part in zip(*rounds, strict=True))
    return f, df, g, dg


def checked(problem: Problem) -> Problem:
    """The problem with its arrays as floats, once their shapes agree."""
    if not isinstance(problem, Convex | Affine):
        raise InputError(f"a problem is a Convex or an Affine, not {problem!r:.60}")
    domain = _checked_domain(problem.domain)
    T, d = check_count("rounds", problem.rounds), len(domain.low)
    if isinstance(problem, Affine):
        affine: Affine = _with_floats(problem)._replace(domain=domain)
        m = affine.b.shape[-1]
        if [part.shape for part in affine[1:]] != [(T, d), (T,), (T, m, d), (T, m)]:
            raise InputError(f"with {d} coordinates, c must be T × {d}; c0, T; A, T × m × {d}; and b, T × m")
        return affine
    problem = problem._replace(domain=domain)
    x = first_point(problem)
    if (found := _shapes(problem.loss(0, x))) != [(), (d,)]:
        raise InputError(
            f"loss must return a number and its gradient, of shapes () and ({d},), not {_listed(found)}"
        )
    found = _shapes(problem.constraints(0, x))
    if len(found) != 2 or len(found[0]) != 1 or found[1] != (*found[0], d):
        raise InputError(
            f"constraints must return m values and their gradients, of shapes (m,) and (m, {d}) "
            f"even if m is 1, not {_listed(found)}"
        )
    return problem


def _checked_domain(given: Domain) -> Domain:
    if not hasattr(given, "project"):
        raise InputError(
            f"the domain must be a Box(low, high), Ball, Simplex or Projection, not {given!r:.60}"
        )
    domain: Domain = _with_floats(given)
    if isinstance(domain, Ball | Simplex):
        check_number("the domain's radius or total", domain[1], above=True)
    if np.ndim(domain.low) != 1 or domain.low.shape != domain.high.shape or (domain.low > domain.high).any():
        raise InputError("the domain's low and high must be lists of one length, with low ≤ high")
    return domain


def _shapes(returned: Any) -> list[tuple[int, ...]]:
    return [np.shape(part) for part in (returned if isinstance(returned, tuple | list) else [returned])]


def _listed(shapes: list[tuple[int, ...]]) -> str:
    return " and ".join(map(str, shapes))


def _with_floats(parts: Any) -> Any:
    arrays = {
        name: np.ascontiguousarray(getattr(parts, name), float)
        for name, kind in type(parts).__annotations__.items()
        if kind is Floats
    }
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(f"every number in {type(parts).__name__} must be finite")
    return parts._replace(**arrays)


def compiles(problem: Problem) -> bool:
    return isinstance(problem, Affine) and isinstance(problem.domain, Box | Ball | Simplex)

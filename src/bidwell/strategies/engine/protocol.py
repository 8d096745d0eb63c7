"""What a strategy is, and how one piece of code calls any of them.

A user's strategy is a class with `bid` and `learn`, in plain Python or as a Numba jitclass. A built-in
one is a record and two steps, which Numba picks by the record's type, so that it can be cached.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Protocol, cast

import numba
import numpy as np
from numba.experimental.jitclass import _box
from numba.extending import overload

from bidwell.logs.log import Log
from bidwell.problem.auction import Auction, Result
from bidwell.problem.kernels import INLINED, OPTIONS, Function, Record, Records
from bidwell.problem.terms import Terms


class Strategy(Protocol):
    """A strategy of the user's own. `account` has the fields of `bidwell.problem.auction.ACCOUNT`."""

    def bid(self, account: Record, auction: Auction) -> float:
        """The bid, before the guard; 0 for none."""

    def learn(self, account: Record, auction: Auction, result: Result) -> None:
        """Hear how an auction ended. A strategy that does not learn may leave this out."""


class BuiltIn(ABC):
    """The settings of a built-in strategy: a frozen dataclass whose fields users can set."""

    @abstractmethod
    def start(self, terms: Terms) -> Records:
        """The state before the first auction, in a layout passed to `implement`."""


class _Steps(NamedTuple):
    bid: Callable[..., float]
    learn: Callable[..., None]
    study: Callable[..., None] | None
    revise: Callable[..., None] | None


_STEPS: dict[Any, _Steps] = {}


def implement(
    layout: np.dtype[Any],
    bid: Callable[..., float],
    learn: Callable[..., None],
    study: Callable[..., None] | None = None,
    revise: Callable[..., None] | None = None,
) -> None:
    """Name the steps for states of this layout. Each has the arguments of its namesake below."""
    steps = _Steps(bid, learn, study, revise)
    if _STEPS.setdefault(_record_type(layout), steps) != steps:
        raise TypeError("two strategies cannot share one layout of state")


_record_type = cache(numba.from_dtype)


def study(states: Any, account: Record, terms: Terms, history: Log) -> None:
    """Show a strategy earlier traffic. A user's strategy may have a method `study(history)`."""
    if not isinstance(states, np.ndarray):
        getattr(states[0], "study", lambda history: None)(history)
    elif step := _STEPS[_record_type(states.dtype)].study:
        step(states, account, terms, history)


def revise(states: Any, account: Record, auction: Auction, earlier: Result, result: Result) -> None:
    """Replace what a strategy heard of an auction, if it is one that can."""
    if isinstance(states, np.ndarray) and (step := _STEPS[_record_type(states.dtype)].revise):
        step(states, account, auction, earlier, result)


def propose(state: Any, account: Record, auction: Auction) -> float:
    return float(state.bid(account, auction))


def inform(state: Any, account: Record, auction: Auction, result: Result) -> None:
    if hasattr(state, "learn"):
        state.learn(account, auction, result)


@overload(propose, jit_options=INLINED, strict=False)  # type: ignore[untyped-decorator]
def _compile_propose(state: Any, account: Any, auction: Any) -> Callable[..., float]:
    if state in _STEPS:
        return _STEPS[state].bid
    return lambda state, account, auction: float(state.bid(account, auction))


@overload(inform, jit_options=INLINED, strict=False)  # type: ignore[untyped-decorator]
def _compile_inform(state: Any, account: Any, auction: Any, result: Any) -> Callable[..., None]:
    if state in _STEPS:
        return _STEPS[state].learn
    if "learn" in state.methods:
        return lambda state, account, auction, result: state.learn(account, auction, result)
    return lambda state, account, auction, result: None


def runner(function: Function, states: Any) -> Function:
    """The form of a kernel that can run `states[0]`: cached, compiled afresh, or interpreted."""
    if isinstance(states, np.ndarray):
        return function
    source = cast(Any, function).py_func
    return cast(Function, _uncached(source) if isinstance(states[0], _box.Box) else source)


def direct_call(function: Function, flights: Records, states: Any, *scalars: Any) -> Function:
    """A kernel compiled now for arguments of these types, and called without checking them again."""
    chosen: Any = runner(function, states)
    if not hasattr(chosen, "compile"):
        return cast(Function, chosen)
    return cast(Function, chosen.compile(tuple(map(_type_of, (flights, states, *scalars)))))


def _type_of(argument: Any) -> Any:
    # Numba takes milliseconds to describe a large record, which a thousand campaigns would feel.
    return _record_type(argument.dtype)[::1] if isinstance(argument, np.ndarray) else numba.typeof(argument)


@cache
def _uncached(source: Callable[..., Any]) -> Any:
    return numba.njit(**OPTIONS)(source)

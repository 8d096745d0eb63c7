"""What a strategy is, and how one piece of code calls any of them.

A built-in strategy is a record and two steps, which Numba picks by the record's type, so that it can be
cached. So is a user's class in plain Python (see `own`). A user's jitclass is compiled in afresh.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from numba.extending import overload

from bidwell.logs.log import Log
from bidwell.problem.auction import Account, Auction, Result
from bidwell.problem.kernels import INLINED, OPTIONS, Function, Record, Records, hot_step, step
from bidwell.problem.terms import Terms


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
    """Show a strategy earlier traffic."""
    if not isinstance(states, np.ndarray):
        getattr(states[0], "study", lambda history: None)(history)
    elif own_step := _STEPS[_record_type(states.dtype)].study:
        own_step(states, account, terms, history)


def revise(states: Any, account: Record, auction: Auction, earlier: Result, result: Result) -> None:
    """Replace what a strategy heard of an auction, if it is one that can."""
    if isinstance(states, np.ndarray) and (own_step := _STEPS[_record_type(states.dtype)].revise):
        own_step(states, account, auction, earlier, result)


def propose(state: Any, account: Record, auction: Auction) -> float:
    """The strategy's bid, before the guard."""
    raise TypeError("only a kernel can call this")


def inform(state: Any, account: Record, auction: Auction, result: Result) -> None:
    raise TypeError("only a kernel can call this")


@hot_step
def shown(account: Record) -> Account:
    """A copy for a user's strategy, which must not be able to change what the guard goes by."""
    a = account
    return Account(
        a.budget, a.min_roi, a.surplus, a.spend, a.reward, a.credited, a.held, a.wins, a.auctions, a.horizon
    )


@overload(propose, jit_options=INLINED, strict=False)  # type: ignore[untyped-decorator]
def _compile_propose(state: Any, account: Any, auction: Any) -> Callable[..., float]:
    if state in _STEPS:
        return _STEPS[state].bid
    return lambda state, account, auction: _jitclass_bid(state, account, auction)


@overload(inform, jit_options=INLINED, strict=False)  # type: ignore[untyped-decorator]
def _compile_inform(state: Any, account: Any, auction: Any, result: Any) -> Callable[..., None]:
    if state in _STEPS:
        return _STEPS[state].learn
    if "learn" in state.methods:
        return lambda state, account, auction, result: _jitclass_learn(state, account, auction, result)
    return lambda state, account, auction, result: None


@step
def _jitclass_bid(strategy: Any, account: Record, auction: Auction) -> float:
    return float(strategy.bid(shown(account), auction))


@step
def _jitclass_learn(strategy: Any, account: Record, auction: Auction, result: Result) -> None:
    strategy.learn(shown(account), auction, result)


def runner(function: Function, states: Any) -> Function:
    """The form of a kernel that can run `states[0]`: a jitclass cannot be cached."""
    return function if isinstance(states, np.ndarray) else cast(Function, _uncached(function))


def direct_call(function: Function, flights: Records, states: Any, *scalars: Any) -> Function:
    """A kernel compiled now for arguments of these types, and called without checking them again."""
    chosen: Any = runner(function, states)
    return cast(Function, chosen.compile(tuple(map(_type_of, (flights, states, *scalars)))))


def _type_of(argument: Any) -> Any:
    # Numba takes milliseconds to describe a large record, which a thousand campaigns would feel.
    return _record_type(argument.dtype)[::1] if isinstance(argument, np.ndarray) else numba.typeof(argument)


@cache
def _uncached(function: Any) -> Any:
    return numba.njit(**OPTIONS)(function.py_func)

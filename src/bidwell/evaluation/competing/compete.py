"""`compete`: strategies bid against each other for the same auctions."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bidwell.evaluation.competing.results import Competition, Entrant
from bidwell.evaluation.competing.selling import Rules
from bidwell.jit.kernels import Floats
from bidwell.problem.auction import MECHANISMS, checked_shares
from bidwell.problem.errors import LARGEST_AMOUNT, InputError, check_choice, check_number
from bidwell.problem.terms import FEEDBACKS, Terms
from bidwell.strategies.registry import StrategyLike, choose

MOST_BIDDERS = 2000

Setting = TypeVar("Setting")
ForEach: TypeAlias = Setting | Sequence[Setting] | Mapping[str, Setting]


def compete(
    strategies: "ForEach[StrategyLike]",
    values: ArrayLike | Mapping[str, ArrayLike],
    *,
    budgets: ForEach[float],
    min_roi: ForEach[float] = 0.0,
    max_bid: ForEach[float | None] = None,
    objective: ForEach[str] = "value",
    auction: str = "second",
    slots: Sequence[float] = (1.0,),
    reserve: float = 0.0,
    feedback: str = "censored",
) -> Competition:
    """Sell each row of `values`, which has a column for each bidder.

    `strategies`, `budgets`, `min_roi`, `max_bid` and `objective` are each one for all, or one for each
    bidder: in a list, or by name.
    `slots` are the shares of the value that each slot earns, and of its price that it costs. That price is
    the next bid down or the `reserve` if `auction` is "second", and the bid itself if it is "first".
    """
    table = _checked_values(values)
    auctions, count = table.shape
    check_choice("auction", auction, MECHANISMS)
    check_choice("feedback", feedback, FEEDBACKS)
    named = values if isinstance(values, Mapping) else getattr(values, "columns", None)
    labels = [f"bidder {i}" for i in range(count)] if named is None else list(map(str, named))
    if len(set(labels)) < count:
        raise InputError("each bidder needs a name of its own")
    entrants = []
    for label, strategy, budget, floor, cap, aim in zip(
        labels,
        _for_each("strategies", strategies, labels),
        _for_each("budgets", budgets, labels),
        _for_each("min_roi", min_roi, labels),
        _for_each("max_bid", max_bid, labels),
        _for_each("objective", objective, labels),
        strict=True,
    ):
        try:
            terms = Terms(
                budget=budget, min_roi=floor, max_bid=cap, objective=aim, auction=auction, horizon=auctions
            )
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
        entrants.append(Entrant(label, choose(strategy), terms))
    shares, reserve = np.array(checked_shares(slots)), check_number("reserve", reserve)
    return Competition(entrants, table, Rules(MECHANISMS[auction], shares, reserve, feedback == "full"))


def _for_each(name: str, given: Any, bidders: list[str]) -> list[Any]:
    if isinstance(given, Mapping):
        if odd := set(given) ^ set(bidders):
            raise InputError(
                f"{name} must name each bidder and no other, but differs in {min(map(str, odd))!r}"
            )
        return [given[bidder] for bidder in bidders]
    count = len(bidders)
    each = list(given) if isinstance(given, list | tuple) or np.ndim(given) else [given]
    if len(each) not in (1, count):
        raise InputError(f"{name}: give one for all, or one for each of the {count} bidders, not {len(each)}")
    return each * (count // len(each))


def _checked_values(values: Any) -> Floats:
    shape = "values must be numbers, with a row for each auction and a column for each bidder"
    try:
        if isinstance(values, Mapping):
            values = np.transpose(list(values.values()))
        table = np.array(values, np.float64, order="C")  # A copy, since the yardsticks read it later.
    except (TypeError, ValueError):
        raise InputError(shape) from None
    if table.ndim != 2 or not table.size:
        raise InputError(f"{shape}, not of shape {table.shape}")
    if table.shape[1] > MOST_BIDDERS:
        raise InputError(f"{shape}: at most {MOST_BIDDERS:,} bidders, not {table.shape[1]:,}")
    if not 0 <= table.min() <= table.max() <= LARGEST_AMOUNT:
        row, column = np.argwhere(~((table >= 0) & (table <= LARGEST_AMOUNT)))[0]
        check_number(f"values[{row}, {column}]", float(table[row, column]))
    return table

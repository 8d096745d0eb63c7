"""Logs of a bidder's own results, which only bound most prices.

A loss proves that the price was above the bid. A win proves that it was at most the bid, and reveals
it only at second price. A `Completion` draws each price left open between its bounds.
"""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from bidwell.logs.disk import pieces
from bidwell.logs.log import Log
from bidwell.problem.auction import PAYMENT_TOLERANCE
from bidwell.problem.errors import LARGEST_AMOUNT, InputError

UNBEATABLE = LARGEST_AMOUNT  # The upper bound of a price that no win has limited.
NO_RESULTS = (
    "has no price and no win (a log from shadow mode has none), so nothing tells what a bid would have won; "
    "give it as the history, or add a min_to_win or price column"
)


def has_results(log: Log) -> bool:
    if not len(log.won):
        return True
    return any((won == 1).any() or not np.isnan(price).all() for won, price in pieces(log.won, log.price))


def is_wins_only(log: Log) -> bool:
    """Whether the auctions that the bidder lost have evidently been left out."""
    return sum(int((won == 1).sum()) for (won,) in pieces(log.won)) > 0.99 * len(log)


def auction_rule(log: Log, stated: str | None) -> str:
    """The stated rule; or else first price, if nearly every logged win paid its whole bid."""
    billed = in_full = 0
    for bid, paid in pieces(log.bid, log.paid):
        billed += int(((paid > 0) & (bid > 0)).sum())
        in_full += int(((paid > 0) & (paid >= bid * (1 - PAYMENT_TOLERANCE))).sum())
    looks_first = billed >= 5 and in_full > 0.9 * billed
    if looks_first and stated == "second":
        raise InputError(
            f"{in_full:,} of the log's {billed:,} wins paid their whole bid, so these are first-price "
            "auctions, where the amount paid is not the price to beat; use --auction first"
        )
    return stated or ("first" if looks_first else "second")


class Completed(NamedTuple):
    log: Log
    alternatives: Callable[[int], Iterator[Log]] | None = None  # See `Completion`. None without gaps.


def completed(log: Log, auction: str) -> Completed:
    """One campaign's log with `lowest` and `highest`, and a price between them if it has any results."""
    if not len(log.won) or len(log.lowest):
        return Completed(log)
    bounded = partial(_bounded, auction=auction)
    if not has_results(log):
        return Completed(log.mapped(bounded))
    from bidwell.logs.completion import Completion  # SciPy takes a third of a second to load.

    completion = Completion(log, bounded, is_wins_only(log), auction == "first")
    return Completed(completion.likeliest(), completion.alternatives if completion.has_gaps else None)


def with_modelled_prices(log: Log, auction: str) -> Log:
    return completed(log, auction).log


def _bounded(log: Log, auction: str) -> Log:
    floor, won = log.floors(), log.won == 1
    # A payment of the whole bid says no more than the win does, in a log that mixes both rules.
    revealed = won & (auction == "second") & ~(log.paid >= log.bid)
    price = np.where(np.isnan(log.price) & revealed, log.paid, log.price)
    beaten = np.where((log.won == 0) & (log.bid > 0), log.bid * (1 + 1e-9), 0.0)
    enough = np.fmin(np.where(won, np.where(np.isnan(log.bid), log.paid, log.bid), np.nan), UNBEATABLE)
    lowest, highest = (
        np.maximum(np.where(np.isnan(price), bound, price), floor) for bound in (beaten, enough)
    )
    return dataclasses.replace(log, lowest=lowest, highest=highest)

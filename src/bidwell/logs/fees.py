"""A log in terms of what a win costs the buyer, fees included."""

import dataclasses
from typing import Any

import numpy as np

from bidwell.logs.log import Log, join
from bidwell.problem.errors import LARGEST_AMOUNT
from bidwell.problem.terms import Terms


def with_fees(log: Log, terms: Terms) -> Log:
    if not terms.has_fees:
        return log
    return join((_piece_with_fees(piece, terms) for piece in log.pieces()), spill=True)


def _piece_with_fees(log: Log, terms: Terms) -> Log:
    floor = log.floor if len(log.floor) else np.zeros(len(log))
    prices = {
        "price": log.price,
        "slot_prices": log.slot_prices,
        "floor": floor,
        "bid": log.bid,
        "lowest": log.lowest,
        "highest": log.highest,
    }
    costs: dict[str, Any] = {
        name: np.minimum(terms.cost_of(column), LARGEST_AMOUNT) for name, column in prices.items()
    }
    return dataclasses.replace(log, **costs, paid=np.where(log.won == 1, terms.cost_of(log.paid), log.paid))

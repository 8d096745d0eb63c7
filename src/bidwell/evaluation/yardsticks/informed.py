"""The informed bidder: it knows each auction's value and law of prices, but not the price itself.

It bids the b that maximises θ·v·G(b) − cost(b), behind the guard. In each budget period, θ is the one
that earns most in hindsight, so it loses nothing to pacing. Only a simulator can give it what it knows.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from bidwell.engine.clock import FlightState
from bidwell.engine.guard import book, guard
from bidwell.evaluation.yardsticks.periods import period_edges
from bidwell.flights.flight import Flight, Learning
from bidwell.jit.kernels import Floats, kernel
from bidwell.jit.records import Records
from bidwell.markets.random import UNWINNABLE, KnownMarket
from bidwell.oracles.log_grid import from_octaves, octaves
from bidwell.problem.auction import Mechanism, clear
from bidwell.problem.terms import Terms
from bidwell.strategies.registry import choose

QUANTILES = 400
# The table of best bids: by worth and by floor, each over the typical price, in steps to the octave.
WORTH_STEPS, WORTH_OCTAVES = 32, 16
FLOOR_STEPS, FLOOR_OCTAVES = 16, 6


class Informed(NamedTuple):
    reward: float
    spend: float
    wins: int


def informed_bidder(market: KnownMarket, terms: Terms, mechanism: Mechanism) -> Informed:
    log, flight = market.log, Flight(terms, choose("linear:multiplier=1"), Learning())
    table = _best_bids(market.law, mechanism.bid_share)
    floor = log.floor if len(log.floor) else np.zeros(len(log))
    columns = [np.array(column) for column in (log.value, log.price, floor, market.typical)]
    edges = period_edges(log, terms)
    for first, last in itertools.pairwise(edges):
        if first:
            flight.advance(float(log.time[first] if terms.timed else first))
        value, price, floor, typical = (column[first:last] for column in columns)
        if not value.any():
            continue

        def after(
            log_theta: float, rows: tuple[Floats, ...] = (value, price, floor, typical)
        ) -> Records[FlightState]:
            flights = flight.flights.copy()
            _play(flights, mechanism, table, 2**log_theta, *rows)
            return flights

        middle = float(np.log2(np.median(typical[value > 0] / value[value > 0])))
        for span in (24, 6, 1.5, 0.4, 0.1, 0.025):
            tried = middle + np.linspace(-span, span, 9)
            tried = np.minimum(tried, 0.0) if terms.surplus else tried
            middle = max(tried.tolist(), key=lambda log_theta: after(log_theta)[0].account.books.reward)
        _play(flight.flights, mechanism, table, 2**middle, value, price, floor, typical)
    books = flight.account.books
    return Informed(float(books.reward), float(books.spend), int(books.wins))


def _best_bids(law: Floats, bid_share: float) -> Floats:
    """For each worth and floor, the best bid above that floor; 0 where it is the floor itself."""
    winnable = law[law < UNWINNABLE]
    floors = np.array(
        [
            from_octaves(i / FLOOR_STEPS)
            for i in range(-FLOOR_OCTAVES * FLOOR_STEPS, FLOOR_OCTAVES * FLOOR_STEPS)
        ]
    )
    quantiles = np.quantile(winnable, np.sin(np.linspace(0, np.pi / 2, QUANTILES)) ** 2, method="higher")
    bids = np.unique(np.concatenate([np.maximum(quantiles, 1e-9) * (1 + 1e-9), floors]))
    below, soft = (np.searchsorted(law, share * bids, "right") for share in (1, bid_share))
    prices = np.append(0, np.cumsum(np.minimum(law, bids[-1])))
    chance, cost = below / len(law), (prices[below] - prices[soft] + soft * bid_share * bids) / len(law)
    worths = np.array(
        [
            from_octaves(i / WORTH_STEPS)
            for i in range(-WORTH_OCTAVES * WORTH_STEPS, WORTH_OCTAVES * WORTH_STEPS)
        ]
    )
    gain = worths[:, None] * chance - cost
    table = np.zeros((len(worths), len(floors) + 1))
    table[:, 0] = bids[gain.argmax(axis=1)]
    for i, at_floor in enumerate(np.searchsorted(bids, floors)):
        best = gain[:, at_floor:].argmax(axis=1)
        table[:, i + 1] = np.where(best > 0, bids[at_floor + best], 0.0)
    return table


@kernel
def _play(
    flights: Records[FlightState],
    mechanism: Mechanism,
    table: Floats,
    theta: float,
    value: Floats,
    price: Floats,
    floor: Floats,
    typical: Floats,
) -> None:
    account = flights[0].account
    for i in range(len(value)):
        bid = theta * value[i]
        if mechanism.bid_share > 0 and bid >= floor[i]:
            row = round((octaves(bid / typical[i]) + WORTH_OCTAVES) * WORTH_STEPS)
            column = math.ceil((octaves(floor[i] / typical[i]) + FLOOR_OCTAVES) * FLOOR_STEPS) + 1
            best = table[min(max(row, 0), len(table) - 1), min(max(column, 0), table.shape[1] - 1)]
            bid = min(max(best * typical[i], floor[i]), bid)
        share, paid = clear(mechanism, guard(account, value[i], bid)[0], price[i])
        book(account, value[i], value[i], paid, share > 0)

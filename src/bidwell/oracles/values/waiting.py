"""Wins whose outcome may still come, and how long it takes to.

Each win draws a quantile of the delay, and is learned from when that share of outcomes would have arrived.
So wins and outcomes reach the model in step, and a young win is not taken for a failure.
"""

from typing import Annotated

import numpy as np

from bidwell.jit.kernels import Floats, Index, hot_step, step
from bidwell.jit.records import Record, Records
from bidwell.oracles.market.conversions import COHORTS, DELAY_EDGES, DELAYS, Conversions
from bidwell.problem.features import Features

ROOM = 1 << 14


class Entry(Record):
    """A win, or an outcome."""

    won_at: float
    quantile: float
    weight: float  # How many wins it stands for.
    base: float  # The value before the features' factor,
    score: float  # and with it, as it was bid.
    outcome: float  # 0 for a win.
    features: Features


class Waiting(Record):
    count: int
    seed: int
    entries: Annotated[Records[Entry], ROOM]


@hot_step
def draw(waiting: Waiting) -> float:
    """Uniform on [0, 1), by Knuth's linear congruential generator."""
    waiting.seed = waiting.seed * 6364136223846793005 + 1442695040888963407
    return ((waiting.seed >> 24) & 0xFFFFFFFFFF) / 2.0**40


@hot_step
def add(
    waiting: Waiting, features: Features, won_at: float, base: float, score: float, outcome: float
) -> None:
    entry = waiting.entries[waiting.count]
    waiting.count += 1
    entry.won_at, entry.quantile, entry.weight = won_at, draw(waiting), 1.0
    entry.base, entry.score, entry.outcome = base, score, outcome
    entry.features.count = features.count
    for i in range(Index(features.count)):
        entry.features.tokens[i] = features.tokens[i]


@step
def drop_learned(waiting: Waiting) -> None:
    """Drop the entries of weight 0. Then, while over half the room is taken, let fewer stand for all."""
    least = 1.0
    while least == 1 or waiting.count > ROOM // 2:
        kept = 0
        for i in range(waiting.count):
            entry = waiting.entries[i]
            if entry.weight >= least or (entry.weight and entry.weight > least * draw(waiting)):
                entry.weight = max(entry.weight, least)
                if kept < i:
                    waiting.entries[kept] = entry  # type: ignore[index]
                kept += 1
        waiting.count, least = kept, 2 * least


@step
def arrived_shares(conversions: Conversions, now: float) -> Floats:
    """The share of outcomes that has arrived by each of `DELAY_EDGES`.

    Unless delays were stated, this is Lynden-Bell's estimate for truncated data: of the outcomes that come
    by a bin's end, the share that come within it, among the wins old enough to have reached it.
    """
    shares = np.zeros(DELAYS + 1)
    for d in range(DELAYS):
        shares[d + 1] = shares[d] + conversions.known_delays[d]
    if shares[DELAYS] > 0:
        return shares
    within, by_end = np.zeros(DELAYS), np.zeros(DELAYS)
    for j in range(COHORTS):
        age, total = (now - conversions.origin - j * conversions.width) / conversions.delay_unit, 0.0
        for d in range(DELAYS):
            if age < DELAY_EDGES[d]:
                break
            total += conversions.reported[j, d]
            within[d] += conversions.reported[j, d]
            by_end[d] += total
    shares[DELAYS] = conversions.count > 0
    for d in range(DELAYS - 1, -1, -1):
        shares[d] = shares[d + 1] * (1 - within[d] / by_end[d] if by_end[d] else 1.0)
    return shares


@hot_step
def share_at(shares: Floats, age: float) -> float:
    """`age` is in the unit of `DELAY_EDGES`."""
    d = 0
    while d < DELAYS - 1 and age >= DELAY_EDGES[d + 1]:
        d += 1
    part = min((age - DELAY_EDGES[d]) / (DELAY_EDGES[d + 1] - DELAY_EDGES[d]), 1.0)
    return float(shares[d] + part * (shares[d + 1] - shares[d]))

"""What a replay learned of values: whether they were borne out, and which features made the difference."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bidwell.engine.valuing import Valuer
from bidwell.jit.kernels import Floats, hot_step, kernel
from bidwell.jit.records import Records
from bidwell.logs.disk import sample
from bidwell.logs.log import Log
from bidwell.oracles.log_grid import log_bin
from bidwell.oracles.values.learner import log_odds
from bidwell.oracles.values.model import look_up, relative_size
from bidwell.problem.features import VALUE_BITS

BIN_BITS, BINS = 3, 1024  # Values are tallied in 8 bins to the octave, 64 octaves either side of 1.
MOST_BANDS, OUTCOMES_IN_BAND = 8, 25
EXAMINED_ROWS = 5000
NAMED_SHARE = 0.005  # A value is named only if this share of auctions has it.


@dataclass(frozen=True)
class Band:
    """Wins of similar credited value."""

    wins: int
    credited: float
    realised: float
    realised_error: float  # Its standard error.


@dataclass(frozen=True)
class Level:
    value: str
    factor: float  # Over that of the feature's average auction.


@dataclass(frozen=True)
class FeatureEffect:
    name: str
    spread: float  # The standard deviation, over auctions, of what it adds to the log of a value.
    best: Level | None  # Among its common values.
    worst: Level | None


@dataclass(frozen=True)
class Learned:
    calibration: tuple[Band, ...]  # From the lowest values up.
    features: tuple[FeatureEffect, ...]  # The largest spread first.


def new_tally() -> Floats:
    return np.zeros((BINS, 4))


@hot_step
def tally_win(tally: Floats, credited: float, outcome: float) -> None:
    place = min(max(log_bin(credited, BIN_BITS) + BINS // 2, 0), BINS - 1)
    tally[place, 0] += 1
    tally[place, 1] += credited
    tally[place, 2] += outcome
    tally[place, 3] += outcome * outcome


def what_was_learned(valuers: Records[Valuer], tally: Floats, log: Log) -> Learned:
    if valuers[0].learner.model.outcome.events + valuers[0].learner.model.click.events < OUTCOMES_IN_BAND:
        return Learned((), ())  # Too little to tell.
    labels = log.reading.labels if log.reading else {}
    effects = _effects(valuers, sample(log.features, EXAMINED_ROWS), labels) if labels else []
    return Learned(_bands(tally), tuple(sorted(effects, key=lambda effect: -effect.spread)))


def _bands(tally: Floats) -> tuple[Band, ...]:
    """The bins, joined into bands of about equal credit."""
    _, credited, realised, squares = tally.sum(axis=0)
    if not (credited and squares):
        return ()
    count = np.clip(realised**2 / squares // OUTCOMES_IN_BAND, 1, MOST_BANDS)
    band = (count * (tally[:, 1].cumsum() - tally[:, 1] / 2) / credited).clip(max=count - 1).astype(int)
    sums = np.column_stack([np.bincount(band, column) for column in tally.T]).tolist()
    return tuple(Band(int(wins), given, got, math.sqrt(sq)) for wins, given, got, sq in sums if wins)


def _effects(
    valuers: Records[Valuer], rows: NDArray[np.uint32], labels: Mapping[int, tuple[str, str]]
) -> list[FeatureEffect]:
    tokens, places, counts = np.unique(rows, return_inverse=True, return_counts=True)
    log_factors = _log_factors(valuers, tokens)
    effects = []
    for field, name in {token >> VALUE_BITS: name for token, (name, _) in labels.items()}.items():
        own = tokens >> VALUE_BITS == field
        by_auction = (log_factors * own)[places.reshape(rows.shape)].sum(axis=1)
        if not by_auction.std():
            continue
        usual = np.average(log_factors[own], weights=counts[own])
        levels = [
            Level(labels[tokens[i]][1], math.exp(log_factors[i] - usual))
            for i in np.flatnonzero(own & (counts >= NAMED_SHARE * len(rows)))
            if tokens[i] in labels
        ]
        ends = (pick(levels, key=lambda level: level.factor, default=None) for pick in (max, min))
        effects.append(FeatureEffect(name, float(by_auction.std()), *ends))
    return effects


@kernel
def _log_factors(valuers: Records[Valuer], tokens: NDArray[np.uint32]) -> Floats:
    learner, log_factors = valuers[0].learner, np.empty(len(tokens))
    for i in range(len(tokens)):
        look_up(learner.model, tokens[i : i + 1])
        log_factors[i] = log_odds(learner)[0] + math.log(relative_size(learner.model))
    return log_factors

"""Values learned from a flight's own wins.

    score = base × the features' factor,    credited value = score × calibration

The base is the value given, or else a fixed unit. Strategies rank auctions by score, which keeps its scale
while the level of values is still being found. The calibration is outcomes over the scores of wins as they
were bid, before the model had seen their results. So whatever optimism won an auction is not credited.

Every win is learned as a failure, and every outcome as a success besides. The model's odds are then
outcomes per win, and an outcome need not be matched with its win.
"""

import math

import numpy as np

from bidwell.engine.clock import CLOSING_SHARE, MARGIN_DEVIATIONS, FlightState, tick
from bidwell.jit.kernels import Floats, hot_step
from bidwell.jit.records import Record
from bidwell.jit.subroutines import subroutine
from bidwell.oracles.market.conversions import conversion_size, unreported_error
from bidwell.oracles.values.model import (
    ValueWeights,
    learn_chance,
    learn_size,
    refresh,
    refresh_is_due,
    relative_size,
    summed,
)
from bidwell.oracles.values.waiting import ROOM, Waiting, add, arrived_shares, draw, drop_learned, share_at
from bidwell.problem.features import Features

NOT_GIVEN = -1.0  # In place of a value.
OPTIMISM = 0.5  # Standard errors added to the log of a score, so that what is little known gets tried.
LARGEST_LOG_FACTOR = 6.0
LEVEL_MEMORY = 500.0  # Outcomes.
OFFSET_MEMORY = 100.0  # Shorter, or the weights would take up a change in the level that they all share.
# Until outcomes tell, wins are taken to return this many times what the floor asks of their cost.
OPENING_RETURN, OPENING_OUTCOMES = 2.0, 60.0
STAKED_SHARE, MOST_STAKED_PERIODS = 0.1, 3.0  # Of the budget, a floor lets it spend this on that belief.


class Valuer(Record):
    unit: float  # The base where no value is given; 0 until that happens.
    latest_base: float
    blind: bool  # Whether to give all auctions one value.
    scores_won: float
    scores_waiting: float
    # Fading sums over what has been learned from:
    scores: float
    outcome_value: float
    odds: float  # The scores, without their optimism or size,
    featured_outcomes: float  # and the count of outcomes that came with features.
    model: ValueWeights
    waiting: Waiting


@hot_step
def appraise(valuer: Valuer, flight: FlightState, given: float) -> tuple[float, float]:
    """The base and the score of the request in hand."""
    account = flight.account
    base = valuer.unit if given == NOT_GIVEN else given
    if valuer.unit and given != NOT_GIVEN:
        base /= account.forecast.calibration
    if not valuer.model.outcomes:
        return base, base
    s, v = summed(valuer.model.chance, account.features)
    optimism = OPTIMISM * math.sqrt(v) if given == NOT_GIVEN else 0.0
    factor = math.exp(min(max(s + optimism, -LARGEST_LOG_FACTOR), LARGEST_LOG_FACTOR))
    return base, base * factor * relative_size(valuer.model, account.features)


@hot_step
def stake_left(valuer: Valuer, flight: FlightState) -> float:
    """The most that may still be bid before any outcome has shown that wins are worth something."""
    account = flight.account
    if not valuer.unit or not account.terms.hurdle or flight.conversions.count:
        return math.inf
    return max(_stake(flight) - account.books.spend - account.books.held, 0.0)


@hot_step
def _stake(flight: FlightState) -> float:
    period = flight.period
    periods = max((flight.end - flight.start) / (period.end - period.start), 1.0)
    budget = flight.account.terms.budget - period.earlier_spend
    return budget * min(STAKED_SHARE * periods, MOST_STAKED_PERIODS)


@hot_step
def note_win(
    valuer: Valuer, flight: FlightState, time: float, base: float, score: float, value: float
) -> None:
    """Follow up a win that was booked at its score. Its reward is `value`: as given, or else as credited."""
    flight.account.books.reward += value - score
    if not valuer.unit:  # Conversions are to be compared with scores, which the calibration multiplies.
        flight.clock.value_won += value - score
    valuer.scores_won += score
    note(valuer, flight, time, base, score, 0.0)
    if valuer.unit and not valuer.outcome_value:  # The opening guess follows the prices paid.
        set_level(valuer, flight)


@hot_step
def note(
    valuer: Valuer, flight: FlightState, won_at: float, base: float, score: float, outcome: float
) -> None:
    """Keep a win or an outcome, with the features in hand, until it is time to learn from it."""
    if base > 0:
        valuer.latest_base = base
        add(valuer.waiting, flight.account.features, won_at, base, score, outcome)
        if valuer.waiting.count == ROOM:
            learn_what_is_due(valuer, flight, max(won_at, flight.clock.time), False)


@hot_step
def tick_and_learn(valuer: Valuer, flight: FlightState, time: float) -> None:
    tick(flight, time)
    learn_what_is_due(valuer, flight, flight.clock.time, False)
    if valuer.unit:
        set_level(valuer, flight)


@subroutine
def learn_what_is_due(valuer: Valuer, flight: FlightState, now: float, everything: bool) -> None:
    waiting, conversions = valuer.waiting, flight.conversions
    shares, due, count = arrived_shares(conversions, now), np.empty(waiting.count, np.int64), 0
    valuer.scores_waiting = outcomes = 0.0
    for i in range(waiting.count):
        entry = waiting.entries[i]
        age = (now - entry.won_at) / conversions.delay_unit
        if _is_excluded(flight.excluded[: flight.excluded_count], entry.won_at):
            entry.weight = 0.0
        elif everything or entry.outcome or entry.quantile < share_at(shares, age):
            place = int(draw(waiting) * (count + 1))  # Shuffled, or a run of outcomes would overshoot.
            due[count] = due[place]
            due[place] = i
            count += 1
            outcomes += entry.outcome > 0
        else:
            valuer.scores_waiting += entry.weight * entry.score

    keep = math.exp(-outcomes / LEVEL_MEMORY)
    valuer.scores *= keep
    valuer.outcome_value *= keep
    keep = math.exp(-outcomes / OFFSET_MEMORY)
    valuer.odds *= keep
    valuer.featured_outcomes *= keep
    for i in due[:count]:
        entry = waiting.entries[i]
        valuer.scores += entry.weight * entry.score
        valuer.outcome_value += entry.outcome
        if _teaches(valuer, entry.features) and entry.outcome:
            valuer.featured_outcomes += 1
        elif _teaches(valuer, entry.features):
            valuer.odds += (
                entry.weight * entry.base * math.exp(summed(valuer.model.chance, entry.features)[0])
            )
    for i in due[:count]:
        entry, model = waiting.entries[i], valuer.model
        if _teaches(valuer, entry.features) and valuer.featured_outcomes and valuer.odds:
            offset = math.log(entry.base * valuer.featured_outcomes / valuer.odds)
            learn_chance(
                model, entry.features, offset, 1 / (1 + model.outcomes), entry.outcome > 0, entry.weight
            )
            if entry.outcome and valuer.unit:  # A given value may allow for size already.
                learn_size(model, entry.features, entry.outcome, 1.0)
            if refresh_is_due(model):
                refresh(model)
        entry.weight = 0.0
    drop_learned(waiting)


@hot_step
def _teaches(valuer: Valuer, features: Features) -> bool:
    return features.count > 0 and not valuer.blind


@hot_step
def _is_excluded(ranges: Floats, time: float) -> bool:
    excluded = False
    for i in range(len(ranges)):
        excluded |= ranges[i, 0] <= time < ranges[i, 1]
    return excluded


@subroutine
def set_level(valuer: Valuer, flight: FlightState) -> None:
    """Set the calibration where no values are given, and the credit that outcomes do not bear out."""
    account, conversions, books = flight.account, flight.conversions, flight.account.books
    level = measured = valuer.outcome_value / valuer.scores if valuer.scores else 0.0
    # Before the first win nothing is known of prices, and any up to a hundredth of the budget may be tried.
    cost = books.spend + account.terms.budget / 100 / (1 + books.wins) ** 2
    opening = OPENING_RETURN * (account.terms.hurdle or 1.0) * cost / (valuer.scores_won + valuer.unit)
    if not measured:
        level = opening
    elif account.terms.hurdle and conversions.count:  # An unlucky start must not end the flight.
        believed = min(OPENING_OUTCOMES * conversion_size(conversions), account.terms.hurdle * _stake(flight))
        level = max((valuer.outcome_value + believed) / (valuer.scores + believed / opening), measured)
    account.forecast.calibration = max(level, 1e-100)
    if flight.learns_outcomes:
        expected = measured * valuer.scores_waiting
        projected = conversions.realised + expected
        error = unreported_error(conversions, expected + CLOSING_SHARE * projected) if projected else 0.0
        credited_value = books.credited + account.terms.surplus * books.spend
        account.forecast.credit_in_doubt = credited_value - projected + MARGIN_DEVIATIONS * error

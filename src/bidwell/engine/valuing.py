"""Values learned from a flight's own wins.

    score = base × the features' factor,    credited value = score × calibration

The base is the value given, or else a fixed unit. Strategies rank auctions by score, which keeps its scale
while the level of values is still being found. The calibration is outcomes over the scores of wins as they
were bid, before the model had seen their results. So whatever optimism won an auction is not credited.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.engine.account import highest_hurdle
from bidwell.engine.clock import FlightState, doubt_credit, is_excluded, tick
from bidwell.engine.opening import guessed_value, trim_guess
from bidwell.jit.kernels import hot_step, step
from bidwell.jit.records import SCRATCH, Record
from bidwell.jit.subroutines import subroutine
from bidwell.oracles.market.conversions import conversion_size
from bidwell.oracles.values.delays import arrived_shares, share_at
from bidwell.oracles.values.learner import ValueLearner, log_odds, study
from bidwell.oracles.values.lessons import Lessons, add, add_copy, draw, fullness, thin_out, tokens_of
from bidwell.oracles.values.model import look_up, relative_size

NOT_GIVEN = -1.0  # In place of a value.
OPTIMISM = 0.5  # Standard errors added to the log of a score, so that what is little known gets tried.
OPTIMISM_MEMORY = 1000  # Requests.
LARGEST_LOG_FACTOR = 6.0
LEVEL_MEMORY = 500.0  # Outcomes.
CROWDED = 0.75  # Once this share of the room for waiting is taken, the clock ticks early.
OPENING_OUTCOMES = 60.0  # The most that the opening guess stands for.
# Before any outcome it may spend this share of the budget, and no more than so many periods' budgets.
STAKED_SHARE, MOST_STAKED_PERIODS = 0.1, 3.0
# That grows by this share over the flight, in case tracking is mended. With no floor to say how many
# outcomes to expect, they may merely be rare or late.
TRICKLE, TRICKLE_WITHOUT_FLOOR = 0.04, 0.25


class Valuer(Record):
    unit: float  # The base where no value is given; 0 until that happens.
    latest_base: float
    blind: bool  # Whether to give all auctions one value.
    hears_clicks: bool
    peers_convert: bool  # Whether another bidder for the campaign has told of an outcome.
    scores_won: float
    scores_waiting: float
    guessed_credit: float  # That of the wins before any outcome, until it is restated.
    appraised: int
    usual_optimism: float
    sure_score: float  # That of a win which is certain of an outcome.
    # Fading sums over what has been learned from:
    wins: float
    outcomes: float
    scores: float
    outcome_value: float
    learner: ValueLearner
    waiting: Lessons
    for_peers: Annotated[Lessons, SCRATCH]  # It has no room until they ask.


@hot_step
def appraise(valuer: Valuer, flight: FlightState, given: float) -> tuple[float, float]:
    """The base and the score of the request in hand."""
    account, model = flight.account, valuer.learner.model
    base = valuer.unit if given == NOT_GIVEN else given
    if valuer.unit and given != NOT_GIVEN:
        base /= account.forecast.calibration
    if valuer.blind:
        return base, base
    look_up(model, account.features.tokens[: account.features.count])
    s, v = log_odds(valuer.learner)
    optimism = OPTIMISM * math.sqrt(v) if valuer.unit else 0.0
    # Less its mean, or all scores would fall as the model grows sure, and the calibration would lag.
    valuer.appraised += 1
    valuer.usual_optimism += (optimism - valuer.usual_optimism) / min(valuer.appraised, OPTIMISM_MEMORY)
    s += optimism - valuer.usual_optimism
    factor = math.exp(min(max(s, -LARGEST_LOG_FACTOR), LARGEST_LOG_FACTOR))
    # A sum of weights overshoots where many telling features meet.
    score = min(base * factor, max(base, valuer.sure_score or math.inf))
    return base, score * relative_size(model)


@hot_step
def stake_left(valuer: Valuer, flight: FlightState) -> float:
    """The most that may still be bid before any outcome has shown that wins are worth something."""
    account = flight.account
    if not valuer.unit or _has_converted(valuer, flight):
        return math.inf
    return max(_stake(flight) - account.books.spend - account.books.held, 0.0)


@hot_step
def group_stake_left(valuer: Valuer, group: FlightState) -> float:
    """The same under a floor that it shares. Without one, each member's own stake is enough."""
    return stake_left(valuer, group) if group.account.terms.hurdle else math.inf


@hot_step
def _has_converted(valuer: Valuer, flight: FlightState) -> bool:
    return flight.conversions.count > 0 or valuer.peers_convert


@hot_step
def _stake(flight: FlightState) -> float:
    period, terms = flight.period, flight.account.terms
    trickle = TRICKLE if highest_hurdle(flight.account) else TRICKLE_WITHOUT_FLOOR
    periods = max((flight.end - flight.start) / (period.end - period.start), 1.0)
    budget = terms.budget - period.earlier_spend
    elapsed = (flight.clock.time - flight.start) / (flight.end - flight.start)
    return budget * (min(STAKED_SHARE * periods, MOST_STAKED_PERIODS) + trickle * periods * elapsed)


@hot_step
def note_win(
    valuer: Valuer, flight: FlightState, time: float, base: float, score: float, value: float
) -> None:
    """Follow up a win that was booked at its score. Its reward is `value`: as given, or else as credited."""
    flight.account.books.reward += value - score
    if not valuer.unit:  # Conversions are to be compared with scores, which the calibration multiplies.
        flight.clock.value_won += value - score
    valuer.scores_won += score
    note(valuer, flight, time, base, score, 0.0, False)
    if valuer.hears_clicks:
        note(valuer, flight, time, base, 0.0, 0.0, True)
    if valuer.unit and not valuer.outcome_value:  # The opening guess follows the prices paid.
        valuer.guessed_credit += trim_guess(flight.account, value, valuer.guessed_credit)
        set_level(valuer, flight)


@hot_step
def note_click(valuer: Valuer, flight: FlightState, won_at: float, base: float) -> None:
    if valuer.unit and not valuer.blind:  # A given value allows for clicks already.
        valuer.hears_clicks = True
        note(valuer, flight, won_at, base, 0.0, 1.0, True)


@hot_step
def note(
    valuer: Valuer,
    flight: FlightState,
    won_at: float,
    base: float,
    score: float,
    size: float,
    of_clicks: bool,
) -> None:
    """Keep a win or an event, with the features in hand, until it is time to learn from it."""
    features, waiting = flight.account.features, valuer.waiting
    if base == NOT_GIVEN:
        base = valuer.unit or valuer.latest_base
    if base > 0:
        valuer.latest_base = base
        lesson = add(waiting, features.tokens[: 0 if valuer.blind else features.count])
        lesson.won_at = won_at
        lesson.base = base
        lesson.score = score
        lesson.size = size
        lesson.quantile = draw(waiting)
        lesson.weight = 1.0
        lesson.of_clicks = of_clicks
        if fullness(waiting) >= 1:
            learn_what_is_due(valuer, flight, max(won_at, flight.clock.time), False)
        elif fullness(waiting) >= CROWDED:
            flight.clock.next_auctions = 0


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
    valuer.scores_waiting = 0.0
    for i in range(waiting.count):
        lesson = waiting.entries[i]
        age = (now - lesson.won_at) / conversions.delay_unit
        if is_excluded(flight, lesson.won_at):
            lesson.weight = 0.0
        elif everything or lesson.size or lesson.of_clicks or lesson.quantile < share_at(shares, age):
            place = int(draw(waiting) * (count + 1))  # Shuffled, or a run of outcomes would overshoot.
            due[count] = due[place]
            due[place] = i
            count += 1
        else:
            valuer.scores_waiting += lesson.weight * lesson.score
    learn_lessons(valuer, waiting, due[:count])
    for i in due[:count]:
        lesson = waiting.entries[i]
        if valuer.for_peers.room:
            add_copy(valuer.for_peers, lesson, tokens_of(waiting, lesson))
            if fullness(valuer.for_peers) >= 1:
                thin_out(valuer.for_peers)
        lesson.weight = 0.0
    thin_out(waiting)


@step
def learn_lessons(valuer: Valuer, lessons: Lessons, chosen: NDArray[np.int64]) -> None:
    """Learn both the level of values and the features' factors."""
    wins = outcomes = scores = outcome_value = 0.0
    for i in chosen:
        lesson = lessons.entries[i]
        if not lesson.of_clicks:
            wins += lesson.weight * (lesson.size == 0)
            outcomes += lesson.weight * (lesson.size > 0)
            scores += lesson.weight * lesson.score
            outcome_value += lesson.weight * lesson.size
    keep = math.exp(-outcomes / LEVEL_MEMORY)
    valuer.wins = keep * valuer.wins + wins
    valuer.outcomes = keep * valuer.outcomes + outcomes
    valuer.scores = keep * valuer.scores + scores
    valuer.outcome_value = keep * valuer.outcome_value + outcome_value
    if valuer.wins and valuer.outcomes:
        # Where a win often has several outcomes, twice their mean is allowed.
        valuer.sure_score = valuer.scores * max(1 / valuer.outcomes, 2 / valuer.wins)
    study(valuer.learner, lessons, chosen, valuer.unit > 0)  # A given value may allow for size already.


@subroutine
def set_level(valuer: Valuer, flight: FlightState) -> None:
    """Set the calibration where no values are given, and the credit that outcomes do not bear out."""
    account, conversions, books = flight.account, flight.conversions, flight.account.books
    hurdle = highest_hurdle(account)
    level = measured = valuer.outcome_value / valuer.scores if valuer.scores else 0.0
    opening = guessed_value(account, measured > 0) * (books.wins + 1) / (valuer.scores_won + valuer.unit)
    if not measured:
        level = opening
    elif hurdle and _has_converted(valuer, flight):  # An unlucky start must not end the flight.
        size = conversion_size(conversions) if conversions.count else valuer.outcome_value / valuer.outcomes
        believed = min(OPENING_OUTCOMES * size, hurdle * _stake(flight))
        believed *= math.exp(-valuer.outcomes / OPENING_OUTCOMES)  # Or it would add to every later credit.
        level = max((valuer.outcome_value + believed) / (valuer.scores + believed / opening), measured)
    account.forecast.calibration = max(level, 1e-100)
    if measured and valuer.guessed_credit:
        if not hurdle:
            _restate(flight, valuer.guessed_credit, measured * valuer.scores_won)
        valuer.guessed_credit = 0.0
    if flight.learns_outcomes:
        doubt_credit(flight, measured * valuer.scores_waiting)


@hot_step
def _restate(flight: FlightState, guessed: float, measured: float) -> None:
    """With no floor to go by, a guess may be out by any factor. No promise rests on it, so it is replaced."""
    flight.account.books.credited += measured - guessed
    flight.account.books.reward += measured - guessed
    flight.clock.value_won += measured - guessed
    for cohort in range(len(flight.conversions.predicted)):
        flight.conversions.predicted[cohort] *= measured / guessed

"""A flight's learned values: starting them, and warming them up from a history."""

import dataclasses
import math

import numpy as np

from bidwell.engine.account import highest_hurdle
from bidwell.engine.clock import FlightState
from bidwell.engine.requests import RequestColumns, columns_of, load_features
from bidwell.engine.valuing import (
    NOT_GIVEN,
    Valuer,
    appraise,
    learn_what_is_due,
    note,
    note_click,
    set_level,
)
from bidwell.jit.kernels import Floats, kernel
from bidwell.jit.records import Records, new
from bidwell.logs.log import Log
from bidwell.oracles.values.learner import forget_offsets, start_learner
from bidwell.oracles.values.lessons import ROOM
from bidwell.oracles.values.model import CHANCE_PRIOR

CORRECTION_PRIOR = 0.01  # Given values are trusted to a tenth for each feature, until outcomes say otherwise.
# The first bid is small beside the budget, and beside what an outcome of 1 may cost. Bids climb from there.
BIDS_IN_BUDGET, BIDS_IN_OUTCOME = 1e4, 1e3
STUDIED_TOGETHER = 250  # Rows of a history. More would take memory that a quiet campaign never needs.


def new_valuer(blind: bool = False) -> Records[Valuer]:
    valuers = new(Valuer, blind=blind)
    valuers[0].waiting.room = ROOM
    start_learner(valuers[0].learner, CORRECTION_PRIOR)
    return valuers


def do_without_values(valuer: Valuer, flight: FlightState) -> None:
    """From now on the valuer sets the level of values too."""
    terms = flight.account.terms
    hurdle = highest_hurdle(flight.account)
    first_bid = min(terms.budget / BIDS_IN_BUDGET, 1 / hurdle / BIDS_IN_OUTCOME if hurdle else math.inf)
    valuer.unit = valuer.latest_base or first_bid * max(hurdle, 1.0)
    start_learner(valuer.learner, CHANCE_PRIOR)
    set_level(valuer, flight)


def warm_up(valuers: Records[Valuer], flights: Records[FlightState], history: Log) -> Log:
    """Learn from a history's outcomes, and return it with scores for values."""
    given = history.value if history.valued else np.full(len(history), NOT_GIVEN)
    outcome, click = (_of_wins(history, column) for column in (history.outcome, history.click))
    scores = _study(valuers, flights, np.array(given), outcome, click, columns_of(history))
    return dataclasses.replace(history, value=scores)


def _of_wins(history: Log, column: Floats) -> Floats:
    """NaN where an auction was lost, and so shows no result."""
    return np.where(history.won == 1, column, np.nan) if len(history.won) and len(column) else column.copy()


@kernel
def _study(
    valuers: Records[Valuer],
    flights: Records[FlightState],
    given: Floats,
    outcome: Floats,
    click: Floats,
    columns: RequestColumns,
) -> Floats:
    valuer, flight, scores = valuers[0], flights[0], np.empty(len(given))
    for i in range(len(given)):
        load_features(flight.account, columns, i)
        base, score = appraise(valuer, flight, given[i])
        if outcome[i] >= 0:
            note(valuer, flight, -np.inf, base, score, 0.0, False)
        if outcome[i] > 0:
            note(valuer, flight, -np.inf, base, 0.0, outcome[i], False)
        if len(click) and click[i] >= 0:
            note(valuer, flight, -np.inf, base, 0.0, 0.0, True)
        if len(click) and click[i] > 0:
            note_click(valuer, flight, -np.inf, base)
        if (len(given) - 1 - i) % STUDIED_TOGETHER == 0:
            learn_what_is_due(valuer, flight, flight.start, True)
    # The flight's events may come without their features, and its clicks not at all.
    forget_offsets(valuer.learner)
    valuer.hears_clicks = False
    for i in range(len(given)):
        load_features(flight.account, columns, i)
        scores[i] = appraise(valuer, flight, given[i])[1]
    valuer.appraised = 0  # Its requests may have other features than the history had.
    return scores

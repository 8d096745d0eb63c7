"""What a flight is told before it begins: earlier traffic, and how late conversions come."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from bidwell.engine.clock import FlightState, tick
from bidwell.engine.protocol import study
from bidwell.jit.kernels import Floats
from bidwell.jit.records import Record, Records
from bidwell.logs.log import Log
from bidwell.oracles.market.conversions import DELAY_EDGES, DELAYS, PRIOR_CONVERSIONS, Conversions
from bidwell.oracles.market.traffic import study_traffic
from bidwell.problem.errors import InputError, check_number
from bidwell.problem.terms import Terms

MOST_PRIOR_CONVERSIONS = 100  # The past counts for no more, since the predictions may have changed.


def learn_from_history(flight: FlightState, states: Records[Record], terms: Terms, history: Log) -> None:
    ranges = flight.excluded[: flight.excluded_count]
    if terms.timed and len(history.time):
        kept = ~((history.time[:, None] >= ranges[:, 0]) & (history.time[:, None] < ranges[:, 1])).any(axis=1)
        if not kept.any():
            raise InputError("the excluded ranges cover the whole history: leave the history out")
        history = history if kept.all() else history.take(np.flatnonzero(kept))
        study_traffic(flight.traffic, history.time, ranges)
    elif terms.timed:
        # One earlier period, aligned with this one by the fraction elapsed.
        times = np.linspace(flight.start, min(flight.period.end, flight.end), len(history), endpoint=False)
        history = dataclasses.replace(history, time=times)
        study_traffic(flight.traffic, history.time, ranges[:0])
    flight.traffic.log_level = math.log(history.traffic_share)
    learn_from_outcomes(flight, terms, history)
    tick(flight, flight.clock.time)
    study(states, flight.account, terms, history)


def learn_from_outcomes(flight: FlightState, terms: Terms, history: Log) -> None:
    if len(history.outcome) and history.outcome.any() and history.value.any():
        _study_outcomes(flight.conversions, history)
        if len(history.outcome_delay) and terms.timed:
            _set_delays(flight.conversions, history.outcome_delay, history.outcome)


def _study_outcomes(conversions: Conversions, history: Log) -> None:
    outcome = history.outcome
    conversions.prior_calibration = outcome.sum() / history.value.sum() if history.valued else 1.0
    conversions.prior_size = (outcome**2).sum() / outcome.sum()
    evidence = min(outcome.sum() / conversions.prior_size, MOST_PRIOR_CONVERSIONS)
    conversions.prior_conversions = max(evidence, PRIOR_CONVERSIONS)


def state_delays(flight: FlightState, delays: Mapping[float, float]) -> None:
    """Take as known the share of value that is reported after each delay, in seconds."""
    if not isinstance(delays, Mapping):
        raise InputError(f"delays must map seconds to shares, as in {{0: 1.0}}, not {delays!r:.60}")
    seconds = np.array([check_number("a delay", delay) for delay in delays])
    shares = np.array([check_number("the share of a delay", share) for share in delays.values()])
    if not shares.any() or not flight.account.terms.timed:
        raise InputError("delays needs a timed flight and shares above 0, such as {0: 0.5, 86400: 0.5}")
    _set_delays(flight.conversions, seconds, shares)


def _set_delays(conversions: Conversions, seconds: Floats, weights: Floats) -> None:
    bins = np.searchsorted(DELAY_EDGES[1:-1] * conversions.delay_unit, seconds, side="right")
    conversions.known_delays[:] = np.bincount(bins, weights, DELAYS) / weights.sum()

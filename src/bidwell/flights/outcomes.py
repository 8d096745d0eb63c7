"""Predicted, realised and still expected value, kept apart."""

from dataclasses import dataclass

from bidwell.engine.account import value_won
from bidwell.engine.clock import FlightState
from bidwell.jit.records import Records
from bidwell.oracles.market.conversions import count_wins, estimate_conversions, unreported_error

Z_90 = 1.645


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    predicted: float  # The value won, as given.
    realised: float  # Reported so far.
    conversions: int
    expected: float  # Still to be reported.
    expected_low: float  # With `expected_high`, a 90% interval.
    expected_high: float
    calibration: float  # Realised over predicted value, once all is reported.
    # The most conversions that were expected in a stretch without any. Above 15, suspect an outage.
    longest_silence: float


def outcomes_at(flights: Records[FlightState], time: float) -> Outcomes:
    flight = flights.copy()[0]  # Asking must not change what the bidder does next.
    conversions, predicted = flight.conversions, value_won(flight.account)
    count_wins(conversions, flight.clock.time, predicted - flight.clock.value_won)
    estimate_conversions(conversions, max(time, flight.clock.time), flight.excluded[: flight.excluded_count])
    expected = float(conversions.expected)
    error = Z_90 * unreported_error(conversions, expected)
    return Outcomes(
        predicted=predicted,
        realised=float(conversions.realised),
        conversions=int(conversions.count),
        expected=expected,
        expected_low=max(expected - error, 0.0),
        expected_high=expected + error,
        calibration=float(conversions.calibration),
        longest_silence=float(conversions.longest_silence),
    )

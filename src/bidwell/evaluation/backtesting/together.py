"""Replaying campaigns that share a budget: their auctions come in turn, as they did in the log."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numba.typed import List
from numpy.typing import NDArray

from bidwell.engine.own import start_own
from bidwell.evaluation.backtesting.playback import Exchange, Group, Pending
from bidwell.evaluation.backtesting.replay import replay
from bidwell.evaluation.backtesting.runs import Played, Replay
from bidwell.evaluation.backtesting.valued_replay import valued_replay
from bidwell.flights.flight import Flight
from bidwell.jit.kernels import kernel
from bidwell.logs.log import Log


def play_together(
    group: Flight,
    members: Mapping[str, tuple[Flight, Log]],
    exchange: Exchange,
    points: int,
    advance: Callable[[int], None],
) -> dict[str, Played]:
    """Each member's finished replay, with its bids as costs. The logs are in memory."""
    flights, logs = [flight for flight, _ in members.values()], [log for _, log in members.values()]
    for flight in (group, *flights):
        if isinstance(flight.states, tuple):  # A jitclass is called as any class of the user's is.
            flight.states = start_own(flight.states[0])
    if any(flight.valuers is not None for flight in flights):  # All must run the same loop.
        for flight, log in members.values():
            flight.learn_values(log.valued)
    group.keep_margin()
    conversions = sum(np.count_nonzero(log.outcome) for log in logs)
    pending = Pending(np.zeros((conversions, 3)), np.zeros(1, np.int64))
    if conversions:
        group.expect_outcomes()
    played, seats = {}, None
    for seat, (name, (flight, log)) in enumerate(members.items()):
        flight.account.terms.group_hurdle = group.terms.hurdle
        run, bids = played[name] = Played(Replay(flight, exchange, len(log), points), np.zeros(len(log)))
        extras = run.begin_piece(log, bids, Group(group.flights, group.states, seat + 1, pending))
        entry = (run.arguments(log, extras), run.totals)
        seats = _list_of(entry) if seats is None else _appended(seats, entry)
        run.played = len(log)

    turns, times = _turns(logs, [each.run.trace_rows for each in played.values()], group.terms.timed)
    is_valued, first = flights[0].valuers is not None, 0
    while first < len(turns):
        now, until = float(times[first]), math.inf
        for flight in (group, *flights) if group.terms.timed else ():
            if flight.advance(now) and flight.steady_until > now:
                until = min(until, flight.steady_until)
        last = min(int(np.searchsorted(times, until)), first + 100_000)
        _take_turns(seats, turns[first:last], is_valued or None, None if is_valued else True)
        advance(last - first)
        first = last
    return played


def _turns(
    logs: list[Log], trace_rows: list[NDArray[np.int64]], timed: bool
) -> tuple[NDArray[np.int64], Any]:
    """For each auction in order: its campaign, its row there and its next trace point; and its time."""
    turns = np.vstack(
        [
            np.column_stack([np.full(len(log), seat), rows, np.searchsorted(noted, rows + 1)])
            for seat, (log, noted) in enumerate(zip(logs, trace_rows, strict=True))
            for rows in [np.arange(len(log))]
        ]
    )
    # Without times, each campaign's auctions are spread evenly over the flight.
    times = np.concatenate([log.time if timed else (np.arange(len(log)) + 0.5) / len(log) for log in logs])
    order = np.argsort(times, kind="stable")
    return turns[order], times[order]


@kernel
def _list_of(entry: Any) -> Any:
    entries = List()
    entries.append(entry)
    return entries


@kernel
def _appended(entries: Any, entry: Any) -> Any:
    entries.append(entry)
    return entries


@kernel
def _take_turns(seats: Any, turns: NDArray[np.int64], is_valued: bool | None, is_plain: bool | None) -> None:
    """Just one of the flags is not None, so that Numba compiles away the other loop."""
    stops = np.zeros(2, np.int64)
    for i in range(len(turns)):
        arguments, totals = seats[turns[i, 0]]
        stops[0], stops[1], point = turns[i, 1], turns[i, 1] + 1, turns[i, 2]
        if is_valued is not None:
            valued_replay(*(arguments + (stops, totals[point - 1 : point + 1])))  # noqa: RUF005
        if is_plain is not None:
            replay(*(arguments + (stops, totals[point - 1 : point + 1])))  # noqa: RUF005

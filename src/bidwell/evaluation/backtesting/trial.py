"""One strategy's run over one campaign's log."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from bidwell.evaluation.backtesting.playback import Extras, Pending, report_conversions
from bidwell.evaluation.backtesting.replay import replay
from bidwell.evaluation.backtesting.results import StrategyResult, Trace
from bidwell.evaluation.yardsticks.optimum import Optimum
from bidwell.logs.log import Log
from bidwell.problem.kernels import Floats, Record
from bidwell.problem.subroutines import link
from bidwell.problem.terms import Terms
from bidwell.strategies.engine.clock import begin_period, tick
from bidwell.strategies.engine.history import learn_from_history, state_delays
from bidwell.strategies.engine.outcomes import outcomes_at
from bidwell.strategies.engine.protocol import runner
from bidwell.strategies.engine.steps import exclude, new_flight
from bidwell.strategies.frontier import Frontier
from bidwell.strategies.registry import Choice

TRACE_POINTS = 200
NEAR = 0.97  # A limit used up to this share is what held a strategy back.
NEAR_IN_PERIODS = 0.94  # Each period leaves a little.


@dataclass(frozen=True, kw_only=True)
class Learning:
    """What a strategy may learn from, beside the results of its own bids."""

    history: Log | None = None
    from_outcomes: bool = True
    delays: Mapping[float, float] | None = None
    excluded: Sequence[tuple[float, float]] = ()


def trace_marks(auctions: int, points: int) -> NDArray[np.int64]:
    """After how many auctions a trace notes the totals."""
    points = min(points, auctions)
    return np.arange(points + 1) * auctions // points


# Python reads and writes a record's fields slowly, which tells on thousands of small campaigns.
_template = lru_cache(maxsize=8)(new_flight)


def _snapshot(record: Record) -> Record:
    return SimpleNamespace(**dict(zip(record.dtype.names, record.item(), strict=True)))


class Trial:
    """A replay in progress. The log may come in any number of consecutive pieces."""

    def __init__(
        self,
        terms: Terms,
        choice: Choice,
        auctions: int,
        feedback: str,
        learning: Learning,
        points: int = TRACE_POINTS,
    ) -> None:
        self.terms, self.choice, self.feedback, self.learning = terms, choice, feedback, learning
        self.flights, self.states = _template(terms, choice.guard).copy(), choice.start(terms)
        for start, end in learning.excluded:
            exclude(self.flights, start, end)
        if learning.history is not None:
            learn_from_history(self.flights, self.states, terms, learning.history)
        if learning.delays is not None:
            state_delays(self.flights, learning.delays)
        self.marks = trace_marks(auctions, points)
        self.totals = np.zeros((len(self.marks), 4))
        self.pending = Pending(np.zeros((0, 3)), np.zeros(1, np.int64))
        self.played, self.has_outcomes = 0, False

    def play(self, log: Log, bids: Floats, advance: Callable[[int], None]) -> None:
        """Replay the next piece, and put its bids in `bids` unless that is empty."""
        flight, timed = self.flights[0], self.terms.horizon is None
        if len(log.outcome):
            self._expect_outcomes(log)
        extras = Extras(log.time, log.floor, log.segment, log.outcome, log.outcome_delay, bids, self.pending)
        plain = not (timed or any(map(len, extras[1:-1])))
        if not plain:
            link(tick)
        first = 0
        while first < len(log):
            now = log.time[first] if timed else self.played
            if now >= flight.period_end:
                begin_period(self.flights, self.terms, float(now))
            end = flight.period_end
            size = int(np.searchsorted(log.time, end) - first if timed else min(end - now, len(log) - first))
            self._play_span(log, None if plain else extras, first, size)
            first += size
            advance(size)

    def _expect_outcomes(self, log: Log) -> None:
        self.has_outcomes, self.flights[0].learns_outcomes = True, self.learning.from_outcomes
        room = np.zeros((np.count_nonzero(log.outcome), 3))
        self.pending = Pending(
            np.vstack([self.pending.rows[: self.pending.size[0]], room]), self.pending.size
        )

    def _play_span(self, log: Log, extras: Extras | None, first: int, size: int) -> None:
        low, high = np.searchsorted(self.marks, [self.played, self.played + size], side="right")
        marks: NDArray[np.int64] = np.concatenate([[0], self.marks[low:high] - self.played, [size]]) + first
        totals = np.zeros((len(marks), 4))
        first_price, full = (self.terms.auction == "first") or None, self.feedback == "full"
        rules = first_price, (self.choice.kind is Frontier) or None, full
        runner(replay, self.states)(
            self.flights, self.states, log.value, log.price, extras, *rules, marks, totals
        )
        self.totals[low:high] = totals[1:-1]
        self.played += size

    def result(self, optimum: Optimum, bids: Floats | None = None) -> StrategyResult:
        flight = self.flights[0]
        account, outcomes, realised = _snapshot(flight.account), None, None
        if self.has_outcomes:
            report_conversions(flight, *self.pending, flight.end)
            outcomes = outcomes_at(self.flights, flight.end)
            late = self.pending.rows[: self.pending.size[0], 2].sum()
            realised = float(outcomes.realised + late - account.surplus * account.spend)
        return StrategyResult(
            name=self.choice.name,
            reward=float(account.reward),
            credited=float(account.credited),
            realised=realised,
            outcomes=outcomes,
            spend=float(account.spend),
            wins=int(account.wins),
            share_of_optimum=float(account.reward / optimum.reward) if optimum.reward > 0 else None,
            overspend=float(flight.earlier_overspend + max(account.spend - account.budget, 0.0)),
            worst_roi_shortfall=float(account.worst_roi_shortfall),
            limit=_limit(account, optimum, self.terms),
            guard=self.choice.guard,
            bids_cut=int(account.cut_by_budget + account.cut_by_roi + account.cut_by_max_bid),
            trace=Trace(self.marks / self.played, *self.totals.T),
            bids=bids,
        )


def run_trial(
    log: Log,
    terms: Terms,
    choice: Choice,
    optimum: Optimum,
    *,
    feedback: str = "censored",
    learning: Learning | None = None,
    keep_bids: bool = False,
    advance: Callable[[int], None] = lambda auctions: None,
    points: int = TRACE_POINTS,
) -> StrategyResult:
    trial = Trial(terms, choice, len(log), feedback, learning or Learning(), points)
    kept, modelled = [], 0.0
    for piece in log.pieces():
        bids = np.zeros(len(piece) if keep_bids or len(log.highest) else 0)
        trial.play(piece, bids, advance)
        kept += [bids] * keep_bids
        modelled += _modelled_reward(piece, bids, terms) if len(log.highest) else 0.0
    result = trial.result(optimum, np.concatenate(kept) if keep_bids else None)
    return dataclasses.replace(result, modelled_reward=modelled) if len(log.highest) else result


def _modelled_reward(log: Log, bids: Floats, terms: Terms) -> float:
    """The reward from wins that the log does not prove."""
    unproved = (bids > 0) & (bids >= log.price) & (bids < log.highest)
    paid = bids if terms.auction == "first" else log.price
    return float((log.value - terms.surplus * paid)[unproved].sum())


def _limit(account: Record, optimum: Optimum, terms: Terms) -> str:
    budget = optimum.spend if terms.period and optimum.limit == "budget" else account.budget
    near = NEAR_IN_PERIODS if terms.period else NEAR
    spent = account.spend >= near * budget and (not terms.period or optimum.limit == "budget")
    trusted = account.credited - max(account.credit_in_doubt, 0.0)
    at_floor = account.min_roi > 0 and NEAR * trusted <= account.min_roi * account.spend
    if spent and not (at_floor and optimum.limit == "roi"):
        return "budget"
    if at_floor:
        return "roi"
    if account.cut_by_max_bid > 0.05 * account.auctions:
        return "max_bid"
    if optimum.limit != "budget" and account.credited >= 0.9 * optimum.reward:
        return optimum.limit
    return "roi" if account.cut_by_roi > 0.05 * account.auctions else "own bids"

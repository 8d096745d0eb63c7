"""One campaign's backtest: its yardsticks, each strategy's replay, and what to beware of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.evaluation.backtesting.logged import as_logged, count_prices
from bidwell.evaluation.backtesting.notes import warnings
from bidwell.evaluation.backtesting.playback import Exchange
from bidwell.evaluation.backtesting.results import Backtest, StrategyResult, Timeline
from bidwell.evaluation.backtesting.runs import run_flight, sum_up, trace_rows
from bidwell.evaluation.backtesting.sharing import Sharing
from bidwell.evaluation.backtesting.threads import Threads
from bidwell.evaluation.yardsticks.bias import Bias, measure_bias
from bidwell.evaluation.yardsticks.optimum import Optimum
from bidwell.evaluation.yardsticks.periods import (
    Solver,
    knowing_prices,
    period_edges,
    with_fixed_bids,
    yardstick,
)
from bidwell.flights.flight import Flight, Learning
from bidwell.logs.log import NO_FLOATS, Log
from bidwell.problem.terms import Terms
from bidwell.strategies.registry import Choice

ONE_VALUE = "one value for all"


class Bound(NamedTuple):
    """Which optimum is asked for."""

    solve: Solver
    prices: str = "price"  # The log's column; "highest" and "lowest" are what its results allow.
    calibrated: bool = False
    keeps_floor: bool = True


class Entry(NamedTuple):
    """Which replay is asked for."""

    strategy: int  # A place in `choices`.
    prices: str = "price"
    blind: bool = False


@dataclass(frozen=True, kw_only=True)
class Assessment:
    log: Log
    terms: Terms
    choices: Sequence[Choice]
    exchange: Exchange
    learning: Learning
    keep_bids: bool
    points: int  # In each trace.
    pool: Threads
    name: str = ""
    sharing: Sharing | None = None

    def run(self) -> Backtest:
        return self._against_optimum() if self.log.valued else self._by_outcomes()

    def _against_optimum(self) -> Backtest:
        log, terms = self.log, self.terms
        prices = count_prices(log) if len(log.won) else None
        most_reward = None
        if prices and prices.known < len(log):
            # A floor kept on realised value does not bind the values given.
            keeps_floor = not self._steers_realised
            most_reward = self._optimum(knowing_prices, prices="lowest", keeps_floor=keeps_floor).reward
        optimum, bias = self._optimum(), self._bias
        clairvoyant = self._optimum(knowing_prices) if terms.auction == "first" else None
        calibrated = self._optimum(calibrated=True) if bias else None
        # Which limit held a strategy back is told from the optimum that it was aiming at.
        aim = calibrated if calibrated and bias and bias.shown and self._steers_realised else optimum
        results = self.pool.map(lambda each: self._replay(each, aim, most_reward), range(len(self.choices)))

        edges, noted_rows = period_edges(log, terms), trace_rows(len(log), self.points)
        if prices:
            bounds = () if most_reward is None else ("highest", "lowest")
            rewards = [optimum.reward, *(self._optimum(prices=each).reward for each in bounds)]
            prices = replace(prices, optimum_range=(min(rewards), max(rewards)))
            results.append(as_logged(log, terms, edges, noted_rows))
        best = 0.0 if prices and prices.wins_only else optimum.reward
        results = [
            replace(each, share_of_optimum=each.reward / best if best > 0 else None) for each in results
        ]
        if bias:
            results = [_calibrated(result, bias, terms) for result in results]
        return Backtest(
            auctions=len(log),
            terms=terms,
            feedback="full" if self.exchange.full_feedback else "censored",
            optimum=optimum,
            clairvoyant=clairvoyant,
            calibrated_optimum=calibrated,
            bias=bias,
            roi_on="realised" if self._steers_realised else "predicted",
            strategies={result.name: result for result in results[: len(self.choices)]},
            as_logged=results[-1] if prices else None,
            prices=prices,
            periods=len(edges) - 1,
            timeline=self._timeline(edges, noted_rows),
            notes=tuple(warnings(terms, clairvoyant or optimum, results)),
        )

    def _by_outcomes(self) -> Backtest:
        """Without true values there is no optimum, so results are compared by what they realised."""
        log, terms = self.log, self.terms
        aim = self._optimum(calibrated=True)
        entries = [*map(Entry, range(len(self.choices))), *[Entry(0, blind=True)][: len(self.choices)]]
        results = self.pool.map(lambda entry: self._learning_replay(entry, aim), entries)
        edges, noted_rows = period_edges(log, terms), trace_rows(len(log), self.points)
        return Backtest(
            auctions=len(log),
            terms=terms,
            feedback="full" if self.exchange.full_feedback else "censored",
            optimum=Optimum(0.0, 0.0, aim.limit, aim.supply),
            clairvoyant=None,
            roi_on="realised" if self._steers_realised else "predicted",
            strategies={result.name: result for result in results[: len(self.choices)]},
            one_value=replace(results[-1], name=ONE_VALUE) if results else None,
            as_logged=as_logged(log, terms, edges, noted_rows) if len(log.won) else None,
            prices=count_prices(log) if len(log.won) else None,
            periods=len(edges) - 1,
            timeline=self._timeline(edges, noted_rows),
            notes=tuple(warnings(terms, aim, results[: len(self.choices)])),
        )

    def _learning_replay(self, entry: Entry, aim: Optimum) -> StrategyResult:
        result = self._play(entry, aim, 1 + 1 / len(self.choices))
        trace = result.trace and replace(
            result.trace, reward=result.trace.reported - self.terms.surplus * result.trace.spend
        )
        realised = result.realised or 0.0
        return replace(result, reward=realised, share_of_optimum=None, modelled_reward=None, trace=trace)

    def _timeline(self, edges: list[int], noted_rows: NDArray[np.int64]) -> Timeline:
        log, terms = self.log, self.terms
        time = (
            [] if terms.horizon else [terms.start, *(log.time[mark - 1] for mark in noted_rows[1:].tolist())]
        )
        planned = terms.budget * np.arange(len(edges))
        for day, row in enumerate(edges[:-1] if terms.daily else ()):
            planned[day + 1] = planned[day] + terms.day_budget(log.time[row], planned[day])
        return Timeline(np.array(time), np.interp(noted_rows, edges, planned))

    def own_optimum(self, bound: Bound) -> Optimum:
        """Under its own limits alone."""
        terms = self.terms if bound.keeps_floor else replace(self.terms, min_roi=0.0)
        calibration = self._bias.calibration if bound.calibrated and self._bias else 1.0
        return yardstick(bound.solve, self._log_at(bound.prices), terms, calibration)

    def entry(self, entry: Entry) -> tuple[Flight, Log]:
        learning = replace(self.learning, blind=True) if entry.blind else self.learning
        return Flight(self.terms, self.choices[entry.strategy], learning), self._log_at(entry.prices)

    def _optimum(self, solve: Solver | None = None, **options: Any) -> Optimum:
        bound = Bound(
            solve or (with_fixed_bids if self.terms.auction == "first" else knowing_prices), **options
        )
        if self.sharing:
            return self.sharing.optimum(self.name, bound, bound.keeps_floor)
        return self.own_optimum(bound)

    def _play(self, entry: Entry, aim: Optimum, replays: float) -> StrategyResult:
        """`replays` is how many there are for each strategy."""
        keep_bids = self.keep_bids and entry == Entry(entry.strategy)
        if self.sharing:
            run, costs = self.sharing.replay(self.name, entry, self.choices[entry.strategy])
            return sum_up(run, self.log, [(self._log_at(entry.prices), costs)], aim, keep_bids)
        return run_flight(
            *self.entry(entry),
            self.exchange,
            aim,
            keep_bids=keep_bids,
            advance=lambda auctions: self.pool.advance(auctions / replays),
            points=self.points,
        )

    def _log_at(self, prices: str) -> Log:
        log = self.log
        return log if prices == "price" else replace(log, price=getattr(log, prices), highest=NO_FLOATS)

    @cached_property
    def _bias(self) -> Bias | None:
        return measure_bias(self.log, self.learning.excluded)

    @property
    def _steers_realised(self) -> bool:
        return bool(len(self.log.outcome)) and self.learning.roi_on != "predicted"

    def _replay(self, strategy: int, aim: Optimum, most_reward: float | None) -> StrategyResult:
        """`most_reward` is what no bidder could exceed, if some prices are open."""
        result = self._play(Entry(strategy), aim, 1 if most_reward is None else 2)
        if most_reward is None:
            return result
        worst = min(self._play(Entry(strategy, "highest"), aim, 2).reward, result.reward)
        return replace(result, reward_range=(worst, max(most_reward, result.reward)))


def _calibrated(result: StrategyResult, bias: Bias, terms: Terms) -> StrategyResult:
    cost = terms.surplus * result.spend
    return replace(result, calibrated_reward=bias.calibration * (result.reward + cost) - cost)

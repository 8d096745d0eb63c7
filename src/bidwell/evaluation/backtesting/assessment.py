"""One campaign's backtest: its yardsticks, each strategy's replay, and what to beware of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.evaluation.backtesting.logged import as_logged, count_prices
from bidwell.evaluation.backtesting.notes import warnings
from bidwell.evaluation.backtesting.playback import Exchange
from bidwell.evaluation.backtesting.results import Backtest, StrategyResult, Timeline
from bidwell.evaluation.backtesting.runs import run_flight, trace_rows
from bidwell.evaluation.backtesting.threads import Threads
from bidwell.evaluation.yardsticks.banded import banded_optimum
from bidwell.evaluation.yardsticks.bias import Bias, measure_bias
from bidwell.evaluation.yardsticks.optimum import Optimum, hindsight_optimum
from bidwell.evaluation.yardsticks.periods import period_edges, yardstick
from bidwell.flights.flight import Flight, Learning
from bidwell.logs.log import Log
from bidwell.problem.terms import Terms
from bidwell.strategies.registry import Choice

ONE_VALUE = "one value for all"


class Extremes(NamedTuple):
    """A log with every open price as high, and as low, as its results allow."""

    dearest: Log
    cheapest: Log
    most_reward: float  # What no bidder within the limits could exceed, even at the cheapest.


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

    def run(self) -> Backtest:
        return self._against_optimum() if self.log.valued else self._by_outcomes()

    def _against_optimum(self) -> Backtest:
        log, terms = self.log, self.terms
        prices = count_prices(log) if len(log.won) else None
        extremes = self._extremes() if prices and prices.known < len(log) else None
        optimum, bias = self._optimum(log), measure_bias(log, self.learning.excluded)
        clairvoyant = yardstick(hindsight_optimum, log, terms) if terms.auction == "first" else None
        calibrated = self._optimum(log, bias.calibration) if bias else None
        # Which limit held a strategy back is told from the optimum that it was aiming at.
        aim = calibrated if calibrated and bias and bias.shown and self._steers_realised else optimum
        results = self.pool.map(lambda choice: self._replay(choice, aim, extremes), self.choices)

        edges, noted_rows = period_edges(log, terms), trace_rows(len(log), self.points)
        if prices:
            bounds = (extremes.dearest, extremes.cheapest) if extremes else ()
            rewards = [optimum.reward, *(self._optimum(each).reward for each in bounds)]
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
        bias = measure_bias(log, self.learning.excluded)
        aim = self._optimum(log, bias.calibration if bias else 1.0)
        entries = [(choice, False) for choice in self.choices] + [(each, True) for each in self.choices[:1]]
        results = self.pool.map(lambda entry: self._learning_replay(*entry, aim), entries)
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

    def _learning_replay(self, choice: Choice, blind: bool, aim: Optimum) -> StrategyResult:
        result = run_flight(
            Flight(self.terms, choice, replace(self.learning, blind=blind)),
            self.log,
            self.exchange,
            aim,
            keep_bids=self.keep_bids and not blind,
            advance=lambda auctions: self.pool.advance(auctions / (1 + 1 / len(self.choices))),
            points=self.points,
        )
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
        return Timeline(np.array(time), np.interp(noted_rows, edges, terms.budget * np.arange(len(edges))))

    def _optimum(self, log: Log, calibration: float = 1.0) -> Optimum:
        solve = banded_optimum if self.terms.auction == "first" else hindsight_optimum
        return yardstick(solve, log, self.terms, calibration)

    def _extremes(self) -> Extremes:
        log, terms = self.log, self.terms
        dearest, cheapest = (
            replace(log, price=bound, highest=bound[:0]) for bound in (log.highest, log.lowest)
        )
        # A floor kept on realised value does not bind the values given.
        limits = replace(terms, min_roi=0.0) if self._steers_realised else terms
        return Extremes(dearest, cheapest, yardstick(hindsight_optimum, cheapest, limits).reward)

    @property
    def _steers_realised(self) -> bool:
        return bool(len(self.log.outcome)) and self.learning.roi_on != "predicted"

    def _replay(self, choice: Choice, optimum: Optimum, extremes: Extremes | None) -> StrategyResult:
        def run(log: Log, keep_bids: bool) -> StrategyResult:
            return run_flight(
                Flight(self.terms, choice, self.learning),
                log,
                self.exchange,
                optimum,
                keep_bids=keep_bids,
                advance=lambda auctions: self.pool.advance(auctions / (2 if extremes else 1)),
                points=self.points,
            )

        result = run(self.log, self.keep_bids)
        if not extremes:
            return result
        worst = min(run(extremes.dearest, keep_bids=False).reward, result.reward)
        return replace(result, reward_range=(worst, max(extremes.most_reward, result.reward)))


def _calibrated(result: StrategyResult, bias: Bias, terms: Terms) -> StrategyResult:
    cost = terms.surplus * result.spend
    return replace(result, calibrated_reward=bias.calibration * (result.reward + cost) - cost)

"""One campaign's backtest: which optima and replays it takes, and what they come to."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bidwell.evaluation.backtesting.doubt import SAMPLED_ROWS, reward_shifts, with_doubt
from bidwell.evaluation.backtesting.learned import what_was_learned
from bidwell.evaluation.backtesting.logged import as_logged, count_prices
from bidwell.evaluation.backtesting.notes import warnings
from bidwell.evaluation.backtesting.playback import Exchange
from bidwell.evaluation.backtesting.results import Backtest, Prices, StrategyResult, Timeline
from bidwell.evaluation.backtesting.runs import Replay, trace_rows
from bidwell.evaluation.backtesting.threads import Threads
from bidwell.evaluation.backtesting.verdict import calibrated
from bidwell.evaluation.yardsticks.bias import Bias, measure_bias
from bidwell.evaluation.yardsticks.optimum import Optimum
from bidwell.evaluation.yardsticks.periods import period_edges, yardstick
from bidwell.flights.flight import Flight, Learning
from bidwell.jit.kernels import Floats
from bidwell.logs.log import NO_FLOATS, Log
from bidwell.problem.terms import Terms
from bidwell.strategies.registry import Choice

ONE_VALUE = "one value for all"


class Bound(NamedTuple):
    """Which optimum."""

    prices: str = "price"  # The log's column; "highest" and "lowest" are what its results allow.
    clairvoyant: bool = False  # Whether it pays exactly each price, though the auction is first price.
    calibrated: bool = False
    keeps_floor: bool = True


class Scenario(NamedTuple):
    """Which replay."""

    strategy: int  # A place in `choices`.
    prices: str = "price"
    blind: bool = False  # Whether it must learn one value for all.


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """It names its `bounds` and `scenarios`, so that they can be worked out alone or under shared limits."""

    log: Log
    terms: Terms
    choices: Sequence[Choice]
    exchange: Exchange
    learning: Learning
    keep_bids: bool
    points: int  # In each trace.
    alternatives: Callable[[int], Iterator[Log]] | None  # Other completions, if the log has modelled gaps.
    _sampled_bids: dict[Scenario, Floats] = field(default_factory=dict)  # To hold against those.

    def run(self, pool: Threads) -> Backtest:
        optima = pool.map(self.optimum, list(dict.fromkeys(self.bounds.values())))

        def advance(auctions: int) -> None:
            pool.advance(auctions * len(self.choices) / len(self.scenarios))

        return self.result(optima, pool.map(lambda each: self._play(each, optima, advance), self.scenarios))

    @cached_property
    def bounds(self) -> dict[str, Bound]:
        """By what each is for. The "aim" tells which limit held a strategy back."""
        if not self.log.valued:  # Without true values there is no optimum to show.
            return {"aim": Bound(calibrated=True)}
        is_first = self.terms.auction == "first"
        aim = Bound(calibrated=bool(self._bias and self._bias.shown and self._steers_realised))
        bounds = {"optimum": Bound(), "aim": aim}
        if is_first:
            bounds["clairvoyant"] = Bound(clairvoyant=True)
        if self._bias:
            bounds["calibrated"] = Bound(calibrated=True)
        if self._has_open_prices:
            # A floor kept on realised value does not bind the values given.
            best_case = Bound("lowest", clairvoyant=is_first, keeps_floor=not self._steers_realised)
            bounds |= {"best case": best_case, "highest": Bound("highest"), "lowest": Bound("lowest")}
        return bounds

    @cached_property
    def scenarios(self) -> list[Scenario]:
        usual = [Scenario(place) for place in range(len(self.choices))]
        if not self.log.valued:
            return usual + [each._replace(blind=True) for each in usual[:1]]
        return usual + [each._replace(prices="highest") for each in usual if self._has_open_prices]

    def optimum(self, bound: Bound) -> Optimum:
        """Under its own limits alone."""
        terms = self.terms if bound.keeps_floor else replace(self.terms, min_roi=0.0)
        terms = replace(terms, auction="second") if bound.clairvoyant else terms
        calibration = self._bias.calibration if bound.calibrated and self._bias else 1.0
        return yardstick(self.log_at(bound.prices), terms, calibration)

    def log_at(self, prices: str) -> Log:
        log = self.log
        return log if prices == "price" else replace(log, price=getattr(log, prices), highest=NO_FLOATS)

    def start(self, scenario: Scenario) -> Replay:
        learning = replace(self.learning, blind=True) if scenario.blind else self.learning
        flight = Flight(self.terms, self.choices[scenario.strategy], learning)
        return Replay(flight, self.exchange, len(self.log), self.points)

    def _play(
        self, scenario: Scenario, optima: Mapping[Bound, Optimum], advance: Callable[[int], None]
    ) -> StrategyResult:
        replay, log = self.start(scenario), self.log_at(scenario.prices)
        needs_bids = self.keep_bids or len(log.highest) > 0
        played = (
            (piece, replay.play(piece, np.zeros(len(piece) if needs_bids else 0), advance))
            for piece in log.pieces()
        )
        return self.sum_up(scenario, replay, played, optima)

    def sum_up(
        self,
        scenario: Scenario,
        replay: Replay,
        played: Iterable[tuple[Log, Floats]],
        optima: Mapping[Bound, Optimum],
    ) -> StrategyResult:
        """A replay's result, from each piece of its log with the costs of the bids on it."""
        bids, modelled, sampled = [], [], []
        first, stride = 0, -(-len(self.log) // SAMPLED_ROWS)
        for piece, costs in played:
            sampled.append(costs[-first % stride :: stride].copy())
            first += len(piece)
            if self.keep_bids and scenario == Scenario(scenario.strategy):
                bids.append(np.maximum(self.terms.price_of(costs), 0.0))
            if len(piece.highest) and piece.valued:
                modelled.append(_modelled_reward(piece, costs, self.terms))
        if self.alternatives and scenario.prices == "price":
            self._sampled_bids[scenario] = np.concatenate(sampled)
        result, valuers = replay.result(optima[self.bounds["aim"]]), replay.flight.valuers
        return replace(
            result if self.log.valued else _by_outcomes(result, self.terms),
            bids=np.concatenate(bids) if bids else None,
            modelled_reward=sum(modelled) if modelled else None,
            learned=None
            if valuers is None or scenario.blind
            else what_was_learned(valuers, replay.tally, self.log),
        )

    def result(self, optima: Mapping[Bound, Optimum], played: Mapping[Scenario, StrategyResult]) -> Backtest:
        log, terms, prices, played = self.log, self.terms, self._prices, self._with_shifts(played)
        best = {purpose: optima[bound] for purpose, bound in self.bounds.items()}
        optimum = best.get("optimum") or replace(best["aim"], reward=0.0, spend=0.0, periods=())
        results = [played[Scenario(place)] for place in range(len(self.choices))]
        if "best case" in best:
            for place, result in enumerate(results):
                worst = min(played[Scenario(place, "highest")].reward, result.reward)
                results[place] = replace(
                    result, reward_range=(worst, max(best["best case"].reward, result.reward))
                )
        if prices:
            rewards = [best.get(purpose, optimum).reward for purpose in ("optimum", "highest", "lowest")]
            prices = replace(prices, optimum_range=(min(rewards), max(rewards)))
        one_value = played.get(Scenario(0, blind=True))
        edges = period_edges(log, terms)
        return Backtest(
            auctions=len(log),
            terms=terms,
            feedback="full" if self.exchange.full_feedback else "censored",
            optimum=optimum,
            clairvoyant=best.get("clairvoyant"),
            calibrated_optimum=best.get("calibrated"),
            bias=self._bias if log.valued else None,
            roi_on="realised" if self._steers_realised else "predicted",
            strategies={result.name: self._compared(result, optimum) for result in results},
            one_value=one_value and replace(one_value, name=ONE_VALUE),
            as_logged=self._compared(as_logged(log, terms, edges, self.points), optimum) if prices else None,
            prices=prices,
            periods=len(edges) - 1,
            timeline=self._timeline(edges),
            notes=tuple(
                warnings(terms, best.get("clairvoyant") or best.get("optimum", best["aim"]), results)
            ),
        )

    def _with_shifts(self, played: Mapping[Scenario, StrategyResult]) -> dict[Scenario, StrategyResult]:
        results, bids = dict(played), self._sampled_bids
        if self.alternatives and bids:
            logs, doubted = self.alternatives(SAMPLED_ROWS), [played[each] for each in bids]
            shifts = reward_shifts(doubted, [*bids.values()], logs, self.terms)
            for scenario, each in zip(bids, shifts, strict=True):
                results[scenario] = replace(played[scenario], shifts=each)
        return results

    def _compared(self, result: StrategyResult, optimum: Optimum) -> StrategyResult:
        if optimum.reward > 0 and not (self._prices and self._prices.wins_only):
            result = replace(result, share_of_optimum=result.reward / optimum.reward)
        if self._bias and self.log.valued:
            reward = calibrated(result.reward, result.spend, self._bias.calibration, self.terms)
            result = replace(result, calibrated_reward=reward)
        return result

    def _timeline(self, edges: list[int]) -> Timeline:
        log, terms, rows = self.log, self.terms, trace_rows(len(self.log), self.points)
        time = [terms.start, *(log.time[row - 1] for row in rows[1:].tolist())] if terms.timed else []
        planned = terms.budget * np.arange(len(edges))
        for day, row in enumerate(edges[:-1] if terms.daily else ()):
            planned[day + 1] = planned[day] + terms.day_budget(log.time[row], planned[day])
        return Timeline(np.array(time), np.interp(rows, edges, planned))

    @cached_property
    def _bias(self) -> Bias | None:
        bias = measure_bias(self.log, self.learning.excluded)
        if bias and self.alternatives and self.log.valued:
            return with_doubt(bias, self.alternatives(SAMPLED_ROWS))
        return bias

    @cached_property
    def _prices(self) -> Prices | None:
        return count_prices(self.log) if len(self.log.won) else None

    @property
    def _has_open_prices(self) -> bool:
        return self._prices is not None and self._prices.known < len(self.log)

    @property
    def _steers_realised(self) -> bool:
        return bool(len(self.log.outcome)) and self.learning.roi_on != "predicted"


def _by_outcomes(result: StrategyResult, terms: Terms) -> StrategyResult:
    """With what it realised as its reward."""
    trace = result.trace and replace(
        result.trace, reward=result.trace.reported - terms.surplus * result.trace.spend
    )
    has_heard = result.outcomes and result.outcomes.conversions
    is_waiting = result.limit == "own bids" and result.wins and not has_heard
    limit = "no outcomes" if is_waiting else result.limit  # Until the first, it stakes only a little.
    return replace(result, reward=result.realised or 0.0, trace=trace, limit=limit)


def _modelled_reward(log: Log, bids: Floats, terms: Terms) -> float:
    """The reward from wins that the log does not prove."""
    unproved = np.flatnonzero((bids > 0) & (bids >= log.price) & (bids < log.highest))
    paid = bids if terms.auction == "first" else log.price
    return float((log.value[unproved] - terms.surplus * paid[unproved]).sum())

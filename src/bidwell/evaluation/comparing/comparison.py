"""What `compare` found: per-seed rows, and means with 95% intervals."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtrit

from bidwell.evaluation.comparing.market import Run
from bidwell.jit.kernels import Floats
from bidwell.problem.errors import check_choice


class Interval(NamedTuple):
    """A mean over seeds and its 95% interval (Student's t), which is NaN for a single seed."""

    mean: Any
    low: Any
    high: Any


def interval(samples: Floats) -> Interval:
    """Seeds run along the first axis."""
    seeds, mean = len(samples), samples.mean(axis=0)
    half = stdtrit(seeds - 1, 0.975) * samples.std(axis=0, ddof=1) / seeds**0.5 if seeds > 1 else math.nan
    ends = (mean, mean - half, mean + half)
    return Interval(*(map(float, ends) if samples.ndim == 1 else ends))


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns: the runs of each strategy on each market.

    See `summary`, `rows`, `mean` and `paired`. Methods need no `market` where there is only one.
    """

    markets: list[str]
    tuning: dict[str, str]  # For each strategy, its settings and how they were chosen.
    seeds: list[int]
    by_pair: dict[tuple[str, str], list[Run]] = field(repr=False)  # By market and strategy.

    @property
    def strategies(self) -> list[str]:
        return list(self.tuning)

    def runs(self, strategy: str, market: str | None = None) -> list[Run]:
        market = self.markets[0] if market is None and len(self.markets) == 1 else market
        check_choice("market", market, self.markets)
        check_choice("strategy", strategy, self.tuning)
        return self.by_pair[str(market), strategy]

    def values(self, strategy: str, metric: str = "reward", market: str | None = None) -> Floats:
        """One number for each seed; NaN where it does not apply."""
        numbers = [run.numbers() for run in self.runs(strategy, market)]
        check_choice("metric", metric, numbers[0])
        return np.array([each[metric] for each in numbers], float)

    def mean(self, strategy: str, metric: str = "reward", market: str | None = None) -> Interval:
        return interval(self.values(strategy, metric, market))

    def paired(
        self, strategy: str, rival: str, metric: str = "reward", market: str | None = None
    ) -> Interval:
        """By how much `strategy` exceeds `rival` on the same draws."""
        return interval(self.values(strategy, metric, market) - self.values(rival, metric, market))

    def traces(self, strategy: str, name: str, market: str | None = None) -> Floats:
        """One row for each seed."""
        runs = self.runs(strategy, market)
        check_choice("trace", name, runs[0].traces)
        return np.array([run.traces[name] for run in runs], float)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """One row for each market, strategy and seed."""
        rows = [
            self._labels(*pair) | {"seed": seed} | run.numbers()
            for pair, runs in self.by_pair.items()
            for seed, run in zip(self.seeds, runs, strict=True)
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    @property
    def summary(self) -> pl.DataFrame:
        """Means for each market and strategy. `gain` is the paired excess over the first one's reward."""
        reward, labels = pl.col("reward"), ["market", "strategy", "guard", "feedback", "tuning"]
        rows = self.rows.with_columns(gain=reward - reward.first().over("market", "seed"))
        t = float(stdtrit(len(self.seeds) - 1, 0.975)) / math.sqrt(len(self.seeds))
        ends = {
            f"{name}_{end}": pl.col(name).mean() + sign * t * pl.col(name).std()
            for name in ("reward", "gain")
            for end, sign in (("low", -1), ("high", 1))
        }
        return rows.group_by(labels, maintain_order=True).agg(
            pl.len().alias("seeds"), pl.exclude("seed").mean(), **ends
        )

    def _labels(self, market: str, strategy: str) -> dict[str, Any]:
        run = self.by_pair[market, strategy][0]
        labels = {"market": market, "strategy": strategy, "guard": run.guard, "feedback": run.feedback}
        return labels | {"tuning": self.tuning[strategy]}

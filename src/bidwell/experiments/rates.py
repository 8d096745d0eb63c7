"""`rates`: how regret and violation grow, beside each theorem's exponent.

A module adds its part by listing functions in `RATES`. Each takes `Options`, compares strategies on
one market for each size, and returns a `Rate` for each bound to check:

    def growth(options: Options) -> list[Rate]:
        result = options.compare(["l2fob"], [market(T) for T in HORIZONS])
        return [Rate(result, "l2fob", "regret", HORIZONS, 0.5, "L2FOB, Theorem 1")]

    RATES = [growth]
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from bidwell.evaluation.comparing.comparison import Comparison, Interval
from bidwell.experiments import listed
from bidwell.experiments.findings import PAPER, Claim, Experiment, Figure, Findings, Options, curve, show
from bidwell.jit.kernels import Floats

RESAMPLES = 1000
# The bounds hide logarithms, and a factor of ln T adds about this much to a slope near T = 10,000.
ALLOWANCE = 0.1
METHOD = (
    "Each exponent is the slope of the log of a mean against the log of the size, with a 95% interval from "
    f"resampling seeds. A bound held if that slope is at most its exponent plus {ALLOWANCE}, which allows "
    "for hidden logarithms; or if the quantity is not positive at the largest size. The bounds are "
    "asymptotic and for the worst case, so one market at these sizes can neither prove nor refute them."
)


@dataclass(frozen=True)
class Rate:
    result: Comparison  # With one market for each of `sizes`, in their order.
    strategy: str
    metric: str
    sizes: Sequence[float]  # Rising.
    exponent: float  # The bound is O(size ** exponent).
    source: str  # The theorem, and the setting. Rates with one source and metric share a figure.
    size_name: str = "T"
    note: str = ""
    whose: str = PAPER  # Or OURS, where the theorem does not cover this strategy.

    @property
    def samples(self) -> Floats:
        """A row for each seed, and a column for each size."""
        return np.array([self.result.values(self.strategy, self.metric, m) for m in self.result.markets]).T


def measured_exponent(sizes: Sequence[float], samples: Floats) -> Interval | None:
    """The log-log slope over the sizes with a positive mean; None if there is no growth to measure."""
    means = samples.mean(axis=0)
    positive = means > 0
    if not positive[-1]:
        return None
    if positive.sum() < 2:
        return Interval(np.nan, np.nan, np.nan)
    x, samples = np.log(sizes)[positive], samples[:, positive]
    resampled = np.random.default_rng(0).choice(samples, (RESAMPLES, len(samples))).mean(axis=1)
    slopes = np.polyfit(x, np.log(np.maximum(resampled, 1e-3 * means[positive])).T, 1)[0]
    slope = np.polyfit(x, np.log(means[positive]), 1)[0]
    return Interval(float(slope), *np.quantile(slopes, [0.025, 0.975]).tolist())


def _judge(rate: Rate) -> tuple[dict[str, Any], Claim]:
    slope, last = measured_exponent(rate.sizes, rate.samples), rate.result.markets[-1]
    at_last = (
        f"{show(rate.result.mean(rate.strategy, rate.metric, last))} at {rate.size_name} = {rate.sizes[-1]:g}"
    )
    claim = Claim(
        f"{rate.source}: {rate.metric} of {rate.strategy} is O({rate.size_name}^{rate.exponent:.3g}).",
        slope is None or slope.mean <= rate.exponent + ALLOWANCE,
        f"Exponent {show(slope)}; it is {at_last}." if slope else f"Not positive: {at_last}.",
        rate.whose,
    )
    row = {
        "strategy": rate.strategy,
        "market": last,
        "reward": rate.result.mean(rate.strategy, "reward_per_round", last).mean,
        "metric": rate.metric,
        "against": rate.size_name,
        "exponent": slope and slope.mean,
        "bound": rate.exponent,
        "source": rate.source,
        "tuning": rate.result.tuning[rate.strategy],
    }
    return row, claim


def _figures(rates: Sequence[Rate]) -> list[Figure]:
    def panel(rate: Rate) -> tuple[str, str, str]:
        return rate.source, rate.metric, rate.size_name

    figures = []
    for (source, metric, size_name), group in groupby(sorted(rates, key=panel), panel):
        curves = [curve(rate.strategy, rate.sizes, rate.samples) for rate in group]
        positive = all(np.min(each.y) > 0 for each in curves)
        figures.append(Figure(f"{source}: {metric}", size_name, metric, curves, log_x=True, log_y=positive))
    return figures


def run(options: Options) -> Findings:
    rates = [rate for part in listed("RATES") for rate in part(options)]
    judged = [_judge(rate) for rate in rates]
    return Findings(
        rows=[row for row, _ in judged],
        comparisons=list({id(rate.result): rate.result for rate in rates}.values()),
        claims=[claim for _, claim in judged],
        figures=_figures(rates),
        notes=[METHOD, *dict.fromkeys(rate.note for rate in rates if rate.note)],
    )


EXPERIMENTS = [Experiment("rates", "Measured rates, beside the theorems", run)]

"""What an experiment is given, and what it hands back.

def run(options: Options) -> Findings:
    result = options.compare(["frontier", "dual"], ["paper"])
    gain = result.paired("frontier", "dual")
    return Findings(
        rows=rows_of(result),
        comparisons=[result],
        claims=[Claim("frontier earns more.", gain.low > 0, f"It gains {show(gain)}.")],
        figures=[Figure("Reward", "Round", "Reward so far", curves_of(result, "reward"))],
        notes=["The noise level is our guess."],
    )

EXPERIMENTS = [Experiment("my-name", "A heading for the report", run)]
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from bidwell.evaluation.comparing.compare import compare
from bidwell.evaluation.comparing.comparison import Comparison, Interval, interval
from bidwell.evaluation.comparing.market import Market
from bidwell.evaluation.comparing.workers import Workers
from bidwell.jit.kernels import Floats

PAPER, OURS = "paper", "ours"


@dataclass(frozen=True, kw_only=True)
class Options:
    seeds: int | None = None  # By default, each experiment's own number.
    ltr: Path | None = None  # A file or folder of MSLR or LETOR data, for the bandit.
    workers: Workers = 1
    progress: Callable[[int, int], None] | None = None

    def compare(
        self,
        strategies: Sequence[Any] | Mapping[str, Any],
        markets: Sequence[Market | str],
        seeds: int = 20,
        first_seed: int = 0,
    ) -> Comparison:
        """`compare` on the user's cores, with `seeds` seeds unless the user asked for another number."""
        chosen = range(first_seed, first_seed + (self.seeds or seeds))
        return compare(strategies, markets, chosen, workers=self.workers, progress=self.progress)


@dataclass(frozen=True)
class Claim:
    text: str  # What the paper says, and where.
    held: bool  # Computed from the runs.
    evidence: str  # The numbers that decided it.
    whose: str = PAPER  # Or OURS, for a further check that the paper does not claim.


@dataclass(frozen=True)
class Curve:
    """A line with its 95% band. One with no band is a reference, such as a floor, and is dashed."""

    name: str
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None


@dataclass(frozen=True)
class Figure:
    title: str
    x_title: str
    y_title: str
    curves: Sequence[Curve]
    caption: str = ""
    log_x: bool = False
    log_y: bool = False
    y_range: tuple[float, float] | None = None


@dataclass(frozen=True, kw_only=True)
class Findings:
    # Each has `strategy`, `reward` (mean per round), `roi` where it applies, and whatever else helps.
    rows: Sequence[dict[str, Any]]
    comparisons: Sequence[Comparison] = ()  # Their per-seed rows go into a CSV file.
    claims: Sequence[Claim] = ()
    figures: Sequence[Figure] = ()
    notes: Sequence[str] = ()  # The setting, what in it is our guess, and which rivals are second-hand.


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    run: Callable[[Options], Findings]


def rows_of(result: Comparison, metrics: Iterable[str] = ()) -> list[dict[str, Any]]:
    """A row for each market and strategy, with the means of the named `metrics` too."""
    rows = []
    for means in result.summary.to_dicts():
        row = {key: means[key] for key in ("strategy", "market")}
        reward = result.mean(means["strategy"], "reward_per_round", means["market"])
        row |= dict(zip(("reward", "reward_low", "reward_high"), reward, strict=True))
        kept = ("roi", "spend", *metrics, "guard", "feedback", "tuning", "seeds")
        rows.append(row | {key: means[key] for key in kept if means[key] is not None})
    return rows


def curve(name: str, x: ArrayLike, samples: Floats) -> Curve:
    """The mean and band of `samples`, which has a row for each seed and a column for each x."""
    return Curve(name, x, *interval(samples))


def curves_of(
    result: Comparison, trace: str, market: str | None = None, per: str | None = None
) -> list[Curve]:
    """Each strategy's trace against the round. `per` divides it by another, such as "round" or "spend"."""
    curves = []
    for strategy in result.strategies:
        samples = result.traces(strategy, trace, market)
        if per:
            divisor = result.traces(strategy, per, market)
            divisor[divisor == 0] = math.nan
            samples /= divisor
        curves.append(curve(strategy, result.traces(strategy, "round", market)[0], samples))
    return curves


def show(estimate: Interval) -> str:
    return f"{estimate.mean:.4g} (95%: {estimate.low:.4g} to {estimate.high:.4g})"

"""What the L2FOB experiments share: tuning a rival, the two usual figures, and the usual claims."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bidwell.evaluation.comparing.compare import Entry, compare
from bidwell.evaluation.comparing.comparison import Comparison, interval
from bidwell.evaluation.comparing.market import Market
from bidwell.experiments.findings import Claim, Curve, Figure, Options, curves_of, show

METRICS = ("share_of_optimum", "regret_fixed", "regret_policy", "worst_violation", "clipped_violation")
METRICS_NOTE = (
    "regret_fixed is equation 4, against the best constant action, and can be negative; regret_policy and "
    "share_of_optimum are against the best policy. worst_violation is equation 5 at each run's worst round, "
    "and clipped_violation is the stricter sum of Remark 1."
)
TUNING_SEED = 1_000_000  # Far from the seeds that are reported.


def tuned(name: str, candidates: Mapping[str, Any], market: Market, options: Options, seeds: int) -> Entry:
    """The candidate that earns most, on seeds of its own. The keys say how candidates differ."""
    trial = compare(candidates, [market], range(TUNING_SEED, TUNING_SEED + seeds), workers=options.workers)
    best = max(candidates, key=lambda setting: trial.mean(setting).mean)
    return Entry(name, candidates[best], f"{best}, the best of {len(candidates)} on other seeds")


def reward_and_roi(result: Comparison, title: str, min_roi: float) -> list[Figure]:
    rounds = result.traces(result.strategies[0], "round")[0]
    floor = Curve("floor", rounds[[0, -1]], [min_roi, min_roi])
    return [
        Figure(
            f"{title}: average reward", "Round", "Reward per round", curves_of(result, "reward", per="round")
        ),
        Figure(
            f"{title}: ROI", "Round", "Reward over spend", [*curves_of(result, "reward", per="spend"), floor]
        ),
    ]


def exceeds(text: str, result: Comparison, strategy: str, rival: str, metric: str) -> Claim:
    """Held if the paired 95% interval lies above 0."""
    gain = result.paired(strategy, rival, metric)
    return Claim(text, gain.low > 0, f"{strategy} less {rival}, in {metric}: {show(gain)}.")


def keeps_floor(text: str, result: Comparison, strategy: str, min_roi: float) -> Claim:
    """Held if, after the first tenth of the rounds, the mean shortfall is nowhere clearly above 0."""
    shortfall = interval(min_roi * result.traces(strategy, "spend") - result.traces(strategy, "reward"))
    rounds = result.traces(strategy, "round")[0]
    last_short = rounds[shortfall.low > 0].max(initial=0)
    evidence = (
        f"Final ROI {show(result.mean(strategy, 'roi'))} against {min_roi:g}. Worst shortfall "
        f"{np.max(shortfall.mean).clip(0):.3g}; last clearly short at round {last_short:g}; "
        "we excuse the first tenth."
    )
    return Claim(text, last_short <= rounds[-1] / 10, evidence)

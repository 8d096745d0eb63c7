"""What the L2FOB experiments share: tuning a rival, the two usual figures, and the usual claims."""

from collections.abc import Sequence
from typing import Any

from bidwell.evaluation.comparing.compare import Entry, compare
from bidwell.evaluation.comparing.comparison import Comparison, interval
from bidwell.evaluation.comparing.market import Market
from bidwell.experiments.findings import PAPER, Claim, Curve, Figure, Options, curves_of, show

METRICS = ("share_of_optimum", "regret_fixed", "regret_policy", "worst_violation", "clipped_violation")
METRICS_NOTE = (
    "regret_fixed is equation 4, against the best constant action, and can be negative; regret_policy and "
    "share_of_optimum are against the best policy. Equation 5 is the running total of γ × expected cost less "
    "expected reward: worst_violation is its peak in each run, and final_violation its end. "
    "clipped_violation is the stricter sum of Remark 1. violating_rounds counts the rounds that alone are "
    "expected to miss the floor or the budget per round; other rounds can make up for them, so it may be "
    "large where worst_violation is 0."
)
TUNING_SEED = 1_000_000  # Far from the seeds that are reported.


def tuned(name: str, candidates: Sequence[Any], market: Market, options: Options, seeds: int) -> Entry:
    """The candidate that earns most, on seeds of its own."""
    numbered = {str(i): candidate for i, candidate in enumerate(candidates)}
    trial = compare(numbered, [market], range(TUNING_SEED, TUNING_SEED + seeds), workers=options.workers)
    best = max(numbered, key=lambda number: trial.mean(number).mean)
    return Entry(name, numbered[best], f"the best of {len(candidates)} on other seeds")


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


def exceeds(
    text: str, result: Comparison, strategy: str, rival: str, metric: str, whose: str = PAPER
) -> Claim:
    """Held if the paired 95% interval lies above 0."""
    gain = result.paired(strategy, rival, metric)
    return Claim(text, gain.low > 0, f"{strategy} less {rival}, in {metric}: {show(gain)}.", whose)


def keeps_floor(text: str, result: Comparison, strategy: str, min_roi: float, whose: str = PAPER) -> Claim:
    """Held if, after the first tenth of the rounds, the mean shortfall is nowhere clearly above 0."""
    shortfall = interval(min_roi * result.traces(strategy, "spend") - result.traces(strategy, "reward"))
    rounds = result.traces(strategy, "round")[0]
    last_short = rounds[shortfall.low > 0].max(initial=0)
    evidence = (
        f"Final ROI {show(result.mean(strategy, 'roi'))} against {min_roi:g}. "
        + (f"Clearly short until round {last_short:g}" if last_short else "Never clearly short")
        + "; we excuse the first tenth."
    )
    return Claim(text, last_short <= rounds[-1] / 10, evidence, whose)

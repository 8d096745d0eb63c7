"""What the L2FOB experiments share: tuning a rival, the two usual figures, and the usual claims."""

from collections.abc import Sequence
from typing import Any

from bidwell.evaluation.comparing.compare import Entry, compare
from bidwell.evaluation.comparing.comparison import Comparison, interval
from bidwell.evaluation.comparing.market import Market
from bidwell.experiments.claims import Claim, decide, show
from bidwell.experiments.findings import Curve, Figure, Options, curves_of

METRICS = ("share_of_optimum", "regret_fixed", "regret_policy", "worst_violation", "clipped_violation")
METRICS_NOTE = (
    "regret_fixed is equation 4, against the best constant action, and can be negative. It is left out "
    "where no constant action keeps both limits. regret_policy and "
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
    return Entry(name, numbered[best], f"the best of {len(candidates)}, on {seeds} seeds from {TUNING_SEED}")


def reward_and_roi(result: Comparison, title: str, min_roi: float, log_reward: bool = False) -> list[Figure]:
    reward, roi = (curves_of(result, "reward", per=per) for per in ("round", "spend"))
    floor = Curve("floor", result.traces(result.strategies[0], "round")[0, [0, -1]], [min_roi, min_roi])
    return [
        Figure(f"{title}: average reward", "Round", "Reward per round", reward, log_y=log_reward),
        Figure(f"{title}: ROI", "Round", "Reward over spend", [*roi, floor]),
    ]


def exceeds(
    text: str, result: Comparison, strategy: str, rival: str, metric: str, why_ours: str = ""
) -> Claim:
    gain = result.values(strategy, metric) - result.values(rival, metric)
    return Claim(
        text, decide(gain), f"{strategy} less {rival}, in {metric}: {show(interval(gain))}.", why_ours
    )


def keeps_floor(
    text: str, result: Comparison, strategy: str, min_roi: float, after: float, why_ours: str = ""
) -> Claim:
    """That mean reward is at least the floor times mean spend, once the share `after` of the run is over."""
    slack = result.traces(strategy, "reward") - min_roi * result.traces(strategy, "spend")
    rounds = result.traces(strategy, "round")[0]
    first, last_short = after * rounds[-1], rounds[slack.mean(axis=0) < 0].max(initial=0)
    evidence = (
        f"Final ROI {show(result.mean(strategy, 'roi'))} against {min_roi:g}. The mean is "
        + (f"last short at round {last_short:g}" if last_short else "never short")
        + f"; it is tested from round {first:g}."
    )
    return Claim(text, decide(slack[:, rounds >= first], or_zero=True), evidence, why_ours)

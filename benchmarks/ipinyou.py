"""The iPinYou suite: real second-price logs, each under several limits."""

from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.figures import Figure, data
from bidwell import backtest
from bidwell.logs.log import Log
from bidwell.logs.reader import read_log

SUITE = {
    "2997": ["rlb/2997.test.theta.txt.gz"],
    "1458": ["rtbarbitrage/1458.train.txt.gz", "rtbarbitrage/1458.test.txt.gz"],
    "2259": ["rtbarbitrage/2259.test.txt.gz"],
} | {f"{n} episodes": [f"rlb-episodes/{n}.validation.txt.gz"] for n in (2259, 2821, 3358, 3427, 3476)}
# No default was chosen with these in view.
HELD_OUT = {f"{n} episodes": [f"rlb-episodes/{n}.validation.txt.gz"] for n in (1458, 2997)}


class Case(NamedTuple):
    name: str
    log: Log
    budget: float
    min_roi: float


@cache
def ipinyou_cases(held_out=False, auction="second"):
    """Each log with three budgets, without a floor and with 1.25 × the ROI of that budget's optimum."""
    cases = []
    for name, files in (HELD_OUT if held_out else SUITE).items():
        log = read_log([data("ipinyou") / file for file in files])
        for divisor in (32, 8, 2):
            budget = log.price.sum() / divisor
            roi = backtest(log, budget=budget, auction=auction, strategies=[]).optimum.roi
            cases.append(Case(f"{name}, 1/{divisor}", log, budget, 0.0))
            cases.append(Case(f"{name}, 1/{divisor}, floor", log, budget, 1.25 * roi))
    return cases


def shares(strategy, feedback, held_out=False, auction="second"):
    """Each case's reward, in percent of its optimum."""
    return np.array(
        [
            100
            * backtest(
                case.log,
                budget=case.budget,
                min_roi=case.min_roi,
                auction=auction,
                feedback=feedback,
                strategies=[strategy],
            )
            .strategies[strategy]
            .share_of_optimum
            for case in ipinyou_cases(held_out, auction)
        ]
    )


RIVAL_SETTINGS = {
    "dual": [f"dual:step={step},lam={lam}" for step in (0.1, 0.3, 1) for lam in (1, 2, 3)],
    "pid": [f"pid:kp={kp},ki={ki}" for kp in (0.0, 0.05) for ki in (0.07, 0.15, 0.3)],
    "linear": [f"linear:tuning_share={share}" for share in (0.03, 0.1, 0.3, 0.5)],
}


def best_setting(rival, feedback, auction="second", also=""):
    """The one setting of a rival with the best mean over the suite, and its shares."""
    settings = [setting + also for setting in RIVAL_SETTINGS[rival]]
    scores = {setting: shares(setting, feedback, auction=auction) for setting in settings}
    return max(scores.items(), key=lambda item: item[1].mean())


def suite_figures(feedback, least_mean, most_regret=None):
    """`frontier` and each rival's best setting, on the suite and on the held-out logs."""
    ours, unseen = shares("frontier", feedback), shares("frontier", feedback, held_out=True)
    yield Figure(
        f"iPinYou suite, {feedback} feedback: mean share of the optimum", ours.mean(), "%", least_mean
    )
    yield Figure("  worst case", ours.min(), "%", 95)
    yield Figure("  held-out logs: mean", unseen.mean(), "%")
    yield Figure("  held-out logs: worst case", unseen.min(), "%")
    for rival in RIVAL_SETTINGS:
        setting, theirs = best_setting(rival, feedback)
        their_unseen = shares(setting, feedback, held_out=True).mean()
        yield Figure(f"{setting}: mean", theirs.mean(), "%")
        yield Figure("  worst case", theirs.min(), "%")
        yield Figure("  held-out logs: mean", their_unseen, "%")
        yield Figure(
            "  frontier's regret over its",
            (100 - ours.mean()) / (100 - theirs.mean()),
            "×",
            None,
            most_regret,
        )
        yield Figure("  the same, held out", (100 - unseen.mean()) / (100 - their_unseen), "×")

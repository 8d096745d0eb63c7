"""One strategy's run over one campaign's log."""

from collections.abc import Callable

import numpy as np

from bidwell.evaluation.optimum import Optimum
from bidwell.evaluation.replay import Extras, replay
from bidwell.evaluation.results import StrategyResult, Trace
from bidwell.logs.log import Log
from bidwell.problem.kernels import Record
from bidwell.problem.terms import Terms
from bidwell.strategies.engine import new_flight
from bidwell.strategies.protocol import runner
from bidwell.strategies.registry import Choice

TRACE_POINTS = 200
AUCTIONS_PER_CALL = 500_000  # Between calls, progress is shown and Ctrl-C is heard.
NEAR = 0.97  # A limit used up to this share is what held a strategy back.


def run_trial(
    log: Log,
    terms: Terms,
    choice: Choice,
    optimum: Optimum,
    *,
    feedback: str = "censored",
    keep_bids: bool = False,
    advance: Callable[[int], None] = lambda auctions: None,
) -> StrategyResult:
    flights, states = new_flight(terms, choice.guard), choice.start(terms)
    points = min(TRACE_POINTS, len(log))
    marks = np.arange(points + 1) * len(log) // points
    totals = np.zeros((points + 1, 3))
    bids = np.zeros(len(log) if keep_bids else 0)
    extras: Extras | None = Extras(log.time, log.floor, log.segment, bids)
    extras = extras if any(map(len, extras or ())) else None
    play, first_price = runner(replay, states), True if terms.auction == "first" else None
    stride = max(points * AUCTIONS_PER_CALL // len(log), 1)
    for first in range(0, points, stride):
        span = slice(first, first + stride + 1)
        play(
            flights,
            states,
            log.value,
            log.price,
            extras,
            first_price,
            feedback == "full",
            marks[span],
            totals[span],
        )
        advance(int(marks[span][-1] - marks[first]))

    account = flights[0].account
    return StrategyResult(
        name=choice.name,
        reward=float(account.reward),
        spend=float(account.spend),
        wins=int(account.wins),
        share_of_optimum=float(account.reward / optimum.reward) if optimum.reward > 0 else None,
        overspend=float(max(account.spend - account.budget, 0.0)),
        worst_roi_shortfall=float(account.worst_roi_shortfall),
        limit=_limit(account, optimum),
        guard=choice.guard,
        bids_cut=int(account.cut_by_budget + account.cut_by_roi + account.cut_by_max_bid),
        trace=Trace(marks / len(log), *totals.T),
        bids=bids if keep_bids else None,
    )


def _limit(account: Record, optimum: Optimum) -> str:
    if account.spend >= NEAR * account.budget:
        return "budget"
    if account.min_roi > 0 and NEAR * account.credited <= account.min_roi * account.spend:
        return "roi"
    if account.cut_by_max_bid > 0.05 * account.auctions:
        return "max_bid"
    if optimum.limit != "budget" and account.reward >= 0.9 * optimum.reward:
        return optimum.limit
    return "roi" if account.cut_by_roi > 0.05 * account.auctions else "own bids"

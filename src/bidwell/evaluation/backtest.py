"""`backtest`: replay a log under each strategy, and compare them with the hindsight optimum."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bidwell.evaluation.banded import banded_optimum
from bidwell.evaluation.optimum import Optimum, hindsight_optimum
from bidwell.evaluation.results import Backtest, StrategyResult
from bidwell.evaluation.totals import add_up
from bidwell.evaluation.trial import Learning, run_trial
from bidwell.evaluation.yardsticks import period_edges, yardstick
from bidwell.logs.log import Log
from bidwell.logs.reader import Layout, read_log
from bidwell.problem.errors import InputError, check_choice, check_number
from bidwell.problem.terms import FEEDBACKS, Terms, Time, to_seconds
from bidwell.strategies.campaign import ROI_ON
from bidwell.strategies.registry import Choice, StrategyLike, choose


def backtest(
    log: Any,
    *,
    budget: float,
    min_roi: float = 0.0,
    max_cpa: float | None = None,
    auction: str = "second",
    objective: str = "value",
    feedback: str = "censored",
    strategies: Sequence[StrategyLike] = ("frontier",),
    history: Any = None,
    period: int | str | None = None,
    timezone: str = "UTC",
    roi_on: str = "auto",
    delays: Mapping[float, float] | None = None,
    exclude: Sequence[tuple[Time, Time]] = (),
    max_bid: float | None = None,
    start: Time | None = None,
    end: Time | None = None,
    columns: Mapping[str, str] | None = None,
    cpm: bool = False,
    value_per_click: float = 1.0,
    keep_bids: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Backtest:
    """What each strategy would have earned on a log of auctions.

    >>> log = {"value": [4.0, 1.0, 3.0], "price": [1.0, 2.0, 2.0]}
    >>> result = backtest(log, budget=3.0, strategies=["linear:multiplier=1"])
    >>> result.optimum.reward, result.strategies["linear:multiplier=1"].reward
    (7.0, 7.0)

    Args:
        log: A path, a Polars or pandas frame, a mapping of arrays, or a list of these.
        budget: The most to spend; with a `campaign` column, for each campaign.
        min_roi: The floor on reward / spend.
        max_cpa: The floor as a cost per action, where values are probabilities of that action.
        auction: "second" or "first" price.
        objective: Reward is the "value" won, or the "surplus" of value over payment.
        feedback: "censored" reveals a price only on a second-price win; "full" always does.
        strategies: Names such as "pid:kp=0.1", or classes with the methods of `Strategy`.
        history: Earlier traffic to learn from, in any form that `log` takes.
        period: "day", or a number of auctions, for a budget that renews.
        timezone: Where the days begin, such as "Europe/Paris".
        roi_on: Steer "predicted" or "realised" ROI; "auto" is realised if the log has outcomes.
        delays: If known, the share of value reported after each delay in seconds.
        exclude: Ranges of time, as (start, end), to learn nothing lasting from.
        max_bid: A hard cap on every bid.
        start, end: The flight, for a log with times. By default, its first and last time.
        columns: The log's own names for columns, such as {"value": "pctr"}.
        cpm: Prices in the log are per thousand impressions. The budget and `max_bid` never are.
        value_per_click: Multiplies every value, to turn probabilities into money.
        keep_bids: Keep each strategy's bids, in the order of the input.
        progress: Called with the auctions replayed so far, and their total.
    """
    check_choice("feedback", feedback, FEEDBACKS)
    check_choice("roi_on", roi_on, ROI_ON)
    layout = Layout(columns=columns or {}, cpm=cpm, value_per_click=value_per_click)
    if max_cpa is not None:
        if min_roi != 0 or objective != "value":
            raise InputError("max_cpa is a floor on value: give it without min_roi or the surplus objective")
        min_roi = value_per_click / check_number("max_cpa", max_cpa, above=True)
    limits = Terms(
        budget=budget, min_roi=min_roi, auction=auction, objective=objective, max_bid=max_bid, horizon=1
    )
    choices = _choose_all(strategies)
    whole = read_log(log, layout)
    window = _window(whole, start, end)
    if roi_on == "realised" and not len(whole.outcome):
        raise InputError("roi_on realised needs a log with an outcome column")
    past = None if history is None else read_log(history, layout, "history")
    pasts = past.by_campaign() if past and whole.campaign_names else {}
    excluded = [(to_seconds("start", first), to_seconds("end", last)) for first, last in exclude]
    played = 0

    def advance(auctions: int) -> None:
        nonlocal played
        played += auctions
        if progress:
            progress(played, len(whole) * len(choices))

    def run(part: Log, name: str = "") -> Backtest:
        terms = _flight(limits, part, *window, period, timezone)
        learning = Learning(
            history=pasts.get(name) if pasts else past,
            from_outcomes=roi_on != "predicted",
            delays=delays,
            excluded=excluded,
        )
        solve = banded_optimum if auction == "first" else hindsight_optimum
        optimum = yardstick(solve, part, terms)
        clairvoyant = yardstick(hindsight_optimum, part, terms) if auction == "first" else None
        calibrated = None
        if part.outcome.any() and part.value.any():
            calibrated = yardstick(solve, part, terms, part.outcome.sum() / part.value.sum())
        trials = (
            run_trial(
                part,
                terms,
                choice,
                optimum,
                feedback=feedback,
                learning=learning,
                keep_bids=keep_bids,
                advance=advance,
            )
            for choice in choices
        )
        return Backtest(
            auctions=len(part),
            terms=terms,
            feedback=feedback,
            optimum=optimum,
            clairvoyant=clairvoyant,
            calibrated_optimum=calibrated,
            periods=len(period_edges(part, terms)) - 1,
            strategies={trial.name: trial for trial in trials},
            notes=_unit_notes(terms, clairvoyant or optimum),
        )

    campaigns = whole.by_campaign()
    results = {name: run(part, name) for name, part in campaigns.items()}
    result = add_up(results) if campaigns else run(whole)
    if keep_bids and (campaigns or len(whole.row)):
        parts = [(campaigns[name], results[name]) for name in campaigns] or [(whole, result)]
        for name in result.strategies:
            result.strategies[name] = _with_bids_in_input_order(result.strategies[name], parts)
    return result


def _choose_all(strategies: Sequence[StrategyLike]) -> list[Choice]:
    choices = [choose(each) for each in ([strategies] if isinstance(strategies, str) else strategies)]
    names = [choice.name for choice in choices]
    for i, name in enumerate(names):
        if name in names[:i]:
            choices[i] = dataclasses.replace(choices[i], name=f"{name} ({names[:i].count(name) + 1})")
    return choices


def _window(log: Log, start: Time | None, end: Time | None) -> tuple[float | None, float | None]:
    first = None if start is None else to_seconds("start", start)
    last = None if end is None else to_seconds("end", end)
    if (first, last) != (None, None) and not len(log.time):
        raise InputError("start and end need a log with a time column")
    if (first is not None and log.time[0] < first) or (last is not None and log.time[-1] > last):
        raise InputError("the log has auctions outside start and end: widen them, or remove those rows")
    return first, last


def _flight(
    limits: Terms, log: Log, start: float | None, end: float | None, period: int | str | None, timezone: str
) -> Terms:
    counted = period is not None and period != "day"
    if len(log.time) and not counted:
        start = float(log.time[0]) if start is None else start
        end = float(log.time[-1]) if end is None else end
        if end > start or period or len(log.outcome_delay):
            end = end if end > start else start + 1
            return dataclasses.replace(
                limits, horizon=None, start=start, end=end, period=period, timezone=timezone
            )
    if len(log.outcome_delay):
        raise InputError('outcome_delay cannot go with a period in auctions: use period="day"')
    return dataclasses.replace(limits, horizon=len(log), period=period, timezone=timezone)


def _unit_notes(terms: Terms, optimum: Optimum) -> tuple[str, ...]:
    """A floor that leaves almost nothing to buy usually means values and prices in different units."""
    value, spend = float(optimum.supply.value.sum()), float(optimum.supply.spend.sum())
    if optimum.limit == "budget" or optimum.spend >= 0.01 * min(terms.budget, spend):
        return ()
    return (
        f"Almost nothing meets the ROI floor: the whole log offers {value / spend:.3g} of value for each "
        "unit of price. If prices are per thousand impressions, add --cpm. If values are probabilities "
        "rather than money, add --value-per-click or use --max-cpa.",
    )


def _with_bids_in_input_order(result: StrategyResult, parts: list[tuple[Log, Backtest]]) -> StrategyResult:
    bids = np.empty(sum(len(log) for log, _ in parts))
    for log, part in parts:
        bids[log.row] = part.strategies[result.name].bids
    return dataclasses.replace(result, bids=bids)

"""`backtest`: replay a log under each strategy, and compare them with the hindsight optimum."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bidwell.evaluation.assessment import Assessment
from bidwell.evaluation.crew import Crew
from bidwell.evaluation.results import Backtest
from bidwell.evaluation.totals import add_up
from bidwell.evaluation.trial import TRACE_POINTS, Learning
from bidwell.logs.budgets import Limits, read_budgets
from bidwell.logs.censored import auction_rule, has_results, is_wins_only, with_modelled_prices
from bidwell.logs.log import Log
from bidwell.logs.reader import NO_RESULTS, WINS_ONLY, Layout, open_log
from bidwell.problem.errors import InputError, check_choice, check_count, check_number
from bidwell.problem.terms import FEEDBACKS, Terms, Time, to_seconds
from bidwell.strategies.campaign import ROI_ON
from bidwell.strategies.registry import BUILT_IN, Choice, StrategyLike, choose

MOST_CAMPAIGNS = 100_000
LEAST_FOR_THREADS = 50_000  # Auctions in the average campaign.


def backtest(
    log: Any,
    *,
    budget: float | None = None,
    min_roi: float = 0.0,
    max_cpa: float | None = None,
    budgets: Any = None,
    auction: str | None = None,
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
    threads: int = 1,
    progress: Callable[[int, int], None] | None = None,
) -> Backtest:
    """What each strategy would have earned on a log of auctions.

    >>> log = {"value": [4.0, 1.0, 3.0], "price": [1.0, 2.0, 2.0]}
    >>> result = backtest(log, budget=3.0, strategies=["linear:multiplier=1"])
    >>> result.optimum.reward, result.strategies["linear:multiplier=1"].reward
    (7.0, 7.0)

    Args:
        log: A file or folder, a Polars or pandas frame, a mapping of arrays, or a list of these.
        budget: The most to spend; with a `campaign` column, for each campaign.
        min_roi: The floor on reward / spend.
        max_cpa: The floor as a cost per action, where values are probabilities of that action.
        budgets: A table of `campaign`, `budget`, and `min_roi` or `max_cpa`, that overrides those.
        auction: "second" or "first" price. It is second, unless the log's wins paid their whole bids.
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
        threads: How many built-in strategies or campaigns to replay at once.
        progress: Called with the auctions replayed so far, and their total.
    """
    check_choice("feedback", feedback, FEEDBACKS)
    check_choice("roi_on", roi_on, ROI_ON)
    threads = check_count("threads", threads, high=1024)
    layout = Layout(columns=columns or {}, cpm=cpm, value_per_click=value_per_click)
    if budget is None and budgets is None:
        raise InputError("give a budget (--budget), or a table with one for each campaign (--budgets)")
    rules = Terms(
        budget=1.0 if budget is None else budget,
        min_roi=_floor(min_roi, max_cpa, objective, value_per_click),
        auction="second" if auction is None else auction,
        objective=objective,
        max_bid=max_bid,
        horizon=1,
        timezone=timezone,
    )
    table = {} if budgets is None else read_budgets(budgets)
    choices = _choose_all(strategies)
    excluded = [(to_seconds("start", first), to_seconds("end", last)) for first, last in exclude]
    window = [
        None if time is None else to_seconds(name, time) for name, time in (("start", start), ("end", end))
    ]

    whole = open_log(log, layout)
    if roi_on == "realised" and not len(whole.outcome):
        raise InputError("roi_on realised needs a log with an outcome column")
    if table and not whole.campaign_names:
        raise InputError("budgets needs a log with a campaign column")
    rules = dataclasses.replace(rules, auction=auction_rule(whole, auction))
    campaigns, notes = _campaigns(whole)
    pasts = {} if history is None else _histories(open_log(history, layout, "history"), whole, notes)
    if absent := table.keys() - whole.campaign_names:
        notes.append(f"{len(absent):,} campaigns of the budgets are not in the log, such as {min(absent)!r}.")
    if unlisted := [name for name in campaigns if budget is None and name not in table]:
        raise InputError(f"campaign {unlisted[0]!r} has no budget: list it, or give --budget for the rest")

    def assess(name: str) -> Backtest:
        part, past = campaigns[name], pasts.get(name, pasts.get(""))
        limits = _own_limits(rules, table[name], value_per_click) if name in table else rules
        return Assessment(
            log=with_modelled_prices(part, rules.auction),
            terms=_flight(limits, part, window[0], window[1], period),
            choices=choices,
            feedback=feedback,
            learning=Learning(
                history=past and with_modelled_prices(past, rules.auction).in_memory(),
                from_outcomes=roi_on != "predicted",
                delays=delays,
                excluded=excluded,
            ),
            keep_bids=keep_bids,
            points=TRACE_POINTS if len(campaigns) <= 1000 else TRACE_POINTS // 10,
            crew=crew,
        ).run()

    auctions = sum(map(len, campaigns.values()))
    # A user's own strategy may not be safe in threads, and short replays would only queue for Python.
    if not all(map(_is_built_in, choices)) or auctions < LEAST_FOR_THREADS * len(campaigns):
        threads = 1
    crew = Crew(threads, auctions * len(choices), progress)
    results = dict(zip(campaigns, crew.map(assess, list(campaigns)), strict=True))
    result = add_up(results) if whole.campaign_names else results[""]
    if keep_bids:
        _put_bids_in_input_order(result, whole)
    return dataclasses.replace(result, notes=(*notes, *result.notes))


def _floor(min_roi: float, max_cpa: float | None, objective: str, value_per_click: float) -> float:
    if max_cpa is None:
        return min_roi
    if min_roi != 0 or objective != "value":
        raise InputError("max_cpa is a floor on value: give it without min_roi or the surplus objective")
    return value_per_click / check_number("max_cpa", max_cpa, above=True)


def _own_limits(rules: Terms, own: Limits, value_per_click: float) -> Terms:
    floor = _floor(own.min_roi or 0.0, own.max_cpa, rules.objective, value_per_click)
    has_floor = own.min_roi is not None or own.max_cpa is not None
    return dataclasses.replace(rules, budget=own.budget, min_roi=floor if has_floor else rules.min_roi)


def _campaigns(whole: Log) -> tuple[dict[str, Log], list[str]]:
    """The campaigns that can be replayed, and a note on any others. A log without any is named ""."""
    check_count("the number of campaigns", len(whole.campaign_names), low=0, high=MOST_CAMPAIGNS)
    campaigns = whole.by_campaign() or {"": whole}
    usable = {name: part for name, part in campaigns.items() if has_results(part)}
    if not usable:
        raise InputError(f"the log {NO_RESULTS}")
    return usable, [
        f"Left out {name}: it has no price and no win." for name in campaigns if name not in usable
    ]


def _histories(past: Log, whole: Log, notes: list[str]) -> dict[str, Log]:
    """Each campaign's own history; or under "", one for all."""
    if is_wins_only(past):
        notes.append(f"The history was not used: it {WINS_ONLY}.")
        return {}
    if not (past.campaign_names and whole.campaign_names):
        return {"": past.in_memory().in_time_order()}
    if strangers := set(whole.campaign_names) - set(past.campaign_names):
        notes.append(f"{len(strangers):,} campaigns have no history, such as {min(strangers)!r}.")
    return past.by_campaign()


def _is_built_in(choice: Choice) -> bool:
    return choice.source in BUILT_IN.values()


def _choose_all(strategies: Sequence[StrategyLike]) -> list[Choice]:
    choices = [choose(each) for each in ([strategies] if isinstance(strategies, str) else strategies)]
    names = [choice.name for choice in choices]
    for i, name in enumerate(names):
        if name in names[:i]:
            choices[i] = dataclasses.replace(choices[i], name=f"{name} ({names[:i].count(name) + 1})")
    return choices


def _flight(
    limits: Terms, log: Log, start: float | None, end: float | None, period: int | str | None
) -> Terms:
    if (start, end) != (None, None) and not len(log.time):
        raise InputError("start and end need a log with a time column")
    if (start is not None and log.time[0] < start) or (end is not None and log.time[-1] > end):
        raise InputError("the log has auctions outside start and end: widen them, or remove those rows")
    counted = period is not None and period != "day"
    if len(log.time) and not counted:
        start = float(log.time[0]) if start is None else start
        end = float(log.time[-1]) if end is None else end
        if end > start or period or len(log.outcome_delay):
            end = end if end > start else start + 1
            return dataclasses.replace(limits, horizon=None, start=start, end=end, period=period)
    if len(log.outcome_delay):
        raise InputError('outcome_delay cannot go with a period in auctions: use period="day"')
    return dataclasses.replace(limits, horizon=len(log), period=period)


def _put_bids_in_input_order(result: Backtest, whole: Log) -> None:
    parts = whole.by_campaign() or {"": whole}
    found = result.campaigns or {"": result}
    order = np.argsort(np.asarray(whole.row)) if len(whole.row) else slice(None)
    for strategy, total in result.strategies.items():
        bids: list[Any] = [
            found[name].strategies[strategy].bids if name in found else np.zeros(len(part))
            for name, part in parts.items()
        ]
        result.strategies[strategy] = dataclasses.replace(total, bids=np.concatenate(bids)[order])

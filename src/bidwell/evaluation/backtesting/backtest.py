"""`backtest`: replay a log under each strategy, and compare them with the hindsight optimum."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bidwell.evaluation.backtesting.assessment import Assessment
from bidwell.evaluation.backtesting.campaigns import Campaigns, campaigns_of, has_outcomes
from bidwell.evaluation.backtesting.limits import flight_terms, group_terms, with_logged_budget
from bidwell.evaluation.backtesting.playback import Exchange
from bidwell.evaluation.backtesting.results import Backtest
from bidwell.evaluation.backtesting.runs import TRACE_POINTS
from bidwell.evaluation.backtesting.threads import Threads
from bidwell.evaluation.backtesting.together import assess_together
from bidwell.evaluation.backtesting.totals import add_up, judged_together
from bidwell.flights.flight import Learning, excluded_ranges
from bidwell.logs.budgets import Limits, read_budgets
from bidwell.logs.censored import completed
from bidwell.logs.fees import with_fees
from bidwell.logs.history import histories
from bidwell.logs.log import NO_FLOATS, Log
from bidwell.logs.reader import layout_of, open_log
from bidwell.problem.auction import MECHANISMS, Mechanism
from bidwell.problem.errors import InputError, check_choice, check_count, check_number
from bidwell.problem.schedule import Schedule
from bidwell.problem.terms import FEEDBACKS, Terms, Time, roi_floor, to_seconds
from bidwell.strategies.registry import NAMED, Choice, StrategyLike, choose

MOST_MEMBERS = 2000  # Under a shared budget, since all their states are in memory at once.
LEAST_FOR_THREADS = 50_000  # Auctions in the average campaign.


def backtest(
    log: Any,
    *,
    budget: float | None = None,
    daily_budget: float | None = None,
    min_roi: float = 0.0,
    max_cpa: float | None = None,
    budgets: Any = None,
    shared_budget: float | None = None,
    shared_min_roi: float = 0.0,
    auction: str | None = None,
    objective: str = "value",
    feedback: str = "censored",
    strategies: Sequence[StrategyLike] = ("frontier",),
    history: Any = None,
    period: int | str | None = None,
    timezone: str = "UTC",
    schedule: str | None = None,
    even: bool = False,
    roi_on: str = "auto",
    delays: Mapping[float, float] | None = None,
    exclude: Sequence[tuple[Time, Time]] = (),
    max_bid: float | None = None,
    fee_rate: float = 0.0,
    fee_per_win: float = 0.0,
    soft_floor: float = 0.0,
    slots: Sequence[float] = (),
    features: Sequence[str] = (),
    start: Time | None = None,
    end: Time | None = None,
    columns: Mapping[str, str] | None = None,
    cpm: bool = False,
    value_per_click: float = 1.0,
    date_order: str | None = None,
    unit: str | None = None,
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
        budget: The most to spend; with a `campaign` column, for each campaign. For a log of your own
            bids and no `period`, the default is what each campaign spent.
        daily_budget: The most for each campaign to spend in a day. Beside it, `budget` is the total.
        min_roi: The floor on reward / spend.
        max_cpa: The floor as a cost per action, where values are probabilities of that action.
        budgets: A table of `campaign`, `budget` and any of those three, that overrides them.
        shared_budget, shared_min_roi: Limits that all the campaigns keep together, over the whole flight.
        auction: "second" or "first" price. It is second, unless the log's wins paid their whole bids.
        objective: Reward is the "value" won, or the "surplus" of value over payment.
        feedback: "censored" reveals a price only on a second-price win; "full" always does.
        strategies: Names such as "pid:kp=0.1", or classes with the methods of `Strategy`.
        history: Earlier traffic to learn from, in any form that `log` takes.
        period: "day", or a number of auctions, for a budget that renews.
        timezone: Where the days begin, such as "Europe/Paris".
        schedule: The days and hours in which to bid, such as "mon-fri 9-17; sat 10-14".
        even: Give each hour the same money, rather than spend where it earns most.
        roi_on: Steer "predicted" or "realised" ROI; "auto" is realised if the log has outcomes.
        delays: If known, the share of value reported after each delay in seconds.
        exclude: Ranges of time, as (start, end), to learn nothing lasting from.
        max_bid: A hard cap on every bid.
        fee_rate, fee_per_win: Fees on top of each payment: a share of it, and an amount.
        soft_floor: A win pays at least this share of its bid, though the strategy is told second price.
        slots: Each slot's share of the value and of its price, for a log with `price_1`, `price_2` and so on.
        features: Columns of the log from which prices are learned, and values if it has outcomes.
            For a log with no value, they are found by default.
        start, end: The flight, for a log with times. By default, its first and last time.
        columns: The log's own names for columns, such as {"value": "pctr"}.
        cpm: Prices in the log are per thousand impressions. The budget and `max_bid` never are.
        value_per_click: Multiplies every value, to turn probabilities into money.
        date_order: "dmy" or "mdy", for dates such as 01/02/2027 that could be read either way.
        unit: The rows to replay, if the server's log has several currencies or goals, such as "EUR".
        keep_bids: Keep each strategy's bids, in the order of the input.
        threads: How many built-in strategies or campaigns to replay at once.
        progress: Called with the auctions replayed so far, and their total.
    """
    check_choice("feedback", feedback, FEEDBACKS)
    learning = Learning(roi_on=roi_on, delays=delays, excluded=excluded_ranges(exclude), values=True)
    soft_floor = check_number("soft_floor", soft_floor, high=1)
    threads = check_count("threads", threads, high=1024)
    table = read_budgets(budgets)
    layout = layout_of(
        columns=columns,
        features=features,
        slots=slots,
        cpm=cpm,
        value_per_click=value_per_click,
        date_order=date_order,
        unit=unit,
        auction=auction,
        min_roi=min_roi,
        max_cpa=max_cpa,
        shared_min_roi=shared_min_roi,
        budgets=table,
    )
    like_for_like = all(each is None for each in (budget, daily_budget, budgets, shared_budget))
    if shared_budget is not None:
        shared_budget = check_number("shared_budget", shared_budget, above=True)
    if check_number("shared_min_roi", shared_min_roi) and shared_budget is None:
        raise InputError("shared_min_roi needs a shared_budget (--shared-budget)")
    if daily_budget is not None and period is None and budget is None and budgets is None:
        budget, period, daily_budget = check_number("daily_budget", daily_budget, above=True), "day", None
    hours = Schedule(schedule, timezone)
    rules = Terms(
        budget=(shared_budget or 1.0) if budget is None else budget,
        min_roi=roi_floor(min_roi, max_cpa, objective, value_per_click),
        auction="second" if auction is None else auction,
        objective=objective,
        max_bid=max_bid,
        fee_rate=fee_rate,
        fee_per_win=fee_per_win,
        horizon=1,
        timezone=timezone,
    )
    choices = _choose_all(strategies, feedback)
    start = None if start is None else to_seconds("start", start)
    end = None if end is None else to_seconds("end", end)

    whole = _with_outcomes_checked(open_log(log, layout), roi_on)
    if like_for_like and (period is not None or not len(whole.won)):
        raise InputError("give a budget (--budget), or a table with one for each campaign (--budgets)")
    campaigns = campaigns_of(_with_places(whole) if keep_bids else whole, history, layout, hours)
    notes = campaigns.notes + campaigns.match(table, has_default=bool(budget or shared_budget))
    stated = MECHANISMS[campaigns.auction]
    exchange = Exchange(
        stated, Mechanism(max(stated.bid_share, soft_floor)), full_feedback=feedback == "full"
    )

    def assessment(name: str) -> Assessment:
        filled, alternatives = completed(campaigns.logs[name], campaigns.auction)
        part, own = with_fees(filled, rules), table.get(name, Limits(rules.budget))
        floor = own.floor(rules.min_roi, objective, value_per_click)
        limits = dataclasses.replace(rules, auction=campaigns.auction, budget=own.budget, min_roi=floor)
        timing = {"daily_budget": own.daily_budget or daily_budget, "schedule": schedule, "even": even}
        terms = flight_terms(limits, part, start, end, period, **timing)
        return Assessment(
            log=part.in_memory() if shared_budget else part,
            alternatives=alternatives,
            terms=with_logged_budget(terms, part) if like_for_like else terms,
            choices=choices,
            exchange=exchange,
            learning=dataclasses.replace(learning, history=campaigns.history(name)),
            keep_bids=keep_bids,
            points=TRACE_POINTS if len(campaigns.logs) <= 1000 else TRACE_POINTS // 10,
        )

    names, auctions = list(campaigns.logs), sum(map(len, campaigns.logs.values()))
    pool = Threads(threads if _suits_threads(campaigns, choices) else 1, auctions * len(choices), progress)
    if shared_budget is None:
        result = add_up(pool.map(lambda name: assessment(name).run(pool), names))
    else:
        check_count("the number of campaigns under a shared budget", len(names), high=MOST_MEMBERS)
        members = {name: assessment(name) for name in names}
        group = group_terms([each.terms for each in members.values()], shared_budget, shared_min_roi)
        pooled = dataclasses.replace(learning, history=_pooled_history(campaigns, rules), values=False)
        result = judged_together(add_up(assess_together(members, group, pooled, pool.advance)), group)
    if keep_bids:
        result = _with_bids_in_input_order(result, campaigns)
    return dataclasses.replace(
        result, notes=(*notes, *result.notes), reading=whole.reading, max_cpa=None if table else max_cpa
    )


def _choose_all(strategies: Sequence[StrategyLike], feedback: str) -> list[Choice]:
    choices = [choose(each) for each in ([strategies] if isinstance(strategies, str) else strategies)]
    names = [choice.name for choice in choices]
    for i, name in enumerate(names):
        choices[i].check_feedback(feedback)
        if name in names[:i]:
            choices[i] = dataclasses.replace(choices[i], name=f"{name} ({names[:i].count(name) + 1})")
    return choices


def _with_outcomes_checked(log: Log, roi_on: str) -> Log:
    if roi_on == "realised" and not len(log.outcome):
        raise InputError("roi_on realised needs a log with an outcome column")
    if not log.valued and not len(log.outcome):
        raise InputError("a log with no value needs an outcome column in every file, to learn values from")
    if roi_on == "auto" and log.valued and len(log.outcome) and not has_outcomes(log):
        # A `Bidder` too steers predicted ROI until the first conversion.
        return dataclasses.replace(log, outcome=NO_FLOATS, outcome_delay=NO_FLOATS)
    return log


def _suits_threads(campaigns: Campaigns, choices: Sequence[Choice]) -> bool:
    """A user's own strategy may not be safe in threads, and quick replays would only queue for Python."""
    is_short = len(campaigns.whole) < LEAST_FOR_THREADS * len(campaigns.logs)
    is_quick = is_short and campaigns.auction == "second" and not len(campaigns.whole.time)
    return not is_quick and all(choice.source in NAMED.values() for choice in choices)


def _pooled_history(campaigns: Campaigns, rules: Terms) -> Log | None:
    past = campaigns.past
    pooled = histories(past, [""], campaigns.auction)[0].get("") if past and past.valued else None
    return pooled and with_fees(pooled, rules)


def _with_places(log: Log) -> Log:
    """With the input's rows numbered from 0."""
    places = np.asarray(log.row).argsort().argsort() if len(log.row) else np.arange(len(log))
    return dataclasses.replace(log, row=places)


def _with_bids_in_input_order(result: Backtest, campaigns: Campaigns) -> Backtest:
    """Auctions that were not replayed have a bid of 0."""
    strategies = {}
    for strategy, total in result.strategies.items():
        bids = np.zeros(len(campaigns.whole))
        for name, part in (result.campaigns or {"": result}).items():
            bids[np.asarray(campaigns.logs[name].row)] = part.strategies[strategy].bids
        strategies[strategy] = dataclasses.replace(total, bids=bids)
    return dataclasses.replace(result, strategies=strategies)

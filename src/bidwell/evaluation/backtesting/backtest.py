"""`backtest`: replay a log under each strategy, and compare them with the hindsight optimum."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bidwell.evaluation.backtesting.assessment import Assessment
from bidwell.evaluation.backtesting.campaigns import (
    flight_terms,
    match_budgets,
    own_limits,
    usable_campaigns,
    with_logged_budget,
)
from bidwell.evaluation.backtesting.playback import Exchange
from bidwell.evaluation.backtesting.results import Backtest
from bidwell.evaluation.backtesting.runs import TRACE_POINTS
from bidwell.evaluation.backtesting.threads import Threads
from bidwell.evaluation.backtesting.totals import add_up
from bidwell.flights.flight import Learning, excluded_ranges
from bidwell.logs.budgets import read_budgets
from bidwell.logs.censored import auction_rule, with_modelled_prices
from bidwell.logs.disk import pieces
from bidwell.logs.fees import with_fees
from bidwell.logs.history import histories
from bidwell.logs.log import Log
from bidwell.logs.reader import Layout, open_log
from bidwell.problem.auction import MECHANISMS, Mechanism
from bidwell.problem.errors import InputError, check_choice, check_count, check_number
from bidwell.problem.terms import FEEDBACKS, Terms, Time, roi_floor, to_seconds
from bidwell.strategies.registry import NAMED, Choice, StrategyLike, choose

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
    fee_rate: float = 0.0,
    fee_per_win: float = 0.0,
    soft_floor: float = 0.0,
    features: Sequence[str] = (),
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
        budget: The most to spend; with a `campaign` column, for each campaign. For a log of your own
            bids and no `period`, the default is what each campaign spent.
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
        fee_rate, fee_per_win: Fees on top of each payment: a share of it, and an amount.
        soft_floor: A win pays at least this share of its bid, though the strategy is told second price.
        features: Columns of the log from which prices are learned, and values if it has outcomes.
            For a log with no value, they are found by default.
        start, end: The flight, for a log with times. By default, its first and last time.
        columns: The log's own names for columns, such as {"value": "pctr"}.
        cpm: Prices in the log are per thousand impressions. The budget and `max_bid` never are.
        value_per_click: Multiplies every value, to turn probabilities into money.
        keep_bids: Keep each strategy's bids, in the order of the input.
        threads: How many built-in strategies or campaigns to replay at once.
        progress: Called with the auctions replayed so far, and their total.
    """
    check_choice("feedback", feedback, FEEDBACKS)
    learning = Learning(roi_on=roi_on, delays=delays, excluded=excluded_ranges(exclude), values=True)
    soft_floor = check_number("soft_floor", soft_floor, high=1)
    threads = check_count("threads", threads, high=1024)
    layout = Layout(columns=columns or {}, features=features, cpm=cpm, value_per_click=value_per_click)
    rules = Terms(
        budget=1.0 if budget is None else budget,
        min_roi=roi_floor(min_roi, max_cpa, objective, value_per_click),
        auction="second" if auction is None else auction,
        objective=objective,
        max_bid=max_bid,
        fee_rate=fee_rate,
        fee_per_win=fee_per_win,
        horizon=1,
        timezone=timezone,
    )
    table = {} if budgets is None else read_budgets(budgets)
    choices = _choose_all(strategies)
    for choice in choices:
        choice.check_feedback(feedback)
    window = [
        None if time is None else to_seconds(name, time) for name, time in (("start", start), ("end", end))
    ]

    whole = open_log(log, layout)
    like_for_like = budget is None and budgets is None
    if like_for_like and (period is not None or not len(whole.won)):
        raise InputError("give a budget (--budget), or a table with one for each campaign (--budgets)")
    if roi_on == "realised" and not len(whole.outcome):
        raise InputError("roi_on realised needs a log with an outcome column")
    has_outcomes = len(whole.outcome) and any(part.any() for (part,) in pieces(whole.outcome))
    if not whole.valued and not len(whole.outcome):
        raise InputError("a log with no value needs an outcome column in every file, to learn values from")
    if roi_on == "auto" and whole.valued and not has_outcomes:
        # A `Bidder` too steers predicted ROI until the first conversion.
        whole = dataclasses.replace(whole, outcome=np.empty(0), outcome_delay=np.empty(0))
    rules = dataclasses.replace(rules, auction=auction_rule(whole, auction))
    mechanism = MECHANISMS[rules.auction]
    exchange = Exchange(
        mechanism, Mechanism(max(mechanism.bid_share, soft_floor)), full_feedback=feedback == "full"
    )
    campaigns, notes = usable_campaigns(whole)
    pasts: dict[str, Log] = {}
    if history is not None:
        pasts, remarks = histories(open_log(history, layout, "history"), campaigns, rules.auction)
        notes += remarks
    notes += match_budgets(table, whole, list(campaigns) if budget is None and table else [])

    def assess(name: str) -> Backtest:
        part = with_fees(with_modelled_prices(campaigns[name], rules.auction), rules)
        past = pasts.get(name) and with_modelled_prices(pasts[name], rules.auction).in_memory()
        limits = own_limits(rules, table[name], value_per_click) if name in table else rules
        terms = flight_terms(limits, part, window[0], window[1], period)
        return Assessment(
            log=part,
            terms=with_logged_budget(terms, part) if like_for_like else terms,
            choices=choices,
            exchange=exchange,
            learning=dataclasses.replace(learning, history=past),
            keep_bids=keep_bids,
            points=TRACE_POINTS if len(campaigns) <= 1000 else TRACE_POINTS // 10,
            pool=pool,
        ).run()

    auctions = sum(map(len, campaigns.values()))
    # A user's own strategy may not be safe in threads, and quick replays would only queue for Python.
    quick = (
        rules.auction == "second" and not len(whole.time) and auctions < LEAST_FOR_THREADS * len(campaigns)
    )
    if quick or not all(map(_is_built_in, choices)):
        threads = 1
    pool = Threads(threads, auctions * len(choices), progress)
    results = dict(zip(campaigns, pool.map(assess, list(campaigns)), strict=True))
    result = add_up(results) if whole.campaign_names else results[""]
    if keep_bids:
        _put_bids_in_input_order(result, whole)
    return dataclasses.replace(result, notes=(*notes, *result.notes), reading=whole.reading)


def _is_built_in(choice: Choice) -> bool:
    return choice.source in NAMED.values()


def _choose_all(strategies: Sequence[StrategyLike]) -> list[Choice]:
    choices = [choose(each) for each in ([strategies] if isinstance(strategies, str) else strategies)]
    names = [choice.name for choice in choices]
    for i, name in enumerate(names):
        if name in names[:i]:
            choices[i] = dataclasses.replace(choices[i], name=f"{name} ({names[:i].count(name) + 1})")
    return choices


def _put_bids_in_input_order(result: Backtest, whole: Log) -> None:
    parts = whole.by_campaign()
    found = result.campaigns or {"": result}
    order = np.argsort(np.asarray(whole.row)) if len(whole.row) else slice(None)
    for strategy, total in result.strategies.items():
        bids: list[Any] = [
            found[name].strategies[strategy].bids if name in found else np.zeros(len(part))
            for name, part in parts.items()
        ]
        result.strategies[strategy] = dataclasses.replace(total, bids=np.concatenate(bids)[order])

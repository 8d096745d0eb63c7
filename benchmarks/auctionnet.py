"""AuctionNet's second day, replayed for each advertiser alone, and scored as that benchmark does."""

from functools import cache

import numpy as np
import polars as pl

from benchmarks.figures import data
from bidwell import Pacer, backtest


@cache
def day(number):
    return pl.read_parquet(data(f"auctionnet/day{number}.parquet"))


def advertisers():
    return pl.read_csv(data("auctionnet/advertisers.csv")).select("advertiser", "budget", "target_cpa").rows()


def log_of(advertiser, number):
    return day(number).select(
        pl.col(f"p_{advertiser}").cast(float).alias("value"), pl.col("price").cast(float)
    )


def score(conversions, spend, target_cpa):
    return conversions * min(1, (target_cpa * conversions / spend) ** 2) if spend else 0.0


def replays(strategy, today, history, feedback):
    """Each advertiser's result, and its target CPA."""
    for advertiser, budget, cpa in advertisers():
        past = None if history is None else log_of(advertiser, history)
        settings = {"budget": budget, "max_cpa": cpa, "feedback": feedback, "history": past}
        yield backtest(log_of(advertiser, today), **settings, strategies=[strategy]).strategies[strategy], cpa


def mean_score(strategy="frontier", today=1, history=0):
    return np.mean(
        [score(each.reward, each.spend, cpa) for each, cpa in replays(strategy, today, history, "full")]
    )


def censored_shares(strategy, with_history):
    days = (replays(strategy, day, 1 - day if with_history else None, "censored") for day in (0, 1))
    return np.array([100 * each.share_of_optimum for results in days for each, _ in results])


def mean_score_through_pacer():
    """One call a tick. Within a tick, bidding stops where the allowance could be exceeded."""
    scores, ticks = [], np.flatnonzero(np.diff(day(1)["tick"])) + 1
    for advertiser, budget, cpa in advertisers():
        log = log_of(advertiser, 1)
        pacer = Pacer(budget=budget, horizon=len(log), min_roi=1 / cpa, history=log_of(advertiser, 0))
        pace = pacer.step()
        for value, price in zip(*(np.split(column.to_numpy(), ticks) for column in log), strict=True):
            bid = pace.bids(value)
            paid = price * (bid >= price)
            bid[np.maximum.accumulate(np.cumsum(paid) - paid + bid > pace.allowance)] = 0
            won = (bid >= price) & (bid > 0)
            pace = pacer.step(
                {"value": value, "bid": bid, "won": won, "paid": price * won, "min_to_win": price}
            )
        scores.append(score(pacer.reward, pacer.spend, cpa))
    return np.mean(scores)

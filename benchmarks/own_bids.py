"""Logs of a bidder's own results, beside the same auctions with everything revealed."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.figures import Figure, data
from bidwell import backtest
from bidwell.evaluation.backtesting.verdict import margin
from tests.helpers import only

AUCTIONS = 60_000
SHAPES = ("lognormal", "heavy-tailed", "spiky", "real")
POLICIES = ("constant", "by value", "randomised", "by placement")
BUDGETS = (0.3, 1.0, 1.6)  # Over the logged spend.
EXACT = 0.2  # Percent. Within this, an answer that is given without an interval is right.


class Case(NamedTuple):
    seed: int
    shape: str
    policy: str
    auction: str
    valued: bool
    linked: bool  # Whether dearer auctions are clicked more, even within a placement.


def cases(first_seed):
    kinds = product(SHAPES, POLICIES, ("first", "second"), (False, True), (False, True))
    return [Case(seed, *kind) for seed, kind in enumerate(kinds, first_seed)]


@cache
def _real_auctions():
    rows = pl.read_csv(data("ipinyou/features/june_priced.csv.gz"), infer_schema=False)
    rows = rows.filter(pl.col("click") == "0", pl.col("payprice") != "0")
    site, device = (
        np.unique(rows[name].fill_null(""), return_inverse=True)[1] for name in ("domain", "adexchange")
    )
    return site, device, np.log(rows["payprice"].cast(float).to_numpy() / 20)


def _market(case, rng, auctions):
    """Each auction's site, device and log price; and the log of its click rate, up to a constant."""
    if case.shape == "real":
        rows = rng.integers(len(_real_auctions()[0]), size=auctions)
        site, device, log_price = (column[rows] for column in _real_auctions())
    else:
        popularity = 1 / np.arange(1, rng.choice([10, 40, 300]) + 1)
        site = rng.choice(len(popularity), auctions, p=popularity / popularity.sum())
        device = rng.integers(3, size=auctions)
        noise = (
            rng.standard_t(2.5, auctions) / 1.4 if case.shape == "heavy-tailed" else rng.normal(size=auctions)
        )
        log_price = (
            1 + rng.normal(0, rng.uniform(0.2, 0.6), site.max() + 1)[site] + rng.uniform(0.35, 1) * noise
        )
        if case.shape == "spiky":
            spikes = np.quantile(log_price, rng.uniform(0.1, 0.9, 3))
            nearest = spikes[np.abs(log_price[:, None] - spikes).argmin(axis=1)]
            log_price = np.where(rng.random(auctions) < 0.5, nearest, log_price)
    log_rate = (
        rng.normal(0, rng.uniform(0.3, 0.8), site.max() + 1)[site]
        + rng.normal(0, 0.3, device.max() + 1)[device]
    )
    log_rate += rng.normal(0, rng.uniform(0.2, 0.7), auctions)  # What only the logged bidder knows.
    return site, device, log_price.clip(-4, 6), log_rate


def logs(case, auctions=AUCTIONS):
    """The bidder's own log, and the revealed one."""
    rng = np.random.default_rng(case.seed)
    site, device, log_price, log_rate = _market(case, rng, auctions)
    link = case.linked * rng.uniform(0.15, 0.5) * (log_price - log_price.mean()).clip(-2, 2)
    known = np.exp(log_rate + link * rng.uniform(0.3, 1))  # Rivals know some things that it does not.
    rate = np.exp(log_rate + link)
    rate *= rng.choice([0.005, 0.02]) / rate.mean()
    value, price = known * rate.mean() / known.mean(), np.exp(log_price) / 1000
    usual = np.exp(np.bincount(site, log_price) / np.bincount(site).clip(1))[site]
    bid = {
        "constant": np.ones(auctions),
        "by value": value,
        "randomised": rng.lognormal(0, 0.5, auctions),
        "by placement": usual ** rng.uniform(0.5, 1),
    }[case.policy]
    bid = bid * np.quantile(price / bid, rng.uniform(0.15, 0.6)) * 1.001
    won, click = bid >= price, 1.0 * (rng.random(auctions) < rate)
    shown = {"value": value} if case.valued else {"site": site, "device": device}
    paid = won * (bid if case.auction == "first" else price)
    own = shown | {"bid": bid, "won": won, "paid": paid}
    full = shown | {"price": price}
    return (own, full) if case.valued else (own | {"click": click * won}, full | {"click": click})


def errors(case, budgets=BUDGETS, auctions=AUCTIONS):
    """For each budget, the error of the estimate and half its interval, in percent of the revealed reward."""
    own, full = logs(case, auctions)
    for budget in budgets:
        limits = {"budget": budget * own["paid"].sum(), "auction": case.auction}
        result, truth = backtest(own, **limits), only(backtest(full, **limits)).reward
        yield 100 * (only(result).reward / truth - 1), 100 * margin(result, only(result)) / truth


def own_bid_figures(first_seed):
    every = cases(first_seed) + cases(first_seed + 200)
    for auction, valued in product(("first", "second"), (False, True)):
        chosen = [case for case in every if (case.auction, case.valued) == (auction, valued)]
        error, half = np.transpose([found for case in chosen for found in errors(case)])
        name = f"Own bids at {auction} price, {'values' if valued else 'clicks'}"
        yield Figure(f"{name}: error of the estimate", error, "%", -3, 3, mean=True)
        yield Figure("  its size", abs(error), "%")
        yield Figure("  half the 90% interval", half, "%")
        yield Figure(
            "  intervals that hold the truth", 100 * np.mean(abs(error) <= half + EXACT), "%", 85, 95
        )

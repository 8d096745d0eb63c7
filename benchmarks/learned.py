"""Bidding with no values given: the featured market, and campaigns whose conversions are rare and late."""

import dataclasses
from collections import deque

import numpy as np

from benchmarks.clicks import vowpal_model
from benchmarks.features import featured_market
from bidwell import Bidder, backtest
from bidwell.evaluation.comparing.random_markets import informed_on
from bidwell.logs.log import Log
from bidwell.markets.featured import FIELDS, featured_auctions
from bidwell.markets.random import as_tokens
from bidwell.markets.simulated import NEW_YEAR
from bidwell.problem.schedule import DAY
from tests.helpers import only

CLICK_DELAY = 1000.0  # Auctions, which come one a second.
NOISE = {name: field._replace(click_spread=0.0) for name, field in FIELDS.items()}
# The share of conversions that have come by each delay, in Criteo's attribution log.
CRITEO = {0.0: 0.0, 3600.0: 0.39, DAY: 0.52, 7 * DAY: 0.75, 30 * DAY: 1.0}


def raw_log(drawn, **columns):
    usual = {"outcome": drawn.click, "features": as_tokens(drawn.features), "valued": False}
    return Log(np.ones(len(drawn.price)), drawn.price, **usual | columns)


def with_change(drawn, seed):
    """From halfway on, features mean something else for clicks."""
    other, half = featured_auctions(len(drawn.price), seed + 100), len(drawn.price) // 2
    spliced = [np.concatenate([a[:half], b[half:]]) for a, b in zip(drawn[1:], other[1:], strict=True)]
    features = {
        name: np.concatenate([drawn.features[name][:half], other.features[name][half:]]) for name in FIELDS
    }
    return type(drawn)(features, *spliced)


def with_interactions(drawn, seed):
    """Each pair of audience and slot has an effect of its own."""
    rng = np.random.default_rng([seed, 16])
    chance = (
        drawn.chance * rng.lognormal(-0.125, 0.5, (60, 6))[drawn.features["audience"], drawn.features["slot"]]
    )
    return drawn._replace(chance=chance, click=(rng.random(len(chance)) < chance).astype(float))


def learned_share(drawn, budget_share, auction, blind=False):
    """Percent of the informed bidder's expected clicks."""
    market, count = featured_market(drawn, budget_share, auction), len(drawn.price)
    log = raw_log(drawn, time=np.arange(count, dtype=float), outcome_delay=np.full(count, CLICK_DELAY))
    if blind:
        log = dataclasses.replace(log, valued=True, outcome=np.empty(0), outcome_delay=np.empty(0))
    bids = only(backtest(log, keep_bids=True, **market.settings)).bids
    return 100 * drawn.chance[bids >= drawn.price].sum() / informed_on(market).reward


def late_conversions(seed, converts=True, auction="second", auctions=500_000):
    """A 30-day campaign whose floor binds at about 1,000 conversions: its result, budget and floor."""
    drawn, rng = (
        featured_auctions(auctions, seed, click_rate=2500 / auctions),
        np.random.default_rng([seed, 17]),
    )
    log = raw_log(
        drawn,
        outcome=drawn.click * converts,
        time=NEW_YEAR + np.linspace(0, 30 * DAY, auctions),
        outcome_delay=np.interp(rng.random(auctions), list(CRITEO.values()), list(CRITEO)),
    )
    order = np.argsort(drawn.price / drawn.chance)
    cost = drawn.price[order].cumsum()[drawn.chance[order].cumsum().searchsorted(1300)]
    budget = cost * (1.7 if auction == "first" else 1.0)
    floor = 1000 / budget
    budget *= 2 if converts else 1
    return only(backtest(log, budget=budget, min_roi=floor, auction=auction)), budget, floor


def rare_conversions(seed, likeness):
    """Expected conversions, with clicks reported and without.

    Clicks are 30 times as common. Their log-odds take the share `likeness` from those of conversions.
    """
    drawn, rng = featured_auctions(seed=seed, click_rate=0.0005), np.random.default_rng([seed, 18])
    other = sum(
        rng.normal(0, FIELDS[name].click_spread, FIELDS[name].levels)[drawn.features[name]] for name in FIELDS
    )
    appeal = drawn.chance**likeness * np.exp((1 - likeness**2) ** 0.5 * other)
    click = np.maximum(drawn.click, rng.random(len(appeal)) < 0.015 * appeal / appeal.mean())
    runs = (
        only(backtest(raw_log(drawn, **columns), budget=drawn.price.sum() / 32, keep_bids=True))
        for columns in ({"click": click}, {})
    )
    return [drawn.chance[run.bids >= drawn.price].sum() for run in runs]


def vowpal_share(drawn, budget_share, auction, setting):
    """The same for `dual`, at values that Vowpal Wabbit learns from its wins."""
    market, model = featured_market(drawn, budget_share, auction), vowpal_model(setting)
    bidder, waiting, clicks = (
        Bidder(horizon=len(drawn.price), strategy="dual", **market.settings),
        deque(),
        0.0,
    )
    text = "| " + " ".join(f"{name}={{}}" for name in drawn.features)
    rows = zip(drawn.price.tolist(), *(column.tolist() for column in drawn.features.values()), strict=True)
    for i, (price, *levels) in enumerate(rows):
        while waiting and waiting[0][0] + CLICK_DELAY <= i:
            model.learn(waiting.popleft()[1])
        line = text.format(*levels)
        bid = bidder.bid(model.predict(line))
        if bid.price >= price:
            bidder.won(bid, paid=price if auction == "second" else bid.price)
            waiting.append((i, f"{1 if drawn.click[i] else -1} {line}"))
            clicks += drawn.chance[i]
        else:
            bidder.lost(bid)
    return 100 * clicks / informed_on(market).reward

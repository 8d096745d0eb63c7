"""The default bidder with hidden prices, drift, daily budgets and late conversions."""

import dataclasses

import numpy as np

from benchmarks import auctionnet
from benchmarks.bench_value import BEST_POLICY
from benchmarks.figures import Figure, data
from benchmarks.ipinyou import RIVAL_SETTINGS, best_setting, ipinyou_cases, share, shares, suite_figures
from benchmarks.own_bids import own_bid_figures
from bidwell import Pacer, backtest
from bidwell.evaluation.comparing.market import D1
from bidwell.evaluation.yardsticks.optimum import hindsight_optimum
from bidwell.logs.log import Log
from bidwell.logs.reader import Layout, read_log
from bidwell.markets.simulated import display_market, paper_market, spiky_market, with_outcomes
from tests.helpers import Mcpc, only

FIRST_SEED = 1000  # Defaults were chosen on seeds below this.


def won_or_lost(market, auctions, seeds, strategy="frontier"):
    """Each seed's reward a round under the limits of experiment D.1, hearing only won or lost."""
    runs = (
        backtest(market(auctions, seed), **D1 | {"budget": auctions / 100}, strategies=[strategy])
        for seed in seeds
    )
    return np.array([only(run).reward for run in runs]) / auctions


def best_policy(market, auctions=4_000_000):
    """The best reward a round where prices are independent of values: on grids of 2,000."""
    log = market(auctions, 0)
    values, bids = np.quantile(log.value, (np.arange(2000) + 0.5) / 2000), np.arange(2001) / 2000
    G = np.searchsorted(np.sort(log.price), bids + 1e-12) / auctions
    low, high = 0.0, 1.0
    for _ in range(40):
        theta = (low + high) / 2
        best = ((theta * values[:, None] - bids) * G).argmax(axis=1)
        reward, spend = ((values - bids[best]) * G[best]).mean(), (bids * G)[best].mean()
        low, high = (theta, high) if spend <= 0.01 and reward >= 1.8 * spend else (low, theta)
    return reward


def late_conversions(bias, seed):
    """A week with about 3,000 conversions, some six hours late: realised ROI / floor, and value / best."""
    true = display_market(1_000_000, seed, days=7)
    log = with_outcomes(
        dataclasses.replace(true, value=bias * true.value), size=1.0, bias=bias, delay=21_600, seed=seed
    )
    result = backtest(log, budget=2000, min_roi=4.0)
    best = hindsight_optimum(true.value, true.price, result.terms)
    return only(result).realised / only(result).spend / 4.0, only(result).reward / bias / best.reward


def hidden_prices():
    yield from suite_figures("censored", least_mean=99.3)
    backwards = [
        share(case._replace(log=Log(case.log.value[::-1], case.log.price[::-1])), "frontier")
        for case in ipinyou_cases()
    ]
    yield Figure(
        "Suite reversed, censored feedback: frontier", backwards, "%", 99.3, mean=True, worst_at_least=95
    )
    published = best_setting("dual", "censored", "first", ",shade=false")
    # This rival borrows frontier's own price model, and is stronger than any published one.
    shaded = best_setting("dual", "censored", "first")
    for held_out, logs, targets in ((False, "Suite", (90, 95)), (True, "Held out", (None, None))):
        blind, told = (shares("frontier", feedback, held_out, "first") for feedback in ("censored", "full"))
        kept = 100 * blind / told
        yield Figure(
            f"{logs}, first price: of its own reward with full feedback", kept, "%", targets[1], mean=True
        )
        for setting, target in ((published, targets[0]), (shaded, None)):
            theirs = shares(setting, "censored", held_out, "first")
            yield Figure(f"  reward over that of {setting}", blind / theirs, "×", mean=True)
            yield Figure("    cases ahead", 100 * np.mean(blind > theirs), "%", target)


def first_price_simulations():
    for auctions, count, target in ((10_000, 200, 95), (100_000, 40, 98.5)):
        found = 100 * won_or_lost(paper_market, auctions, range(FIRST_SEED, FIRST_SEED + count)) / BEST_POLICY
        yield Figure(f"D.1, won or lost, {auctions:,} rounds", found, "%", target, mean=True)
    seeds, best = range(FIRST_SEED, FIRST_SEED + 40), best_policy(spiky_market)
    found = 100 * won_or_lost(spiky_market, 100_000, seeds) / best
    yield Figure("Two peaks with spikes, won or lost, 100,000 rounds", found, "%", 97, mean=True)
    settings = [setting + shade for setting in RIVAL_SETTINGS["dual"] for shade in ("", ",shade=false")]
    rival = max((won_or_lost(spiky_market, 100_000, seeds[:4], setting) for setting in settings), key=np.mean)
    yield Figure("  the best dual", 100 * rival / best, "%", mean=True)


def drift():
    scores = auctionnet.scores
    yield Figure("AuctionNet (regenerated), day 1: frontier, with history", scores(), "", 40.0, mean=True)
    yield Figure("  through Pacer", scores(Pacer), mean=True)
    yield Figure("  no history", scores(history=None), mean=True)
    for rival in ("dual", "pid"):
        best = max((scores(setting, history=None) for setting in RIVAL_SETTINGS[rival]), key=np.mean)
        yield Figure(f"  the best {rival}", best, mean=True)
    yield Figure("Day 0, held out: frontier, with history", scores(today=0, history=1), mean=True)
    yield Figure("  no history", scores(today=0, history=None), mean=True)
    for today, day in (1, "Day 1"), (0, "Day 0, held out"):
        for strategy, history in ("frontier", 1 - today), ("frontier", None), ("dual", None), ("pid", None):
            name = strategy if history is None else f"{strategy} with history"
            found = auctionnet.censored_shares(strategy, today, history)
            yield Figure(f"{day}, censored, share of the optimum: {name}", found, "%", mean=True)


def rlb_table():
    clicks = read_log(
        path := data("ipinyou/rlb/2997.test.theta.txt.gz"), Layout(columns={"outcome": "click"})
    )
    protocol = {"budget": 1969, "period": 1000, "roi_on": "predicted", "max_bid": 300}
    mcpc = only(backtest(clicks, **protocol, strategies=[Mcpc.as_published()]))
    for name, value, published in (
        ("clicks", mcpc.realised, 48),
        ("impressions", mcpc.wins, 14_752),
        ("cost", mcpc.spend, 307_751),
    ):
        yield Figure(f"RLB protocol, Mcpc: {name}", value, "", published, published)
    linear = [f"linear:multiplier={multiplier:.0f}" for multiplier in np.geomspace(1000, 10_000, 60)]
    tuned = max(each.reward for each in backtest(path, **protocol, strategies=linear).strategies.values())
    ours = only(backtest(clicks, **protocol))
    yield Figure("  linear, tuned on this very log: summed pCTR", tuned)
    yield Figure("  frontier: summed pCTR", ours.reward, "", tuned)
    yield Figure("  frontier: clicks", ours.realised)


def conversions():
    for name, bias in (("too high", 1.5), ("too low", 1 / 1.5)):
        roi, value = np.transpose(
            [late_conversions(bias, seed) for seed in range(FIRST_SEED, FIRST_SEED + 50)]
        )
        yield Figure(
            f"Late conversions, predictions 1.5× {name}: runs at or above the floor",
            100 * np.mean(roi >= 1),
            "%",
            90,
        )
        yield Figure("  share of the optimum's value", 100 * value, "%", 95, mean=True)


def figures():
    for part in (first_price_simulations, conversions, hidden_prices, drift, rlb_table):
        yield from part()
    yield from own_bid_figures(FIRST_SEED)

"""Whole flights over HTTP, with few wins and no loss notices, beside their backtests."""

import dataclasses
import signal
import tempfile
import time
from pathlib import Path

import numpy as np

import bidwell
from benchmarks.figures import Figure
from benchmarks.served import Server, campaign
from bidwell.live.mock.market import with_placements
from bidwell.live.mock.selling import Script, play
from bidwell.live.settings import read_settings
from bidwell.markets.simulated import display_market

SECONDS, AUCTIONS, WIN_SHARE = 60.0, 60_000, 0.05
SEED, MEMBERS = 11, 10
MAX_BID_CPM = 20.0
VALUED = {"value_cpm": None, "value": "values:from_ext", "max_bid_cpm": MAX_BID_CPM}
VALUES = "def from_ext(request, imp):\n    return imp['ext']['value_cpm']\n"


def fly(log, campaigns, auction, shared=()):
    """Each campaign's standing after a flight over the log, and the exchange's own count."""
    exchange = {"win_seconds": SECONDS / 600, "bill_seconds": SECONDS / 60}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "values.py").write_text(VALUES)
        with Server(folder, campaigns, exchange=exchange, shared=shared) as server:
            start = time.time() + 1
            flight = {"start": start, "end": start + SECONDS}
            server.write(
                campaign=[each | flight for each in campaigns], shared=[each | flight for each in shared]
            )
            server.process.send_signal(signal.SIGHUP)
            settings = read_settings(server.config)
            time.sleep(start - time.time())
            script = Script(seconds=SECONDS, auction=auction, loss_notices=False)
            played = play(settings, settings.exchanges[0], log, script)
            return [server.standing(each["id"]) for each in campaigns], played


def best_buys(log):
    """The price and the value of the auctions that give the most for their money."""
    best = np.argsort(log.price / log.value)[: int(WIN_SHARE * AUCTIONS)]
    return float(log.price[best].sum()), float(log.value[best].sum())


def alone(name, auction, placements=0):
    log = display_market(AUCTIONS, SEED)
    if placements:
        log = with_placements(log, placements, SEED)
    budget, _ = best_buys(log)
    (standing,), played = fly(log, [campaign("shoes", budget=budget, **VALUED)], auction)

    timed = {"value": log.value, "price": log.price, "time": np.arange(AUCTIONS) * SECONDS / AUCTIONS}
    if placements:
        timed |= {"floor": log.floor, "placement": log.segment}
    features = ["placement"] if placements else []
    result = bidwell.backtest(
        timed, features=features, budget=budget, auction=auction, max_bid=MAX_BID_CPM / 1000
    )
    reward = standing.reward / result.strategies["frontier"].reward
    yield Figure(f"{name}: share of bids that won", 100 * played.wins / played.bids, "%")
    yield Figure("budget spent", 100 * standing.spend / budget, "%", at_least=97, at_most=100)
    yield Figure("reward, of the backtest's", 100 * reward, "%", at_least=97)
    yield Figure("ledger less the exchange's own total", abs(standing.spend - played.spend), at_most=0)


def together():
    """The auctions go to the campaigns in turn. The last one's are worth four times the first one's."""
    log = display_market(AUCTIONS, SEED)
    log = dataclasses.replace(log, value=log.value * np.resize(np.geomspace(0.5, 2, MEMBERS), AUCTIONS))
    budget, optimum = best_buys(log)
    members = [
        campaign(str(n), budget=None, shared="all", domains=[f"{n}.example"], **VALUED)
        for n in range(MEMBERS)
    ]
    group = {"id": "all", "budget": budget, "end": members[0]["end"]}
    standings, played = fly(log, members, "second", [group])
    reward = sum(each.reward for each in standings)
    yield Figure(
        "ten campaigns, one budget: spent", 100 * played.spend / budget, "%", at_least=97, at_most=100
    )
    yield Figure("reward, of the joint optimum", 100 * reward / optimum, "%", at_least=97)


def figures():
    yield from alone("second price", "second")
    yield from alone("first price, 200 placements and floors", "first", placements=200)
    yield from together()

"""Whole flights over HTTP, with few wins and no loss notices, beside their backtests."""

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
MAX_BID_CPM = 20.0
VALUES = "def from_ext(request, imp):\n    return imp['ext']['value_cpm']\n"


def fly(name, auction, placements=0, seed=11, workers=1, min_roi=0.0):
    log = display_market(AUCTIONS, seed)
    if placements:
        log = with_placements(log, placements, seed)
    budget = float(log.price[np.argsort(log.price / log.value)][: int(WIN_SHARE * AUCTIONS)].sum())
    limits = {"budget": budget, "min_roi": min_roi, "max_bid_cpm": MAX_BID_CPM}
    shoes = campaign("shoes", value_cpm=None, value="values:from_ext", **limits)
    exchange = {"win_seconds": SECONDS / 600, "bill_seconds": SECONDS / 60}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "values.py").write_text(VALUES)
        with Server(folder, [shoes], exchange=exchange, workers=workers) as server:
            start = time.time() + 1 + 3 * (workers - 1)
            server.write(campaign=[shoes | {"start": start, "end": start + SECONDS}])
            server.process.send_signal(signal.SIGHUP)
            settings = read_settings(server.config)
            time.sleep(start - time.time())
            script = Script(seconds=SECONDS, auction=auction, loss_notices=False)
            played = play(settings, settings.exchanges[0], log, script)
            standing = server.standing("shoes")

    timed = {"value": log.value, "price": log.price, "time": np.arange(AUCTIONS) * SECONDS / AUCTIONS}
    if placements:
        timed |= {"floor": log.floor, "placement": log.segment}
    features = ["placement"] if placements else []
    result = bidwell.backtest(
        timed, features=features, budget=budget, auction=auction, min_roi=min_roi, max_bid=MAX_BID_CPM / 1000
    )
    reward = standing.reward / result.strategies["frontier"].reward
    yield Figure(f"{name}: share of bids that won", 100 * played.wins / played.bids, "%")
    yield Figure("budget spent", 100 * standing.spend / budget, "%", at_least=97, at_most=100)
    yield Figure("reward, of the backtest's", 100 * reward, "%", at_least=97)
    yield Figure("ledger less the exchange's own total", abs(standing.spend - played.spend), at_most=0)


def figures():
    yield from fly("second price", "second")
    yield from fly("first price, 200 placements and floors", "first", placements=200)

"""A whole flight over HTTP, with few wins and no loss notices, beside its backtest."""

import signal
import tempfile
import time
from pathlib import Path

import numpy as np

import bidwell
from benchmarks.figures import Figure
from benchmarks.served import Server, campaign
from bidwell.live.exchange import play
from bidwell.live.settings import read_settings
from bidwell.markets.simulated import display_market

SECONDS, AUCTIONS, WIN_SHARE = 60.0, 60_000, 0.05
VALUES = "def from_ext(request, imp):\n    return imp['ext']['value_cpm']\n"


def fly(seed=11, auction="second", workers=1, min_roi=0.0):
    log = display_market(AUCTIONS, seed)
    budget = log.price[np.argsort(log.price / log.value)][: int(WIN_SHARE * AUCTIONS)].sum()
    shoes = campaign("shoes", budget=float(budget), min_roi=min_roi, value_cpm=None, value="values:from_ext")
    exchange = {"win_seconds": SECONDS / 600, "bill_seconds": SECONDS / 60}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "values.py").write_text(VALUES)
        with Server(folder, [shoes], exchange=exchange, workers=workers) as server:
            start = time.time() + 1 + 3 * (workers - 1)
            server.write(campaign=[shoes | {"start": start, "end": start + SECONDS}])
            server.process.send_signal(signal.SIGHUP)
            time.sleep(start - time.time())
            played = play(
                read_settings(server.config), log, seconds=SECONDS, auction=auction, loss_notices=False
            )
            standing = server.standing("shoes")
    timed = {"value": log.value, "price": log.price, "time": np.arange(AUCTIONS) * SECONDS / AUCTIONS}
    backtest = bidwell.backtest(timed, budget=budget, auction=auction, min_roi=min_roi).strategies["frontier"]
    yield Figure("share of bids that won", 100 * played.wins / played.bids, "%")
    yield Figure("budget spent", 100 * standing.spend / budget, "%", at_least=97, at_most=100)
    yield Figure("reward, of the backtest's", 100 * standing.reward / backtest.reward, "%", at_least=97)
    yield Figure("ledger less the exchange's own total", abs(standing.spend - played.spend), at_most=0)


def figures():
    yield from fly()

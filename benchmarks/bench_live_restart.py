"""A server with 1,000 campaigns: how soon all are saved, and its memory, with given and learned values."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from sqlalchemy import func, select

from benchmarks.figures import Figure
from benchmarks.served import Server, campaign, wait_for
from bidwell.live.settings import read_settings
from bidwell.live.store.schema import learners
from bidwell.live.store.store import Store

CAMPAIGNS, IMPS = 1000, 10
SITES, PLACEMENTS, PAST_AUCTIONS = 1000, 200, 4000


def sell_to_all(server):
    imps = [{"id": str(n), "tagid": str(n), "banner": {"w": 300, "h": 250}} for n in range(IMPS)]
    for number in range(CAMPAIGNS):
        request = {"id": "r", "at": 1 + number % 2, "imp": imps, "site": {"domain": f"{number}.example"}}
        response = wait_for(lambda request=request: server.http.post("/openrtb", json=request).content)
        assert b"burl" in response


def count_saved(store):
    with store.reading() as db:
        return db.execute(select(func.count()).select_from(learners)).scalar_one()


def write_history(path):
    """First-price auctions and their orders, to fill both models."""
    rng = np.random.default_rng(0)
    placement = rng.integers(PLACEMENTS, size=PAST_AUCTIONS)
    columns = {
        "domain": [f"{site}.example" for site in rng.integers(SITES, size=PAST_AUCTIONS)],
        "placement": placement,
        "price": rng.lognormal(np.log(0.001) + placement / PLACEMENTS, 0.5),
        "outcome": (rng.random(PAST_AUCTIONS) < 0.1 * placement / PLACEMENTS)
        * rng.gamma(2, 0.1, PAST_AUCTIONS),
    }
    pl.DataFrame(columns).write_csv(path)


def restart(folder, auction="second", **settings):
    """The seconds until every campaign is saved, and the megabytes in use before and after."""
    campaigns = [
        campaign(str(number), domains=[f"{number}.example"], **settings) for number in range(CAMPAIGNS)
    ]
    server = Server(folder, campaigns, exchange={"auction": auction})
    with server, closing(Store(read_settings(server.config).store)) as store:
        sell_to_all(server)
        began = time.monotonic()
        while count_saved(store) < CAMPAIGNS:
            assert time.monotonic() < began + 300, "saving takes over five minutes"
            time.sleep(0.5)
        seconds = time.monotonic() - began
        before = psutil.Process(server.process.pid).memory_info().rss / 1e6
        server.kill()
        server.start()
        sell_to_all(server)
        return seconds, before, psutil.Process(server.process.pid).memory_info().rss / 1e6


def figures():
    with tempfile.TemporaryDirectory() as folder:
        seconds, before, after = restart(folder)
    yield Figure("1,000 campaigns, all saved in", seconds, "s", at_most=60)
    yield Figure("memory", before, "MB")
    yield Figure("after a restart, as a share of that", after / before, at_most=1.1)
    with tempfile.TemporaryDirectory() as folder:
        write_history(Path(folder, "past.csv"))
        _, before, after = restart(folder, "first", value_cpm=None, goal="revenue", history="past.csv")
    yield Figure(
        "memory with prices and values learned for 1,200 sites and placements", before, "MB", at_most=1074
    )
    yield Figure("after a restart", after, "MB", at_most=1074)

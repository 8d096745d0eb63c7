"""A server with 1,000 campaigns: how soon all are saved, and its memory before and after a restart."""

import tempfile
import time
from contextlib import closing

import psutil
from sqlalchemy import func, select

from benchmarks.figures import Figure
from benchmarks.served import Server, campaign, wait_for
from bidwell.live.settings import read_settings
from bidwell.live.store.schema import learners
from bidwell.live.store.store import Store

CAMPAIGNS, IMPS = 1000, 10


def sell_to_all(server):
    imps = [{"id": str(n), "tagid": str(n), "banner": {"w": 300, "h": 250}} for n in range(IMPS)]
    for number in range(CAMPAIGNS):
        request = {"id": "r", "at": 1 + number % 2, "imp": imps, "site": {"domain": f"{number}.example"}}
        response = wait_for(lambda request=request: server.http.post("/openrtb", json=request).content)
        assert b"burl" in response


def count_saved(store):
    with store.reading() as db:
        return db.execute(select(func.count()).select_from(learners)).scalar_one()


def restart(folder):
    """The seconds until every campaign is saved, and the megabytes in use before and after."""
    campaigns = [campaign(str(number), domains=[f"{number}.example"]) for number in range(CAMPAIGNS)]
    with Server(folder, campaigns) as server, closing(Store(read_settings(server.config).store)) as store:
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

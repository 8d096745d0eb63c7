"""A ledger and an auction log that the first release wrote still open whole."""

import csv
import gzip
import json
import lzma
from pathlib import Path

import pytest

import bidwell
from benchmarks.served import Server, wait_for
from tests.live.calls import bids, filled, notify

STORED = Path(__file__).parent.parent / "stored"
WRITTEN = json.loads((STORED / "ledger-1.json").read_text())
BEARER = {"authorization": f"Bearer {WRITTEN['token']}"}
TOTALS = ("budget", "spend", "held", "impressions", "estimated", "late", "reward", "conversions", "revenue")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    (folder / "bidwell.db").write_bytes(lzma.decompress((STORED / "ledger-1.db.xz").read_bytes()))
    server = Server(folder, WRITTEN["campaigns"], token=WRITTEN["token"])
    server.at_first = {name: server.standing(name) for name in ("shoes", "hats")}
    with server:
        yield server
        assert server.metric("errors_total") == 0, server.log


@pytest.mark.parametrize("name", ["shoes", "hats"])
def test_the_money_is_exact(server, name):
    for total in TOTALS:
        assert getattr(server.at_first[name], total) == WRITTEN["status"][name][total], total


def test_old_tickets_book_once(server):
    urls = WRITTEN["bids"]
    for _ in range(2):
        notify(server, urls["billed"]["burl"], price=1.25)
        notify(server, urls["won"]["burl"], price=1.5)
        notify(server, urls["open"]["burl"], price=0.5)
        notify(server, urls["converted"]["conversion_url"])
    assert server.http.get(filled(urls["lost"]["lurl"]).replace("/loss/", "/bill/")).status_code == 403
    assert (server.standing("hats").spend, server.standing("hats").impressions) == (0.00525, 4)
    assert server.standing("shoes").conversions == 1


def test_learners_carry_on(server):
    """Prices were near 0.05 CPM. A campaign that knew nothing would open at 4."""
    (bid,) = wait_for(lambda: bids(server, "shoes"))
    assert 0.03 < bid["price"] < 1
    assert "afresh" not in server.log


def test_the_pacer_carries_on(server):
    def step(call):
        return server.http.post("/pacers/p/step", json=call, headers=BEARER).json()

    call = WRITTEN["pacer"]["call"]
    assert step(call) == WRITTEN["pacer"]["answer"]
    pace = step(call | {"step": 3})
    assert (pace["step"], pace["spend"], pace["reward"]) == (3, 0.1, 2.0)
    assert pace["allowance"] > 0


def test_the_auction_log_reads():
    path = STORED / "auction-log-1.csv.gz"
    rows = list(csv.DictReader(gzip.decompress(path.read_bytes()).decode().splitlines()))
    result = bidwell.backtest(path, budget=1.0)
    assert result.auctions == len(rows) == 307
    assert set(result.campaigns) == {"shoes", "hats", "daily"}

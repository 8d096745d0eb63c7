"""Real servers, killed under load, and a real store that goes down."""

import asyncio
import json
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec
import psutil

from benchmarks.bench_live_restart import restart
from benchmarks.served import Server, campaign, wait_for
from bidwell.live.mock.client import Client
from tests.live.calls import QUICK, bids, filled, many_bids, no_bids, notify, request, steady, zone_at_noon


def test_two_servers_killed_at_random_agree_with_the_exchange(tmp_path, postgres, command):
    # Notices are sent as soon as a bid wins, and again at once to the other server if one fails.
    exchange = {"win_seconds": 3.0, "bill_seconds": 6.0, "retry_seconds": 1.0}
    settings = {"store": postgres.url, "exchange": exchange}
    today = {"timezone": zone_at_noon(), "strategy": "linear:multiplier=0.8", "shared": "all"}
    # A launch at noon has half of a daily budget. "rest" takes what the others leave of the group's.
    campaigns = [
        steady("total", 4.0, budget=0.15, daily_budget=100.0, end=None, min_roi=1.6, **today),
        steady("daily", 4.0, budget=None, daily_budget=0.4, end=None, **today),
        steady("rest", 4.0, budget=None, end=None, **today),
    ]
    group = {"id": "all", "budget": 1.2, "end": time.time() + 86_400, "min_roi": 1.5}
    settings["shared"] = [group | {"timezone": today["timezone"], "strategy": today["strategy"]}]
    billed, done = {each["id"]: [] for each in campaigns}, threading.Event()

    def standings(server):
        found = {name: server.standing(name) for name in billed}
        assert all(each.spend + each.held <= each.budget + 1e-12 for each in found.values())
        return found

    async def sell(rng, clients):
        while not done.is_set():
            await asyncio.sleep(0.03)
            name = rng.choice([*billed, "rest"])
            status, answer = await rng.choice(clients).call("/openrtb", msgspec.json.encode(request(name)))
            if status != 200:
                continue
            bid, nanos = (
                msgspec.json.decode(answer)["seatbid"][0]["bid"][0],
                rng.randint(2_000_000, 4_000_000),
            )
            won = nanos <= round(bid["price"] * 1e6)
            billed[name].extend([nanos] * won)
            for url in rng.choice([["nurl", "burl"], ["burl", "nurl", "burl"]] if won else [["lurl"], []]):
                path = "/" + filled(bid[url], price=nanos / 1e6).split("/", 3)[3]
                while (await rng.choice(clients).call(path))[0] != 204:
                    await asyncio.sleep(0.005)
        for client in clients:
            client.close()

    async def sell_to(*servers):
        clients = ([Client("127.0.0.1", each.port) for each in servers] for _ in range(4))
        await asyncio.gather(*(sell(random.Random(seed), pair) for seed, pair in enumerate(clients)))

    with Server(tmp_path, campaigns, **settings) as one, Server(tmp_path, campaigns, **settings) as two:
        chance = random.Random(0)
        with ThreadPoolExecutor(1) as thread:
            selling = thread.submit(asyncio.run, sell_to(one, two))
            try:
                for victim in chance.sample([one, two], counts=[2, 2], k=3):
                    time.sleep(chance.uniform(0.2, 1.0))
                    victim.kill()
                    victim.start()
                    standings(one)
                # The last few bids' worth of each limit goes round in holds too small to win.
                wait_for(lambda: sum(map(sum, billed.values())) > 1.14e9, seconds=240)
            finally:
                done.set()
            selling.result()
        found = standings(one)
    recorded = json.loads(command("report", one.config, "--by", "campaign", "--json").stdout)["rows"]
    for row in recorded:
        standing, bills = found[row["campaign"]], billed[row["campaign"]]
        assert (standing.spend, standing.impressions) == (sum(bills) / 1e9, len(bills))
        assert (row["spend_nanos"], row["impressions"]) == (sum(bills), len(bills))
    assert 0.11 < found["total"].spend <= 0.15
    assert 0.75 * found["daily"].budget < found["daily"].spend <= found["daily"].budget <= 0.2
    assert found["total"].roi >= 1.6
    shared = found["rest"].shared
    assert shared.spend == sum(map(sum, billed.values())) / 1e9 <= 1.2
    assert shared.roi >= 1.5


def test_an_outage_stops_bids_refuses_notices_and_heals(tmp_path, postgres):
    exchange = QUICK | {"retry_seconds": 30.0}
    with Server(tmp_path, [steady("shoes", 4.0)], store=postgres.url, exchange=exchange) as server:
        before, during = many_bids(server, "shoes", 2)
        notify(server, before["burl"], price=1.0)
        postgres.crash()
        assert server.http.get(filled(during["burl"], price=2.0)).status_code == 503
        wait_for(lambda: server.health() == 503)
        assert not bids(server, "shoes")
        assert (no_bids(server, "store_down"), server.metric("store_up")) == (1, 0)

        postgres.start()
        wait_for(lambda: server.health() == 200)
        time.sleep(0.6)
        assert server.standing("shoes").held == 0.004, "its deadline has passed, but a retry is still due"
        notify(server, during["burl"], price=2.0)
        assert server.standing("shoes").spend == 0.003
        assert bids(server, "shoes")


def test_learning_and_old_urls_survive_kill_9(tmp_path):
    with Server(tmp_path, [campaign("shoes", budget=1e6)]) as server:
        for _ in range(100):
            (bid,) = bids(server, "any")
            notify(server, bid["burl"], price=0.01)
        (unbilled,) = bids(server, "any")
        assert unbilled["price"] < 0.1, "it has learned that prices are low"
        time.sleep(4.5)
        server.kill()
        server.start()
        assert 0 < bids(server, "any")[0]["price"] < 0.1
        for each in (bid, unbilled):
            notify(server, each["burl"], price=0.01)
        assert server.standing("shoes").impressions == 101


def test_a_thousand_campaigns_are_all_saved_and_take_the_same_memory_after_a_restart(tmp_path):
    _, megabytes_before, megabytes_after = restart(tmp_path)
    assert megabytes_after < 1.1 * megabytes_before < 1024
    assert "afresh" not in next(tmp_path.glob("*.log")).read_text()


def test_a_dead_worker_is_replaced_and_none_outlives_the_server(tmp_path):
    def others():
        return [
            each
            for each in psutil.Process(server.process.pid).children()
            if "spawn_main" in str(each.cmdline())
        ]

    with Server(tmp_path, [steady("shoes", 4.0)], workers=2) as server:
        (first,) = others()
        first.kill()
        first.wait()
        (second,) = wait_for(lambda: [each for each in others() if each != first])
        assert bids(server, "shoes")
        os.kill(server.process.pid, signal.SIGKILL)

        def gone():
            with suppress(psutil.NoSuchProcess):
                return second.status() == psutil.STATUS_ZOMBIE
            return True

        wait_for(gone)
        assert server.health() is None

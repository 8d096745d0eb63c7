"""A wrong setting, a careless exchange, a wrong clock or a full disk, against a running server."""

import csv
import os
import resource
import signal
import socket
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import bidwell
from benchmarks.served import Server, wait_for
from bidwell.live.mock.behaviours import encrypt_price
from tests.live.calls import GOOGLE_KEYS, bids, imp, many_bids, notify, steady, zone_at_noon

TOKEN = "a-token-of-some-length"
BEARER = {"authorization": f"Bearer {TOKEN}"}
SHORT = {"win_seconds": 1.0, "bill_seconds": 2.0, "retry_seconds": 0.5}
# For a bid of 4 CPM: the exchange's settings, the request, the price stated; the CPM booked, and the alert.
PRICES = {
    "encrypted": (
        GOOGLE_KEYS | {"price_unit": "impression_micros"},
        {},
        encrypt_price(2500, None),
        2.5,
        None,
    ),
    "micros": ({"price_unit": "cpm_micros"}, {}, 2_500_000, 2.5, None),
    "each": ({"price_unit": "impression"}, {}, 0.0025, 2.5, None),
    "rounded": ({}, {"at": 1}, 3.995, 3.995, None),
    "discount": ({"discounts": True}, {"at": 1}, 3, 3, None),
    "own-rule": ({}, {"at": 501}, 3, 3, None),
    "cheap": ({"price_unit": "cpm"}, {}, 0.0025, 0.0025, None),
    "no-keys": ({}, {}, encrypt_price(2500, None), 4, "price_unreadable"),
    "unset-micros": ({}, {}, 2_500_000, 4, "price_above_bid"),
    "under-bid": ({}, {"at": 1}, 2.5, 4, "price_too_low"),
    "under-floor": ({}, {"imp": [imp(bidfloor=1)]}, 0.0025, 4, "price_too_low"),
    "unset-each": ({}, {}, 0.0025, 0.0025, "price_in_doubt"),
}
EXCHANGES = {name: settings for name, (settings, *_) in PRICES.items()} | {
    "scanned": {},
    "in-time": SHORT | {"book_on": "win", "win_seconds": 2.0},
    "cached": SHORT,
    "mute": SHORT,
    "doubted": {},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    small = ("in-time", "mute", "doubted")
    campaigns = [steady(name, 4.0, budget=0.1 if name in small else 100.0) for name in EXCHANGES]
    exchanges = [settings | {"name": name} for name, settings in EXCHANGES.items()]
    with Server(tmp_path_factory.mktemp("closed"), campaigns, exchange=exchanges, token=TOKEN) as server:
        yield server
        assert server.metric("errors_total") == 0, server.log


def ask(server, name, *imps, **fields):
    return bids(server, name, *imps, path=f"/openrtb/{name}", **fields)


@pytest.mark.parametrize("name", PRICES)
def test_a_price_is_read_by_the_setting_or_else_flagged_and_booked_safely(server, name):
    _, fields, stated, booked_cpm, alert = PRICES[name]
    (bid,) = ask(server, name, **fields)
    notify(server, bid["burl"], price=stated)
    assert server.standing(name).spend == pytest.approx(booked_cpm / 1000, abs=1e-12)
    assert list(server.alerts(name)) == [alert] * bool(alert)


def test_prices_for_one_impression_taken_as_cpm_cannot_break_the_budget(server):
    owed = 0
    for _ in range(150):
        for bid in ask(server, "doubted"):
            owed += (paid := min(bid["price"], 2.5) / 1000)
            notify(server, bid["burl"], price=f"{paid:.9f}")
    standing = server.standing("doubted")
    assert 0.09 < owed <= 0.1 + 1e-6
    assert standing.spend + standing.in_doubt == pytest.approx(owed, rel=1e-3)


def test_wins_that_come_late_but_inside_the_bids_own_expiry(server):
    owed, due = 0, []
    ends = time.monotonic() + 5
    while due or time.monotonic() < ends:
        for bid in ask(server, "in-time") if time.monotonic() < ends else ():
            assert bid["exp"] <= 2
            owed += bid["price"] / 1000
            due.append((time.monotonic() + 0.9 * bid["exp"], bid))
        while due and due[0][0] < time.monotonic():
            _, bid = due.pop(0)
            notify(server, bid["nurl"], price=bid["price"])
        time.sleep(0.02)
    assert server.standing("in-time").spend == pytest.approx(owed)
    assert 0.09 < server.standing("in-time").spend <= 0.1


def test_a_hold_lasts_as_long_as_the_request_says_that_the_ad_may_wait(server):
    (brief,) = ask(server, "cached")
    ask(server, "cached", imp(exp=600))
    assert brief["exp"] == 1
    wait_for(lambda: server.standing("cached").silent == 0.004)
    assert server.standing("cached").held == 0.004
    assert ask(server, "cached", imp(exp=600))[0]["exp"] == 600


def test_an_exchange_that_cannot_reach_the_server_gets_no_more_than_the_budget(server):
    placed = [bid for _ in range(150) for bid in time.sleep(0.02) or ask(server, "mute")]
    assert sum(bid["price"] for bid in placed) <= 102
    assert "public_url" in wait_for(lambda: server.alerts("mute"))["silent"]


def test_scanners_book_nothing(server):
    lost, scanned, audited = many_bids(server, "scanned", 3, path="/openrtb/scanned")
    notify(server, lost["lurl"], loss=102)
    for url in (
        lost["ext"]["conversion_url"],
        lost["burl"],
        scanned["burl"],
        scanned["lurl"],
        scanned["nurl"],
    ):
        assert server.http.get(url).status_code == 204
    assert server.http.get(scanned["ext"]["conversion_url"]).status_code == 204
    standing = server.standing("scanned")
    assert (standing.spend, standing.impressions, standing.conversions) == (0, 0, 0)
    notify(server, scanned["burl"], price=1)
    notify(server, audited["burl"], price=1, min_to_win="AUDIT")
    assert server.standing("scanned").spend == 0.002


@pytest.mark.parametrize("callers", [["a", "b", "c"], [None] * 3])
@pytest.mark.parametrize("numbered", [True, False])
def test_three_callers_of_one_pacer_keep_its_budget(server, callers, numbered):
    """Each spends its whole allowance. One that is refused sends its results again with the right number."""
    path = f"/pacers/{callers[0]}{numbered}"
    server.http.put(path, json={"budget": 2.0, "horizon": 300}, headers=BEARER)
    steps, results, spent, conflicts = [0] * 3, [None] * 3, 0, 0
    for turn in range(90):
        who = turn % 3
        steps[who] += 1
        call = {
            "results": results[who],
            "step": steps[who] if numbered else None,
            "caller": callers[who] or "",
        }
        response = server.http.post(f"{path}/step", json=call, headers=BEARER)
        if response.status_code == 409:
            conflicts += 1
            step = int(response.json()["error"].split()[4].rstrip(","))
            response = server.http.post(f"{path}/step", json=call | {"step": step}, headers=BEARER)
        paid = response.json()["allowance"] / 10
        spent += 10 * paid
        values = [1.0 + turn] * 10
        results[who] = {"value": values, "bid": [paid] * 10, "won": [paid > 0] * 10, "paid": [paid] * 10}
    assert 1.9 < spent <= 2.0
    assert bool(conflicts) == (numbered and not callers[0])


def test_a_reused_step_with_other_results_is_refused(server):
    def step(paid):
        results = {"value": [1.0], "bid": [0.01], "won": [True], "paid": [paid]}
        return server.http.post("/pacers/reused/step", json={"step": 1, "results": results}, headers=BEARER)

    server.http.put("/pacers/reused", json={"budget": 2.0, "horizon": 300}, headers=BEARER)
    assert [step(paid).status_code for paid in (0.01, 0.01, 0.005)] == [200, 200, 409]


def with_a_clock_set_by(file):
    """An environment in which the calendar is shifted by the seconds in a file."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library:
        pytest.skip("libfaketime is not installed")
    faked = {
        "FAKETIME_TIMESTAMP_FILE": str(file),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    return os.environ | faked | {"LD_PRELOAD": str(library), "FAKETIME_FORCE_MONOTONIC_FIX": "0"}


def test_a_wrong_clock_breaks_no_promise_and_harms_no_other_server(tmp_path, store_url):
    shift = tmp_path / "shift"
    settings = {"store": store_url, "exchange": SHORT | {"win_seconds": 2.0}}
    daily = [steady("shoes", 4.0, budget=None, end=None, daily_budget=0.8, timezone=zone_at_noon())]
    owed, due = [], []

    def set_clock(seconds):
        shift.with_suffix(".new").write_text(f"{seconds:+d}")
        shift.with_suffix(".new").replace(shift)

    def sell(seconds, *servers):
        ends = time.monotonic() + seconds
        while time.monotonic() < ends:
            for each in servers:
                for bid in bids(each, "shoes"):
                    owed.append(bid)
                    due.append((time.monotonic() + 0.5, bid))
            while due and due[0][0] < time.monotonic():
                notify(healthy, path_of(due[0][1]["burl"]), price=due.pop(0)[1]["price"])
            time.sleep(0.1)

    with Server(tmp_path, daily, **settings) as healthy, ExitStack() as stack:
        skewed = Server(tmp_path, daily, **settings)
        stack.callback(skewed.__exit__)
        set_clock(3600)
        skewed.start(env=with_a_clock_set_by(shift))
        for seconds in (3600, 40 * 86_400, -3600, 0):
            set_clock(seconds)
            before = len(owed)
            sell(1.0, healthy, skewed)
            assert len(owed) > before
        budget = healthy.standing("shoes").budget  # Of the part-day, from about noon.
        assert 0.36 < budget <= 0.4
        wait_for(
            lambda: sell(0.5, *[healthy, skewed] * 5) or healthy.standing("shoes").spend > budget - 0.001
        )
        for bid in owed:
            notify(skewed, path_of(bid["burl"]), price=bid["price"])
        standing = healthy.standing("shoes")
        assert sum(bid["price"] for bid in owed) <= 1000 * budget + 1e-6
        assert (standing.impressions, standing.overspend) == (len(owed), 0)
        assert "Alert clock" in skewed.log
        assert "Alert clock" not in healthy.log
        assert "Set that clock right" in healthy.alerts()["clock"]


def path_of(url):
    return "/" + url.split("/", 3)[3]


def test_a_full_disk_and_too_few_files_lose_rows_and_clients_but_say_so(tmp_path):
    """The limit on a file's size stands in for a full disk, so the store's own files are kept under it."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    server = Server(tmp_path, [steady("shoes", 4.0, domains=[])], auction_log="log")
    with ExitStack() as stack:
        stack.callback(server.__exit__)
        server.start(preexec_fn=limit)
        (bid,) = bids(server, "x", site={"domain": "a;=1+1"})
        notify(server, bid["burl"], price=1.0)
        for _ in range(2):
            bids(server, "x", *(imp(n, bidfloor=9, tagid="p" * 100) for n in range(100)))
        wait_for(lambda: len(list((tmp_path / "log").iterdir())) == 2)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (8_000_000, 8_000_000))
        for _ in range(400):
            bids(server, "x", *(imp(n, bidfloor=9, tagid="p" * 100) for n in range(100)))
        assert "File too large" in wait_for(lambda: server.alerts().get("auction_log"))

        with ExitStack() as clients:
            for _ in range(100):
                last = clients.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            assert last.recv(100).startswith(b"HTTP/1.1 503")
            wait_for(lambda: "may open only 128 files" in server.log)
        time.sleep(1)
        lost = server.metric("log_rows_lost_total")
        server.stop()
    texts = [path.read_text() for path in (tmp_path / "log").iterdir()]
    rows = [row for text in texts for row in csv.DictReader(text.splitlines())]
    assert len(rows) + lost == 40_201
    assert not any("=" in text for text in texts)
    assert bidwell.backtest(tmp_path / "log", budget=1.0).auctions == len(rows)

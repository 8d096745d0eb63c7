"""Several exchanges on one server: each preset against each mock, and the real Prebid.js."""

import base64
import random
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks.served import BANNER, Server, wait_for
from bidwell.live.ledger.prices import decrypt_price
from bidwell.live.mock import selling
from bidwell.live.mock.behaviours import encrypt_price
from bidwell.live.settings import read_settings
from bidwell.logs.log import Log
from bidwell.markets.simulated import display_market
from tests.live.calls import GOOGLE_KEYS, VIDEO, bids, imp, mutated, no_bids, notify, request, steady

SETTINGS = {
    "openrtb": {},
    "google": {"preset": "google"} | GOOGLE_KEYS,
    "xandr": {"preset": "xandr", "seat": 77},
    "prebid-js": {"preset": "prebid-js"},
    "prebid-server": {"preset": "prebid-server"},
    "index": {"auction": "first", "needs_adomain": True, "price_unit": "cpm_micros"} | GOOGLE_KEYS,
    "applovin": {
        "auction": "first",
        "prompt_wins": True,
        "min_to_win_macro": "${AUCTION_MINIMUM_BID_TO_WIN}",
        "largest_response_bytes": 4096,
    },
}
MOCKS = list(SETTINGS)
PAIRS = [(name, mock) for name in MOCKS for mock in (MOCKS[:5] if name in MOCKS[:5] else [name])]
BUDGET = 0.2
SHORT = {"win_seconds": 1.0, "bill_seconds": 2.0, "seat": "77"}
TOKEN = "one-exchanges-own-token"


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """Each pair has an exchange and a campaign of its own, whose budget is an eighth of what it could win."""
    names = {f"{name}.{mock}": (name, mock) for name, mock in PAIRS}
    exchanges = [SETTINGS[name] | SHORT | {"name": pair} for pair, (name, _) in names.items()]
    campaigns = [steady(pair, 4.0, budget=BUDGET, exchanges=[pair]) for pair in names]
    market = display_market(600)
    log = Log(market.value, market.price.round(6))
    with Server(tmp_path_factory.mktemp("played"), campaigns, exchange=exchanges) as server:
        settings = read_settings(server.config)

        def play(pair):
            script = selling.Script(seconds=7, behaviour=names[pair][1], impression_seconds=0.5)
            return selling.play(settings, settings.exchange(pair), log, script)

        with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(len(names)) as threads:
            patch.setattr(selling, "CONNECTIONS", 2)
            server.played = dict(zip(names, threads.map(play, names), strict=True))
        yield server
        assert server.metric("errors_total") == 0, server.log


@pytest.mark.parametrize("name", MOCKS)
def test_each_exchange_is_booked_exactly_under_its_own_settings(played, name):
    pair = f"{name}.{name}"
    sold, standing = played.played[pair], played.standing(pair)
    assert not sold.refusals
    assert (standing.spend, standing.impressions, standing.estimated) == (sold.spend, sold.wins, 0)
    assert 0.7 * BUDGET < sold.spend <= BUDGET


@pytest.mark.parametrize(("name", "mock"), PAIRS)
def test_what_is_owed_stays_within_the_budget_under_any_settings(played, name, mock):
    sold = played.played[f"{name}.{mock}"]
    assert sold.spend <= BUDGET
    assert sold.wins or (name == "xandr" and set(sold.refusals) <= {"no markup", "no billing id"})


@pytest.mark.parametrize("mock", ["xandr", "prebid-js"])
def test_an_exchange_that_never_calls_burl_is_named_everywhere(played, command, mock):
    pair = f"openrtb.{mock}"
    wait_for(lambda: played.standing(pair).unbilled >= played.played[pair].spend > 0)
    assert played.standing(pair).spend == 0
    message = played.alerts(pair)["no_bills"]
    assert 'set book_on = "win"' in message
    assert message in command("status", played.config).stdout
    assert f"Alert no_bills: {pair} has reported" in played.log
    assert f"{pair} has reported" in played.http.get("/overview").text
    assert played.metric(f'alerts{{kind="no_bills",subject="{pair}"}}') >= 10


@pytest.mark.parametrize(
    ("text", "micros"),
    [
        ("YWJjMTIzZGVmNDU2Z2hpN7fhCuPemCce_6msaw", 100),
        ("YWJjMTIzZGVmNDU2Z2hpN7fhCuPemCAWJRxOgA", 1900),
        ("YWJjMTIzZGVmNDU2Z2hpN7fhCuPemC32prpWWw", 2700),
    ],
)
def test_googles_published_prices(text, micros):
    keys = tuple(map(base64.urlsafe_b64decode, GOOGLE_KEYS.values()))
    assert decrypt_price(text, *keys) == micros
    assert encrypt_price(micros, keys, iv=b"abc123def456ghi7") == text
    assert decrypt_price(text.replace("7fh", "7fi"), *keys) is None


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    exchanges = [
        SETTINGS[name] | {"name": name} for name in ("xandr", "prebid-js", "prebid-server", "applovin")
    ]
    exchanges += [
        SETTINGS["google"] | {"billing_ids": [7, 8]},
        {"name": "own", "path": "/rtb/v1", "token": TOKEN, "seat": "s"}
        | {"bid_fields": {"iurl": "https://a.example/i", "ext": {"x": 1}}, "response_fields": {"bidid": "b"}},
    ]
    campaigns = [
        steady("plain", 2.0, creative=[BANNER | {"crids": {"xandr": "900"}}, VIDEO]),
        steady("page", 2.0, creative=[BANNER | {"adm": "<b>Shoes</b>"}, VIDEO]),
        steady("feedback", 2.0),
        steady("shared", 2.0, budget=0.01),
        steady("film", 2.0, creative=[VIDEO]),
        steady("heavy", 2.0, creative=[BANNER | {"adm": "x" * 4000}]),
    ]
    with Server(tmp_path_factory.mktemp("several"), campaigns, exchange=exchanges, workers=2) as server:
        wait_for(lambda: bids(server, "plain", path="/openrtb/xandr"))
        yield server
        assert server.metric("errors_total") == 0, server.log


def test_each_exchange_has_its_own_path_token_seat_and_fields(server):
    assert server.http.post("/openrtb", json=request("plain")).status_code == 404
    assert server.http.post("/rtb/v1", json=request("plain")).status_code == 401
    response = server.http.post("/rtb/v1", params={"token": TOKEN}, json=request("plain")).json()
    (seat,) = response["seatbid"]
    assert (response["bidid"], seat["seat"], seat["bid"][0]["iurl"]) == ("b", "s", "https://a.example/i")
    assert set(seat["bid"][0]["ext"]) == {"x", "conversion_url"}
    assert server.http.put("/pacers/p", params={"token": TOKEN}, json={}).status_code == 401


def test_exchanges_share_a_budget(server):
    paths = ["/openrtb/xandr", "/openrtb/google", "/openrtb/applovin"] * 20
    assert 8 <= sum(bid["price"] for path in paths for bid in bids(server, "shared", path=path)) <= 10


def test_xandr_gets_a_registered_creative_and_its_ready_check(server):
    (bid,) = bids(server, "plain", path="/openrtb/xandr")
    assert (bid["crid"], "adm" in bid, bid["exp"]) == ("900", False, 300)
    assert re.findall(r"\$\{(\w+)\}", bid["nurl"]) == ["AUCTION_PRICE"]
    assert server.http.get("/ready").text == "1"


def test_google_gets_a_billing_id_and_its_feedback_frees_the_hold_at_any_worker(server):
    def ask(listed, **fields):
        return bids(server, "feedback", imp(ext={"billing_id": listed}), path="/openrtb/google", **fields)

    assert not ask(["5"])
    assert no_bids(server, "billing_id") == 1
    placed = [bid for _ in range(10) for bid in ask(["5", "8"])]
    assert {bid["ext"]["billing_id"] for bid in placed} == {8}
    wait_for(lambda: server.standing("feedback").held == len(placed) * 2 / 1000)
    tokens = [bid["ext"]["event_notification_token"] for bid in placed]
    tokens[0] = {"payload": tokens[0]["payload"][:-1] + "x"}
    for number, token in enumerate(tokens):
        result = {"creative_status_code": {1: 1, 2: 83}.get(number, 79), "event_notification_token": token}
        asked = request("none", ext={"bid_feedback": [result | {"minimum_bid_to_win": 2.5}]})
        server.http.post("/openrtb/google", json=asked, headers={"connection": "close"})
    wait_for(lambda: server.standing("feedback").held == 0.006)  # The forged one, and two that won.
    notify(server, placed[1]["burl"], price=encrypt_price(2000, None))
    assert (server.standing("feedback").spend, server.standing("feedback").estimated) == (0.002, 0)


def test_fuzzed_feedback_gets_no_5xx_and_frees_nothing(server):
    rng = random.Random(0)
    (bid,) = bids(server, "plain", path="/openrtb/google")
    held = wait_for(lambda: server.standing("plain").held)
    forged = {"payload": bid["ext"]["event_notification_token"]["payload"][:-1] + "x"}
    result = {"creative_status_code": 79, "minimum_bid_to_win": 1, "event_notification_token": forged}
    asked = request("none", imp(ext={"billing_id": [7]}), ext={"bid_feedback": [result] * 2})
    statuses = {server.http.post("/openrtb/google", json=mutated(rng, asked)).status_code for _ in range(400)}
    assert statuses == {204, 400}
    assert server.standing("plain").held >= held


def test_prebid_server_gets_only_a_banner_for_a_mixed_imp(server):
    mixed = imp(video={})
    assert not bids(server, "film", mixed, path="/openrtb/prebid-server")
    assert bids(server, "film", mixed, path="/openrtb/applovin")


def test_a_response_is_cut_to_the_size_that_the_exchange_takes(server):
    assert not bids(server, "heavy", path="/openrtb/applovin")
    response = server.http.post("/openrtb/applovin", json=request("plain", *map(imp, range(9))))
    assert len(response.content) <= 4096
    assert no_bids(server, "too_large") == 10 - len(response.json()["seatbid"][0]["bid"])
    assert server.standing("heavy").held == 0


def test_the_real_prebid_js_buys_a_banner_and_a_video(server, page):
    folder = Path(__file__).parent / "prebid"
    if not (shutil.which("node") and (folder / "node_modules").is_dir()):
        pytest.skip("Node and prebid.js are not installed")
    command = ["node_modules/.bin/esbuild", "page.js", "--bundle"]
    bundle = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=True, timeout=120
    ).stdout
    page.goto(f"http://localhost:{server.port}/healthz")
    page.add_script_tag(content=bundle)
    banner, video = page.evaluate("url => runAuction(url)", f"{server.url}/openrtb/prebid-js")
    assert [(bid["cpm"], bid["currency"], bid["ttl"]) for bid in (banner, video)] == [(2.0, "USD", 300)] * 2
    wait_for(lambda: page.wait_for_timeout(20) or server.standing("page").impressions == 1)

    assert "vastUrl" not in video
    (tracker,) = ElementTree.fromstring(video["vastXml"]).iter("Impression")
    page.evaluate("url => fetch(url, {mode: 'no-cors'}).then(() => 0)", tracker.text)  # As a player does.
    standing = server.standing("page")
    assert (standing.spend, standing.impressions, standing.estimated) == (0.004, 2, 0)

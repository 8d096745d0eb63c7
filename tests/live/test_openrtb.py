"""Requests and notices as exchanges and browsers send them, well-formed or not."""

import base64
import gzip
import json
import random
import re
import socket
import sys
import time
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from benchmarks.served import BANNER, Server, campaign, wait_for
from bidwell.live.bidding.memo import Memo
from tests.live.calls import (
    ODD,
    VIDEO,
    bids,
    filled,
    imp,
    many_bids,
    mutated,
    no_bids,
    notify,
    request,
    steady,
)

SPOT = {"id": "spot", "type": "video", "duration": 15, "protocol": 3, "adm": "<VAST/>" + " " * 5000}
BEER = BANNER | {"cattax": 8, "cat": ["1004"]}
DSA = {"behalf": "Shop", "paid": "Agency"}
TRACKED = (
    "<VAST><Impression>${BIDWELL_BILL_URL}</Impression><Error><![CDATA[${BIDWELL_BILL_URL}]]></Error></VAST>"
)
RISKY = BANNER | {"cat": ["IAB7-39"], "attr": [9], "bundle": "com.shop", "adomain": ["www.shop.example.com"]}
PIXELS = "<img src='http://example.com/a.png'><img src='${BIDWELL_BILL_URL}'>"
CAMPAIGNS = [
    campaign("open", countries=["USA"], creative=[BANNER | {"w": 728, "h": 90}]),
    campaign("video", domains=["siteabcd.com"], creative=[SPOT]),
    campaign("web", domains=["foobar.com", "publisher.example"], min_roi=1.5),
    steady("plain", 2.0),
    steady("books", 2.0),
    steady("test", 2.0),
    steady("risky", 2.0, creative=[RISKY]),
    steady("pixel", 2.0, creative=[BANNER | {"adm": PIXELS}]),
    steady("spot", 2.0, creative=[SPOT]),
    steady("deals", 2.0, deals=["ours"]),
    steady("narrow", 2.0, apps=["com.game"], countries=["fra"], device_types=[4]),
    steady("euro", 2.0, currency="EUR"),
    steady("capped", 2.0, max_bid_cpm=1.25),
    steady("low", 1.0, domains=["both.example"]),
    steady("high", 3.0, domains=["both.example"]),
    steady("beer", 2.0, creative=[BEER]),
    steady("ale", 2.0, creative=[BEER | {"cat_parents": ["1002"], "language": "fr", "dsa": DSA}]),
    steady("script", 2.0, creative=[BANNER | {"adm": "<script src='https://a.example/a.js'></script>"}]),
    steady("mraid", 2.0, creative=[BANNER | {"apis": [5], "adomain": []}]),
    steady("tracked", 2.0, creative=[SPOT | {"adm": TRACKED, "protocol": 0}]),
    steady("inferred", 2.0, creative=[VIDEO]),
    steady("picky", 2.0, blocked_domains=["bad.picky.example"], apps=["123"]),
    steady("greedy", 2.0, strategy="linear:multiplier=50"),
    steady("bold", 2.0, strategy="linear:multiplier=50", max_bid_cpm=7.0),
    steady("clicks", 4.0, strategy="linear:multiplier=50", max_cpc=0.5),
    steady("own", None, value="values:from_ext"),
]
VALUES = """
import time
def from_ext(request, imp):
    time.sleep(request.get("ext", 0))
    return imp["ext"]["cpm"]
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("openrtb")
    (folder / "values.py").write_text(VALUES)
    with Server(folder, CAMPAIGNS, rates={"EUR/USD": 1.25}, exchange={"seat": "77"}) as server:
        yield server
        assert server.metric("errors_total") == 0, server.log


def private(**deal):
    return imp(bidfloor=9, pmp={"private_auction": 1, "deals": [{"id": "theirs"}, {"id": "ours"} | deal]})


def video(**fields):
    return {"id": "1", "video": {"mimes": ["video/mp4"]} | fields}


def banner(**fields):
    return imp(banner={"w": 300, "h": 250} | fields)


def dsa(**terms):
    return {"ext": {"dsa": terms}}


PHONE = {"devicetype": 4, "geo": {"country": "FRA"}}
# A request, and the price bid or the reason for none.
CASES = [
    (request("plain"), 2.0),
    (request("x", site={"page": "HTTPS://www.News.plain.example:443/a?b"}), 2.0),
    (request("notplain"), "targeting"),
    (request("plain", imp(banner={"format": [{"w": 1, "h": 1}, {"w": 300, "h": 250}]})), 2.0),
    (request("plain", imp(banner={"w": 300, "h": 600})), "format"),
    (request("plain", imp(bidfloor="2.0", secure=None), at=501, cur=None, novel=[1]), 2.0),
    (request("plain", imp(bidfloor=2.01)), "floor"),
    (request("plain", tmax=1), "tmax"),
    (request("plain", cur=["GBP"]), "currency"),
    (request("plain", cur=["GBP", "EUR"]), 1.6),
    (request("euro", imp(bidfloor=2.5)), 2.0),
    (request("euro", imp(bidfloor=2.51), cur=["EUR"]), "floor"),
    (request("capped"), 1.25),
    (request("both"), 3.0),
    (request("risky", bcat=["IAB7-3", "IAB8"], badv=["ample.com"], wseat=["77"]), 2.0),
    (request("risky", bcat=["IAB7"]), "blocked"),
    (request("risky", bcat=["7"], cattax=6), "blocked"),
    (request("risky", acat=["IAB7"]), 2.0),
    (request("risky", acat=["IAB8"]), "blocked"),
    (request("risky", badv=["Example.com"]), "blocked"),
    (request("risky", bapp=["com.shop"]), "blocked"),
    (request("risky", wseat=["them"]), "blocked"),
    (request("risky", bseat=["77"]), "blocked"),
    (request("risky", imp(banner={"w": 300, "h": 250, "battr": [9]})), "format"),
    (request("pixel", imp(secure=1)), "format"),
    (request("spot", video(minduration=15, maxduration=30, protocols=[2, 3])), 2.0),
    (request("spot", video(maxduration=10)), "format"),
    (request("spot", video(rqddurs=[10, 20])), "format"),
    (request("spot", video(mimes=["video/webm"])), "format"),
    (request("spot", video(protocols=[7])), "format"),
    (request("spot", video(mincpmpersec=0.2)), "floor"),
    (request("spot", video(durfloors=[{"maxdur": 14, "bidfloor": 9}, {"mindur": 15, "bidfloor": 1}])), 2.0),
    (request("plain", private()), "deal"),
    (request("deals", private(bidfloor=1.5)), 2.0),
    (request("deals", private(bidfloor=1.5, at=3)), 1.5),
    (request("deals", private(bidfloor=2.5)), "floor"),
    (request("deals", private(wseat=["them"])), "deal"),
    (request("deals", private(wadomain=["other.com"])), "deal"),
    (request("x", site=None, app={"bundle": "com.game"}, device=PHONE), 2.0),
    (request("narrow", device=PHONE | {"devicetype": 2}), "targeting"),
    (request("narrow", device={"devicetype": 4}), "targeting"),
    (request("greedy"), 2.0),
    (request("bold"), 7.0),
    (request("clicks"), 2.0),
    (request("deals", private()), "floor"),
    (request("deals", imp(pmp={"deals": [{"id": "ours", "bidfloor": 50}]})), 2.0),
    (request("spot", video(durfloors=[{"mindur": 15, "bidfloor": 1}]) | {"bidfloor": 9}), 2.0),
    (request("spot", video(durfloors=[{"mindur": 16, "bidfloor": 1}]) | {"bidfloor": 9}), "floor"),
    (request("beer", cattax=8, bcat=["1002"]), "blocked"),
    (request("beer", cattax=8, bcat=["2000"]), "blocked"),
    (request("ale", cattax=8, bcat=["1002"]), "blocked"),
    (request("ale", cattax=8, bcat=[2000]), 2.0),
    (request("plain", bcat=["IAB8"]), "blocked"),
    (request("mraid", banner(api=[5]), badv=["other.com"]), "blocked"),
    (request("mraid", banner(api=[3])), "format"),
    (request("mraid", banner(api=[3, 5])), 2.0),
    (request("spot", video(poddur=10)), "format"),
    (request("spot", video(poddur=60, linearity=1)), 2.0),
    (request("spot", video(linearity=2)), "format"),
    (request("tracked", video(protocols=[2, 3])), "format"),
    (request("inferred", video(protocols=[2, 3])), 2.0),
    (request("inferred", video(protocols=[2])), "format"),
    (request("script", banner(btype=[3])), "format"),
    (request("plain", banner(btype=[3, 4])), 2.0),
    (request("plain", banner(mimes=["image/jpeg"])), "format"),
    (request("plain", banner(mimes=["image/PNG"])), 2.0),
    (request("script", banner(mimes=["image/png"])), "format"),
    (request("plain", wlang=["fr"]), "blocked"),
    (request("ale", wlang=["de"]), "blocked"),
    (request("ale", wlangb=["FR-ca"]), 2.0),
    (request("plain", imp(exp=10**6)), "expiry"),
    (request("plain", regs=dsa(dsarequired=2)), "blocked"),
    (request("plain", regs=dsa(dsarequired=1)), 2.0),
    (request("plain", regs={"ext": []}, ext=[]), 2.0),
    (request("ale", regs=dsa(dsarequired=2, pubrender=0)), "blocked"),
    (request("narrow", device={"devicetype": 4, "geo": {"country": "fr"}}), 2.0),
    (request("plain", imp(bidfloor=1, bidfloorcur="usd"), cur=["usd"]), 2.0),
    (request("x", site=None, dooh={"domain": "plain.example"}), 2.0),
    (request("x", imp(id=1, tagid=5), id=7, site=None, app={"bundle": 123}, wseat=[77]), 2.0),
    (request("picky"), 2.0),
    (request("news.bad.picky"), "targeting"),
    (request("own", imp(ext={"cpm": 3.5})), 3.5),
    (request("own", imp(ext={"cpm": 0})), "no_value"),
    (request("own", imp(ext={"cpm": -1})), "value_error"),
    (request("own"), "value_error"),
    (request("own", imp(ext={"cpm": 3.5}), tmax=50, ext=0.06), "tmax"),
]


@pytest.mark.parametrize(("asked", "expected"), CASES)
def test_each_rule_of_a_request(server, asked, expected):
    before = isinstance(expected, str) and no_bids(server, expected)
    response = server.http.post("/openrtb", json=asked)
    if isinstance(expected, str):
        assert (response.status_code, no_bids(server, expected)) == (204, before + 1)
    else:
        (bid,) = response.json()["seatbid"][0]["bid"]
        assert bid["price"] == expected
        assert bid.get("dealid") == (
            "ours" if asked["imp"][0].get("pmp", {}).get("private_auction") else None
        )


def test_a_size_is_not_taken_for_another_with_the_same_hash(server):
    twin = 300 + sys.hash_info.modulus
    assert [len(bids(server, "plain", imp(banner={"w": w, "h": 250}))) for w in (300, twin, 300)] == [1, 0, 1]


def test_a_memo_of_long_keys_stays_small():
    memo = Memo(len)
    assert [memo[str(digit) * 1_000_000] for digit in range(10)] == [1_000_000] * 10
    assert 1 < len(memo) <= 5


def test_published_requests(server, shared_data):
    folder = shared_data / "openrtb"
    bodies = {path.stem: path.read_bytes() for path in (folder / "requests").iterdir()}
    for path in (folder / "prebid-wrapped").iterdir():
        bodies[path.stem] = json.dumps(json.loads(path.read_bytes())["mockBidRequest"])
    statuses = {name: server.http.post("/openrtb", content=body).status_code for name, body in bodies.items()}
    refused = {name: status for name, status in statuses.items() if status not in (200, 204)}
    assert refused == {"brandscreen-pc-multi": 400, "rubiconproject-app-android-2": 400}
    assert statuses["spec-2.6-simple-banner"] == statuses["spec-2.6-video"] == 200
    assert statuses["spec-2.5-pmp-with-direct-deal"] == statuses["spec-2.5-native-ad"] == 204


def test_a_bid_in_another_currency_is_booked_in_the_campaigns(server):
    before = server.standing("euro").spend
    response = server.http.post(
        "/openrtb", json=request("euro", imp(qty={"multiplier": 10}), cur=["USD"])
    ).json()
    (bid,) = response["seatbid"][0]["bid"]
    assert (response["cur"], bid["price"]) == ("USD", 2.5)
    notify(server, bid["burl"], price=1.25, multiplier=4)
    assert server.standing("euro").spend - before == 0.004


def test_only_a_genuine_bill_books_and_never_above_its_bid(server):
    (bid,) = bids(server, "books")
    url = filled(bid["burl"], price=1.0)
    start, end = url.index("/bill/") + 6, url.index("?")
    forgeries = [url[:i] + "01"[url[i] == "0"] + url[i + 1 :] for i in range(start, end)]
    forgeries += [
        filled(bid[name]).replace(f"/{kind}/", "/bill/") for name, kind in (("nurl", "win"), ("lurl", "loss"))
    ]
    assert {server.http.get(forged).status_code for forged in forgeries} == {403}
    notify(server, bid["nurl"], price=1.0)
    assert server.standing("books").spend == 0
    notify(server, bid["burl"], price=500)
    assert server.standing("books").spend == 0.002
    sealed = base64.urlsafe_b64decode(url[start + 1 : end - 24] + "==")
    assert (2_000_000).to_bytes(4) not in sealed and b"books" not in sealed


def test_a_pixel_in_the_markup_can_bill(server):
    (bid,) = bids(server, "pixel")
    assert f"<img src='{bid['burl']}'>" in bid["adm"]


def test_a_url_in_vast_is_well_formed_inside_cdata_or_not(server):
    (bid,) = bids(server, "tracked", video())
    assert [element.text for element in ElementTree.fromstring(bid["adm"])] == [bid["burl"]] * 2


def test_a_bid_says_who_paid_where_the_law_asks(server):
    assert bids(server, "ale", regs=dsa(dsarequired=2))[0]["ext"]["dsa"] == DSA | {"adrender": 0}
    assert "dsa" not in bids(server, "ale")[0]["ext"]


@pytest.mark.parametrize("site", ["plain", "own"])
@pytest.mark.parametrize("text", [b"caf\xe9", b"a\tb", rb"\ud800"])
def test_bad_text_in_a_field_that_is_not_read_and_a_byte_order_mark(server, site, text):
    body = json.dumps(request(site, imp(ext={"cpm": 2}), user={"keywords": "@"})).encode().replace(b"@", text)
    assert [
        server.http.post("/openrtb", content=mark + body).status_code for mark in (b"", b"\xef\xbb\xbf")
    ] == [200] * 2


def test_a_test_request_gets_a_bid_that_books_nothing(server):
    (bid,) = bids(server, "test", test=1)
    notify(server, bid["burl"], price=1.0)
    (real,) = bids(server, "test")
    wait_for(lambda: server.standing("test").held)
    assert (server.standing("test").spend, server.standing("test").held) == (0, real["price"] / 1000)


def test_gzip_both_ways(server):
    body = gzip.compress(json.dumps(request("spot", video())).encode())
    for options in ({"headers": {"content-encoding": "gzip"}}, {"params": {"gzip": 1}}):
        response = server.http.post("/openrtb", content=body, **options)
        assert (response.headers["content-encoding"], response.json()["id"]) == ("gzip", "r")
    for accepted, zipped in (
        ("gzip;q=0", False),
        ("br, GZIP; q=0.5", True),
        ("*", True),
        ("*, gzip;q=0.0", False),
    ):
        response = server.http.post("/openrtb", content=body, headers={"accept-encoding": accepted})
        assert ("content-encoding" in response.headers) == zipped


def test_a_page_on_another_origin_can_ask_for_bids(server, page):
    page.goto(f"http://localhost:{server.port}/healthz")
    headers = {"content-type": "application/json", "x-openrtb-version": "2.6"}
    options = {
        "method": "POST",
        "credentials": "include",
        "headers": headers,
        "body": json.dumps(request("plain")),
    }
    answer = page.evaluate(
        "([url, options]) => fetch(url, options).then(r => r.json())", [f"{server.url}/openrtb", options]
    )
    assert answer["seatbid"][0]["bid"][0]["price"] == 2.0


@pytest.mark.parametrize("mark", [{"sec-fetch-site": "cross-site"}, {"host": "site.example:8080"}])
@pytest.mark.parametrize("origin", ["https://site.example", "null", "http://["])
def test_a_site_open_in_the_operators_browser_gets_no_bid(server, mark, origin):
    response = server.http.post("/openrtb", json=request("plain"), headers={"origin": origin} | mark)
    assert response.status_code == 401


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b'{"id": "r", "imp": []}', 400),
        (json.dumps(request("plain", imp(1), imp(1))), 400),
        (json.dumps(request("plain", *map(imp, range(101)))), 400),
        (json.dumps(request("plain"))[:-1] + ', "ext": ' + "[" * 65 + "]" * 65 + "}", 400),
        (json.dumps(request("plain"))[:-1] + ', "ext": ' + "[" * 400_000, 400),
        (json.dumps(request("plain", ext=["[" * 99, [[]] * 99])), 200),
        (json.dumps(request("plain", ext=["\\", '"]' * 99, json.loads("[" * 62 + "]" * 62), [[]] * 9])), 200),
        (json.dumps(request("plain", ext=["\\", '"]' * 99, json.loads("[" * 63 + "]" * 63), [[]] * 9])), 400),
        (b" " * 5_000_000, 413),
        (gzip.compress(b" " * 50_000_000), 413),
        (b"\x1f\x8bnot gzip", 400),
    ],
    ids=range(12),
)
def test_limits(server, body, status):
    assert server.http.post("/openrtb", content=body).status_code == status


def talk(server, *parts):
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection:
        for part in parts:
            connection.sendall(part)
        return connection.makefile("rb").read()


def test_pipelined_and_chunked_requests_are_answered_in_order(server):
    path = filled(bids(server, "plain")[0]["lurl"]).removeprefix(server.url).encode()
    body = json.dumps(request("plain")).encode()
    answers = talk(
        server,
        b"GET %b HTTP/1.1\r\n\r\n" % path,
        b"POST http://bids.example/openrtb HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n",
        b"%x\r\n%b\r\n0\r\n\r\nGET /nothing HTTP/1.0\r\n\r\n" % (len(body), body),
    )
    assert [answer[:3] for answer in answers.split(b"HTTP/1.1 ")[1:]] == [b"204", b"200", b"404"]
    assert talk(server, b"GET / HTTP/1.1\r\nx: ", b"a" * 2_000_000).startswith(b"HTTP/1.1 431")
    assert talk(server, b"\x16\x03\x01 not HTTP\r\n\r\n").startswith(b"HTTP/1.1 400")


def test_a_head_that_was_seen_before_frames_its_body_as_ever(server):
    def ask(name):
        body = json.dumps(request("plain", id=name)).encode()
        return b"POST /openrtb HTTP/1.1\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)

    reads = [ask("a"), ask("b"), ask("c")[:-9], ask("c")[-9:], ask("d") + ask("e"), ask("f")]
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection:
        for read in reads:
            connection.sendall(read)
            time.sleep(0.02)
        connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        answers = connection.makefile("rb").read()
    assert re.findall(rb'\r\n\{"id":"(.)"', answers) == [b"a", b"b", b"c", b"d", b"e", b"f"]


def test_an_offer_to_change_protocol_is_declined(server):
    offer = {"connection": "Upgrade", "upgrade": "h2c"}
    for _ in range(2):
        assert server.http.post("/openrtb", json=request("plain"), headers=offer).status_code == 200
        assert server.http.get("/healthz", headers=offer).status_code == 200
    assert talk(server, b"CONNECT / HTTP/1.1\r\n\r\n").startswith(b"HTTP/1.1 400")


def test_fuzzed_requests_and_notices_get_no_5xx(server):
    rng, statuses = random.Random(0), set()
    seeds = [asked for asked, _ in CASES if "ext" not in asked]
    seeds += [
        request(site, imp(qty={"multiplier": 2}, bidfloor=0, ext={"cpm": 1})) for site in ("publisher", "own")
    ] * 9
    placed = many_bids(server, "plain", 5)
    for _ in range(1500):
        body = bytearray(json.dumps(mutated(rng, rng.choice(seeds))).encode())
        if rng.random() < 0.2:
            body[rng.randrange(len(body))] = rng.randrange(256)
        response = server.http.post("/openrtb", content=bytes(body))
        statuses.add(response.status_code)
        placed += response.json()["seatbid"][0]["bid"] if response.content else []
    for _ in range(700):
        bid = rng.choice(placed)
        url = rng.choice([bid["nurl"], bid["burl"], bid["lurl"], bid["ext"]["conversion_url"] + "?value=1"])
        macros = {name: quote(str(rng.choice(ODD))) for name in ("price", "min_to_win", "loss", "multiplier")}
        path = filled(url, **macros).removeprefix(server.url)
        if rng.random() < 0.3:
            cut = rng.randrange(1, len(path))
            path = (
                path[:cut] + rng.choice(["", "%ff", "/", "?", "é", "&&="]) + path[cut + rng.randrange(40) :]
            )
        statuses.add(server.http.request(rng.choice(["GET", "POST"]), server.url + path).status_code)
    assert statuses == {200, 204, 400, 401, 403, 404}
    assert server.metric("errors_total") == 0, server.log

"""One worker of bidwell serve under wrk, beside an empty FastAPI handler."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
from fastapi import FastAPI, Response
from pydantic import BaseModel

from benchmarks.figures import Figure, MissingDataError
from benchmarks.served import Server, campaign, free_port, wait_for

SECONDS = 6
BILLS = 150_000
REQUEST = {
    "id": "5c1e7a90b3d24f68a1c09e4d7b2f3a6c8d015e77",
    "at": 2,
    "cur": ["USD"],
    "tmax": 1000,
    "imp": [{"id": "1", "tagid": "top", "bidfloor": 0.03, "banner": {"w": 300, "h": 250, "pos": 0}}],
    "site": {
        "id": "7",
        "cat": ["IAB3-1"],
        "domain": "www.news.example",
        "page": "https://www.news.example/a",
    },
    "device": {"ua": "Mozilla/5.0 (X11; Linux x86_64)", "devicetype": 2, "geo": {"country": "USA"}},
    "user": {"id": "9f2b6c1d0e8a4f37b5c2d1e0a9f8b7c6d5e4f3a2"},
}
SITES, PLACEMENTS = 1000, 200
# Each path once; then wrk asks for /healthz until its time is up.
EACH_PATH = """
local paths, sent = {}, 0
for line in io.lines("%s") do paths[#paths + 1] = line end
function request() sent = sent + 1; return wrk.format("GET", paths[sent - 1] or "/healthz") end
"""


class Imp(BaseModel):
    id: str
    bidfloor: float = 0.0


class BidRequest(BaseModel):
    id: str
    imp: list[Imp]


baseline = FastAPI()


@baseline.post("/openrtb")
async def no_bid(request: BidRequest):
    return Response(status_code=204)


def posting(at):
    """A script for wrk: requests under one auction rule, each from another site and placement."""
    body = json.dumps(REQUEST | {"at": at}).replace("news", "site%d").replace("top", "%d")
    return f"""
    local requests, sent = {{}}, 0
    function init()
        for n = 1, {SITES} do
            local body = string.format([[{body}]], n % {PLACEMENTS}, n, n)
            requests[n] = wrk.format("POST", nil, {{["Content-Type"] = "application/json"}}, body)
        end
    end
    function request() sent = sent + 1; return requests[sent % {SITES} + 1] end
    """


def wrk(folder, url, script, connections=32, seconds=SECONDS):
    """Requests a second, and the 99th percentile in milliseconds."""
    (folder / "script.lua").write_text(script)
    options = ["-t1", f"-c{connections}", f"-d{seconds}", "--latency", "-s", folder / "script.lua"]
    report = subprocess.run(["wrk", *options, url], capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report, report
    slow, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1]), float(slow) * {
        "us": 1e-3,
        "ms": 1,
        "s": 1e3,
    }[unit]


def baseline_rate(folder, script):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", f"{__name__}:baseline", f"--port={port}", "--log-level=error"]
    with subprocess.Popen(command) as process:
        try:
            wait_for(lambda: answers(f"http://127.0.0.1:{port}"))
            return wrk(folder, f"http://127.0.0.1:{port}/openrtb", script)[0]
        finally:
            process.terminate()


def answers(url):
    try:
        return httpx.get(url, trust_env=False).status_code
    except httpx.TransportError:
        return None


def serving(folder, campaigns, **settings):
    """Holds expire within a run, so that their cost is counted."""
    usual = {"budget": 1e7, "min_roi": 1.5, "conversion_value": 0.05}
    many = [campaign(str(n), **usual | {"value_cpm": 6 + n / 1000} | settings) for n in range(campaigns)]
    return Server(tempfile.mkdtemp(dir=folder), many, exchange={"win_seconds": 1.0})


def bid_rate(folder, server, at, converts=False):
    """Each campaign sets up its bidder at its first auction, and its models at its first results."""
    for number in range(400):
        response = server.http.post("/openrtb", json=REQUEST | {"at": at})
        for seat in response.json()["seatbid"] if response.content else ():
            (bid,) = seat["bid"]
            if at == 1 and number % 2:
                server.http.get(bid["burl"].replace("${AUCTION_PRICE}", str(bid["price"])))
            if converts and number % 8 == 1:
                server.http.get(bid["ext"]["conversion_url"])
    wrk(folder, f"{server.url}/openrtb", posting(at), seconds=2)
    rate = wrk(folder, f"{server.url}/openrtb", posting(at))[0]
    assert server.metric('requests_total{result="no_bid"}') < 0.01 * rate * SECONDS
    return rate


def at_half_load(folder, server, rate):
    """Each connection pauses between requests, and connections are added until the load is enough."""
    paced = posting(2) + "function delay() return 2 end"
    connections = rate / 2 * 0.0025
    for _ in range(4):
        load, slowest = wrk(folder, f"{server.url}/openrtb", paced, round(connections), seconds=4)
        if load >= rate / 2:
            break
        connections *= 1.05 * rate / 2 / load
    return load, slowest


def bill_rate(folder, server):
    """From the first bill sent until the last is acknowledged, and so on disk."""
    request, paths = REQUEST | {"imp": [REQUEST["imp"][0] | {"id": str(n)} for n in range(100)]}, []
    while len(paths) < BILLS:
        placed = server.http.post("/openrtb", json=request).json()["seatbid"][0]["bid"]
        paths += [bid["burl"].removeprefix(server.url).replace("${AUCTION_PRICE}", "0.03") for bid in placed]
    (folder / "paths").write_text("\n".join(paths))
    wrk(folder, server.url, EACH_PATH % (folder / "paths"), connections=256, seconds=3)
    return server.standing("0").impressions / 3


def figures():
    if not shutil.which("wrk"):
        raise MissingDataError("wrk is not installed")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        empty = baseline_rate(folder, posting(2))
        yield Figure("empty FastAPI handler", empty, "/s")
        with serving(folder, 1) as server:
            rate = bid_rate(folder, server, at=2)
            yield Figure("bidwell serve, a held and sealed bid on every request, second price", rate, "/s")
            yield Figure("over FastAPI", rate / empty, "×", at_least=3)
            load, slowest = at_half_load(folder, server, rate)
            yield Figure(f"p99 at {load:,.0f} requests a second", slowest, "ms", at_most=5)
            yield Figure("that load, as a share of the most", load / rate, at_least=0.5)
        with serving(folder, 1) as server:
            shaded = bid_rate(folder, server, at=1)
            yield Figure("at first price, with features", shaded, "/s")
            yield Figure("over FastAPI", shaded / empty, "×", at_least=2)
        with serving(folder, 1, value_cpm=None, goal="revenue") as server:
            learned = bid_rate(folder, server, at=1, converts=True)
            yield Figure("at first price, with learned values too", learned, "/s")
            yield Figure("over FastAPI", learned / empty, "×", at_least=2)
        with serving(folder, 1000) as server:
            yield Figure(
                "with 1,000 campaigns that all want every imp",
                bid_rate(folder, server, at=2) / rate,
                "×",
                at_least=0.5,
            )
        with Server(folder, [campaign("0", budget=1e7)]) as server:
            yield Figure("durable bills, on SQLite", bill_rate(folder, server), "/s", at_least=5000)

"""A stand-in for an ad exchange: it plays a log against a running server, and sends the notices."""

import http.client
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import msgspec

from bidwell.live.money import NANOS_PER_CPM, from_nanos
from bidwell.live.settings import Settings
from bidwell.logs.log import Log
from bidwell.problem.errors import InputError

CONNECTIONS = 8
RETRY_PAUSE = 0.05


@dataclass
class Played:
    """The exchange's own count, to hold against the ledger."""

    auctions: int = 0
    bids: int = 0
    wins: int = 0
    nanos: int = 0
    unanswered: int = 0

    @property
    def spend(self) -> float:
        return from_nanos(self.nanos)


class Client:
    """Calls one server, over a connection for each thread."""

    def __init__(self, url: str) -> None:
        self.url, self._local = url, threading.local()

    def call(self, url: str, body: bytes | None = None) -> tuple[int, bytes]:
        """The status and body for the path of `url`. The status is 0 if the server did not answer."""
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=10)
        connection, path = self._local.connection, re.sub(r".*(?=/(win|bill|loss|conversion)/)", "", url)
        try:
            connection.request("POST" if body else "GET", path, body)
            response = connection.getresponse()
            return response.status, response.read()
        except (OSError, http.client.HTTPException):
            connection.close()
            return 0, b""

    def notify(self, url: str, patience: float, **macros: object) -> None:
        """Fill in a notice's macros, and send it until it is acknowledged."""
        url = re.sub(r"\$\{AUCTION_(\w+)\}", lambda macro: str(macros.get(macro[1].lower(), "")), url)
        deadline = time.monotonic() + patience
        while (status := self.call(url)[0]) != 204:
            if time.monotonic() > deadline or 0 < status < 500:
                raise InputError(f"{self.url} did not take a notice ({status or 'no answer'}): see its log")
            time.sleep(RETRY_PAUSE)


def play(
    settings: Settings,
    log: Log,
    *,
    seconds: float,
    auction: str = "second",
    loss_notices: bool = True,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Played:
    """Run the log's auctions at an even rate over `seconds`, or as fast as the server answers."""
    if not settings.campaigns:
        raise InputError("the settings file has no campaign to sell to")
    client = Client(settings.own_url)
    if not client.call("/healthz")[0]:
        raise InputError(f"nothing answers at {client.url}: start bidwell serve first")
    played, lock, began = Played(), threading.Lock(), time.monotonic()
    patience, stopping = settings.exchange.retry_seconds, threading.Event()

    def run(number: int) -> None:
        floor = float(log.floor[number]) if len(log.floor) else 0.0
        request = request_for(settings, number, float(log.value[number]), floor, auction)
        status, body = client.call("/openrtb", msgspec.json.encode(request))
        bid = msgspec.json.decode(body)["seatbid"][0]["bid"][0] if status == 200 else None
        price = round(1000 * float(log.price[number]), 6)
        paid = None if not bid or bid["price"] < price else bid["price"] if auction == "first" else price
        if bid and paid is not None:
            for notice in ("nurl", "burl"):
                client.notify(bid[notice], patience, price=f"{paid:.6f}")
        elif bid and loss_notices:
            client.notify(bid["lurl"], patience, loss=102)
        with lock:
            played.auctions += 1
            played.unanswered += status not in (200, 204)
            played.bids += bid is not None
            played.wins += paid is not None
            played.nanos += round((paid or 0) * NANOS_PER_CPM)
            progress(played.auctions, len(log))

    numbers = iter(range(len(log)))

    def run_share(_: int) -> None:
        for number in numbers:
            if stopping.wait(began + seconds * number / len(log) - time.monotonic()):
                return
            run(number)

    with ThreadPoolExecutor(CONNECTIONS) as threads:
        try:
            list(threads.map(run_share, range(CONNECTIONS)))
        finally:
            stopping.set()
    return played


def request_for(settings: Settings, number: int, value: float, floor: float, auction: str) -> dict[str, Any]:
    """A request that suits each campaign in turn. A value function finds the log's value in `imp.ext`."""
    campaign = settings.campaigns[number % len(settings.campaigns)]
    creative = campaign.creatives[0]
    imp: dict[str, Any] = {"id": "1", "bidfloor": 1000 * floor, "bidfloorcur": campaign.currency}
    imp[creative.type] = {"w": creative.w, "h": creative.h, "mimes": [creative.mime]}
    imp["ext"] = {"value_cpm": 1000 * value}
    request: dict[str, Any] = {
        "id": str(number),
        "at": 1 if auction == "first" else 2,
        "cur": [campaign.currency],
        "imp": [imp],
    }
    if campaign.apps:
        request["app"] = {"bundle": campaign.apps[0]}
    else:
        request["site"] = {"domain": (*campaign.domains, "example.com")[0]}
    geo = {"country": (*campaign.countries, "USA")[0]}
    return request | {"device": {"devicetype": (*campaign.device_types, 2)[0], "geo": geo}}

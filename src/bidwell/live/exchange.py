"""A stand-in for an ad exchange: it plays a log against a running server, and sends the notices."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import msgspec
import uvloop

from bidwell.live.ledger.money import NANOS_PER_CPM, from_nanos
from bidwell.live.settings import Settings
from bidwell.logs.log import Log
from bidwell.problem.errors import InputError

CONNECTIONS = 16
RETRY_PAUSE = 0.05
ANSWER_SECONDS = 10.0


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
    """One connection to `bidwell serve`. A general HTTP client would be slower than the server."""

    def __init__(self, host: str, port: int) -> None:
        self._address = host, port
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def call(self, path: str, body: bytes = b"") -> tuple[int, bytes]:
        """The status and the body. The status is 0 if the server did not answer."""
        head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nhost: bidwell\r\ncontent-length: {len(body)}"
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                reader, writer = self._streams = self._streams or await asyncio.open_connection(
                    *self._address
                )
                writer.write(b"%b\r\n\r\n%b" % (head.encode(), body))
                answer = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"content-length: (\d+)", answer)
                return int(answer[9:12]), await reader.readexactly(int(length[1])) if length else b""
        except (OSError, EOFError, RuntimeError, ValueError):
            self.close()
            return 0, b""

    async def notify(self, url: str, patience: float, **macros: object) -> None:
        """Fill in a notice's macros, and send it until it is acknowledged."""
        path = re.sub(r"\$\{AUCTION_(\w+)\}", lambda macro: str(macros.get(macro[1].lower(), "")), url)
        path, deadline = "/" + "/".join(path.split("/")[-2:]), time.monotonic() + patience
        while (status := (await self.call(path))[0]) != 204:
            if time.monotonic() > deadline or 0 < status < 500:
                raise InputError(f"the server did not take a notice ({status or 'no answer'}): see its log")
            await asyncio.sleep(RETRY_PAUSE)

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = None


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
    played, numbers, began = Played(), iter(range(len(log))), time.monotonic()
    patience = settings.exchange.retry_seconds

    async def sell(client: Client, number: int) -> None:
        floor = float(log.floor[number]) if len(log.floor) else 0.0
        request = request_for(settings, number, float(log.value[number]), floor, auction)
        status, body = await client.call("/openrtb", msgspec.json.encode(request))
        if not status and played.auctions == played.unanswered:
            raise InputError(f"nothing answers at {settings.own_url}: start bidwell serve first")
        played.auctions += 1
        played.unanswered += status not in (200, 204)
        if status != 200:
            return
        bid, price = (
            msgspec.json.decode(body)["seatbid"][0]["bid"][0],
            round(1000 * float(log.price[number]), 6),
        )
        played.bids += 1
        if bid["price"] >= price:
            paid = bid["price"] if auction == "first" else price
            for notice in ("nurl", "burl"):
                await client.notify(bid[notice], patience, price=f"{paid:.6f}")
            played.wins += 1
            played.nanos += round(paid * NANOS_PER_CPM)
        elif loss_notices:
            await client.notify(bid["lurl"], patience, loss=102)

    async def sell_in_turn(client: Client) -> None:
        with closing(client):
            for number in numbers:
                await asyncio.sleep(began + seconds * number / len(log) - time.monotonic())
                await sell(client, number)
                progress(played.auctions, len(log))

    async def sell_all() -> None:
        await asyncio.gather(
            *(sell_in_turn(Client(settings.host, settings.port)) for _ in range(CONNECTIONS))
        )

    uvloop.run(sell_all())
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

"""Playing a log against a running server as one exchange would, and keeping that exchange's own count."""

import asyncio
import math
import random
import secrets
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from urllib.parse import quote

import msgspec
import uvloop

from bidwell.live.ledger.money import NANOS_PER_CPM, from_nanos
from bidwell.live.mock.behaviours import BEHAVIOURS
from bidwell.live.mock.client import Client
from bidwell.live.mock.market import outcome_urls, request_for
from bidwell.live.settings import Exchange, Settings
from bidwell.logs.log import Log
from bidwell.problem.errors import InputError

CONNECTIONS = 16


@dataclass(frozen=True, kw_only=True)
class Script:
    seconds: float  # For all the auctions, at an even rate; 0 for as fast as the server answers.
    behaviour: str | None = None  # By default that of the exchange's preset.
    auction: str | None = None  # By default the behaviour's usual rule.
    loss_notices: bool = True
    impression_seconds: float = 0.0  # An ad is shown up to this long after its auction, within its `exp`.


@dataclass
class Played:
    """The exchange's own count, to hold against the ledger."""

    auctions: int = 0
    bids: int = 0
    wins: int = 0
    owed_nanos: int = 0
    unanswered: int = 0
    refusals: Counter[str] = field(default_factory=Counter)

    @property
    def spend(self) -> float:
        return from_nanos(self.owed_nanos)


def play(
    settings: Settings,
    exchange: Exchange,
    log: Log,
    script: Script,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Played:
    seller = Seller(settings, exchange, log, script, progress)
    uvloop.run(seller.sell_all())
    return seller.played


class Seller:
    def __init__(
        self,
        settings: Settings,
        exchange: Exchange,
        log: Log,
        script: Script,
        progress: Callable[[int, int], None],
    ) -> None:
        self._campaigns = [
            each for each in settings.campaigns if exchange.name in (each.exchanges or [exchange.name])
        ]
        if not self._campaigns:
            raise InputError("the settings file has no campaign to sell to")
        self._settings = settings
        self._exchange = exchange
        self._log = log
        self._script = script
        self._progress = progress
        self._behaviour = BEHAVIOURS[script.behaviour or exchange.preset or "openrtb"](exchange)
        self._auction = script.auction or (
            "first" if "first" in (exchange.auction, self._behaviour.auction) else "second"
        )
        self._path = exchange.path + (f"?token={quote(exchange.token)}" if exchange.token else "")
        self._run = secrets.token_hex(4)
        self._random = random.Random(0)
        self._numbers = iter(range(len(log)))
        self._late_ads: list[asyncio.Task[None]] = []
        self._browsers: asyncio.Queue[Client] = asyncio.Queue()  # Late ads take turns on these.
        self.played = Played()

    async def sell_all(self) -> None:
        await self._check_ready()
        self._began = time.monotonic()
        with ExitStack() as connections:
            for _ in range(CONNECTIONS):
                self._browsers.put_nowait(connections.enter_context(self._client()))
            await asyncio.gather(*(self._sell_next() for _ in range(CONNECTIONS)))
            await asyncio.gather(*self._late_ads)

    def _client(self) -> closing[Client]:
        return closing(Client(self._settings.host, self._settings.port))

    async def _check_ready(self) -> None:
        with self._client() as client:
            status, body = await client.call(self._behaviour.ready_path or "/healthz")
        if not status:
            raise InputError(f"nothing answers at {self._settings.own_url}: start bidwell serve first")
        if self._behaviour.ready_path and b"1" not in body:
            raise InputError("the server does not say that it is ready: see its log")

    async def _sell_next(self) -> None:
        with self._client() as client:
            for number in self._numbers:
                await asyncio.sleep(
                    self._began + self._script.seconds * number / len(self._log) - time.monotonic()
                )
                await self._sell(client, number)
                self._progress(self.played.auctions, len(self._log))

    async def _sell(self, client: Client, number: int) -> None:
        behaviour = self._behaviour
        played = self.played
        campaign = self._campaigns[number % len(self._campaigns)]
        request = behaviour.ask(
            request_for(campaign, self._log, number, f"{self._run}-{number}"), self._auction
        )
        status, body = await client.call(self._path, msgspec.json.encode(request), behaviour.headers)
        played.auctions += 1
        played.unanswered += status not in (200, 204)
        if status != 200:
            return
        played.bids += 1
        response = msgspec.json.decode(body)
        if refusal := behaviour.refusal(request, response, len(body)):
            played.refusals[refusal] += 1
            return
        bid = response["seatbid"][0]["bid"][0]
        to_win_cpm = round(1000 * float(self._log.price[number]), 6)
        if bid["price"] < to_win_cpm:
            await self._call(client, behaviour.lost(bid, to_win_cpm) if self._script.loss_notices else [])
            return
        paid_cpm = min(
            behaviour.charge(bid["price"] if self._auction == "first" else to_win_cpm), bid["price"]
        )
        played.wins += 1
        played.owed_nanos += round(paid_cpm * NANOS_PER_CPM)
        calls = behaviour.won(bid, paid_cpm, to_win_cpm)
        if campaign.learns_values:
            placement = int(self._log.segment[number]) if len(self._log.segment) else 0
            calls.at_impression.extend(outcome_urls(bid, placement, self._random))
        await self._call(client, calls.at_auction)
        if not self._script.impression_seconds:
            await self._call(client, calls.at_impression)
            return
        longest_seconds = min(self._script.impression_seconds, bid.get("exp", math.inf))
        showing = self._show_late(calls.at_impression, self._random.uniform(0, longest_seconds))
        self._late_ads.append(asyncio.create_task(showing))

    async def _show_late(self, urls: list[str], delay_seconds: float) -> None:
        await asyncio.sleep(delay_seconds)
        client = await self._browsers.get()
        try:
            await self._call(client, urls)
        finally:
            self._browsers.put_nowait(client)

    async def _call(self, client: Client, urls: list[str]) -> None:
        for url in urls:
            await client.notify(url, self._exchange.retry_seconds)

"""The top of the settings file, and reading it."""

import os
import re
import tomllib
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from bidwell.live.settings.block_lists import BlockList
from bidwell.live.settings.campaigns import CampaignSettings
from bidwell.live.settings.exchanges import Exchange, with_presets
from bidwell.live.settings.fields import Name, Section, Token, check_unique, convert, matching
from bidwell.live.settings.orders import SharedSettings
from bidwell.problem.errors import InputError

# A trial must not publish budgets to, or lease money from, the store of a server that is bidding.
SHADOW_STORE = "sqlite:///shadow.db"
Port = Annotated[int, Meta(ge=1, le=65_535)]


class Settings(Section, frozen=True):
    campaigns: tuple[CampaignSettings, ...] = field(name="campaign", default=())
    shared: tuple[SharedSettings, ...] = ()
    exchanges: Annotated[tuple[Exchange, ...], Meta(min_length=1)] = field(
        name="exchange", default_factory=lambda: (Exchange(),)
    )
    store: str = "sqlite:///bidwell.db"
    host: str = "127.0.0.1"
    port: Port = 8080
    workers: Annotated[int, Meta(ge=1, le=256)] = 1
    public_url: Annotated[
        str, matching(r"^(https?://[^\s?#/][^\s?#]*)?\Z", "an address such as https://bids.example")
    ] = ""
    token: Token | None = None
    origins: tuple[str, ...] | None = None
    shadow: bool = False
    auction_log: str | None = None
    keep_events_days: Annotated[float, Meta(ge=36, le=36_500)] = 400.0
    rates: dict[str, Annotated[float, Meta(ge=1e-9, le=1e9)]] = field(default_factory=dict)
    block_lists: dict[str, BlockList] = field(default_factory=dict)
    tcf_vendor_id: Annotated[int, Meta(ge=1, le=65_535)] | None = None
    frequency_megabytes: Annotated[int, Meta(ge=1, le=65_536)] = 256
    api_host: str = "127.0.0.1"
    api_port: Port | None = None
    api_tokens: dict[Name, Token] = field(default_factory=dict)  # By who holds each.
    # Not keys of the file:
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)  # The campaigns as written, by id.
    elsewhere: tuple[CampaignSettings, ...] = ()  # Removed, or another server's. Their orders still count.

    def __post_init__(self) -> None:
        check_unique("campaign", "id", (campaign.id for campaign in self.campaigns))
        check_unique("shared budget", "id", (shared.id for shared in self.shared))
        check_unique("exchange", "name", (exchange.name for exchange in self.exchanges))
        check_unique("exchange", "path", (exchange.path for exchange in self.exchanges))
        others = {self.token, *(exchange.token for exchange in self.exchanges)}
        if len(set(self.api_tokens.values()) - others) < len(self.api_tokens):
            raise InputError("each of api_tokens must differ from every other token")
        for pair in self.rates:
            if not re.fullmatch("[A-Z]{3}/[A-Z]{3}", pair):
                raise InputError(f'a rate is written "EUR/USD" = 1.10, for 1.10 USD per EUR, not {pair!r}')
        for campaign in self.campaigns:
            self.check(campaign)

    @property
    def own_url(self) -> str:
        return url_of(self.host, self.port)

    @property
    def known_campaigns(self) -> tuple[CampaignSettings, ...]:
        return *self.elsewhere, *self.campaigns

    @property
    def exposed(self) -> bool:
        """Whether other machines can reach the server, directly or through a proxy."""
        return not (is_loopback(self.host) and is_loopback(urlsplit(self.public_url).hostname or ""))

    def exchange(self, name: str) -> Exchange:
        for exchange in self.exchanges:
            if exchange.name == name:
                return exchange
        known = ", ".join(exchange.name for exchange in self.exchanges)
        raise InputError(f"there is no exchange named {name!r}: the settings have {known}")

    def shared_by(self, campaign: CampaignSettings) -> SharedSettings | None:
        return next((shared for shared in self.shared if shared.id == campaign.shared), None)

    def check(self, campaign: CampaignSettings) -> None:
        """That a campaign suits the rest of the settings."""
        try:
            self._check_exchanges(campaign)
        except InputError as error:
            raise InputError(f"campaign {campaign.id!r} does not suit its exchanges: {error}") from None
        if shared := self.shared_by(campaign):
            shared.check_member(campaign)
        elif campaign.shared:
            raise InputError(
                f"campaign {campaign.id!r} has shared = {campaign.shared!r}, but no [[shared]] has that id"
            )
        for name in campaign.block_lists:
            if name not in self.block_lists:
                raise InputError(
                    f"campaign {campaign.id!r} has {name!r} in block_lists, but the settings file names no "
                    f'such list: add block_lists = {{ {name} = "FILE" }} at its top'
                )

    def _check_exchanges(self, campaign: CampaignSettings) -> None:
        """Each creative must suit at least one of the exchanges that its campaign buys on."""
        used = [self.exchange(name) for name in campaign.exchanges] or self.exchanges
        for creative in campaign.creatives:
            for name in creative.crids:
                self.exchange(name)
            if not creative.adm and all(exchange.markup for exchange in used):
                raise InputError(f"creative {creative.id!r} needs adm, its markup")
            if not creative.adomain and all(exchange.needs_adomain for exchange in used):
                raise InputError(f"creative {creative.id!r} needs adomain: its exchange asks for it")
            in_vast = any(exchange.takes_nurl_for_vast for exchange in used)
            if in_vast and creative.type == "video" and creative.adm and "<Creatives" not in creative.adm:
                raise InputError(f"video {creative.id!r} needs VAST with <Creatives>, to carry its notice")


def read_settings(path: Path, **overrides: Any) -> Settings:
    """Read a file, with the command's options on top. Its paths are relative to its own folder."""
    overrides = {name: given for name, given in overrides.items() if given is not None}
    if token := os.environ.get("BIDWELL_TOKEN"):
        overrides["token"] = token
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        if not document:
            raise InputError("it holds no settings: add a [[campaign]]")
        document["exchange"] = with_presets(document.get("exchange", {}))
        folder = path.resolve().parent
        checked = partial(convert, kind=Settings, dec_hook=lambda _, file: _list_in(folder, file))
        written = checked(document)
        settings = checked(document | overrides) if overrides else written
        log = settings.auction_log or ("shadow-bids" if settings.shadow else None)
        tables = [
            _with_history_in(folder, table) for table in msgspec.to_builtins(document.get("campaign", []))
        ]
        return replace(
            settings,
            campaigns=msgspec.convert(tables, tuple[CampaignSettings, ...]),
            tables={table["id"]: table for table in tables},
            public_url=_public_url(settings, written),
            store=_store_in(folder, SHADOW_STORE if settings.shadow else settings.store),
            auction_log=log and str(folder / log),
        )
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _list_in(folder: Path, file: Any) -> BlockList:
    return BlockList(folder / msgspec.convert(file, str))


def _with_history_in(folder: Path, table: dict[str, Any]) -> dict[str, Any]:
    return table | {"history": str(folder / table["history"])} if table.get("history") else table


def _public_url(settings: Settings, written: Settings) -> str:
    """If the file gives the server's own address, that follows `--port`."""
    url = urlsplit(settings.public_url).geturl().rstrip("/")
    if url not in ("", written.own_url):
        return url
    if settings.host in ("", "0.0.0.0", "::"):
        raise InputError("set public_url to the address at which the exchange reaches this server")
    return settings.own_url


def _store_in(folder: Path, store: str) -> str:
    if store.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        return store
    file = store.removeprefix("sqlite:///")
    if file in (store, "", ":memory:"):
        raise InputError("store must be sqlite:///FILE or postgresql://USER@HOST/DATABASE")
    return f"sqlite:///{folder / file}"

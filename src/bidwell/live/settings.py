"""The settings file, read and checked whole before any of it applies."""

import math
import os
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date, datetime
from ipaddress import ip_address
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from bidwell.live.ledger.money import LARGEST_BUDGET, LARGEST_CPM
from bidwell.problem.errors import InputError
from bidwell.problem.periods import find_zone
from bidwell.problem.terms import to_seconds

Name = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]{1,64}\Z")]
Currency = Annotated[str, Meta(pattern=r"^[A-Z]{3}\Z")]
Budget = Annotated[float, Meta(ge=0, le=LARGEST_BUDGET)]
Cpm = Annotated[float, Meta(gt=0, le=LARGEST_CPM)]
Seconds = Annotated[float, Meta(ge=0.01, le=7 * 86_400)]
Count = Annotated[int, Meta(gt=0, le=100_000)]
ValueFunction = Callable[[dict[str, Any], dict[str, Any]], float | None]
# A trial must not publish budgets to, or lease money from, the store of a server that is bidding.
SHADOW_STORE = "sqlite:///shadow.db"


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the file. A misspelt key is an error, not a limit silently dropped."""


class Creative(Section, frozen=True):
    id: Name
    adm: Annotated[str, Meta(min_length=1)]
    type: Literal["banner", "video"] = "banner"
    w: Count | None = None
    h: Count | None = None
    adomain: tuple[str, ...] = ()
    bundle: str | None = None
    cat: tuple[str, ...] = ()
    cattax: int = 1
    attr: tuple[int, ...] = ()
    secure: bool | None = None
    duration: Count | None = None
    mime: str = "video/mp4"
    protocol: int | None = None

    def __post_init__(self) -> None:
        if self.type == "banner" and not (self.w and self.h):
            raise InputError(f"banner {self.id!r} needs w and h")
        if self.type == "video" and not self.duration:
            raise InputError(f"video {self.id!r} needs a duration in seconds")


class CampaignSettings(Section, frozen=True):
    id: Name
    creatives: Annotated[tuple[Creative, ...], Meta(min_length=1)] = field(name="creative")
    budget: Budget | None = None
    daily_budget: Budget | None = None
    timezone: str = "UTC"
    currency: Currency = "USD"
    start: Any = None
    end: Any = None
    paused: bool = False
    min_roi: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    objective: Literal["value", "surplus"] = "value"
    strategy: str = "frontier"
    value_cpm: Cpm | None = None
    value: Any = None
    history: str | None = None
    max_bid_cpm: Cpm = LARGEST_CPM
    conversion_value: Budget | None = None
    domains: tuple[str, ...] = ()
    apps: tuple[str, ...] = ()
    countries: tuple[str, ...] = ()
    device_types: tuple[int, ...] = ()
    deals: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for one, other in (("budget", "daily_budget"), ("value_cpm", "value")):
            if (getattr(self, one) is None) == (getattr(self, other) is None):
                raise InputError(f"campaign {self.id!r} needs either {one} or {other}")
        if not isinstance(self.value, str | None):
            raise InputError(f"campaign {self.id!r}: value names a function; give a number as value_cpm")
        if unknown := [code for code in self.countries if not re.fullmatch("[A-Za-z]{3}", code)]:
            raise InputError(f'countries takes three-letter codes, such as "FRA", not {unknown[0]!r}')
        if self.budget is not None and self.end is None:
            raise InputError(f"campaign {self.id!r} needs an end to spread its budget up to")
        find_zone(self.timezone)
        if self.ends <= self.starts:
            raise InputError(f"campaign {self.id!r} must end later than it starts")
        _check_unique("creative", (creative.id for creative in self.creatives))

    @property
    def amount(self) -> float:
        """The budget of one period: a day, or the whole flight."""
        return self.budget or self.daily_budget or 0.0

    @property
    def hurdle(self) -> float:
        return self.min_roi + (self.objective == "surplus")

    @property
    def starts(self) -> float:
        return -math.inf if self.start is None else self._seconds("start", self.start)

    @property
    def ends(self) -> float:
        return math.inf if self.end is None else self._seconds("end", self.end)

    def _seconds(self, name: str, time: Any) -> float:
        """A date or time without an offset is in the campaign's time zone."""
        if isinstance(time, str | date):
            moment = datetime.fromisoformat(str(time))
            time = moment.replace(tzinfo=moment.tzinfo or find_zone(self.timezone))
        return to_seconds(name, time)

    def period(self, now: float) -> str:
        """The name of the account that `now` spends from: a date, or "" for the whole flight."""
        if self.daily_budget is None:
            return ""
        return datetime.fromtimestamp(now, find_zone(self.timezone)).date().isoformat()

    def state(self, now: float) -> str:
        if now >= self.ends:
            return "ended"
        return "paused" if self.paused else "waiting" if now < self.starts else "running"

    def value_function(self) -> ValueFunction | None:
        if self.value is None:
            return None
        try:
            function: ValueFunction = resolve_name(self.value)
        except (Exception, SystemExit) as error:
            raise InputError(f"campaign {self.id!r} cannot load value {self.value!r}: {error!r}") from error
        if not callable(function):
            raise InputError(f"campaign {self.id!r}: value must name a function, as in my_module:my_function")
        return function


class Exchange(Section, frozen=True):
    auction: Literal["first", "second"] = "second"
    book_on: Literal["bill", "win"] = "bill"
    win_seconds: Seconds = 30.0
    bill_seconds: Seconds = 1800.0
    retry_seconds: Seconds = 60.0
    network_ms: Annotated[float, Meta(ge=0, le=10_000)] = 5.0
    seat: str | None = None

    def __post_init__(self) -> None:
        if self.bill_seconds < self.win_seconds:
            raise InputError("bill_seconds must be at least win_seconds: both count from the auction")


class Settings(Section, frozen=True):
    campaigns: tuple[CampaignSettings, ...] = field(name="campaign", default=())
    store: str = "sqlite:///bidwell.db"
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65_535)] = 8080
    workers: Annotated[int, Meta(ge=1, le=256)] = 1
    public_url: Annotated[str, Meta(pattern=r"^(https?://[^\s?#/][^\s?#]*)?\Z")] = ""
    token: Annotated[str, Meta(min_length=16)] | None = None
    origins: tuple[str, ...] | None = None
    shadow: bool = False
    auction_log: str | None = None
    exchange: Exchange = Exchange()
    rates: dict[str, Annotated[float, Meta(ge=1e-9, le=1e9)]] = {}

    def __post_init__(self) -> None:
        _check_unique("campaign", (campaign.id for campaign in self.campaigns))
        for pair in self.rates:
            if not re.fullmatch("[A-Z]{3}/[A-Z]{3}", pair):
                raise InputError(f'a rate is written "EUR/USD" = 1.10, for 1.10 USD per EUR, not {pair!r}')

    @property
    def own_url(self) -> str:
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"

    @property
    def exposed(self) -> bool:
        """Whether other machines can reach the server, directly or through a proxy."""
        return not (is_loopback(self.host) and is_loopback(urlsplit(self.public_url).hostname or ""))


def read_settings(path: Path, **overrides: Any) -> Settings:
    """Read a file, with the command's options on top. Its paths are relative to its own folder."""
    overrides = {name: given for name, given in overrides.items() if given is not None}
    if token := os.environ.get("BIDWELL_TOKEN"):
        overrides["token"] = token
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        if not document:
            raise InputError("it holds no settings: add a [[campaign]]")
        written = msgspec.convert(document, Settings)
        settings = msgspec.convert(document | overrides, Settings)
        urlsplit(settings.public_url)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}".replace("`$.", "`")) from error

    folder, store, url = path.resolve().parent, settings.store, settings.public_url.rstrip("/")
    if url in ("", written.own_url):
        if settings.host in ("", "0.0.0.0", "::"):
            raise InputError(
                f"{path}: set public_url to the address at which the exchange reaches this server"
            )
        url = settings.own_url
    if settings.shadow:
        store = SHADOW_STORE
    if (file := store.removeprefix("sqlite:///")) != store and file not in ("", ":memory:"):
        store = f"sqlite:///{folder / file}"
    elif not store.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise InputError(f"{path}: store must be sqlite:///FILE or postgresql://USER@HOST/DATABASE")
    log = settings.auction_log or ("shadow-bids" if settings.shadow else None)
    campaigns = [
        replace(each, history=str(folder / each.history)) if each.history else each
        for each in settings.campaigns
    ]
    return replace(
        settings,
        campaigns=tuple(campaigns),
        public_url=url,
        store=store,
        auction_log=log and str(folder / log),
    )


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_unique(kind: str, ids: Iterable[str]) -> None:
    for name, count in Counter(ids).most_common(1):
        if count > 1:
            raise InputError(f"{count} {kind}s have the id {name!r}: give each its own")

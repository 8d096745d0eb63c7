"""`[[campaign]]` and `[[campaign.creative]]`."""

import math
import re
from collections.abc import Callable
from datetime import date, datetime
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from bidwell.live.settings.fields import Budget, Count, Cpm, Currency, Name, Section, check_unique
from bidwell.problem.errors import InputError
from bidwell.problem.periods import find_zone
from bidwell.problem.terms import to_seconds

ValueFunction = Callable[[dict[str, Any], dict[str, Any]], float | None]
CostPerAction = Annotated[float, Meta(ge=1e-6, le=1e9)]
Flag = Annotated[int, Meta(ge=0, le=1)]
Word = Annotated[str, Meta(pattern=r"\w")]
SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
MOST_EXCLUDED = 64
_DOMAIN = re.compile(r"(?i)(https?://)?\w[\w.-]*(:\d+)?/?")


class Dsa(Section, frozen=True):
    """Who an ad is for and who paid, under the EU's Digital Services Act."""

    behalf: Annotated[str, Meta(min_length=1, max_length=100)]
    paid: Annotated[str, Meta(min_length=1, max_length=100)]
    adrender: Flag = 0  # Whether the markup shows this itself.


class FrequencyCap(Section, frozen=True):
    """At most this many impressions for one user in any stretch of this length."""

    impressions: Annotated[int, Meta(ge=1, le=100)]
    hours: Annotated[float, Meta(gt=0, le=90 * 24)]
    without_id: Literal["pass", "bid"] = "pass"


class Creative(Section, frozen=True):
    id: Name
    adm: str = ""
    type: Literal["banner", "video"] = "banner"
    w: Count | None = None
    h: Count | None = None
    crids: dict[str, Name] = field(default_factory=dict)
    landing_url: Annotated[str, Meta(max_length=2000)] | None = None
    adomain: tuple[str, ...] = ()
    bundle: str | None = None
    cat: tuple[str, ...] = ()
    cat_parents: tuple[str, ...] | None = None
    cattax: int = 1
    attr: tuple[int, ...] = ()
    apis: tuple[int, ...] = ()
    language: str | None = None
    dsa: Dsa | None = None
    secure: bool | None = None
    btype: Literal[1, 2, 3, 4] | None = None
    mime: str | None = None
    duration: Count | None = None
    protocol: int | None = None
    linearity: Literal[1, 2] = 1

    def __post_init__(self) -> None:
        if self.type == "banner" and not (self.w and self.h):
            raise InputError(f"banner {self.id!r} needs w and h")
        if self.type == "video" and not self.duration:
            raise InputError(f"video {self.id!r} needs a duration in seconds")
        if self.landing_url is not None and not re.fullmatch("https?://[!-~]+", self.landing_url):
            raise InputError(
                f"creative {self.id!r}: landing_url must start with http:// or https://, and have no spaces "
                "or non-ASCII text: percent-encode them (a space is %20), and give a host in its xn-- form"
            )
        if "${BIDWELL_CLICK_URL}" in self.adm and not self.landing_url:
            raise InputError(f"creative {self.id!r} needs a landing_url for its click URL to lead to")
        for name in re.findall(r"\$\{BIDWELL_(\w*)\}", self.adm):
            if name not in ("BILL_URL", "CLICK_URL", "CONVERSION_URL"):
                raise InputError(f"creative {self.id!r}: adm cannot use the macro ${{BIDWELL_{name}}}")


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
    stated_goal: Literal["revenue", "conversions", "clicks"] | None = field(name="goal", default=None)
    stated_min_roi: Annotated[float, Meta(ge=0, le=1e6)] = field(name="min_roi", default=0.0)
    max_cpa: CostPerAction | None = None
    max_cpc: CostPerAction | None = None
    objective: Literal["value", "surplus"] = "value"
    strategy: str = "frontier"
    value_cpm: Cpm | None = None
    value: Any = None
    history: str | None = None
    max_bid_cpm: Cpm | None = None
    conversion_value: Budget | None = None
    attribution_days: Annotated[float, Meta(gt=0, le=35)] = 30.0
    shop: Annotated[str, Meta(pattern=r"^[\w.-]{0,64}\Z")] = ""
    delays: dict[str, Annotated[float, Meta(ge=0, le=1)]] | None = None
    exclude: Annotated[tuple[tuple[Any, Any], ...], Meta(max_length=MOST_EXCLUDED)] = ()
    exchanges: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    blocked_domains: tuple[str, ...] = ()
    apps: tuple[str, ...] = ()
    blocked_apps: tuple[Word, ...] = ()
    block_lists: tuple[str, ...] = ()
    countries: tuple[str, ...] = ()
    regions: tuple[str, ...] = ()
    cities: tuple[Word, ...] = ()
    audience_segments: tuple[Word, ...] = ()
    frequency_cap: FrequencyCap | None = None
    device_types: tuple[int, ...] = ()
    deals: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        try:
            self._check_money()
            self._check_goal()
            self._check_times()
            self._check_targeting()
        except InputError as error:
            raise InputError(f"campaign {self.id!r} {error}") from None
        check_unique("creative", "id", (creative.id for creative in self.creatives))

    @property
    def amount(self) -> float:
        """The budget of one period: a day, or the whole flight."""
        return self.budget or self.daily_budget or 0.0

    @property
    def goal(self) -> str:
        """What values count: money, conversions or clicks."""
        return self.stated_goal or (
            "clicks" if self.max_cpc else "conversions" if self.max_cpa else "revenue"
        )

    @property
    def cost_per_action(self) -> float | None:
        return self.max_cpa or self.max_cpc

    @property
    def min_roi(self) -> float:
        return 1 / self.cost_per_action if self.cost_per_action else self.stated_min_roi

    @property
    def hurdle(self) -> float:
        """The value that each unit of spend must win."""
        return self.min_roi + (self.objective == "surplus")

    @property
    def starts(self) -> float:
        return -math.inf if self.start is None else self._seconds("start", self.start)

    @property
    def ends(self) -> float:
        return math.inf if self.end is None else self._seconds("end", self.end)

    @property
    def excluded_ranges(self) -> list[tuple[float, float]]:
        return [
            (self._seconds("exclude", start), self._seconds("exclude", end)) for start, end in self.exclude
        ]

    @property
    def shares_by_delay(self) -> dict[float, float] | None:
        """`delays` by seconds. The share that it leaves out comes at once."""
        if self.delays is None:
            return None
        shares = {0.0: max(1 - sum(self.delays.values()), 0.0)}
        for delay, share in self.delays.items():
            if not (parts := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhd]?)", delay)):
                raise InputError(f'needs delays such as {{ "3d" = 0.5 }}, in s, m, h or d, not {delay!r}')
            seconds = float(parts[1]) * SECONDS_IN[parts[2]]
            shares[seconds] = shares.get(seconds, 0.0) + share
        return shares

    def outcome_value(self, kind: str, number: int, revenue: float) -> float:
        """What some outcomes of one kind, "click" or "conversion", are worth in the unit of its values."""
        if self.goal == "revenue":
            return revenue
        return number if kind == self.goal.removesuffix("s") else 0.0

    def period(self, now: float) -> str:
        """The name of the account that `now` spends from: a date, or "" for the whole flight."""
        if self.daily_budget is None:
            return ""
        return datetime.fromtimestamp(now, find_zone(self.timezone)).date().isoformat()

    def state(self, now: float) -> str:
        if now >= self.ends:
            return "ended"
        if self.paused:
            return "paused"
        return "waiting" if now < self.starts else "running"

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

    def _seconds(self, name: str, time: Any) -> float:
        """A date or time without an offset is in the campaign's time zone."""
        if isinstance(time, str | date):
            try:
                moment = datetime.fromisoformat(str(time))
            except ValueError:
                raise InputError(
                    f"needs a time such as 2027-03-01T09:00 as {name}, not {time!r:.40}"
                ) from None
            time = moment.replace(tzinfo=moment.tzinfo or find_zone(self.timezone))
        return to_seconds(name, time)

    def _check_money(self) -> None:
        for one, other in (("budget", "daily_budget"), ("value_cpm", "value")):
            if (getattr(self, one) is None) == (getattr(self, other) is None):
                raise InputError(f"needs either {one} or {other}")
        if not isinstance(self.value, str | None):
            raise InputError("needs a function's name as value; give a number as value_cpm")

    def _check_goal(self) -> None:
        if (self.max_cpa and self.goal != "conversions") or (self.max_cpc and self.goal != "clicks"):
            raise InputError(
                'can have max_cpa only for the goal "conversions", and max_cpc only for "clicks"'
            )
        if self.goal == "revenue":
            return
        if self.stated_min_roi or self.objective != "value":
            raise InputError(f"counts {self.goal}, so it cannot have min_roi or the surplus objective")
        if not (self.max_bid_cpm or self.cost_per_action):
            limit = "max_cpc" if self.goal == "clicks" else "max_cpa"
            raise InputError(f"gives no worth in money, so it needs max_bid_cpm or {limit}")

    def _check_times(self) -> None:
        if self.budget is not None and self.end is None:
            raise InputError("needs an end to spread its budget up to")
        find_zone(self.timezone)
        if self.ends <= self.starts:
            raise InputError("must end later than it starts")
        if any(end <= start for start, end in self.excluded_ranges):
            raise InputError("has a range in exclude that must end later than it starts")
        if sum((self.shares_by_delay or {}).values()) > 1.001:
            raise InputError("has delays whose shares add up to more than 1")

    def _check_targeting(self) -> None:
        for code in self.countries:
            if not re.fullmatch("[A-Za-z]{3}", code):
                raise InputError(f'needs three-letter codes, such as "FRA", in countries, not {code!r}')
        for code in self.regions:
            if not re.fullmatch("[A-Za-z]{2}-[A-Za-z0-9]{1,3}", code):
                raise InputError(f'needs ISO 3166-2 codes, such as "US-CA", in regions, not {code!r}')
        for domain in (*self.domains, *self.blocked_domains):
            if not _DOMAIN.fullmatch(domain.strip()):
                raise InputError(
                    f'lists the domain {domain!r}: write a plain name such as "news.example", which covers '
                    "its subdomains, and put sites to avoid in blocked_domains"
                )

"""`[[campaign]]`, with its creatives and its trial."""

import re
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

import pycountry
from msgspec import Meta, field

from bidwell.live.settings.fields import Budget, Count, Cpm, Name, Section, check_unique, matching
from bidwell.live.settings.orders import Order
from bidwell.logs.delays import shares_by_seconds
from bidwell.problem.errors import InputError

CpmFunction = Callable[[dict[str, Any], dict[str, Any]], float | None]  # Of a request and one of its imps.
Flag = Annotated[int, Meta(ge=0, le=1)]
Word = Annotated[str, matching(r"\w", "text with a letter or a digit")]
MOST_EXCLUDED = 64
# A learned value can be far out at first. Without `max_bid_cpm` it never bids more than this,
LEARNED_MAX_BID_CPM = 25.0
NEAR_THE_DOLLAR = ("USD", "EUR", "GBP", "CHF", "CAD", "AUD", "NZD", "SGD")  # which suits these currencies.
UP_TO_THE_CAP = "linear:multiplier=1e12"  # The strategy of an arm whose bids come from a function.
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


class Trial(Section, frozen=True):
    """The control arm bids the old way, on its share of the users. The challenger is the campaign itself."""

    name: Annotated[str, matching(r"^[\w.-]{1,32}\Z", "1 to 32 letters, digits, dots or dashes")] = "trial"
    control: str | None = None
    control_bid: str | None = None
    control_share: Annotated[float, Meta(ge=0.01, le=0.99)] = 0.5

    def __post_init__(self) -> None:
        if (self.control is None) == (self.control_bid is None):
            raise InputError("a trial needs either control, a strategy, or control_bid, a function's name")

    @property
    def control_strategy(self) -> str:
        return self.control or UP_TO_THE_CAP

    @property
    def arms(self) -> tuple[str, str]:
        return f"{self.name}/control", f"{self.name}/challenger"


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


class CampaignSettings(Order, frozen=True, kw_only=True):
    creatives: Annotated[tuple[Creative, ...], Meta(min_length=1)] = field(name="creative")
    shared: Name | None = None
    trial: Trial | None = None
    value_cpm: Cpm | None = None
    value: Any = None
    history: str | None = None
    max_bid_cpm: Cpm | None = None
    conversion_value: Budget | None = None
    attribution_days: Annotated[float, Meta(gt=0, le=35)] = 30.0
    shop: Annotated[str, matching(r"^[\w.-]{0,64}\Z", "up to 64 letters, digits, dots or dashes")] = ""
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
            self._check_limits()
            self._check_values()
            self._check_learning()
            self._check_targeting()
        except InputError as error:
            raise InputError(f"campaign {self.id!r} {error}") from None
        check_unique("creative", "id", (creative.id for creative in self.creatives))

    @property
    def learns_values(self) -> bool:
        return self.value_cpm is None and self.value is None

    @property
    def targets_visitors(self) -> bool:
        return bool(self.regions or self.cities or self.audience_segments)

    @property
    def needs_visitor(self) -> bool:
        """Whether it uses anything that depends on the user's consent."""
        return bool(self.targets_visitors or self.frequency_cap or self.trial or self.value)

    @property
    def needs_order_values(self) -> bool:
        return self.goal == "revenue" and self.conversion_value is None

    @property
    def highest_cpm(self) -> float | None:
        return self.max_bid_cpm or (LEARNED_MAX_BID_CPM if self.learns_values else None)

    @property
    def worth_per_value(self) -> float | None:
        """In money, if that is known."""
        if self.goal == "revenue":
            return 1.0
        return self.cost_per_action or (self.conversion_value if self.goal == "conversions" else None)

    @property
    def strategies(self) -> set[str]:
        return {self.strategy, self.trial.control_strategy} if self.trial else {self.strategy}

    @property
    def excluded_ranges(self) -> list[tuple[float, float]]:
        return [
            (self._seconds("exclude", start), self._seconds("exclude", end)) for start, end in self.exclude
        ]

    @property
    def shares_by_delay(self) -> dict[float, float] | None:
        return None if self.delays is None else shares_by_seconds(self.delays.items())

    def outcome_value(self, kind: str, number: int, revenue: float) -> float:
        """What some outcomes of one kind, "click" or "conversion", are worth in the unit of its values."""
        if self.goal == "revenue":
            return revenue
        return number if kind == self.goal.removesuffix("s") else 0.0

    def functions(self) -> tuple[CpmFunction | None, CpmFunction | None]:
        """The user's own: for values, and for the bids of a trial's control."""
        control_bid = self.trial.control_bid if self.trial else None
        return self._function("value", self.value), self._function("control_bid", control_bid)

    def _function(self, key: str, name: str | None) -> CpmFunction | None:
        if name is None:
            return None
        try:
            function: CpmFunction = resolve_name(name)
        except (Exception, SystemExit) as error:
            raise InputError(f"campaign {self.id!r} cannot load {key} {name!r}: {error!r}") from error
        if not callable(function):
            raise InputError(f"campaign {self.id!r}: {key} must name a function, as in my_module:my_function")
        return function

    def _check_money(self) -> None:
        if not (self.has_budget or self.shared):
            raise InputError("needs a budget, a daily_budget or a shared budget")
        if self.shared and self.trial:
            raise InputError("cannot have both shared and a trial, whose arms must each pace alone")

    def _check_values(self) -> None:
        if self.value_cpm is not None and self.value is not None:
            raise InputError("needs either value_cpm or value, not both")
        if not isinstance(self.value, str | None):
            raise InputError("needs a function's name as value; give a number as value_cpm")
        if self.learns_values and not (self.stated_goal or self.cost_per_action):
            raise InputError("needs value_cpm or value, or else a goal to learn values for")
        if not (self.max_bid_cpm or self.worth_per_value):
            limit = "max_cpc" if self.goal == "clicks" else "max_cpa"
            raise InputError(f"gives no worth in money, so it needs max_bid_cpm or {limit}")
        if self.trial and self.trial.control_bid and not self.highest_cpm:
            raise InputError("has a control_bid, which no value caps, so it needs max_bid_cpm")
        if self.learns_values and not (self.max_bid_cpm or self.currency in NEAR_THE_DOLLAR):
            raise InputError(f"learns its values, so it needs max_bid_cpm in {self.currency}")

    def _check_learning(self) -> None:
        has_clicks = any("${BIDWELL_CLICK_URL}" in each.adm for each in self.creatives)
        if self.learns_values and self.goal == "clicks" and not has_clicks:
            raise InputError("learns from clicks, so a creative's adm must link to ${BIDWELL_CLICK_URL}")
        if any(end <= start for start, end in self.excluded_ranges):
            raise InputError("has a range in exclude that must end later than it starts")
        shares_by_seconds((self.delays or {}).items())

    def _check_targeting(self) -> None:
        for code in self.countries:
            # ISO leaves codes with an X to others, such as Kosovo's XKX.
            if not (pycountry.countries.get(alpha_3=code) or re.fullmatch("[Xx][A-Za-z]{2}", code)):
                raise InputError(f'needs ISO three-letter codes, such as "FRA", in countries, not {code!r}')
        for code in self.regions:
            if not re.fullmatch("[A-Za-z]{2}-[A-Za-z0-9]{1,3}", code):
                raise InputError(f'needs ISO 3166-2 codes, such as "US-CA", in regions, not {code!r}')
        for domain in (*self.domains, *self.blocked_domains):
            if not _DOMAIN.fullmatch(domain.strip()):
                raise InputError(
                    f'lists the domain {domain!r}: write a plain name such as "news.example", which covers '
                    "its subdomains, and put sites to avoid in blocked_domains"
                )

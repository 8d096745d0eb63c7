"""`[exchange]` or `[[exchange]]`, and the presets that fill them in."""

import base64
import re
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from bidwell.live.settings.fields import Count, Seconds, Section, Token, matching
from bidwell.problem.errors import InputError, check_choice

Macro = Annotated[str, matching(r"^[\w${}:%\[\].-]{0,64}\Z", "a macro such as ${AUCTION_PRICE}, or empty")]
# Nanos for one impression, in each unit that an exchange may state a price in.
PRICE_UNITS = {"cpm": 10**6, "cpm_micros": 1, "impression": 10**9, "impression_micros": 10**3}
TAKEN_PATHS = (
    "win", "bill", "loss", "conversion", "click", "postback", "pacers", "healthz", "metrics", "ready",
    "overview",
)  # fmt: skip
OWN_FIELDS = ("id", "impid", "price", "nurl", "burl", "lurl", "exp", "dealid", "cur", "seatbid")

_HEADER_BIDDING = {
    "auction": "first",
    "book_on": "win",  # The page shows `nurl` as a pixel, and may never call `burl`.
    "win_seconds": 300.0,
    "min_to_win_macro": "",
}
PRESETS: dict[str, dict[str, Any]] = {
    "google": {
        "auction": "first",
        "win_seconds": 300.0,
        "least_billed_share": 0.1,  # Many wins in apps are never shown.
        "price_unit": "impression_micros",
        "min_to_win_macro": "",
    },
    "xandr": {
        "book_on": "win",
        "win_seconds": 300.0,
        "cached_seconds": 6 * 3600.0,
        "min_to_win_macro": "",
        "final_losses": False,
        "markup": False,
    },
    "prebid-js": _HEADER_BIDDING,
    # Its clients are pages and apps, of which only some fill in macros.
    "prebid-server": _HEADER_BIDDING | {"price_macro": ""},
}
NEEDED_BY_PRESET = {"google": ("encryption_key", "integrity_key"), "xandr": ("seat",)}


class Exchange(Section, frozen=True):
    name: Annotated[str, matching(r"^[A-Za-z0-9][\w.-]{0,31}\Z", "a word of up to 32 characters")] = "default"
    preset: str | None = None
    path: Annotated[str, matching(r"^(/[A-Za-z0-9_.-]+)+\Z", "a path such as /openrtb/google")] = "/openrtb"
    token: Token | None = None
    seat: str | int | None = None
    auction: Literal["first", "second"] = "second"
    network_ms: Annotated[float, Meta(ge=0, le=10_000)] = 5.0
    # Notices.
    book_on: Literal["bill", "win"] = "bill"
    win_seconds: Seconds = 30.0
    bill_seconds: Seconds = 1800.0
    retry_seconds: Seconds = 60.0
    cached_seconds: Seconds | None = None
    prompt_wins: bool = False
    final_losses: bool = True
    least_billed_share: Annotated[float, Meta(ge=0.01, le=1)] = 0.5
    # Prices.
    price_macro: Macro = "${AUCTION_PRICE}"
    min_to_win_macro: Macro = "${AUCTION_MIN_TO_WIN}"
    price_unit: Literal["cpm", "cpm_micros", "impression", "impression_micros"] | None = None
    encryption_key: str | None = None
    integrity_key: str | None = None
    discounts: bool = False
    # Responses.
    markup: bool = True
    needs_adomain: bool = False
    billing_ids: tuple[int, ...] = ()
    largest_response_bytes: Count | None = None
    bid_fields: dict[str, Any] = field(default_factory=dict)
    response_fields: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.bill_seconds < self.win_seconds:
            raise InputError("bill_seconds must be at least win_seconds: both count from the auction")
        if self.path.split("/")[1] in TAKEN_PATHS:
            raise InputError(f"the server uses the path {self.path} itself: choose another")
        for key in NEEDED_BY_PRESET.get(self.preset or "", ()):
            if not getattr(self, key):
                raise InputError(f"the preset {self.preset} needs {key}, from your account there")
        if bool(self.encryption_key) != bool(self.integrity_key):
            raise InputError("give both encryption_key and integrity_key")
        if self.encryption_key and not self.price_unit:
            raise InputError('an encrypted price needs its price_unit: "impression_micros" or "cpm_micros"')
        self.price_keys()
        if self.prompt_wins and self.book_on == "win":
            raise InputError('prompt_wins is about the notice before a bill: it needs book_on = "bill"')
        for key in (*self.bid_fields, *self.response_fields):
            if key in OWN_FIELDS:
                raise InputError(f"the server writes {key} itself: it cannot be an extra field")
        if not isinstance(self.bid_fields.get("ext", {}), dict):
            raise InputError("bid_fields.ext must be a table")

    @property
    def seat_id(self) -> str | None:
        return None if self.seat is None else str(self.seat)

    @property
    def is_google(self) -> bool:
        """Whether it speaks Google's extensions: billing ids, and results inside later requests."""
        return self.preset == "google"

    @property
    def takes_nurl_for_vast(self) -> bool:
        """Prebid's players do, so a video's notice goes inside its VAST."""
        return self.preset in ("prebid-js", "prebid-server")

    @property
    def calls_mixed_imps_banners(self) -> bool:
        """Whether any bid on an imp that takes both formats may be shown as a banner."""
        return self.preset == "prebid-server"

    @property
    def price_step_nanos(self) -> int:
        """A bid is a multiple of this, so that its bill can state it exactly."""
        return 1000 if self.price_unit == "impression_micros" else 1

    def price_keys(self) -> tuple[bytes, bytes] | None:
        if not (self.encryption_key and self.integrity_key):
            return None
        return _key("encryption_key", self.encryption_key), _key("integrity_key", self.integrity_key)


def with_presets(written: Any) -> Any:
    """The file's `exchange` as a list of tables, each filled in from its preset."""
    if isinstance(written, dict):
        return [_with_preset(written)]
    if not (isinstance(written, list) and all(isinstance(table, dict) for table in written)):
        return written
    tables = [_with_preset(table) for table in written]
    return [{"path": f"/openrtb/{table.get('name', 'default')}"} | table for table in tables]


def _with_preset(table: dict[str, Any]) -> dict[str, Any]:
    if (preset := table.get("preset")) is None:
        return table
    check_choice("an exchange's preset", preset, PRESETS)
    return {"name": preset} | PRESETS[preset] | table


def _key(name: str, text: str) -> bytes:
    if not re.fullmatch(r"[A-Za-z0-9_+/-]{43}=?", text):
        raise InputError(f"{name} must be 32 bytes in web-safe base64, as the exchange gives it")
    return base64.urlsafe_b64decode(text + "==")

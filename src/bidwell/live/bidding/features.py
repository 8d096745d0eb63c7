"""What a request says of an imp's setting, in the plain words that are matched, learned and recorded."""

import re
import unicodedata
from functools import lru_cache

import msgspec
import pycountry
from msgspec import Struct

from bidwell.live.bidding.openrtb import BidRequest, Geo, Imp
from bidwell.live.ledger.tickets import Features
from bidwell.problem.features import PackedFeatures

LONGEST_TEXT = 100
LONGEST_ADDRESS = 300
_HOST = re.compile(r"(?:(?:[a-z]+:)?//)?(?:[^/?#]*@)?([^/:?#]*)")
# Sellers write these texts, and they end up in spreadsheets, where other signs could start a formula.
_UNSAFE = re.compile(r"^-|[^\w./:|~-]")
_THREE_LETTERS = {country.alpha_2: country.alpha_3 for country in pycountry.countries}
_TWO_LETTERS = {three: two for two, three in _THREE_LETTERS.items()}
_THREE_LETTERS |= {"UK": "GBR", "EL": "GRC"}  # As the EU writes them.


class Place(Struct, frozen=True, cache_hash=True, gc=False):
    """What all of a request's imps share. An empty text is unknown."""

    domain: str
    app: str
    device_type: int | None
    country: str


class Context(Struct, gc=False):
    features: Features
    packed: PackedFeatures  # The same, for `Bidder.bid`.
    segment: str | None


def place_of(request: BidRequest) -> Place:
    site = request.site or request.dooh
    device = request.device
    return _place(
        (site.domain or site.page or "")[:LONGEST_ADDRESS] if site else "",
        str(request.app.bundle or "")[:LONGEST_ADDRESS] if request.app else "",
        device.devicetype if device else None,
        (device.geo.country or "")[:8] if device and device.geo else "",
    )


def context_of(exchange: str, place: Place, imp: Imp) -> Context:
    placement = str(imp.tagid or "")[:LONGEST_TEXT]
    if (banner := imp.banner) is None:
        return _context(exchange, place, placement)
    size = banner.format[0] if banner.format and not banner.w else banner
    return _context(exchange, place, placement, size.w, size.h)


def known_of(features: Features) -> dict[str, str]:
    return {name: text for name, text in msgspec.structs.asdict(features).items() if text}


def country_code(text: str) -> str:
    """In three letters, where the exchange writes two."""
    return _THREE_LETTERS.get(text.upper(), text.upper())


def region_of(geo: Geo, country: str) -> str:
    """US-CA, whether or not the exchange writes the country in front."""
    region = str(geo.region or "")[:LONGEST_TEXT].upper()
    return region if "-" in region else f"{_TWO_LETTERS.get(country)}-{region}"


def city_name(text: object) -> str:
    """The same for São Paulo and SAO PAULO."""
    letters = unicodedata.normalize("NFKD", str(text or "")[:LONGEST_TEXT].casefold())
    return "".join(filter(str.isalnum, letters))


def host_of(address: str | int) -> str:
    """example.com, from any of the ways in which exchanges write https://WWW.Example.com/page."""
    return _host_of(str(address)[:LONGEST_ADDRESS])


def origin_of(page: str) -> str:
    path_at = page.find("/", len("https://"))
    return page[:path_at] if path_at > 0 else page


def plain_text(text: str) -> str:
    return _UNSAFE.sub("_", text[:LONGEST_TEXT])


@lru_cache(20_000)
def _place(address: str, app: str, device_type: int | None, country: str) -> Place:
    return Place(_host_of(address), app, device_type, country_code(country))


@lru_cache(20_000)
def _context(exchange: str, place: Place, placement: str, *size: int | None) -> Context:
    features = Features(
        exchange=exchange,
        placement=plain_text(placement),
        size=plain_text(f"{size[0]}x{size[1]}") if size else "video",
        domain=plain_text(place.domain),
        app=plain_text(place.app),
        device=plain_text(str(place.device_type or "")),
        country=plain_text(place.country),
    )
    segment = f"app:{features.app}" if features.app else features.domain and f"site:{features.domain}"
    return Context(features, PackedFeatures(known_of(features)), segment or None)


@lru_cache(10_000)
def _host_of(address: str) -> str:
    match = _HOST.match(address.strip().lower())
    return match[1].removeprefix("www.").rstrip(".") if match else ""

"""The parts of OpenRTB 2.5 and 2.6 that a bid depends on. Other fields are skipped unread."""

import re
from itertools import accumulate
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

MOST_IMPS = 100
MOST_NESTING = 64
FIRST_PRICE, SECOND_PRICE, FIXED_PRICE = 1, 2, 3

Floor = Annotated[float, Meta(ge=-1e15, le=1e15)]
Texts = list[str] | None
Codes = list[int] | None


class Part(Struct, gc=False, omit_defaults=True):
    pass


class Size(Part):
    w: int | None = None
    h: int | None = None


class Banner(Size):
    format: list[Size] | None = None
    battr: Codes = None


class DurationFloor(Part):
    mindur: int | None = None
    maxdur: int | None = None
    bidfloor: Floor | None = None


class DurationPriced(Part):
    mincpmpersec: Floor | None = None
    durfloors: list[DurationFloor] | None = None

    def duration_floor(self, seconds: int) -> float:
        floors = [
            floor.bidfloor or 0.0
            for floor in self.durfloors or ()
            if (floor.mindur or 0) <= seconds <= (floor.maxdur or seconds)
        ]
        return max([(self.mincpmpersec or 0.0) * seconds, *floors])


class Video(DurationPriced):
    mimes: Texts = None
    minduration: int | None = None
    maxduration: int | None = None
    rqddurs: Codes = None
    protocols: Codes = None
    battr: Codes = None


class Deal(DurationPriced, kw_only=True):
    id: str
    bidfloor: Floor | None = None
    bidfloorcur: str | None = None
    at: int | None = None
    wseat: Texts = None
    wadomain: Texts = None


class Marketplace(Part):
    private_auction: int | bool | None = None
    deals: list[Deal] | None = None


class Quantity(Part):
    multiplier: Annotated[float, Meta(ge=0, le=1e6)] = 1.0


class Imp(Part):
    id: str
    banner: Banner | None = None
    video: Video | None = None
    bidfloor: Floor | None = None
    bidfloorcur: str | None = None
    secure: int | bool | None = None
    pmp: Marketplace | None = None
    qty: Quantity | None = None


class Site(Part):
    domain: str | None = None
    page: str | None = None


class App(Part):
    bundle: str | None = None


class Geo(Part):
    country: str | None = None


class Device(Part):
    geo: Geo | None = None
    devicetype: int | None = None


class BidRequest(Part):
    id: str
    imp: Annotated[list[Imp], Meta(min_length=1, max_length=MOST_IMPS)]
    site: Site | None = None
    app: App | None = None
    device: Device | None = None
    at: int | None = None
    test: int | bool | None = None
    tmax: float | None = None
    cur: Texts | str = None
    bcat: Texts = None
    acat: Texts = None
    cattax: int | None = None
    badv: Texts = None
    bapp: Texts = None
    wseat: Texts = None
    bseat: Texts = None


class Bid(Part):
    id: str
    impid: str
    price: float
    adm: str
    crid: str
    cid: str
    mtype: int
    adomain: tuple[str, ...]
    nurl: str
    burl: str
    lurl: str
    exp: int
    ext: dict[str, str]
    w: int | None = None
    h: int | None = None
    dur: int | None = None
    protocol: int | None = None
    bundle: str | None = None
    cat: tuple[str, ...] = ()
    cattax: int = 1
    attr: tuple[int, ...] = ()
    dealid: str | None = None


class SeatBid(Part):
    bid: list[Bid]
    seat: str | None = None


class BidResponse(Part):
    id: str
    cur: str
    seatbid: list[SeatBid]


# Not strict, since exchanges send numbers in quotes.
_decode_request = msgspec.json.Decoder(BidRequest, strict=False).decode
_ALL_BUT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[^"\[\]{}]++')


def read_request(body: bytes) -> BidRequest:
    """A request, or a ValueError that says what is wrong with it."""
    try:
        request = _decode_request(body)
    except RecursionError:
        request = None
    brackets = body.count(b"{") + body.count(b"[")
    if request is None or (brackets > MOST_NESTING and _nesting(body) > MOST_NESTING):
        raise ValueError(f"the request is nested more than {MOST_NESTING} deep")
    if len(request.imp) > 1 and len({imp.id for imp in request.imp}) < len(request.imp):
        raise ValueError("two imps have the same id")
    return request


def read_whole(body: bytes) -> dict[str, Any]:
    """Every field of a request, for a user's value function. Those skipped so far may hold a ValueError."""
    return msgspec.json.decode(body, type=dict[str, Any])


def _nesting(body: bytes) -> int:
    return max(accumulate(1 if bracket in b"[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub(b"", body)))

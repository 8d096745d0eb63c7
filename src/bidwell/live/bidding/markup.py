"""Tickets and creatives, written out as one exchange's OpenRTB response.

Most of a bid is the same each time. So it is written once for each creative, as JSON with
slots, and each bid only fills those in.
"""

import re
import secrets
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

import msgspec
from msgspec import Raw, Struct

from bidwell.live.bidding.rules import Rules
from bidwell.live.ledger.money import NANOS_PER_CPM
from bidwell.live.ledger.notices import LOSS_MACRO, QUANTITY_MACRO, query_of
from bidwell.live.ledger.tickets import Kind, Ticket
from bidwell.live.ledger.tokens import Tokens
from bidwell.live.settings import Creative, Exchange

MARKUP_TYPES = {"banner": 1, "video": 2}
_OUR_MACRO = re.compile(r"\$\{BIDWELL_(\w+)_URL\}")
_CDATA = re.compile(r"(<!\[CDATA\[.*?\]\]>)", re.DOTALL)
_MARK = secrets.token_hex(8)  # Around a slot's name. No setting can hold it.
_encode = msgspec.json.Encoder().encode
BID_SLOTS = (
    "ticket", *(kind.name.lower() for kind in Kind), "id", "imp", "price", "expiry", "deal", "feedback",
    "billing_id",
)  # fmt: skip


class Placed(Struct, gc=False):
    """A bid to send."""

    imp: str
    rules: Rules
    ticket: Ticket
    expiry_seconds: int = 0
    billing_id: int = 0
    with_dsa: bool = False


class Template(NamedTuple):
    text: bytes
    # From the values of all its slots, in a fixed order, to those that `text` takes.
    in_order: "itemgetter[Any]"


class Markup:
    def __init__(self, exchange: Exchange, public_url: str, tokens: Tokens) -> None:
        self._exchange = exchange
        self._public_url = public_url
        self._tokens = tokens
        self._is_google = exchange.is_google
        self._templates: dict[tuple[object, ...], Template] = {}
        seat = _without_blanks({"bid": [_json_slot("bids")], "seat": exchange.seat_id})
        response = {"id": _json_slot("request"), "cur": _json_slot("currency"), "seatbid": [seat]}
        self._envelope = _template(response | exchange.response_fields, ("request", "currency", "bids")).text

    def response(self, request_id: str, placed: list[Placed]) -> bytes:
        bids = self._bid(placed[0]) if len(placed) == 1 else b",".join(map(self._bid, placed))
        return self._envelope % (_encode(request_id), _encode(placed[0].rules.currency), bids)

    def _bid(self, placed: Placed) -> bytes:
        ticket = placed.ticket
        deal = placed.rules.deal
        shape = (
            ticket.campaign,
            ticket.creative,
            ticket.multiplier != 1.0,
            deal is None,
            placed.expiry_seconds > 0,
            placed.billing_id > 0,
            placed.with_dsa,
        )
        if (template := self._templates.get(shape)) is None:
            template = self._templates[shape] = _template(self._bid_with_slots(placed), BID_SLOTS)
        bid_id = ticket.bid_id
        values = self._tokens.write(ticket) + (  # noqa: RUF005  # Unpacking would be slower.
            _encode(bid_id),
            _encode(placed.imp),
            _encode(ticket.price_nanos / NANOS_PER_CPM),
            b"%d" % placed.expiry_seconds,
            deal is not None and _encode(deal),
            self._is_google and _encode(self._tokens.feedback_token(bid_id)),
            self._is_google and _encode(placed.billing_id),
        )
        text, in_order = template
        filled: bytes = text % in_order(values)
        return filled

    def _bid_with_slots(self, placed: Placed) -> dict[str, Any]:
        exchange = self._exchange
        creative = placed.rules.creative
        with_quantity = exchange.price_macro and placed.ticket.multiplier != 1
        prices = query_of(
            price=exchange.price_macro,
            min=exchange.min_to_win_macro,
            quantity=QUANTITY_MACRO if with_quantity else "",
        )
        in_vast = creative.type == "video" and exchange.takes_nurl_for_vast
        extension = {
            "conversion_url": self._url("conversion"),
            "dsa": creative.dsa if placed.with_dsa else None,
            "event_notification_token": {"payload": _json_slot("feedback")} if self._is_google else None,
            "billing_id": _json_slot("billing_id") if placed.billing_id else None,
        }
        bid = {
            "id": _json_slot("id"),
            "impid": _json_slot("imp"),
            "price": _json_slot("price"),
            "dealid": None if placed.rules.deal is None else _json_slot("deal"),
            "exp": _json_slot("expiry") if placed.expiry_seconds else None,
            "adm": self._adm(creative, prices, in_vast) if exchange.markup else None,
            # A player would fetch `nurl` in place of the VAST.
            "nurl": None if in_vast else self._url("bill" if exchange.book_on == "win" else "win") + prices,
            "burl": self._url("bill") + prices,
            "lurl": self._url("loss") + query_of(code=LOSS_MACRO, min=exchange.min_to_win_macro),
            "crid": creative.crids.get(exchange.name, creative.id),
            "cid": placed.ticket.campaign,
            "mtype": MARKUP_TYPES[creative.type],
            "adomain": creative.adomain,
            "w": creative.w,
            "h": creative.h,
            "dur": creative.duration,
            "protocol": creative.protocol,
            "bundle": creative.bundle,
            "cat": creative.cat,
            "cattax": creative.cattax if creative.cat else None,
            "attr": creative.attr,
            "apis": creative.apis,
            "language": creative.language,
        }
        extra = exchange.bid_fields
        return _without_blanks(bid) | extra | {"ext": extra.get("ext", {}) | _without_blanks(extension)}

    def _adm(self, creative: Creative, prices: str, with_impression: bool) -> str:
        urls = {
            "BILL": self._url("bill") + prices,
            "CONVERSION": self._url("conversion"),
            "CLICK": self._url("click"),
        }
        escaped = {name: escape(url) for name, url in urls.items()}
        sections = []
        for section in _CDATA.split(creative.adm):
            is_xml = creative.type == "video" and not section.startswith("<![CDATA[")
            sections.append(_with_urls(section, escaped if is_xml else urls))
        adm = "".join(sections)
        if with_impression:  # A player fills in no auction macros.
            return adm.replace(
                "<Creatives", f"<Impression><![CDATA[{self._url('bill')}]]></Impression><Creatives"
            )
        return adm

    def _url(self, kind: str) -> str:
        return f"{self._public_url}/{kind}/{_slot('ticket')}{_slot(kind)}"


def _with_urls(text: str, urls: dict[str, str]) -> str:
    return _OUR_MACRO.sub(lambda macro: urls[macro[1]], text)


def _slot(name: str) -> str:
    """For part of a text, which needs no escapes."""
    return f"{_MARK}{name}{_MARK}"


def _json_slot(name: str) -> Raw:
    """For a whole value."""
    return Raw(_slot(name).encode())


def _template(document: dict[str, Any], slots: Sequence[str]) -> Template:
    parts = _encode(document).replace(b"%", b"%%").split(_MARK.encode())
    return Template(b"%b".join(parts[::2]), itemgetter(*(slots.index(name.decode()) for name in parts[1::2])))


def _without_blanks(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None and value != ()}

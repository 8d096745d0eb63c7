"""Tickets and creatives, written out as one exchange's OpenRTB response."""

import re
from functools import lru_cache
from typing import Any
from xml.sax.saxutils import escape

import msgspec
from msgspec import Struct

from bidwell.live.bidding import openrtb
from bidwell.live.bidding.rules import Rules
from bidwell.live.ledger.money import NANOS_PER_CPM
from bidwell.live.ledger.notices import LOSS_MACRO, QUANTITY_MACRO, query_of
from bidwell.live.ledger.tickets import Ticket
from bidwell.live.ledger.tokens import Tokens
from bidwell.live.settings import Exchange

MARKUP_TYPES = {"banner": 1, "video": 2}
_OUR_MACRO = re.compile(r"\$\{BIDWELL_(\w+)_URL\}")
_CDATA = re.compile(r"(<!\[CDATA\[.*?\]\]>)", re.DOTALL)
_encode = msgspec.json.Encoder().encode


class Placed(Struct, gc=False):
    """A bid to send."""

    imp: str
    rules: Rules
    ticket: Ticket
    expiry_seconds: int = 0
    billing_id: int = 0
    with_dsa: bool = False


class Markup:
    def __init__(self, exchange: Exchange, public_url: str, tokens: Tokens) -> None:
        self._exchange = exchange
        self._public_url = public_url
        self._tokens = tokens
        self._seat = exchange.seat_id
        self._is_google = exchange.is_google
        prices = {"price": exchange.price_macro, "min": exchange.min_to_win_macro}
        self._price_query = query_of(**prices)
        self._quantity_query = query_of(**prices, quantity=exchange.price_macro and QUANTITY_MACRO)
        self._loss_query = query_of(code=LOSS_MACRO, min=exchange.min_to_win_macro)

    def response(self, request_id: str, placed: list[Placed]) -> bytes:
        seat = openrtb.SeatBid([self._bid(each) for each in placed], self._seat)
        response = openrtb.BidResponse(request_id, placed[0].rules.currency, [seat])
        if self._exchange.bid_fields or self._exchange.response_fields:
            return _encode(self._with_extra_fields(msgspec.to_builtins(response)))
        return _encode(response)

    def _bid(self, placed: Placed) -> openrtb.Bid:
        exchange = self._exchange
        base = self._public_url
        ticket = placed.ticket
        creative = placed.rules.creative
        win, bill, loss, conversion, click = self._tokens.write(ticket)
        query = self._price_query if ticket.multiplier == 1 else self._quantity_query
        bill_url = f"{base}/bill/{bill}{query}"
        win_url: str | None = bill_url if exchange.book_on == "win" else f"{base}/win/{win}{query}"
        extension: dict[str, Any] = {"conversion_url": f"{base}/conversion/{conversion}"}

        adm = creative.adm if exchange.markup else ""
        is_video = creative.type == "video"
        if "${BIDWELL_" in adm:
            urls = {
                "BILL": bill_url,
                "CONVERSION": extension["conversion_url"],
                "CLICK": f"{base}/click/{click}",
            }
            adm = _filled(adm, urls, is_video)
        if is_video and exchange.video_notice == "vast":
            # A player would fetch `nurl` in place of the VAST, and fills in no auction macros.
            impression = f"<Impression><![CDATA[{base}/bill/{bill}]]></Impression>"
            adm = adm.replace("<Creatives", f"{impression}<Creatives")
            win_url = None

        bid_id = ticket.bid_id
        if placed.with_dsa and creative.dsa:
            extension["dsa"] = creative.dsa
        if self._is_google:
            extension["event_notification_token"] = {"payload": self._tokens.feedback_token(bid_id)}
            if placed.billing_id:
                extension["billing_id"] = placed.billing_id
        return openrtb.Bid(
            id=bid_id,
            impid=placed.imp,
            price=ticket.price_nanos / NANOS_PER_CPM,
            adm=adm,
            crid=creative.crids.get(exchange.name, creative.id),
            cid=ticket.campaign,
            mtype=MARKUP_TYPES[creative.type],
            adomain=creative.adomain,
            nurl=win_url,
            burl=bill_url,
            lurl=f"{base}/loss/{loss}{self._loss_query}",
            exp=placed.expiry_seconds,
            ext=extension,
            w=creative.w,
            h=creative.h,
            dur=creative.duration,
            protocol=creative.protocol,
            bundle=creative.bundle,
            cat=creative.cat,
            cattax=creative.cattax,
            attr=creative.attr,
            apis=creative.apis,
            language=creative.language,
            dealid=placed.rules.deal,
        )

    def _with_extra_fields(self, response: dict[str, Any]) -> dict[str, Any]:
        extra = self._exchange.bid_fields
        for bid in response["seatbid"][0]["bid"]:
            bid |= extra | {"ext": extra.get("ext", {}) | bid["ext"]}
        return response | self._exchange.response_fields


def _filled(adm: str, urls: dict[str, str], is_xml: bool) -> str:
    parts = []
    for text, macro, escaped in _template(adm, is_xml):
        url = urls.get(macro, "")
        parts += [text, escape(url) if escaped else url]
    return "".join(parts)


@lru_cache(10_000)
def _template(adm: str, is_xml: bool) -> list[tuple[str, str, bool]]:
    """Pieces of text, each with the macro that follows it and whether that needs XML's escapes."""
    pieces = []
    for section in _CDATA.split(adm):
        parts = [*_OUR_MACRO.split(section), ""]
        escaped = is_xml and not section.startswith("<![CDATA[")
        pieces += [(text, macro, escaped) for text, macro in zip(parts[::2], parts[1::2], strict=True)]
    return pieces

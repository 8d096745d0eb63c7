"""Tickets and creatives, written out as an OpenRTB response."""

import math

from msgspec import Struct

from bidwell.live.bidding import openrtb
from bidwell.live.bidding.campaign import Rules
from bidwell.live.ledger.money import NANOS_PER_CPM
from bidwell.live.ledger.notices import LOSS_MACROS, PRICE_MACROS, QUANTITY_MACRO
from bidwell.live.ledger.tickets import Signer, Ticket
from bidwell.live.settings import Settings

MARKUP_TYPES = {"banner": 1, "video": 2}


class Placed(Struct, gc=False):
    imp: str
    rules: Rules
    ticket: Ticket


class Markup:
    def __init__(self, settings: Settings, signer: Signer) -> None:
        self._base, self._write = settings.public_url, signer.write
        self._seat = settings.exchange.seat
        self._wins_book = settings.exchange.book_on == "win"
        self._expiry = math.ceil(settings.exchange.bill_seconds)

    def response(self, request_id: str, placed: list[Placed]) -> openrtb.BidResponse:
        seat = openrtb.SeatBid([self._bid(each.imp, each.rules, each.ticket) for each in placed], self._seat)
        return openrtb.BidResponse(request_id, placed[0].rules.currency, [seat])

    def _bid(self, imp: str, rules: Rules, ticket: Ticket) -> openrtb.Bid:
        creative, base = rules.creative, self._base
        win, bill, loss, conversion = self._write(ticket)
        macros = PRICE_MACROS if rules.multiplier == 1 else PRICE_MACROS + QUANTITY_MACRO
        bill_url, conversion_url = f"{base}/bill/{bill}{macros}", f"{base}/conversion/{conversion}"
        adm = creative.adm
        if "${BIDWELL_" in adm:
            adm = adm.replace("${BIDWELL_BILL_URL}", bill_url).replace(
                "${BIDWELL_CONVERSION_URL}", conversion_url
            )
        return openrtb.Bid(
            id=f"{ticket.worker:x}-{ticket.serial or imp}",
            impid=imp,
            price=ticket.price / NANOS_PER_CPM,
            adm=adm,
            crid=creative.id,
            cid=ticket.campaign,
            mtype=MARKUP_TYPES[creative.type],
            adomain=creative.adomain,
            nurl=bill_url if self._wins_book else f"{base}/win/{win}{macros}",
            burl=bill_url,
            lurl=f"{base}/loss/{loss}{LOSS_MACROS}",
            exp=self._expiry,
            ext={"conversion_url": conversion_url},
            w=creative.w,
            h=creative.h,
            dur=creative.duration,
            protocol=creative.protocol,
            bundle=creative.bundle,
            cat=creative.cat,
            cattax=creative.cattax,
            attr=creative.attr,
            dealid=rules.deal,
        )

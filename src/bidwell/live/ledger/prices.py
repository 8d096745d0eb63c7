"""The price that a notice states: reading it as its exchange writes it, and judging it against the bid."""

import base64
import hmac
import re
from typing import NamedTuple

from bidwell.live.ledger.money import LARGEST_CPM, NANOS_PER_CPM
from bidwell.live.ledger.tickets import Ticket
from bidwell.live.settings import Exchange
from bidwell.live.settings.exchanges import PRICE_UNITS

# Exchanges round prices: by up to a cent of CPM, but not by more than this share of the bid.
ROUNDING_NANOS = NANOS_PER_CPM // 100
ROUNDING_SHARE = 0.05
# A floor in another currency was converted at our rate, and the exchange has its own.
LEAST_SHARE_OF_FLOOR = 0.5
PER_MILLE = 1000
_ENCRYPTED = re.compile(r"[A-Za-z0-9_-]{38}[=.]{0,2}")


class Price(NamedTuple):
    nanos: int | None  # For one impression. None if the bid must stand in for it.
    alert: str = ""  # The kind of alert that it raises.


def read_price(text: str | None, ticket: Ticket, exchange: Exchange) -> Price:
    """`text` is None if the URL never asked for a price."""
    bid = ticket.price_nanos
    pays_bid = ticket.least_price_nanos == bid
    if text is None:
        return Price(bid if pays_bid else None)
    if (stated := _stated_nanos(text, exchange)) is None:
        return Price(None, "price_unreadable")
    rounding = min(ROUNDING_NANOS, ROUNDING_SHARE * bid)
    if stated > bid + rounding:
        return Price(None, "price_above_bid")
    least = bid - rounding if pays_bid else LEAST_SHARE_OF_FLOOR * ticket.least_price_nanos
    if stated < least and not exchange.discounts:
        return Price(None, "price_too_low")
    if exchange.price_unit is None and 0 < stated < bid and stated * PER_MILLE <= bid + PER_MILLE:
        return Price(stated, "price_in_doubt")
    return Price(min(stated, bid))


def read_number(text: str | None, largest: float = LARGEST_CPM) -> float | None:
    """An empty, unfilled or garbled macro is unknown, never zero."""
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if 0 <= number <= largest else None


def decrypt_price(text: str, encryption_key: bytes, integrity_key: bytes) -> int | None:
    """Google's scheme, which other exchanges use too. None if the text is not a genuine price.

    The 28 bytes are iv (16), price ⊕ HMAC-SHA1(encryption key, iv) (8), and the first 4 bytes of
    HMAC-SHA1(integrity key, price ‖ iv).
    """
    if not _ENCRYPTED.fullmatch(text):
        return None
    message = base64.urlsafe_b64decode(text[:38] + "==")
    iv, masked, signature = message[:16], message[16:24], message[24:]
    price = int.from_bytes(masked) ^ int.from_bytes(hmac.digest(encryption_key, iv, "sha1")[:8])
    expected = hmac.digest(integrity_key, price.to_bytes(8) + iv, "sha1")[:4]
    return price if hmac.compare_digest(signature, expected) else None


def _stated_nanos(text: str, exchange: Exchange) -> int | None:
    unit = exchange.price_unit or "cpm"
    if keys := exchange.price_keys():
        if (decrypted := decrypt_price(text, *keys)) is not None:
            return decrypted * PRICE_UNITS[unit]
        unit = "cpm"  # The unit is that of encrypted prices. One in the clear is as OpenRTB has it.
    number = read_number(text, largest=1e18)
    return None if number is None else round(number * PRICE_UNITS[unit])
